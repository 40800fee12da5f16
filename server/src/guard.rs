//! Decides who may talk to the daemon: holders of the token, and never another site's web page.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, Uri, header};
use axum::middleware::Next;
use axum::response::Response;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::refusal::{Kind, Protocol, Refusal};
use crate::{body, pages};

const PAGE_HEADERS: [(HeaderName, &str); 3] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    ),
    // With none at all, a form would be sent with no origin.
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-cache, private"),
];

pub(crate) struct Guard {
    token: Option<String>,
}

pub(crate) async fn admit(
    State(guard): State<Arc<Guard>>,
    mut request: Request,
    next: Next,
) -> Response {
    request.extensions_mut().insert(guard.clone());
    let is_page = pages::is_own(request.uri().path());
    let mut response = match guard.check(&request) {
        Ok(()) => next.run(request).await,
        Err(refusal) => {
            let protocol = Protocol::of(request.headers()).unwrap_or(Protocol::Json);
            body::discard(request.into_body());
            refusal.reply(protocol)
        }
    };
    response
        .headers_mut()
        .insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    if is_page {
        response
            .headers_mut()
            .extend(PAGE_HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    }
    response
}

pub(crate) fn host<'a>(headers: &'a HeaderMap, uri: &'a Uri) -> &'a str {
    let named = headers.get(header::HOST).map(|host| host.to_str().unwrap_or_default());
    named.or(uri.authority().map(Authority::as_str)).unwrap_or_default()
}

impl Guard {
    pub fn new(token: Option<&str>) -> Self {
        Self { token: token.map(str::to_owned) }
    }

    pub fn has_token(&self) -> bool {
        self.token.is_some()
    }

    /// Where no token is set, anything is.
    pub fn is_token(&self, offered: &str) -> bool {
        self.token
            .as_ref()
            .is_none_or(|token| offered.trim().as_bytes().ct_eq(token.as_bytes()).into())
    }

    pub fn may_look(&self, headers: &HeaderMap) -> bool {
        let (own, all) = (self.pass(), headers.get_all(header::COOKIE));
        let mut cookies = all
            .iter()
            .filter_map(|cookies| cookies.to_str().ok())
            .flat_map(|cookies| cookies.split(';'));
        !self.has_token()
            || self.has_bearer(headers)
            || cookies.any(|cookie| cookie.trim().as_bytes().ct_eq(own.as_bytes()).into())
    }

    /// A browser sends it to every port of the host, so it is not the token, and serves only to look at pages.
    pub fn cookie(&self, headers: &HeaderMap) -> String {
        let is_secure = headers
            .get(header::ORIGIN)
            .is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
        format!(
            "{}; Path=/; HttpOnly; SameSite=Lax{}",
            self.pass(),
            if is_secure { "; Secure" } else { "" }
        )
    }

    /// Its name differs with the token too, so that two daemons on one host do not overwrite each other's.
    fn pass(&self) -> String {
        let digest = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(format!(
            "driftgate pages {}",
            self.token.as_deref().unwrap_or_default()
        )));
        format!("driftgate-{}={}", &digest[..4], &digest[4..])
    }

    fn has_bearer(&self, headers: &HeaderMap) -> bool {
        let offered = headers
            .get(header::AUTHORIZATION)
            .and_then(|value| value.to_str().ok()?.split_once(' '));
        offered.is_some_and(|(scheme, offered)| {
            scheme.eq_ignore_ascii_case("bearer") && self.is_token(offered)
        })
    }

    fn check(&self, request: &Request) -> Result<(), Refusal> {
        let text = |name: &str| {
            request.headers().get(name).map(|value| value.to_str().unwrap_or_default())
        };
        let (host, path) = (host(request.headers(), request.uri()), request.uri().path());
        // A link from elsewhere, as in an alert, may open a page: the other site learns nothing by it.
        let is_link = request.method() == Method::GET
            && pages::is_own(path)
            && text("sec-fetch-dest") == Some("document");
        let is_own_origin = |origin: &str| {
            origin
                .split_once("://")
                .is_some_and(|(_, authority)| authority.eq_ignore_ascii_case(host))
        };
        if !text("origin").is_none_or(is_own_origin)
            || (matches!(text("sec-fetch-site"), Some("cross-site" | "same-site")) && !is_link)
        {
            return Err(Kind::Forbidden.because("requests from other sites' pages are refused"));
        }
        match &self.token {
            // A load balancer's probe has no token, and learns only that the daemon is up.
            Some(_)
                if path == "/healthz"
                    || pages::is_own(path)
                    || self.has_bearer(request.headers()) =>
            {
                Ok(())
            }
            Some(_) => Err(Kind::Unauthenticated
                .because("send the daemon's token as `Authorization: Bearer TOKEN`")),
            None if is_local_name(host) => Ok(()),
            None => Err(Kind::Forbidden
                .because("without a token, the Host must be localhost or an IP address")),
        }
    }
}

/// A page can point a name of its own at this machine, and is then of the same origin. An address it cannot.
fn is_local_name(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host();
        name.eq_ignore_ascii_case("localhost")
            || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
    })
}
