//! Talks to the servers that the user has configured.

use std::error::Error;
use std::io::Read;
use std::time::Duration;

use reqwest::blocking::{Client, ClientBuilder};
use serde_json::Value;

const MOST_BYTES: u64 = 4 << 20;

pub fn builder(timeout: Duration) -> ClientBuilder {
    // This fails only if a provider is installed already.
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds in seconds")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Client::builder().timeout(timeout)
}

pub fn client(timeout: Duration) -> reqwest::Result<Client> {
    builder(timeout).build()
}

/// The innermost, and without the address.
pub fn cause(error: reqwest::Error) -> String {
    innermost(&error.without_url())
}

pub fn innermost(error: &dyn Error) -> String {
    let causes = std::iter::successors(Some(error), |error| (*error).source());
    causes.last().unwrap_or(error).to_string()
}

/// The error says what became of it, to follow the word "it". It names neither the address nor the key.
pub fn post_json(
    url: &str,
    key: Option<&str>,
    body: &Value,
    timeout: Duration,
) -> Result<Value, String> {
    let lost = |error: reqwest::Error| {
        if error.is_timeout() {
            return format!("timed out after {} s", timeout.as_secs_f64());
        }
        format!("could not be reached: {}", cause(error))
    };
    let request = client(timeout)
        .map_err(lost)?
        .post(url)
        .timeout(timeout)
        .header("content-type", "application/json")
        .body(body.to_string());
    let response = key
        .into_iter()
        .fold(request, |request, key| request.bearer_auth(key))
        .send()
        .map_err(lost)?;
    let (status, mut bytes) = (response.status(), Vec::new());
    response
        .take(MOST_BYTES)
        .read_to_end(&mut bytes)
        .map_err(|cause| format!("broke off its reply: {cause}"))?;
    let reply = serde_json::from_slice::<Value>(&bytes);
    if status.is_success() {
        return reply.map_err(|_| "replied with something other than JSON".to_owned());
    }
    let message = reply
        .ok()
        .and_then(|reply| Some(format!(": {:.200}", reply["error"]["message"].as_str()?)))
        .unwrap_or_default();
    Err(format!(
        "replied {status}{}",
        key.map_or(message.clone(), |key| message.replace(key, "***"))
    ))
}
