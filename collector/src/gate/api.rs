//! Reads a request to `POST /api/v1/gate`.

use driftgate_analysis::entries::Entries;
use driftgate_model::event::{Arguments, ToolResult};
use driftgate_model::fact::{CallResult, FactKind, Response, Status, Usage};
use driftgate_model::{Digest, Labels, SessionKey, Time, path};
use jiff::Timestamp;
use serde::Deserialize;

use super::envelope::{Emit, Envelope, Error};
use super::writer::Writer;
use crate::json::{Raw, Str, text_of};
use crate::names::bounded;

const MAX_LABELS: usize = 32;

/// The body of a request, or one line of a file of them.
#[derive(Deserialize)]
pub(crate) struct Request<'a> {
    #[serde(borrow)]
    session_id: Str<'a>,
    agent: Option<Str<'a>>,
    project: Option<Str<'a>>,
    labels: Option<Entries<String, String>>,
    event: Event<'a>,
}

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(borrow, rename = "type")]
    kind: Str<'a>,
    time: Option<Str<'a>>,
    subagent_id: Option<Str<'a>>,
    interactive: Option<bool>,
    call_id: Option<Raw<'a>>,
    text: Option<Str<'a>>,
    tool: Option<Str<'a>>,
    arguments: Option<Raw<'a>>,
    output: Option<Raw<'a>>,
    output_digest: Option<Raw<'a>>,
    error: Option<Raw<'a>>,
    #[serde(default, deserialize_with = "crate::json::number")]
    exit_code: Option<i32>,
    model: Option<Str<'a>>,
    #[serde(default, deserialize_with = "crate::json::number")]
    cost_usd: Option<f64>,
    #[serde(default, deserialize_with = "crate::json::number")]
    input_tokens: Option<u64>,
    #[serde(default, deserialize_with = "crate::json::number")]
    output_tokens: Option<u64>,
    #[serde(default, deserialize_with = "crate::json::number")]
    cache_read_tokens: Option<u64>,
    #[serde(default, deserialize_with = "crate::json::number")]
    cache_write_tokens: Option<u64>,
    #[serde(default, deserialize_with = "crate::json::number")]
    reasoning_tokens: Option<u64>,
}

impl Request<'_> {
    pub fn session(&self) -> SessionKey {
        let agent = self.agent.as_deref().filter(|agent| !agent.is_empty()).unwrap_or("custom");
        SessionKey::new(bounded(agent), bounded(&self.session_id))
    }

    pub fn is_undated(&self) -> bool {
        self.event.time.is_none()
    }

    /// Identifies the request by its session, type, time, tool and call id, whatever its whitespace.
    pub fn digest(&self) -> Digest {
        let event = &self.event;
        let id = event.call_id.map(Raw::get);
        let parts = [Some(&*event.kind), event.time.as_deref(), event.tool.as_deref(), id];
        parts.iter().fold(Digest::of(&*self.session_id), |all, part| all.and(part.unwrap_or("")))
    }

    /// Emits the request's event. For a request in a file, `logged` gives the time and the id to use
    /// if the event has none of its own.
    pub fn read(
        self,
        now: Timestamp,
        logged: Option<(Time, Digest)>,
        emit: Emit<'_>,
    ) -> Result<Envelope, Error> {
        let session = self.session();
        let mut out = Writer::new(&session.agent, &session.id, now, emit)?;
        if let Some((time, id)) = logged {
            out.time = time;
            out.message_id = id;
        }
        read(self, now.into(), out)
    }
}

