//! `driftgate sessions`: lists sessions.

use std::io::Write;

use anyhow::Result;
use clap::Args;
use driftgate_analysis::metrics;
use driftgate_api::paging::SessionPages;
use driftgate_api::view::SessionView;
use driftgate_api::{Api, Filter, ShortIds, filter};
use driftgate_model::Session;
use serde::ser::{SerializeSeq, Serializer};

use crate::Exit;
use crate::args::{FilterOptions, Format};
use crate::context::Context;
use crate::output::style::{FAINT, paint};
use crate::output::table::Table;
use crate::output::{self, text};

const TABLE_ROWS: usize = 20;
const COLUMNS: [(&str, &str); 6] = [
    (">TIME", "duration_s"),
    (">CALLS", "tool_calls"),
    (">READ FIRST", "read_before_edit"),
    (">READ:EDIT", "read_edit_ratio"),
    (">ERRORS", "tool_errors"),
    (">COST", "cost_usd"),
];

#[derive(Debug, Args)]
pub struct Options {
    /// Only the newest N, or all with 0 [default: 20 in a table, otherwise all]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
    /// How to print them
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    filter: FilterOptions,
}

pub fn run(options: Options, context: &Context, out: &mut dyn Write) -> Result<Exit> {
    let (mut api, filter) = (context.api_to_read()?, Filter::from(options.filter));
    let total = api.count_sessions(filter.clone())?;
    if total == 0 {
        tracing::info!("{}", context.why_no_sessions(&mut *api, &filter)?);
    }
    let limit = options.limit.or((options.format == Format::Table).then_some(TABLE_ROWS));
    let pages = SessionPages::newest(&mut *api, filter, None, limit)?;
    match options.format {
        Format::Json => write_json(out, pages, &mut *api)?,
        Format::Csv => write_csv(out, pages, &mut *api)?,
        Format::Table if total == 0 => {}
        Format::Table => {
            let mut sessions = Vec::new();
            pages.for_each(&mut *api, |_, page| {
                sessions.extend(page);
                anyhow::Ok(())
            })?;
            let ids = ShortIds::of_ids(&mut *api, sessions.iter().map(|session| &session.key.id))?;
            write_table(out, &sessions, total, &ids, context)?
        }
    }
    Ok(Exit::Success)
}

fn write_json(out: &mut dyn Write, pages: SessionPages, api: &mut dyn Api) -> Result<()> {
    let mut serializer = serde_json::Serializer::pretty(&mut *out);
    let mut list = serializer.serialize_seq(None)?;
    pages.for_each(api, |_, page| {
        anyhow::Ok(page.iter().try_for_each(|it| list.serialize_element(&SessionView::from(it)))?)
    })?;
    list.end()?;
    Ok(writeln!(out)?)
}

/// The last rows that `--limit` leaves. Only a table has a limit by default.
pub fn newest<T>(rows: &[T], limit: Option<usize>, format: Format, table_rows: usize) -> &[T] {
    filter::newest(rows, limit.or((format == Format::Table).then_some(table_rows)))
}

fn write_table(
    out: &mut dyn Write,
    sessions: &[Session],
    total: usize,
    ids: &ShortIds,
    context: &Context,
) -> Result<()> {
    let mut table = Table::new(
        ["SESSION", "STARTED", "AGENT", "PROJECT", "MODEL"]
            .into_iter()
            .chain(COLUMNS.map(|column| column.0))
            .chain(["WORK"]),
    );
    let shown: Vec<_> = COLUMNS.iter().filter_map(|(_, name)| metrics::named(name).ok()).collect();
    let mut values = text::Values::default();
    for session in sessions {
        let names = [Some(&session.key.agent), session.project.as_ref(), session.model.as_ref()];
        let names = names.map(|name| text::cut(&text::or_unknown(name.map(String::as_str)), 28));
        let start = [text::clean(ids.of(&session.key.id)), context.minute(session.started_at)];
        table.row(
            start
                .into_iter()
                .chain(names)
                .chain(shown.iter().map(|metric| values.of(metric, session)))
                .chain([paint(FAINT, text::cut(&text::clean(&session.work.caption()), 44))]),
        );
    }
    table.write(out, 0)?;
    let limited = (sessions.len() < total)
        .then(|| format!("The newest {} of {total}; --limit 0 shows all.", sessions.len()));
    for note in values.legend().into_iter().chain(limited) {
        writeln!(out, "{}", paint(FAINT, note))?;
    }
    Ok(())
}

fn write_csv(out: &mut dyn Write, pages: SessionPages, api: &mut dyn Api) -> Result<()> {
    let header =
        ["id", "agent", "agent_version", "project", "model", "started_at", "ended_at", "labels"];
    // The header names every score, so the sessions are gone through twice.
    let mut metrics = Vec::from_iter(metrics::ALL);
    let mut note = None;
    pages.clone().for_each(api, |_, page| {
        let mut names = metrics::score_names(&page);
        names.extend(metrics.iter().map(|metric| metric.name));
        note = note.take().or_else(|| metrics::unlisted_scores(&names));
        metrics = metrics::with_scores(names);
        anyhow::Ok(())
    })?;
    note.iter().for_each(|note| tracing::warn!("{note}"));
    let row = |session: &Session| {
        let labels: Vec<String> =
            session.labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
        let mut row = vec![session.key.id.clone(), session.key.agent.clone()];
        row.extend(
            [&session.agent_version, &session.project, &session.model]
                .map(|name| name.clone().unwrap_or_default()),
        );
        row.extend([
            session.started_at.to_string(),
            session.ended_at.to_string(),
            labels.join(";"),
        ]);
        row.extend(
            metrics.iter().map(|metric| output::csv_number(session.readings.value(metric.name))),
        );
        row
    };
    let mut csv =
        output::Csv::new(out, header.into_iter().chain(metrics.iter().map(|it| it.name)))?;
    pages.for_each(api, |_, page| page.iter().try_for_each(|session| csv.row(row(session))))?;
    csv.finish()
}
