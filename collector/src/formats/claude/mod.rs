//! Claude Code's transcripts, its subagents' included.

mod results;
mod stream;
mod wire;

use driftgate_model::event::{Arguments, EventKind, ToolCall};
use driftgate_model::fact::{Context, CostReport, FactKind, Records, Response, Status, Usage};
use driftgate_model::{Digest, path};
use serde::de::Error as _;
use serde::{Deserialize, Serialize};

pub(crate) use self::results::result;
pub(crate) use self::stream::ClaudeStream;
use self::wire::{Attachment, Block, CostState, Line, Message};
use super::authorship::is_typed;
use super::{Format, authorship, emit_thought};
use crate::emitter::Emitter;
use crate::json::{self, Raw, owned};
use crate::limits;
use crate::names::is_unique;
use crate::outline::Outline;

const AGENT: &str = "claude-code";

/// The types of line that are known to be of no use.
const IGNORED: [&str; 16] = [
    "system",
    "summary",
    "file-history-snapshot",
    "file-history-delta",
    "queue-operation",
    "last-prompt",
    "permission-mode",
    "mode",
    "ai-title",
    "custom-title",
    "agent-name",
    "agent-setting",
    "pr-link",
    "frame-link",
    "worktree-state",
    "bridge-session",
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
        match record.text("type") {
            Some("summary") => record.has_texts(&["leafUuid"]),
            Some("file-history-snapshot") => true,
            // Excludes Gemini CLI's prompt log, which also has a `sessionId` but adds a `messageId`.
            Some(_) => record.has_texts(&["sessionId"]) && !record.has("messageId"),
            None => false,
        }
    }

    fn read(&mut self, record: &str, out: &mut Emitter<'_>) -> serde_json::Result<()> {
        let is_needed = |kind: &str| {
            matches!(kind, "user" | "assistant" | "attachment" | "progress" | "cost-state")
        };
        let line = json::parse_if::<Line<'_>>(record, is_needed)?;
        let Some(line) = line.as_ref().filter(|line| is_needed(&line.kind)) else {
            out.unread().agent.get_or_insert_with(|| AGENT.to_owned());
            out.skip_record(record, |kind| IGNORED.contains(&kind));
            return Ok(());
        };
        let is_subagent_progress =
            line.data.as_ref().is_some_and(|data| &*data.kind == "agent_progress");
        if &*line.kind == "progress" && !is_subagent_progress {
            return Ok(());
        }
        match &line.session_id {
            Some(id) => drop(out.enter(AGENT, id)),
            None if out.session().is_none() => out.enter_by_name(AGENT, record),
            None => {}
        }
        if &*line.kind == "cost-state" {
            read_cost(&serde_json::from_str(record)?, out);
            return Ok(());
        }
        out.at(line.timestamp.as_deref());
        if line.is_sidechain == Some(true) {
            out.thread = Some(owned(&line.agent_id).unwrap_or_else(|| "sidechain".to_owned()));
        }
        self.describe(line, out);

        match line.data.as_ref().and_then(|data| Some((data.message?, &data.agent_id))) {
            // A subagent's own file is often missing from a copied session, so its progress lines are read too.
            Some((nested, agent)) if is_subagent_progress => {
                let nested: Line<'_> = serde_json::from_str(nested.get())?;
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
        let mode = line.entrypoint.as_deref().and_then(driftgate_model::claude_code_mode);
        out.context(Context {
            cwd: owned(&line.cwd),
            repository: None,
            branch: owned(&line.git_branch),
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
        read_side_calls(response, message, out);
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
                ("tool_use", ..) => out.unread().unknown_shape("tool_use"),
                (kind, ..) if may_be_call(block, message) => out.unread().work(kind),
                _ => {}
            }
        }
    }
}

/// Whether a block of an unread type may be a tool call.
fn may_be_call(block: &Block<'_>, message: &Message<'_>) -> bool {
    // Tools that run at the provider are not the agent's calls.
    let is_harmless = matches!(
        &*block.kind,
        "text" | "fallback" | "compaction" | "server_tool_use" | "mcp_tool_use"
    ) || block.kind.ends_with("_tool_result");
    let stops_for_it = message.stop_reason.as_deref() == Some("tool_use")
        && message.content.0.iter().all(|other| &*other.kind != "tool_use");
    !is_harmless
        && (block.input.is_some() || block.name.is_some() || (block.id.is_some() && stops_for_it))
}

/// Emits the model calls that a request's own token counts leave out: an advisor's, a compaction's, and that of
/// a model which began to answer before a fallback took over.
fn read_side_calls(response: Digest, message: &Message<'_>, out: &mut Emitter<'_>) {
    let passes = message.usage.as_ref().and_then(|usage| usage.iterations.as_deref());
    let passes = passes.unwrap_or_default();
    let has_fallback = passes.iter().any(|pass| pass.kind.as_deref() == Some("fallback_message"));
    for (index, pass) in (0..).zip(passes) {
        let usage = Usage::from(pass);
        let is_left_out = match pass.kind.as_deref() {
            Some("message") => has_fallback && usage.output > 0,
            Some("fallback_message") | None => false,
            Some(_) => true,
        };
        if is_left_out {
            let side_call = Response {
                model: owned(&pass.model).or_else(|| owned(&message.model)),
                usage: Some(usage),
                upkeep: true,
                ..Response::default()
            };
            out.fact(response.and("iteration").and_number(index), FactKind::Response(side_call));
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
        read_result(id.and(call), Digest::of(call), block, line.tool_denial_kind.as_deref(), out);
    }
    if blocks.iter().any(|block| &*block.kind == "tool_result" && block.tool_use_id.is_none()) {
        out.unread().unknown_shape("tool_result");
    }
    let opens_with =
        |opening: &str| message.content.texts().any(|text| text.trim_start().starts_with(opening));
    let has_image = blocks.iter().any(|block| &*block.kind == "image");
    if opens_with("[Request interrupted by user") {
        out.fact(id, FactKind::Interrupt);
    } else if opens_with("Stop hook feedback:") {
        // An attachment and a summary follow, which describe the same refusal by the stop hook and are not counted.
        out.fact(id, FactKind::StopBlocked);
    } else if !has_results
        && line.is_meta != Some(true)
        && line.is_compact_summary != Some(true)
        && line.prompt_source.as_deref() != Some("system")
        && line.scheduled_task_id.is_none()
        && may_be_human(line.origin)
        && (message.content.texts().any(is_typed)
            || (has_image && authorship::is_prompt(message.content.texts())))
    {
        out.fact(id, FactKind::Prompt);
        for file in message.content.texts().flat_map(mentioned_files).take(limits::MENTIONS) {
            let file = path::resolve(file, cwd);
            out.fact(id.and(&file), FactKind::Attachment(file));
        }
    }
}

/// The files that a prompt mentions as `@file.ext`. Claude Code attaches each, but older versions do not log that.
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

/// Whether a message's `origin` allows that a person wrote it. Only newer versions log an origin, such as `human`,
/// `peer` or `task-notification`.
fn may_be_human(origin: Option<Raw<'_>>) -> bool {
    let kind = origin.and_then(|origin| Outline::of(origin.get()).ok()?.text("kind"));
    kind.is_none_or(|kind| matches!(kind, "human" | "unclassified"))
}

fn read_result(
    id: Digest,
    call_id: Digest,
    block: &Block<'_>,
    denial: Option<&str>,
    out: &mut Emitter<'_>,
) {
    let text = block.content.text();
    let mut result = result(call_id, &text, block.is_error == Some(true));
    if !block.content.is_all_text() {
        result.output = None;
    }
    if result.status == Status::Failed {
        result.status = denial.map_or(Status::Failed, results::denial);
    }
    out.emit(id, EventKind::Result(result));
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
                && attachment.is_meta != Some(true)
                && may_be_human(attachment.origin)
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
