//! Gemini CLI's sessions: one JSON document, or JSON Lines in which a message is written again whenever it changes.

mod project;
mod wire;

use driftgate_model::event::{EventKind, ToolCall, ToolResult};
use driftgate_model::fact::{Context, FactKind, Records, Response, Status, Usage};
use driftgate_model::{Digest, path};
use serde::{Deserialize, Serialize};

pub(super) use self::wire::Answer;
pub(crate) use self::wire::Tokens;
use self::wire::{Call, Entry, Message};
use super::{Format, authorship, call, emit_thought};
use crate::emitter::Emitter;
use crate::json::{leading_number, owned, text_of};
use crate::names::uuid_in;
use crate::outline::Outline;

const AGENT: &str = "gemini-cli";
const RECORDS: Records = Records { stop_hooks: false, ..Records::ALL };

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Gemini {
    cwd: Option<String>,
    project_hash: Option<String>,
    /// The session's own id, where it is a subagent of another.
    subagent: Option<String>,
}

impl Format for Gemini {
    fn recognises(record: &Outline<'_>) -> bool {
        record.has_texts(&["sessionId", "projectHash", "startTime"])
            || (record.text("type") == Some("gemini") && record.has_texts(&["id", "timestamp"]))
    }

    fn read(&mut self, text: &str, out: &mut Emitter<'_>) -> serde_json::Result<()> {
        let mut record: Entry<'_> = serde_json::from_str(text)?;
        if record.id.is_some() {
            record.messages.push(serde_json::from_str(text)?);
        }
        let is_opening = record.project_hash.is_some() || out.session().is_none();
        match record.session_id.as_deref().filter(|_| is_opening) {
            Some(id) => self.read_header(id, &record, out),
            None if is_opening => {
                out.enter_by_name(AGENT, text);
                out.at(record.messages.first().and_then(|first| first.timestamp.as_deref()));
            }
            None => {}
        }
        out.thread.clone_from(&self.subagent);
        let was_unplaced = self.cwd.is_none();
        if let Some(hash) = self.project_hash.as_deref().filter(|_| was_unplaced) {
            self.cwd = project::by_hash(hash, text);
        }
        if is_opening || (was_unplaced && self.cwd.is_some()) {
            out.context(Context { cwd: self.cwd.clone(), records: RECORDS, ..Context::default() });
        }
        if let Some(target) = record.rewind_to.as_deref().map(Digest::of) {
            out.fact(target.and("rewind"), FactKind::Rewind(Some(target)));
        }
        let replacements = record.set.iter().flat_map(|set| &set.messages);
        record.messages.iter().chain(replacements).for_each(|it| self.read_message(it, out));
        Ok(())
    }
}

impl Gemini {
    fn read_header(&mut self, id: &str, header: &Entry<'_>, out: &mut Emitter<'_>) {
        out.enter(AGENT, id);
        out.opened_at(header.start_time.as_deref());
        let folder = out.path.and_then(|file| file.parent()?.file_name()?.to_str());
        let is_subagent = header.kind.as_deref() == Some("subagent");
        let parent =
            folder.filter(|name| is_subagent && *name != id && uuid_in(name) == Some(name));
        *self = Self {
            cwd: out.path.and_then(project::beside),
            project_hash: owned(&header.project_hash),
            subagent: parent.map(|_| id.to_owned()),
        };
        if let Some(parent) = parent {
            out.part_of(parent);
        }
    }

    fn read_message(&self, message: &Message<'_>, out: &mut Emitter<'_>) {
        let id = Digest::of(&*message.id);
        out.at(message.timestamp.as_deref());
        match &*message.kind {
            "user" => self.read_user(id, message, out),
            "gemini" => self.read_response(id, message, out),
            "info" if message.content.text().trim() == "Request cancelled." => {
                out.fact(id, FactKind::Interrupt)
            }
            kind if message.tokens.is_some() || message.tool_calls.is_some() => {
                out.unread().work(kind)
            }
            "info" | "warning" | "error" => {}
            kind => out.unread().other(kind),
        }
    }

    fn read_user(&self, id: Digest, message: &Message<'_>, out: &mut Emitter<'_>) {
        // Gemini CLI nudges the model with messages of its own that start with `System: `.
        let is_typed = |text: &str| authorship::is_typed(text) && !text.starts_with("System: ");
        let has_results = message.content.0.iter().any(|part| part.function_response.is_some());
        if has_results || !message.content.texts().any(is_typed) {
            return;
        }
        // A rewind names the first message to drop, so the id goes on a marker just before the prompt, which a rewind
        // to that id keeps.
        out.node = Some(id);
        out.fact(id.and("before"), FactKind::Marker);
        out.node = Some(id.and("after"));
        out.fact(id, FactKind::Prompt);
        for text in message.content.texts() {
            let heading = text.trim().strip_prefix("Content from @");
            let file =
                heading.and_then(|rest| rest.strip_suffix(':')).filter(|it| !it.contains('\n'));
            if let Some(file) = file.map(|file| path::resolve(file, self.cwd.as_deref())) {
                out.fact(id.and(&file), FactKind::Attachment(file));
            }
        }
    }

