//! Stamps a reader's events with their session, time and position, and hands them on.

use std::path::Path;

use driftgate_model::batch::{Lineage, UserAttributes};
use driftgate_model::event::{EventKind, Sink, ToolCall, ToolResult};
use driftgate_model::fact::{Context, FactKind, Skipped, Stamped};
use driftgate_model::{Digest, SessionKey, Time};
use serde::{Deserialize, Serialize};

use crate::json;
use crate::names::{bounded, uuid_in};
use crate::unread::Unread;

/// A [`Sink`] for session files, which may also hold OTLP requests and gate events.
pub trait FileSink: Sink {
    /// Makes `session` part of `parent`, and overrules any parent that [`Sink::part_of`] gave it.
    fn moves_to(&mut self, session: &SessionKey, parent: &SessionKey);
    /// Says which line the next events come from. `None` if their record has many lines.
    fn at_line(&mut self, _line: Option<u64>) {}
    /// Sets the project and labels that the file states for a session.
    fn give(&mut self, session: &SessionKey, user_attributes: &UserAttributes);
}

/// Where the records come from.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Origin<'a> {
    /// `None` for a pipe.
    pub path: Option<&'a Path>,
    /// When the file was last written, or the record came through the pipe.
    pub written: Time,
}

/// What the emitter carries from one line to the next.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub(crate) struct Position {
    pub session: Option<SessionKey>,
    /// The latest timestamp so far. It never goes back: logs are not quite in time order, and line order wins.
    clock_ms: i64,
    /// The header's time, for logs whose other lines have none.
    opened_ms: i64,
    seq: u64,
    /// What was left unread in the whole file. Unlike the other fields, it is kept when the session changes.
    #[serde(default)]
    pub unread: Unread,
}

/// What a reader hands its events to. A new one is made for each record.
pub(crate) struct Emitter<'a> {
    pub sink: &'a mut dyn FileSink,
    position: &'a mut Position,
    /// `None` for standard input.
    pub path: Option<&'a Path>,
    pub written: Time,
    /// The subagent that the record belongs to. `None` for the main agent.
    pub thread: Option<String>,
    /// The record's node in a conversation that is a tree. Only the next event gets it.
    pub node: Option<Digest>,
    /// Whether the record repeats something that another record reports better.
    pub echo: bool,
}

impl<'a> Emitter<'a> {
    pub fn new(sink: &'a mut dyn FileSink, position: &'a mut Position, origin: Origin<'a>) -> Self {
        let Origin { path, written } = origin;
        Self { sink, position, path, written, thread: None, node: None, echo: false }
    }

    pub fn session(&self) -> Option<&SessionKey> {
        self.position.session.as_ref()
    }

    /// Makes this the session that later events belong to. Returns whether the session changed.
    pub fn enter(&mut self, agent: &str, id: &str) -> bool {
        let changed =
            self.session().is_none_or(|key| key.id != bounded(id) || key.agent != bounded(agent));
        if changed {
            self.report_skipped();
            let session = Some(SessionKey::new(bounded(agent), bounded(id)));
            let mut unread = std::mem::take(&mut self.position.unread);
            unread.agent = Some(bounded(agent).to_owned());
            *self.position = Position { session, unread, ..Position::default() };
        }
        changed
    }

    /// Enters the session that the file is named after, for when its header is missing or broken.
    pub fn enter_by_name(&mut self, agent: &str, first_record: &str) {
        let name = self.path.and_then(Path::file_name).map(|name| name.to_string_lossy());
        let id = name.as_deref().and_then(uuid_in).map(str::to_owned);
        self.enter(agent, &id.unwrap_or_else(|| Digest::of(first_record).to_string()));
    }

    pub fn unread(&mut self) -> &mut Unread {
        &mut self.position.unread
    }

    /// Skips a record, and counts it as unread unless `is_ignored` says that its type is of no use.
    pub fn skip_record(&mut self, record: &str, is_ignored: impl Fn(&str) -> bool) {
        let kind = json::type_of(record).unwrap_or_default();
        if !is_ignored(&kind) {
            self.unread().record(&kind, record);
        }
    }

    /// Moves the clock to a record's time.
    pub fn at(&mut self, timestamp: Option<&str>) {
        self.at_time(timestamp.and_then(Time::parse));
    }

