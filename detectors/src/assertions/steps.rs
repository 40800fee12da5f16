//! The steps that assertions count, and how a pattern is matched against one.

use std::collections::HashMap;
use std::fmt;

use driftgate_analysis::trajectory::{Outcome, StepKind, ToolCall, Trajectory};
use driftgate_model::Time;
use driftgate_model::fact::{Call, ToolClass};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::command;
use super::fit::Fit;

/// A tool call, a model call or a span.
#[derive(Debug, Clone, Copy)]
pub(super) struct Step<'a> {
    time: Time,
    /// The name of the step's span, or else of its tool or model.
    name: &'a str,
    pub call: Option<&'a Call>,
    pub milliseconds: Option<f64>,
    pub failed: Fit,
}

impl<'a> Step<'a> {
    pub fn of_call(call: &'a Call) -> Self {
        Self {
            time: Time::UNKNOWN,
            name: &call.tool,
            call: Some(call),
            milliseconds: None,
            failed: Fit::No,
        }
    }

    fn of_tool(time: Time, tool: &'a ToolCall) -> Self {
        let ended_at = if time == Time::UNKNOWN { None } else { tool.ended_at };
        let failed = match tool.outcome {
            Outcome::NoResult => Fit::Maybe("the log does not say how a call ended"),
            outcome => (outcome == Outcome::Failed).into(),
        };
        Self {
            time,
            milliseconds: ended_at.map(|end| end.since(time).as_millis() as f64),
            failed,
            ..Self::of_call(&tool.call)
        }
    }
}

impl fmt::Display for Step<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.call.map_or(self.name, |call| &call.tool))
    }
}

/// Which things are steps, and which of their names a pattern is tried on.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "StepView")]
pub(super) enum View {
    /// Tool calls, by the tool's name.
    #[default]
    Calls,
    /// Spans, by their name.
    Spans,
    /// Spans of any of these promptfoo types, by span, tool or command. Calls of these shell tools are commands.
    Typed { types: Vec<String>, shells: Vec<String> },
}

/// Selects the steps that an assertion is about.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "StepMatcher")]
pub(super) struct Matcher {
    pub view: View,
    pub name: Option<String>,
    pub command: Option<String>,
    /// Whether the assertion also asks for span attributes, which are not stored.
    pub has_attributes: bool,
}

impl Matcher {
    /// The steps that match or may match, in order, each with its fit.
    pub fn among<'a>(&self, trajectory: &'a Trajectory) -> Vec<(Fit, Step<'a>)> {
        self.steps(trajectory)
            .into_iter()
            .map(|step| (self.fit(&step), step))
            .filter(|(fit, _)| *fit != Fit::No)
            .collect()
    }

    /// All steps in this matcher's view, in order.
    ///
    /// In a view of spans, a tool call that has no span counts as a span. So does a model call, if
    /// the run has no spans at all.
    pub fn steps<'a>(&self, trajectory: &'a Trajectory) -> Vec<Step<'a>> {
        let spans = if self.view == View::Calls { &[] } else { trajectory.spans.as_slice() };
        let calls: HashMap<_, &Call> =
            trajectory.tool_calls().map(|tool| (tool.call.call_id, &*tool.call)).collect();
        let spanned: std::collections::HashSet<_> =
            spans.iter().filter_map(|(_, span)| span.call).collect();
        let stand_ins = trajectory.steps.iter().filter_map(|step| match &step.kind {
            StepKind::ToolCall(tool) if !spanned.contains(&tool.call.call_id) => {
                Some(Step::of_tool(step.time, tool))
            }
            StepKind::ModelCall(model) if self.view != View::Calls && spans.is_empty() => {
                let name = model.response.model.as_deref().unwrap_or("model");
                Some(Step {
                    time: step.time,
                    name,
                    call: None,
                    milliseconds: None,
                    failed: Fit::No,
                })
            }
            _ => None,
        });
        let spans = spans.iter().map(|(time, span)| Step {
            time: *time,
            name: &span.name,
            call: span.call.and_then(|id| calls.get(&id).copied()),
            milliseconds: span.microseconds.map(|microseconds| microseconds as f64 / 1e3),
            failed: span.failed.into(),
        });
        let mut steps: Vec<Step<'a>> = spans.chain(stand_ins).collect();
        steps.sort_by_key(|step| step.time);
        steps
    }

    pub fn fit(&self, step: &Step<'_>) -> Fit {
        let attributes = if self.has_attributes {
            Fit::Maybe("a span's attributes are not kept")
        } else {
            Fit::Yes
        };
        let command = self.command.as_ref().map_or(Fit::Yes, |pattern| match step.call {
            Some(call) if matches!(call.class, ToolClass::Shell | ToolClass::Script) => {
                command::fit_any(pattern, call)
            }
            _ => Fit::No,
        });
        let name = self.name.as_ref().map_or(Fit::Yes, |pattern| self.fit_name(pattern, step));
        self.fit_type(step).min(name).min(command).min(attributes)
    }

    pub fn fit_type(&self, step: &Step<'_>) -> Fit {
        let View::Typed { types, .. } = &self.view else { return Fit::Yes };
        let has = |name: &str| types.iter().any(|wanted| wanted == name);
        let others = ["search", "reasoning", "message", "span"].map(has);
        match step.call {
            _ if types.is_empty() => Fit::Yes,
            Some(call) => has(if self.is_command(call) { "command" } else { "tool" }).into(),
            None if others.contains(&true) && others.contains(&false) => {
                Fit::Maybe("only tool and command steps are told from other spans")
            }
            None => others[0].into(),
        }
    }

    fn is_command(&self, call: &Call) -> bool {
        matches!(&self.view, View::Typed { shells, .. } if shells.iter().any(|shell| shell.eq_ignore_ascii_case(&call.tool)))
    }

    fn fit_name(&self, pattern: &str, step: &Step<'_>) -> Fit {
        let call = match step.call {
            Some(call) if self.view != View::Spans => call,
            _ => return of_text(pattern, step.name),
        };
        let by_name = of_text(pattern, step.name).max(of_text(pattern, &call.tool));
        let program = call
            .detail
            .as_deref()
            .and_then(|command| command.split(' ').next())
            .unwrap_or_default();
        if self.is_command(call) {
            by_name.max(command::fit_line(pattern, call)).max(command::fit(pattern, program))
        } else {
            by_name
        }
    }
}

/// Matches a name against a pattern. Of a truncated or masked name, only the part before the gap is certain.
fn of_text(pattern: &str, text: &str) -> Fit {
    let (pattern, text) = (pattern.to_lowercase(), text.to_lowercase());
    let fits = |text: &str| WildMatch::new(&pattern).matches(text);
    let Some(gap) = [text.find('…'), text.find("***")].into_iter().flatten().min() else {
        return fits(&text).into();
    };
    // Replace each gap with filler longer than the pattern, so that only a `*` can match it.
    if fits(
        &text.replace(" …", "…").replace("***", "…").replace('…', &"\0".repeat(pattern.len() + 1)),
    ) {
        return Fit::Yes;
    }
    let known = text[..gap].trim_end();
    let start = pattern.split(['*', '?']).next().unwrap_or_default();
    let could =
        start.starts_with(known) || (known.starts_with(start) && start.len() < pattern.len());
    if could { Fit::Maybe("only the start of a name is kept") } else { Fit::No }
}
