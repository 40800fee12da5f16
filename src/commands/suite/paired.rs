//! `suite run --against`: runs a base and a candidate in turn, and compares them.

use std::io::Write;

use anyhow::{Result, ensure};
use driftgate_api::Filter;
use driftgate_detectors::compare::Verdict;
use driftgate_eval::compare::{self, CompareRequest, Comparison};
use driftgate_eval::suite::{self, PairedRuns, Reason, Suite, Terms};
use driftgate_model::finding;
use driftgate_model::outcome::SUITE_LABEL;
use serde::Serialize;

use super::attempt::Job;
use super::bench::Bench;
use super::{RunOptions, sheet};
use crate::Exit;
use crate::commands::compare as printing;
use crate::context::Context;
use crate::output;
use crate::output::verdict::VerdictFormat;

const DEFAULT_REPEATS: u16 = 10;
const DEFAULT_MARGIN: f64 = 0.1;

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    comparison: Comparison,
    reasons: Vec<Reason>,
}

pub fn run(
    base: &str,
    options: &RunOptions,
    suite: &Suite,
    terms: &Terms,
    context: &Context,
    out: &mut dyn Write,
) -> Result<Exit> {
    ensure!(base != options.arm, "--against and --arm both name `{base}`");
    let arms = [base, &options.arm];
    let tasks = [options.tasks(suite, arms[0])?, options.tasks(suite, arms[1])?];
    let mut api = context.api_to_write()?;
    let bench = Bench::new(context, suite, options)?;
    let runs = arms.map(|arm| options.new_run(&*api, context, suite, arm, DEFAULT_REPEATS));
    let wanted = PairedRuns::new(runs, options.margin.unwrap_or(DEFAULT_MARGIN), options.budget);
    let store = context.store.anchor().unwrap_or_default();
    let (runs, _claim) = wanted.begin(&mut *api, !options.fresh, &store)?;

    let mut jobs = Vec::new();
    for (number, (repeat, name)) in runs.schedule().into_iter().enumerate() {
        // The arms take turns to go first, as the second may find a warm cache.
        for side in [number % 2, 1 - number % 2] {
            let task = tasks[side].iter().find(|task| task.name == name);
            jobs.extend(task.map(|task| Job { run: &runs.0[side], task, repeat }));
        }
    }
    let done = [runs.0[0].outcomes(&mut *api)?, runs.0[1].outcomes(&mut *api)?].concat();
    let done = bench.work(&mut *api, jobs, done, |done| runs.progress(done).stopped.is_some())?;
    let unpriced = done.iter().filter(|it| it.passed.is_some() && it.cost_usd.is_none()).count();

    let reasons = suite::conclude_pair(&mut *api, runs, suite, terms)?;
    let labels = [(SUITE_LABEL.to_owned(), suite.name.clone())].into();
    let filter = Filter { labels, ..Filter::default() };
    let request = CompareRequest { names: arms.map(str::to_owned), filter, stage: None, seed: 1 };
    let mut comparison = compare::compare(&mut *api, &request)?;
    if options.budget.is_some() && unpriced > 0 {
        comparison.warnings.push(format!(
            "The cost of {unpriced} of {} attempts is unknown, so the budget did not count them.",
            done.len()
        ));
    }
    let has = |verdict| reasons.iter().any(|reason| reason.verdict == verdict);
    if has(finding::Verdict::Degraded) {
        comparison.verdict = Verdict::Revert;
    } else if has(finding::Verdict::Undecided) && comparison.verdict == Verdict::Keep {
        comparison.verdict = Verdict::Indistinguishable;
    }
    let report = Report { comparison, reasons };
    options.output.write(out, |format, out| match format {
        VerdictFormat::Json => output::json(out, &report),
        VerdictFormat::Csv => printing::write_csv(out, &report.comparison),
        other => {
            let mut sheet = printing::sheet(&report.comparison);
            sheet.notes.extend(report.reasons.iter().map(sheet::note));
            sheet.cases.extend(report.reasons.iter().map(|it| sheet::case(&suite.name, it)));
            sheet.write(other, out)
        }
    })?;
    Ok(printing::exit(report.comparison.verdict))
}
