//! Repairs unpaired UTF-16 surrogates in JSON text, which a strict parser rejects.
//!
//! JavaScript writes one, such as `\ud83d`, whenever it cuts a string in the middle of an emoji.

use std::borrow::Cow;
use std::sync::LazyLock;

use memchr::memmem::Finder;

/// Replaces each `\uXXXX` escape that is an unpaired surrogate with `\ufffd`. Byte offsets stay the same.
pub fn replace_lone<'a>(json: impl Into<Cow<'a, str>>) -> Cow<'a, str> {
    let mut json = json.into();
    for at in lone_surrogates(json.as_bytes()) {
        json.to_mut().replace_range(at + 2..at + 6, "fffd");
    }
    json
}

/// The offsets of the `\uXXXX` escapes that are unpaired surrogates.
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
