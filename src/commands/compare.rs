//! `driftgate compare`: whether a candidate is better than its base, or only different by chance.

use std::io::Write;

use anyhow::Result;
use clap::Args;
use driftgate_analysis::metrics::{Scale, Unit};
use driftgate_detectors::compare::{Arm, CaseChange, MetricChange, Movement, Verdict};
use driftgate_eval::compare::{self, CompareRequest, Comparison};
use driftgate_eval::view::{self, MetricRow};

use crate::Exit;
use crate::args::FilterOptions;
use crate::context::Context;
use crate::output::sheet::{Case, Grid, Mark, Sheet};
use crate::output::verdict::{VerdictFormat, VerdictOptions};
use crate::output::{self, text};

const MAX_LISTED: usize = 10;
const MORE_REPEATS: &str = "To add repeats until the verdict changes would give a false one more often. `suite run --against` allows for that.";

#[derive(Debug, Args)]
pub struct Options {
    /// An arm, or sessions: model:NAME, version:NAME, label:KEY=VALUE or a period FROM..TO
    base: String,
    /// The same, for what is to be kept or reverted
    candidate: String,
    /// The stage that the verdict is on [default: the last of the funnel]
    #[arg(long, value_name = "NAME")]
    stage: Option<String>,
    /// The same seed and outcomes give the same interval
    #[arg(long, default_value_t = 1)]
    seed: u64,
    #[command(flatten)]
    output: VerdictOptions,
    #[command(flatten)]
    filter: FilterOptions,
}

pub fn run(options: Options, context: &Context, out: &mut dyn Write) -> Result<Exit> {
    let Options { base, candidate, stage, seed, output, filter } = options;
    let comparison = compare::compare(
        &mut *context.api_to_read()?,
        &CompareRequest { names: [base, candidate], filter: filter.into(), stage, seed },
    )?;
    output.write(out, |format, out| match format {
        VerdictFormat::Json => output::json(out, &comparison),
        VerdictFormat::Csv => write_csv(out, &comparison),
        other => sheet(&comparison).write(other, out),
    })?;
    Ok(exit(comparison.verdict))
}

pub fn exit(verdict: Verdict) -> Exit {
    match verdict {
        Verdict::Keep => Exit::Success,
        Verdict::Revert => Exit::Degraded,
        Verdict::Indistinguishable => Exit::Undecided,
    }
}

fn sides(comparison: &Comparison) -> [(&String, &Arm); 2] {
    [&comparison.base, &comparison.candidate].map(|name| (name, &comparison.arms[name]))
}

pub fn sheet(comparison: &Comparison) -> Sheet {
    let Comparison { base, candidate, verdict, .. } = comparison;
    let (mark, sides) = (mark(*verdict), sides(comparison));
    let reason = reason(comparison);
    let mut notes = vec![(if mark == Mark::Failed { mark } else { Mark::Plain }, reason.clone())];
    if let (Some(gained), Some(lost), Some(p), Some(quick)) =
        (comparison.gained, comparison.lost, comparison.p_value, comparison.band_verdict)
    {
        let p = view::p_value(p);
        notes.push((Mark::Plain, format!("{gained} gained and {lost} lost; one-sided sign test, {p}. The quick reading by the bands is {quick}.")));
    }
    let listed = |what: &str, mark, items: &[String]| {
        (!items.is_empty()).then(|| {
            (mark, format!("{what}: {}.", text::list(items.iter().map(String::as_str), MAX_LISTED)))
        })
    };
    match &comparison.sequential {
        Some(progress) => notes.push((Mark::Plain, view::stop(progress))),
        None => {
            notes.extend(listed("Gained", Mark::Plain, &comparison.gained_items));
            notes.extend(listed("Lost", Mark::Plain, &comparison.lost_items));
            if *verdict == Verdict::Indistinguishable && comparison.interval.is_some() {
                notes.push((Mark::Plain, MORE_REPEATS.to_owned()));
            }
        }
    }
    notes.extend(sides.iter().filter_map(|(name, arm)| {
        listed(
            &format!(
                "{} of {name} ungraded, and left out",
                text::count(arm.ungraded.len(), "outcome")
            ),
            Mark::Warning,
            &arm.ungraded,
        )
    }));
    notes.extend((!comparison.metrics.is_empty()).then(|| {
        (Mark::Plain, "A metric's change compares like with like, so it need not be that between its two usual values.".to_owned())
    }));
    notes.extend(comparison.explanation.iter().take(3).map(|it| {
        let example = it.examples.first().map(|id| format!(", as in {id}")).unwrap_or_default();
        (Mark::Plain, format!("What differs: {it}{example}."))
    }));
    notes.extend(comparison.warnings.iter().map(|warning| (Mark::Warning, warning.clone())));

    let steps = sides[0].1.funnel.iter().zip(&sides[1].1.funnel);
    let funnel = steps
        .map(|(before, after)| {
            vec![before.stage.clone(), percent(before.rate), percent(after.rate)]
        })
        .collect();
    let stage = comparison
        .stage
        .as_ref()
        .map(|stage| format!(", at the stage {stage}"))
        .unwrap_or_default();
    let suite = comparison.suite.as_ref().map(|suite| format!(" on {suite}")).unwrap_or_default();
    Sheet {
        title: format!("{candidate} against {base}{suite}{stage}"),
        verdict: (mark, verdict.to_string()),
        notes,
        grids: vec![
            arm_grid(&sides),
            Grid { headings: vec!["Stage", ">Base", ">Candidate"], rows: funnel },
            case_grid(&comparison.by_case, ["Case", ">Base", ">Candidate"]),
            metric_grid(&comparison.metrics, ["Metric", ">Base", ">Candidate"]),
        ],
        cases: vec![Case {
            group: "compare".to_owned(),
            name: format!("{candidate} against {base}"),
            mark,
            message: format!("{verdict}: {reason}"),
        }],
    }
}

