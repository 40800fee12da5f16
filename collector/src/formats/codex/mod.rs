//! Codex's session ("rollout") files: the early form with bare items, the form that wraps each in a `payload`, and code
//! mode.
//!
//! A fork or subagent replays its parent's history with new timestamps, so no id here depends on a time.

mod calls;
mod output;
mod script;
mod stream;
mod wire;

use driftgate_model::event::EventKind;
use driftgate_model::fact::{Context, FactKind, Mode, Records, Response, Tier, Usage};
use driftgate_model::{Digest, Time};
use serde::{Deserialize, Serialize};

use self::calls::Calls;
pub(crate) use self::output::Output;
pub(crate) use self::stream::CodexStream;
use self::wire::{Header, Item, Line, Payload, TokenInfo, Tokens};
use super::{Format, authorship};
use crate::emitter::Emitter;
use crate::json::{Content, TextBlock, text_of};
use crate::names::is_unique;
use crate::outline::Outline;
use crate::unread::looks_like_work;
use crate::{json, repository};

const AGENT: &str = "codex";
const AS_EVENT: usize = 0;
const AS_ITEM: usize = 1;
const WRAPPED: [&str; 5] =
    ["session_meta", "turn_context", "response_item", "event_msg", "token_usage_record"];
/// The types of line, and of response item, that are of no use or only repeat what is read elsewhere.
const IGNORED: [&str; 10] = [
    "compacted",
    "world_state",
    "inter_agent_communication",
    "inter_agent_communication_metadata",
    "message",
    "agent_message",
    "reasoning",
    "compaction",
    "ghost_snapshot",
    "image_generation_call",
];

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Codex {
    /// Whether the file has the early form, whose items stand on their own lines with no wrapper.
    bare: bool,
    replay: Option<Replay>,
    /// The session's own id, where it is a subagent of another.
    subagent: Option<String>,
    cwd: Option<String>,
    model: Option<String>,
    effort: Option<String>,
    tier: Tier,
    /// Whether Codex itself started the session, so that no prompt in it is a person's.
    is_internal: bool,
    /// Whether the session is housekeeping for its parent. Its responses then add to the cost, but say nothing of how
    /// the agent works.
    is_upkeep: bool,
    turn: Digest,
    /// The running total of tokens, as last reported.
    total: Tokens,
    /// The usage in the last `token_usage_record`, kept so that the `token_count` that repeats it is not counted too.
    recorded: Option<Tokens>,
    /// How many prompts this turn has had, indexed by [`AS_EVENT`] and [`AS_ITEM`]. Some logs record each
    /// prompt in both forms.
    prompts: [u64; 2],
    calls: Calls,
}

/// What is needed to tell the history that a fork or subagent replays from its own work.
#[derive(Debug, Serialize, Deserialize)]
struct Replay {
    /// When this session was created, from its UUID or else its header.
    born_ms: Option<i64>,
    first_own_ordinal: Option<u64>,
    in_earlier_turn: bool,
}

impl Format for Codex {
    fn recognises(record: &Outline<'_>) -> bool {
        match record.text("type") {
            Some(kind) => WRAPPED.contains(&kind) && record.object("payload").is_some(),
            None => record.has_texts(&["id", "timestamp"]) && record.has("instructions"),
        }
    }

