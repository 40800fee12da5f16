//! Claude Code's transcripts, its subagents' included.

mod stream;
mod wire;

use driftgate_model::event::{Arguments, EventKind, ToolCall, ToolResult};
use driftgate_model::fact::{Context, CostReport, FactKind, Mode, Records, Response, Status};
use driftgate_model::{Digest, path};
use serde::de::Error as _;
use serde::{Deserialize, Serialize};

pub(crate) use self::stream::ClaudeStream;
use self::wire::{Attachment, Block, CostState, Line, Message};
use super::{Format, emit_thought};
use crate::emitter::{Emitter, is_unique};
use crate::json::{self, leading_number, owned};
use crate::outline::Outline;

const AGENT: &str = "claude-code";

/// How text opens that the client, not the person, put into a `user` line.
const INJECTED: [&str; 8] = [
    "<task-notification>",
    "<local-command-",
    "<bash-",
    "<command-name>",
    "<system-reminder>",
    "<ide_",
    "<teammate-message",
    "<user-prompt-submit-hook>",
];
const REFUSALS: [&str; 4] = [
    "The user doesn't want to",
    "Permission to use ",
    "Permission for this ",
    "Claude requested permissions to",
];
const CANCELLATIONS: [&str; 4] = [
    "Sibling tool call errored",
    "Cancelled: parallel tool call",
    "[Request interrupted by user",
    "Interrupted by user",
];

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct ClaudeCode {
    /// The session and version that the last context was emitted for.
    described: Option<Digest>,
    /// The last response seen. Each of its blocks has a line of its own.
    response: Option<Digest>,
}

impl Format for ClaudeCode {
    fn recognises(record: &Outline<'_>) -> bool {
        let has_parts = || record.object("message").is_some_and(|message| message.has("parts"));
        match record.text("type") {
            Some("summary") => record.has_texts(&["leafUuid"]),
            Some("file-history-snapshot") => true,
            // Gemini CLI's list of prompts has a `messageId`, and Qwen Code's logs have `parts`.
            Some(_) => record.has_texts(&["sessionId"]) && !record.has("messageId") && !has_parts(),
            None => false,
        }
    }

    fn read(&mut self, record: &str, out: &mut Emitter<'_>) -> serde_json::Result<()> {
        let is_needed = |kind: &str| {
            matches!(kind, "user" | "assistant" | "attachment" | "progress" | "cost-state")
        };
        let Some(line) = &json::parse_if::<Line<'_>>(record, is_needed)? else { return Ok(()) };
        let is_subagent_progress =
            line.data.as_ref().is_some_and(|data| &*data.kind == "agent_progress");
        if !is_needed(&line.kind) || (&*line.kind == "progress" && !is_subagent_progress) {
            return Ok(());
        }
        match &line.session_id {
            Some(id) => drop(out.enter(AGENT, id)),
            None if out.session().is_none() => out.enter_by_name(AGENT, record),
            None => {}
        }
        if &*line.kind == "cost-state" {
            read_cost(&driftgate_json::from_str(record)?, out);
            return Ok(());
        }
        out.at(line.timestamp.as_deref());
        if line.is_sidechain == Some(true) {
            out.thread = Some(owned(&line.agent_id).unwrap_or_else(|| "sidechain".to_owned()));
        }
        self.describe(line, out);

        match line.data.as_ref().and_then(|data| Some((data.message?, &data.agent_id))) {
            // A subagent's own file is often missing from a copied session, and this is what is left.
            Some((nested, agent)) if is_subagent_progress => {
                let nested: Line<'_> = driftgate_json::from_str(nested.get())?;
                out.thread = Some(owned(agent).unwrap_or_else(|| "sidechain".to_owned()));
                out.echo = true;
                self.read_line(&nested, line.cwd.as_deref(), out)
            }
            _ => self.read_line(line, line.cwd.as_deref(), out),
        }
    }
}

impl ClaudeCode {
    fn describe(&mut self, line: &Line<'_>, out: &mut Emitter<'_>) {
        let session = out.session().map(|key| key.id.as_str()).unwrap_or_default();
        let described = Digest::of(session).and(line.version.as_deref().unwrap_or_default());
        if self.described.replace(described) == Some(described) {
            return;
        }
        let mode = line.entrypoint.as_deref().and_then(mode);
        out.context(Context {
            cwd: owned(&line.cwd),
            repository: None,
            agent_version: owned(&line.version),
            mode,
            forked: line.forked_from.is_some(),
            records: Records::ALL,
            dialect: None,
        });
    }

