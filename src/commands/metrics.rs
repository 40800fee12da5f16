//! `driftgate metrics`: metrics rolled up by time, model, version, project or label.

use std::collections::{HashMap, HashSet, VecDeque};
use std::io::Write;

use anyhow::Result;
use clap::Args;
use driftgate_analysis::metrics::{self, Metric};
use driftgate_api::paging::SessionPages;
use driftgate_api::rollup::{By, Group, Rollup, Zone};
use driftgate_api::{Filter, ShortIds, view};
use driftgate_engine::rollup::Sums;
use driftgate_model::{Session, Time};

use super::sessions::newest;
use crate::Exit;
use crate::args::{FilterOptions, Format};
use crate::context::Context;
use crate::output::style::{FAINT, paint};
use crate::output::table::Table;
use crate::output::{self, text};

const HEADLINE: [&str; 8] = [
    "tool_calls",
    "read_before_edit",
    "read_edit_ratio",
    "error_rate",
    "retry_rate",
    "thinking_depth",
    "cost_usd",
    "cost_per_call",
];
const TABLE_ROWS: usize = 30;
const SPARK_WIDTH: usize = 60;
const TREND_WIDTH: usize = 20;

#[derive(Debug, Args)]
pub struct Options {
    /// The metrics to show [default: the main ones in a table, otherwise all]
    #[arg(value_name = "NAME", value_parser = metrics::named)]
    names: Vec<&'static Metric>,
    /// session, day, week, month, agent, model, version, project, label, or label:KEY
    #[arg(long, default_value = "day", value_name = "GROUP")]
    by: By,
    /// Only the newest N groups, or all with 0 [default: 30 in a table, otherwise all]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
    /// How to print them
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    filter: FilterOptions,
}

struct Rolled<'a> {
    by: By,
    metrics: Vec<&'static Metric>,
    members: Members,
    groups: &'a [Group],
    shown: &'a [Group],
}

/// What the table shows of the sessions themselves.
#[derive(Default)]
struct Members {
    /// For each group, the start of its newest session, and the trend's metric in its last few.
    recent: HashMap<Option<String>, (Time, VecDeque<Option<f64>>)>,
    agents_and_projects: HashSet<(String, Option<String>)>,
}

impl Members {
    fn add(&mut self, group: Option<String>, session: Session, trend: &str) {
        let (start, values) = self.recent.entry(group).or_default();
        *start = session.started_at;
        values.push_back(session.readings.value(trend));
        values.drain(..values.len().saturating_sub(TREND_WIDTH));
        self.agents_and_projects.insert((session.key.agent, session.project));
    }
}

pub fn run(options: Options, context: &Context, out: &mut dyn Write) -> Result<Exit> {
    let (mut api, filter) = (context.api_to_read()?, Filter::from(options.filter));
    let (are_named, is_table) = (!options.names.is_empty(), options.format == Format::Table);
    let trend = options.names.first().map_or("read_edit_ratio", |metric| metric.name);
    let mut members = Members::default();
    // Only the table, with its sparklines, needs the sessions themselves.
    let Rollup { metrics: names, groups, note } = if is_table {
        let headline = metrics::ALL.iter().filter(|metric| HEADLINE.contains(&metric.name));
        let mut sums = Sums::new(if are_named { options.names } else { headline.collect() });
        SessionPages::all(filter.clone()).for_each(&mut *api, |_, page| {
            sums.add_sessions(&page, &options.by, &context.zone)?;
            for session in page {
                members.add(options.by.key(&session, &context.zone), session, trend);
            }
            anyhow::Ok(())
        })?;
        sums.finish()?
    } else {
        let names = options.names.iter().map(|metric| metric.name.to_owned()).collect();
        let zone = Zone(context.zone.clone());
        api.roll_up(filter.clone(), options.by.clone(), names, zone, options.limit)?
    };
    note.iter().for_each(|note| tracing::warn!("{note}"));
    let metrics = names.iter().filter_map(|name| metrics::named(name).ok()).collect();
    if groups.is_empty() {
        tracing::info!("{}", context.why_no_sessions(&mut *api, &filter)?);
    }
    let shown = newest(&groups, options.limit, options.format, TABLE_ROWS);
    let rolled = Rolled { by: options.by, metrics, members, groups: &groups, shown };
    match options.format {
        Format::Json => output::json(out, &view::groups(shown, &names))?,
        Format::Csv => rolled.write_csv(out)?,
        Format::Table if groups.is_empty() => {}
        Format::Table => {
            let named = groups.iter().rev().take(shown.len().max(SPARK_WIDTH));
            let ids = named.filter(|_| rolled.by == By::Session).filter_map(|it| it.key.as_ref());
            rolled.write_table(out, trend, &ShortIds::of_ids(&mut *api, ids)?, context)?;
        }
    }
    Ok(Exit::Success)
}

