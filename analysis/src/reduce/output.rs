//! Picks the parts of a tool's output that are searched for its outcome.

use std::borrow::Cow;

/// Errors appear at the start or the end of an output, so the middle of a long one is not searched.
const HEAD_BYTES: usize = 2048;
const TAIL_BYTES: usize = 6144;

/// The start and the end of an output. The second is empty if the first is all of it.
pub(super) fn ends(output: &str) -> [&str; 2] {
    if output.len() <= HEAD_BYTES + TAIL_BYTES {
        return [output, ""];
    }
    let head = &output[..output.floor_char_boundary(HEAD_BYTES)];
    let tail = &output[output.floor_char_boundary(output.len() - TAIL_BYTES)..];
    // Cut at line breaks, as half a line could be misread.
    [
        head.rsplit_once('\n').map_or(head, |(whole, _)| whole),
        tail.split_once('\n').map_or(tail, |(_, whole)| whole),
    ]
}

/// Drops a terminal's colour codes, such as `ESC[31m`.
pub(super) fn without_colours(text: &str) -> Cow<'_, str> {
    if !text.contains('\x1b') {
        return text.into();
    }
    let mut parts = text.split("\x1b[");
    let after_code = |part| {
        let part = str::trim_start_matches(part, |it: char| it.is_ascii_digit() || it == ';');
        part.strip_prefix(|it: char| it.is_ascii_alphabetic()).unwrap_or(part)
    };
    parts.next().into_iter().chain(parts.map(after_code)).collect::<String>().into()
}
