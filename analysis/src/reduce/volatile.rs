//! Fingerprints a failure without the parts of its text that differ on every run.

use std::borrow::Cow;

use driftgate_model::Digest;

use super::identifier;
use crate::word_list::WordList;

/// A successful call's output is searched for a duration only if it has at most this many bytes.
const MAX_TIMED_BYTES: usize = 8192;

/// Words after which a number is an id or a time, and not a count, as in `pid 712`.
static NAMING: WordList = WordList::new(
    "pid pgid tid id process thread port seed attempt try retry request worker time took \
    elapsed duration",
);
static UNITS_OF_TIME: WordList =
    WordList::new("s ms us µs ns sec secs second seconds milliseconds min minutes");
const TEMPORARY: [&str; 3] = ["/tmp/", "/var/folders/", "\\Temp\\"];

/// The gist of an output: a digest that is the same each time the same thing happens.
///
/// Times, durations, addresses, ids and temporary paths are left out. All other numbers stay, since `14 failed`
/// after `15 failed` is progress, as is an error that has moved to a later line. The order of lines is ignored,
/// as tests run in parallel.
pub(super) fn gist(output: &str) -> Digest {
    let has_temporary = TEMPORARY.iter().any(|folder| output.contains(folder));
    digest_of_lines(output, |before, word, after| {
        let by_key = Key::of(before, word);
        let has_digit = word.bytes().any(|byte| byte.is_ascii_digit());
        match by_key {
            Key::Progress => false,
            Key::Id => true,
            Key::Time if has_digit => true,
            _ => {
                (has_temporary && TEMPORARY.iter().any(|folder| word.contains(folder)))
                    || (has_digit && is_volatile_number(before, word, after))
            }
        }
    })
}

/// The [`gist`] of an output that is not a failure. `None` unless the output says how long it took.
///
/// In JSON, the ids of records are kept, because getting a new record from each call is progress.
pub(super) fn gist_of_pass(output: &str) -> Option<Digest> {
    if !output.trim_start().starts_with('{') {
        return is_timed(output).then(|| gist(output));
    }
    let is_aside = |before: &str, word: &str, _: Option<&str>| {
        matches!(Key::of(before, word), Key::Time | Key::Id)
    };
    let says_duration = output.len() <= MAX_TIMED_BYTES
        && ["uration", "lapsed", "took", "atency"].iter().any(|key| output.contains(key));
    says_duration.then(|| digest_of_lines(output, is_aside))
}

/// Sums the digests of the lines without their volatile words. `is_volatile` gets the word before, the word,
/// and the word after.
fn digest_of_lines(output: &str, is_volatile: impl Fn(&str, &str, Option<&str>) -> bool) -> Digest {
    let mut steady = String::with_capacity(256);
    let sum = output.lines().fold(0_u64, |sum, line| {
        steady.clear();
        let line = spaced(line);
        let mut words = line.split_ascii_whitespace().peekable();
        let mut before = "";
        while let Some(word) = words.next() {
            let is_left_out = is_volatile(before, word, words.peek().copied());
            steady.push_str(if is_left_out { "#" } else { word });
            steady.push(' ');
            before = word;
        }
        sum.wrapping_add(Digest::of(&steady).0)
    });
    Digest(sum)
}

/// Puts spaces around the keys and values of JSON and of `a=1,b=2`, so that each is judged as a word of its own.
fn spaced(line: &str) -> Cow<'_, str> {
    let is_packed = line.contains("\":") || line.contains("':") || line.matches('=').count() > 1;
    if !is_packed {
        return line.into();
    }
    let mut spaced = String::with_capacity(line.len() + 16);
    let mut letters = line.chars().peekable();
    while let Some(letter) = letters.next() {
        match letter {
            '"' | '\'' if letters.next_if_eq(&':').is_some() => spaced.push_str(": "),
            // Drop the backslash of `\"`, so that it reads as a plain quotation mark. Treat `\n` as a space.
            '\\' if letters.peek() == Some(&'"') => {}
            '\\' if letters.next_if_eq(&'n').is_some() => spaced.push(' '),
            ',' if letters.peek().is_some_and(char::is_ascii_digit) => spaced.push(letter),
            '"' | '{' | '}' | ',' | ';' | '&' => spaced.push(' '),
            _ => spaced.push(letter),
        }
    }
    spaced.into()
}

