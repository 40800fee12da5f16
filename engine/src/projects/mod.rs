//! Puts sessions in their projects, by the config's aliases and the folds that the store has learnt.
//!
//! A fold says that a folder is a checkout of some project. It is kept, as its evidence grows old.

mod renames;

use std::collections::{BTreeMap, BTreeSet};

use driftgate_analysis::project::overlap::{self, ESTABLISHED};
use driftgate_model::{NamedBy, Session, SessionKey};
use driftgate_store::{Collection, Filing, Selection, Slice, Store};

pub(crate) use self::renames::Renames;
use crate::baselines::{from_json, to_json};
use crate::config::Aliases;
use crate::{Engine, Result, refresh};

/// How many of the newest sessions folds are learnt from, which bounds the cost in a large store.
const MAX_EXAMINED: usize = 5000;

/// All that can put a session in another project than its own facts name.
pub(crate) struct Naming<'a> {
    aliases: &'a Aliases,
    /// Projects by folder.
    folds: BTreeMap<String, String>,
}

impl<'a> Naming<'a> {
    pub fn load(store: &dyn Store, aliases: &'a Aliases) -> Result<Self> {
        Ok(Self { aliases, folds: names(store, Collection::Folds)? })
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

    /// An alias for the folder's own name outranks a fold, so `login = "login"` undoes one.
    fn fold_of(&self, Session { checkout, .. }: &Session) -> Option<&String> {
        let project = self.folds.get(checkout.folder.as_ref()?)?;
        let has_alias = self.aliases.of(checkout.project.as_ref()?).is_some();
        (checkout.named_by == NamedBy::Folder && !has_alias).then_some(project)
    }
}

impl Engine {
    /// Learns the folds that these newly read sessions may show, and moves sessions by them.
    pub fn fold_projects(&mut self, read: &[SessionKey]) -> Result<()> {
        if self.remote.is_some() || read.is_empty() {
            return Ok(());
        }
        self.refresh()?;
        if !self.may_show_folds(read)? {
            return Ok(());
        }
        let newest = Slice { take: MAX_EXAMINED, ..Slice::default() };
        let sessions = self.store.select(&Selection::default(), newest)?;
        let mut moving = Vec::new();
        let mut filings: Vec<Filing> = Vec::new();
        let folds = overlap::folds(&sessions);
        for session in &sessions {
            let (Some(folder), Some(own)) = (&session.checkout.folder, &session.project) else {
                continue;
            };
            if let Some(project) = folds.get(folder.as_str())
                && self.config.aliases.of(own).is_none()
                && !self.is_established(own)?
            {
                filings.push((Collection::Folds, folder.clone(), Some(to_json(project))));
                moving.push(session.key.clone());
            }
        }
        if filings.is_empty() {
            return Ok(());
        }
        filings.sort_by(|a, b| a.1.cmp(&b.1));
        filings.dedup();
        self.store.file(&filings)?;
        refresh::summarize(&mut *self.store, &moving, &self.config)
    }

    /// A few more sessions of established projects show nothing new, and that is the usual case.
    fn may_show_folds(&self, read: &[SessionKey]) -> Result<bool> {
        if read.len() >= ESTABLISHED {
            return Ok(true);
        }
        let groups = self.store.groups_of(read)?;
        for project in BTreeSet::from_iter(groups.into_iter().filter_map(|group| group.project)) {
            if !self.is_established(&project)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn is_established(&self, project: &str) -> Result<bool> {
        Ok(self.store.session_count(Some(project), false)? >= ESTABLISHED as u64)
    }
}

/// A shelf whose documents are names of projects.
fn names(store: &dyn Store, shelf: Collection) -> Result<BTreeMap<String, String>> {
    store.shelf(shelf)?.into_iter().map(|(key, name)| Ok((key, from_json(&name)?))).collect()
}
