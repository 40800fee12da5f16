//! The one error of this crate.

use polars::prelude::PolarsError;

/// A failure inside polars, or in writing its output.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl From<PolarsError> for Error {
    fn from(error: PolarsError) -> Self {
        Self(error.to_string())
    }
}
