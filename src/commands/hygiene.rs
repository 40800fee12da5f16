//! `driftgate hygiene`: each task's reviews, their faults, and how many rounds tasks have needed.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Result;
use clap::Args;
use driftgate_api::ledger::{Item, Task};
use driftgate_model::ledger::Ruling;

use super::compare::percent;
use crate::Exit;
use crate::args::ReportFormat;
use crate::context::Context;
use crate::output::sheet::{Grid, Mark, Sheet};
use crate::output::verdict::VerdictFormat;
use crate::output::{self, text};

const MAX_TASKS: usize = 20;

#[derive(Debug, Args)]
pub struct Options {
    /// Only this task
    #[arg(long, value_name = "NAME")]
    task: Option<String>,
    /// How to print it
    #[arg(long, value_enum, default_value_t)]
    format: ReportFormat,
}

pub fn run(options: &Options, context: &Context, out: &mut dyn Write) -> Result<Exit> {
    let tasks = context.api_to_read()?.hygiene(options.task.clone())?;
    let task = options.task.as_deref().unwrap_or("NAME");
    anyhow::ensure!(
        !tasks.is_empty(),
        "no session has the labels task={task} and role=builder or role=reviewer, or all were pruned; `run` and `ingest` take --label"
    );
    let has_fault = tasks.iter().flat_map(faults).next().is_some();
    match options.format {
        ReportFormat::Json => output::json(out, &Vec::from_iter(tasks.iter().map(Task::view)))?,
        ReportFormat::Table => {
            sheet(&tasks, has_fault, context).write(VerdictFormat::Table, out)?
        }
    }
    Ok(if has_fault { Exit::Degraded } else { Exit::Success })
}

fn faults(task: &Task<Item>) -> impl Iterator<Item = &Item> {
    task.faults.iter().filter(|fault| fault.ruling() != Some(Ruling::Wrong))
}

fn sheet(tasks: &[Task<Item>], has_fault: bool, context: &Context) -> Sheet {
    let row = |task: &Task<Item>| {
        let counts = [task.builders.len(), task.reviewers.len(), task.rework_rounds]
            .map(|count| count.to_string());
        let names = [
            task.task.clone(),
            text::or_unknown(task.project.as_deref()),
            context.date(task.last_active_at),
        ];
        names
            .into_iter()
            .chain(counts)
            .chain([text::list(faults(task).map(|fault| &*fault.entry.rule), 3)])
            .collect()
    };
    let mut needed = BTreeMap::<usize, usize>::new();
    let reviewed = || tasks.iter().filter(|task| !task.reviewers.is_empty());
    reviewed().for_each(|task| *needed.entry(task.rework_rounds).or_default() += 1);
    let spread = needed.iter().map(|(rounds, count)| {
        let within: usize = needed.range(..=rounds).map(|(_, count)| count).sum();
        vec![
            rounds.to_string(),
            count.to_string(),
            percent(Some(within as f64 / reviewed().count() as f64)),
        ]
    });
    let fault = |fault: &Item| {
        (
            Mark::Failed,
            format!(
                "{} in {} (finding {}). {}",
                fault.entry.rule,
                fault.entry.subject,
                fault.id(),
                fault.message()
            ),
        )
    };
    let ceiling = format!(
        "The ceiling, gate.max_rework_rounds, is {}. A task that was halted there may have needed more.",
        context.config.gate.max_rework_rounds()
    );
    Sheet {
        title: format!(
            "Reviews of {}{}",
            text::count(tasks.len(), "task"),
            if tasks.len() > MAX_TASKS { "; the latest are listed" } else { "" }
        ),
        verdict: if has_fault {
            (Mark::Failed, "fail".to_owned())
        } else {
            (Mark::Passed, "pass".to_owned())
        },
        notes: tasks.iter().flat_map(faults).map(fault).chain([(Mark::Plain, ceiling)]).collect(),
        grids: vec![
            Grid {
                headings: vec![
                    "Task",
                    "Project",
                    "Last active",
                    ">Builders",
                    ">Reviewers",
                    ">Rework rounds",
                    "Faults",
                ],
                rows: tasks[tasks.len().saturating_sub(MAX_TASKS)..].iter().map(row).collect(),
            },
            Grid {
                headings: vec![">Rework rounds", ">Reviewed tasks", ">Within that many"],
                rows: spread.collect(),
            },
        ],
        cases: Vec::new(),
    }
}
