//! `driftgate explain`: what a metric or a detector is, and how it is set up now.

use std::io::Write;

use anyhow::{Result, anyhow};
use clap::Args;
use driftgate_analysis::metrics::{Scale, Shape, Unit};
use driftgate_analysis::prices::Prices;
use driftgate_api::explain::{self, Entry, MetricEntry};
use driftgate_detectors::Watch;
use driftgate_model::finding::{Direction, Severity};

use crate::Exit;
use crate::args::Format;
use crate::context::Context;
use crate::output::style::{COMMAND, STRONG, paint};
use crate::output::table::Table;
use crate::output::{self, text};

#[derive(Debug, Args)]
pub struct Options {
    /// A metric, a detector or a rule [default: list them all]
    name: Option<String>,
    /// How to print it
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(options: &Options, context: &Context, out: &mut dyn Write) -> Result<Exit> {
    let settings = &context.config.detection;
    let entries = match &options.name {
        Some(name) => vec![explain::one(name, settings).map_err(|message| anyhow!(message))?],
        None => explain::all(settings),
    };
    match (options.format, &entries[..]) {
        (Format::Json, [one]) => output::json(out, one)?,
        (Format::Json, all) => output::json(out, &all)?,
        (Format::Csv, all) => {
            let row = |entry: &Entry| {
                [entry.name, entry.kind, entry.summary, entry.explanation]
                    .map(str::to_owned)
                    .to_vec()
            };
            output::csv(out, ["name", "kind", "summary", "explanation"], all.iter().map(row))?;
        }
        (Format::Table, [one]) => write_one(out, one, context)?,
        (Format::Table, all) => write_list(out, all, context)?,
    }
    Ok(Exit::Success)
}

fn in_words(watch: &Watch) -> String {
    let change = if watch.direction == Direction::Both {
        "change".to_owned()
    } else {
        watch.direction.to_string()
    };
    let scale = match (watch.metric.shape, watch.scale) {
        (Shape::Flag, _) => "as a proportion of sessions".to_owned(),
        (shape, scale) => {
            let rate = if shape == Shape::Count { "per tool call, " } else { "" };
            format!("{rate}on the {} scale", if scale == Scale::Log { "log" } else { "raw" })
        }
    };
    let effect =
        if watch.severity == Severity::Block { "fails `check`" } else { "gives a warning" };
    let small = (watch.metric.least > 1.0).then(|| {
        format!(
            " Sessions with fewer than {} {} are passed over.",
            watch.metric.least, watch.metric.per
        )
    });
    let run = text::count(watch.run_length, "session");
    format!(
        "It is judged {scale}. A {change} of more than {}σ for {run} in a row {effect}.{}",
        watch.threshold,
        small.unwrap_or_default()
    )
}

fn write_one(out: &mut dyn Write, entry: &Entry, context: &Context) -> Result<()> {
    writeln!(
        out,
        "{}: {}\n\n{}",
        paint(STRONG, entry.name),
        entry.summary,
        text::wrap(entry.explanation)
    )?;
    let Some(metric) = &entry.metric else {
        if let Some(keys) = &entry.keys {
            writeln!(out, "\nThat is the default. To change it, set {keys} in driftgate.toml.")?;
        }
        return Ok(());
    };
    let unwatched = || {
        format!(
            "It is not watched. To watch it, put `watch = true` under [metrics.\"{}\"] in driftgate.toml.",
            entry.name
        )
    };
    writeln!(out, "\n{}", text::wrap(&metric.watch.as_ref().map_or_else(unwatched, in_words)))?;
    if metric.unit == Unit::Usd {
        writeln!(out, "The built-in prices are those of {}.", Prices::as_of())?;
    }
    Ok(writeln!(
        out,
        "\nSee it over time: {}",
        paint(COMMAND, context.command(&format!("metrics {} --by week", entry.name)))
    )?)
}

fn write_list(out: &mut dyn Write, entries: &[Entry], context: &Context) -> Result<()> {
    let mut table = Table::new(["NAME", "WATCHED FOR", "WHAT IT IS"]);
    for entry in entries {
        let watched = match &entry.metric {
            Some(MetricEntry { watched: Some(Severity::Block), direction, .. }) => {
                direction.to_string()
            }
            Some(MetricEntry { watched: Some(Severity::Warn), direction, .. }) => {
                format!("{direction} (warns)")
            }
            Some(_) => String::new(),
            None => format!("({})", entry.kind),
        };
        table.row([entry.name.to_owned(), watched, entry.summary.to_owned()]);
    }
    table.write(out, 0)?;
    Ok(writeln!(out, "\nFor more on one: {}", paint(COMMAND, context.command("explain NAME")))?)
}
