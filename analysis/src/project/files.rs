//! Picks the files that distinguish one repository from others.

use std::collections::BTreeSet;

use driftgate_model::{Digest, WorkKind};

use crate::file_kind::kind_of_file;
use crate::trajectory::{Outcome, Trajectory};
use crate::word_list::WordList;

const MAX_FILES: usize = 32;
/// Folders of other people's code, which unrelated projects share.
static VENDORED: WordList = WordList::new("node_modules site-packages third_party ui vendor venv");
/// The words that languages, frameworks and starter kits put in paths.
static COMMON_WORDS: WordList = WordList::new(
    "admin android api app application apps assets auth backend base bin \
    bootstrap build client cmd common component components config conftest constants context \
    contexts controller controllers core crates css dashboard database default environments error \
    errors example features frontend globals handler handlers header helper helpers home hooks http \
    index init initializers integration integrations internal java javascript kernel layout layouts \
    lib login main middleware mod model models module packages page pages pkg prisma provider \
    providers public resources root route router routers routes schema schemas scripts server \
    service services settings shared spec src static store styles supabase tauri templates test \
    tests theme types unit use user users util utils view views web",
);

/// The digests of the distinctive files that a session touched. Only the `MAX_FILES` lowest digests are kept, so that
/// two long sessions on the same files keep the same sample.
pub(super) fn of(trajectory: &Trajectory, folder: &str) -> Vec<u32> {
    let calls = trajectory.tool_calls().filter(|tool| tool.outcome == Outcome::Ok);
    let files: BTreeSet<&str> = calls
        .flat_map(|tool| &tool.call.effects.touches)
        .filter_map(|touch| touch.path.as_deref()?.strip_prefix(folder)?.strip_prefix('/'))
        .collect();
    let mut files: Vec<(u32, &str)> =
        files.into_iter().map(|file| (Digest::of(file).0 as u32, file)).collect();
    files.sort_unstable();
    let distinctive = files.into_iter().filter(|(_, file)| is_distinctive(file));
    distinctive.take(MAX_FILES).map(|(digest, _)| digest).collect()
}

/// Whether `file` is code in a subfolder, with two words in its path that are not common to most projects.
fn is_distinctive(file: &str) -> bool {
    let Some((folders, name)) = file.rsplit_once('/') else { return false };
    let is_vendored =
        |folder: &str| folder.starts_with(['.', '_']) || VENDORED.contains_any_case(folder);
    if file.contains('*')
        || folders.split('/').any(is_vendored)
        || !matches!(kind_of_file(file), WorkKind::Code | WorkKind::Tests)
    {
        return false;
    }
    let stem = name.split('.').next().unwrap_or(name);
    let mut own = words(folders)
        .chain(words(stem))
        .filter(|word| word.len() >= 3 && !COMMON_WORDS.contains_any_case(word));
    own.next().is_some_and(|first| own.any(|word| !word.eq_ignore_ascii_case(first)))
}

/// Splits text into words at every non-letter, and at the case changes of `camelCase`.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let is_one_word = |a: &u8, b: &u8| {
        a.is_ascii_alphabetic()
            && b.is_ascii_alphabetic()
            && !(a.is_ascii_lowercase() && b.is_ascii_uppercase())
    };
    text.as_bytes().chunk_by(is_one_word).filter_map(|word| str::from_utf8(word).ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_any_project_may_have_is_not_distinctive() {
        for file in ["cmd/ledger/rollup.go", "src/components/InvoiceTable.tsx"] {
            assert!(is_distinctive(file), "{file}");
        }
        for file in [
            "tax_rules.py",
            "src/parser.rs",
            "src/app/api/auth/route.ts",
            "src/components/ui/dropdown-menu.tsx",
            "app/Providers/AppServiceProvider.php",
            "memory-bank/activeContext.md",
            ".specify/scripts/check-prerequisites.sh",
        ] {
            assert!(!is_distinctive(file), "{file}");
        }
    }
}
