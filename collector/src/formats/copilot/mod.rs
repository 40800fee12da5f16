//! GitHub Copilot CLI's event logs.

pub(crate) mod results;
mod totals;
mod wire;

use driftgate_model::event::{Arguments, EventKind, ToolCall};
use driftgate_model::fact::{Context, FactKind, Records, Response};
use driftgate_model::{Digest, path};
use serde::{Deserialize, Serialize};

use self::results::Results;
use self::totals::Totals;
use self::wire::{Data, Line, Tokens, UsageRecord};
use super::pending::Pending;
use super::{Format, authorship, call, emit_thought};
use crate::emitter::Emitter;
use crate::json::{self, owned, text_of};
use crate::names::uuid_in;
use crate::outline::Outline;
use crate::repository;

const AGENT: &str = "copilot-cli";
const NEEDED: [&str; 10] = [
    "session.start",
    "session.model_change",
    "session.usage_record",
    "session.shutdown",
    "system.notification",
    "user.message",
    "assistant.message",
    "tool.execution_start",
    "tool.execution_complete",
    "abort",
];
/// Prefixes of the event types that are of no use, or only repeat what is read elsewhere.
const IGNORED: [&str; 11] = [
    "session.",
    "system.",
    "hook.",
    "model.",
    "permission.",
    "skill.",
    "subagent.",
    "assistant.turn_",
    "assistant.reasoning",
    "assistant.usage",
    "tool.user_requested",
];

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Copilot {
    cwd: Option<String>,
    model: Option<String>,
    effort: Option<String>,
    /// The last response of each thread, by the digest of the thread's name.
    latest: Pending<Digest, Latest>,
    /// The newest usage records, kept because Copilot may log one twice.
    accounted: Pending<Digest, ()>,
    totals: Totals,
    results: Results,
}

/// A thread's latest response. Copilot logs a response as one or more messages, and newer versions add a usage record
/// before or after them.
#[derive(Debug, Default, Clone, Copy, Serialize, Deserialize)]
struct Latest {
    id: Digest,
    api_call: Option<Digest>,
    has_message: bool,
    has_usage: bool,
    /// Whether a tool result has arrived, so that the next message belongs to a new response.
    is_answered: bool,
    output: u64,
}

impl Latest {
    fn may_be(&self, api_call: Option<Digest>) -> bool {
        self.api_call.zip(api_call).is_none_or(|(own, other)| own == other)
    }
}

impl Format for Copilot {
    fn recognises(record: &Outline<'_>) -> bool {
        record.text("type").is_some_and(|kind| kind.contains('.') && NEEDED.contains(&kind))
            && record.has_texts(&["id", "timestamp"])
            && record.has("data")
    }

    fn read(&mut self, record: &str, out: &mut Emitter<'_>) -> serde_json::Result<()> {
        let line = json::parse_if::<Line<'_>>(record, |kind| NEEDED.contains(&kind))?;
        let Some(line) = line.filter(|it| NEEDED.contains(&&*it.kind)) else {
            match json::type_of(record) {
                Some(kind) if is_unknown_call(&kind, record) => out.unread().work(&kind),
                _ => out.skip_record(record, is_ignored),
            }
            return Ok(());
        };
        let id = Digest::of(&*line.id);
        let data = &line.data;
        if &*line.kind == "session.start" || out.session().is_none() {
            self.open(&line, record, out);
        }
        out.at(line.timestamp.as_deref());
        out.thread = owned(&line.agent_id).or_else(|| owned(&data.parent_tool_call_id));
        if out.thread.is_none() {
            self.model = owned(&data.model).or(self.model.take());
            self.effort = owned(&data.reasoning_effort).or(self.effort.take());
        }
        if line.kind.starts_with("tool.") && data.tool_call_id.is_empty() {
            out.unread().unknown_shape(&line.kind);
        }
        let thread = Digest::of(out.thread.as_deref().unwrap_or_default());
        let mut latest = self.latest.remove(&thread);
        let call_id = Digest::of(&*data.tool_call_id);
        match &*line.kind {
            "user.message" => {
                latest = None;
                self.read_prompt(id, data, out);
            }
            "assistant.message" => latest = Some(self.read_message(id, data, latest, out)),
            "session.usage_record" => latest = self.read_usage(id, data, latest, out)?,
            // Calls are read from this event. The response lists them too, but includes those that never ran.
            "tool.execution_start" => {
                self.results.read_start(call_id, data);
                let patch = data.arguments.filter(|it| it.get().starts_with('"')).map(text_of);
                let mut call = call(call_id, &data.tool_name, data.arguments);
                call.arguments = patch.as_deref().map_or(call.arguments, Arguments::Text);
                let group = latest.map(|latest| latest.id);
                out.call(id, ToolCall { group, cwd: self.cwd.as_deref(), ..call });
            }
            "tool.execution_complete" => {
                latest = latest.map(|latest| Latest { is_answered: true, ..latest });
                self.results.read_completion(id, call_id, data, out);
            }
            "system.notification" => self.results.read_notification(data, out),
            "abort" if data.reason.is_none_or(|reason| !reason.get().contains("autopilot")) => {
                out.fact(id, FactKind::Interrupt)
            }
            "session.shutdown" => self.totals.read_shutdown(id, &data.model_metrics, out),
            _ => {}
        }
        if let Some(latest) = latest {
            self.latest.insert(thread, latest);
        }
        Ok(())
    }
}

