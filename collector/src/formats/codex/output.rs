//! Reads the outcome of a Codex tool call out of its text, since the log has no flag for it.

use std::borrow::Cow;

use driftgate_model::fact::Status;
use serde::Deserialize;

use crate::json::{self, leading_number, number};

/// Prefixes of the output of a tool that failed before it had an exit code.
const FAILURES: [&str; 14] = [
    "command timed out",
    "collab spawn failed",
    "apply_patch verification failed",
    "failed in sandbox",
    "failed to parse function arguments",
    "error:",
    "err:",
    "execution error",
    "exec_command failed",
    "write_stdin failed",
    "tool call error",
    "unsupported call",
    "unable to locate image",
    "Script failed",
];
const REFUSALS: [&str; 8] = [
    "rejected by user",
    "rejected by the user",
    "blocked by PreToolUse hook",
    "patch rejected",
    "rejected due to unacceptable risk",
    "blocked by policy",
    "approval policy is",
    "Rejected(",
];

/// The status for an exit code. 130 means that the agent stopped the process with Ctrl-C, as it may a dev server.
pub(super) fn status_of(exit_code: i32) -> Status {
    match exit_code {
        0 => Status::Ok,
        130 => Status::Cancelled,
        _ => Status::Failed,
    }
}

pub(super) fn status_of_item(status: Option<&str>, exit_code: Option<i32>) -> Status {
    match (status, exit_code) {
        (Some("declined"), _) => Status::Refused,
        (_, Some(code)) if code != 0 => status_of(code),
        (Some("failed"), _) => Status::Failed,
        _ => Status::Ok,
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Output<'a> {
    /// The process is still running under this number, and a later poll will report how it ended.
    Running(i32),
    Ended {
        status: Status,
        exit_code: Option<i32>,
        text: Cow<'a, str>,
    },
}

impl<'a> Output<'a> {
    pub fn parse(text: &'a str) -> Self {
        Self::from_json(text)
            .or_else(|| Self::from_header(text))
            .unwrap_or_else(|| Self::from_bare_text(text))
    }

    fn exited(exit_code: i32, text: Cow<'a, str>) -> Self {
        let status = status_of(exit_code);
        Self::Ended { status, exit_code: Some(exit_code), text }
    }

    fn from_json(text: &'a str) -> Option<Self> {
        #[derive(Deserialize)]
        struct Wrapped {
            output: String,
            metadata: Metadata,
        }
        #[derive(Deserialize)]
        struct Metadata {
            #[serde(deserialize_with = "number")]
            exit_code: i64,
        }
        let wrapped: Wrapped = text.starts_with('{').then(|| json::embedded(text))??;
        Some(Self::exited(wrapped.metadata.exit_code as i32, wrapped.output.into()))
    }

    /// Parses the header above `Output:`. The rest is not searched, because a command may print similar lines.
    fn from_header(text: &'a str) -> Option<Self> {
        let openings = ["Exit code: ", "Chunk ID: ", "Wall time: ", "Command: ", "Process "];
        if !openings.iter().any(|opening| text.starts_with(opening)) {
            return None;
        }
        let (header, body) = text.split_once("\nOutput:").unwrap_or((text, ""));
        let body = body.strip_prefix('\n').unwrap_or(body);
        let number_after =
            |label: &str| header.lines().find_map(|line| leading_number(line.strip_prefix(label)?));
        match number_after("Exit code: ").or_else(|| number_after("Process exited with code ")) {
            Some(code) => Some(Self::exited(code, body.into())),
            None => number_after("Process running with session ID ").map(Self::Running),
        }
    }

    fn from_bare_text(text: &'a str) -> Self {
        // A failed script's error follows its header, after `Script error:`.
        let error =
            text.split_once("Script error:\n").filter(|_| text.starts_with("Script failed"));
        let first_line = error.map_or(text, |(_, error)| error).lines().next().unwrap_or_default();
        let status = if first_line == "aborted" || first_line.contains("aborted by user") {
            Status::Cancelled
        } else if REFUSALS.iter().any(|refusal| first_line.contains(refusal)) {
            Status::Refused
        } else if FAILURES.iter().any(|failure| text.starts_with(failure)) {
            Status::Failed
        } else {
            Status::Ok
        };
        let exit_code = first_line.split_once("exit code: ").filter(|_| status == Status::Failed);
        Self::Ended {
            status,
            exit_code: exit_code.and_then(|(_, rest)| leading_number(rest)),
            text: text.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ending(text: &str) -> (Status, Option<i32>, String) {
        match Output::parse(text) {
            Output::Ended { status, exit_code, text } => (status, exit_code, text.into_owned()),
            running => panic!("{running:?}"),
        }
    }

    #[test]
    fn the_exit_code_is_found_in_each_of_its_forms() {
        for text in [
            r#"{"output":"no","metadata":{"exit_code":2,"duration_seconds":0.1}}"#,
            "Exit code: 2\nWall time: 0 seconds\nOutput:\nno",
            "Chunk ID: a1\nWall time: 0.6 seconds\nProcess exited with code 2\nOriginal token count: 1\nOutput:\nno",
        ] {
            assert_eq!(ending(text), (Status::Failed, Some(2), "no".into()), "{text}");
        }
    }

    #[test]
    fn an_exit_code_that_the_command_printed_is_not_its_own() {
        assert_eq!(ending("Exit code: 0\nOutput:\nExit code: 1").0, Status::Ok);
        let running =
            "Chunk ID: a1\nProcess running with session ID 7\nOutput:\nProcess exited with code 1";
        assert_eq!(Output::parse(running), Output::Running(7));
    }

    #[test]
    fn half_a_surrogate_pair_does_not_hide_the_exit_code() {
        let text = r#"{"output":"no \ud83d","metadata":{"exit_code":2}}"#;
        assert_eq!(ending(text), (Status::Failed, Some(2), "no \u{fffd}".into()));
    }

    #[test]
    fn bare_text_is_told_apart() {
        assert_eq!(ending("apply_patch verification failed: no such lines").0, Status::Failed);
        assert_eq!(
            ending("failed in sandbox X with execution error: denied, exit code: 3, stdout:").1,
            Some(3)
        );
        assert_eq!(ending("exec command rejected by user").0, Status::Refused);
        assert_eq!(ending("aborted by user after 2.0s").0, Status::Cancelled);
        assert_eq!(ending("Plan updated").0, Status::Ok);
    }
}
