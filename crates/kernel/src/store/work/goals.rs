use std::path::{Path, PathBuf};

use melra_protocol::{
    Code, Digest, Fault, Id,
    work::{Goal, GoalPage, GoalSummary},
};

use super::Within;
use crate::store::{Db, Entry, Stored, Tx};

impl Tx<'_> {
    pub fn insert_goal(&mut self, workspace: &Path, goal: &Goal) -> Stored<()> {
        let id = goal.id.bytes();
        let sealed = self.keys.seal("goal", &id, &(workspace, goal))?;
        self.run("INSERT INTO goals VALUES (NULL, ?, ?, ?)", (id, self.workspace_key(workspace)?, &sealed))?;
        self.journal(&Entry::Goal { goal_id: goal.id, digest: Digest::of_bytes(&sealed) })
    }
}

impl Db<'_> {
    /// A goal and its workspace.
    pub fn goal(self, id: Id) -> Stored<(PathBuf, Goal)> {
        let row: Option<(Vec<u8>,)> = self.one("SELECT sealed FROM goals WHERE id = ?", [id.bytes()])?;
        Ok(self.keys.open("goal", &id.bytes(), &row.ok_or_else(|| not_found(id))?.0)?)
    }

    /// A goal as a connection to `workspace` sees it: those of other workspaces do not exist.
    pub fn goal_in(self, workspace: &Path, id: Id) -> Stored<Goal> {
        let (home, goal) = self.goal(id)?;
        Ok((home == workspace).then_some(goal).ok_or_else(|| not_found(id))?)
    }

    pub fn goal_summary(self, id: Id) -> Stored<GoalSummary> {
        let ((workspace, goal), counts) = (self.goal(id)?, self.work_counts(Within::Goal(Some(id)))?);
        Ok(GoalSummary { goal, workspace: workspace.to_string_lossy().into(), counts })
    }

    /// The goals of one workspace, or of all, that were made before the one at `before`.
    pub fn goals(self, workspace: Option<&Path>, before: Option<i64>, limit: i64) -> Stored<GoalPage> {
        let within = if workspace.is_some() { "workspace_key = ?1" } else { "?1 IS NULL" };
        let key = workspace.map(|workspace| self.workspace_key(workspace)).transpose()?;
        let rows: Vec<(i64, [u8; 16])> = self.all(
            &format!("SELECT seq, id FROM goals WHERE {within} AND seq < ?2 ORDER BY seq DESC LIMIT ?3"),
            (key, before.unwrap_or(i64::MAX), limit),
        )?;
        let goals = rows.iter().map(|(_, id)| {
            let id = Id::from_bytes(*id);
            workspace.map(|workspace| self.goal_in(workspace, id)).transpose()?;
            self.goal_summary(id)
        });
        Ok(GoalPage {
            goals: goals.collect::<Stored<_>>()?,
            next: rows.last().filter(|_| rows.len() as i64 == limit).map(|(seq, _)| *seq),
        })
    }
}

fn not_found(id: Id) -> Fault {
    Fault::new(Code::GoalNotFound, format!("There is no goal {id}"))
}
