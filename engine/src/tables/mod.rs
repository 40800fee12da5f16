//! The public views, for export and for SQL. Their rows are made from the same JSON that the commands print.

mod columns;

use std::str::FromStr;

use driftgate_analysis::metrics;
use driftgate_analysis::trajectory::Trajectory;
pub use driftgate_frames::ParquetWriter;
use driftgate_model::{Session, Time};
use driftgate_store::Scratch;
use serde_json::{Value, json};

use crate::view::{self, Number, SessionView};
use crate::{Engine, Error, Filter, Result, refresh};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum View {
    Sessions,
    Metrics,
    Events,
    Findings,
    Outcomes,
}

impl View {
    pub const ALL: [Self; 5] =
        [Self::Sessions, Self::Metrics, Self::Events, Self::Findings, Self::Outcomes];

    pub fn name(self) -> &'static str {
        match self {
            Self::Sessions => "sessions",
            Self::Metrics => "metrics",
            Self::Events => "events",
            Self::Findings => "findings",
            Self::Outcomes => "outcomes",
        }
    }

    pub fn summary(self) -> &'static str {
        match self {
            Self::Sessions => "One row for each session, with a further column for each metric",
            Self::Metrics => "One row for each metric of each session",
            Self::Events => "One row for each step, as `show` lists them",
            Self::Findings => "One row for each finding in the ledger",
            Self::Outcomes => "One row for each recorded outcome",
        }
    }
}

impl FromStr for View {
    type Err = String;

    fn from_str(name: &str) -> std::result::Result<Self, String> {
        let found = Self::ALL.into_iter().find(|view| view.name() == name);
        found.ok_or_else(|| format!("the views are {}", Self::ALL.map(Self::name).join(", ")))
    }
}

/// The names of a query's columns, and its rows.
pub type Answer = (Vec<String>, Vec<Vec<Value>>);

impl Engine {
    /// Hands over each row of a view, so that no more than one session's events are held at once.
    pub fn rows<E: From<Error>>(
        &mut self,
        view: View,
        filter: &Filter,
        now: Time,
        take: &mut dyn FnMut(Vec<Value>) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let columns = view.columns();
        let mut take = |mut object: Value| {
            let cell = |name: &str| object.get_mut(name).map(Value::take).unwrap_or_default();
            take(columns.iter().map(|column| column.name).map(cell).collect())
        };
        match view {
            View::Sessions => self.sessions(filter)?.iter().map(session_row).try_for_each(take),
            View::Metrics => self.sessions(filter)?.iter().flat_map(metric_rows).try_for_each(take),
            View::Events => self.sessions(filter)?.iter().try_for_each(|session| {
                let Some(record) = self.store.record(&session.key).map_err(Error::from)? else {
                    return Ok(());
                };
                let (_, trajectory) = refresh::measure(&session.key, record, None, &self.prices);
                event_rows(session, &trajectory).try_for_each(&mut take)
            }),
            View::Findings => self.ledger(filter, now)?.iter().try_for_each(|it| take(json!(it))),
            View::Outcomes => self.outcomes(None)?.iter().try_for_each(|it| take(json!(it))),
        }
    }

    /// Runs one SELECT, in SQLite's dialect. Only the views that it names are worked out.
    pub fn sql(&mut self, query: &str, filter: &Filter, now: Time) -> Result<Answer> {
        let mut scratch = Scratch::new()?;
        View::ALL.into_iter().try_for_each(|view| scratch.create(view.name(), &view.columns()))?;
        scratch.check(query)?;
        // SQLite does not report a table of which a join by USING reads no other column.
        let words = || query.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
        let is_named = |view: &View| words().any(|word| word.eq_ignore_ascii_case(view.name()));
        for view in View::ALL.into_iter().filter(is_named) {
            self.rows::<Error>(
                view,
                filter,
                now,
                &mut |row| Ok(scratch.insert(view.name(), row)?),
            )?;
        }
        Ok(scratch.run(query)?)
    }
}

fn session_row(session: &Session) -> Value {
    let mut row = json!(SessionView::from(session));
    for metric in metrics::ALL {
        row[metric.name] = row["metrics"][metric.name].take();
    }
    row
}

fn metric_rows(session: &Session) -> impl Iterator<Item = Value> {
    session.readings.0.iter().map(|(name, reading)| {
        let measure = reading.as_ref().ok();
        let sides = measure.and_then(|it| Some((Number(it.amount), Number(it.per?)))).unzip();
        json!({
            "session_id": session.key.id,
            "agent": session.key.agent,
            "project": session.project,
            "model": session.model,
            "started_at": known(session.started_at),
            "metric": name,
            "value": measure.and_then(|it| it.value()).map(Number),
            "numerator": sides.0,
            "denominator": sides.1,
            "basis": measure.and_then(|it| it.basis.as_ref()).map(ToString::to_string),
            "unknown": metrics::why_unknown(name, reading),
        })
    })
}

fn event_rows<'a>(session: &'a Session, trajectory: &'a Trajectory) -> impl Iterator<Item = Value> {
    (1..).zip(view::timeline(trajectory)).map(|(number, step): (u64, _)| {
        let mut row = json!(step);
        (row["session_id"], row["agent"]) = (json!(session.key.id), json!(session.key.agent));
        (row["step"], row["time"]) = (json!(number), json!(known(step.time)));
        row
    })
}

fn known(time: Time) -> Option<Time> {
    Some(time).filter(|time| *time != Time::UNKNOWN)
}
