//! GitHub Copilot CLI's event logs.

use std::collections::BTreeMap;

use driftgate_json::Raw;
use driftgate_model::event::{Arguments, EventKind, ToolCall, ToolResult};
use driftgate_model::fact::{Context, FactKind, Records, Response, Status, TallyOf};
use driftgate_model::{Digest, path};
use serde::{Deserialize, Serialize};

use super::{Format, call, emit_thought, emit_totals};
use crate::emitter::{Emitter, uuid_in};
use crate::json::{self, Str, leading_number, owned, text_of};
use crate::outline::Outline;
use crate::repository;

const AGENT: &str = "copilot-cli";
const NEEDED: [&str; 8] = [
    "session.start",
    "session.model_change",
    "session.shutdown",
    "user.message",
    "assistant.message",
    "tool.execution_start",
    "tool.execution_complete",
    "abort",
];

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Copilot {
    cwd: Option<String>,
    model: Option<String>,
    effort: Option<String>,
    /// The last response, to which the calls that start next belong.
    response: Option<Digest>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Line<'a> {
    #[serde(rename = "type")]
    kind: Str<'a>,
    id: Str<'a>,
    timestamp: Option<Str<'a>>,
    agent_id: Option<Str<'a>>,
    data: Data<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Data<'a> {
    session_id: Option<Str<'a>>,
    copilot_version: Option<Str<'a>>,
    context: Place<'a>,
    #[serde(alias = "selectedModel", alias = "newModel")]
    model: Option<Str<'a>>,
    reasoning_effort: Option<Str<'a>>,
    parent_tool_call_id: Option<Str<'a>>,
    source: Option<Str<'a>>,
    content: Option<Str<'a>>,
    attachments: Option<Vec<Place<'a>>>,
    output_tokens: Option<u64>,
    reasoning_text: Option<Str<'a>>,
    reasoning_opaque: Option<Raw<'a>>,
    tool_call_id: Str<'a>,
    tool_name: Str<'a>,
    arguments: Option<Raw<'a>>,
    success: Option<bool>,
    result: Option<Outcome<'a>>,
    error: Option<Outcome<'a>>,
    model_metrics: BTreeMap<String, ModelMetrics>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Place<'a> {
    cwd: Option<Str<'a>>,
    repository: Option<Str<'a>>,
    path: Option<Str<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Outcome<'a> {
    content: Option<Str<'a>>,
    message: Option<Str<'a>>,
    code: Option<Str<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ModelMetrics {
    usage: Totals,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Totals {
    input_tokens: f64,
    output_tokens: Option<f64>,
    cache_read_tokens: Option<f64>,
    cache_write_tokens: Option<f64>,
    reasoning_tokens: Option<f64>,
}

impl Format for Copilot {
    fn recognises(record: &Outline<'_>) -> bool {
        record.text("type").is_some_and(|kind| kind.contains('.') && NEEDED.contains(&kind))
            && record.has_texts(&["id", "timestamp"])
            && record.has("data")
    }

    fn read(&mut self, record: &str, out: &mut Emitter<'_>) -> serde_json::Result<()> {
        let line = json::parse_if::<Line<'_>>(record, |kind| NEEDED.contains(&kind))?;
        let Some(line) = line.filter(|it| NEEDED.contains(&&*it.kind)) else { return Ok(()) };
        let (id, data) = (Digest::of(&*line.id), &line.data);
        if &*line.kind == "session.start" || out.session().is_none() {
            self.open(&line, record, out);
        }
        out.at(line.timestamp.as_deref());
        out.thread = owned(&line.agent_id).or_else(|| owned(&data.parent_tool_call_id));
        if out.thread.is_none() {
            self.model = owned(&data.model).or(self.model.take());
            self.effort = owned(&data.reasoning_effort).or(self.effort.take());
        }
        let call_id = Digest::of(&*data.tool_call_id);
        match &*line.kind {
            "user.message" if data.source.as_deref().is_none_or(|source| source == "user") => {
                out.fact(id, FactKind::Prompt);
                for file in data.attachments.iter().flatten().filter_map(|it| it.path.as_deref()) {
                    let file = path::resolve(file, self.cwd.as_deref());
                    out.fact(id.and(&file), FactKind::Attachment(file));
                }
            }
            "assistant.message" => self.read_response(id, data, out),
            // The response lists each call too, whether or not it came to run.
            "tool.execution_start" => {
                let patch = data.arguments.filter(|it| it.get().starts_with('"')).map(text_of);
                let mut call = call(call_id, &data.tool_name, data.arguments);
                call.arguments = patch.as_deref().map_or(call.arguments, Arguments::Text);
                out.call(id, ToolCall { group: self.response, cwd: self.cwd.as_deref(), ..call });
            }
            "tool.execution_complete" => out.result(id, result(call_id, data)),
            "abort" => out.fact(id, FactKind::Interrupt),
            "session.shutdown" => read_totals(id, data, out),
            _ => {}
        }
        Ok(())
    }
}

impl Copilot {
    fn open(&mut self, line: &Line<'_>, record: &str, out: &mut Emitter<'_>) {
        let folder = out.path.and_then(|file| uuid_in(file.parent()?.file_name()?.to_str()?));
        match line.data.session_id.as_deref().or(folder) {
            Some(id) => drop(out.enter(AGENT, id)),
            None => out.enter_by_name(AGENT, record),
        }
        out.at(line.timestamp.as_deref());
        *self = Self { cwd: owned(&line.data.context.cwd), ..Self::default() };
        out.context(Context {
            cwd: self.cwd.clone(),
            repository: line.data.context.repository.as_deref().and_then(repository::of_remote),
            agent_version: owned(&line.data.copilot_version),
            records: Records { stop_hooks: false, thinking: false, ..Records::ALL },
            ..Context::default()
        });
    }

    fn read_response(&mut self, id: Digest, data: &Data<'_>, out: &mut Emitter<'_>) {
        self.response = Some(id);
        let response = Response {
            model: owned(&data.model).or_else(|| self.model.clone()),
            effort: self.effort.clone(),
            // Zero is what it logs for a provider that does not count.
            lone_output: data.output_tokens.filter(|tokens| *tokens > 0),
            shows_thoughts: true,
            ..Response::default()
        };
        out.fact(id, FactKind::Response(response));
        if data.reasoning_text.is_some() || data.reasoning_opaque.is_some() {
            emit_thought(out, id, data.reasoning_text.as_deref().unwrap_or_default(), "");
        }
        out.emit(id.and("text"), EventKind::Text(data.content.as_deref().unwrap_or_default()));
    }
}

/// A command that fails is still a success. Its exit code is on a last line in angle brackets.
fn result<'a>(call_id: Digest, data: &'a Data<'_>) -> ToolResult<'a> {
    let error = data.error.as_ref();
    let text = data.result.as_ref().and_then(|result| result.content.as_deref());
    let text = error.and_then(|error| error.message.as_deref()).or(text);
    let ending = text.and_then(|text| {
        let (output, last) = text.rsplit_once('\n').unwrap_or(("", text));
        let (_, code) = last.strip_prefix('<')?.strip_suffix('>')?.split_once("with exit code ")?;
        Some((output, leading_number(code)?))
    });
    let status = match (error.and_then(|error| error.code.as_deref()), ending) {
        (Some("rejected" | "denied"), _) => Status::Refused,
        (_, Some((_, code))) if code != 0 => Status::Failed,
        _ if data.success == Some(false) => Status::Failed,
        _ => Status::Ok,
    };
    let (output, exit_code) = ending.unzip();
    ToolResult { call_id, status, exit_code, output: output.or(text) }
}

/// Each shutdown covers its own stretch of the session. The `cost` in it counts requests, not dollars.
fn read_totals(id: Digest, shutdown: &Data<'_>, out: &mut Emitter<'_>) {
    for (model, ModelMetrics { usage }) in &shutdown.model_metrics {
        let amounts = [
            (TallyOf::AllInput, Some(usage.input_tokens)),
            (TallyOf::Output, usage.output_tokens),
            (TallyOf::CacheRead, usage.cache_read_tokens),
            (TallyOf::CacheWrite, usage.cache_write_tokens),
            (TallyOf::Reasoning, usage.reasoning_tokens),
        ];
        if usage.input_tokens > 0.0 {
            emit_totals(out, id, Some(model), amounts);
        }
    }
}
