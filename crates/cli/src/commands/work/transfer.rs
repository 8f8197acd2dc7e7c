//! Handoffs, export and import, as files.

use std::{
    fs::{self, File},
    io::Write,
    path::Path,
};

use melra_protocol::{
    Code, Fault, Id, Result, parse,
    work::{Export, Handoff, HandoffBytes, Imported},
};
use melra_server::socket::WorkCall;
use serde_json::{Value, json};

use super::{Clerk, plain};
use crate::context::{Exit, print, read_json, say};

pub(super) fn hand_off(
    clerk: &Clerk<'_>,
    id: Id,
    out: Option<&Path>,
    most: Option<HandoffBytes>,
) -> Result<Exit> {
    let files = out.map(|name| ["json", "md"].map(|ending| name.with_added_extension(ending)));
    if let Some(taken) = files.iter().flatten().find(|file| file.symlink_metadata().is_ok()) {
        return Err(Fault::new(
            Code::InvalidInput,
            format!("{} exists, and is never overwritten", taken.display()),
        ));
    }
    let handoff: Handoff = clerk.call(WorkCall::HandOff { id, most })?;
    if let Some([data, prose]) = &files {
        create(data, &json!(handoff).to_string())?;
        create(prose, &handoff.to_string()).inspect_err(|_| _ = fs::remove_file(data))?;
    }
    show(clerk, &handoff)
}

fn create(path: &Path, content: &str) -> Result<()> {
    File::create_new(path)
        .and_then(|mut file| file.write_all(content.as_bytes()))
        .map_err(|error| Fault::new(Code::Os, format!("Cannot write {}: {error}", path.display())))
}

pub(super) fn show(clerk: &Clerk<'_>, handoff: &Handoff) -> Result<Exit> {
    if clerk.flags.json { print(handoff, Exit::Success) } else { say(handoff.to_string().trim_end()) }
}

pub(super) fn export(clerk: &Clerk<'_>) -> Result<Exit> {
    print(&clerk.call::<Export>(WorkCall::Export)?, Exit::Success)
}

pub(super) fn import(clerk: &Clerk<'_>, file: &Path) -> Result<Exit> {
    let document = read_json::<Value>(Some(file))?;
    let export = if document.get("itemId").is_some() {
        parse::value::<Handoff>(document).map(Export::from)
    } else {
        parse::value(document)
    };
    let export =
        export.map_err(|cause| Fault::new(Code::InvalidInput, format!("{}: {cause}", file.display())))?;
    let imported: Imported = clerk.call(WorkCall::Import(export))?;
    clerk.show(&imported, imported.items.iter().map(plain::item))
}
