//! What the handlers share: the worker pools, the readers and the counters.

use std::sync::Arc;
use std::time::Duration;

use driftgate_config::Config;
use driftgate_engine::ingest::Reader;
use driftgate_engine::otlp::Decoder;
use driftgate_engine::{Location, Purpose, connect};
use driftgate_model::batch::UserAttributes;

use crate::body::Budget;
use crate::error::Error;
use crate::health::Health;
use crate::pool::{Limits, Pool};
use crate::summarizer::Summarizer;
use crate::writer::Writer;

/// Several threads, so that one slow query does not hold up the others.
const QUERIES: Limits = Limits { threads: 4, queue: 32, timeout: None };
/// OTLP exporters time out after ten seconds, so a busy writer must tell them to retry before that.
const WRITES: Limits = Limits {
    threads: 1,
    queue: 256,
    timeout: Some((Duration::from_secs(5), "the store is busy; try again")),
};
/// The queue length for halt lookups: a slot for each request that the open connections can hold.
const MAX_WAITING_FOR_HALTS: usize = 16_384;
const HALT_TIMEOUT: Duration = Duration::from_secs(5);
/// Several, as a gate thread may have to wait for ClickHouse. SQLite takes one writer at a time, so it gets one thread.
const CLICKHOUSE_GATE_THREADS: usize = 16;

pub(crate) struct Daemon {
    pub decoder: Decoder,
    pub reader: Arc<Reader>,
    pub writer: Writer,
    pub queries: Pool,
    /// The gate has connections of its own, so that no query holds it up.
    pub gate: Pool,
    /// Only looks up stored halts, so that those are answered however long the gate's queue is.
    pub halts: Pool,
    pub summarizer: Summarizer,
    /// Whether the gate answers from memory, and stores its events a moment later.
    pub is_gate_buffered: bool,
    pub gate_settings: driftgate_gate::Settings,
    /// The memory that OTLP requests may take.
    pub budget: Budget,
    /// The memory that other requests may take. It is separate, so that an OTLP backlog cannot hold up the gate's
    /// answers.
    pub gate_budget: Budget,
    /// The project and labels to give every session, if this is a private daemon for one run.
    pub run_tags: Option<UserAttributes>,
    pub health: Arc<Health>,
}

impl Daemon {
    pub fn start(
        store: &Location,
        config: &Config,
        run_tags: Option<UserAttributes>,
    ) -> Result<Self, Error> {
        let pool = |name, limits, purpose| {
            Pool::start::<Error>(name, limits, || connect(store, config.clone(), purpose))
        };
        let gate_limits = |queue, timeout| Limits {
            threads: if matches!(store, Location::ClickHouse(_)) {
                CLICKHOUSE_GATE_THREADS
            } else {
                1
            },
            queue,
            timeout: Some((timeout, "it took longer than gate.timeout_ms")),
        };
        let writes = pool("writer", WRITES, Purpose::WriteDurably)?;
        // A private daemon for one run serves no dashboard, so one query thread is enough.
        let threads = if run_tags.is_some() { 1 } else { QUERIES.threads };
        let queries = pool("query", Limits { threads, ..QUERIES }, Purpose::Write)?;
        let summarizer = Summarizer::start(queries.clone())?;
        let health = Arc::new(Health::default());
        Ok(Self {
            decoder: Decoder::new(config),
            reader: Arc::new(Reader::new(store, config)),
            writer: Writer::new(writes, summarizer.clone(), health.clone()),
            queries,
            gate: pool("gate", gate_limits(256, config.gate.timeout()), Purpose::Gate)?,
            halts: pool("halts", gate_limits(MAX_WAITING_FOR_HALTS, HALT_TIMEOUT), Purpose::Gate)?,
            summarizer,
            is_gate_buffered: matches!(store, Location::ClickHouse(_)) && run_tags.is_none(),
            gate_settings: config.gate,
            budget: Budget::default(),
            gate_budget: Budget::default(),
            run_tags,
            health,
        })
    }
}
