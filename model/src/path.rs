//! Paths as logs spell them: plain text from any system, never looked up on this one.

use std::borrow::Cow;

/// Cuts a path, or a name that may be as long as one, to 4 KiB. No system allows a longer one.
pub fn bounded(path: &str) -> &str {
    &path[..path.floor_char_boundary(4096)]
}

/// Gives one spelling to a file: joined to `cwd`, with forward slashes and without `.` or `..`.
pub fn resolve(path: &str, cwd: Option<&str>) -> String {
    let path = bounded(path);
    let cwd = cwd.map(bounded);
    let needs_cleaning = |pair: &[u8]| matches!(pair, [b'/', b'/' | b'.'] | [_, b'\\' | b':']);
    let is_on_windows = cwd.is_some_and(|cwd| cwd.as_bytes().get(1) == Some(&b':'));
    if !is_on_windows
        && path.starts_with('/')
        && !path.ends_with('/')
        && !path.as_bytes().windows(2).any(needs_cleaning)
    {
        return path.to_owned();
    }
    let path = with_slashes(path);
    let cwd = cwd.map(with_slashes);
    let path = match mounted_drive(&path) {
        Some(on_drive) if cwd.as_deref().is_some_and(has_drive) => on_drive,
        _ => path,
    };
    let joined = match (&cwd, path.strip_prefix("~/")) {
        (Some(cwd), Some(rest)) => match home(cwd) {
            Some(home) => format!("{home}/{rest}"),
            None => path,
        },
        (Some(cwd), None) if !is_absolute(&path) => [cwd, "/", &path].concat(),
        _ => path,
    };
    let mut parts: Vec<&str> = Vec::with_capacity(16);
    for part in joined.split('/') {
        match part {
            "" | "." => {}
            ".." if matches!(parts[..], [root] if has_drive(root)) => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => {
                parts.pop();
            }
            _ => parts.push(part),
        }
    }
    let root = if joined.starts_with('/') { "/" } else { "" };
    [root, &parts.join("/")].concat()
}

/// A resolved path in the form to compare it by. On a Windows drive, however that is mounted, case does not count.
pub fn comparable(path: &str) -> Cow<'_, str> {
    match mounted_drive(path) {
        Some(on_drive) => on_drive.to_lowercase().into(),
        None if has_drive(path) => path.to_lowercase().into(),
        None => path.into(),
    }
}

/// `C:/a` for Git Bash's `/c/a`, WSL's `/mnt/c/a` and Cygwin's `/cygdrive/c/a`.
fn mounted_drive(path: &str) -> Option<String> {
    let mounted = ["/mnt/", "/cygdrive/", "/"].iter().find_map(|mount| path.strip_prefix(mount))?;
    match mounted.as_bytes() {
        [letter] | [letter, b'/', ..] if letter.is_ascii_alphabetic() => {
            Some(format!("{}:{}", char::from(letter.to_ascii_uppercase()), &mounted[1..]))
        }
        _ => None,
    }
}

/// The home folder that a resolved path lies in, where it follows the usual layout.
pub fn home(path: &str) -> Option<&str> {
    let rooted = if has_drive(path) { &path[2..] } else { path };
    if rooted == "/root" || rooted.starts_with("/root/") {
        return Some("/root");
    }
    let below = rooted.strip_prefix("/home/").or_else(|| rooted.strip_prefix("/Users/"))?;
    let name = below.split('/').next().filter(|name| !name.is_empty())?;
    Some(&path[..path.len() - below.len() + name.len()])
}

/// The last part of a resolved path.
pub fn name(path: &str) -> Option<&str> {
    path.rsplit('/').find(|part| !part.is_empty())
}

fn with_slashes(path: &str) -> String {
    // The prefix only lifts Windows' limit on a path's length.
    let mut path = path.strip_prefix(r"\\?\").unwrap_or(path).replace('\\', "/");
    // Windows spells one drive `C:`, `c:` and, in a URL, `/C:`.
    if path.strip_prefix('/').is_some_and(has_drive) {
        path.remove(0);
    }
    if has_drive(&path) {
        path[..1].make_ascii_uppercase();
    }
    path
}

fn has_drive(path: &str) -> bool {
    matches!(path.as_bytes(), [letter, b':'] | [letter, b':', b'/', ..] if letter.is_ascii_alphabetic())
}

/// Whether a path with forward slashes starts at the root or at a drive.
pub fn is_absolute(path: &str) -> bool {
    path.starts_with('/') || has_drive(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_file_resolves_alike() {
        for spelling in ["src/a.rs", "./src//a.rs", "../app/src/a.rs", "~/app/src/a.rs"] {
            assert_eq!(resolve(spelling, Some("/home/ada/app")), "/home/ada/app/src/a.rs");
        }
    }

    #[test]
    fn windows_paths_resolve_alike() {
        for spelling in [
            r"src\a.rs",
            r"c:\app\src\a.rs",
            "/C:/app/src/a.rs",
            "/c/app/src/a.rs",
            "/mnt/c/app/src/a.rs",
            r"\\?\C:\app\src\a.rs",
            r"..\..\app\src\a.rs",
        ] {
            assert_eq!(resolve(spelling, Some(r"C:\app")), "C:/app/src/a.rs");
        }
        assert_eq!(resolve("/c/app", Some("/home/ada")), "/c/app");
    }

    #[test]
    fn case_counts_except_on_a_windows_drive() {
        assert_eq!(comparable("/c/App/a.rs"), comparable("C:/app/A.rs"));
        assert_ne!(comparable("/app/a.rs"), comparable("/app/A.rs"));
    }

    #[test]
    fn a_relative_path_stays_relative_without_a_folder() {
        assert_eq!(resolve("./../a.rs", None), "../a.rs");
    }

    #[test]
    fn a_huge_path_or_folder_is_cut() {
        let huge = "/é".repeat(10_000);
        assert_eq!(resolve(&huge, None).len(), 4095);
        assert_eq!(resolve("a", Some(&huge)).len(), 4097);
    }

    #[test]
    fn finds_the_home_folder() {
        assert_eq!(home("/Users/ada/app"), Some("/Users/ada"));
        assert_eq!(home("C:/Users/ada"), Some("C:/Users/ada"));
        assert_eq!(home("/srv/app"), None);
    }
}
