//! `driftgate backtest`: what is normal in the user's own history, and what the detectors can see in it.

use std::io::Write;

use anyhow::{Result, bail};
use clap::Args;
use driftgate_analysis::metrics::format_judged;
use driftgate_api::Filter;
use driftgate_api::history::CohortBacktest;
use driftgate_detectors::backtest::{Backtest, Caught, Decline, FalseAlarms, Plan, RealOrder};

use crate::Exit;
use crate::args::{FilterOptions, ReportFormat};
use crate::context::Context;
use crate::output::style::{FAINT, STRONG, paint};
use crate::output::table::Table;
use crate::output::{self, text};

#[derive(Debug, Args)]
pub struct Options {
    /// The decline to try, such as thinking_depth=-50% or error_rate=+10pt; may be repeated
    #[arg(long = "decline", value_name = "METRIC=CHANGE", default_values = Decline::INCIDENT)]
    declines: Vec<Decline>,
    /// Find settings for at most this many false alarms per 1,000 sessions
    #[arg(long, value_name = "RATE", default_value_t = 2.0)]
    false_alarms: f64,
    /// How many times to shuffle the history
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = clap::value_parser!(u16).range(10..=5000))]
    shuffles: u16,
    /// The same seed and history give the same figures
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// How to print the result
    #[arg(long, value_enum, default_value_t)]
    format: ReportFormat,
    #[command(flatten)]
    filter: FilterOptions,
}

pub fn run(options: Options, context: &Context, out: &mut dyn Write) -> Result<Exit> {
    if !(0.0..=1000.0).contains(&options.false_alarms) {
        bail!("--false-alarms must be from 0 to 1000");
    }
    let plan = Plan {
        seed: options.seed,
        shuffles: options.shuffles.into(),
        declines: options.declines,
        wanted: options.false_alarms,
    };
    let (mut api, filter) = (context.api_to_read()?, Filter::from(options.filter));
    let tests = api.backtest(filter.clone(), plan.clone())?;
    let Some(longest) = tests.first() else {
        bail!("nothing to test: {}", context.why_no_sessions(&mut *api, &filter)?)
    };
    if options.format == ReportFormat::Json {
        output::json(out, &tests)?;
    } else {
        tests
            .iter()
            .filter_map(|test| Some((test, test.backtest.as_ref()?)))
            .try_for_each(|(test, result)| write_test(out, test, result, &plan))?;
        let short: Vec<&CohortBacktest> =
            tests.iter().filter(|test| test.backtest.is_none()).collect();
        if let Some(next) = short.first() {
            let (cohorts, needed) = (
                text::count(short.len(), "cohort"),
                text::count(next.sessions_needed, "more healthy session"),
            );
            writeln!(
                out,
                "Too short to test: {cohorts}. The nearest, {}, needs {needed}.",
                text::clean(&next.cohort.to_string())
            )?;
        }
    }
    Ok(if longest.backtest.is_some() { Exit::Success } else { Exit::Undecided })
}

fn write_test(
    out: &mut dyn Write,
    test: &CohortBacktest,
    result: &Backtest,
    plan: &Plan,
) -> Result<()> {
    let method = format!(
        "{} healthy sessions, shuffled {} times with seed {}",
        test.sessions, test.shuffles, test.seed
    );
    writeln!(
        out,
        "{}  {}\n",
        paint(STRONG, text::clean(&test.cohort.to_string())),
        paint(FAINT, method)
    )?;
    let mut table = Table::new(["METRIC", ">USUAL", ">9 IN 10 FROM", ">TO", ">VISIBLE AT"]);
    for spread in &result.metrics {
        let values = [Some(spread.usual), Some(spread.low), Some(spread.high), spread.visible];
        let values = values.map(|value| {
            value.map_or(text::UNKNOWN.to_owned(), |value| format_judged(spread.metric, value))
        });
        table.row([text::clean(spread.metric)].into_iter().chain(values));
    }
    table.write(out, 2)?;
    writeln!(
        out,
        "  {}\n",
        paint(
            FAINT,
            "A change in that metric alone is visible if it fails `check` within ten sessions, four times in five."
        )
    )?;
    writeln!(
        out,
        "  Shuffled, with {}:",
        result.declines.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ")
    )?;
    for unseen in result
        .declines
        .iter()
        .filter(|decline| result.metrics.iter().all(|spread| spread.metric != decline.metric()))
    {
        writeln!(
            out,
            "  {} is not watched, or has no values here, so its decline cannot be seen.",
            unseen.metric()
        )?;
    }
    writeln!(out, "  Your settings: {}", rates(&result.false_alarms, &result.caught))?;
    match &result.suggestion {
        None => writeln!(
            out,
            "  No setting up to twice your thresholds gives at most {} false alarms per 1,000.",
            plan.wanted
        )?,
        Some(best) => {
            writeln!(
                out,
                "  The most sensitive with at most {} per 1,000: {}",
                plan.wanted,
                rates(&best.false_alarms, &best.caught)
            )?;
            for (detector, threshold) in [
                ("sigma", Some(best.sigma_threshold)),
                ("joint", best.joint_threshold),
                ("switch", best.switch_threshold),
                ("trouble", best.trouble_threshold),
                ("shift", best.shift_threshold),
            ] {
                threshold.iter().try_for_each(|threshold| {
                    writeln!(out, "    {detector}.threshold = {threshold:?}")
                })?;
            }
        }
    }
    writeln!(out)?;
    write_real_order(out, &test.real_order)
}

fn write_real_order(out: &mut dyn Write, real: &RealOrder) -> Result<()> {
    let alarms = text::count(real.alarms, "blocking finding");
    writeln!(out, "  In real order: {alarms} in {}.", text::count(real.verdicts, "verdict"))?;
    if real.alarms > 0 {
        writeln!(
            out,
            "  {} came with no change of model or effort: {:.1} per 1,000, red for {}.",
            real.unexplained,
            real.unexplained_per_1000,
            text::count(real.red_sessions, "session")
        )?;
    }
    if real.explained_by_work > 0 {
        let moves = text::count(real.explained_by_work, "other move");
        writeln!(out, "  The work explains {moves}, which only warned.")?;
    }
    Ok(writeln!(out)?)
}

fn rates(false_alarms: &FalseAlarms, caught: &Caught) -> String {
    let (third, tenth) = (100.0 * caught.by_third, 100.0 * caught.by_tenth);
    format!(
        "{:.1} false alarms per 1,000; caught {third:.0}% by the third session, {tenth:.0}% by the tenth.",
        false_alarms.per_1000
    )
}
