//! Finds projects that are really part of one with more sessions, by the folders and files that their sessions share.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use driftgate_model::{NamedBy, Session};
use serde::Serialize;

use super::layout;

/// A project with this many sessions has a history of its own, and only an alias merges it into another.
pub const ESTABLISHED: usize = 20;
/// A folder with fewer path components is never merged into a project: a container's `/workspace` or `/root/repo` holds
/// a different repository each time.
const MIN_FOLDER_DEPTH: usize = 3;

/// Two projects that are likely one.
#[derive(Debug, PartialEq, Serialize, serde::Deserialize, schemars::JsonSchema)]
#[schemars(rename = "SuggestedAlias")]
pub struct Suggestion {
    /// The project with fewer sessions.
    pub project: String,
    /// The project with more sessions, which the other seems to be part of.
    pub same_as: String,
    /// How many distinctive files `project` touched.
    pub files: usize,
    /// How many of those files `same_as` touched too.
    pub shared_files: usize,
}

/// Maps each folder that surely belongs to a project with more sessions to that project.
pub fn folds(sessions: &[Session]) -> BTreeMap<&str, &str> {
    let mut longer = Index::default();
    let mut folds = BTreeMap::new();
    for (project, sessions) in longest_first(sessions) {
        let is_established = sessions.len() >= ESTABLISHED;
        let mut folders = BTreeMap::<Option<&str>, Vec<&Session>>::new();
        for session in sessions {
            let is_movable = !is_established && session.checkout.named_by == NamedBy::Folder;
            let folder = session.checkout.folder.as_deref().filter(|_| is_movable);
            folders.entry(folder).or_default().push(session);
        }
        let mut placed = Vec::new();
        for (folder, sessions) in folders {
            let fold = folder.and_then(|folder| Some((folder, longer.owner(folder, &sessions)?)));
            folds.extend(fold);
            placed.push((fold.map_or(project, |(_, owner)| owner), sessions));
        }
        placed.into_iter().for_each(|(project, sessions)| longer.add(project, &sessions));
    }
    folds
}

/// Finds the projects that share at least two files, and a quarter of their files, with a project that has more
/// sessions.
pub fn suggestions(sessions: &[Session]) -> Vec<Suggestion> {
    let mut longer = Index::default();
    let mut suggestions = Vec::new();
    for (project, sessions) in longest_first(sessions) {
        let files = files_of(&sessions);
        let closest =
            longer.closest(&files).filter(|(_, shared)| *shared >= 2 && 4 * shared >= files.len());
        suggestions.extend(closest.map(|(same_as, shared_files)| Suggestion {
            project: project.to_owned(),
            same_as: same_as.to_owned(),
            files: files.len(),
            shared_files,
        }));
        // Index the project under the suggested name, so that no later suggestion points to a project that is itself to
        // be renamed.
        longer.add(closest.map_or(project, |(same_as, _)| same_as), &sessions);
    }
    suggestions
}

/// The names, files and folders of the projects seen so far.
#[derive(Default)]
struct Index<'a> {
    projects: BTreeSet<&'a str>,
    by_file: HashMap<u32, BTreeSet<&'a str>>,
    /// The repositories that each folder is known to have held.
    by_folder: HashMap<&'a str, BTreeSet<&'a str>>,
}

impl<'a> Index<'a> {
    fn add(&mut self, project: &'a str, sessions: &[&'a Session]) {
        self.projects.insert(project);
        for checkout in sessions.iter().map(|session| &session.checkout) {
            for file in &checkout.files {
                self.by_file.entry(*file).or_default().insert(project);
            }
            if let (Some(folder), NamedBy::Repository) = (&checkout.folder, checkout.named_by) {
                self.by_folder.entry(folder).or_default().insert(project);
            }
        }
    }

    /// The project that a folder surely belongs to.
    fn owner(&self, folder: &str, sessions: &[&Session]) -> Option<&'a str> {
        if folder.split('/').filter(|part| !part.is_empty()).count() < MIN_FOLDER_DEPTH {
            return None;
        }
        let by_remote = self.by_folder.get(folder).and_then(|held| only(held.iter().copied()));
        let by_layout = || {
            let names = layout::candidates(folder).into_iter();
            only(names.filter_map(|name| self.projects.get(name).copied()))
        };
        let by_files = || {
            let files = files_of(sessions);
            let (project, shared) = self.closest(&files)?;
            let is_sure = if mentions(folder, project) {
                shared >= 2 && 3 * shared >= files.len()
            } else {
                shared >= 4 && 2 * shared >= files.len()
            };
            is_sure.then_some(project)
        };
        by_remote.or_else(by_layout).or_else(by_files)
    }

    /// The project that touched most of these files, and how many.
    fn closest(&self, files: &BTreeSet<u32>) -> Option<(&'a str, usize)> {
        let mut shared = BTreeMap::<&str, usize>::new();
        for project in files.iter().filter_map(|file| self.by_file.get(file)).flatten() {
            *shared.entry(project).or_default() += 1;
        }
        shared.into_iter().min_by_key(|(_, count)| Reverse(*count))
    }
}

