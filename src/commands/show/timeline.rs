//! Writes a session's steps, one to a line.

use std::io::Write;

use anyhow::Result;
use driftgate_analysis::trajectory::{Outcome, TestRun};
use driftgate_api::timeline::{RowKind, Step, StepMark, Timeline, What};
use driftgate_model::Time;
use driftgate_model::fact::FailureKind;

use crate::context::Context;
use crate::output::style::{BAD, CAUTION, FAINT, STRONG, paint};
use crate::output::table::Table;
use crate::output::{self, text};

const DETAIL_WIDTH: usize = 64;

pub(super) fn stands_out(step: &Step) -> bool {
    match step.what {
        What::Prompt
        | What::Interrupt
        | What::StopHookViolation
        | What::ToolCall { failure_kind: Some(_), .. } => true,
        _ => step.marks.iter().any(|mark| *mark != StepMark::Redundant),
    }
}

pub(super) fn write_table(
    out: &mut dyn Write,
    timeline: &Timeline,
    context: &Context,
) -> Result<()> {
    let mut table = Table::new(["", "", "", ""]);
    let rows = timeline.rows(2);
    let mut day = None;
    for row in &rows {
        let mut notes = marks(row.step);
        if let What::ToolCall { outcome, exit_code, failure_kind, tests, .. } = row.step.what {
            let passed = (tests == Some(TestRun::Passed)).then(|| paint(FAINT, "tests passed"));
            notes.splice(..0, ending(outcome, exit_code, failure_kind).into_iter().chain(passed));
        }
        let name = match (row.kind, &row.step.what) {
            (RowKind::Tool(tool), _) => text::cut(&text::clean(tool), 24),
            (RowKind::Event(name), What::Interrupt | What::StopHookViolation) => {
                paint(CAUTION, name)
            }
            (RowKind::Event(name), What::Message | What::Attachment { .. }) => name.to_owned(),
            (RowKind::Event(name), _) => paint(STRONG, name),
        };
        let today = context.date(row.step.time.unwrap_or(Time::UNKNOWN));
        if day.replace(today.clone()).is_some_and(|before| before != today) {
            table.row([String::new(), paint(FAINT, today)]);
        }
        let lane = row.subagent.map(|number| paint(FAINT, format!("│{number} ")));
        let time = row.step.time.map(|time| context.local(time, "%H:%M:%S"));
        table.row([
            paint(FAINT, time.as_deref().unwrap_or(text::UNKNOWN)),
            lane.unwrap_or_default() + &name,
            text::cut(&text::clean(&row.detail), DETAIL_WIDTH),
            notes.join(", "),
        ]);
    }
    table.write(out, 2)?;
    if rows.iter().any(|row| row.subagent.is_some()) {
        writeln!(out, "  {}", paint(FAINT, "│1, │2 … mark the calls of subagents"))?;
    }
    Ok(())
}

fn ending(outcome: Outcome, exit_code: Option<i32>, kind: Option<FailureKind>) -> Option<String> {
    let why = kind.filter(|kind| *kind != FailureKind::Other).map(|kind| format!(": {kind}"));
    let why = why.unwrap_or_default();
    Some(match (outcome, exit_code) {
        (Outcome::Ok | Outcome::NoResult, _) if kind.is_none() => return None,
        (Outcome::Ok | Outcome::NoResult, _) => paint(BAD, format!("failed by its output{why}")),
        (Outcome::Failed, Some(code)) => paint(BAD, format!("failed (exit {code}){why}")),
        (Outcome::Failed, None) => paint(BAD, format!("failed{why}")),
        (Outcome::NoMatch, _) => paint(FAINT, "no match"),
        (Outcome::Refused, _) => paint(FAINT, "refused"),
        (Outcome::Cancelled, _) => paint(FAINT, "cancelled"),
    })
}

fn marks(step: &Step) -> Vec<String> {
    let word = |mark: &StepMark| match mark {
        StepMark::UnreadEdit => paint(CAUTION, "UNREAD EDIT"),
        StepMark::Retry => paint(CAUTION, "RETRY"),
        StepMark::Cascade => paint(CAUTION, "CASCADE"),
        StepMark::UnverifiedPass => paint(CAUTION, "UNVERIFIED"),
        StepMark::FalsePass => paint(BAD, "FALSE: the latest run failed"),
        StepMark::WeakenedTest => paint(CAUTION, "WEAKENED TEST"),
        StepMark::BrokenAssertion => {
            paint(BAD, text::clean(&format!("BREAKS `{}`", step.broken_assertions.join("`, `"))))
        }
        StepMark::Redundant => paint(FAINT, "same as before"),
    };
    step.marks.iter().map(word).collect()
}

pub(super) fn write_csv(out: &mut dyn Write, steps: &[Step]) -> Result<()> {
    let header = [
        "time",
        "subagent",
        "type",
        "tool",
        "class",
        "detail",
        "files",
        "outcome",
        "exit_code",
        "marks",
        "model",
        "cost_usd",
        "failure_kind",
        "tests",
    ];
    output::csv_of(out, header, steps)
}
