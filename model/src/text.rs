//! Small pieces of wording that the terminal and the pages share.

use std::time::Duration;

/// What is printed in place of an unknown value.
pub const UNKNOWN: &str = "–";

/// Replaces the characters with which text from a log could move the cursor or reorder a line.
pub fn clean(text: &str) -> String {
    text.replace(
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}'),
        " ",
    )
}

/// The text made safe to print, or [`UNKNOWN`].
pub fn or_unknown(text: Option<&str>) -> String {
    clean(text.unwrap_or(UNKNOWN))
}

/// Shortens text to `width` characters, the last of which is then `…`.
pub fn cut(text: &str, width: usize) -> String {
    match text.char_indices().nth(width.saturating_sub(1)) {
        Some((end, _)) if text.chars().count() > width => format!("{}…", text[..end].trim_end()),
        _ => text.to_owned(),
    }
}

/// A number with its noun, as in `1 file` or `1,030 files`.
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    let digits = number.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    format!("{} {noun}{}", groups.join(","), if number == 1 { "" } else { "s" })
}

/// Lists the first `most` items and counts the rest, as in `a, b, c and 4 more`.
pub fn list<'a>(items: impl IntoIterator<Item = &'a str>, most: usize) -> String {
    let items: Vec<&str> = items.into_iter().collect();
    clean(&match items.split_at_checked(most) {
        Some((shown, rest)) if !rest.is_empty() => {
            format!("{} and {} more", shown.join(", "), rest.len())
        }
        _ => items.join(", "),
    })
}

/// How long ago something was, as in `3 hours ago`.
pub fn age(age: Duration) -> String {
    match age.as_secs() / 60 {
        0 => "just now".to_owned(),
        minutes @ ..120 => format!("{} ago", count(minutes, "minute")),
        minutes @ ..2880 => format!("{} ago", count(minutes / 60, "hour")),
        minutes => format!("{} ago", count(minutes / 1440, "day")),
    }
}
