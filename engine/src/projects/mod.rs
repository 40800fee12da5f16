//! Puts sessions in their projects, by the config's aliases and the folds that the store has learnt.
//!
//! A fold records that a folder, such as a git worktree, is a checkout of some project. Folds are stored,
//! because they are learnt only from the newest sessions.

mod renames;

use std::collections::BTreeMap;

use driftgate_model::{NamedBy, Session};
use driftgate_store::Store;

pub(crate) use self::renames::{Renames, current_name, follow};
use crate::error::Result;
use crate::records::FOLDS;
use driftgate_config::Aliases;

/// The aliases and folds, which can put a session in a different project from the one that its facts name.
pub(crate) struct Naming<'a> {
    aliases: &'a Aliases,
    /// The project that each folded folder is a checkout of.
    folds: BTreeMap<String, String>,
}

impl<'a> Naming<'a> {
    pub fn load(store: &dyn Store, aliases: &'a Aliases) -> Result<Self> {
        Ok(Self { aliases, folds: FOLDS.under(store, "")?.into_iter().collect() })
    }

    pub fn without_folds(aliases: &'a Aliases) -> Self {
        Self { aliases, folds: BTreeMap::new() }
    }

    /// Gives a session that has just been measured its project.
    pub fn apply(&self, mut session: Session) -> Session {
        if let Some(project) = self.fold_of(&session) {
            session.checkout.project = Some(project.clone());
        }
        let own = session.checkout.project.as_ref();
        session.project = own.map(|own| self.aliases.of(own).unwrap_or(own).clone());
        session
    }

    /// The project that the session's folder was found to be a checkout of. It is `None` if the folder's
    /// name has an alias, so that `login = "login"` keeps the folder a project of its own.
    fn fold_of(&self, Session { checkout, .. }: &Session) -> Option<&String> {
        let project = self.folds.get(checkout.folder.as_ref()?)?;
        let has_alias = self.aliases.of(checkout.project.as_ref()?).is_some();
        (checkout.named_by == NamedBy::Folder && !has_alias).then_some(project)
    }
}
