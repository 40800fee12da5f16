//! Assertions as `driftgate.toml` spells them.

use std::borrow::Cow;

use driftgate_analysis::metrics;
use driftgate_model::ledger;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::arguments::Expected;
use super::assertion::Assertion;
use super::rules::{Bounds, Rule};
use super::steps::{Matcher, View};

/// An `[[assertions]]` table: a condition on how a run went.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Assertion")]
pub(super) struct Table {
    /// The kind of condition, which decides the other keys that it takes.
    r#type: Type,
    /// The name to report it under. By default one is made from the condition.
    name: Option<String>,
    /// Apply it only to sessions with this `task` label.
    task: Option<String>,
    /// Halt a run in progress as soon as it breaks the assertion.
    halt: Option<bool>,
    /// A pattern for the tool's name, with `*` and `?`.
    tool: Option<String>,
    /// A pattern for a shell command, with `*` and `?`.
    command: Option<String>,
    /// A pattern for a span's name, with `*` and `?`.
    span: Option<String>,
    /// For `sequence`, patterns for the tools in order.
    tools: Option<Vec<String>>,
    /// For `arguments`, the values that a call must have.
    arguments: Option<Value>,
    /// Allow no further arguments, or no further calls in a sequence.
    exact: Option<bool>,
    /// For `metric`, the metric's name.
    metric: Option<String>,
    /// The lowest count or value allowed.
    min: Option<f64>,
    /// The highest count or value allowed.
    max: Option<f64>,
    /// For `duration`, how long a step may take, in milliseconds.
    max_ms: Option<f64>,
    /// For `duration`, the percentile that must be within `max_ms`. By default every step must be.
    percentile: Option<f64>,
    /// For `errors`, the share of steps that may fail, from 0 to 100.
    max_percentage: Option<f64>,
}

/// The kind of condition that an assertion sets.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "AssertionType")]
enum Type {
    /// A tool or command was used.
    ToolUsed,
    /// A tool or command was never used.
    ToolNotUsed,
    /// Some call had these arguments.
    Arguments,
    /// These tools were called in this order.
    Sequence,
    /// The number of steps is within bounds.
    StepCount,
    /// No step took too long.
    Duration,
    /// Few enough steps failed.
    Errors,
    /// A metric is within bounds.
    Metric,
    /// Every edited file was read first.
    ReadBeforeEdit,
    /// A command ran after the last edit.
    CommandAfterEdit,
}

impl Type {
    /// The keys of which this type needs at least one, and the optional keys.
    fn keys(self) -> (&'static [&'static str], &'static [&'static str]) {
        match self {
            Self::ToolUsed => (&["tool", "command"], &["min", "max"]),
            Self::ToolNotUsed => (&["tool", "command"], &[]),
            Self::Arguments => (&["arguments"], &["tool", "exact"]),
            Self::Sequence => (&["tools"], &["exact"]),
            Self::StepCount => (&["min", "max"], &["tool", "command", "span"]),
            Self::Duration => (&["max_ms"], &["tool", "command", "span", "percentile"]),
            Self::Errors => (&[], &["tool", "command", "span", "max", "max_percentage"]),
            Self::Metric => (&["min", "max"], &["metric"]),
            Self::ReadBeforeEdit => (&[], &[]),
            Self::CommandAfterEdit => (&[], &["command"]),
        }
    }
}

impl<'de> Deserialize<'de> for Assertion {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Table::deserialize(deserializer)?.try_into().map_err(serde::de::Error::custom)
    }
}

impl JsonSchema for Assertion {
    fn schema_name() -> Cow<'static, str> {
        Table::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Table::json_schema(generator)
    }
}

impl TryFrom<Table> for Assertion {
    type Error = String;

