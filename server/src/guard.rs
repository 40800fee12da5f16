//! Decides who may talk to the daemon: holders of the token, and never another site's web page.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, header};
use axum::middleware::Next;
use axum::response::Response;
use subtle::ConstantTimeEq;

use crate::body;
use crate::refusal::{Kind, Protocol, Refusal};

pub(crate) struct Guard {
    token: Option<String>,
}

pub(crate) async fn admit(
    State(guard): State<Arc<Guard>>,
    request: Request,
    next: Next,
) -> Response {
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
    response
}

impl Guard {
    pub fn new(token: Option<&str>) -> Self {
        Self { token: token.map(str::to_owned) }
    }

    fn check(&self, request: &Request) -> Result<(), Refusal> {
        let text = |name: &str| {
            request.headers().get(name).map(|value| value.to_str().unwrap_or_default())
        };
        let host =
            text("host").or(request.uri().authority().map(Authority::as_str)).unwrap_or_default();
        let is_own_origin = |origin: &str| {
            origin
                .split_once("://")
                .is_some_and(|(_, authority)| authority.eq_ignore_ascii_case(host))
        };
        if !text("origin").is_none_or(is_own_origin)
            || matches!(text("sec-fetch-site"), Some("cross-site" | "same-site"))
        {
            return Err(Kind::Forbidden.because("requests from other sites' pages are refused"));
        }
        match &self.token {
            // A load balancer's probe has no token, and learns only that the daemon is up.
            Some(_) if request.uri().path() == "/healthz" => Ok(()),
            Some(token) => {
                let offered = text("authorization")
                    .and_then(|value| value.split_once(' '))
                    .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
                let is_right = offered.is_some_and(|(_, offered)| {
                    offered.trim().as_bytes().ct_eq(token.as_bytes()).into()
                });
                is_right.then_some(()).ok_or_else(|| {
                    Kind::Unauthenticated
                        .because("send the daemon's token as `Authorization: Bearer TOKEN`")
                })
            }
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