/// What a key such as `durationMs` says of its value.
enum Key {
    Time,
    /// The value identifies the request, such as a trace id, and not the thing that the request is about.
    Id,
    Progress,
    Other,
}

impl Key {
    /// Classifies the key of `word`: `before` in `key: word`, or the word's own start in `key=value`.
    fn of(before: &str, word: &str) -> Self {
        let Some(key) = before.strip_suffix(':').or_else(|| Some(word.split_once('=')?.0)) else {
            return Self::Other;
        };
        let words = identifier::words(key);
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(word));
        match words[..] {
            _ if has(&["remaining", "left", "eta", "processed", "offset", "cursor"]) => {
                Self::Progress
            }
            [.., "request" | "req" | "trace" | "span" | "correlation" | "invocation", "id"]
            | [.., "pid" | "nonce"] => Self::Id,
            _ if has(&["duration", "elapsed", "took", "latency", "timestamp", "uptime"]) => {
                Self::Time
            }
            [.., "ms" | "millis" | "ns" | "seconds" | "secs" | "time" | "ts"] => Self::Time,
            _ => Self::Other,
        }
    }
}

fn bare(word: &str) -> &str {
    let is_end = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_alphanumeric);
    if is_end(word.as_bytes().first()) && is_end(word.as_bytes().last()) {
        return word;
    }
    word.trim_matches(|letter: char| !letter.is_alphanumeric())
}

fn is_one_of(list: &WordList, word: &str) -> bool {
    list.contains_any_case(bare(word))
}

fn is_volatile_number(before: &str, word: &str, after: Option<&str>) -> bool {
    // Fast path: most words with digits are plain line numbers and counts.
    if word.len() < 10 && word.bytes().all(|byte| byte.is_ascii_digit()) {
        return is_one_of(&NAMING, before) || is_duration(word, after);
    }
    let (label, value) = word.rsplit_once('=').unwrap_or((before, word));
    let shape: String =
        word.chars().map(|letter| if letter.is_ascii_digit() { '9' } else { letter }).collect();
    // A hash switches between digits and letters repeatedly, while a name such as `E0432` does so once.
    let is_random = |run: &str| {
        run.len() >= 6
            && run
                .as_bytes()
                .windows(2)
                .filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit())
                .count()
                >= 2
    };
    let shows = |sign: &str| shape.as_bytes().windows(sign.len()).any(|it| it == sign.as_bytes());
    let is_clock = shows("9999-99-99")
        || matches!(
            bare(&shape).split('.').next(),
            Some("9:99" | "99:99" | "9:99:99" | "99:99:99")
        );
    let is_process = word.starts_with(['(', '['])
        && word.ends_with([')', ']', ':'])
        && bare(&shape).trim_start_matches("node:").bytes().all(|byte| byte == b'9')
        && shape.contains("9999");
    is_one_of(&NAMING, label)
        || is_duration(value, after)
        || is_clock
        || is_process
        || ["9x", "9999999999", "localhost:", "999.9.9.9:"].into_iter().any(shows)
        || word.split(|letter: char| !letter.is_ascii_alphanumeric()).any(is_random)
}

/// Whether a word, with the one `after` it, is a duration such as `0.37s`, `1m2s` or `12 ms`.
fn is_duration(word: &str, after: Option<&str>) -> bool {
    let word = bare(word);
    word.starts_with(|first: char| first.is_ascii_digit()) && {
        let unit = word.rsplit(|letter: char| letter.is_ascii_digit()).next().unwrap_or_default();
        is_one_of(&UNITS_OF_TIME, if unit.is_empty() { after.unwrap_or_default() } else { unit })
    }
}

/// Whether a short output ends with a duration, as that of a build does, or of a test run whose exit code a pipe hides.
fn is_timed(output: &str) -> bool {
    const LAST_WORDS: usize = 12;
    let mut after = None;
    output.len() <= MAX_TIMED_BYTES
        && output
            .split_ascii_whitespace()
            .rev()
            .take(LAST_WORDS)
            .map(|word| (word, after.replace(word)))
            .any(|(word, after)| {
                word.bytes().any(|it| it.is_ascii_digit()) && is_duration(word, after)
            })
}

