//! The engine's errors, and how each reaches a caller of the API.

use driftgate_api as api;

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// The store's errors and the API's, so that `?` takes both.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Store(#[from] driftgate_store::Error),
    #[error(transparent)]
    Frames(#[from] driftgate_frames::Error),
    #[error(transparent)]
    Request(#[from] api::Error),
}

impl Error {
    pub fn invalid(message: String) -> Self {
        api::Error::Invalid(message).into()
    }

    pub fn not_found(message: String) -> Self {
        api::Error::NotFound(message).into()
    }
}

impl From<Error> for api::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Request(error) => error,
            other => unavailable(other),
        }
    }
}

/// Wraps a failure of the store as the API's `Unavailable` error.
pub(crate) fn unavailable(cause: impl ToString) -> api::Error {
    api::Error::Unavailable(cause.to_string())
}
