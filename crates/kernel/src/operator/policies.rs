//! Editing policy files from the console. A narrower one is saved at once; a looser one asks first.

use std::{
    io::Write,
    path::{Path, PathBuf},
    sync::Arc,
};

use melra_core::{amendment, policy::allowed_commands, policy_file};
use melra_protocol::{
    Code, Digest, Fault, Id, Output, Result,
    bounded::Text,
    parse,
    policy::Policy,
    question::{Preview, QuestionKind},
    request::Request,
    settings::{Client, Settings},
    task::{Forecast, Risk, Status},
    upkeep::{PolicyCheck, PolicyFile, Saving},
};

use super::{CONSOLE, Operator};
use crate::{
    desk::{Inquiry, Topic, default_expiry},
    diff, home,
    kernel::Kernel,
    pipeline,
    session::{Session, parse_policy, read_policy},
    store::{Durability, Entry, TaskRecord},
};

impl Operator {
    /// Opens one of the policy files that this host has met; by default, the home's.
    pub fn policy_file(&self, path: Option<&Path>) -> Result<PolicyFile> {
        let usual = self.kernel.home.policy_file();
        let mut files = Vec::from_iter(self.kernel.store.read(|db| db.policy_files())?);
        files.retain(|file| *file != usual && file.exists());
        files.insert(0, usual);
        let path = path.unwrap_or(&files[0]).to_owned();
        if !files.contains(&path) {
            return Err(Fault::new(
                Code::InvalidInput,
                format!("{} is not a policy file in use", path.display()),
            ));
        }
        let bytes = read(&self.kernel, &path)?;
        let commands = allowed_commands(&Policy::default()).map(Text::fitted).collect();
        Ok(PolicyFile {
            text: parse::text(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes)).into(),
            base: Digest::of_bytes(&bytes),
            defaults: Policy { allowed_commands: Some(commands), ..Policy::default() },
            fault: parse_policy(&path, &bytes).err(),
            path,
            files,
        })
    }

    pub fn check_policy(&self, path: &Path, text: &str) -> Result<PolicyCheck> {
        let old = policy_file::read(self.policy_file(Some(path))?.text.as_bytes());
        Ok(match (old, policy_file::read(text.as_bytes())) {
            (_, Err(cause)) => PolicyCheck { fault: Some(cause), looser: Vec::new() },
            (Ok(old), Ok(new)) => PolicyCheck { fault: None, looser: amendment::loosened(&old, &new) },
            (Err(_), Ok(new)) => {
                let first = "Effects run again, which the invalid file stops".to_owned();
                let looser = [vec![first], amendment::loosened(&Policy::default(), &new)].concat();
                PolicyCheck { fault: None, looser }
            }
        })
    }

    /// Replaces the file, if its hash is still `base`.
    pub fn save_policy(&self, path: &Path, text: String, base: Digest) -> Result<Saving> {
        let (old, check) = (self.policy_file(Some(path))?, self.check_policy(path, &text)?);
        check.fault.map_or(Ok(()), |cause| Err(Fault::new(Code::InvalidInput, cause)))?;
        let draft = Draft { path: old.path, text, base, looser: !check.looser.is_empty() };
        if !draft.looser {
            return draft.save(&self.kernel).map(|()| Saving::Saved);
        }
        draft.check_base(&self.kernel)?;
        let mut preview = Preview::titled("Loosen the policy");
        preview.fact("File", &path.to_string_lossy());
        preview.list("Newly allowed", &check.looser);
        preview.diff = Some(diff::between(&old.text, &draft.text));
        let topic = Topic::Proposal(format!("policy {} {base} {}", path.display(), Digest::of(&draft.text)));
        let mut inquiry =
            Inquiry::new(topic, QuestionKind::Policy, "loosen", preview, Risk::High, default_expiry());
        inquiry.question.client = CONSOLE.into();
        self.kernel.desk.ask(&self.kernel, inquiry.upon_approval(move |kernel, _| draft.save(kernel)))?;
        Ok(Saving::Asking)
    }

    /// What would happen to a request under a policy that has not been saved. Nothing is recorded.
    pub fn try_policy(&self, text: &str, settings: Settings, request: Request) -> Result<Forecast> {
        let policy = policy_file::read(text.as_bytes())
            .map_err(|cause| Fault::new(Code::InvalidInput, format!("The policy: {cause}")))?;
        // Programs are looked for where the workspace's last client had them.
        let mut origins = self.kernel.store.read(|db| db.origins())?.into_iter().map(|(_, origin)| origin);
        let last = origins.rfind(|origin| origin.pair.workspace == settings.workspace);
        let environment = last.map_or(settings.environment.clone(), |origin| origin.settings.environment);
        let session =
            Session::open(&self.kernel, Settings { environment, ..settings }, Client::named(CONSOLE));
        pipeline::forecast(&session.supposing(Arc::new(policy))?, request)
    }

    /// Proposes the change to its policy that would let a blocked task be asked for again.
    pub fn allow_task(&self, id: Id) -> Result<Saving> {
        let none = || Fault::new(Code::InvalidInput, "No change to the policy is needed, or would allow it");
        let (_, draft) = remedy(&self.kernel, &self.reader().task(id)?).ok_or_else(none)?;
        self.save_policy(&draft.path, draft.text, draft.base)
    }
}

