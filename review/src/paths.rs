//! What a file's path says of it.

use driftgate_analysis::reduce::test_source::is_test_file;

/// The endings of files that are read by people, and not run.
const PROSE: [&str; 7] = [".md", ".mdx", ".txt", ".rst", ".svg", ".snap", "LICENSE"];

pub(crate) fn is_prose(path: &str) -> bool {
    PROSE.iter().any(|ending| path.ends_with(ending))
}

/// Whether a file holds tests, or mocks for them.
pub(crate) fn is_test(path: &str) -> bool {
    is_test_file(path)
        || path.split(['/', '_', '.', '-']).any(|word| matches!(word, "mock" | "mocks"))
}

/// Whether a file is neither prose nor a test.
pub(crate) fn is_product(path: &str) -> bool {
    !is_prose(path) && !is_test(path)
}

pub(crate) fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// How many leading parts two paths share.
pub(crate) fn nearness(a: &str, b: &str) -> usize {
    a.split('/').zip(b.split('/')).take_while(|(a, b)| a == b).count()
}
