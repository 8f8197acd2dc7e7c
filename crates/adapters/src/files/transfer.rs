//! Files that another adapter takes out of the workspace or brings into it, confined as file effects are.

use std::{fs::File, io::Write, path::Path};

use melra_kernel::adapter::Confinement;
use melra_protocol::{Code, Fault, Result};
use rustix::{
    fs::{self, AtFlags, Mode, OFlags},
    io::Errno,
};

use super::{
    is_guarded,
    place::Place,
    resolve::{Last, resolve},
};
use crate::os::{OrFault, fault};

/// The folder of the workspace where downloads land.
pub const DOWNLOADS: &str = "downloads";

/// The path, resolved and relative to the workspace.
pub fn locate(path: &str, confinement: &Confinement) -> Result<String> {
    Ok(confinement.shown(&resolve(Path::new(path), Last::Follow, confinement)?))
}

/// The content of a file that [`locate`] has named.
pub fn read(located: &str, confinement: &Confinement) -> Result<Vec<u8>> {
    Place::new(confinement.workspace.join(located), confinement).read(confinement.max_file_bytes)
}

/// Saves a download under a name like the one suggested, replacing nothing, and returns its path.
pub fn save(suggested: &str, content: &[u8], confinement: &Confinement) -> Result<String> {
    let folder = Place::new(confinement.workspace.join(DOWNLOADS), confinement);
    match fs::mkdirat(folder.parent().or_fault(&folder)?, folder.name(), Mode::from_raw_mode(0o777)) {
        Err(Errno::EXIST) => {}
        made => made.or_fault(&folder)?,
    }
    let (handle, plain) = (folder.folder().or_fault(&folder)?, plain_name(suggested));
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let mut copy = 0_u64;
    loop {
        copy += 1;
        let name = if copy == 1 { plain.clone() } else { format!("{copy}-{plain}") };
        let path = folder.path.join(&name);
        let shown = confinement.shown(&path);
        if confinement.protects(&path) || is_guarded(&path, &path, confinement) {
            return Err(Fault::new(Code::PathProtected, format!("A download may not become '{shown}'")));
        }
        let mut file = match fs::openat(&handle, name.as_str(), flags, Mode::from_raw_mode(0o666)) {
            Err(Errno::EXIST) => continue,
            opened => File::from(opened.or_fault(&shown)?),
        };
        if let Err(error) = file.write_all(content).and_then(|()| file.sync_all()) {
            _ = fs::unlinkat(&handle, name.as_str(), AtFlags::empty());
            return Err(fault(error, &shown));
        }
        return Ok(shown);
    }
}

/// A site chooses the name, so it may not lead elsewhere, hide, or look like an option.
fn plain_name(suggested: &str) -> String {
    let kept = |c: char| if c.is_alphanumeric() || " .-()".contains(c) { c } else { '_' };
    let name: String = suggested.chars().map(kept).collect();
    // The end holds the extension.
    match name[name.ceil_char_boundary(name.len().saturating_sub(200))..].trim_start_matches(['.', '-', ' '])
    {
        "" => "download".into(),
        name => name.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_suggested_name_stays_one_plain_name() {
        for (suggested, name) in
            [("../a\n.txt", "_a_.txt"), (".envrc", "envrc"), ("-rf", "rf"), ("..", "download")]
        {
            assert_eq!(plain_name(suggested), name);
        }
        assert_eq!(plain_name(&format!("{}.pdf", "é".repeat(300))), format!("{}.pdf", "é".repeat(98)));
    }
}
