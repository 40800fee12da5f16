//! Asks a daemon over HTTP.

use std::time::Duration;

use driftgate_config::{Config, Scope, Server};
use driftgate_system::http;
use reqwest::StatusCode;
use reqwest::blocking::Response;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::caller::{Call, Sender};
use crate::error::{Error, Result};

const TIMEOUT: Duration = Duration::from_secs(600);
/// The waits before each further try, while a daemon is busy or a balancer finds another.
const PAUSES_MS: [u64; 4] = [200, 500, 1000, 2000];

/// The API of a daemon on this or another machine.
pub struct Client {
    http: reqwest::blocking::Client,
    server: Server,
    pub(crate) config: Config,
    pub(crate) sender: Sender,
    pub(crate) run: Option<String>,
    retries: bool,
}

impl Client {
    /// Each operation is posted to this path, followed by its name.
    pub const PATH: &str = "/api/v1/call/";
    /// Every reply to an operation has this header, which tells it from that of a proxy or an older daemon.
    pub const VERSION_HEADER: &str = "driftgate-version";

    /// The header that names the run which a request is about, by which a balancer keeps a run on one daemon.
    pub const SESSION_HEADER: &str = "driftgate-session";

    /// It judges by `config`. Without `retries` it tries each call once, as when an agent is waiting.
    pub fn new(server: &Server, config: Config, retries: bool) -> Result<Self> {
        let is_printable =
            |token: &String| token.trim().bytes().all(|it| matches!(it, b' '..=b'~'));
        if !server.token.iter().all(is_printable) {
            let cause = "cannot be sent this token, which has characters that no token has";
            return Err(failed(server, cause));
        }
        let mut builder = http::builder(TIMEOUT)
            .connect_timeout(Duration::from_secs(10))
            .redirect(reqwest::redirect::Policy::none());
        if server.url.starts_with("http://") {
            // To load the system's certificates would take longer than all the rest of a hook.
            builder = builder.tls_certs_only([]);
        }
        if server.url.starts_with("http://127.0.0.1:") {
            builder = builder.no_proxy();
        }
        let http = builder.build().map_err(|error| {
            let file = std::env::var("SSL_CERT_FILE");
            let hint = file.map(|file| format!("; SSL_CERT_FILE is {file}")).unwrap_or_default();
            failed(server, &format!("cannot be called: {}{hint}", http::cause(error)))
        })?;
        Ok(Self { http, server: server.clone(), config, sender: Sender::Owner, run: None, retries })
    }

    pub(crate) fn call<T: DeserializeOwned>(
        &self,
        name: &str,
        scope: Scope,
        request: impl Serialize,
    ) -> Result<T> {
        let settings = (scope != Scope::Ingest).then(|| self.config.judging());
        let call = Call { request, settings, relayed: self.sender == Sender::Agent };
        let body = serde_json::to_vec(&call).map_err(|error| Error::Invalid(error.to_string()))?;
        let mut pauses = PAUSES_MS.iter().filter(|_| self.retries);
        loop {
            tracing::debug!("calling {name} at {} with {} bytes", self.server.url, body.len());
            let sent = self.send(name, body.clone());
            let is_transient = match &sent {
                Ok(response) => response.status().is_server_error(),
                Err(error) => !error.is_timeout() && !error.is_builder(),
            };
            match pauses.next() {
                Some(pause) if is_transient => std::thread::sleep(Duration::from_millis(*pause)),
                _ => return self.read(sent.map_err(|error| self.unreachable(error))?),
            }
        }
    }

    fn send(&self, name: &str, body: Vec<u8>) -> reqwest::Result<Response> {
        let mut request = self.http.post(format!("{}{}{name}", self.server.url, Self::PATH));
        if let Some(token) = &self.server.token {
            request = request.bearer_auth(token.trim());
        }
        if let Some(run) = &self.run {
            let value = run.replace(|letter: char| !letter.is_ascii_graphic(), "_");
            request = request.header(Self::SESSION_HEADER, format!("{value:.200}"));
        }
        request.header("content-type", "application/json").body(body).send()
    }

    fn read<T: DeserializeOwned>(&self, response: Response) -> Result<T> {
        let status = response.status();
        let is_of_operation = response.headers().contains_key(Self::VERSION_HEADER);
        let body = response.bytes().map_err(|error| self.unreachable(error))?;
        let failed = |cause: &str| failed(&self.server, cause);
        if status == StatusCode::OK {
            return serde_json::from_slice(&body).map_err(|error| {
                failed(&format!("gave a reply that this driftgate cannot read: {error}"))
            });
        }
        let reply: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
        Err(match (status, reply["message"].as_str()) {
            (StatusCode::BAD_REQUEST, Some(text)) if is_of_operation => Error::Invalid(text.into()),
            (StatusCode::NOT_FOUND, Some(text)) if is_of_operation => Error::NotFound(text.into()),
            (StatusCode::NOT_FOUND, _) => failed(
                "does not know this call; is that driftgate's HTTP port, and is it of the same release?",
            ),
            (StatusCode::UNAUTHORIZED, _) => failed(
                "needs a token that it knows; set DRIFTGATE_TOKEN, or `token` under [server]",
            ),
            (_, Some(text)) => failed(&format!("answered: {text:.600}")),
            (_, None) => failed(&format!("answered {status}")),
        })
    }

    fn unreachable(&self, error: reqwest::Error) -> Error {
        failed(&self.server, &format!("cannot be reached: {}", http::cause(error)))
    }
}

fn failed(server: &Server, cause: &str) -> Error {
    Error::Unavailable(format!("the daemon at {} {cause}", server.url))
}