/// New content for a policy file.
pub(crate) struct Draft {
    path: PathBuf,
    text: String,
    base: Digest,
    looser: bool,
}

impl Draft {
    fn check_base(&self, kernel: &Kernel) -> Result<()> {
        if Digest::of_bytes(&read(kernel, &self.path)?) == self.base {
            return Ok(());
        }
        Err(Fault::new(
            Code::PolicyChanged,
            format!("{} has changed since it was opened", self.path.display()),
        ))
    }

    /// It is written in place. A rename would take the file from under the read-only mount that running
    /// commands have on it, and a file that is caught half written is invalid, which stops effects.
    fn save(&self, kernel: &Kernel) -> Result<()> {
        self.check_base(kernel)?;
        let (policy, sha256) = (self.path.to_string_lossy(), Digest::of_bytes(self.text.as_bytes()));
        let write = |mut file: std::fs::File| {
            file.write_all(self.text.as_bytes())?;
            file.set_len(self.text.len() as u64)?;
            file.sync_all()
        };
        home::private().open(&self.path).and_then(write).map_err(|error| home::failed(&self.path, &error))?;
        kernel.sessions().iter().for_each(|session| drop(session.policy()));
        kernel.commit(Durability::Synced, |tx| {
            tx.journal(&Entry::PolicySaved { policy: &policy, sha256, looser: self.looser })
        })
    }
}

/// For a task that its policy still refuses: a change that lifts the rule, in words and as a draft.
pub(crate) fn remedy(kernel: &Arc<Kernel>, task: &TaskRecord) -> Option<(String, Draft)> {
    if task.state.status != Status::PolicyBlocked || task.plan.pruned.is_some() {
        return None;
    }
    let path = task.origin.pair.policy.clone();
    let bytes = read(kernel, &path).ok()?;
    let (policy, mut file): (Policy, Output) = (parse::file(&bytes).ok()?, parse::file(&bytes).ok()?);
    let session = Session::of(kernel, &task.origin);
    let label = pipeline::remedy(&session.supposing(Arc::new(policy)).ok()?, &task.plan.request, &mut file)?;
    let text = serde_json::to_string_pretty(&file).ok()? + "\n";
    Some((label, Draft { path, text, base: Digest::of_bytes(&bytes), looser: true }))
}

fn read(kernel: &Kernel, path: &Path) -> Result<Vec<u8>> {
    let named = Some(path).filter(|path| *path != kernel.home.policy_file());
    read_policy(&kernel.home, named).map(|(_, bytes)| bytes)
}
