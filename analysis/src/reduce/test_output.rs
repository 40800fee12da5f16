//! Reads from a command's output whether tests passed, and how many ran.
//!
//! Most runners end with a line of counts, such as `1 failed, 11 passed in 0.35s`. Any line that is
//! made only of numbers and the words of such lines is read, so a runner need not be known by name.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use driftgate_model::fact::TestOutput;
use memchr::{memchr, memrchr};

use super::output::{ends, without_colours};
use crate::word_list::WordList;

const MAX_LINE_BYTES: usize = 240;

static PASSED: WordList = WordList::new("passed pass passing passes succeeded xpassed");
static FAILED: WordList = WordList::new("failed fail failing fails failure failures");
static ERRORS: WordList = WordList::new("error errors errored");
static SKIPPED: WordList = WordList::new(
    "skipped skip skips ignored pending todo xfailed deselected excluded disabled incomplete",
);
static TESTS: WordList =
    WordList::new("test tests example examples spec specs runs doctest doctests");
/// The other words that may appear in a line of counts.
static FILLERS: WordList = WordList::new(
    "in of out with and ok result results run ran total done executed completed finished summary suites suite files \
    file assertions assertion warning warnings measured filtered unexpected expected duration time s ms \
    sec secs seconds info flaky flakes slow leaky rerun reruns subtests cancelled canceled properties property \
    listed below locally risky notrun inconclusive invalid deprecations notices steps step",
);

/// The counts in a test runner's output.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct TestCounts {
    /// How many tests passed or failed.
    pub ran: u64,
    /// How many failed, or ended in an error.
    pub failed: u64,
    /// How many were skipped.
    pub skipped: u64,
}

/// What the start and the end of an output say of tests.
pub(super) fn read(output: &str) -> Option<TestOutput> {
    static HINTS: LazyLock<AhoCorasick> = LazyLock::new(|| {
        let hints = ["ail", "AIL", "pass", "Pass", "PASS", "ok ", "OK", "rror", "DONE ", "SUCCESS"];
        // With this kind of match, the search can use vector instructions.
        let matcher = AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(hints);
        matcher.expect("a few short patterns")
    });
    let mut found: Option<TestOutput> = None;
    for part in ends(output) {
        let mut at = 0;
        while let Some(hint) = HINTS.find(&part[at..]) {
            let middle = at + hint.start();
            let start =
                memrchr(b'\n', &part.as_bytes()[at..middle]).map_or(at, |feed| at + feed + 1);
            at = memchr(b'\n', &part.as_bytes()[middle..]).map_or(part.len(), |feed| middle + feed);
            let Some(line) = of_line(&part[start..at]) else { continue };
            let rank = |it: TestOutput| (it.failed, it.is_certain);
            let is_certain = line.is_certain || found.is_some_and(|it| it.is_certain);
            let worst = found.filter(|it| rank(*it) > rank(line)).unwrap_or(line);
            found = Some(TestOutput { is_certain, ends_failed: line.failed, ..worst });
        }
    }
    found
}

/// Adds up the lines of counts in a whole output. `None` if it has none.
pub fn counts(output: &str) -> Option<TestCounts> {
    let mut all: Option<TestCounts> = None;
    for line in output.lines().filter(|line| line.len() <= MAX_LINE_BYTES) {
        let line = without_colours(line);
        // Jest and Vitest count the files too.
        if line.contains("Test Suites:") || line.contains("Test Files") {
            continue;
        }
        if let Some(own) = counts_in(without_prefix(line.trim())) {
            let sum = all.get_or_insert_default();
            sum.ran = sum.ran.saturating_add(own.ran);
            sum.failed = sum.failed.saturating_add(own.failed);
            sum.skipped = sum.skipped.saturating_add(own.skipped);
        }
    }
    all
}

/// Whether an output is a test runner's.
pub fn shows_tests(output: &str) -> bool {
    read(output).is_some_and(|found| found.is_certain)
}