fn longest_first(sessions: &[Session]) -> Vec<(&str, Vec<&Session>)> {
    let mut projects = BTreeMap::<&str, Vec<&Session>>::new();
    for session in sessions {
        if let Some(project) = &session.project {
            projects.entry(project).or_default().push(session);
        }
    }
    let mut projects = Vec::from_iter(projects);
    projects.sort_by_key(|(_, sessions)| Reverse(sessions.len()));
    projects
}

fn files_of(sessions: &[&Session]) -> BTreeSet<u32> {
    sessions.iter().flat_map(|session| &session.checkout.files).copied().collect()
}

/// Whether the project's name is in the path as whole words: `app` is in `/src/app-fix`, and not in `/src/apple`.
fn mentions(folder: &str, project: &str) -> bool {
    let spaced = |text: &str| text.to_lowercase().replace(|it: char| !it.is_alphanumeric(), " ");
    format!(" {} ", spaced(folder)).contains(&format!(" {} ", spaced(project)))
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use driftgate_model::{Checkout, path};

    use super::*;

    fn in_folder(folder: &str, count: usize, files: Range<u32>) -> Vec<Session> {
        let project = path::name(folder).map(str::to_owned);
        let checkout = Checkout {
            project: project.clone(),
            named_by: NamedBy::Folder,
            folder: Some(folder.to_owned()),
            files: files.collect(),
        };
        vec![Session { project, checkout, ..Session::default() }; count]
    }

    /// 30 sessions of the repository `app`, which touched the files 0 to 9, followed by `others`.
    fn beside_app(others: Vec<Session>) -> Vec<Session> {
        let mut sessions = in_folder("/home/ada/clone", 30, 0..10);
        for session in &mut sessions {
            session.project = Some("app".to_owned());
            session.checkout.named_by = NamedBy::Repository;
        }
        [sessions, others].concat()
    }

    #[test]
    fn a_folder_is_folded_only_on_strong_evidence() {
        for (folder, count, files, is_folded) in [
            ("/home/ada/clone", 2, 0..0, true),
            ("/home/ada/app/worktrees/login", 2, 0..0, true),
            ("/home/ada/acme/worktrees/app/login", 2, 0..0, true),
            ("/home/ada/acme/worktrees/site/login", 2, 0..0, false),
            ("/home/ada/login", 2, 6..14, true),
            ("/home/ada/login", 2, 6..15, false),
            ("/home/ada/login", 2, 7..10, false),
            ("/home/ada/app-login", 2, 8..14, true),
            ("/home/ada/apple", 2, 8..14, false),
            ("/home/ada/app-site", 2, 9..12, false),
            ("/home/ada/app-two", 20, 0..10, false),
            ("/workspace", 2, 0..10, false),
        ] {
            let sessions = beside_app(in_folder(folder, count, files.clone()));
            let expected = BTreeMap::from_iter(is_folded.then_some((folder, "app")));
            assert_eq!(folds(&sessions), expected, "{folder} {files:?}");
        }
    }

    #[test]
    fn two_folders_of_one_name_are_told_apart() {
        let both = [in_folder("/home/ada/a/fix", 2, 0..5), in_folder("/home/ada/b/fix", 2, 20..25)];
        assert_eq!(folds(&beside_app(both.concat())), [("/home/ada/a/fix", "app")].into());
    }

    #[test]
    fn a_likely_pair_is_suggested() {
        let others =
            [in_folder("/home/ada/old", 25, 7..17), in_folder("/home/ada/site", 5, 40..50)];
        let (project, same_as) = ("old".to_owned(), "app".to_owned());
        assert_eq!(
            suggestions(&beside_app(others.concat())),
            [Suggestion { project, same_as, files: 10, shared_files: 3 }]
        );
    }
}
