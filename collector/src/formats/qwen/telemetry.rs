//! Reads the statistics (`ui_telemetry` records) in a Qwen Code session, for what its conversation records lack.
//!
//! A subagent's own log names no model, and does not tell a refusal from a failure. Discarded responses, and the agents
//! that Qwen Code starts to maintain its memory, are logged nowhere else.

use driftgate_model::Digest;
use driftgate_model::event::ToolCall;
use driftgate_model::fact::{FactKind, Response, Status, Usage};
use serde::{Deserialize, Serialize};

use super::wire::{Ending, Entry, Telemetry, Tokens};
use super::{exchange_id, result, subagent_response_id};
use crate::emitter::Emitter;
use crate::formats::call;
use crate::formats::pending::Pending;
use crate::json::{Raw, owned};
use crate::names::bounded;

/// Each response is logged twice, in the conversation and in the statistics. This says which record is meant.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Told {
    InConversation,
    InStatistics,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Statistics {
    /// The latest response of each subagent, by the digest of the subagent's id.
    subagents: Pending<Digest, Digest>,
    /// The main agent's responses of which only one record has been read, by their count of input tokens.
    unpaired: Pending<(u64, Told), Digest>,
}

impl Statistics {
    /// The id for a response of the main agent: that of its other record if that came first, or else `own_id`.
    pub fn pair(&mut self, own_id: Digest, usage: Usage, told: Told) -> Digest {
        let input = usage.all_input();
        let other = self.unpaired.remove_if(|key, _| key.0 == input && key.1 != told);
        if other.is_none() {
            self.unpaired.insert((input, told), own_id);
        }
        other.map_or(own_id, |(_, id)| id)
    }

    pub fn read(
        &mut self,
        id: Digest,
        json: Raw<'_>,
        entry: &Entry<'_>,
        out: &mut Emitter<'_>,
    ) -> serde_json::Result<()> {
        let event: Telemetry<'_> = serde_json::from_str(json.get())?;
        match &*event.name {
            // A fork copies its subagents' statistics but not their logs, so those records are skipped.
            _ if event.subagent_id.is_some() && entry.forked_from.is_some() => {}
            "qwen-code.api_response" => {
                // The count of input tokens is all that pairs this record with the one in the conversation.
                let usage = serde_json::from_str::<Tokens>(json.get())?.usage();
                if let Some(usage) = usage.filter(|usage| !usage.lacks_input) {
                    self.read_response(id, &event, usage, out);
                }
            }
            "qwen-code.tool_call" => self.read_call(id, event, entry.cwd.as_deref(), out),
            _ => {}
        }
        Ok(())
    }

    fn read_response(
        &mut self,
        id: Digest,
        event: &Telemetry<'_>,
        usage: Usage,
        out: &mut Emitter<'_>,
    ) {
        let is_managed =
            event.subagent_name.as_deref().is_some_and(|it| it.starts_with("managed-"));
        let (id, upkeep) = match event.subagent_id.as_deref().map(bounded) {
            _ if is_managed => (id, true),
            Some(subagent) => {
                let id = subagent_response_id(subagent, usage);
                self.subagents.insert(Digest::of(subagent), id);
                out.thread = Some(subagent.to_owned());
                (id, false)
            }
            // A main agent's response. It counts as upkeep unless the conversation's record replaces it.
            None if event.prompt_id.contains("########") => {
                (self.pair(id, usage, Told::InStatistics), true)
            }
            None => return,
        };
        let model = owned(&event.model);
        out.echo = true;
        out.fact(
            id,
            FactKind::Response(Response {
                model,
                usage: Some(usage),
                upkeep,
                ..Response::default()
            }),
        );
    }

    fn read_call(
        &mut self,
        id: Digest,
        event: Telemetry<'_>,
        cwd: Option<&str>,
        out: &mut Emitter<'_>,
    ) {
        let subagent = bounded(event.prompt_id.split('#').nth(1).unwrap_or_default());
        let Some(response) = self.subagents.remove(&Digest::of(subagent)) else { return };
        self.subagents.insert(Digest::of(subagent), response);
        out.thread = Some(subagent.to_owned());
        out.echo = true;
        let id = exchange_id(id, &event.call_id, out);
        let made = call(Digest::of(&*event.call_id), &event.function_name, event.function_args);
        out.call(id, ToolCall { group: Some(response), cwd, ..made });
        let ending = Ending { status: event.status, error_type: event.error_type };
        let error = event.error.as_deref();
        let result = result(&event.call_id, &event.function_name, error, false, Some(&ending));
        // Only this record shows a refusal. It comes first, so if it is not an echo it overrules the subagent's own
        // log.
        out.echo = result.status != Status::Refused;
        out.result(id, result);
    }
}
