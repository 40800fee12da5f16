//! Sends HTTP requests to the servers that the user has configured.

use std::error::Error;
use std::io::Read;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::blocking::{Client, ClientBuilder};
use reqwest::header::{HeaderMap, RETRY_AFTER};
use reqwest::redirect::Policy;
use serde_json::Value;

const MAX_REPLY_BYTES: u64 = 4 << 20;
const MAX_TRIES: u32 = 5;
/// The wait before the first retry, if the server sends no `Retry-After`. It doubles with each further retry.
const FIRST_WAIT: Duration = Duration::from_millis(500);

/// A secret, and how a server wants it sent.
#[derive(Clone, Copy)]
pub enum Key<'a> {
    /// In the header `Authorization`, as a bearer token.
    Bearer(&'a str),
    /// In the header `api-key`, as Azure takes it.
    ApiKey(&'a str),
}

/// Starts building a client with TLS and a time limit for each request.
pub fn builder(timeout: Duration) -> ClientBuilder {
    // Installing the crypto provider fails only if one is installed already, so the error is ignored.
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds in seconds")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Client::builder().timeout(timeout)
}

/// A client with TLS and a time limit for each request.
pub fn client(timeout: Duration) -> reqwest::Result<Client> {
    builder(timeout).build()
}

/// The root cause of a failed request, without the URL, which may hold a secret.
pub fn cause(error: reqwest::Error) -> String {
    innermost(&error.without_url())
}

/// The message of the last error in the chain of sources.
pub fn innermost(error: &dyn Error) -> String {
    let causes = std::iter::successors(Some(error), |error| (*error).source());
    causes.last().unwrap_or(error).to_string()
}

/// Whether a status says that the same request may succeed later. 529 is Anthropic's "overloaded".
pub fn is_transient(status: u16) -> bool {
    matches!(status, 408 | 425 | 429 | 500 | 502..=599)
}

/// How long a reply asks its client to wait. `Retry-After` holds seconds or a date.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => {
            let date = DateTimeParser::new().parse_timestamp(text).ok()?;
            Some(date.duration_since(Timestamp::now()).try_into().unwrap_or_default())
        }
    }
}

/// Posts JSON, and tries again while the server is busy and `timeout` allows.
///
/// An error is the rest of a sentence about the server, such as "replied 503 Service Unavailable".
/// It contains neither the URL nor the key.
pub fn post_json(
    url: &str,
    key: Option<Key<'_>>,
    body: &Value,
    timeout: Duration,
) -> Result<Value, String> {
    let describe = |error: reqwest::Error| {
        if error.is_timeout() {
            return format!("timed out after {} s", timeout.as_secs_f64());
        }
        format!("could not be reached: {}", cause(error))
    };
    // On a redirect to another host, reqwest drops `Authorization` but would pass `api-key` on.
    let redirects =
        if matches!(key, Some(Key::ApiKey(_))) { Policy::none() } else { Policy::default() };
    let client = builder(timeout).redirect(redirects).build().map_err(describe)?;
    let start = Instant::now();
    let time_left = || timeout.saturating_sub(start.elapsed());
    let mut tries = 0;
    loop {
        let request = client
            .post(url)
            .timeout(time_left())
            .header("content-type", "application/json")
            .body(body.to_string());
        let request = match key {
            Some(Key::Bearer(key)) => request.bearer_auth(key),
            Some(Key::ApiKey(key)) => request.header("api-key", key),
            None => request,
        };
        let response = request.send().map_err(describe)?;
        let status = response.status();
        let wait = retry_after(response.headers()).unwrap_or(FIRST_WAIT * 2_u32.pow(tries));
        tries += 1;
        let mut bytes = Vec::new();
        response
            .take(MAX_REPLY_BYTES)
            .read_to_end(&mut bytes)
            .map_err(|cause| format!("broke off its reply: {cause}"))?;
        let reply = serde_json::from_slice::<Value>(&bytes);
        if status.is_success() {
            return reply.map_err(|_| "replied with something other than JSON".to_owned());
        }
        let name = format!("{} {}", status.as_u16(), status.canonical_reason().unwrap_or_default());
        let refusal =
            format!("replied {}{}", name.trim_end(), error_detail(&reply.unwrap_or_default(), key));
        if !is_transient(status.as_u16()) {
            return Err(refusal);
        }
        if tries == MAX_TRIES {
            return Err(format!("{refusal} (tried {tries} times)"));
        }
        if wait >= time_left() {
            let seconds = wait.as_secs_f64();
            return Err(format!("{refusal} (to wait {seconds:.1} s would pass its timeout)"));
        }
        std::thread::sleep(wait);
    }
}

/// A colon and the message of an error reply, or nothing. Some servers quote the key, so it is masked.
fn error_detail(reply: &Value, key: Option<Key<'_>>) -> String {
    let Some(message) = reply["error"]["message"].as_str() else { return String::new() };
    match key {
        Some(Key::Bearer(key) | Key::ApiKey(key)) if !key.is_empty() => {
            format!(": {:.200}", message.replace(key, "***"))
        }
        _ => format!(": {message:.200}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_given_in_seconds_or_as_a_date() {
        let wait = |text: &str| {
            retry_after(&HeaderMap::from_iter([(RETRY_AFTER, text.parse().unwrap())]))
                .map(|wait| wait.as_secs_f64())
        };
        let past = "Sun, 06 Nov 1994 08:49:37 GMT";
        assert_eq!(["7", "0.5", past].map(wait), [7.0, 0.5, 0.0].map(Some));
        assert_eq!(["-1", "inf", "soon"].map(wait), [None; 3]);
        let in_a_minute = (Timestamp::now() + Duration::from_secs(60))
            .strftime("%a, %d %b %Y %T GMT")
            .to_string();
        assert!((50.0..=60.0).contains(&wait(&in_a_minute).unwrap()));
    }
}
