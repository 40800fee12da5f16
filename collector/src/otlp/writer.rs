//! Stamps the events that dialects find in one resource's records, and hands them on.

use std::collections::{BTreeMap, BTreeSet};

use driftgate_model::batch::{Lineage, UserAttributes};
use driftgate_model::event::{EventKind, ToolCall, ToolResult};
use driftgate_model::fact::{self, Context, FactKind, GENERIC_DIALECT, Stamped};
use driftgate_model::{Digest, SessionKey, Time};

use super::record::{Attributes, Span};
use super::{ResourceSink, ResourceSummary};
use crate::names::bounded;

const MAX_LABELS: usize = 64;

pub(super) struct Writer<'w> {
    pub resource: &'w Attributes<'w>,
    /// `service.name`, or what the OpenTelemetry SDKs call a service that has none.
    pub service: &'w str,
    sink: &'w mut dyn ResourceSink,
    now: Time,
    session: SessionKey,
    /// What is known of each session, and the earliest time at which it was seen.
    contexts: BTreeMap<SessionKey, (Context, Time)>,
    /// The traces that have been tied to a session.
    tied: BTreeSet<u128>,
    /// The traces for which [`Self::mark_trace`] has already emitted a marker.
    marked: BTreeSet<u128>,
    records: u64,
    used: u64,
    emitted: u64,
    /// What applies to the current record only.
    pub current: CurrentRecord,
}

#[derive(Default)]
pub(super) struct CurrentRecord {
    pub nanoseconds: u64,
    pub thread: Option<String>,
    /// The span that the next event stands for, and that span's parent.
    pub span: Option<(Digest, Option<Digest>)>,
    pub echo: bool,
}

impl<'w> Writer<'w> {
    pub fn new(resource: &'w Attributes<'w>, now: Time, sink: &'w mut dyn ResourceSink) -> Self {
        let service = bounded(resource.first_text(&["service.name"]).unwrap_or("unknown_service"));
        Self {
            resource,
            service,
            sink,
            now,
            session: SessionKey::new(service, ""),
            contexts: BTreeMap::new(),
            tied: BTreeSet::new(),
            marked: BTreeSet::new(),
            records: 0,
            used: 0,
            emitted: 0,
            current: CurrentRecord::default(),
        }
    }

    /// Runs `read` on one record, and counts the record as used if that emitted any event.
    pub fn count(&mut self, read: impl FnOnce(&mut Self)) {
        let before = self.emitted;
        self.current = CurrentRecord::default();
        read(self);
        self.records += 1;
        self.used += u64::from(self.emitted > before);
    }

    /// Sets the agent's name for these records, in place of `service.name`.
    pub fn agent(&mut self, agent: &str) {
        agent.clone_into(&mut self.session.agent);
    }

    pub fn enter(&mut self, session_id: &str, nanoseconds: u64) {
        bounded(session_id).clone_into(&mut self.session.id);
        self.current.nanoseconds = nanoseconds;
    }

    /// Enters the session or, if that is unknown, a stand-in session named after the trace. A span that names the
    /// session may come last, even in another request, and then makes the whole trace part of that session.
    pub fn enter_trace(&mut self, trace_id: u128, session_id: Option<&str>, nanoseconds: u64) {
        let trace = || format!("{trace_id:032x}");
        let Some(session_id) = session_id else { return self.enter(&trace(), nanoseconds) };
        self.enter(session_id, nanoseconds);
        if trace_id != 0 && self.tied.insert(trace_id) {
            self.sink.part_of(&SessionKey::new(&self.session.agent, trace()), &self.session);
        }
    }

    /// Moves a trace to the current session, which its root span names. Where spans name several sessions, the
    /// root decides.
    pub fn own_trace(&mut self, trace_id: u128) {
        let trace = SessionKey::new(&self.session.agent, format!("{trace_id:032x}"));
        self.sink.moves_to(&trace, &self.session);
    }

    /// Lets a score that names only the trace find the current session.
    pub fn mark_trace(&mut self, trace_id: u128) {
        if self.marked.insert(trace_id) {
            let mark = Digest::of(format!("{trace_id:032x}"));
            self.lineage(Lineage::Holding(mark));
            self.fact(mark, FactKind::Marker);
        }
    }

