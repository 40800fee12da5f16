//! Fingerprints a failure without the parts of its text that differ on every run.

use driftgate_model::Digest;

/// A word for which the next number is a name, and no count.
const NAMING: [&str; 14] = [
    "pid", "pgid", "tid", "id", "process", "thread", "port", "seed", "attempt", "try", "retry",
    "request", "job", "worker",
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

/// Times, durations, addresses, ids and temporary paths are left out. Counts stay, since
/// `14 failed` after `15 failed` is progress. The order of lines is ignored, as tests run in parallel.
pub(super) fn gist(output: &str) -> Digest {
    let mut steady = String::new();
    let sum = output.lines().fold(0_u64, |sum, line| {
        steady.clear();
        let mut words = line.split_whitespace().peekable();
        let mut before = "";
        while let Some(word) = words.next() {
            let is_volatile = TEMPORARY.iter().any(|folder| word.contains(folder))
                || (word.bytes().any(|byte| byte.is_ascii_digit())
                    && !is_count(before, word, words.peek().copied()));
            steady.push_str(if is_volatile { "#" } else { word });
            steady.push(' ');
            before = word;
        }
        sum.wrapping_add(Digest::of(&steady).0)
    });
    Digest(sum)
}

/// Such as `3`, `(3/10)`, `failures=3`, `1,200 rows` and `45.3%`.
fn is_count(before: &str, word: &str, after: Option<&str>) -> bool {
    let is_one_of = |list: &[&str], word: &str| {
        let word = word.trim_matches(|letter: char| !letter.is_alphanumeric());
        list.iter().any(|listed| listed.eq_ignore_ascii_case(word))
    };
    let (label, value) = word.rsplit_once('=').unwrap_or((before, word));
    let number = value.trim_matches(|letter: char| !letter.is_alphanumeric());
    let is_whole = number.bytes().all(|byte| byte.is_ascii_digit() || b",/".contains(&byte));
    let is_of_things = after.is_some_and(|noun| noun.starts_with(char::is_alphabetic));
    let is_small = number.split('/').all(|part| part.len() <= 3);
    value.contains('%')
        || (is_whole
            && (is_small || (is_of_things && number.len() < 10 && value.starts_with(number)))
            && !is_one_of(&NAMING, label)
            && !after.is_some_and(|unit| is_one_of(&UNITS_OF_TIME, unit)))
}

/// Whether a short answer says that something is not done yet.
pub(super) fn is_pending(output: &str) -> bool {
    const LONGEST: usize = 400;
    const SIGNS: [&str; 9] = [
        "in progress",
        "in_progress",
        "inprogress",
        "pending",
        "queued",
        "still running",
        "\"running\"",
        "not ready",
        "waiting",
    ];
    output.len() <= LONGEST && {
        let output = output.to_ascii_lowercase();
        output.trim() == "running" || SIGNS.iter().any(|sign| output.contains(sign))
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
            ("no module named a", "no module named b"),
        ] {
            assert_ne!(gist(first), gist(second), "{first}");
        }
    }
}