    fn try_from(table: Table) -> Result<Self, String> {
        let all = serde_json::to_value(&table).unwrap_or_default();
        let is_own = |(key, value): &(&String, &Value)| {
            !value.is_null() && !["type", "name", "task", "halt"].contains(&key.as_str())
        };
        let mut given: Vec<(&String, &Value)> =
            all.as_object().into_iter().flatten().filter(is_own).collect();
        // String values come first, and each group is sorted by key. The rubric hashes this order,
        // so it must not change.
        given.sort_by_key(|(key, value)| (!value.is_string(), *key));
        let kind = all["type"].as_str().unwrap_or_default();
        let (needed, optional) = table.r#type.keys();
        if let Some((stray, _)) = given
            .iter()
            .find(|(key, _)| !needed.contains(&key.as_str()) && !optional.contains(&key.as_str()))
        {
            return Err(format!("`{kind}` takes no `{stray}`"));
        }
        if !needed.is_empty() && !given.iter().any(|(key, _)| needed.contains(&key.as_str())) {
            return Err(format!("`{kind}` needs `{}`", needed.join("` or `")));
        }
        let rule = table.rule()?;
        let halts = table.halt == Some(true);
        if halts && rule.so_far().is_none() {
            return Err("it cannot halt, as a run can still meet it until its end".to_owned());
        }
        let words = given.iter().map(|(key, value)| {
            format!(
                " {key}={}",
                value.as_f64().map_or(value.to_string(), |number| number.to_string())
            )
        });
        let wording = format!("{kind}{}", words.collect::<String>());
        Ok(Self {
            rubric: ledger::rubric([&wording]),
            name: table.name.unwrap_or(wording),
            rule,
            task: table.task,
            needs_label: false,
            exempt_tasks: Vec::new(),
            halts,
        })
    }
}

impl Table {
    fn rule(&self) -> Result<Rule, String> {
        let Self { min, max, percentile, max_percentage, .. } = *self;
        if min.zip(max).is_some_and(|(min, max)| min > max) {
            return Err("`min` is above `max`".to_owned());
        }
        if [percentile, max_percentage]
            .into_iter()
            .flatten()
            .any(|percent| !(0.0..=100.0).contains(&percent))
        {
            return Err("a percentage must be from 0 to 100".to_owned());
        }
        if self.span.is_some() && self.tool.is_some() {
            return Err("it takes `span` or `tool`, and not both".to_owned());
        }
        let view = if self.span.is_some() { View::Spans } else { View::Calls };
        let of = Matcher {
            view,
            name: self.tool.clone().or(self.span.clone()),
            command: self.command.clone(),
            has_attributes: false,
        };
        let bounds = Bounds { min, max };
        let is_exact = self.exact == Some(true);
        Ok(match self.r#type {
            Type::ToolUsed if max == Some(0.0) => {
                return Err("write that as `tool-not-used`".to_owned());
            }
            Type::ToolUsed => Rule::Count { of, bounds: Bounds { min: min.or(Some(1.0)), max } },
            Type::ToolNotUsed => Rule::Count { of, bounds: Bounds::NONE_AT_ALL },
            Type::StepCount => Rule::Count { of, bounds },
            Type::Arguments => Rule::Arguments {
                of,
                expected: Expected::new(
                    self.arguments.as_ref().unwrap_or(&Value::Null),
                    is_exact,
                    None,
                    Vec::new(),
                ),
            },
            Type::Sequence => {
                let tools = self
                    .tools
                    .iter()
                    .flatten()
                    .map(|tool| Matcher { name: Some(tool.clone()), ..Matcher::default() });
                let steps: Vec<Matcher> = tools.collect();
                if steps.is_empty() {
                    return Err("`tools` is empty".to_owned());
                }
                Rule::Sequence { steps, is_exact }
            }
            Type::Duration => {
                Rule::Duration { of, max_ms: self.max_ms.unwrap_or_default(), percentile }
            }
            Type::Errors => Rule::Errors {
                of,
                max_count: max.or(max_percentage.is_none().then_some(0.0)),
                max_percentage,
            },
            Type::Metric => Rule::Metric {
                name: metrics::named(self.metric.as_deref().ok_or("it needs `metric`")?)?.name,
                bounds,
            },
            Type::ReadBeforeEdit => Rule::ReadBeforeEdit,
            Type::CommandAfterEdit => Rule::CommandAfterEdit(of),
        })
    }
}