    fn read(&mut self, record: &str, out: &mut Emitter<'_>) -> serde_json::Result<()> {
        #[derive(Deserialize)]
        struct Wrapped {
            payload: Header,
        }
        let Some(line) = json::parse_if::<Line<'_>>(record, |kind| WRAPPED.contains(&kind))? else {
            out.skip_record(record, |kind| IGNORED.contains(&kind));
            return Ok(());
        };
        out.thread.clone_from(&self.subagent);
        match (&*line.kind, &line.payload) {
            ("session_meta", Some(_)) => {
                self.read_header(&serde_json::from_str::<Wrapped>(record)?.payload, false, out)
            }
            ("", None) => self.read_header(&serde_json::from_str(record)?, true, out),
            (_, None) if self.bare => {
                self.read_response_item(&serde_json::from_str(record)?, out)?
            }
            (kind, None) if WRAPPED.contains(&kind) && looks_like_work(record) => {
                out.unread().unknown_shape(kind)
            }
            (_, None) => out.skip_record(record, |kind| IGNORED.contains(&kind)),
            (_, Some(payload)) => {
                if out.session().is_none() {
                    out.enter_by_name(AGENT, record);
                    out.at(line.timestamp.as_deref());
                    out.context(Context {
                        cwd: json::owned(&payload.cwd),
                        records: Records::ALL,
                        ..Context::default()
                    });
                }
                out.at(line.timestamp.as_deref());
                if !WRAPPED.contains(&&*line.kind) && !IGNORED.contains(&&*line.kind) {
                    out.unread().record(&line.kind, record);
                }
                let lacks_counts = match (&*line.kind, &*payload.kind) {
                    ("token_usage_record", _) => payload.usage.is_none(),
                    (_, "token_count") => {
                        payload.info.and_then(|it| it.total_token_usage).is_none()
                    }
                    _ => false,
                };
                if lacks_counts && looks_like_work(record) {
                    out.unread().unknown_shape(&line.kind);
                }
                self.read_payload(&line, payload, out)?;
            }
        }
        Ok(())
    }
}

impl Codex {
    fn read_header(&mut self, header: &Header, bare: bool, out: &mut Emitter<'_>) {
        let born_ms =
            uuid_v7_time(&header.id).or_else(|| Some(Time::parse(header.timestamp.as_deref()?)?.0));
        let is_replayed = self.replay.as_ref().is_some_and(|replay| born_ms <= replay.born_ms);
        if header.id.is_empty() || is_replayed || !out.enter(AGENT, &header.id) {
            return;
        }
        out.opened_at(header.timestamp.as_deref());
        let origin = header.parent().or(header.forked_from_id.as_deref());
        let first_own_ordinal = header.subagent_history_start_ordinal;
        *self = Self {
            bare,
            replay: origin.map(|_| Replay { born_ms, first_own_ordinal, in_earlier_turn: false }),
            subagent: header.parent().map(|_| header.id.clone()),
            cwd: header.cwd.clone(),
            is_internal: header.is_started_by_codex(),
            is_upkeep: header.is_upkeep() && header.parent().is_some(),
            ..Self::default()
        };
        out.thread.clone_from(&self.subagent);
        match header.parent() {
            Some(parent) => out.part_of(parent),
            None => {
                out.lineage_of(&header.id);
                if let Some(origin) = origin {
                    out.lineage_of(origin);
                }
            }
        }
        let mode = match (header.source.as_str(), header.originator.as_deref()) {
            _ if self.is_internal && self.subagent.is_none() => Some(Mode::Unattended),
            (Some("exec"), _) | (_, Some("codex_exec")) => Some(Mode::Unattended),
            (Some("cli" | "vscode"), _) => Some(Mode::Interactive),
            _ => None,
        };
        out.context(Context {
            cwd: header.cwd.clone(),
            repository: header.git["repository_url"].as_str().and_then(repository::of_remote),
            branch: header.git["branch"].as_str().map(str::to_owned),
            agent_version: header.cli_version.clone(),
            mode,
            forked: origin.is_some(),
            records: Records { interrupts: !bare, stop_hooks: !bare, ..Records::ALL },
            dialect: None,
        });
    }

