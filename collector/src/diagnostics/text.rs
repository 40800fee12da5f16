//! Reads the plain-text errors of tsc, cargo, ruff, ESLint and pytest, and lines of the form `file:line:
//! message`.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{Diagnostic, Level};

struct Patterns {
    /// Matches `--> file:line:column`, which rustc and ruff print on the line after the message.
    arrow: Regex,
    /// Matches ESLint's indented messages, whose file is named on an earlier line.
    indented: Regex,
    placed: [Regex; 2],
    failed_test: Regex,
    unplaced: Regex,
}

static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| {
    let pattern = |text| Regex::new(text).expect("a valid pattern");
    Patterns {
        arrow: pattern(r"^ *--> (?<file>.+?):(?<line>\d+):(?<column>\d+)$"),
        indented: pattern(r"^ +(?<line>\d+):(?<column>\d+) +(?<message>(?:error|warning) .+)"),
        placed: [
            pattern(
                r"^(?<file>\S.*?)\((?<line>\d+),(?<column>\d+)\): (?<message>(?:error|warning) .+)",
            ),
            pattern(
                r"^ *(?<file>(?:[A-Z]:)?[^\s:][^:]*):(?<line>\d+)(?::(?<column>\d+))?(?::| -) *(?<message>.+)",
            ),
        ],
        failed_test: pattern(
            r"^(?:test (.+?)(?: \(line \d+\))?(?: - [a-z ]+)? \.\.\. FAILED$|(.+) --- FAILED$|(?:FAILED|ERROR) (\S+\.py(?:::[^\s\[]+(?:\[.*?\])?)?)(?: - |$)|--- FAIL: (\S+)| *process didn't exit successfully: `.*[/\\](\w+)-[0-9a-f]{16}\b[^`]*` \(signal)",
        ),
        unplaced: pattern(r"^error(?:\[\w+\]| TS\d+)?: ."),
    }
});

/// Finds the diagnostics in plain text. If a test runner `has_named_failures`, an indented `file:line:` is skipped, as
/// it is a stack frame or a test's own output.
pub(super) fn read(
    output: &str,
    is_file: &dyn Fn(&str) -> bool,
    has_named_failures: bool,
) -> Vec<Diagnostic> {
    let Patterns { arrow, indented, placed, failed_test, unplaced } = &*PATTERNS;
    // Rejects text that only looks like `file:line`, such as `12:30:45` or "thread 'a' panicked at src/a.rs:3".
    let is_path = |text: &str| {
        (text.contains(['.', '/'])
            && text.contains(char::is_alphabetic)
            && !text.contains([' ', '{', '[']))
            || is_file(text)
    };
    let lines: Vec<&str> = output.lines().map(str::trim_end).collect();
    let mut found = Vec::new();
    let mut heading = "";
    for (at, line) in lines.iter().enumerate() {
        let is_flush = line.starts_with(|first: char| !first.is_whitespace());
        if is_flush {
            heading = line;
        }
        found.extend(
            if let Some(place) =
                lines.get(at + 1).and_then(|next| arrow.captures(next)).filter(|_| is_flush)
            {
                diagnostic(&place["file"], &place, line)
            } else if let Some(name) = failed_test.captures(line) {
                name.iter()
                    .skip(1)
                    .flatten()
                    .next()
                    .map(|name| Diagnostic::failed_test(name.as_str()))
            } else if let Some(place) = indented.captures(line) {
                diagnostic(heading, &place, &place["message"])
            } else if let Some(place) = placed
                .iter()
                .filter_map(|form| form.captures(line))
                .find(|place| is_path(&place["file"]) && (is_flush || !has_named_failures))
            {
                diagnostic(&place["file"], &place, &place["message"])
            } else {
                unplaced.is_match(line).then(|| Diagnostic::unplaced((*line).to_owned()))
            },
        );
    }
    // Pytest's tracebacks repeat the failures that its summary names, so their frames are dropped.
    let is_frame = |it: &Diagnostic| {
        it.file.as_ref().is_some_and(|file| file.ends_with(".py"))
            && !it.message.trim_start_matches("in ").contains(' ')
    };
    if output.contains("short test summary info") {
        found.retain(|it| !is_frame(it));
    }
    found
}

fn diagnostic(file: &str, place: &Captures<'_>, message: &str) -> Option<Diagnostic> {
    let level = match message.split([' ', ':', '[']).next()?.to_lowercase().as_str() {
        "note" | "help" => return None,
        "error" => Level::Error,
        "warning" => Level::Warning,
        _ => Level::Unstated,
    };
    let number = |name| place.name(name)?.as_str().parse().ok();
    // Drops the padding that aligns columns, and the `[*]` with which ruff marks what it could fix.
    let message =
        message.split_whitespace().filter(|word| *word != "[*]").collect::<Vec<_>>().join(" ");
    Some(Diagnostic {
        file: Some(file.to_owned()),
        line: number("line"),
        column: number("column"),
        message,
        level,
    })
}
