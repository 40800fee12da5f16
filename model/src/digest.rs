//! Short, stable fingerprints that stand in for text which is not kept.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A 64-bit fingerprint (XXH3) that stands in for text which is not kept. Digests are stored, so
/// the hash function never changes.
#[derive(
    Debug,
    Default,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
)]
pub struct Digest(pub u64);

impl Digest {
    /// The digest of these bytes.
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self::default().and(bytes)
    }

    /// Chains one more part. Boundaries matter: `"ab", "c"` differs from `"a", "bc"`.
    #[must_use]
    pub fn and(self, bytes: impl AsRef<[u8]>) -> Self {
        Self(xxh3_64_with_seed(bytes.as_ref(), self.0))
    }

    /// Chains a number as one more part.
    #[must_use]
    pub fn and_number(self, number: u64) -> Self {
        self.and(number.to_le_bytes())
    }

    /// Chains another digest as one more part.
    #[must_use]
    pub fn and_digest(self, other: Self) -> Self {
        self.and_number(other.0)
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn is_xxh3() {
        // The value that the xxHash specification gives for empty input.
        assert_eq!(Digest::of("").to_string(), "2d06800538d394c2");
    }

    #[test]
    fn boundaries_between_parts_matter() {
        assert_ne!(Digest::of("ab").and("c"), Digest::of("a").and("bc"));
    }
}