impl Rolled<'_> {
    fn names(&self) -> impl Iterator<Item = &'static str> {
        self.metrics.iter().map(|metric| metric.name)
    }

    fn write_csv(&self, out: &mut dyn Write) -> Result<()> {
        let row = |group: &Group| {
            let start = [group.key.clone().unwrap_or_default(), group.sessions.to_string()];
            start
                .into_iter()
                .chain(group.values.iter().map(|pooled| output::csv_number(pooled.value)))
                .collect()
        };
        output::csv(
            out,
            ["group", "sessions"].into_iter().chain(self.names()),
            self.shown.iter().map(row),
        )
    }

    /// Groups that follow one another get a sparkline for each metric. Others each get one of `trend`.
    fn write_table(
        &self,
        out: &mut dyn Write,
        trend: &str,
        ids: &ShortIds,
        context: &Context,
    ) -> Result<()> {
        let mut headings = vec![
            format!("\n{}", self.by),
            if self.by == By::Session { "\nstarted" } else { ">\nsessions" }.to_owned(),
        ];
        headings.extend(self.names().map(|name| format!(">{}", on_two_lines(name))));
        headings.extend((!self.by.is_timeline()).then(|| format!("{trend},\nsession by session")));

        let (mut table, mut values) = (Table::new(headings), text::Values::default());
        for group in self.shown {
            let (start, recent) = self.members.recent.get(&group.key).cloned().unwrap_or_default();
            let mut row = match (&self.by, &group.key) {
                (By::Session, Some(id)) => vec![text::clean(ids.of(id)), context.minute(start)],
                _ => vec![text::or_unknown(group.key.as_deref()), group.sessions.to_string()],
            };
            for (metric, pooled) in self.metrics.iter().zip(&group.values) {
                row.push(values.write(
                    metric,
                    pooled.value,
                    pooled.is_estimate,
                    pooled.is_lower_bound,
                ));
            }
            row.extend((!self.by.is_timeline()).then(|| text::sparkline(recent)));
            table.row(row);
        }
        table.write(out, 0)?;
        if self.by.is_timeline() && self.groups.len() > 1 {
            self.write_sparklines(out, ids)?;
        }
        values
            .legend()
            .into_iter()
            .chain(self.notes())
            .try_for_each(|note| writeln!(out, "{}", paint(FAINT, note)))?;
        Ok(())
    }

    fn write_sparklines(&self, out: &mut dyn Write, ids: &ShortIds) -> Result<()> {
        let groups = &self.groups[self.groups.len().saturating_sub(SPARK_WIDTH)..];
        let name = |group: &Group| {
            text::or_unknown(
                group
                    .key
                    .as_deref()
                    .map(|key| if self.by == By::Session { ids.of(key) } else { key }),
            )
        };
        let span = format!("{} to {}", name(&groups[0]), name(&groups[groups.len() - 1]));
        let mut table = Table::new(["", &span, ">lowest", ">highest"]);
        for (column, metric) in self.metrics.iter().enumerate() {
            let values = || groups.iter().map(|group| group.values[column].value);
            let extreme = |pick| {
                values()
                    .flatten()
                    .reduce(pick)
                    .map_or(text::UNKNOWN.to_owned(), |value| metric.unit.format(value))
            };
            table.row([
                metric.name.to_owned(),
                text::sparkline(values()),
                extreme(f64::min as fn(f64, f64) -> f64),
                extreme(f64::max),
            ]);
        }
        writeln!(out)?;
        table.write(out, 0)?;
        Ok(writeln!(out)?)
    }

    fn notes(&self) -> impl Iterator<Item = String> {
        let (shown, all) = (self.shown.len(), self.groups.len());
        let limited = (shown < all).then(|| {
            format!("The table has the newest {shown} of {all} rows; --limit 0 shows all.")
        });
        let is_mixed = self.members.agents_and_projects.len() > 1;
        let mixed = (is_mixed && !matches!(self.by, By::Project | By::Agent))
            .then(|| "Several agents or projects are mixed here; --agent and --project compare like with like.".to_owned());
        limited.into_iter().chain(mixed)
    }
}

/// Breaks a metric's name at the underscore nearest its middle, to keep its column narrow.
fn on_two_lines(name: &str) -> String {
    let middle =
        name.match_indices('_').map(|(at, _)| at + 1).min_by_key(|at| at.abs_diff(name.len() / 2));
    let (first, second) = name.split_at(middle.unwrap_or(0));
    format!("{first}\n{second}")
}