    fn read_line(
        &mut self,
        line: &Line<'_>,
        cwd: Option<&str>,
        out: &mut Emitter<'_>,
    ) -> serde_json::Result<()> {
        let id = match &line.uuid {
            Some(uuid) => Digest::of(&**uuid),
            None => Digest::of(line.timestamp.as_deref().unwrap_or_default()),
        };
        match (&*line.kind, &line.message, &line.attachment) {
            ("assistant", Some(message), _) => self.read_assistant(id, line, message, cwd, out),
            ("user", Some(message), _) => read_user(id, line, message, cwd, out),
            ("assistant" | "user", None, _) => {
                return Err(serde_json::Error::missing_field("message"));
            }
            ("attachment", _, Some(attachment)) => read_attachment(id, attachment, cwd, out),
            _ => {}
        }
        Ok(())
    }

    fn read_assistant(
        &mut self,
        line_id: Digest,
        line: &Line<'_>,
        message: &Message<'_>,
        cwd: Option<&str>,
        out: &mut Emitter<'_>,
    ) {
        if message.model.as_deref() == Some("<synthetic>") {
            return;
        }
        let response = message.id.as_deref().map_or(line_id, |id| Digest::of("response").and(id));
        if self.response.replace(response) != Some(response) {
            let timestamp = line.timestamp.as_deref().unwrap_or_default();
            let unique = message.id.as_deref().is_some_and(is_unique);
            out.lineage(if unique {
                response
            } else {
                response.and_digest(line_id).and(timestamp)
            });
        }
        let upkeep = out.thread.as_deref().is_some_and(|agent| agent.starts_with("acompact"));
        let facts = Response {
            model: owned(&message.model),
            effort: line.effort.map(|effort| effort.get().trim_matches('"').to_owned()),
            usage: message.usage.as_ref().map(Into::into),
            partial: message.stop_reason.is_none(),
            shows_thoughts: !out.echo,
            upkeep,
            ..Response::default()
        };
        out.fact(response, FactKind::Response(facts));
        for block in &message.content.0 {
            match (&*block.kind, block.text.as_deref(), block.id.as_deref()) {
                ("text", Some(text), _) if !upkeep => {
                    out.emit(response.and(text), EventKind::Text(text))
                }
                ("thinking" | "redacted_thinking", ..) => {
                    let text = block.thinking.as_deref().unwrap_or_default();
                    emit_thought(
                        out,
                        response,
                        text,
                        block.signature.as_deref().unwrap_or_default(),
                    );
                }
                ("tool_use", _, Some(id)) => {
                    let call = ToolCall {
                        call_id: Digest::of(id),
                        group: Some(response),
                        wrapper: None,
                        tool: block.name.as_deref().unwrap_or("unnamed"),
                        arguments: block
                            .input
                            .map_or(Arguments::Hidden, |input| Arguments::Json(input.get())),
                        cwd,
                    };
                    out.emit(response.and("call").and(id), EventKind::Call(call));
                }
                _ => {}
            }
        }
    }
}

fn read_user(
    id: Digest,
    line: &Line<'_>,
    message: &Message<'_>,
    cwd: Option<&str>,
    out: &mut Emitter<'_>,
) {
    let blocks = &message.content.0;
    let mut has_results = false;
    for (block, call) in
        blocks.iter().filter_map(|block| Some((block, block.tool_use_id.as_deref()?)))
    {
        has_results = true;
        read_result(id.and(call), Digest::of(call), block, out);
    }
    let opens_with =
        |opening: &str| message.content.texts().any(|text| text.trim_start().starts_with(opening));
    let has_image = blocks.iter().any(|block| &*block.kind == "image");
    if opens_with("[Request interrupted by user") {
        out.fact(id, FactKind::Interrupt);
    } else if opens_with("Stop hook feedback:") {
        // The attachment and the summary that follow describe this same refusal.
        out.fact(id, FactKind::StopBlocked);
    } else if !has_results
        && line.is_meta != Some(true)
        && line.is_compact_summary != Some(true)
        && (has_image || message.content.texts().any(is_typed))
    {
        out.fact(id, FactKind::Prompt);
        for file in message.content.texts().flat_map(mentioned_files) {
            let file = path::resolve(file, cwd);
            out.fact(id.and(&file), FactKind::Attachment(file));
        }
    }
}

