//! Names the repository that a working folder belongs to, so that all of its worktrees get the same name.

use std::fs;
use std::path::{Path, PathBuf};

use driftgate_analysis::project::layout::main_checkout;
use driftgate_model::path;

/// The repository's name: from its remote, else its folder. It works for deleted worktrees too.
pub fn of_folder(cwd: &str) -> Option<String> {
    let cwd = path::resolve(cwd, None);
    let by_layout = || {
        let main = main_checkout(&cwd)?;
        on_disk(&main).or_else(|| path::name(&main).map(str::to_owned))
    };
    if Path::new(&cwd).is_dir() {
        on_disk(&cwd).or_else(by_layout)
    } else {
        by_layout().or_else(|| on_disk(&cwd))
    }
}

/// The repository's name in a remote's address. It never includes the address's credentials.
pub(crate) fn of_remote(url: &str) -> Option<String> {
    let name = url.trim().trim_end_matches('/').rsplit(['/', ':', '\\']).next()?;
    let name = name.strip_suffix(".git").unwrap_or(name);
    (!name.is_empty() && !name.contains('@')).then(|| name.to_owned())
}

fn on_disk(cwd: &str) -> Option<String> {
    let folder = Path::new(cwd);
    // A repository of dotfiles in the home folder does not own every project below it.
    let limit = Path::new(path::home(cwd).unwrap_or("/"));
    let root = folder
        .ancestors()
        .take_while(|above| above.is_absolute() && (*above != limit || *above == folder))
        .find(|above| above.join(".git").exists())?;
    let git = common_git_folder(root).unwrap_or_else(|| root.join(".git"));
    let remote = fs::read_to_string(git.join("config")).ok().and_then(|config| remote_in(&config));
    remote.or_else(|| {
        let is_hidden = git.file_name()?.to_string_lossy().starts_with('.');
        let named = if is_hidden { git.parent()? } else { &git };
        of_remote(&named.to_string_lossy())
    })
}

/// Follows the `.git` file of a worktree or submodule to the folder that holds the config.
fn common_git_folder(root: &Path) -> Option<PathBuf> {
    let pointer = fs::read_to_string(root.join(".git")).ok()?;
    let own = root.join(pointer.strip_prefix("gitdir:")?.trim());
    match own.parent() {
        Some(worktrees) if worktrees.ends_with("worktrees") => {
            worktrees.parent().map(Path::to_owned)
        }
        _ => Some(own),
    }
}

/// The name of `origin`, or else of the first remote.
fn remote_in(config: &str) -> Option<String> {
    let mut section = "";
    let mut remotes = Vec::new();
    for line in config.lines().map(str::trim) {
        match line.split_once('=') {
            _ if line.starts_with('[') => section = line,
            Some((key, url)) if section.starts_with("[remote ") && key.trim() == "url" => {
                remotes.push((section != "[remote \"origin\"]", url));
            }
            _ => {}
        }
    }
    of_remote(remotes.iter().min_by_key(|(other, _)| *other)?.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deleted_worktrees_fold_by_their_layout() {
        for cwd in [
            "/gone/app/.claude/worktrees/brave-otter/src",
            "/gone/app/.worktrees/fix",
            "/gone/app-worktrees/app-4te",
            "/gone/app.worktrees/fix",
            "/gone/.codex/worktrees/a1b2/app",
            r"C:\gone\.cursor\worktrees\app\xyz",
        ] {
            assert_eq!(of_folder(cwd).as_deref(), Some("app"), "{cwd}");
        }
        assert_eq!(of_folder("/gone/app"), None);
    }

    #[test]
    fn a_checkout_and_its_worktree_are_named_by_the_remote_or_else_the_folder() {
        let root = tempfile::tempdir().unwrap();
        let (main, tree) = (root.path().join("checkout"), root.path().join("fix"));
        fs::create_dir_all(main.join(".git/worktrees/fix")).unwrap();
        fs::create_dir_all(&tree).unwrap();
        fs::write(tree.join(".git"), format!("gitdir: {}/.git/worktrees/fix\n", main.display()))
            .unwrap();
        let names = || {
            [main.join("deleted/src"), tree.clone()]
                .map(|cwd| of_folder(cwd.to_str().unwrap()).unwrap())
        };
        assert_eq!(names(), ["checkout", "checkout"]);

        let config = "[remote \"fork\"]\n\turl = /x/other\n[remote \"origin\"]\n\turl = git@host.example:org/app.git\n";
        fs::write(main.join(".git/config"), config).unwrap();
        assert_eq!(names(), ["app", "app"]);
    }
}
