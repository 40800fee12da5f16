//! Names a session's project, so that the worktrees and clones of one repository share a history.
//!
//! A session's project is named by its git remote or the [`layout`] of its folder. If neither gives a name, the
//! session's [`overlap`] with other sessions may assign it to a project.

mod files;
pub mod layout;
pub mod overlap;

use driftgate_model::{Checkout, NamedBy, path};

use crate::trajectory::Trajectory;

/// Finds a session's project, folder and distinctive files. `named` is the project that the user named.
pub(crate) fn checkout(trajectory: &Trajectory, named: Option<String>) -> Checkout {
    let folder = trajectory.cwd().map(|cwd| path::resolve(cwd, None));
    let first = trajectory.contexts.iter().find(|context| context.cwd.is_some());
    // An earlier release knew fewer worktree layouts, so its stored facts may lack a repository that the path gives.
    let by_layout = || path::name(&layout::main_checkout(folder.as_deref()?)?).map(str::to_owned);
    let repository = first.and_then(|context| context.repository.clone()).or_else(by_layout);
    let (project, named_by) = match (named, repository) {
        (Some(named), _) => (Some(named), NamedBy::User),
        (None, Some(repository)) => (Some(repository), NamedBy::Repository),
        (None, None) => {
            (folder.as_deref().and_then(path::name).map(str::to_owned), NamedBy::Folder)
        }
    };
    let files = folder.as_ref().map(|folder| files::of(trajectory, folder)).unwrap_or_default();
    Checkout { project, named_by, folder, files }
}
