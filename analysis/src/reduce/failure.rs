//! Classifies a failure by the phrases in its output.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use driftgate_model::Digest;
use driftgate_model::fact::{Failure, Fault, TestOutput, program_hint};

use super::output::{ends, without_colours};

/// A tool's own error, and a program's complaint about how it was called, come within this many bytes.
const OPENING_BYTES: usize = 400;

/// Lower-case phrases of the errors that an agent's own tools give. They count only at the start of an output.
const OF_TOOLS: &[(Fault, &str)] = &[
    (
        Fault::NotRead,
        "has not been read yet|has not been read in this session|you must read|must be read before|read the file first",
    ),
    (
        Fault::StaleFile,
        "modified since|unexpectedly modified|changed since it was|changed since you|content has changed",
    ),
    (
        Fault::NotUnique,
        "matches of the string|must be unique|multiple matches|multiple occurrences|found multiple times|\
        occurrences of the text|occurrence but found|occurrences but found|is not unique",
    ),
    (
        Fault::TextNotFound,
        "string to replace not found|failed to find expected lines|failed to find context|\
        could not find the exact text|could not find edits[|oldstring not found|could not find oldstring|\
        0 occurrences found|could not find the string to replace|did not appear verbatim|\
        old_str not found|old_string not found|no match found for|patch does not apply|text not found in",
    ),
    (
        Fault::TooLarge,
        "exceeds maximum allowed|file too large|file is too large|exceeds the maximum",
    ),
    (
        Fault::BadArguments,
        "inputvalidationerror|validation failed for tool|failed to parse function arguments|\
        no changes to make|invalid patch|invalid hunk|invalid parameters|invalid arguments|params must|\
        eisdir|rejected the pattern|validation error|invalid params|missing required|no changes made|\
        invalid input: expected",
    ),
    (
        Fault::MissingOther,
        "unknown skill|no task found|no such tool|unknown tool|unsupported call|not found in registry|ai_nosuchtoolerror|not found. available:",
    ),
    (Fault::Timeout, "command timed out|timed out after"),
];

/// The phrases of all other errors. Where an output has several, the earliest row counts.
const OF_PROGRAMS: &[(Fault, &str)] = &[
    (
        Fault::MissingProgram,
        "command not found|is not recognized as|executable file not found|posix_spawn|\
        no version is set for|no such command|: not found\n",
    ),
    (
        Fault::MissingTask,
        "missing script|script not found|no rule to make target|does not contain recipe|no task named|\
        couldn't find a script|none of the selected packages has",
    ),
    (Fault::NoTests, "no tests ran|no tests found|no test files found|deselected in "),
    (Fault::UnmatchedGlob, "no matches found:"),
    (
        Fault::BadUsage,
        "unrecognized subcommand|unrecognized option|unrecognized arguments|unknown flag|unknown option|\
        unknown command|unknown shorthand flag|unknown switch|illegal option|invalid option|\
        unexpected argument|unknown argument|flag provided but not defined|unknown json field|\
        invalid argument \"|accepts at most|is not a git command|requires an argument|invalid choice|\
        arguments are required|regex parse error|not allowed in a regex|no library targets|\
        a parameter cannot be found|paths are ignored by|unknown primary|invalid value",
    ),
    // Python's syntax error, listed first so that it is not taken for the shell's `unmatched '`.
    (Fault::Build, "syntaxerror: unmatched"),
    (
        Fault::ShellSyntax,
        "unexpected eof while looking|syntax error near|parse error near|unmatched '|unmatched \"|\
        bad substitution|read-only variable|parsererror|bad pattern:",
    ),
    (
        Fault::RateLimit,
        "rate limit|too many requests|http 429|status code 429|quota exceeded|resource_exhausted",
    ),
    (
        Fault::Network,
        "could not resolve host|connection refused|connection reset|econnrefused|econnreset|enotfound|\
        eai_again|network is unreachable|error connecting to|connect to host|failed to connect|unable to connect|\
        no such host|name resolution|tls handshake|fetch failed|bad gateway|service unavailable|\
        status code 50|http 50|couldn't connect|cannot connect|certificate verify|connection error",
    ),
    (
        Fault::Unauthorized,
        "unauthorized|authentication failed|authentication required|bad credentials|invalid api key|\
        not logged in|auth login|http 401|http 403|status code 401|status code 403|403 forbidden|\
        (publickey",
    ),
    (
        Fault::Denied,
        "permission denied|operation not permitted|eacces|eperm|access is denied|access denied|\
        read-only file system|failed in sandbox|outside the workspace|outside of the project",
    ),
    (
        Fault::Conflict,
        "merge conflict|conflict (|non-fast-forward|failed to push some refs|would be overwritten by|\
        not mergeable|not fully merged|unmerged files|divergent branches|cannot rebase",
    ),
    (
        Fault::MissingModule,
        "no module named|cannot find module '|err_module_not_found|cannot find package '|\
        cannot load such file",
    ),
    (
        Fault::Build,
        "could not compile|[build failed]|error ts|error[e|: undefined: |compilation failed|\
        compilation error|build failed|failed to compile|undefined reference|syntaxerror|error cs|\
        imported and not used|declared and not used|cannot find symbol",
    ),
    (
        Fault::MissingFile,
        "no such file or directory|does not exist|enoent|file not found|cannot find the path|\
        cannot find path|did not match any file|filenotfounderror|cannot find main module|\
        does not contain main module|not a git repository|directory not found",
    ),
    (Fault::Timeout, "timed out|deadline exceeded|etimedout|timeout exceeded|timeouterror"),
    (
        Fault::MissingOther,
        "http 404|status code 404|404 not found|unknown revision|could not resolve to a|not found",
    ),
];

