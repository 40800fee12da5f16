//! Tells an attempt that the agent failed from one in which it could not work at all.

use driftgate_model::Session;

/// An agent's own error is among this many of the last lines that it printed.
const LAST_LINES: usize = 6;

const PROVIDER_ERROR: &str = "the provider gave an error";

/// What agents and providers' SDKs print in an outage, in lower case, with the cause to record.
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
         hit your limit|insufficient credits",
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
        "unable to connect to api|apiconnectionerror|apitimeouterror|connection error|stream disconnected|\
         error sending request|could not resolve host|fetch failed|enotfound|eai_again",
    ),
    (PROVIDER_ERROR, "\"api_retry\"|\"api_error\"|[api error:|retrying with backoff"),
];

/// How an agent's part of an attempt ended.
pub struct Ending<'a> {
    /// The agent's exit code, or `None` if its time ran out.
    pub exit_code: Option<u8>,
    /// The end of what it printed.
    pub output: &'a str,
    /// The sessions that the gate saw.
    pub sessions: &'a [Session],
    /// Whether it changed anything in its working copy.
    pub has_written: bool,
}

impl Ending<'_> {
    /// The outage that kept the agent from the task, if there was one. The text holds nothing of the output.
    pub fn outage(&self) -> Option<String> {
        let has = |metric| self.sessions.iter().any(|it| it.readings.value(metric) > Some(0.0));
        // A request that was refused may be logged as a model call, but has no output.
        let has_worked = self.has_written || has("tool_calls") || has("output_tokens");
        // In its JSON mode, Pi exits 0 whatever its last response was.
        let last_stop = self.output.rsplit_once(r#""stopReason":"#).map(|(_, reason)| reason);
        if last_stop.is_some_and(|reason| reason.starts_with(r#""error""#)) {
            return Some(self.named_cause().unwrap_or(PROVIDER_ERROR).to_owned());
        }
        // An agent that did its work and ended well may speak of rate limits, if that was its task.
        let may_have_been_stopped = self.exit_code != Some(0) || !has_worked;
        if let Some(cause) = self.named_cause().filter(|_| may_have_been_stopped) {
            return Some(cause.to_owned());
        }
        if has_worked || has("model_calls") {
            return None;
        }
        match self.exit_code {
            Some(code @ 1..) => Some(format!("the agent exited {code} with no model call")),
            // Of an agent that the gate cannot see, nothing more is known.
            _ if self.sessions.is_empty() => None,
            _ => Some("the agent made no model call".to_owned()),
        }
    }

    fn named_cause(&self) -> Option<&'static str> {
        let is_of_stack_trace = |line: &str| line.trim_start().starts_with("at ");
        let lines = self.output.lines().rev();
        let lines = lines.filter(|line| !line.trim().is_empty() && !is_of_stack_trace(line));
        lines.take(LAST_LINES).map(str::to_lowercase).find_map(|line| {
            let fits = |phrases: &str| phrases.split('|').any(|phrase| line.contains(phrase));
            PHRASES.iter().find(|(_, phrases)| fits(phrases)).map(|(cause, _)| *cause)
        })
    }
}
