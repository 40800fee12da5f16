//! Writes a session's steps, one to a line.

use std::io::Write;

use anyhow::Result;
use driftgate_analysis::trajectory::Outcome;
use driftgate_engine::caption;
use driftgate_engine::view::{Mark, StepView, What};
use driftgate_model::path;

use crate::context::Context;
use crate::output::style::{BAD, CAUTION, FAINT, STRONG, paint};
use crate::output::table::Table;
use crate::output::{self, text};

const DETAIL_WIDTH: usize = 64;

pub(super) fn stands_out(step: &StepView<'_>) -> bool {
    match step.what {
        What::Prompt
        | What::Interrupt
        | What::StopHookViolation
        | What::ToolCall { outcome: Outcome::Failed, .. } => true,
        _ => step.marks.iter().any(|mark| *mark != Mark::Redundant),
    }
}

pub(super) fn write_table(
    out: &mut dyn Write,
    steps: &[StepView<'_>],
    cwd: Option<&str>,
    context: &Context,
) -> Result<()> {
    let folder = cwd.map(|cwd| format!("{}/", path::resolve(cwd, None)));
    let mut table = Table::new(["", "", "", ""]);
    let (mut day, mut main_model) = (None, None);
    let mut subagents: Vec<&str> = Vec::new();
    for step in steps {
        let mut notes = marks(step);
        let (name, detail) = match &step.what {
            What::Prompt => (paint(STRONG, "prompt"), String::new()),
            What::ModelCall { model: Some(model), .. } if step.subagent.is_none() => {
                match main_model.replace(*model).filter(|before| before != model) {
                    Some(before) => (paint(STRONG, "model"), format!("{before} → {model}")),
                    None => continue,
                }
            }
            What::Message if !notes.is_empty() => {
                ("message".to_owned(), "claims a pass".to_owned())
            }
            What::ModelCall { .. } | What::Message => continue,
            What::ToolCall { tool, detail, files, outcome, exit_code, .. } => {
                notes.splice(..0, ending(*outcome, *exit_code));
                (text::cut(&text::clean(tool), 24), caption::of_call(*detail, files, 2))
            }
            What::Attachment { path } => ("attached".to_owned(), (*path).to_owned()),
            What::Interrupt => {
                (paint(CAUTION, "interrupt"), "the person stopped the agent".to_owned())
            }
            What::StopHookViolation => {
                (paint(CAUTION, "stop hook"), "refused to let the agent finish".to_owned())
            }
            What::Rewind => (
                paint(STRONG, "rewind"),
                "the conversation branches from an earlier point".to_owned(),
            ),
        };
        let today = context.date(step.time);
        if day.replace(today.clone()).is_some_and(|before| before != today) {
            table.row([String::new(), paint(FAINT, today)]);
        }
        let lane = step.subagent.map(|id| {
            let known = subagents.iter().position(|known| *known == id);
            subagents.extend(known.is_none().then_some(id));
            paint(FAINT, format!("│{} ", known.map_or(subagents.len(), |at| at + 1)))
        });
        let detail = folder
            .as_deref()
            .filter(|folder| folder.len() > 2)
            .map_or(detail.clone(), |folder| detail.replace(folder, ""));
        let time = paint(FAINT, context.local(step.time, "%H:%M:%S"));
        table.row([
            time,
            lane.unwrap_or_default() + &name,
            text::cut(&text::clean(&detail), DETAIL_WIDTH),
            notes.join(", "),
        ]);
    }
    table.write(out, 2)?;
    if !subagents.is_empty() {
        writeln!(out, "  {}", paint(FAINT, "│1, │2 … mark the calls of subagents"))?;
    }
    Ok(())
}

fn ending(outcome: Outcome, exit_code: Option<i32>) -> Option<String> {
    Some(match (outcome, exit_code) {
        (Outcome::Ok | Outcome::NoResult, _) => return None,
        (Outcome::Failed, Some(code)) => paint(BAD, format!("failed (exit {code})")),
        (Outcome::Failed, None) => paint(BAD, "failed"),
        (Outcome::NoMatch, _) => paint(FAINT, "no match"),
        (Outcome::Refused, _) => paint(FAINT, "refused"),
        (Outcome::Cancelled, _) => paint(FAINT, "cancelled"),
    })
}

fn marks(step: &StepView<'_>) -> Vec<String> {
    let word = |mark: &Mark| match mark {
        Mark::UnreadEdit => paint(CAUTION, "UNREAD EDIT"),
        Mark::Retry => paint(CAUTION, "RETRY"),
        Mark::Cascade => paint(CAUTION, "CASCADE"),
        Mark::UnverifiedPass => paint(CAUTION, "UNVERIFIED"),
        Mark::Redundant => paint(FAINT, "same as before"),
    };
    step.marks.iter().map(word).collect()
}

pub(super) fn write_csv(out: &mut dyn Write, steps: &[StepView<'_>]) -> Result<()> {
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
    ];
    output::csv_of(out, header, steps)
}