struct Phrases {
    matcher: AhoCorasick,
    /// For each pattern, its row and that row's fault.
    rows: Vec<(usize, Fault)>,
}

impl Phrases {
    fn new(table: &[(Fault, &str)]) -> Self {
        let rows = table.iter().enumerate();
        let (patterns, rows): (Vec<&str>, _) = rows
            .flat_map(|(row, (fault, phrases))| {
                phrases.split('|').map(move |it| (it, (row, *fault)))
            })
            .unzip();
        // This kind of automaton is the quickest to build, and build time is what delays a hook.
        let matcher = AhoCorasick::builder()
            .ascii_case_insensitive(true)
            .kind(Some(AhoCorasickKind::NoncontiguousNFA))
            .build(patterns);
        Self { matcher: matcher.expect("a few hundred short patterns"), rows }
    }

    /// The fault of the earliest row that has a phrase in the text, and the line of that phrase.
    fn find<'a>(&self, text: &'a str) -> Option<(Fault, &'a str)> {
        let is_word = |it: char| it.is_ascii_alphanumeric();
        let opens_word =
            |at: usize| !(text[..at].ends_with(is_word) && text[at..].starts_with(is_word));
        let found = self.matcher.find_overlapping_iter(text).filter(|it| opens_word(it.start()));
        let best = found.min_by_key(|found| self.rows[found.pattern()].0)?;
        let start = text[..best.start()].rfind('\n').map_or(0, |feed| feed + 1);
        Some((self.rows[best.pattern()].1, text[start..].lines().next().unwrap_or_default()))
    }
}

static TOOL_PHRASES: LazyLock<Phrases> = LazyLock::new(|| Phrases::new(OF_TOOLS));
static PROGRAM_PHRASES: LazyLock<Phrases> = LazyLock::new(|| Phrases::new(OF_PROGRAMS));

/// Classifies the output of a call that failed. `tests` is what that output says of tests.
pub(super) fn of_failed(
    output: &str,
    exit_code: Option<i32>,
    tests: Option<TestOutput>,
) -> Failure {
    let text = ends(output).join("\n");
    let text = without_colours(&text);
    // An error from the agent's own tool has no exit code, or 1, or that of a timeout or a signal (124 and up).
    let of_tool = || {
        TOOL_PHRASES
            .find(opening(&text))
            .filter(|_| exit_code.is_none_or(|code| !(2..124).contains(&code)))
    };
    let (fault, line) = match (tests, PROGRAM_PHRASES.find(&text)) {
        (Some(TestOutput { failed: true, .. }), Some(found @ (Fault::Build, _))) => found,
        // A failing test may print any error phrase, which says nothing about why the command failed.
        (Some(TestOutput { failed: true, is_certain: true, .. }), _) => (Fault::Test, ""),
        (_, of_program) => of_tool().or(of_program).unwrap_or(match exit_code {
            Some(124) => (Fault::Timeout, ""),
            Some(126) => (Fault::Denied, ""),
            Some(127) => (Fault::MissingProgram, ""),
            _ => (Fault::Other, error_line(&text)),
        }),
    };
    describe(fault, line, &text)
}

/// Finds a program that could not start in the output of a call that succeeded, as `nosuch 2>&1 | head` does.
pub(super) fn behind_success(output: &str) -> Option<Failure> {
    let text = opening(output);
    // A quick filter before the phrases: few outputs have "not found" or "Usage: " (or "usage: ").
    if !text.contains("not found") && !text.contains("sage: ") {
        return None;
    }
    let (fault, line) = PROGRAM_PHRASES.find(text)?;
    let failure = describe(fault, line, text);
    (matches!(fault, Fault::MissingProgram | Fault::BadUsage) && failure.blamed.is_some())
        .then_some(failure)
}

/// The lines of an output that best show why it failed, with secrets masked.
pub fn error_excerpt(output: &str) -> Vec<String> {
    const LINES: usize = 4;
    let text = without_colours(output);
    let found = TOOL_PHRASES.find(opening(&text)).or_else(|| PROGRAM_PHRASES.find(&text));
    let is_of_tests = super::test_output::read(&text).is_some_and(|tests| tests.failed);
    let key = found.filter(|_| !is_of_tests).map_or_else(|| error_line(&text), |(_, line)| line);
    let lines = text.lines().filter(|line| !line.trim().is_empty());
    let shown = lines.skip_while(|line| !key.is_empty() && *line != key).take(LINES);
    shown.map(|line| super::prose::reason(&super::secrets::without_secrets(line))).collect()
}

