//! Reads a worktree's repository from its path, by the layouts that tools give worktrees.

use driftgate_model::path;

use crate::word_list::WordList;
/// Tools that keep worktrees inside the repository: `REPO/TOOL/worktrees/NAME`.
static TOOLS_INSIDE: WordList = WordList::new(".claude .gemini .git");
/// Folders of worktrees inside the repository: `REPO/FOLDER/NAME`.
static FOLDERS_INSIDE: WordList =
    WordList::new(".worktrees .worktree .trees .claude-worktrees .conductor");
/// Tools that keep all repositories' worktrees in one place: `TOOL/worktrees/REPO/NAME`.
static TOOLS_BY_REPOSITORY: WordList = WordList::new(".cursor .windsurf .superset .t3 superpowers");
/// Tools that keep all worktrees in one place, with the repository's name last: `TOOL/worktrees/ID/REPO`.
static TOOLS_BY_ID: WordList = WordList::new(".codex vibe-kanban .vibe-kanban");
/// Prefixes of `-worktrees` that name a tool and not a repository, as in `copilot-worktrees/REPO/NAME`.
static TOOL_PREFIXES: WordList = WordList::new("agent ai claude codex copilot cursor git my");
/// Folders that hold many repositories, as a home folder does.
static CONTAINERS: WordList = WordList::new(
    "code desktop dev developer development documents git github projects \
                          repos repositories src tmp work workspace workspaces",
);
/// Words that begin a branch's name and do not name a repository, such as `feat` in `worktrees/feat/login`.
static BRANCH_PREFIXES: WordList = WordList::new(
    "agent bug bugfix chore claude codex dependabot dev docs feat feature \
                               features fix hotfix issue issues pr refactor release review task test wip",
);

/// The path of the main checkout, or only its name where the layout does not say where it is.
///
/// `None` where the path leaves any doubt: `acme/worktrees/a/b` may be a worktree of `acme` or of `a`.
pub fn main_checkout(cwd: &str) -> Option<String> {
    let parts: Vec<&str> = cwd.split('/').collect();
    let above = |at: usize| parts[..at].join("/");
    let holds_many = |at: usize| {
        at <= 1
            || path::home(cwd) == Some(&above(at))
            || CONTAINERS.contains_any_case(parts[at - 1])
    };
    // The repository in `REPO/NAME` below this folder.
    let below = |at: usize| match parts[at + 1..] {
        [name, _, ..] if !BRANCH_PREFIXES.contains_any_case(name) => Some(name.to_owned()),
        _ => None,
    };
    (1..parts.len().saturating_sub(1)).find_map(|at| {
        let parent = parts[at - 1];
        let folder = parts[at];
        if (parent, folder) == ("conductor", "workspaces") {
            Some(parts[at + 1].to_owned())
        } else if FOLDERS_INSIDE.contains_any_case(folder) {
            if holds_many(at) { below(at) } else { Some(above(at)) }
        } else if !folder.eq_ignore_ascii_case("worktrees") {
            match owner(folder)? {
                name if TOOL_PREFIXES.contains_any_case(name) || name.starts_with('.') => below(at),
                name => Some(format!("{}/{name}", above(at))),
            }
        } else if TOOLS_BY_ID.contains_any_case(parent) {
            parts.get(at + 2).map(|name| (*name).to_owned())
        } else if TOOLS_INSIDE.contains_any_case(parent) {
            if holds_many(at - 1) { below(at) } else { Some(above(at - 1)) }
        } else if TOOLS_BY_REPOSITORY.contains_any_case(parent) || holds_many(at) {
            below(at)
        } else {
            None
        }
    })
}

/// The `app` of `app-worktrees`, `app.worktrees` or `app__worktrees`.
fn owner(folder: &str) -> Option<&str> {
    let separators = ['-', '.', '_'];
    let name = folder.strip_suffix("worktrees")?.strip_suffix(separators)?;
    Some(name.trim_end_matches(separators)).filter(|name| !name.is_empty())
}

/// The names on the two sides of a folder called `worktrees`. One of them is likely the repository's.
pub(super) fn candidates(cwd: &str) -> Vec<&str> {
    let parts: Vec<&str> = cwd.split('/').collect();
    match parts.iter().position(|part| part.eq_ignore_ascii_case("worktrees")) {
        Some(at) if at > 0 && at + 1 < parts.len() => {
            let is_home = path::home(cwd) == Some(&parts[..at].join("/"));
            let parent =
                Some(parts[at - 1]).filter(|name| !is_home && !CONTAINERS.contains_any_case(name));
            let child = Some(parts[at + 1]).filter(|name| !BRANCH_PREFIXES.contains_any_case(name));
            parent.into_iter().chain(child).collect()
        }
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_tool_s_worktree_leads_to_its_repository() {
        for (cwd, main) in [
            ("/home/ada/app/.claude/worktrees/brave-otter/src", "/home/ada/app"),
            ("/home/ada/app/.gemini/worktrees/fix", "/home/ada/app"),
            ("/home/ada/app/.worktrees/ada/fix", "/home/ada/app"),
            ("/home/ada/app/.conductor/melbourne", "/home/ada/app"),
            ("D:/app/.claude-worktrees/fix", "D:/app"),
            ("/srv/app-worktrees/app-4te", "/srv/app"),
            ("/srv/app.worktrees/fix", "/srv/app"),
            ("/srv/app__worktrees/fix/web", "/srv/app"),
            ("/home/ada/.codex/worktrees/a1b2/app/web", "app"),
            ("/var/tmp/vibe-kanban/worktrees/26d3-fix/app", "app"),
            ("/home/ada/.cursor/worktrees/app/xyz", "app"),
            ("C:/Users/ada/.windsurf/worktrees/app/app-326155b7", "app"),
            ("/home/ada/.config/superpowers/worktrees/app/fix", "app"),
            ("/Users/ada/conductor/workspaces/app/oslo", "app"),
            ("/Users/ada/worktrees/app/2026-03-10-feat/login", "app"),
            ("/Users/ada/Code/.worktrees/app/fix", "app"),
            ("/Users/ada/.claude-worktrees/app/fix", "app"),
            ("/Users/ada/.claude/worktrees/app/fix", "app"),
            ("/Users/ada/git/copilot-worktrees/app/fix", "app"),
        ] {
            assert_eq!(main_checkout(cwd).as_deref(), Some(main), "{cwd}");
        }
    }

    #[test]
    fn a_path_that_does_not_name_the_repository_leads_nowhere() {
        for cwd in [
            "/home/ada/app",
            "/home/ada/worktrees/login",
            "/home/ada/worktrees/feat/login",
            "/home/ada/.worktrees/login",
            "/home/ada/acme/worktrees/a/b",
            "/home/ada/git-worktrees/login",
            "/home/ada/.claude-squad/worktrees/ada/login_18a3",
            "/var/tmp/vibe-kanban/worktrees/26d3-fix",
        ] {
            assert_eq!(main_checkout(cwd), None, "{cwd}");
        }
    }
}
