//! Mends the flaws in a line that would make a JSON parser refuse all of it.

use std::borrow::Cow;
use std::sync::LazyLock;

use memchr::memmem::Finder;

/// The line as text, with invalid UTF-8 and halves of surrogate pairs replaced by U+FFFD.
pub(crate) fn text(line: &[u8]) -> Cow<'_, str> {
    let mut text = utf8(line);
    for at in lone_surrogates(text.as_bytes()) {
        text.to_mut().replace_range(at + 2..at + 6, "fffd");
    }
    text
}

/// Enough for [`driftgate_json`], which deals with the halves of pairs itself.
pub(crate) fn utf8(line: &[u8]) -> Cow<'_, str> {
    simdutf8::basic::from_utf8(line).map_or_else(|_| String::from_utf8_lossy(line), Cow::Borrowed)
}

/// The offsets of the `\uXXXX` escapes that are half of a pair.
fn lone_surrogates(json: &[u8]) -> Vec<usize> {
    static ESCAPE: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(br"\u"));
    let unit = |at: usize| {
        let digits = json.get(at..at + 6)?.strip_prefix(br"\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let mut lone = Vec::new();
    let mut paired_low = None;
    for at in ESCAPE.find_iter(json) {
        let Some(half @ 0xD800..=0xDFFF) = unit(at) else { continue };
        let escaped = json[..at].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 1;
        if escaped || paired_low == Some(at) {
            continue;
        }
        if half < 0xDC00 && matches!(unit(at + 6), Some(0xDC00..=0xDFFF)) {
            paired_low = Some(at + 6);
        } else {
            lone.push(at);
        }
    }
    lone
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(json: &[u8]) -> String {
        serde_json::from_str(&text(json)).unwrap()
    }

    #[test]
    fn half_a_pair_is_replaced_and_a_whole_pair_kept() {
        assert_eq!(parsed(br#""\ud83d x \uD83D\uDE00 \ude00""#), "\u{fffd} x 😀 \u{fffd}");
    }

    #[test]
    fn an_escaped_backslash_is_no_escape() {
        assert_eq!(parsed(br#""\\ud83d""#), r"\ud83d");
    }

    #[test]
    fn invalid_utf8_is_replaced() {
        assert_eq!(parsed(b"\"a\xffb\""), "a\u{fffd}b");
    }
}
