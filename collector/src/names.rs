//! Bounds and inspects the names and ids that agents write.

const MAX_NAME_BYTES: usize = 200;

/// Cuts a name, an id or a label to the length that is stored.
pub(crate) fn bounded(name: &str) -> &str {
    &name[..name.floor_char_boundary(MAX_NAME_BYTES)]
}

/// Whether a provider's id looks unique. Some providers use a counter instead: `msg_1`, or `functions.read_file:0`.
pub(crate) fn is_unique(id: &str) -> bool {
    id.len() >= 16 && id.rsplit_once(':').is_none_or(|(_, end)| end.parse::<u16>().is_err())
}

/// The last UUID in a name.
pub(crate) fn uuid_in(name: &str) -> Option<&str> {
    let is_uuid = |text: &&str| {
        text.bytes().enumerate().all(|(at, byte)| match at {
            8 | 13 | 18 | 23 => byte == b'-',
            _ => byte.is_ascii_hexdigit(),
        })
    };
    (0..name.len()).rev().filter_map(|at| name.get(at..at + 36)).find(is_uuid)
}
