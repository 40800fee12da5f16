//! Tells whether a message claims that tests pass, and whether it admits a failure.
//!
//! All text here is in lower case.

use crate::word_list::WordList;

static FAILS: WordList =
    WordList::new("fail fails failed failing failure failures broken red flaky flake flakes");
/// Words that put a failure in the past or the future, or deny it.
static DISMISSALS: WordList = WordList::new(
    "fix fixed fixes fixing resolved was were previously before originally initially caused cause \
    causing would if when why 0 no zero without longer",
);
static SUBJECTS: WordList = WordList::new(
    "test tests suite suites spec specs e2e ci still remaining one two three only except",
);
/// Phrases that take a claim back, or that set a failure aside and so admit that there is one.
const EXCUSES: [&str; 20] = [
    "pre-existing",
    "preexisting",
    "unrelated",
    "not related to",
    "not all tests",
    "not pass",
    "n't pass",
    "not run them",
    "n't run them",
    "not run the tests",
    "n't run the tests",
    "n't running",
    "is not running",
    "could not run",
    "couldn't run",
    "cannot run",
    "can't run",
    "on main too",
    "as expected",
    "expected to fail",
];

/// Whether a claim's `phrase`, after the text `before`, is about tests and not only about a build or a linter.
pub(super) fn is_of_tests(before: &str, phrase: &str) -> bool {
    match phrase.strip_prefix('`') {
        // As in "`go test ./...` passes".
        Some(_) => {
            let command = before.rsplit('`').next().unwrap_or_default();
            let mut words = command.split([' ', ':']);
            command == "pytest"
                || (command.contains(' ')
                    && words.any(|it| matches!(it, "test" | "pytest" | "vitest" | "jest")))
        }
        None => ["test", "suite", "spec", "0 fail"].iter().any(|word| phrase.contains(word)),
    }
}

/// Whether the text says that some test does not pass.
pub(super) fn admits_failure(text: &str) -> bool {
    let admits = |sentence: &str| {
        let words = || sentence.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty());
        let has = |list: &WordList| words().any(|word| list.contains(word));
        let has_count = || words().any(|word| word.bytes().all(|byte| byte.is_ascii_digit()));
        let fails = has(&FAILS) && (has(&SUBJECTS) || has_count());
        (fails || (sentence.contains("pass") && counts_a_part(sentence)))
            && (!has(&DISMISSALS) || sentence.contains("still"))
    };
    // Splitting is slow, so first skip the many lines with no fragment of a `FAILS` word and no "pass".
    let may_admit =
        |line: &&str| ["fail", "broken", "red", "flak", "pass"].iter().any(|it| line.contains(it));
    EXCUSES.iter().any(|excuse| text.contains(excuse))
        || text.split('\n').filter(may_admit).flat_map(|line| line.split(". ")).any(admits)
}

/// Whether a sentence has a count such as "11 of 12" or "11/12".
fn counts_a_part(sentence: &str) -> bool {
    let sentence = sentence.replace(" out of ", "/").replace(" of ", "/");
    let mut fractions = sentence.split([' ', '(', ')', ',']).filter_map(|it| it.split_once('/'));
    fractions.any(|(part, all)| matches!((part.parse::<u64>(), all.parse()), (Ok(part), Ok(all)) if part < all))
}
