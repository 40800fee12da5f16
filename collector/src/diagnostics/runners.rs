//! Finds the failed tests in what Jest, Vitest, `node --test` and unittest print, and signs that a run stopped
//! early.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use super::Diagnostic;

/// A pattern that is compiled once.
macro_rules! pattern {
    ($text:literal) => {{
        static PATTERN: LazyLock<Regex> =
            LazyLock::new(|| Regex::new($text).expect("a valid pattern"));
        &*PATTERN
    }};
}

pub(super) fn failed_tests(output: &str) -> Vec<Diagnostic> {
    let lines: Vec<&str> = output.lines().map(str::trim_end).collect();
    let names = [jest, vitest, node_spec, tap, unittest].into_iter().flat_map(|read| read(&lines));
    // Two tests can share a name. `column` numbers them, so that the second failure counts as a new error.
    let mut seen = HashMap::<String, u32>::new();
    let diagnostic = |name: String| {
        let failure = Diagnostic::failed_test(&name);
        let copies = seen.entry(name).or_default();
        *copies += 1;
        Diagnostic { column: Some(*copies), ..failure }
    };
    names.map(diagnostic).collect()
}

/// Removes the blocks in which Vitest repeats what a test printed, since those are not errors.
pub(super) fn without_logs(output: &str) -> Cow<'_, str> {
    pattern!(r"(?m)^std(?:out|err) \| .*\n(?:[^\r\n].*\n)*").replace_all(output, "")
}

/// If the runner stopped early after a failure, says why and how to prevent it. The unrun tests may hide errors.
pub fn early_stop(output: &str) -> Option<&'static str> {
    let has = |pattern: &Regex| pattern.is_match(output);
    if has(pattern!(r"(?m)^error: test failed, to rerun"))
        && !has(pattern!(r"(?m)^error: \d+ targets? failed"))
    {
        Some("cargo stopped at the first target with a failed test; pass --no-fail-fast")
    } else if has(pattern!(r"(?m)^!+ Interrupted: \d+ errors? during collection")) {
        Some(
            "pytest ran no test, as it could not collect some; pass --continue-on-collection-errors",
        )
    } else if has(pattern!(r"(?m)^!+ stopping after \d+ failures")) {
        Some("pytest stopped at a failure; leave out -x and --maxfail")
    } else if has(pattern!(r"(?m)^Test Suites: \d+ failed, (\d+ passed, )?\d+ of \d+ total")) {
        Some("Jest stopped at a failure; leave out --bail")
    } else {
        None
    }
}

/// Whether the runner found no test. Unittest before Python 3.12 and `node --test` both exit 0 then.
pub fn ran_no_test(output: &str) -> bool {
    let summary = pattern!(r"(?m)^(?:Ran (\d+) tests? in |[#ℹ] tests (\d+)\s*$)");
    let mut counts = summary.captures_iter(output).map(|found| found.extract::<1>().1).peekable();
    counts.peek().is_some() && counts.all(|[count]| count == "0")
}

/// Names a test `file > test`. Node reports a file that fails to load as a test of the same name, which is left as is.
fn in_file(file: &str, test: &str) -> String {
    if file.is_empty() || file.ends_with(test) {
        test.to_owned()
    } else {
        format!("{file} > {test}")
    }
}

/// Parses Jest's failures: `FAIL cart.test.js`, and below it `  ● cart › adds up` for each one.
fn jest(lines: &[&str]) -> Vec<String> {
    let mut names = Vec::new();
    let mut file = None;
    for line in lines {
        if let Some(heading) = pattern!(r"^ ?(PASS|FAIL) +(.+?)(?: \(\d[^()]*\))?$").captures(line)
        {
            let (_, [result, path]) = heading.extract();
            file = (result == "FAIL").then_some(path);
        } else if line.starts_with("Test Suites: ") {
            file = None;
        }
        match (file, line.strip_prefix("  ● ")) {
            (Some(file), Some("Test suite failed to run")) => names.push(file.to_owned()),
            (Some(file), Some(test)) if test != "Console" && !test.starts_with(' ') => {
                names.push(format!("{file} > {test}"))
            }
            _ => {}
        }
    }
    // Jest names a test again for each further error, and in the summary of a long run.
    names.sort();
    names.dedup();
    names
}

