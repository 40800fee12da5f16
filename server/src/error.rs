//! Why the daemon cannot start.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;

/// Why the daemon cannot start. Each message says what to change.
#[allow(missing_docs, reason = "each variant's message says what it is")]
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "{flag} {address} can be reached from other machines, so it needs a token: set DRIFTGATE_TOKEN, or add one with `driftgate token`"
    )]
    NeedsToken { flag: &'static str, address: SocketAddr },
    #[error("cannot listen on {address}: {cause}; choose another address with {flag}")]
    Listen { flag: &'static str, address: SocketAddr, cause: io::Error },
    #[error("cannot use {} for TLS: {cause}", path.display())]
    Tls { path: PathBuf, cause: String },
    #[error("cannot export to {endpoint}: {cause}")]
    Export { endpoint: String, cause: String },
    #[error(transparent)]
    Store(#[from] driftgate_api::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}
