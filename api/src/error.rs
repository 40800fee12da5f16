//! The ways in which a request fails, which are the same on a store and through a daemon.

/// The result of a request.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a request failed. Each holds a message for the user.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request cannot be used as it is.
    #[error("{0}")]
    Invalid(String),
    /// It names a session, a finding or a cohort that there is none of.
    #[error("{0}")]
    NotFound(String),
    /// The caller's token lacks a scope.
    #[error("{0}")]
    Forbidden(String),
    /// The store or the daemon failed. The same request may succeed later.
    #[error("{0}")]
    Unavailable(String),
}

impl From<driftgate_config::Error> for Error {
    fn from(error: driftgate_config::Error) -> Self {
        Self::Invalid(error.to_string())
    }
}