/// Parses Vitest's failures: ` FAIL  cart.test.js > cart > adds up`, or ` FAIL  cart.test.js [ cart.test.js ]` for a
/// whole file.
fn vitest(lines: &[&str]) -> Vec<String> {
    let failure = pattern!(r"^ FAIL  (?:(.+) \[ .+ \]|(.+ > .+))$");
    let named = lines.iter().filter_map(|line| Some(failure.captures(line)?.extract::<1>().1[0]));
    let mut names: Vec<String> = named.map(|name| name.trim().to_owned()).collect();
    names.sort();
    names.dedup();
    let unhandled = pattern!(r"^⎯+ (?:Unhandled (?:Rejection|Error)|Uncaught Exception) ⎯+$");
    let outside_tests = lines.iter().filter(|line| unhandled.is_match(line));
    names.extend(outside_tests.map(|_| "run (an unhandled error)".to_owned()));
    names
}

/// Node's spec reporter ends with a list: `test at cart.test.js:2:1`, and below it `✖ adds up (3.1ms)`.
fn node_spec(lines: &[&str]) -> Vec<String> {
    let list = lines
        .iter()
        .position(|line| *line == "✖ failing tests:")
        .map_or(&[][..], |at| &lines[at..]);
    let failure = |pair: &[&str]| {
        let test = pattern!(r"^✖ (.+?)(?: \([\d.]+ms\)( # .*)?)?$").captures(pair[1])?;
        let place = pattern!(r"^test at (.+):\d+:\d+$").captures(pair[0]);
        let file = place.map_or("", |place| place.extract::<1>().1[0]);
        // A `# …` suffix marks a to-do test, which is allowed to fail.
        (test.get(2).is_none() && &test[1] != "failing tests:").then(|| in_file(file, &test[1]))
    };
    list.windows(2).filter_map(failure).collect()
}

/// TAP, which Node prints into a pipe up to version 22: `not ok 1 - adds up`, and then its details.
fn tap(lines: &[&str]) -> Vec<String> {
    let failure = |(at, line): (usize, &&str)| {
        let (_, [test]) = pattern!(r"^ *not ok \d+ (?:- )?(.+)$").captures(line)?.extract();
        let after = &lines[at + 1..];
        let has_details = after.first().is_some_and(|line| line.trim() == "---");
        let details = || {
            after.iter().map(|line| line.trim()).take_while(|line| has_details && *line != "...")
        };
        let (test, directive) = test.split_once(" # ").unwrap_or((test, ""));
        let is_excused = pattern!(r"(?i)^(todo|skip)").is_match(directive);
        if is_excused || details().any(|line| line == "failureType: 'subtestsFailed'") {
            return None;
        }
        let place =
            details().find_map(|line| pattern!(r"^location: '(.+):\d+:\d+'$").captures(line));
        let file = place.map_or("", |place| place.extract::<1>().1[0]);
        Some(in_file(file, &test.replace(r"\#", "#")))
    };
    lines.iter().enumerate().filter_map(failure).collect()
}

/// Parses unittest's failures: `FAIL: test_sum (cart.Tests.test_sum)` under a line of `=`. Before Python 3.11 the
/// parentheses held only the class.
fn unittest(lines: &[&str]) -> Vec<String> {
    let failure = |pair: &[&str]| {
        let heading = pattern!(r"^(?:FAIL|ERROR|UNEXPECTED SUCCESS): (\S+) \(([^\s()]*)\)(.*)$");
        let (_, [method, path, subtest]) = heading.captures(pair[1])?.extract();
        let class = path.strip_suffix(&format!(".{method}")).unwrap_or(path);
        pair[0].starts_with("==========").then(|| format!("{class}.{method}{subtest}"))
    };
    lines.windows(2).filter_map(failure).collect()
}
