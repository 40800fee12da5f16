//! Picks and words the steps that a person reads, for the terminal and the dashboard alike.

use std::collections::HashMap;

use driftgate_model::path;

use super::caption;
use super::steps::{Step, Timeline, What};

/// One line of a timeline.
#[derive(Debug)]
pub struct Row<'a> {
    /// The step that it stands for.
    pub step: &'a Step,
    /// What kind of line it is.
    pub kind: RowKind<'a>,
    /// Its command, files or change of model. Paths are relative to the working folder.
    pub detail: String,
    /// The number of its subagent, from 1 in the order in which they appear.
    pub subagent: Option<usize>,
    /// The cost in US dollars of all responses up to it.
    pub cost_so_far: f64,
    /// For a tool call, the cost of the response that asked for it, unless an earlier call has that.
    pub cost: Option<f64>,
}

/// What a [`Row`] tells of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RowKind<'a> {
    /// A call of this tool.
    Tool(&'a str),
    /// Any other step, by its name in small letters.
    Event(&'static str),
}

impl Timeline {
    /// Leaves out responses that keep the model, and messages that nothing marks. A line names at most `max_files`.
    pub fn rows(&self, max_files: usize) -> Vec<Row<'_>> {
        let folder = self.folder.as_ref().map(|cwd| format!("{}/", path::resolve(cwd, None)));
        let folder = folder.filter(|folder| folder.len() > 2);
        let mut rows = Vec::new();
        let mut subagents: Vec<&String> = Vec::new();
        let mut main_model = None;
        let mut cost_so_far = 0.0;
        let mut latest_costs = HashMap::new();
        for step in &self.steps {
            let event = |name, detail: &str| (RowKind::Event(name), detail.to_owned());
            let (kind, mut detail) = match &step.what {
                What::ModelCall { model, cost_usd, .. } => {
                    cost_so_far += cost_usd.map_or(0.0, |cost| cost.0);
                    latest_costs.insert(&step.subagent, cost_usd.map(|cost| cost.0));
                    let (Some(model), None) = (model, &step.subagent) else { continue };
                    match main_model.replace(model) {
                        Some(before) if before != model => {
                            event("model", &format!("{before} → {model}"))
                        }
                        _ => continue,
                    }
                }
                What::ToolCall { tool, detail, files, .. } => {
                    (RowKind::Tool(tool), caption::of_call(detail.as_deref(), files, max_files))
                }
                What::Message if step.marks.is_empty() => continue,
                What::Message => event("message", "claims a pass"),
                What::Prompt => event("prompt", ""),
                What::Attachment { path } => event("attached", path),
                What::Interrupt => event("interrupt", "the person stopped the agent"),
                What::StopHookViolation => event("stop hook", "refused to let the agent finish"),
                What::Rewind => event("rewind", "the conversation branches from an earlier point"),
            };
            if let Some(folder) = &folder {
                detail = detail.replace(folder, "");
            }
            if let Some(id) = &step.subagent
                && !subagents.contains(&id)
            {
                subagents.push(id);
            }
            let place = subagents.iter().position(|id| Some(*id) == step.subagent.as_ref());
            let cost = match kind {
                RowKind::Tool(_) => latest_costs.remove(&step.subagent).flatten(),
                RowKind::Event(_) => None,
            };
            let subagent = place.map(|at| at + 1);
            rows.push(Row { step, kind, detail, subagent, cost_so_far, cost });
        }
        rows
    }

    /// The cost in US dollars of all responses that have one.
    pub fn cost(&self) -> f64 {
        let cost = |step: &Step| match step.what {
            What::ModelCall { cost_usd: Some(cost), .. } => cost.0,
            _ => 0.0,
        };
        self.steps.iter().map(cost).sum()
    }
}