    /// Asks the store for another service's session whose id, or one of whose trace ids, is the current
    /// session's id.
    pub fn seek_same_id(&mut self) {
        self.lineage(Lineage::Seeking(Digest::of(&self.session.id)));
    }

    pub fn part_of(&mut self, parent_id: &str) {
        self.sink.part_of(&self.session, &SessionKey::new(&self.session.agent, bounded(parent_id)));
    }

    /// The current session's context, for the dialect to fill in.
    pub fn context(&mut self, dialect: &str) -> &mut Context {
        let time = self.time();
        let (context, earliest) = self.contexts.entry(self.session.clone()).or_insert_with(|| {
            let agent_version = name(self.resource.first_text(&["service.version"]));
            (
                Context { agent_version, dialect: Some(dialect.to_owned()), ..Context::default() },
                time,
            )
        });
        *earliest = time.min(*earliest);
        if dialect != GENERIC_DIALECT && context.dialect.as_deref() == Some(GENERIC_DIALECT) {
            context.dialect = Some(dialect.to_owned());
        }
        context
    }

    fn time(&self) -> Time {
        if self.current.nanoseconds == 0 {
            self.now
        } else {
            Time((self.current.nanoseconds / 1_000_000) as i64)
        }
    }

    pub fn emit(&mut self, id: Digest, kind: EventKind<'_>) {
        self.emitted += 1;
        let (node, inside) =
            self.current.span.take().map_or((None, None), |(span, parent)| (Some(span), parent));
        let time = self.time();
        let seq = self.current.nanoseconds % 1_000_000;
        let thread = self.current.thread.clone();
        self.sink.event(
            &self.session,
            Stamped { id, time, seq, thread, node, echo: self.current.echo, kind, inside },
        );
    }

    pub fn fact(&mut self, id: Digest, fact: FactKind) {
        self.emit(id, EventKind::Fact(fact));
    }

    /// Emits a span's name, duration and status. Every span has these, so they do not count the record as used.
    pub fn outline(&mut self, span: &Span<'_>, call: Option<Digest>) {
        let microseconds = span
            .end_ns
            .checked_sub(span.start_ns)
            .filter(|_| span.start_ns > 0)
            .map(|ns| ns / 1000);
        let outline = fact::Span {
            name: bounded(&span.name).to_owned(),
            microseconds,
            failed: span.shows_error(),
            call,
        };
        self.fact(span.digest().and("outline"), FactKind::Span(outline));
        self.emitted -= 1;
    }

    /// Emits a call, and at `end_ns` its result.
    pub fn tool(&mut self, call: ToolCall<'_>, result: Option<ToolResult<'_>>, end_ns: u64) {
        self.emit(call.call_id.and("call"), EventKind::Call(call));
        self.current.nanoseconds = self.current.nanoseconds.max(end_ns);
        if let Some(result) = result {
            self.result(result);
        }
    }

    pub fn result(&mut self, result: ToolResult<'_>) {
        self.emit(result.call_id.and("result"), EventKind::Result(result));
    }

    pub fn lineage(&mut self, lineage: Lineage) {
        self.sink.lineage(&self.session, lineage);
    }

    pub fn finish(self) {
        for (session, (context, time)) in self.contexts {
            let id = context.id();
            let kind = EventKind::Fact(FactKind::Context(context));
            self.sink.event(
                &session,
                Stamped {
                    id,
                    time,
                    seq: 0,
                    thread: None,
                    node: None,
                    echo: false,
                    kind,
                    inside: None,
                },
            );
        }
        let labels = self.resource.0.iter().filter_map(|(key, value)| {
            let key = key.strip_prefix("driftgate.label.").filter(|key| !key.is_empty())?;
            Some((bounded(key).to_owned(), bounded(&value.display()?).to_owned()))
        });
        let project = self
            .resource
            .get("driftgate.project")
            .and_then(|name| Some(bounded(&name.display()?).to_owned()));
        let user_attributes = UserAttributes { project, labels: labels.take(MAX_LABELS).collect() };
        self.sink.end_resource(ResourceSummary {
            agent: self.session.agent,
            user_attributes,
            records: self.records,
            used: self.used,
        });
    }
}

pub(super) fn name(text: Option<&str>) -> Option<String> {
    text.map(|text| bounded(text).to_owned())
}
