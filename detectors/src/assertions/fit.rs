//! A three-valued answer to whether a step fits a pattern.

/// Whether a step fits a pattern. The order lets `min` serve as "and", and `max` as "or".
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fit {
    No,
    /// The data that would decide the match is not stored. The text says what is missing.
    Maybe(&'static str),
    Yes,
}

impl From<bool> for Fit {
    fn from(fits: bool) -> Self {
        if fits { Self::Yes } else { Self::No }
    }
}