fn opening(text: &str) -> &str {
    &text[..text.floor_char_boundary(OPENING_BYTES)]
}

/// The first line that speaks of an error, or else the last.
fn error_line(text: &str) -> &str {
    let signs = ["error", "Error", "ERROR", "fatal", "FAIL", "failed", "panic"];
    let mut lines = text.lines().filter(|line| !line.trim().is_empty());
    let is_error = |line: &&str| signs.iter().any(|sign| line.contains(sign));
    lines.clone().find(is_error).or_else(|| lines.next_back()).unwrap_or_default()
}

fn describe(fault: Fault, line: &str, text: &str) -> Failure {
    // Paths and numbers differ from one call to the next, and the cause does not.
    let is_plain =
        |word: &&str| !word.contains(|it: char| it.is_ascii_digit() || "/\\.".contains(it));
    let words = line.split_whitespace().map(|word| word.trim_end_matches('.')).filter(is_plain);
    let wording = match fault {
        Fault::BadUsage | Fault::BadArguments | Fault::MissingTask | Fault::Other => {
            words.take(8).fold(Digest::default(), Digest::and).0 as u16
        }
        _ => 0,
    };
    Failure { fault, wording, blamed: blamed(fault, line, text).map(program_hint) }
}

/// The program that an error names: `rg` in `bash: line 1: rg: command not found`.
fn blamed<'a>(fault: Fault, line: &'a str, text: &'a str) -> Option<&'a str> {
    let first_word = |text: &'a str| text.split_whitespace().next();
    let name = match fault {
        Fault::MissingProgram => match line.split_once("not found: ") {
            Some((_, name)) => first_word(name),
            None if line.contains("not recognized") => line.split('\'').nth(1),
            None => line.rsplit(": ").nth(1),
        },
        _ => {
            let usage = text.split_once("sage: ").filter(|_| fault == Fault::BadUsage);
            usage
                .map(|(_, usage)| usage)
                .or(line.split_once(": ").map(|(name, _)| name))
                .and_then(first_word)
        }
    };
    name?.rsplit(['/', '\\', ':']).next()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn classify(output: &str) -> Failure {
        of_failed(output, None, super::super::test_output::read(output))
    }

    #[test]
    fn each_agent_s_errors_are_classified() {
        for (fault, output) in [
            (Fault::NotRead, "<tool_use_error>File has not been read yet.</tool_use_error>"),
            (Fault::NotRead, "File a.py has not been read in this session."),
            (Fault::TextNotFound, "No replacement performed: text not found in a.py."),
            (Fault::Build, "E999 SyntaxError: unmatched ']'"),
            (Fault::TextNotFound, "apply_patch verification failed: Failed to find expected lines"),
            (Fault::TextNotFound, "Failed to edit, 0 occurrences found for old_string in a.py"),
            (Fault::NotUnique, "Found 2 occurrences of the text in a.py. The text must be unique."),
            (Fault::StaleFile, "File a.py has been modified since it was last read."),
            (Fault::MissingProgram, "/bin/sh: 1: rg: not found\n"),
            (Fault::MissingFile, "cat: a.txt: No such file or directory"),
            (Fault::BadUsage, "error: unexpected argument '-C' found"),
            (Fault::Denied, "touch: /etc/a: Permission denied"),
            (Fault::Unauthorized, "git@host: Permission denied (publickey)."),
            (Fault::Timeout, "Command timed out after 2m 0s"),
            (Fault::Network, "curl: (6) Could not resolve host: shop.example"),
            (Fault::RateLimit, "HTTP 429: Too Many Requests"),
            (Fault::Build, "a.go:3:2: undefined: x\nFAIL\tshop [build failed]"),
            (Fault::Test, "OSError: connection refused\n1 failed in 0.1s"),
            (Fault::Other, "something odd"),
        ] {
            assert_eq!(classify(output).fault, fault, "{output}");
        }
    }

    #[test]
    fn one_cause_has_one_wording_whatever_its_paths_and_numbers() {
        let wording = |output| classify(output).wording;
        assert_eq!(
            wording("fatal: bad object 12ab in /a/b"),
            wording("fatal: bad object 9f in /c")
        );
        assert_ne!(wording("unknown flag: --stat"), wording("unknown flag: --jq"));
    }

    #[test]
    fn the_program_that_an_error_names_is_blamed() {
        for output in [
            "zsh:1: command not found: rtk",
            "bash: line 1: rtk: command not found",
            "'rtk' is not recognized as an internal or external command",
            "error: unrecognized subcommand 'bun'\n\nUsage: rtk [OPTIONS] <COMMAND>",
            "rtk: illegal option -- A",
        ] {
            assert_eq!(classify(output).blamed, Some(program_hint("rtk")), "{output}");
        }
    }
}
