//! Mends the flaws in a line that would make a JSON parser refuse all of it.

use std::borrow::Cow;

use driftgate_analysis::surrogates;

/// The line as text, with invalid UTF-8 and halves of surrogate pairs replaced by U+FFFD.
pub(crate) fn text(line: &[u8]) -> Cow<'_, str> {
    surrogates::replace_lone(utf8(line))
}

/// The bytes as text, with invalid UTF-8 replaced by U+FFFD.
pub(crate) fn utf8(bytes: &[u8]) -> Cow<'_, str> {
    simdutf8::basic::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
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
