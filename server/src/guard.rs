//! Decides who may talk to the daemon: holders of a token or else its own user, and never another site's web page.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, Uri, header};
use axum::middleware::Next;
use axum::response::Response;
use driftgate_config::Scope;

use crate::access::{self, Access, Key, Keys};
use crate::body;
use crate::refusal::{Kind, Protocol, Refusal};

const PAGE_HEADERS: [(HeaderName, &str); 3] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    ),
    // With `no-referrer`, a browser would send our own forms without their origin.
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-cache, private"),
];

pub(crate) struct Guard {
    pub keys: Keys,
    /// Whether the daemon itself serves TLS.
    pub is_secure: bool,
}

pub(crate) async fn admit(
    State(guard): State<Arc<Guard>>,
    mut request: Request,
    next: Next,
) -> Response {
    request.extensions_mut().insert(guard.clone());
    let is_page = is_dashboard(request.uri().path());
    let mut response = match guard.check(&request) {
        Ok(access) => {
            request.extensions_mut().insert(access);
            next.run(request).await
        }
        Err(refusal) => {
            tracing::debug!("refused {} {}: {refusal:?}", request.method(), request.uri().path());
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
    pub fn has_token(&self) -> bool {
        !self.keys.is_empty()
    }

    /// Finds the key of an offered token, and requires a scope of it. `None` if the daemon has no tokens.
    pub fn require(&self, offered: &str, scope: Scope) -> Result<Option<&Key>, Refusal> {
        match self.keys.of_token(offered) {
            Some(key) => key.access.require(&[scope]).map(|()| Some(key)),
            None if self.has_token() => {
                Err(Kind::Unauthenticated.because("that is not a token of this daemon"))
            }
            None => Ok(None),
        }
    }

    /// The key with which a request may look at pages, if it has one.
    pub fn viewer<'a>(&'a self, headers: &'a HeaderMap) -> Option<&'a Key> {
        let mut keys = self.of_cookies(headers).chain(self.bearer(headers));
        keys.find(|key| key.access.require(&[Scope::Read]).is_ok())
    }

    /// The `Set-Cookie` headers that leave a browser signed in with this key alone, or signed out.
    pub fn cookies(&self, key: Option<&Key>, headers: &HeaderMap) -> Vec<(HeaderName, String)> {
        let is_secure =
            headers.get(header::ORIGIN).is_some_and(|it| it.as_bytes().starts_with(b"https:"));
        let flags =
            format!("Path=/; HttpOnly; SameSite=Lax{}", if is_secure { "; Secure" } else { "" });
        let others =
            self.of_cookies(headers).filter(|old| key.is_none_or(|key| key.pass != old.pass));
        let expired = others.map(|old| {
            let name = old.pass.split('=').next().unwrap_or_default();
            format!("{name}=; Max-Age=0; {flags}")
        });
        let set = key.map(|key| format!("{}; {flags}", key.pass));
        expired.chain(set).map(|cookie| (header::SET_COOKIE, cookie)).collect()
    }

    fn of_cookies<'a>(&'a self, headers: &'a HeaderMap) -> impl Iterator<Item = &'a Key> {
        let cookies =
            headers.get_all(header::COOKIE).into_iter().filter_map(|all| all.to_str().ok());
        cookies.flat_map(|all| all.split(';')).filter_map(|it| self.keys.of_cookie(it))
    }

    fn bearer(&self, headers: &HeaderMap) -> Option<&Key> {
        let (scheme, offered) =
            headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
        self.keys.of_token(offered).filter(|_| scheme.eq_ignore_ascii_case("bearer"))
    }

    fn check(&self, request: &Request) -> Result<Access, Refusal> {
        let text = |name: &str| {
            request.headers().get(name).map(|value| value.to_str().unwrap_or_default())
        };
        let (host, path) = (host(request.headers(), request.uri()), request.uri().path());
        // A link from elsewhere, as in an alert, may open a page: the other site learns nothing by it.
        let is_link = request.method() == Method::GET
            && is_dashboard(path)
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
        if !self.has_token() && !is_local_name(host) {
            return Err(Kind::Forbidden
                .because("without a token, the Host must be localhost or an IP address"));
        }
        // A load balancer's probe has no token, and learns only that the daemon is up. The dashboard's handlers check
        // the token themselves.
        if path == "/healthz" || (is_dashboard(path) && self.has_token()) {
            return Ok(Access::default());
        }
        let access = match self.bearer(request.headers()) {
            Some(key) => key.access.clone(),
            None if !self.has_token() => self.keys.open_access(path, request.extensions().get()),
            None => {
                return Err(Kind::Unauthenticated
                    .because("send a token of this daemon as `Authorization: Bearer TOKEN`"));
            }
        };
        access.require(access::needed(request.method(), path)).map(|()| access)
    }
}

/// Whether a host is `localhost` or an IP address. Any other name could be one that a web page has pointed at
/// this machine to get the same origin (DNS rebinding).
fn is_local_name(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host();
        name.eq_ignore_ascii_case("localhost")
            || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
    })
}

/// Whether the path is one of the dashboard's, which ask for the token in a form.
fn is_dashboard(path: &str) -> bool {
    driftgate_dashboards::PAGES.iter().any(|(own, _)| *own == path)
        || path.starts_with("/assets/")
        || path.starts_with("/actions/")
}
