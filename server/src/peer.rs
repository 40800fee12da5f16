//! Finds out whether the client of a connection is the daemon's own user.

use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};

/// The client of one connection.
#[derive(Clone)]
pub(crate) struct Peer {
    client: SocketAddr,
    server: SocketAddr,
    is_owner: Arc<OnceLock<bool>>,
}

impl Peer {
    pub fn new(client: SocketAddr, server: SocketAddr) -> Self {
        Self { client, server, is_owner: Arc::default() }
    }

    /// Whether it is a process of the daemon's own user. The first call takes some milliseconds.
    pub fn is_owner(&self) -> bool {
        *self
            .is_owner
            .get_or_init(|| driftgate_system::user::owns_connection(self.client, self.server))
    }
}
