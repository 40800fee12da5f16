//! Which tokens there are, and which scope each request needs.

use axum::http::Method;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use driftgate_engine::config::{Scope, Token, TokenHash};
use driftgate_engine::remote;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::refusal::{Kind, Refusal};

/// What the sender of a request may do.
#[derive(Default, Clone)]
pub(crate) struct Access {
    scopes: Vec<Scope>,
}

impl Access {
    /// Any one of the scopes is enough.
    pub fn require(&self, wanted: &[Scope]) -> Result<(), Refusal> {
        if self.scopes.iter().any(|own| *own == Scope::Admin || wanted.contains(own)) {
            return Ok(());
        }
        let names: Vec<String> = wanted.iter().map(Scope::to_string).collect();
        Err(Kind::Forbidden
            .because(format!("this needs a token with the scope {}", names.join(" or "))))
    }
}

/// A route that is not named here needs `read` to look and `admin` for anything else.
pub(crate) fn needed(method: &Method, path: &str) -> &'static [Scope] {
    let is_under = |start: &&str| path.starts_with(start);
    if path == remote::ROUTE {
        // Each call has a scope of its own.
        &Scope::ALL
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
    /// A browser sends its cookie to every port of the host, so this is not the token, and serves only to look at
    /// pages. Its name differs with the token too, so that two daemons on one host do not overwrite each other's.
    pub pass: String,
    pub access: Access,
}

pub(crate) struct Keys {
    keys: Vec<Key>,
    /// What anyone may do while there are none.
    pub open: Access,
}

impl Keys {
    pub fn new(admin: Option<&str>, tokens: &[Token]) -> Self {
        let key = |(hash, scopes): (TokenHash, Vec<Scope>)| {
            let digest = BASE64_URL_SAFE_NO_PAD
                .encode(Sha256::digest(format!("driftgate pages {}", hash.0)));
            Key {
                hash,
                pass: format!("driftgate-{}={}", &digest[..4], &digest[4..]),
                access: Access { scopes },
            }
        };
        let admin = admin.map(|token| (TokenHash::of(token.trim()), vec![Scope::Admin]));
        let listed = tokens.iter().map(|token| (token.sha256.clone(), token.scopes.clone()));
        Self {
            keys: admin.into_iter().chain(listed).map(key).collect(),
            open: Access { scopes: vec![Scope::Admin] },
        }
    }

    pub fn for_agent() -> Self {
        Self { keys: Vec::new(), open: Access { scopes: vec![Scope::Ingest] } }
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

    /// Compares with every key and to the end, so that the time taken tells nothing.
    fn matching(&self, offered: &str, secret: fn(&Key) -> &String) -> Option<&Key> {
        self.keys.iter().rfold(None, |found, key| {
            if secret(key).as_bytes().ct_eq(offered.as_bytes()).into() { Some(key) } else { found }
        })
    }
}