fn mark(verdict: Verdict) -> Mark {
    match verdict {
        Verdict::Keep => Mark::Passed,
        Verdict::Revert => Mark::Failed,
        Verdict::Indistinguishable => Mark::Undecided,
    }
}

fn reason(comparison: &Comparison) -> String {
    if let Some(difference) = view::difference(comparison) {
        return format!("The rate differs by {difference}.");
    }
    if comparison.band_verdict.is_some() || comparison.sequential.is_some() {
        return "The arms have no graded case in common.".to_owned();
    }
    let moved = |(movement, word)| {
        let names: Vec<&str> = comparison
            .metrics
            .iter()
            .filter(|change| change.movement == movement)
            .map(|change| change.metric)
            .collect();
        (!names.is_empty()).then(|| format!("{word}: {}.", names.join(", ")))
    };
    let said = [(Movement::Worse, "Worse"), (Movement::Better, "Better")]
        .into_iter()
        .filter_map(moved)
        .reduce(|a, b| format!("{a} {b}"));
    said.unwrap_or("No watched metric differs by more than chance would give.".to_owned())
}

pub fn percent(rate: Option<f64>) -> String {
    rate.map_or(text::UNKNOWN.to_owned(), |rate| format!("{:.0}%", 100.0 * rate))
}

/// A column that no arm has a value for is left out.
pub fn arm_grid(arms: &[(&String, &Arm)]) -> Grid {
    type Cell = fn(&Arm) -> Option<String>;
    let columns: [(&str, Cell); 10] = [
        (">Rate", |arm| arm.rate.map(|_| percent(arm.rate))),
        (">Band", |arm| {
            arm.band.filter(|_| arm.repeats > 1).map(|band| format!("{:.0} pt", 100.0 * band))
        }),
        (">Repeats", |arm| arm.band.map(|_| arm.repeats.to_string())),
        (">Passed once", |arm| arm.rate.map(|_| format!("{} of {}", arm.passed_once, arm.items))),
        (">Always", |arm| arm.rate.map(|_| arm.passed_always.to_string())),
        (">Precision", |arm| arm.precision.map(|_| percent(arm.precision))),
        (">Score", |arm| arm.score.map(|score| format!("{score:.2}"))),
        (">Sessions", |arm| (arm.sessions > 0).then(|| arm.sessions.to_string())),
        (">Cost", |arm| arm.cost_usd.map(|cost| Unit::Usd.format(cost))),
        (">Per repeat", |arm| {
            arm.cost_usd
                .filter(|_| arm.repeats > 1 && arm.band.is_some())
                .map(|cost| Unit::Usd.format(cost / arm.repeats as f64))
        }),
    ];
    let columns: Vec<_> = columns
        .into_iter()
        .filter(|(_, cell)| arms.iter().any(|(_, arm)| cell(arm).is_some()))
        .collect();
    let row = |(name, arm): &(&String, &Arm)| {
        [(*name).clone()]
            .into_iter()
            .chain(columns.iter().map(|(_, cell)| text::or_unknown(cell(arm).as_deref())))
            .collect()
    };
    Grid {
        headings: ["Arm"].into_iter().chain(columns.iter().map(|(heading, _)| *heading)).collect(),
        rows: arms.iter().map(row).collect(),
    }
}

pub fn case_grid(cases: &[CaseChange], headings: [&'static str; 3]) -> Grid {
    Grid {
        headings: headings.into_iter().chain([">Points"]).collect(),
        rows: cases.iter().map(|case| view::case_row(case).into()).collect(),
    }
}

/// The watched metrics, and any other that moved.
pub fn metric_grid<'a>(
    changes: impl IntoIterator<Item = &'a MetricChange>,
    headings: [&'static str; 3],
) -> Grid {
    let row = |row: MetricRow| {
        let movement = match row.movement {
            Movement::Worse => "worse",
            Movement::Better => "better",
            Movement::Changed => "changed",
            Movement::Unclear => "",
        };
        vec![
            row.metric.to_owned(),
            row.base,
            row.candidate,
            row.change,
            row.interval,
            movement.to_owned(),
        ]
    };
    Grid {
        headings: headings.into_iter().chain([">Change", "Interval", ""]).collect(),
        rows: view::metric_rows(changes).into_iter().map(row).collect(),
    }
}

pub fn write_csv(out: &mut dyn Write, comparison: &Comparison) -> Result<()> {
    let header = [
        "base",
        "candidate",
        "verdict",
        "measure",
        "scale",
        "base_value",
        "candidate_value",
        "change",
        "lower",
        "upper",
    ];
    let row = |measure: &str, scale: Scale, numbers: [Option<f64>; 5]| {
        let words = [
            comparison.base.clone(),
            comparison.candidate.clone(),
            comparison.verdict.to_string(),
            measure.to_owned(),
            format!("{scale:?}").to_lowercase(),
        ];
        words.into_iter().chain(numbers.map(output::csv_number)).collect()
    };
    let ([(_, base), (_, candidate)], interval) = (sides(comparison), comparison.interval);
    let rate = row(
        "rate",
        Scale::Raw,
        [
            base.rate,
            candidate.rate,
            comparison.difference,
            interval.map(|it| it.lower95),
            interval.map(|it| it.upper95),
        ],
    );
    let metrics = comparison.metrics.iter().map(|it| {
        row(it.metric, it.scale, [it.base, it.candidate, it.estimate, it.lower, it.upper].map(Some))
    });
    output::csv(out, header, [rate].into_iter().chain(metrics))
}