fn of_line(line: &str) -> Option<TestOutput> {
    if line.len() > MAX_LINE_BYTES {
        return None;
    }
    let line = without_colours(line);
    let whole = line.trim();
    let line = without_prefix(whole);
    let opens = |openings: &[&str]| openings.iter().any(|opening| line.starts_with(opening));
    let verdict = |failed, is_certain| Some(TestOutput { failed, is_certain, ends_failed: failed });
    let is_go = |word: &str| {
        line.strip_prefix(word).is_some_and(|rest| rest.trim_start_matches(' ').starts_with('\t'))
    };
    let is_task_failure = || {
        opens(&["error: script", "ELIFECYCLE", "ERROR", "make", "npm ", "> Task"])
            && [
                "exited with code",
                "ELIFECYCLE",
                "task failed",
                "] Error ",
                "Lifecycle script",
                "FAILED",
            ]
            .iter()
            .any(|sign| whole.contains(sign))
            && whole.to_ascii_lowercase().contains("test")
    };
    if is_go("FAIL")
        || opens(&["--- FAIL: ", "FAILED (", "FAILURES!", "(fail) ", "error: test failed"])
    {
        verdict(true, true)
    } else if is_go("ok") || opens(&["--- PASS: ", "OK ("]) {
        verdict(false, true)
    } else if let Some(counts) = counts_in(line) {
        let is_certain = counts.ran > 0;
        verdict(counts.failed > 0, is_certain).filter(|_| is_certain || line == "0 fail")
    } else if line == "FAIL"
        || (line.starts_with("FAIL ") && !line.starts_with("FAIL Required test coverage"))
        || opens(&["FAILED ", "not ok ", "error: could not compile", "BUILD FAIL"])
        || line.ends_with("Some tests failed.")
        || line.ends_with("... FAILED")
        || (line.starts_with("Failed: ") && line.contains("#test"))
        || is_task_failure()
    {
        verdict(true, false)
    } else if matches!(line, "PASS" | "OK")
        || opens(&["BUILD SUCCESS"])
        || line.ends_with("All tests passed!")
        || (line.starts_with("Tasks: ") && line.contains(" successful"))
    {
        verdict(false, false)
    } else {
        None
    }
}