    pub fn at_time(&mut self, time: Option<Time>) {
        // The clock never goes back, so one line dated in the future would misdate all later ones.
        let is_stray = |time: &Time| {
            time.is_far_after(Time(self.position.clock_ms))
                && time.is_far_after(jiff::Timestamp::now().into())
        };
        if let Some(time) = time.filter(|time| time.is_real() && !is_stray(time)) {
            self.position.clock_ms = self.position.clock_ms.max(time.0);
        }
    }

    /// Resets the clock and sequence number, for a record that must get the same ones whatever was read before it.
    pub fn restart(&mut self, time: Option<Time>, seq: u64) {
        self.position.clock_ms = 0;
        self.position.seq = seq;
        self.at_time(time);
    }

    /// Uses the file's modification time for events that have no time of their own.
    pub fn date_by_file(&mut self) {
        self.position.opened_ms = self.written.0;
    }

    /// Notes a header's time. It leaves the clock alone, as a fork's header is newer than its lines.
    pub fn opened_at(&mut self, timestamp: Option<&str>) {
        self.position.opened_ms = timestamp.and_then(Time::parse).unwrap_or(Time::UNKNOWN).0;
    }

    /// Stamps an event and hands it on. An event that comes before any session is dropped.
    pub fn emit(&mut self, id: Digest, kind: EventKind<'_>) {
        let Position { session: Some(session), clock_ms, opened_ms, seq, unread } = self.position
        else {
            return;
        };
        unread.has_work |= matches!(
            kind,
            EventKind::Text(_)
                | EventKind::Call(_)
                | EventKind::Fact(FactKind::Response(_) | FactKind::Tally(_))
        );
        *seq += 1;
        let time = Time(if *clock_ms == 0 { *opened_ms } else { *clock_ms });
        let thread = self.thread.clone();
        let node = self.node.take();
        self.sink.event(
            session,
            Stamped { id, time, seq: *seq, thread, node, echo: self.echo, kind, inside: None },
        );
    }

    /// Emits a fact that some of the session's log was not read, if that has happened since the last call.
    pub fn report_skipped(&mut self) {
        let Position { session: Some(session), clock_ms, opened_ms, seq, unread } = self.position
        else {
            return;
        };
        let Some(skipped) = unread.take_unreported() else { return };
        let name = match skipped {
            Skipped::UnknownRecords => "unknown records",
            Skipped::Work => "skipped work",
        };
        let id = Digest::of(name).and(&session.id);
        let time = Time(if *clock_ms == 0 { *opened_ms } else { *clock_ms });
        let kind = EventKind::Fact(FactKind::Skipped(skipped));
        let thread = self.thread.clone();
        self.sink.event(
            session,
            Stamped { id, time, seq: *seq, thread, node: None, echo: false, kind, inside: None },
        );
    }

    pub fn fact(&mut self, id: Digest, fact: FactKind) {
        self.emit(id, EventKind::Fact(fact));
    }

    pub fn call(&mut self, id: Digest, call: ToolCall<'_>) {
        self.emit(id.and("call"), EventKind::Call(call));
    }

    pub fn result(&mut self, id: Digest, result: ToolResult<'_>) {
        self.emit(id.and("result"), EventKind::Result(result));
    }

    pub fn context(&mut self, context: Context) {
        let id = [&self.thread, &context.cwd, &context.agent_version]
            .iter()
            .fold(Digest::of("context"), |id, part| id.and(part.as_deref().unwrap_or_default()));
        self.fact(id, FactKind::Context(context));
    }

    /// Records a digest that only this session and its forks share, so that the store can link them.
    pub fn lineage(&mut self, mark: Digest) {
        if let Some(session) = &self.position.session {
            self.sink.lineage(session, Lineage::Shared(mark.and(&session.agent)));
        }
    }

    /// Links the session to its forks or to its original. Both sides pass the id of the original session.
    pub fn lineage_of(&mut self, session_id: &str) {
        self.lineage(Digest::of("session").and(session_id));
    }

    /// Makes the session a subagent of the one with this id.
    pub fn part_of(&mut self, parent_id: &str) {
        if let Some(session) = &self.position.session {
            self.sink.part_of(session, &SessionKey::new(&session.agent, bounded(parent_id)));
        }
    }
}
