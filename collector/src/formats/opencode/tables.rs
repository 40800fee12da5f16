//! The two layouts of OpenCode's database: that of OpenCode 1, and that of OpenCode 2. One database may hold both.

use rusqlite::{Connection, OptionalExtension};

use super::wire::{Message, Session, Times};
use super::{enter, read_message, v2};
use crate::emitter::Emitter;
use crate::json::{self, Str};
use crate::{limits, repair};

/// The tables with `session`, `message` or `part` in their names that are read, or are known to hold no steps.
const KNOWN_TABLES: [&str; 12] = [
    "session",
    "message",
    "part",
    "session_v2",
    "session_message",
    "session_part",
    "session_context_epoch",
    "session_entry",
    "session_inbox",
    "session_input",
    "session_pending",
    "session_share",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Layout {
    V1,
    V2,
}

/// The names of a database's tables.
pub(super) struct Tables(Vec<String>);

/// One message as it is stored.
pub(super) struct Stored {
    layout: Layout,
    session: Session,
    /// The JSON of the message, and then of its parts.
    pub rows: Vec<Vec<u8>>,
    /// OpenCode 2's type of message.
    kind: String,
    follows_abort: bool,
}

impl Tables {
    pub fn of(db: &Connection) -> rusqlite::Result<Self> {
        let mut query = db.prepare("SELECT name FROM sqlite_schema WHERE type = 'table'")?;
        let names = query.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
        Ok(Self(names))
    }

    fn has(&self, name: &str) -> bool {
        self.0.iter().any(|table| table == name)
    }

    pub fn holds(&self, layout: Layout) -> bool {
        match layout {
            Layout::V1 => ["session", "message", "part"].iter().all(|name| self.has(name)),
            Layout::V2 => ["session_v2", "session_message"].iter().all(|name| self.has(name)),
        }
    }

    /// The tables that seem to hold sessions, have rows, and are not read.
    pub fn unread(&self, db: &Connection) -> Vec<&str> {
        let has_rows = |name: &&str| {
            let sql = format!("SELECT 1 FROM \"{}\" LIMIT 1", name.replace('"', "\"\""));
            db.query_row(&sql, [], |_| Ok(())).is_ok()
        };
        // Late versions of OpenCode 1 have the table `session_message` too, beside the messages that are read.
        let is_readable = self.holds(Layout::V2)
            || (self.holds(Layout::V1) && (has_rows(&"message") || !has_rows(&"session_message")));
        let seems_to_matter = |name: &&str| {
            let words = ["session", "message", "part", "turn", "step", "thread", "conversation"];
            let is_telling =
                name.split('_').any(|word| words.contains(&word.trim_end_matches('s')));
            is_telling && !(is_readable && KNOWN_TABLES.contains(name)) && !name.starts_with("__")
        };
        let filled: Vec<&str> = self.0.iter().map(String::as_str).filter(has_rows).collect();
        let telling: Vec<&str> = filled.iter().copied().filter(seems_to_matter).collect();
        if telling.is_empty() && !is_readable { filled } else { telling }
    }

    /// The rowid, id and update time of each message, in rowid order.
    pub fn messages(
        &self,
        db: &Connection,
        layout: Layout,
    ) -> rusqlite::Result<Vec<(i64, String, i64)>> {
        let from = match layout {
            Layout::V1 => "message",
            // Converting a message to OpenCode 2 loses data, so the original is read instead if it still exists.
            Layout::V2 if self.holds(Layout::V1) => {
                "session_message WHERE id NOT IN (SELECT id FROM message)"
            }
            Layout::V2 => "session_message",
        };
        let sql = format!("SELECT rowid, id, coalesce(time_updated, 0) FROM {from} ORDER BY rowid");
        db.prepare(&sql)?.query_map([], |row| row.try_into())?.collect()
    }

    /// Loads a message with its parts. `None` if the message or its session is gone.
    pub fn load(
        &self,
        db: &Connection,
        layout: Layout,
        id: &str,
    ) -> rusqlite::Result<Option<Stored>> {
        let (message, parts) = match layout {
            Layout::V1 => (
                "SELECT session.id, parent_id, directory, version, session.time_created, CAST(coalesce(data, '') AS BLOB), '', 0
                 FROM message JOIN session ON session.id = session_id WHERE message.id = ?1 AND ?2 IS NOT NULL",
                Some("SELECT CAST(coalesce(data, '') AS BLOB) FROM part WHERE message_id = ? ORDER BY id"),
            ),
            Layout::V2 => (
                "SELECT session_v2.id, parent_id, directory, version, session_v2.time_created, CAST(coalesce(data, '') AS BLOB), type,
                    CASE type WHEN 'idle' THEN 1 IS (
                        SELECT iif(json_valid(data), data ->> '$.error.type' = 'aborted' AND data ->> '$.error.message' IS NOT ?2, 0)
                        FROM session_message WHERE session_id = own.session_id AND seq < own.seq ORDER BY seq DESC LIMIT 1
                    ) ELSE 0 END
                 FROM session_message AS own JOIN session_v2 ON session_v2.id = session_id WHERE own.id = ?1",
                self.has("session_part").then_some(
                    "SELECT CAST(coalesce(data, '') AS BLOB) FROM session_part WHERE message_id = ? ORDER BY ordinal",
                ),
            ),
        };
        let mut query = db.prepare_cached(message)?;
        let found = query.query_row([id, v2::STEP_INTERRUPTED], |row| row.try_into()).optional()?;
        let Some((session, parent_id, directory, version, created, data, kind, follows_abort)) =
            found
        else {
            return Ok(None);
        };
        let mut rows = vec![data];
        if let Some(parts) = parts {
            for part in db.prepare_cached(parts)?.query_map([id], |row| row.get(0))? {
                rows.push(part?);
            }
        }
        let time = Times { created, completed: None };
        let session = Session { id: session, parent_id, directory, location: None, version, time };
        Ok(Some(Stored { layout, session, rows, kind, follows_abort }))
    }
}

impl Stored {
    /// Emits the message's events, and says whether it is finished.
    pub fn read(&self, out: &mut Emitter<'_>) -> Result<bool, String> {
        let texts: Vec<_> = self.rows.iter().map(|row| repair::text(row)).collect();
        texts.iter().try_for_each(|text| limits::check(text)).map_err(|it| it.to_string())?;
        let parts = texts[1..].iter().map(|text| &**text);
        let read = match self.layout {
            Layout::V1 => self.read_v1(&texts[0], parts, out),
            Layout::V2 => self.read_v2(&texts[0], parts, out),
        };
        if read.is_err() {
            enter(&self.session, out);
            out.unread().rejected("message");
        }
        out.report_skipped();
        read.map_err(|error| json::describe(&error))
    }

    fn read_v1<'a>(
        &self,
        info: &'a str,
        parts: impl Iterator<Item = &'a str>,
        out: &mut Emitter<'_>,
    ) -> serde_json::Result<bool> {
        let message = Message {
            info: serde_json::from_str(info)?,
            parts: parts.map(serde_json::from_str).collect::<Result<_, _>>()?,
        };
        enter(&self.session, out);
        read_message(&self.session, &message, out);
        let is_prompt = &*message.info.role == "user" && !message.parts.is_empty();
        Ok(is_prompt || message.info.time.completed.is_some())
    }

    /// Reads a message of OpenCode 2. A response's parts have their own rows only while the response is running.
    fn read_v2<'a>(
        &self,
        message: &'a str,
        parts: impl Iterator<Item = &'a str>,
        out: &mut Emitter<'_>,
    ) -> serde_json::Result<bool> {
        let mut message: v2::Message<'_> = serde_json::from_str(message)?;
        message.kind = Str(self.kind.clone().into());
        let parts: Vec<_> = parts.map(serde_json::from_str).collect::<Result<_, _>>()?;
        if !parts.is_empty() {
            message.content = parts;
        }
        enter(&self.session, out);
        v2::read_message(&self.session, &message, self.follows_abort, out);
        Ok(message.is_finished())
    }
}
