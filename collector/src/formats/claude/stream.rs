//! What `claude -p` prints with `--output-format stream-json` or `json`.

use std::collections::BTreeMap;

use driftgate_model::Digest;
use driftgate_model::batch::Source;
use driftgate_model::fact::{Context, Mode, Records, TallyOf};
use serde::{Deserialize, Serialize};

use super::wire::Line;
use super::{AGENT, ClaudeCode};
use crate::emitter::Emitter;
use crate::formats::{Format, emit_totals};
use crate::json::{self, Str, number, owned};
use crate::outline::Outline;

/// The types of line that are of no use, or only repeat what is read elsewhere.
const IGNORED: [&str; 6] = [
    "system",
    "stream_event",
    "rate_limit_event",
    "tool_progress",
    "control_request",
    "control_response",
];

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct ClaudeStream {
    messages: ClaudeCode,
    cwd: Option<String>,
    version: Option<String>,
    model: Option<String>,
    is_described: bool,
}

/// The fields of a stream line that are read here. The rest is parsed as a transcript's [`Line`].
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Head<'a> {
    #[serde(rename = "type")]
    kind: Str<'a>,
    subtype: Option<Str<'a>>,
    session_id: Option<Str<'a>>,
    timestamp: Option<Str<'a>>,
    parent_tool_use_id: Option<Str<'a>>,
    agent_id: Option<Str<'a>>,
    cwd: Option<Str<'a>>,
    model: Option<Str<'a>>,
    claude_code_version: Option<Str<'a>>,
    #[serde(deserialize_with = "number")]
    total_cost_usd: Option<f64>,
    usage: Option<Total>,
    #[serde(rename = "modelUsage")]
    model_usage: BTreeMap<String, Total>,
}

#[derive(Default, Clone, Copy, Deserialize)]
struct Total {
    #[serde(default, alias = "inputTokens", deserialize_with = "number")]
    input_tokens: Option<f64>,
    #[serde(default, alias = "outputTokens", deserialize_with = "number")]
    output_tokens: Option<f64>,
    #[serde(default, alias = "cacheReadInputTokens", deserialize_with = "number")]
    cache_read_input_tokens: Option<f64>,
    #[serde(default, alias = "cacheCreationInputTokens", deserialize_with = "number")]
    cache_creation_input_tokens: Option<f64>,
    #[serde(default, rename = "costUSD", deserialize_with = "number")]
    cost_usd: Option<f64>,
}

impl Format for ClaudeStream {
    fn recognises(record: &Outline<'_>) -> bool {
        record.has_texts(&["session_id"])
            && match record.text("type") {
                // Other agents copy this format, but leave out `output_style`.
                Some("system") => record.has_texts(&["subtype"]) && record.has("output_style"),
                Some("assistant" | "user") => record.has("parent_tool_use_id"),
                Some("result") => record.has("total_cost_usd"),
                _ => false,
            }
    }

    fn source(&self) -> Source {
        Source::Stream
    }

    fn read(&mut self, record: &str, out: &mut Emitter<'_>) -> serde_json::Result<()> {
        let is_needed = |kind: &str| matches!(kind, "assistant" | "user" | "result");
        let head = json::parse_if::<Head<'_>>(record, is_needed)?;
        if head.as_ref().is_none_or(|head| !is_needed(&head.kind)) {
            out.skip_record(record, |kind| IGNORED.contains(&kind));
        }
        let Some(head) = head else { return Ok(()) };
        if head.session_id.as_deref().is_some_and(|id| !id.is_empty() && out.enter(AGENT, id)) {
            *self = Self::default();
        }
        if head.subtype.as_deref() == Some("init") {
            self.cwd = owned(&head.cwd);
            self.version = owned(&head.claude_code_version);
            self.model = owned(&head.model);
        }
        if !is_needed(&head.kind) {
            return Ok(());
        }
        out.at(head.timestamp.as_deref());
        out.date_by_file();
        self.describe(head.timestamp.is_none(), out);
        if &*head.kind == "result" {
            self.read_totals(&head, out);
            return Ok(());
        }
        out.thread = owned(&head.parent_tool_use_id).map(|id| owned(&head.agent_id).unwrap_or(id));
        let line: Line<'_> = serde_json::from_str(record)?;
        if let Some(message) = line.message.as_ref().filter(|_| out.thread.is_none()) {
            self.model =
                owned(&message.model).filter(|it| it != "<synthetic>").or(self.model.take());
        }
        self.messages.read_line(&line, self.cwd.as_deref(), out)
    }
}

impl ClaudeStream {
    /// Emits the session's context once. This waits for the first message, as earlier lines have no time.
    fn describe(&mut self, undated: bool, out: &mut Emitter<'_>) {
        if !std::mem::replace(&mut self.is_described, true) {
            out.context(Context {
                cwd: self.cwd.clone(),
                agent_version: self.version.clone(),
                mode: Some(Mode::Unattended),
                records: Records { prompts: false, undated, ..Records::ALL },
                ..Context::default()
            });
        }
    }

    /// Emits the closing totals. They are needed because a message's own output count is a placeholder, and
    /// only the totals by model include subagents.
    fn read_totals(&self, result: &Head<'_>, out: &mut Emitter<'_>) {
        let of_main = result.usage.filter(|_| result.model_usage.is_empty()).map(|usage| {
            (self.model.as_deref(), Total { cost_usd: result.total_cost_usd, ..usage })
        });
        let by_model = result.model_usage.iter().map(|(model, total)| (Some(&**model), *total));
        for (model, total) in by_model.chain(of_main) {
            let amounts = [
                (TallyOf::Input, total.input_tokens),
                (TallyOf::Output, total.output_tokens),
                (TallyOf::CacheRead, total.cache_read_input_tokens),
                (TallyOf::CacheWrite, total.cache_creation_input_tokens),
                (TallyOf::CostUsd, total.cost_usd),
            ];
            emit_totals(out, Digest::of("result"), model, amounts);
        }
    }
}