    fn read_payload(
        &mut self,
        line: &Line<'_>,
        payload: &Payload<'_>,
        out: &mut Emitter<'_>,
    ) -> serde_json::Result<()> {
        if let ("turn_context", _) | ("event_msg", "task_started") = (&*line.kind, &*payload.kind) {
            self.start_turn(payload, out);
        }
        if let Some(settings) = &payload.thread_settings {
            self.tier = settings.service_tier.as_deref().map(Tier::named).unwrap_or_default();
        } else if let Some(tier) = &payload.service_tier {
            self.tier = Tier::named(tier);
        }
        if self.is_parents_work(line) {
            if let Some(total) = payload.info.and_then(|info| info.total_token_usage) {
                self.total = total;
            }
            return Ok(());
        }
        match (&*line.kind, &*payload.kind) {
            ("response_item", _) => self.read_response_item(payload, out)?,
            ("token_usage_record", _) => self.read_usage_record(payload, out),
            ("event_msg", "token_count") => {
                if let Some(info) = payload.info {
                    self.read_token_count(info, out);
                }
            }
            ("event_msg", "user_message") => {
                let text = payload.message.map(text_of);
                self.read_prompt(AS_EVENT, authorship::is_prompt(text.as_deref()), out)
            }
            ("event_msg", "mcp_tool_call_end") => calls::read_mcp_end(payload, out)?,
            ("event_msg", "turn_aborted")
                if payload.reason.is_none_or(|reason| reason.get() == r#""interrupted""#) =>
            {
                out.fact(
                    self.id_by_position("interrupt").and_number(self.prompts.iter().sum()),
                    FactKind::Interrupt,
                );
            }
            ("event_msg", "item_completed") => {
                let is_needed =
                    |kind: &str| matches!(kind, "UserMessage" | "CommandExecution" | "FileChange");
                match json::parse_if::<Item<'_>>(
                    payload.item.map_or("{}", |item| item.get()),
                    is_needed,
                )? {
                    Some(item) if &*item.kind == "UserMessage" => {
                        let content: Content<TextBlock<'_>> =
                            serde_json::from_str(item.content.map_or("[]", |it| it.get()))?;
                        self.read_prompt(AS_ITEM, authorship::is_prompt(content.texts()), out)
                    }
                    Some(item) => self.calls.read_item(&item, self.cwd.as_deref(), out),
                    None => {}
                }
            }
            ("event_msg", kind) if payload.info.is_some() => out.unread().work(kind),
            _ => {}
        }
        Ok(())
    }

    fn start_turn(&mut self, payload: &Payload<'_>, out: &mut Emitter<'_>) {
        self.cwd = json::owned(&payload.cwd).or(self.cwd.take());
        self.model = json::owned(&payload.model).or(self.model.take());
        self.effort = json::owned(&payload.effort).or(self.effort.take());
        let Some(turn) = payload.turn_id.as_deref().filter(|turn| Digest::of(turn) != self.turn)
        else {
            return;
        };
        self.turn = Digest::of(turn);
        self.prompts = [0; 2];
        self.calls.end_response();
        if let Some(replay) = &mut self.replay {
            replay.in_earlier_turn =
                uuid_v7_time(turn).zip(replay.born_ms).is_some_and(|(turn, own)| turn < own);
        }
        if self.subagent.is_none() && is_unique(turn) {
            out.lineage(self.turn);
        }
    }

    /// Whether this line is part of a subagent's replay of its parent, which the parent's own file already
    /// gives.
    fn is_parents_work(&self, line: &Line<'_>) -> bool {
        let Some(replay) = self.replay.as_ref().filter(|_| self.subagent.is_some()) else {
            return false;
        };
        line.ordinal
            .zip(replay.first_own_ordinal)
            .map_or(replay.in_earlier_turn, |(ordinal, first)| ordinal < first)
    }

    /// Makes an id for an event that has none, from the current turn, token total and last call.
    fn id_by_position(&self, what: &str) -> Digest {
        self.turn.and_digest(self.total.digest()).and_digest(self.calls.last).and(what)
    }

    fn read_prompt(&mut self, form: usize, is_typed: bool, out: &mut Emitter<'_>) {
        self.calls.end_response();
        self.prompts[form] += 1;
        // A subagent's prompts never count as the person's, but are emitted to show how often it was given work.
        if is_typed && (!self.is_internal || self.subagent.is_some()) {
            out.fact(
                self.id_by_position("prompt").and_number(self.prompts[form]),
                FactKind::Prompt,
            );
        }
    }

