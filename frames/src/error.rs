//! The crate's one error.

use polars::prelude::PolarsError;

/// A failure inside polars, or of the file that it writes to.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub(crate) String);

impl From<PolarsError> for Error {
    fn from(error: PolarsError) -> Self {
        Self(error.to_string())
    }
}