/// The client attaches each `@file.ext` in a prompt, and older versions do not log that it did.
fn mentioned_files(prompt: &str) -> impl Iterator<Item = &str> {
    let mentions =
        prompt.split_whitespace().filter_map(|word| word.strip_prefix('@')?.split('#').next());
    mentions.map(|file| file.trim_end_matches([',', '.', ':', ';', '?', '!', ')'])).filter(|file| {
        let is_path = file.chars().all(|c| c.is_alphanumeric() || "./\\_-~".contains(c));
        is_path
            && file
                .rsplit_once('.')
                .is_some_and(|(_, extension)| (1..=6).contains(&extension.len()))
    })
}

/// Whether a person wrote any of this text. An editor's context may stand before their words.
pub(crate) fn is_typed(text: &str) -> bool {
    let mut text = text.trim();
    while text.starts_with("<ide_") || text.starts_with("<system-reminder>") {
        let tag = text[1..].split('>').next().unwrap_or_default();
        let Some((_, rest)) = text.split_once(&format!("</{tag}>")) else { break };
        text = rest.trim_start();
    }
    !text.is_empty() && !INJECTED.iter().any(|opening| text.starts_with(opening))
}

fn read_result(id: Digest, call_id: Digest, block: &Block<'_>, out: &mut Emitter<'_>) {
    let text = block.content.text();
    let mut result = result(call_id, &text, block.is_error == Some(true));
    result.output.take_if(|_| !block.content.is_all_text());
    out.emit(id, EventKind::Result(result));
}

/// Tells a failure from the other things that Claude Code marks as errors.
pub(crate) fn result(call_id: Digest, text: &str, is_error: bool) -> ToolResult<'_> {
    let reason = text.strip_prefix("<tool_use_error>").unwrap_or(text);
    let opens_with_any =
        |openings: &[&str]| openings.iter().any(|opening| reason.starts_with(opening));
    let exit = text.strip_prefix("Exit code ").filter(|_| is_error);
    let output = exit.map_or(text, |rest| rest.split_once('\n').map_or("", |(_, output)| output));
    let status = match is_error {
        true if opens_with_any(&REFUSALS) => Status::Refused,
        true if opens_with_any(&CANCELLATIONS)
            || output.starts_with("[Request interrupted by user") =>
        {
            Status::Cancelled
        }
        true => Status::Failed,
        false if text.starts_with("File unchanged since last read") => Status::Unchanged,
        false => Status::Ok,
    };
    ToolResult { call_id, status, exit_code: exit.and_then(leading_number), output: Some(output) }
}

fn mode(entrypoint: &str) -> Option<Mode> {
    match entrypoint {
        "cli" | "claude-vscode" | "claude-desktop" => Some(Mode::Interactive),
        "sdk-cli" | "claude-code-github-action" => Some(Mode::Unattended),
        _ => None,
    }
}

fn read_attachment(
    id: Digest,
    attachment: &Attachment<'_>,
    cwd: Option<&str>,
    out: &mut Emitter<'_>,
) {
    match (&*attachment.kind, &attachment.filename) {
        ("file" | "already_read_file", Some(file)) => {
            out.fact(id, FactKind::Attachment(path::resolve(file, cwd)))
        }
        ("queued_command", _)
            if attachment.command_mode.as_deref().is_none_or(|mode| mode == "prompt")
                && attachment.prompt.texts().any(is_typed) =>
        {
            out.fact(id, FactKind::Prompt);
        }
        _ => {}
    }
}

fn read_cost(state: &CostState, out: &mut Emitter<'_>) {
    let Some(cost_usd) = state.total_cost_usd.filter(|_| !state.has_unknown_model_cost) else {
        return;
    };
    let counts = state.model_usage.values().flat_map(|usage| {
        [usage.input_tokens, usage.cache_read_input_tokens, usage.cache_creation_input_tokens]
    });
    let input_tokens = counts.fold(0, u64::saturating_add);
    let id = Digest::of("cost").and_number(input_tokens).and_number(cost_usd.to_bits());
    out.fact(id, FactKind::CostReport(CostReport { cost_usd, input_tokens }));
}
