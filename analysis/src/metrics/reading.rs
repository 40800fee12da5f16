//! Whether the agent looks before it changes things.

use driftgate_model::fact::{Access, ToolClass, Touch};
use driftgate_model::finding::{Direction, Severity};
use driftgate_model::{Gap, Measure, Reading};

use super::shortfall::{of_calls, of_records};
use super::{MeasuredRun, Metric, Shape, Unit, count};

pub(super) const READS: Metric = Metric {
    name: "reads",
    summary: "Attempts to read a file",
    explanation: "One for each file named, by a read tool or in the shell (cat, head, tail, nl, sed -n, awk).",
    bad: Direction::Fall,
    measure: reads,
    ..Metric::COUNT
};

pub(super) const EDITS: Metric = Metric {
    name: "edits",
    summary: "Attempts to change a file",
    explanation: "One for each file named: edits in place, whole-file writes, each file of a patch, and sed -i or \
        cat > FILE in the shell. Attempts that fail count too.",
    measure: edits,
    ..Metric::COUNT
};

pub(super) const READ_BEFORE_EDIT: Metric = Metric {
    name: "read_before_edit",
    summary: "Share of edits to a file that the agent had seen",
    explanation: "Of the attempts to edit a file in place, the share whose file was read, attached or written whole \
        earlier in the session. A read in the same response does not count, because its answer came after the edit \
        was written, and nor does a read by another subagent. A fall means that the agent changes code which it has not looked at.",
    bad: Direction::Fall,
    watched: Some(Severity::Block),
    floor: 0.05,
    spread: 0.07,
    per: "edits in place",
    least: 3.0,
    measure: |run| {
        let hidden = |class| {
            run.trajectory.tool_calls().any(|tool| tool.call.class == class && tool.is_hidden())
        };
        if hidden(ToolClass::Read) || hidden(ToolClass::Edit) {
            return Err(Gap::NoArguments);
        }
        let in_place = touches(run)
            .filter(|touch| touch.access == Access::Edit && touch.path.is_some())
            .count();
        let in_place =
            in_place - run.trajectory.tool_calls().map(|tool| tool.doubtful_edits).sum::<usize>();
        let unread: usize = run.trajectory.tool_calls().map(|tool| tool.unread.len()).sum();
        of_records(Ok(Measure::ratio((in_place - unread) as f64, in_place as f64)), run)
    },
    ..Metric::SHARE
};

pub(super) const READ_EDIT_RATIO: Metric = Metric {
    name: "read_edit_ratio",
    summary: "Reads per edit",
    explanation: "A fall means less research for each change. It is judged as log((reads + ½) / (edits + ½)), \
        because on the raw scale the mean less 2σ is below zero in nearly every real history.",
    unit: Unit::Ratio,
    shape: Shape::Odds,
    spread: 0.9,
    per: "edits",
    bad: Direction::Fall,
    watched: Some(Severity::Block),
    measure: |run| of_calls(Ok(Measure::ratio(reads(run)?.amount, edits(run)?.amount)), run),
    ..Metric::TOTAL
};

pub(super) const READ_RATE: Metric = Metric {
    name: "read_rate",
    summary: "Reads per working call",
    explanation: "This is reads over the calls that are neither polls nor bookkeeping, such as to-do lists. It varies \
        far less from one session to the next than read_edit_ratio does, so a fall in reading shows in it sooner.",
    unit: Unit::Ratio,
    shape: Shape::Odds,
    per: "working calls",
    bad: Direction::Fall,
    watched: Some(Severity::Block),
    measure: |run| {
        let is_work = |class| !matches!(class, ToolClass::Poll | ToolClass::Bookkeeping);
        let calls = run.trajectory.tool_calls().filter(|tool| is_work(tool.call.class)).count();
        of_calls(Ok(Measure::ratio(reads(run)?.amount, calls as f64)), run)
    },
    ..Metric::TOTAL
};

fn reads(run: &MeasuredRun<'_>) -> Reading {
    commands_are_visible(run)?;
    of_calls(count(touches(run).filter(|touch| touch.access == Access::Read)), run)
}

fn edits(run: &MeasuredRun<'_>) -> Reading {
    of_calls(count(touches(run).filter(|touch| touch.access.is_edit())), run)
}

fn touches<'a>(run: &MeasuredRun<'a>) -> impl Iterator<Item = &'a Touch> {
    run.trajectory.tool_calls().flat_map(|tool| &tool.call.effects.touches)
}

/// Fails if the log hides a shell command. Much reading and searching goes through the shell, so counts would be too
/// low.
pub(super) fn commands_are_visible(run: &MeasuredRun<'_>) -> Result<(), Gap> {
    let is_hidden = run
        .trajectory
        .tool_calls()
        .any(|tool| tool.call.class == ToolClass::Shell && tool.is_hidden());
    if is_hidden { Err(Gap::NoArguments) } else { Ok(()) }
}
