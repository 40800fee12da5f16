//! Fingerprints a failure without the parts of its text that differ on every run.

use driftgate_model::Digest;

/// A word after which a number is a name or a time, and no count.
const NAMING: [&str; 17] = [
    "pid", "pgid", "tid", "id", "process", "thread", "port", "seed", "attempt", "try", "retry",
    "request", "worker", "time", "took", "elapsed", "duration",
];
const UNITS_OF_TIME: [&str; 12] = [
    "s",
    "ms",
    "us",
    "µs",
    "ns",
    "sec",
    "secs",
    "second",
    "seconds",
    "milliseconds",
    "min",
    "minutes",
];
const TEMPORARY: [&str; 3] = ["/tmp/", "/var/folders/", "\\Temp\\"];

/// Times, durations, addresses, ids and temporary paths are left out. All other numbers stay, since
/// `14 failed` after `15 failed` is progress, as is an error that has moved to a later line.
/// The order of lines is ignored, as tests run in parallel.
pub(super) fn gist(output: &str) -> Digest {
    let mut steady = String::new();
    let has_temporary = TEMPORARY.iter().any(|folder| output.contains(folder));
    let sum = output.lines().fold(0_u64, |sum, line| {
        steady.clear();
        let mut words = line.split_ascii_whitespace().peekable();
        let mut before = "";
        while let Some(word) = words.next() {
            let is_volatile = (has_temporary
                && TEMPORARY.iter().any(|folder| word.contains(folder)))
                || (word.bytes().any(|byte| byte.is_ascii_digit())
                    && is_volatile_number(before, word, words.peek().copied()));
            steady.push_str(if is_volatile { "#" } else { word });
            steady.push(' ');
            before = word;
        }
        sum.wrapping_add(Digest::of(&steady).0)
    });
    Digest(sum)
}

fn bare(word: &str) -> &str {
    let is_end = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_alphanumeric);
    if is_end(word.as_bytes().first()) && is_end(word.as_bytes().last()) {
        return word;
    }
    word.trim_matches(|letter: char| !letter.is_alphanumeric())
}

fn is_one_of(list: &[&str], word: &str) -> bool {
    let word = bare(word);
    list.iter().any(|listed| listed.eq_ignore_ascii_case(word))
}

fn is_volatile_number(before: &str, word: &str, after: Option<&str>) -> bool {
    // Most are line numbers and counts.
    if word.len() < 10 && word.bytes().all(|byte| byte.is_ascii_digit()) {
        return is_one_of(&NAMING, before) || is_duration(word, after);
    }
    let (label, value) = word.rsplit_once('=').unwrap_or((before, word));
    let shape: String =
        word.chars().map(|letter| if letter.is_ascii_digit() { '9' } else { letter }).collect();
    // A hash goes from digits to letters and back, where a name such as `E0432` does so once.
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

/// Such as `0.37s`, `1m2s` and `12 ms`.
fn is_duration(word: &str, after: Option<&str>) -> bool {
    let word = bare(word);
    word.starts_with(|first: char| first.is_ascii_digit()) && {
        let unit = word.rsplit(|letter: char| letter.is_ascii_digit()).next().unwrap_or_default();
        is_one_of(&UNITS_OF_TIME, if unit.is_empty() { after.unwrap_or_default() } else { unit })
    }
}

/// Whether a short output ends by saying how long it took, as a build's does, and a test's whose exit code a pipe hides.
pub(super) fn is_timed(output: &str) -> bool {
    const LONGEST: usize = 8192;
    const LAST_WORDS: usize = 12;
    let mut after = None;
    output.len() <= LONGEST
        && output
            .split_ascii_whitespace()
            .rev()
            .take(LAST_WORDS)
            .map(|word| (word, after.replace(word)))
            .any(|(word, after)| {
                word.bytes().any(|it| it.is_ascii_digit()) && is_duration(word, after)
            })
}

/// Whether an answer says that something is not done yet: a short one in words, or a longer one in a JSON status.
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
            ("no module named a", "no module named b"),
        ] {
            assert_ne!(gist(first), gist(second), "{first}");
        }
    }
}
