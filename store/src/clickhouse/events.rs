//! The typed columns of `chunks`, from which the `events` view is made.

use driftgate_model::fact::{Fact, FactKind, Status, Usage};
use serde::Serialize;

use super::chunk::Chunk;
use super::database::{Database, TableRow};
use crate::{Result, codec};

/// Stores chunks, with their typed columns.
pub(super) fn insert(database: &Database, chunks: Vec<Chunk>) -> Result<()> {
    database.insert(&chunks.into_iter().map(TypedChunk::of).collect::<Result<Vec<_>>>()?)
}

/// A chunk as it is inserted: its own columns, and an item in each array for each of its events.
#[derive(Default, clickhouse::Row, Serialize)]
pub(super) struct TypedChunk {
    session_id: String,
    agent: String,
    key: u64,
    version: u64,
    source: String,
    file: u64,
    reading: u64,
    #[serde(with = "serde_bytes")]
    facts: Vec<u8>,
    event_id: Vec<u64>,
    event_time_ms: Vec<i64>,
    event_type: Vec<String>,
    event_subagent: Vec<String>,
    /// The model, the tool, or a result's outcome.
    event_name: Vec<String>,
    event_class: Vec<String>,
    event_detail: Vec<String>,
    event_call_id: Vec<Option<u64>>,
    event_exit_code: Vec<Option<i32>>,
    event_input_tokens: Vec<Option<u64>>,
    event_cache_read_tokens: Vec<Option<u64>>,
    event_cache_write_tokens: Vec<Option<u64>>,
    event_output_tokens: Vec<Option<u64>>,
}

impl TableRow for TypedChunk {
    const TABLE: &'static str = "chunks";
}

/// The columns that only some types of event have.
#[derive(Default)]
struct Particulars {
    name: String,
    class: String,
    detail: String,
    call_id: Option<u64>,
    exit_code: Option<i32>,
    usage: Option<Usage>,
}

impl TypedChunk {
    pub fn of(chunk: Chunk) -> Result<Self> {
        let events = if chunk.is_withdrawn() { Vec::new() } else { codec::unpack(&chunk.facts)? };
        let Chunk { session_id, agent, key, version, source, file, reading, facts } = chunk;
        let mut row = Self {
            session_id,
            agent,
            key,
            version,
            source,
            file,
            reading,
            facts,
            ..Self::default()
        };
        events.into_iter().for_each(|fact| row.add(fact));
        Ok(row)
    }

    fn add(&mut self, fact: Fact) {
        let Some((kind, event)) = particulars(fact.kind) else { return };
        let usage = event.usage;
        self.event_id.push(fact.id.0);
        self.event_time_ms.push(fact.time.0);
        self.event_type.push(kind.to_owned());
        self.event_subagent.push(fact.thread.unwrap_or_default());
        self.event_name.push(event.name);
        self.event_class.push(event.class);
        self.event_detail.push(event.detail);
        self.event_call_id.push(event.call_id);
        self.event_exit_code.push(event.exit_code);
        self.event_input_tokens.push(usage.filter(|it| !it.lacks_input).map(|it| it.input));
        self.event_cache_read_tokens.push(usage.map(|it| it.cache_read));
        self.event_cache_write_tokens.push(usage.map(|it| it.cache_write));
        self.event_output_tokens.push(usage.filter(|it| !it.lacks_output).map(|it| it.output));
    }
}

/// A fact's type in the view and its particulars, or `None` if the view leaves it out.
fn particulars(kind: FactKind) -> Option<(&'static str, Particulars)> {
    let none = Particulars::default();
    Some(match kind {
        FactKind::Prompt => ("prompt", none),
        FactKind::Message(_) => ("message", none),
        FactKind::Interrupt => ("interrupt", none),
        FactKind::Response(response) => {
            let name = response.model.unwrap_or_default();
            ("model_call", Particulars { name, usage: response.usage, ..none })
        }
        FactKind::Call(call) => {
            let event = Particulars {
                name: call.tool,
                class: call.class.to_string(),
                detail: call.detail.unwrap_or_default(),
                call_id: Some(call.call_id.0),
                ..none
            };
            ("tool_call", event)
        }
        FactKind::Result(result) => {
            let outcome = match result.status {
                Status::Ok | Status::Unchanged => "ok",
                Status::Failed => "failed",
                Status::Refused => "refused",
                Status::Cancelled => "cancelled",
                Status::Unknown => "unknown",
            };
            let event = Particulars {
                name: outcome.to_owned(),
                call_id: Some(result.call_id.0),
                exit_code: result.exit_code,
                ..none
            };
            ("tool_result", event)
        }
        _ => return None,
    })
}