/// Whether an output ends by saying that its command is still running.
pub(super) fn is_running(output: &str) -> bool {
    const END: usize = 600;
    let end = output[output.floor_char_boundary(output.len().saturating_sub(END))..].to_lowercase();
    ["still running", "no new output", "wait longer"].iter().any(|sign| end.contains(sign))
}

/// Whether an output says that something is not done yet, either in a short text or in a JSON status such as
/// `"queued"`.
pub(super) fn is_pending(output: &str) -> bool {
    const SHORT: usize = 400;
    const JSON_START: usize = 4096;
    const STATES: [&str; 7] =
        ["in progress", "in_progress", "inprogress", "pending", "queued", "not ready", "waiting"];
    const IN_JSON: [&str; 5] = ["running", "processing", "starting", "building", "creating"];
    if output.trim_start().starts_with(['{', '[']) {
        let mut texts = output[..output.floor_char_boundary(JSON_START)].split('"');
        return texts.any(|text| {
            let text = text.trim_end_matches('\\');
            STATES.iter().chain(&IN_JSON).any(|state| state.eq_ignore_ascii_case(text))
        });
    }
    output.len() <= SHORT && {
        let output = output.to_ascii_lowercase();
        let says_so = IN_JSON.contains(&output.trim())
            || output.contains("still running")
            || STATES.iter().any(|state| output.contains(state));
        says_so && !output.contains("fail")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_differs_on_every_run_is_left_out() {
        for (first, second) in [
            ("failed after 0.37s at 12:01:07", "failed after 11.10s at 12:30:07"),
            ("2026-03-01T10:00:00Z timed out in 12 ms", "2026-03-02T11:00:09Z timed out in 9 ms"),
            ("segfault at 0x7ffe12, pid 70", "segfault at 0x7abc90, pid 712"),
            ("(node:1234) attempt 3: refused", "(node:9876) attempt 4: refused"),
            ("thread 'a' (48211) panicked", "thread 'a' (48377) panicked"),
            ("no /tmp/.tmpAbcDef/a, req_9f8e7d", "no /tmp/.tmpXyzUvw/a, req_1a2b3c"),
            (r#"{"error":"x","durationMs":410}"#, r#"{"error":"x","durationMs":447}"#),
            ("{\n \"elapsed_ms\": 4,\n \"ok\": 0\n}", "{\n \"elapsed_ms\": 71,\n \"ok\": 0\n}"),
            ("{'requestId': 'abc', 'ts': 17.5}", "{'requestId': 'xyz', 'ts': 18.1}"),
            (r#"{"out":"{\"took\":3}\nin 0.3s\n"}"#, r#"{"out":"{\"took\":9}\nin 0.7s\n"}"#),
            ("test a failed\ntest b failed", "test b failed\ntest a failed"),
        ] {
            assert_eq!(gist(first), gist(second), "{first}");
        }
    }

    #[test]
    fn progress_is_kept() {
        for (first, second) in [
            ("15 failed in 0.3s", "14 failed in 0.3s"),
            ("FAILED (failures=3)", "FAILED (failures=2)"),
            ("stopped at [3/10]", "stopped at [4/10]"),
            ("12000 rows left", "11000 rows left"),
            ("coverage 45.3% is too low", "coverage 45.9% is too low"),
            ("src/a.ts:10:3 is wrong", "src/a.ts:27:3 is wrong"),
            ("FAILED test_case[0]", "FAILED test_case[1]"),
            ("cannot apply migration_0001", "cannot apply migration_0002"),
            ("read error at byte 1234567", "read error at byte 2345678"),
            (r#"{"n":9,"at":"2026-03-01T10:00:00Z"}"#, r#"{"n":8,"at":"2026-03-01T10:00:03Z"}"#),
            (r#"{"took":"3s","failed":["a"]}"#, r#"{"took":"3s","failed":["b"]}"#),
            (r#"{"remaining_seconds":90}"#, r#"{"remaining_seconds":80}"#),
            ("at=2026-03-01T10:00:00Z,rows=900", "at=2026-03-01T10:00:03Z,rows=800"),
            ("no module named a", "no module named b"),
        ] {
            assert_ne!(gist(first), gist(second), "{first}");
        }
    }
}