fn is_ignored(kind: &str) -> bool {
    IGNORED.iter().any(|start| kind.starts_with(start))
}

/// Whether an event of an unread type starts a tool call. Progress events differ in having no `arguments`.
fn is_unknown_call(kind: &str, record: &str) -> bool {
    let data = || Outline::of(record).ok()?.object("data");
    kind.starts_with("tool.")
        && !is_ignored(kind)
        && data().is_some_and(|data| data.has("arguments"))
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
            branch: owned(&line.data.context.branch),
            agent_version: owned(&line.data.copilot_version),
            records: Records { stop_hooks: false, thinking: false, ..Records::ALL },
            ..Context::default()
        });
    }

    fn read_prompt(&self, id: Digest, data: &Data<'_>, out: &mut Emitter<'_>) {
        if data.source.as_deref().is_some_and(|source| source != "user")
            || data.is_autopilot_continuation == Some(true)
            || !authorship::is_prompt(data.content.as_deref())
        {
            return;
        }
        out.fact(id, FactKind::Prompt);
        for file in data.attachments.iter().flatten().filter_map(|it| it.path.as_deref()) {
            let file = path::resolve(file, self.cwd.as_deref());
            out.fact(id.and(&file), FactKind::Attachment(file));
        }
    }

    fn read_message(
        &mut self,
        id: Digest,
        data: &Data<'_>,
        latest: Option<Latest>,
        out: &mut Emitter<'_>,
    ) -> Latest {
        let api_call = data.api_call_id.as_deref().map(Digest::of);
        let continues = |latest: &Latest| {
            let is_chunk = data.chunk_index.map_or(api_call.is_some(), |index| index > 0);
            latest.may_be(api_call) && !latest.is_answered && (is_chunk || !latest.has_message)
        };
        let known = latest.filter(continues).unwrap_or(Latest { id, ..Latest::default() });
        let output = known.output.max(data.output_tokens.unwrap_or(0));
        self.totals.add(u64::from(!known.has_message), output - known.output);
        let response = Response {
            model: owned(&data.model).or_else(|| self.model.clone()),
            effort: self.effort.clone(),
            response_id: api_call,
            // Copilot logs zero when the provider gives no count.
            lone_output: data.output_tokens.filter(|tokens| *tokens > 0),
            shows_thoughts: true,
            ..Response::default()
        };
        out.fact(known.id, FactKind::Response(response));
        if data.reasoning_text.is_some() || data.reasoning_opaque.is_some() {
            emit_thought(out, known.id, data.reasoning_text.as_deref().unwrap_or_default(), "");
        }
        out.emit(id.and("text"), EventKind::Text(data.content.as_deref().unwrap_or_default()));
        Latest { api_call: api_call.or(known.api_call), has_message: true, output, ..known }
    }

    /// Emits a usage record, and returns the thread's latest response. A housekeeping call never becomes the
    /// latest.
    fn read_usage(
        &mut self,
        id: Digest,
        data: &Data<'_>,
        latest: Option<Latest>,
        out: &mut Emitter<'_>,
    ) -> serde_json::Result<Option<Latest>> {
        let Some(usage) = data.usage else { return Ok(latest) };
        let record: UsageRecord<'_> = serde_json::from_str(usage.get())?;
        let tokens: Tokens = serde_json::from_str(usage.get())?;
        let entry = record.accounting.map(|_| Digest::of(usage.get()));
        if entry.is_some_and(|entry| self.accounted.insert(entry, ()).is_some()) {
            return Ok(latest);
        }
        let api_call = record.api_call_id.as_deref().map(Digest::of);
        let upkeep = record.interaction_type.as_deref().is_some_and(|kind| {
            ["compaction", "background", "sampling"].iter().any(|word| kind.contains(word))
        });
        let known = latest
            .filter(|latest| !upkeep && !latest.has_usage && latest.may_be(api_call))
            .unwrap_or(Latest { id, api_call, ..Latest::default() });
        let response = Response {
            model: owned(&record.model).or_else(|| self.model.clone()),
            effort: self.effort.clone(),
            usage: Some(tokens.into()),
            response_id: api_call,
            upkeep,
            ..Response::default()
        };
        out.fact(known.id, FactKind::Response(response));
        Ok(if upkeep { latest } else { Some(Latest { has_usage: true, ..known }) })
    }
}
