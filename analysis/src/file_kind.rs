//! Tells from a file's path whether it holds code, tests, docs or settings.

use driftgate_model::WorkKind;

const DOC_EXTENSIONS: [&str; 6] = ["md", "mdx", "markdown", "rst", "adoc", "txt"];
const SETTING_EXTENSIONS: [&str; 9] =
    ["json", "yaml", "yml", "toml", "lock", "ini", "cfg", "mod", "sum"];
const TEST_WORDS: [&str; 6] = ["test", "tests", "spec", "specs", "e2e", "testdata"];

pub(crate) fn kind_of_file(file: &str) -> WorkKind {
    let file = file.to_lowercase();
    let extension = file.rsplit_once('.').map_or("", |(_, extension)| extension);
    if DOC_EXTENSIONS.contains(&extension) {
        WorkKind::Docs
    } else if file.split(|it: char| !it.is_alphanumeric()).any(|word| TEST_WORDS.contains(&word)) {
        WorkKind::Tests
    } else if SETTING_EXTENSIONS.contains(&extension) {
        WorkKind::Chore
    } else {
        WorkKind::Code
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_known_by_its_extension_and_the_words_of_its_path() {
        let files = ["/CHANGELOG.md", "/tests/a.md", "/a_test.go", "/Cargo.toml", "/src/latest.rs"];
        assert_eq!(
            files.map(kind_of_file),
            [WorkKind::Docs, WorkKind::Docs, WorkKind::Tests, WorkKind::Chore, WorkKind::Code]
        );
    }
}
