//! Reads how a code-mode script's commands ended, for the versions that log no item for each command.
//!
//! The log then holds only what the script chose to print: a command's whole result, its exit code, or neither.

use std::sync::LazyLock;

use driftgate_model::Digest;
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::json::{self, leading_number, number};

/// What a script's source says that it does.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct Script {
    pub call_id: Digest,
    /// How many of the script's commands have not yet shown an exit code.
    pub commands: usize,
    /// The number of the process that the script polls.
    pub polled: Option<i32>,
    /// Whether the source mentions `exit_code`, and so may print exit codes in its own format, such as `EXIT=1`.
    mentions_exit_code: bool,
}

/// What a script printed of one command.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Printed {
    pub exit_code: Option<i32>,
    /// The process number, if the command is still running.
    pub process: Option<i32>,
    pub output: Option<String>,
}

impl Script {
    pub fn new(call_id: Digest, source: &str) -> Self {
        let polled = source.split_once("tools.write_stdin(").and_then(|(_, arguments)| {
            let (_, value) = arguments.split_once("session_id")?;
            leading_number(value.trim_start_matches(['"', ':', ' ']))
        });
        let commands = ["tools.exec_command(", "tools.shell_command(", "tools.shell("]
            .iter()
            .map(|call| source.matches(call).count())
            .sum();
        Self { call_id, commands, polled, mentions_exit_code: source.contains("exit_code") }
    }

    /// The command results in a script's output. Only whole lines count, because a command may print similar text.
    pub fn printed(&self, output: &str) -> Vec<Printed> {
        static EXIT_CODE: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = r"(?i)^\W{0,4}exit(?:[_ ]?code)?[=: ]+(-?\d+)\W{0,4}$";
            Regex::new(pattern).expect("the pattern is valid")
        });
        let in_words = |line: &str| {
            let exit_code = leading_number(EXIT_CODE.captures(line)?.get(1)?.as_str());
            Some(Printed { exit_code, ..Printed::default() }).filter(|_| self.mentions_exit_code)
        };
        let of_line = |line: &str| match self.results(line) {
            results if results.is_empty() => in_words(line).into_iter().collect(),
            results => results,
        };
        match self.results(output) {
            results if results.is_empty() => output.lines().flat_map(of_line).collect(),
            results => results,
        }
    }

    /// Parses JSON that holds one command result, or a list of them.
    fn results(&self, json: &str) -> Vec<Printed> {
        #[derive(Deserialize)]
        struct Reply {
            #[serde(default, deserialize_with = "number")]
            wall_time_seconds: Option<f64>,
            #[serde(default, deserialize_with = "number")]
            exit_code: Option<i64>,
            #[serde(default, deserialize_with = "number")]
            session_id: Option<i32>,
            output: Option<String>,
        }
        let replies: Vec<Reply> = match json.as_bytes().first() {
            Some(b'{') => json::embedded(json).into_iter().collect(),
            Some(b'[') => json::embedded(json).unwrap_or_default(),
            _ => Vec::new(),
        };
        let is_result = |reply: &Reply| {
            reply.wall_time_seconds.is_some()
                || (reply.exit_code.is_some()
                    && (self.mentions_exit_code || reply.output.is_some()))
        };
        let printed = |reply: Reply| Printed {
            exit_code: reply.exit_code.map(|code| code as i32),
            process: reply.session_id.filter(|_| reply.exit_code.is_none()),
            output: reply.output,
        };
        replies.into_iter().filter(is_result).map(printed).collect()
    }
}
