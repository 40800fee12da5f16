//! Which tokens there are, and which scope each request needs.

use axum::http::Method;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use driftgate_api::{Client, Sender, operations};
use driftgate_config::{Scope, Token, TokenHash};
use driftgate_dashboards::Viewer;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::peer::Peer;
use crate::refusal::{Kind, Refusal};

/// What the sender of a request may do.
#[derive(Default, Clone)]
pub(crate) struct Access {
    scopes: Vec<Scope>,
    /// The connection's client, if the daemon has no tokens. The daemon's own user may then do anything.
    peer: Option<Peer>,
}

impl Access {
    /// Whether the sender is the owner or an agent. Finding that out may take some milliseconds.
    pub fn sender(&self) -> Sender {
        if self.scopes.contains(&Scope::Admin) || self.peer.as_ref().is_some_and(Peer::is_owner) {
            Sender::Owner
        } else {
            Sender::Agent
        }
    }

    /// Like [`Self::sender`], but on a daemon with no tokens it assumes the owner unless the answer `matters`, which
    /// saves looking up the client's user.
    pub fn sender_if(&self, matters: bool) -> Sender {
        if matters || self.peer.is_none() { self.sender() } else { Sender::Owner }
    }

    /// Fails unless the sender has at least one of these scopes.
    pub fn require(&self, wanted: &[Scope]) -> Result<(), Refusal> {
        if self.scopes.iter().any(|own| wanted.contains(own)) || self.sender() == Sender::Owner {
            return Ok(());
        }
        if self.peer.is_some() {
            return Err(Kind::Forbidden.because(
                "only the user who started this daemon may do this; to let others in, give it tokens",
            ));
        }
        let names: Vec<String> = wanted.iter().map(Scope::to_string).collect();
        Err(Kind::Forbidden
            .because(format!("this needs a token with the scope {}", names.join(" or "))))
    }
}

/// The scopes that allow a request. A route that is not named here needs `read` for GET and HEAD, and otherwise
/// `admin`.
pub(crate) fn needed(method: &Method, path: &str) -> &'static [Scope] {
    let is_under = |start: &&str| path.starts_with(start);
    let name = path.strip_prefix(Client::PATH);
    if let Some(operation) = operations::all().find(|operation| Some(operation.name) == name) {
        std::slice::from_ref(&operation.scope)
    } else if path == "/api/v1/gate"
        || ["/v1/", "/opentelemetry.", "/api/v1/gate/"].iter().any(is_under)
    {
        &[Scope::Ingest]
    } else if [Method::GET, Method::HEAD].contains(method) {
        &[Scope::Read]
    } else {
        &[Scope::Admin]
    }
}

pub(crate) struct Key {
    hash: TokenHash,
    /// The dashboard's cookie, as `NAME=VALUE`. A browser sends it to every port of the host, so it is not the token,
    /// and only allows viewing pages. Its name depends on the token too, so that two daemons on one host do not
    /// overwrite each other's cookie.
    pub pass: String,
    pub access: Access,
    /// Whose token it is.
    name: String,
}

impl Key {
    /// The token's name and scopes, which a page may show.
    pub fn viewer(&self) -> Viewer {
        Viewer { name: self.name.clone(), scopes: self.access.scopes.clone() }
    }
}

pub(crate) struct Keys {
    keys: Vec<Key>,
    tokenless: Tokenless,
}

/// What a server with no token allows, besides that anyone may send events and ask the gate.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tokenless {
    /// Its own user may do anything, and anyone may scrape `/metrics`.
    Daemon,
    /// Its own user may do anything.
    Collector,
    /// Nothing more is allowed, because this server holds the credentials of a shared store.
    Relay,
}

impl Keys {
    pub fn new(tokens: &[Token]) -> Self {
        let key = |Token { name, sha256: hash, scopes }| {
            let digest = BASE64_URL_SAFE_NO_PAD
                .encode(Sha256::digest(format!("driftgate pages {}", hash.0)));
            Key {
                hash,
                pass: format!("driftgate-{}={}", &digest[..4], &digest[4..]),
                access: Access { scopes, peer: None },
                name,
            }
        };
        Self { keys: tokens.iter().cloned().map(key).collect(), tokenless: Tokenless::Daemon }
    }

    pub fn none(tokenless: Tokenless) -> Self {
        Self { keys: Vec::new(), tokenless }
    }

    /// What a request for `path` may do while there are no tokens.
    pub fn open_access(&self, path: &str, peer: Option<&Peer>) -> Access {
        let is_scrape = self.tokenless == Tokenless::Daemon && path == "/metrics";
        Access {
            scopes: vec![if is_scrape { Scope::Read } else { Scope::Ingest }],
            peer: peer.filter(|_| self.tokenless != Tokenless::Relay).cloned(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    pub fn of_token(&self, offered: &str) -> Option<&Key> {
        self.matching(&TokenHash::of(offered.trim()).0, |key| &key.hash.0)
    }

    pub fn of_cookie(&self, offered: &str) -> Option<&Key> {
        self.matching(offered.trim(), |key| &key.pass)
    }

    /// Finds the key whose secret was offered. Every key is compared, in constant time, so that timing reveals nothing.
    fn matching(&self, offered: &str, secret: fn(&Key) -> &String) -> Option<&Key> {
        self.keys.iter().rfold(None, |found, key| {
            if secret(key).as_bytes().ct_eq(offered.as_bytes()).into() { Some(key) } else { found }
        })
    }
}
