//! Finds the folder that a Gemini CLI session ran in. The session's file holds only a hash of that folder's path.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use sha2::{Digest, Sha256};

/// How many of a record's paths are tried.
const MAX_PATHS: usize = 64;

/// The folder named in the `.project_root` file beside `chats`.
pub(super) fn beside(file: &Path) -> Option<String> {
    let chats = file.ancestors().take(3).find(|folder| folder.ends_with("chats"))?;
    let marker = Some(chats.with_file_name(".project_root")).filter(|marker| marker.is_file())?;
    let root = crate::encoding::read_text(&marker).ok()?;
    root.lines().next().map(str::trim).filter(|root| !root.is_empty()).map(str::to_owned)
}

/// The folder with this SHA-256, if one of the paths in the record lies in it.
pub(super) fn by_hash(hash: &str, record: &str) -> Option<String> {
    static PATH: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"(?:[" '`]|\\n)((?:/|[A-Za-z]:\\\\)(?:[^"\\]|\\\\)+)"#;
        Regex::new(pattern).expect("the pattern is valid")
    });
    let has_hash = |folder: &&str| {
        let digits = Sha256::digest(folder).into_iter().map(|byte| format!("{byte:02x}"));
        digits.collect::<String>() == hash
    };
    PATH.captures_iter(record).take(MAX_PATHS).find_map(|found| {
        let path = found[1][..found[1].floor_char_boundary(512)].replace(r"\\", r"\");
        let ends = path.match_indices(['/', '\\', ' ']).map(|(at, _)| at).chain([path.len()]);
        ends.map(|end| &path[..end]).find(has_hash).map(str::to_owned)
    })
}
