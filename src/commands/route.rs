//! `driftgate route`: whether a change may go on by itself, or needs a person.

use std::io::Write;

use anyhow::Result;
use clap::Args;
use clap::builder::NonEmptyStringValueParser as Name;
use driftgate_review::route::{self, Route, RouteRequest, Routed};

use crate::Exit;
use crate::args::ReportFormat;
use crate::context::Context;
use crate::output::style::{CAUTION, GOOD, paint};
use crate::output::table::Table;
use crate::output::{self, text};

#[derive(Debug, Args)]
pub struct Options {
    /// The files that the change touches
    #[arg(long, value_name = "FILE", num_args = 0..)]
    changed: Vec<String>,
    /// All that has changed since this revision, uncommitted and untracked files too
    #[arg(long, value_name = "REV")]
    diff: Option<String>,
    /// What the change cost to make
    #[arg(long, value_name = "DOLLARS", allow_negative_numbers = true)]
    cost: Option<f64>,
    /// The confidence in it, from 0 to 1
    #[arg(long, value_name = "P", allow_negative_numbers = true)]
    confidence: Option<f64>,
    /// The interval of a benchmark's change, where more is better
    #[arg(long, value_name = "LOW,HIGH", allow_hyphen_values = true, value_parser = interval)]
    interval: Option<[f64; 2]>,
    /// Take the interval from comparing these two arms
    #[arg(long, num_args = 2, value_names = ["BASE", "CANDIDATE"], conflicts_with = "interval")]
    compare: Vec<String>,
    /// Also look at this task's drift, findings, pre-flight and reviews
    #[arg(long, value_name = "NAME", value_parser = Name::new())]
    task: Option<String>,
    /// List the decisions that are recorded, and make none
    #[arg(long, conflicts_with_all = ["changed", "diff", "cost", "confidence", "interval", "compare"])]
    history: bool,
    /// How to print it
    #[arg(long, value_enum, default_value_t)]
    format: ReportFormat,
}

fn interval(text: &str) -> Result<[f64; 2], &'static str> {
    let edges = text
        .split_once(',')
        .and_then(|(low, high)| Some([low.trim().parse().ok()?, high.trim().parse().ok()?]));
    edges.ok_or("write it as two numbers, such as -0.02,0.11")
}

pub fn run(options: Options, context: &Context, out: &mut dyn Write) -> Result<Exit> {
    let Options { changed, diff, cost, confidence, interval, compare, task, history, format } =
        options;
    if history {
        let all = route::routes(&mut *context.api_to_read()?, task.as_deref())?;
        match format {
            ReportFormat::Json => output::json(out, &all)?,
            ReportFormat::Table => write_history(out, &all, context)?,
        }
        return Ok(Exit::Success);
    }
    let request = RouteRequest {
        changed,
        cost,
        confidence,
        interval,
        compare: compare.try_into().ok(),
        work: Some(context.work(task.clone())?),
        task,
        diff,
    };
    let routed = route::route(&mut *context.api_to_write()?, request, context.now)?;
    if format == ReportFormat::Json {
        output::json(out, &routed)?;
    } else {
        for reason in &routed.reasons {
            let prose = text::wrap(&text::clean(&format!("{}: {}", reason.rule, reason.message)));
            writeln!(out, "{}", prose.replace('\n', "\n  "))?;
        }
        writeln!(out, "Route: {}", badge(routed.route))?;
    }
    Ok(if routed.route == Route::Auto { Exit::Success } else { Exit::Undecided })
}

fn badge(route: Route) -> String {
    if route == Route::Auto { paint(GOOD, "AUTO") } else { paint(CAUTION, "HUMAN") }
}

fn write_history(out: &mut dyn Write, all: &[Routed], context: &Context) -> Result<()> {
    let mut table = Table::new(["TIME", "TASK", "ROUTE", "REASONS"]);
    for Routed { time, task, route, reasons, .. } in all {
        let rules = text::list(reasons.iter().map(|reason| &*reason.rule), 6);
        table.row([context.minute(*time), text::or_unknown(task.as_deref()), badge(*route), rules]);
    }
    Ok(table.write(out, 0)?)
}
