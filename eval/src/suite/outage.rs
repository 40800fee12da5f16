//! Distinguishes an attempt that the agent failed from an outage, in which the agent could not work at all.

use driftgate_model::Session;

/// How many of the agent's last lines of output are searched for an error.
const LAST_LINES: usize = 6;

const PROVIDER_ERROR: &str = "the provider gave an error";

/// Each cause of an outage, with the phrases (lower case, separated by `|`) that agents and SDKs print for it.
const PHRASES: [(&str, &str); 6] = [
    (
        "the API key was refused or is missing",
        "invalid api key|invalid x-api-key|incorrect api key|api key not valid|invalid_api_key|api_key_invalid|\
         missing api key|no api key|api key is missing|api_key is not set|_api_key environment variable|\
         authentication_error|authenticationerror|authentication_failed|failed to authenticate|not logged in|please run /login|\
         token has expired|401 unauthorized|error: 401|error code: 401",
    ),
    (
        "the account is out of credit or quota",
        "credit balance is too low|insufficient_quota|exceeded your current quota|quota exceeded|usage limit|\
         you've hit your|claude ai usage limit|insufficient credits",
    ),
    (
        "the provider's rate limit was hit",
        "rate limit|rate_limit_error|rate_limit_exceeded|\"rate_limit\"|ratelimiterror|too many requests|\
         resource_exhausted|error: 429|error code: 429|status 429|rejected (429)",
    ),
    (
        "the provider was down or overloaded",
        "overloaded|service unavailable|bad gateway|api error: 5|error code: 5|high demand",
    ),
    (
        "the provider could not be reached",
        "unable to connect to api|request timed out|apiconnectionerror|apitimeouterror|connection error|stream disconnected|\
         error sending request|could not resolve host|fetch failed|enotfound|eai_again",
    ),
    (PROVIDER_ERROR, "\"api_retry\"|\"api_error\"|[api error:|retrying with backoff"),
];

/// How an agent's part of an attempt ended.
pub struct Ending<'a> {
    /// The agent's exit code, or `None` if its time ran out.
    pub exit_code: Option<u8>,
    /// The end of the agent's output.
    pub output: &'a str,
    /// The sessions that the gate saw.
    pub sessions: &'a [Session],
    /// Whether the agent changed anything in its working copy.
    pub has_written: bool,
}

impl Ending<'_> {
    /// The outage that kept the agent from doing the task, if there was one. The text never quotes the agent's output.
    pub fn outage(&self) -> Option<String> {
        let has = |metric| self.sessions.iter().any(|it| it.readings.value(metric) > Some(0.0));
        // A request that was refused may be logged as a model call, but has no output.
        let is_seen_working = has("tool_calls") || has("output_tokens");
        let has_worked = is_seen_working || self.has_written;
        // In its JSON mode, Pi exits 0 whatever its last response was.
        let last_stop = self.output.rsplit_once(r#""stopReason":"#).map(|(_, reason)| reason);
        let has_ended_on_error = last_stop.is_some_and(|reason| reason.starts_with(r#""error""#));
        let has_failed = self.exit_code != Some(0) || has_ended_on_error;

        // An agent may mention rate limits because its task is about them. So the more work it has
        // done, the more a line must look like the agent's own error message to count.
        let is_telling = |line: &str, phrase: &str| {
            let is_error =
                ["error", "retry"].iter().any(|it| line.contains(it)) && !line.contains("assert");
            match (has_worked, has_failed) {
                (false, _) => line.contains(phrase),
                (true, true) => line.starts_with(phrase) || (is_error && line.contains(phrase)),
                (true, false) => {
                    !is_seen_working && line.starts_with(phrase) && phrase.contains("api key")
                }
            }
        };
        let cause = self.last_lines().find_map(|line| {
            let fits = |phrases: &str| phrases.split('|').any(|phrase| is_telling(&line, phrase));
            PHRASES.iter().find(|(_, phrases)| fits(phrases)).map(|(cause, _)| *cause)
        });
        if let Some(cause) = cause.or(has_ended_on_error.then_some(PROVIDER_ERROR)) {
            return Some(cause.to_owned());
        }
        if has_worked || has("model_calls") {
            return None;
        }
        match self.exit_code {
            Some(code @ 1..) => Some(format!("the agent exited {code} with no model call")),
            // With no session recorded, the agent may have called a model unseen, so it is no outage.
            _ if self.sessions.is_empty() => None,
            _ => Some("the agent made no model call".to_owned()),
        }
    }

    /// The last lines of output, newest first and in lower case, without stack traces.
    fn last_lines(&self) -> impl Iterator<Item = String> {
        let lines = self.output.lines().rev().map(str::trim);
        let lines = lines.filter(|line| !line.is_empty() && !line.starts_with("at "));
        lines.take(LAST_LINES).map(str::to_lowercase)
    }
}
