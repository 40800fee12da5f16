//! The settings of a shared daemon and of those who use it. Only the user's own file can hold them.

use std::fmt;
use std::num::NonZero;
use std::str::FromStr;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::outputs::Endpoint;

/// The daemon that commands use in place of a store of their own.
#[derive(Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "ServerTable")]
pub struct Server {
    /// The daemon's base URL, with no slash at the end.
    pub url: String,
    /// The token to send with each request. `None` if the config gives none.
    pub token: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ServerTable {
    url: String,
    token: Option<String>,
}

impl Server {
    /// The daemon at this URL, with no token. Fails unless the URL is HTTP(S) with no login, query or
    /// fragment.
    pub fn at(url: &str) -> Result<Self, &'static str> {
        let Endpoint(url) = url.to_owned().try_into()?;
        if url.contains(['@', '?', '#']) {
            return Err("it takes no login or query; give the token in DRIFTGATE_TOKEN");
        }
        Ok(Self { url, token: None })
    }
}

impl TryFrom<ServerTable> for Server {
    type Error = &'static str;

    fn try_from(ServerTable { url, token }: ServerTable) -> Result<Self, Self::Error> {
        Ok(Self { token, ..Self::at(&url)? })
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.url.fmt(f)
    }
}

/// What the holder of a token may do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    /// Send sessions and ask the gate.
    Ingest,
    /// Read sessions, findings and verdicts.
    Read,
    /// Do all that the other scopes allow, and also halt, resume, rule on findings and change baselines.
    Admin,
}

impl Scope {
    /// Every scope.
    pub const ALL: [Self; 3] = [Self::Ingest, Self::Read, Self::Admin];
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl FromStr for Scope {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let found = Self::ALL.into_iter().find(|scope| scope.to_string() == text);
        found.ok_or("use ingest, read or admin")
    }
}

/// A token that the daemon accepts. Its config holds only a hash of it.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Token {
    /// A name that says whose token it is.
    pub name: String,
    /// The token's hash, as `driftgate token` prints it.
    pub sha256: TokenHash,
    /// What the token's holder may do.
    pub scopes: Vec<Scope>,
}

/// The SHA-256 hash of a token, as 64 hexadecimal digits.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct TokenHash(pub String);

impl TokenHash {
    /// Hashes a token.
    pub fn of(token: &str) -> Self {
        Self(Sha256::digest(token).iter().map(|byte| format!("{byte:02x}")).collect())
    }
}

impl TryFrom<String> for TokenHash {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_hash = text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        let hash = is_hash.then(|| Self(text.to_ascii_lowercase()));
        hash.ok_or("it must be a token's SHA-256 in hexadecimal, as `driftgate token` prints it")
    }
}

/// How long the store keeps sessions' events. By default it keeps them for ever.
#[derive(Debug, Default, Clone, Copy, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    event_days: Option<NonZero<u16>>,
}

impl Retention {
    /// How long after a session's end its events are kept. `None` is for ever.
    pub fn of_events(self) -> Option<Duration> {
        self.event_days.map(|days| Duration::from_hours(24 * u64::from(days.get())))
    }
}