/// Drops what a task runner puts before each line, as in `[test] …` and `web:test: …`.
fn without_prefix(line: &str) -> &str {
    let bracketed = line.strip_prefix('[').and_then(|rest| rest.split_once("] "));
    if let Some((_, rest)) = bracketed.filter(|(tag, _)| !tag.contains(' ')) {
        return rest.trim_start();
    }
    match line.contains("test").then(|| line.split_once(": ")).flatten() {
        Some((task, rest))
            if task.contains([':', '/']) && task.contains("test") && !task.contains('.') =>
        {
            rest.trim_start()
        }
        _ => line,
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Token {
    Number(u64),
    Passed,
    Failed,
    Errors,
    Skipped,
    Tests,
    Filler,
}

fn token(word: &str) -> Option<Token> {
    if word.starts_with(|first: char| first.is_ascii_digit()) {
        // As in `15/15 passed`.
        let word = word.split_once('/').filter(|(part, all)| part == all).map_or(word, |it| it.0);
        return Some(word.parse().map_or(Token::Filler, Token::Number));
    }
    let lists = [
        (&PASSED, Token::Passed),
        (&FAILED, Token::Failed),
        (&ERRORS, Token::Errors),
        (&SKIPPED, Token::Skipped),
        (&TESTS, Token::Tests),
        (&FILLERS, Token::Filler),
    ];
    lists.into_iter().find(|(list, _)| list.contains_any_case(word)).map(|(_, token)| token)
}

/// Reads a line that holds nothing but counts of tests.
fn counts_in(line: &str) -> Option<TestCounts> {
    // A numbered line of a file opens with its number and a tab or an arrow.
    let is_numbered =
        line.trim_start_matches(|it: char| it.is_ascii_digit()).starts_with(['\t', '→', ':']);
    if is_numbered || !line.bytes().any(|byte| byte.is_ascii_digit()) {
        return None;
    }
    // `dotnet test` ends the line with the assembly's name.
    let line = line.split_once(", Duration:").map_or(line, |(counts, _)| counts);
    let [mut passed, mut failed, mut errors, mut skipped, mut total] = [None::<u64>; 5];
    for clause in line.split([',', ';', '|']) {
        let is_in_word =
            |it: char| it.is_alphanumeric() && it != 'ℹ' || matches!(it, '.' | '%' | '/' | '_');
        let words = clause.split(|it| !is_in_word(it)).map(|word| word.trim_end_matches('.'));
        let tokens: Vec<Token> =
            words.filter(|word| !word.is_empty()).map(token).collect::<Option<_>>()?;
        let mut taken = 0;
        for (at, token) in tokens.iter().enumerate() {
            let Token::Number(number) = *token else { continue };
            // A number's label is the word after it, as in `3 tests failed`, or else the one before: `Failures: 3`.
            let named = match (&tokens[at + 1..], &tokens[taken.min(at)..at]) {
                (
                    [Token::Tests, what @ (Token::Passed | Token::Failed | Token::Skipped), ..],
                    _,
                ) => {
                    taken = at + 3;
                    *what
                }
                ([Token::Tests, ..], [.., what @ (Token::Passed | Token::Failed)]) => *what,
                ([what, ..], _) if !matches!(what, Token::Filler | Token::Number(_)) => {
                    taken = at + 2;
                    *what
                }
                (_, [.., Token::Tests, Token::Filler]) if clause.contains("run:") => Token::Tests,
                ([], [.., what]) => *what,
                _ => continue,
            };
            let count = match named {
                Token::Passed => &mut passed,
                Token::Failed => &mut failed,
                Token::Errors => &mut errors,
                Token::Skipped => &mut skipped,
                Token::Tests => &mut total,
                Token::Number(_) | Token::Filler => continue,
            };
            *count = Some(count.unwrap_or(0).saturating_add(number));
        }
    }
    // Linters and compilers count errors too, but only pytest adds its duration: `2 errors in 0.12s`.
    let is_of_pytest = errors.is_some() && line.ends_with(['s', '=']) && line.contains(" in ");
    let is_done = line.starts_with("DONE ") && total.is_some();
    if passed.or(failed).is_none() && !is_done && !(is_of_pytest && total.is_none()) {
        return skipped.map(|skipped| TestCounts { skipped, ..TestCounts::default() });
    }
    let skipped = skipped.unwrap_or(0);
    let failed = failed.unwrap_or(0).saturating_add(errors.unwrap_or(0));
    let ran = match (passed, total) {
        (None, Some(total)) => total.saturating_sub(skipped).max(failed),
        (passed, _) => passed.unwrap_or(0).saturating_add(failed),
    };
    Some(TestCounts { ran, failed, skipped })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A passing and a failing output of each runner.
    const RUNNERS: [(&str, &str); 28] = [
        ("=== Results: 15/15 passed, 0 failed ===", "=== Results: 14/15 passed, 1 failed ==="),
        ("=== 12 passed, 1 warning in 0.31s ===", "=== 1 failed, 11 passed in 0.35s ==="),
        ("3 passed in 61.2s (0:01:01)", "===== 2 errors in 0.12s ====="),
        ("Ran 3 tests in 0.001s\n\nOK", "Ran 3 tests in 0.001s\n\nFAILED (errors=1)"),
        ("Tests:       4 passed, 4 total", "Test Suites: 1 failed, 1 total\nTests: 0 total"),
        ("      Tests  4 passed (4)", " Tests  \x1b[31m1 failed\x1b[39m | 3 passed (4)"),
        ("  3 passing (5ms)", "  3 passing (5ms)\n  1 failing"),
        (" 1329 pass\n 0 fail", " 1 pass\n 114 fail\n 114 errors"),
        ("ℹ pass 3\nℹ fail 0", "# pass 2\n# fail 1"),
        ("ok | 3 passed | 0 failed (5ms)", "FAILED | 2 passed | 1 failed (9ms)"),
        (
            "test result: ok. 2 passed; 0 failed; 0 ignored; 0 measured; 1 filtered out; finished in 0.00s",
            "test result: FAILED. 1 passed; 1 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.00s",
        ),
        (
            "Summary [   0.011s] 3 tests run: 3 passed, 0 skipped",
            "Summary [   0.011s] 3 tests run: 2 passed, 1 failed, 0 skipped",
        ),
        ("ok  \tshop/cart\t(cached)", "ok  \tshop/a\t0.1s\nFAIL\tshop/cart [build failed]"),
        ("DONE 10 tests in 1.2s", "DONE 10 tests, 1 failure in 1.2s"),
        ("3 examples, 0 failures", "3 examples, 1 failure, 1 pending"),
        (
            "3 runs, 5 assertions, 0 failures, 0 errors, 0 skips",
            "3 runs, 5 assertions, 0 failures, 1 errors, 0 skips",
        ),
        ("1 doctest, 3 tests, 0 failures", "3 tests, 2 failures"),
        (
            "[INFO] Tests run: 3, Failures: 0, Errors: 0, Skipped: 0",
            "[ERROR] Tests run: 3, Failures: 1, Errors: 0, Skipped: 0",
        ),
        ("BUILD SUCCESSFUL in 2s", "3 tests completed, 1 failed"),
        (
            "Passed!  - Failed:     0, Passed:     2, Skipped:     0, Total:     2, Duration: 5 ms - A.dll (net8.0)",
            "Failed!  - Failed:     1, Passed:     1, Skipped:     0, Total:     2, Duration: 5 ms - A.dll (net8.0)",
        ),
        ("OK (3 tests, 5 assertions)", "Tests: 3, Assertions: 5, Failures: 1."),
        ("[  PASSED  ] 3 tests.", "[  PASSED  ] 2 tests.\n[  FAILED  ] 1 test, listed below:"),
        (
            "100% tests passed, 0 tests failed out of 3\nOK",
            "67% tests passed, 1 tests failed out of 3",
        ),
        (
            "Executed 3 tests, with 0 failures (0 unexpected) in 0.1 (0.2) seconds",
            "Executed 3 tests, with 1 failure (0 unexpected) in 0.1 (0.2) seconds",
        ),
        ("00:01 +3: All tests passed!", "00:01 +2 -1: Some tests failed."),
        ("Tests Passed: 3, Failed: 0, Skipped: 0", "Tests Passed: 2, Failed: 1, Skipped: 0"),
        ("@shop/web:test:  Tests  4 passed (4)", "@shop/web:test:  Tests  1 failed | 3 passed (4)"),
        ("[test] ok  \tshop\t0.1s", "make: *** [Makefile:3: test] Error 1"),
    ];

    #[test]
    fn each_runner_s_verdict_is_read() {
        for (green, red) in RUNNERS {
            assert_eq!(read(green).map(|it| it.failed), Some(false), "{green}");
            assert_eq!(read(red).map(|it| it.failed), Some(true), "{red}");
        }
    }

    #[test]
    fn other_output_says_nothing_of_tests() {
        for text in [
            "Found 2 errors in 1 file",
            "12\t# 1 failed, 11 passed",
            "the upload of 3 files failed",
            "tests/a.py:3: assert out == '1 failed'",
            "test result: ok. 0 passed; 0 failed; 0 ignored; 0 measured; 9 filtered out",
            "ERROR: 1 error",
        ] {
            assert_eq!(read(text), None, "{text}");
        }
    }

    #[test]
    fn counts_are_added_up() {
        let ran = |text| counts(text).map(|it| (it.ran, it.skipped));
        assert_eq!(ran("1 failed, 10 passed, 2 skipped in 1s"), Some((11, 2)));
        assert_eq!(
            ran("Test Suites: 2 passed, 2 total\nTests: 1 skipped, 4 passed, 5 total"),
            Some((4, 1))
        );
        assert_eq!(ran("# tests 4\n# pass 2\n# fail 1\n# skipped 1"), Some((3, 1)));
        assert_eq!(ran("5 examples, 0 failures, 2 pending"), Some((3, 2)));
        assert_eq!(ran("ok  \tshop\t0.1s"), None);
    }
}