    fn read_response(&self, id: Digest, message: &Message<'_>, out: &mut Emitter<'_>) {
        let text = message.content.text();
        let usage = message
            .tokens
            .map(Usage::from)
            .filter(|usage| usage.all_input() > 0 || (usage.lacks_input && usage.output > 0));
        // Gemini CLI makes up messages for calls that it could not add to their response, and for a response that was
        // cut short. Those do not count as responses.
        if usage.is_some() || (message.model.is_some() && !text.is_empty()) {
            let response = Response {
                model: owned(&message.model),
                usage,
                shows_thoughts: true,
                ..Response::default()
            };
            out.fact(id, FactKind::Response(response));
        }
        for thought in message.thoughts.iter().flatten() {
            emit_thought(out, id, &thought.description, "");
        }
        if !text.is_empty() {
            out.emit(id.and(&*text), EventKind::Text(&text));
        }
        let calls = || message.tool_calls.iter().flatten().map(|it| (id.and(&*it.id), it));
        for (own_id, made) in calls() {
            let call = call(Digest::of(&*made.id), &made.name, made.args);
            out.call(own_id, ToolCall { group: Some(id), cwd: self.cwd.as_deref(), ..call });
        }
        calls().for_each(|(own_id, made)| read_result(own_id, made, out));
    }
}

fn read_result(id: Digest, call: &Call<'_>, out: &mut Emitter<'_>) {
    let answer = call.result.0.iter().find_map(|part| part.function_response.as_ref());
    let text = answer.and_then(|it| it.response.error.or(it.response.output)).map(text_of);
    let mut result = result(Digest::of(&*call.id), &call.name, text.as_deref(), false);
    let says = |words: &str| text.as_deref().is_some_and(|text| text.contains(words));
    result.status = match &*call.status {
        "success" => result.status,
        "cancelled" if says("User denied") || says("User did not allow") => Status::Refused,
        "cancelled" => Status::Cancelled,
        "error" if text.as_deref().is_some_and(is_refusal) => Status::Refused,
        "error" => Status::Failed,
        _ => return,
    };
    out.at(call.timestamp.as_deref());
    out.result(id, result);
}

/// Parses a tool result. Gemini CLI calls a failed command a success, so the exit code is read from the text.
pub(crate) fn result<'a>(
    call_id: Digest,
    tool: &str,
    text: Option<&'a str>,
    is_error: bool,
) -> ToolResult<'a> {
    let (output, exit_code) = match text {
        Some(text) if tool == "run_shell_command" => of_shell(text),
        text => (text, None),
    };
    let opens_with = |words: &str| output.is_some_and(|text| text.starts_with(words));
    let status = match exit_code {
        _ if opens_with("Command was cancelled by user") => Status::Cancelled,
        None if is_error && output.is_some_and(is_refusal) => Status::Refused,
        _ if is_error || opens_with("Command was automatically cancelled") => Status::Failed,
        Some(code) if code != 0 => Status::Failed,
        _ => Status::Ok,
    };
    ToolResult { call_id, status, exit_code, output }
}

/// Whether an error says that a policy or a hook did not let the call run.
fn is_refusal(error: &str) -> bool {
    let refusals = [
        "denied by policy",
        "Tool execution blocked",
        "Agent execution stopped by hook",
        "requires user confirmation",
    ];
    refusals.iter().any(|refusal| error.lines().next().is_some_and(|line| line.contains(refusal)))
}

/// The command's own output, without the lines that Gemini puts around it, and its exit code.
fn of_shell(text: &str) -> (Option<&str>, Option<i32>) {
    let text = text
        .trim_start_matches("<untrusted_context>")
        .trim_end_matches("</untrusted_context>")
        .trim();
    let early_form = text.strip_prefix("Command: ").and_then(|rest| rest.split_once("\nOutput: "));
    let output = early_form.map(|(_, output)| output).or_else(|| text.strip_prefix("Output: "));
    let mut output = output.unwrap_or(text);
    let mut exit_code = None;
    while let Some((above, last)) = output.rsplit_once('\n') {
        match last.split_once(": ") {
            Some(("Exit Code", code)) if exit_code.is_none() => exit_code = leading_number(code),
            Some(
                ("Process Group PGID" | "Background PIDs" | "Signal", _) | ("Error", "(none)"),
            ) => {}
            _ => break,
        }
        output = above;
    }
    (Some(if output == "(empty)" { "" } else { output }), exit_code)
}