fn read(request: Request<'_>, now: Time, mut out: Writer<'_>) -> Result<Envelope, Error> {
    let Request { project, labels, event, .. } = request;
    match project.as_deref().filter(|project| !project.is_empty()) {
        Some(folder) if path::is_absolute(&path::resolve(folder, None)) => {
            out.envelope.context.cwd = Some(path::bounded(folder).to_owned())
        }
        name => out.envelope.project = name.map(|name| bounded(name).to_owned()),
    }
    let labels: Labels = labels.into_iter().flat_map(|labels| labels.list).collect();
    let labels = labels.iter().filter(|(key, value)| !key.is_empty() && !value.is_empty());
    out.envelope.labels = labels
        .take(MAX_LABELS)
        .map(|(key, value)| (bounded(key).to_owned(), bounded(value).to_owned()))
        .collect();
    out.set_subagent(event.subagent_id.as_deref());
    out.set_interactive(event.interactive);
    if let Some(time) = &event.time {
        let time = Time::parse(time)
            .ok_or_else(|| Error::new("`time` must be RFC 3339, such as 2026-03-01T14:00:00Z"))?;
        if time.is_far_after(now) {
            return Err(Error::new("`time` is more than a day in the future"));
        }
        out.time = time;
        out.response_id = Digest(time.0 as u64);
    }
    let id = event.call_id.map(text_of);
    let id = id.as_deref().filter(|id| !id.is_empty());
    let call_id = Writer::call_id(id, "", None);
    match &*event.kind {
        "prompt" => out.prompt(event.time.as_deref().map(Digest::of)),
        "session_end" => out.end(),
        "stop" => {
            let text = event.text.as_deref().ok_or_else(|| Error::new("a stop needs `text`"))?;
            out.envelope.last_words = out.envelope.subagent.is_none().then(|| text.to_owned());
            out.last_message(text);
        }
        "model_call" => out.fact(
            id.map_or(out.message_id, Digest::of).and("response"),
            FactKind::Response(response(&event)?),
        ),
        "tool_call" => {
            let tool =
                event.tool.as_deref().ok_or_else(|| Error::new("a tool_call needs `tool`"))?;
            // The arguments may be JSON inside a string, as models write them.
            let written = event.arguments.map(text_of);
            let arguments = match written.as_deref() {
                Some(json) if json.trim_start().starts_with('{') => Arguments::Json(json),
                Some(text) => Arguments::Text(text),
                None => Arguments::Hidden,
            };
            out.call(id, tool, arguments, call_id);
        }
        "tool_result" => read_result(&event, call_id, &mut out),
        _ => {
            return Err(Error::new(
                "`type` must be prompt, model_call, tool_call, tool_result, stop or session_end",
            ));
        }
    }
    Ok(out.envelope)
}

fn response(event: &Event<'_>) -> Result<Response, Error> {
    if event.cost_usd.is_some_and(|cost| cost < 0.0) {
        return Err(Error::new("`cost_usd` is negative"));
    }
    let usage = event.input_tokens.or(event.output_tokens).map(|_| Usage {
        input: event.input_tokens.unwrap_or(0),
        output: event.output_tokens.unwrap_or(0),
        cache_read: event.cache_read_tokens.unwrap_or(0),
        cache_write: event.cache_write_tokens.unwrap_or(0),
        reasoning: event.reasoning_tokens,
        lacks_input: event.input_tokens.is_none(),
        lacks_output: event.output_tokens.is_none(),
        ..Usage::default()
    });
    let model = event.model.as_deref().map(|model| bounded(model).to_owned());
    Ok(Response { model, usage, cost_usd: event.cost_usd, ..Response::default() })
}

fn read_result(event: &Event<'_>, call_id: Digest, out: &mut Writer<'_>) {
    let error = event.error.filter(|error| !matches!(error.get(), "false" | "\"\"" | "0"));
    let has_failed = error.is_some() || event.exit_code.is_some_and(|code| code != 0);
    let status = if has_failed { Status::Failed } else { Status::Ok };
    let exit_code = event.exit_code;
    if let (Some(digest), None) = (event.output_digest, event.output) {
        let result = CallResult {
            exit_code,
            output: Some(Digest::of(digest.get())),
            ..CallResult::bare(call_id, status)
        };
        return out.fact(out.message_id, FactKind::Result(result));
    }
    let output = event.output.or(error.filter(|error| error.get() != "true")).map(text_of);
    out.result(ToolResult { call_id, status, exit_code, output: output.as_deref() });
}
