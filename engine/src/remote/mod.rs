//! Uses a daemon's store from another machine.
//!
//! Logs are read and cohorts are judged here, so only facts and summaries travel. The daemon makes the summaries and
//! the gate's decisions, as a caller that could write those could clear itself.

mod call;
mod store;

use std::time::Duration;

use driftgate_store::{Error, Result};
use reqwest::StatusCode;
use reqwest::blocking::Client;
use serde::de::DeserializeOwned;

pub use self::call::{Call, encode};
use crate::config::Server;

pub const ROUTE: &str = "/api/v1/store";
pub const CONTENT_TYPE: &str = "application/vnd.msgpack";

const TIMEOUT: Duration = Duration::from_secs(600);
/// The waits before each further try, while a daemon is busy or a balancer finds another.
const PAUSES_MS: [u64; 4] = [200, 500, 1000, 2000];

#[derive(Clone)]
pub(crate) struct Remote {
    client: Client,
    pub server: Server,
    /// An agent is waiting, so nothing is tried again.
    is_impatient: bool,
}

impl Remote {
    pub fn new(server: &Server, is_impatient: bool) -> Result<Self> {
        if server
            .token
            .iter()
            .any(|token| !token.trim().bytes().all(|byte| (b' '..=b'~').contains(&byte)))
        {
            return Err(failed(
                server,
                "cannot be sent this token, which has characters that no token has",
            ));
        }
        let mut builder = crate::http::builder(TIMEOUT)
            .connect_timeout(Duration::from_secs(10))
            .redirect(reqwest::redirect::Policy::none());
        if server.url.starts_with("http://") {
            // To load the system's would take longer than all the rest of a hook.
            builder = builder.tls_certs_only([]);
        }
        if server.url.starts_with("http://127.0.0.1:") {
            builder = builder.no_proxy();
        }
        let client = builder.build().map_err(|error| {
            let hint =
                std::env::var("SSL_CERT_FILE").map(|file| format!("; SSL_CERT_FILE is {file}"));
            let (cause, hint) = (crate::http::cause(error), hint.unwrap_or_default());
            failed(server, &format!("cannot be called: {cause}{hint}"))
        })?;
        Ok(Self { client, server: server.clone(), is_impatient })
    }

    pub fn call<T: DeserializeOwned>(&self, call: Call) -> Result<T> {
        let (body, mut pauses) = (encode(&call), PAUSES_MS.iter().filter(|_| !self.is_impatient));
        loop {
            let (may_pass, cause) = match self.send(body.clone()) {
                Ok((StatusCode::OK, reply)) => {
                    return rmp_serde::from_slice(&reply).map_err(|_| {
                        failed(&self.server, "gave a reply that this driftgate cannot read")
                    });
                }
                Ok((status, reply)) => (status.is_server_error(), refusal(status, &reply)),
                Err(error) => (
                    !error.is_timeout() && !error.is_builder(),
                    format!("cannot be reached: {}", crate::http::cause(error)),
                ),
            };
            match pauses.next().filter(|_| may_pass) {
                Some(pause) => std::thread::sleep(Duration::from_millis(*pause)),
                None => return Err(failed(&self.server, &cause)),
            }
        }
    }

    fn send(&self, body: Vec<u8>) -> reqwest::Result<(StatusCode, Vec<u8>)> {
        let request = self.client.post(format!("{}{ROUTE}", self.server.url));
        let request =
            self.server.token.iter().fold(request, |it, token| it.bearer_auth(token.trim()));
        let response = request.header("content-type", CONTENT_TYPE).body(body).send()?;
        Ok((response.status(), response.bytes()?.into()))
    }
}

fn failed(server: &Server, cause: &str) -> Error {
    Error::Refused(format!("the daemon at {} {cause}", server.url))
}

fn refusal(status: StatusCode, reply: &[u8]) -> String {
    let reply: serde_json::Value = serde_json::from_slice(reply).unwrap_or_default();
    match (status, reply["message"].as_str()) {
        (StatusCode::UNAUTHORIZED, _) => {
            "needs a token that it knows; set DRIFTGATE_TOKEN, or `token` under [server]".to_owned()
        }
        (StatusCode::NOT_FOUND, _) => {
            "has no store to share; is that driftgate's HTTP port?".to_owned()
        }
        // Most commands that write look first.
        (StatusCode::FORBIDDEN, Some(message)) if message.ends_with("scope read") => {
            format!("answered: {message}, or admin to change anything")
        }
        (_, Some(message)) => format!("answered: {message:.600}"),
        (_, None) => format!("answered {status}"),
    }
}
