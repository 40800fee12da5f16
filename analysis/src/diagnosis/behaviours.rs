//! Counts the things that a session did, which are the candidates for explaining a move in a metric.

use std::collections::BTreeMap;

use driftgate_model::fact::{Check, ToolClass};
use driftgate_model::finding::Facet;

use super::advice::predicate;
use crate::trajectory::{ToolCall, Trajectory};
use crate::work::relative;

/// Which of a session's calls a behaviour is counted among.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Among {
    /// All calls.
    All,
    /// Calls that failed.
    Failed,
    /// Calls that repeat a failed call.
    Retries,
    /// Calls that edit a file which the agent has not read.
    UnreadEdits,
    /// Calls that repeat an earlier call, with the same result.
    Redundant,
}

impl Among {
    /// The calls that a metric counts.
    pub fn of_metric(metric: &str) -> Self {
        match metric {
            "error_rate" | "tool_errors" | "error_cascades" | "ended_on_failure"
            | "late_failure" | "failed_test_runs" => Self::Failed,
            "retry_rate" | "retries" => Self::Retries,
            "read_before_edit" => Self::UnreadEdits,
            "redundant_calls" | "late_repeat" => Self::Redundant,
            _ => Self::All,
        }
    }

    fn noun(self) -> &'static str {
        match self {
            Self::All => "calls",
            Self::Failed => "failed calls",
            Self::Retries => "retries",
            Self::UnreadEdits => "unread edits",
            Self::Redundant => "redundant calls",
        }
    }
}

/// One kind of thing that an agent does, such as failed calls of one program.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Behaviour {
    /// Which calls it is counted among.
    pub among: Among,
    /// What those calls have in common.
    pub facet: Facet,
    /// The tool, program, file or sequence.
    pub name: String,
    /// The behaviour in words, such as "failed calls of `cargo`".
    pub description: String,
}

/// How often one session showed each behaviour.
#[derive(Debug, Clone)]
pub struct Behaviours {
    /// The session's id.
    pub session: String,
    /// How many tool calls the session made.
    pub calls: usize,
    /// How many times each behaviour occurred.
    pub counts: BTreeMap<Behaviour, usize>,
}

impl Behaviours {
    /// Counts the behaviours in one session.
    pub fn of(session: &str, trajectory: &Trajectory) -> Self {
        let mut counts = BTreeMap::new();
        let mut count = |among, facet, name: &str, description: String| {
            let behaviour = Behaviour { among, facet, name: name.to_owned(), description };
            *counts.entry(behaviour).or_default() += 1;
        };
        let folder = trajectory.folder();
        for tool in trajectory.tool_calls() {
            let failure = tool.failure();
            let touched = tool.call.effects.touches.iter().find_map(|touch| touch.path.as_deref());
            let file = tool.unread.first().map(String::as_str).or(touched);
            let file = file.and_then(|file| relative(file, folder.as_deref()));
            let program = failure.and_then(|cause| cause.program).or(tool.program());
            let groups = [
                (Among::All, true),
                (Among::Failed, failure.is_some()),
                (Among::Retries, tool.retry),
                (Among::UnreadEdits, !tool.unread.is_empty()),
                (Among::Redundant, tool.redundant),
            ];
            for (among, _) in groups.into_iter().filter(|(_, is_in)| *is_in) {
                let facets = [
                    (Facet::Tool, "of", Some(&*tool.call.tool)),
                    (Facet::Program, "of", program),
                    (Facet::File, "on", file),
                ];
                for (facet, word, name) in facets {
                    if let Some(name) = name {
                        count(among, facet, name, format!("{} {word} `{name}`", among.noun()));
                    }
                }
            }
            if let Some(cause) = failure {
                let name = cause.program.unwrap_or(cause.tool);
                let description = format!("`{name}` {} ({})", predicate(cause), cause.fault.kind());
                count(Among::Failed, Facet::Failure, name, description);
            }
        }
        let actions: Vec<&str> =
            trajectory.main_thread().filter_map(|it| it.tool_call()).map(action).collect();
        for sequence in actions.windows(2).chain(actions.windows(3)) {
            let name = sequence.join(" → ");
            count(Among::All, Facet::Sequence, &name, format!("the sequence {name}"));
        }
        Self { session: session.to_owned(), calls: trajectory.tool_calls().count(), counts }
    }
}

/// What a call does, in one word.
fn action(tool: &ToolCall) -> &'static str {
    let effects = &tool.call.effects;
    match tool.call.class {
        _ if tool.failure().is_some() => "failure",
        _ if tool.check() == Some(Check::Tests) => "test",
        _ if tool.edits().next().is_some() => "edit",
        _ if effects.runs => "command",
        _ if !effects.touches.is_empty() => "read",
        _ if effects.searches > 0 => "search",
        ToolClass::Shell | ToolClass::Script => "command",
        ToolClass::Delegate => "delegate",
        ToolClass::Web => "web",
        ToolClass::Poll => "wait",
        _ => "other",
    }
}
