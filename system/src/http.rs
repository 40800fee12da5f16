//! Talks to the servers that the user has configured.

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
/// The wait before the second try, where the server names none. It doubles with each further one.
const FIRST_WAIT: Duration = Duration::from_millis(500);

/// A secret, and how a server wants it sent.
#[derive(Clone, Copy)]
pub enum Key<'a> {
    Bearer(&'a str),
    /// In the header `api-key`, as Azure takes it.
    ApiKey(&'a str),
}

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
/// The error says what became of it, to follow the word "it". It names neither the address nor the key.
pub fn post_json(
    url: &str,
    key: Option<Key<'_>>,
    body: &Value,
    timeout: Duration,
) -> Result<Value, String> {
    let lost = |error: reqwest::Error| {
        if error.is_timeout() {
            return format!("timed out after {} s", timeout.as_secs_f64());
        }
        format!("could not be reached: {}", cause(error))
    };
    // On a redirect to another host, reqwest drops `Authorization` but would pass `api-key` on.
    let redirects =
        if matches!(key, Some(Key::ApiKey(_))) { Policy::none() } else { Policy::default() };
    let client = builder(timeout).redirect(redirects).build().map_err(lost)?;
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
        let response = request.send().map_err(lost)?;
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
            format!("replied {}{}", name.trim_end(), complaint(&reply.unwrap_or_default(), key));
        if !is_transient(status.as_u16()) {
            return Err(refusal);
        }
        if tries == MAX_TRIES {
            return Err(format!("{refusal} (tried {tries} times)"));
        }
        if wait >= time_left() {
            return Err(format!(
                "{refusal} (to wait {:.1} s would pass its timeout)",
                wait.as_secs_f64()
            ));
        }
        std::thread::sleep(wait);
    }
}

/// The message of an error reply, after a colon. Some servers quote the key in it.
fn complaint(reply: &Value, key: Option<Key<'_>>) -> String {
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
