//! mini-swe-agent's `.traj.json` files, of versions 1 and 2. Its only tool is the shell.

use std::collections::VecDeque;

use driftgate_model::event::{Arguments, EventKind, ToolCall, ToolResult};
use driftgate_model::fact::{Context, FactKind, Mode, Records, Response, Status, TallyOf, Usage};
use driftgate_model::{Digest, Time};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Format, call, emit_thought, emit_totals};
use crate::emitter::Emitter;
use crate::json::{Content, Raw, Str, TextBlock, leading_number, number};
use crate::names::bounded;
use crate::outline::Outline;

pub(super) const AGENT: &str = "mini-swe-agent";

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct MiniSweAgent;

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct TrajectoryFile<'a> {
    info: Value,
    messages: Vec<Message<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Message<'a> {
    role: Str<'a>,
    content: Content<TextBlock<'a>>,
    reasoning_content: Option<Str<'a>>,
    #[serde(deserialize_with = "number")]
    timestamp: Option<f64>,
    /// Set for OpenAI's Responses API, whose response is stored as the message itself.
    usage: Option<Value>,
    extra: Option<Extra<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Extra<'a> {
    actions: Option<Vec<Action<'a>>>,
    response: Option<Raw<'a>>,
    #[serde(deserialize_with = "number")]
    cost: Option<f64>,
    #[serde(deserialize_with = "number")]
    timestamp: Option<f64>,
    #[serde(deserialize_with = "number")]
    returncode: Option<i64>,
    raw_output: Option<Str<'a>>,
    exception_info: Option<Str<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Action<'a> {
    command: Str<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reply {
    usage: Value,
}

impl Format for MiniSweAgent {
    fn recognises(record: &Outline<'_>) -> bool {
        record.text("trajectory_format").is_some_and(|name| name.starts_with("mini-swe-agent"))
    }

    fn read(&mut self, record: &str, out: &mut Emitter<'_>) -> serde_json::Result<()> {
        let TrajectoryFile { info, messages } = serde_json::from_str(record)?;
        let id = id(&messages);
        out.enter(AGENT, &id.to_string());
        let opening = messages.iter().find_map(Message::time);
        out.restart(opening, 0);
        out.date_by_file();
        let text = |pointer| info.pointer(pointer)?.as_str().filter(|text| !text.is_empty());
        let cwd = text("/config/environment/cwd");
        let model = text("/config/model/model_name");
        out.context(Context {
            cwd: cwd.map(str::to_owned),
            agent_version: text("/mini_version").map(|version| bounded(version).to_owned()),
            mode: text("/config/agent/mode").is_none().then_some(Mode::Unattended),
            records: Records {
                prompts: true,
                messages: true,
                undated: opening.is_none(),
                ..Records::default()
            },
            ..Context::default()
        });
        out.fact(id, FactKind::Prompt);

        let shows_thoughts = messages.iter().any(|message| message.reasoning_content.is_some());
        let mut waiting = VecDeque::new();
        for (index, message) in (0..).zip(&messages) {
            let id = id.and_number(index);
            let extra = message.extra.as_ref();
            out.at_time(message.time());
            let is_answer =
                &*message.role == "assistant" || extra.is_some_and(|it| it.actions.is_some());
            // A response that the agent could not parse is stored, with its cost, on the message that reports the
            // error.
            if is_answer || extra.is_some_and(|it| it.response.is_some()) {
                let response = Response {
                    model: model.map(|model| bounded(model).to_owned()),
                    usage: message.usage(),
                    cost_usd: extra.and_then(|it| it.cost).filter(|cost| *cost > 0.0),
                    shows_thoughts,
                    ..Response::default()
                };
                out.fact(id, FactKind::Response(response));
            }
            if is_answer {
                waiting = read_answer(id, message, cwd, out);
            } else if let Some(call_id) = waiting.pop_front() {
                read_result(call_id, message, out);
            }
        }
        let cost = info["model_stats"]["instance_cost"].as_f64().filter(|cost| *cost > 0.0);
        emit_totals(out, id, model, [(TallyOf::CostUsd, cost)]);
        Ok(())
    }
}