    fn read_response_item(
        &mut self,
        item: &Payload<'_>,
        out: &mut Emitter<'_>,
    ) -> serde_json::Result<()> {
        match (&*item.kind, item.role.as_deref()) {
            ("message", Some("assistant")) => {
                let text = item.content.text();
                out.emit(self.id_by_position("text").and(&*text), EventKind::Text(&text));
            }
            ("message", Some("user")) => {
                let text = item.content.text();
                let text = text.trim_start();
                // The `# AGENTS.md` heading is left out of the digest: it names the folder, which varies by worktree.
                let instructions = item
                    .content
                    .texts()
                    .find_map(|text| text.strip_prefix("# AGENTS.md")?.split_once('\n'));
                if let Some((_, body)) = instructions {
                    out.fact(
                        self.id_by_position("instructions"),
                        FactKind::Instructions(Digest::of(body.trim())),
                    );
                }
                if text.starts_with(r#"<hook_prompt hook_run_id="stop:"#) {
                    out.fact(self.id_by_position("stop").and(text), FactKind::StopBlocked);
                } else if self.bare {
                    self.read_bare_user_text(text, out);
                }
            }
            (
                "function_call" | "custom_tool_call" | "local_shell_call" | "web_search_call"
                | "tool_search_call",
                _,
            ) => {
                self.calls.read_call(item, self.cwd.as_deref(), out)?;
            }
            ("function_call_output" | "custom_tool_call_output" | "tool_search_output", _) => {
                self.calls.read_output(item, out);
            }
            (kind, _) if IGNORED.contains(&kind) => {}
            (kind, role) if item.call_id.is_some() || role == Some("assistant") => {
                out.unread().work(kind)
            }
            (kind, _) => out.unread().other(kind),
        }
        Ok(())
    }

    /// Reads a user message in the early form, which has no prompt event and names its folder only in injected text.
    fn read_bare_user_text(&mut self, text: &str, out: &mut Emitter<'_>) {
        if !["<environment_context>", "<user_instructions>", "# AGENTS.md"]
            .iter()
            .any(|tag| text.starts_with(tag))
        {
            return self.read_prompt(AS_ITEM, authorship::is_prompt([text]), out);
        }
        let folder =
            text.split_once("<cwd>").or_else(|| text.split_once("Current working directory: "));
        if let Some((_, rest)) = folder.filter(|_| text.starts_with("<environment_context>")) {
            self.cwd = rest.split(['<', '\n']).next().map(str::to_owned);
            out.context(Context { cwd: self.cwd.clone(), ..Context::default() });
        }
    }

    fn read_usage_record(&mut self, record: &Payload<'_>, out: &mut Emitter<'_>) {
        let Some(usage) = record.usage else { return };
        self.recorded = Some(usage);
        let model = json::owned(&record.model).or_else(|| self.model.clone());
        self.emit_response(record.thread_token_usage.unwrap_or(self.total), usage, model, out);
    }

    fn read_token_count(&mut self, info: TokenInfo, out: &mut Emitter<'_>) {
        // Codex repeats this event, with the same total, whenever it refreshes the rate limits.
        let Some(total) =
            info.total_token_usage.filter(|total| total.digest() != self.total.digest())
        else {
            return;
        };
        let usage = info.last_token_usage.unwrap_or_else(|| total.since(self.total));
        self.total = total;
        if self.recorded.take().is_none_or(|recorded| recorded.digest() != usage.digest()) {
            self.emit_response(total, usage, self.model.clone(), out);
        }
    }

    fn emit_response(
        &self,
        total: Tokens,
        usage: Tokens,
        model: Option<String>,
        out: &mut Emitter<'_>,
    ) {
        if !usage.is_empty() {
            let id = self.turn.and_digest(total.digest()).and_digest(usage.digest());
            let response = Response {
                model,
                effort: self.effort.clone(),
                usage: Some(Usage { tier: self.tier, ..usage.into() }),
                upkeep: self.is_upkeep,
                ..Response::default()
            };
            out.fact(id, FactKind::Response(response));
        }
    }
}

/// The millisecond that a version 7 UUID was made in.
fn uuid_v7_time(id: &str) -> Option<i64> {
    let high = id.get(..8)?;
    let low = id.get(9..13)?;
    let version = id.get(14..15)?;
    (version == "7").then(|| i64::from_str_radix(&format!("{high}{low}"), 16).ok())?
}
