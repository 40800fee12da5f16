//! The public views, for export and for SQL. Their rows are made from the same JSON that the commands print.

mod columns;

use driftgate_analysis::metrics;
use driftgate_api::ledger::FindingView;
use driftgate_api::paging::SessionPages;
use driftgate_api::timeline::Timeline;
use driftgate_api::view::SessionView;
use driftgate_api::{Api, Error, Filter, Number, Result};
pub use driftgate_frames::ParquetWriter;
use driftgate_model::{Session, Time};
use driftgate_store::Scratch;
use serde_json::{Value, json};

pub use self::columns::View;

/// The names of a query's columns, and its rows.
pub type Answer = (Vec<String>, Vec<Vec<Value>>);

/// Calls `take` with each row of a view, so that no more than one session's events are held at once.
pub fn rows<E: From<Error>>(
    api: &mut dyn Api,
    view: View,
    filter: &Filter,
    take: &mut dyn FnMut(Vec<Value>) -> std::result::Result<(), E>,
) -> std::result::Result<(), E> {
    let columns = view.columns();
    let mut take = |mut object: Value| {
        let cell = |name: &str| object.get_mut(name).map(Value::take).unwrap_or_default();
        take(columns.iter().map(|column| column.name).map(cell).collect())
    };
    let filter = filter.clone();
    let pages = SessionPages::all(filter.clone());
    match view {
        View::Sessions => {
            pages.for_each(api, |_, page| page.iter().map(session_row).try_for_each(&mut take))
        }
        View::Metrics => {
            pages.for_each(api, |_, page| page.iter().flat_map(metric_rows).try_for_each(&mut take))
        }
        View::Events => pages.for_each(api, |api, page| {
            page.iter().try_for_each(|session| {
                event_rows(session, api.timeline(session.key.clone())?).try_for_each(&mut take)
            })
        }),
        View::Findings => {
            api.ledger(filter)?.iter().try_for_each(|it| take(json!(FindingView::from(it))))
        }
        View::Outcomes => api.outcomes(None)?.iter().try_for_each(|it| take(json!(it))),
    }
}

/// Runs one SELECT, in SQLite's dialect. Only the views that it names are worked out.
pub fn sql(api: &mut dyn Api, query: &str, filter: &Filter) -> Result<Answer> {
    let mut scratch = Scratch::new().map_err(invalid)?;
    for view in View::ALL {
        scratch.create(view.name(), &view.columns()).map_err(invalid)?;
    }
    scratch.check(query).map_err(invalid)?;
    // The views are found in the query's text, because SQLite does not report a table as read if only its column in a
    // `JOIN ... USING` is used.
    let words = || query.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    let is_named = |view: &View| words().any(|word| word.eq_ignore_ascii_case(view.name()));
    for view in View::ALL.into_iter().filter(is_named) {
        rows(api, view, filter, &mut |row| scratch.insert(view.name(), row).map_err(invalid))?;
    }
    scratch.run(query).map_err(invalid)
}

fn invalid(cause: impl ToString) -> Error {
    Error::Invalid(cause.to_string())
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

fn event_rows(session: &Session, timeline: Timeline) -> impl Iterator<Item = Value> {
    (1..).zip(timeline.steps).map(|(number, step): (u64, _)| {
        let mut row = json!(step);
        (row["session_id"], row["agent"]) = (json!(session.key.id), json!(session.key.agent));
        row["step"] = json!(number);
        row
    })
}

fn known(time: Time) -> Option<Time> {
    Some(time).filter(|time| *time != Time::UNKNOWN)
}