/// Makes a session id from the first messages. The file has no id and is rewritten after each step, but these
/// stay the same.
fn id(messages: &[Message<'_>]) -> Digest {
    messages.iter().take(3).fold(Digest::default(), |id, message| {
        id.and(&*message.content.text()).and_number(message.time().unwrap_or_default().0 as u64)
    })
}

pub(super) fn id_of(record: &str) -> Option<Digest> {
    serde_json::from_str::<TrajectoryFile<'_>>(record).ok().map(|run| id(&run.messages))
}

/// Emits the model's answer and its commands, and returns the ids of those calls.
fn read_answer(
    id: Digest,
    message: &Message<'_>,
    cwd: Option<&str>,
    out: &mut Emitter<'_>,
) -> VecDeque<Digest> {
    if let Some(thought) = message.reasoning_content.as_deref().filter(|text| !text.is_empty()) {
        emit_thought(out, id, thought, "");
    }
    let text = message.content.text();
    out.emit(id.and("text"), EventKind::Text(&text));
    let commands: Vec<&str> = match message.extra.as_ref().and_then(|it| it.actions.as_ref()) {
        Some(actions) => actions.iter().map(|action| &*action.command).collect(),
        // Version 1 runs a command only if the answer has exactly one `bash` code block.
        None => match text.split("```bash").collect::<Vec<_>>()[..] {
            [_, block] => block.split_once("\n```").map(|it| it.0.trim()).into_iter().collect(),
            _ => Vec::new(),
        },
    };
    let emit = |(index, command): (u64, &str)| {
        let call_id = id.and_number(index);
        let json = json!({"command": command}).to_string();
        let arguments = Arguments::Json(&json);
        out.call(
            call_id,
            ToolCall { group: Some(id), arguments, cwd, ..call(call_id, "bash", None) },
        );
        call_id
    };
    (0..).zip(commands).map(emit).collect()
}

fn read_result(call_id: Digest, message: &Message<'_>, out: &mut Emitter<'_>) {
    let extra = message.extra.as_ref();
    let text = message.content.text();
    let written = || leading_number(text.trim_start().strip_prefix("<returncode>")?);
    let exit_code = extra.and_then(|it| it.returncode).map(|code| code as i32).or_else(written);
    let status = match (exit_code, extra.and_then(|it| it.exception_info.as_deref())) {
        (_, Some("action was not executed")) => Status::Cancelled,
        (Some(0), _) => Status::Ok,
        (Some(_), _) => Status::Failed,
        _ if text.contains("timed out and has been killed") => Status::Failed,
        _ => return,
    };
    let enclosed = || Some(text.split_once("<output>")?.1.rsplit_once("</output>")?.0.trim());
    let output = extra.and_then(|it| it.raw_output.as_deref()).or_else(enclosed).unwrap_or(&text);
    out.result(call_id, ToolResult { call_id, status, exit_code, output: Some(output) });
}

impl Message<'_> {
    fn time(&self) -> Option<Time> {
        let seconds = self.timestamp.or_else(|| self.extra.as_ref()?.timestamp)?;
        Some(Time((seconds * 1000.0) as i64))
    }

    /// The usage that LiteLLM reports, whose input includes cached tokens and whose output includes reasoning.
    fn usage(&self) -> Option<Usage> {
        let reply = self.extra.as_ref().and_then(|it| it.response);
        let reply = reply.and_then(Raw::parse::<Reply>);
        let usage = reply.as_ref().map(|reply| &reply.usage).or(self.usage.as_ref())?;
        let count = |names: &[&str]| names.iter().find_map(|name| usage.pointer(name)?.as_u64());
        let cached =
            ["/prompt_tokens_details/cached_tokens", "/input_tokens_details/cached_tokens"];
        let cache_read = count(&cached).unwrap_or(0);
        let cache_write = count(&["/cache_creation_input_tokens"]).unwrap_or(0);
        let all_input = count(&["/prompt_tokens", "/input_tokens"])?;
        Some(Usage {
            input: all_input.saturating_sub(cache_read).saturating_sub(cache_write),
            cache_read,
            cache_write,
            output: count(&["/completion_tokens", "/output_tokens"])?,
            reasoning: count(&[
                "/completion_tokens_details/reasoning_tokens",
                "/output_tokens_details/reasoning_tokens",
            ]),
            ..Usage::default()
        })
    }
}
