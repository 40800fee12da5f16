//! Reads promptfoo's `trajectory:*` and `trace-*` assertions, with the meaning that they have there.

use std::collections::BTreeSet;

use driftgate_model::ledger;
use serde_json::Value;

use super::Assertion;
use super::arguments::Expected;
use super::rules::{Bounds, Rule};
use super::steps::{Matcher, View};

const SHELLS: [&str; 3] = ["exec_command", "local_shell", "shell"];
/// How deeply sets and references may nest.
const DEEPEST: usize = 8;

#[derive(Debug, Default)]
pub struct Found {
    pub assertions: Vec<Assertion>,
    /// The types that judge the output, which only promptfoo has.
    pub skipped: BTreeSet<String>,
    /// Files of tests that the config names.
    pub unread: Vec<String>,
}

/// Takes a whole config, a list of tests, or a list of assertions.
pub fn read(document: &Value) -> Result<Found, String> {
    let named = items(&document["tracing"]["commandToolNames"]).iter().filter_map(Value::as_str);
    let mut reader = Reader {
        document,
        shells: SHELLS.into_iter().chain(named).map(str::to_owned).collect(),
        found: Found::default(),
    };
    let (tests, own): (Vec<&Value>, Vec<&Value>) =
        items(document).iter().partition(|item| item["type"].is_null() && item["$ref"].is_null());
    let scenarios = items(&document["scenarios"]);
    let in_scenarios =
        scenarios.iter().flat_map(|it| [&it["tests"], &it["config"]]).flat_map(items);
    let listed: Vec<&Value> = items(&document["tests"]).iter().chain(in_scenarios).collect();
    let tests = if listed.is_empty() { tests } else { listed };
    let default = &document["defaultTest"];
    let files = tests.iter().copied().chain(scenarios).chain([default]).filter_map(Value::as_str);
    reader.found.unread = files.map(str::to_owned).collect();
    let common =
        own.into_iter().chain(items(&default["assert"])).chain(items(&document["assertions"]));
    // What has a variable in it may mean something else in each test.
    let (varying, fixed): (Vec<&Value>, Vec<_>) =
        common.partition(|item| !tests.is_empty() && item.to_string().contains("{{"));
    fixed.into_iter().try_for_each(|item| reader.add(item, &default["vars"], None, 0))?;
    for (number, test) in (1..).zip(&tests) {
        let name = test["description"].as_str().map_or(format!("test {number}"), str::to_owned);
        let vars = [default, test].into_iter().filter_map(|it| it["vars"].as_object()).flatten();
        let vars: Value = vars.map(|(name, var)| (name.clone(), var.clone())).collect();
        let mut all = varying.iter().copied().chain(items(&test["assert"]));
        all.try_for_each(|item| reader.add(item, &vars, (tests.len() > 1).then_some(&name), 0))?;
    }
    Ok(reader.found)
}

/// A list's items. Anything else is a list of one, or of none if it is null.
fn items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

struct Reader<'a> {
    document: &'a Value,
    shells: Vec<String>,
    found: Found,
}

impl Reader<'_> {
    fn add(
        &mut self,
        item: &Value,
        vars: &Value,
        task: Option<&String>,
        depth: usize,
    ) -> Result<(), String> {
        if let Some(reference) = item["$ref"].as_str() {
            let target = reference
                .strip_prefix('#')
                .and_then(|pointer| self.document.pointer(pointer))
                .filter(|_| depth < DEEPEST);
            return self.add(
                target.ok_or(format!("cannot follow the reference {reference}"))?,
                vars,
                task,
                depth + 1,
            );
        }
        let kind = item["type"].as_str().ok_or("an assertion has no `type`")?;
        if item["weight"].as_f64() == Some(0.0) {
            return Ok(());
        }
        if kind == "assert-set" {
            let before = self.found.assertions.len();
            items(&item["assert"])
                .iter()
                .try_for_each(|inner| self.add(inner, vars, task, depth + 1))?;
            for inner in self.found.assertions[before..]
                .iter_mut()
                .filter(|_| item["threshold"].as_f64().is_some_and(|threshold| threshold < 1.0))
            {
                inner.rule = Rule::Unanswerable(
                    "it is in a set with a threshold, so others there may make up for it"
                        .to_owned(),
                );
            }
            return Ok(());
        }
        let plain = kind.strip_prefix("not-").unwrap_or(kind);
        if !plain.starts_with("trajectory:") && !plain.starts_with("trace-") {
            self.found.skipped.insert(kind.to_owned());
            return Ok(());
        }
        let value = filled(&item["value"], vars);
        let mut rule = if value.to_string().contains("{{")
            || value.as_str().is_some_and(|text| text.starts_with("file://"))
        {
            Rule::Unanswerable(
                "its value is a template or a file that only promptfoo can fill in".to_owned(),
            )
        } else {
            self.rule(plain, plain != kind, &value).map_err(|cause| format!("{kind}: {cause}"))?
        };
        let mut wording = value.to_string();
        if let (Rule::Goal { least_score, .. }, Some(threshold)) =
            (&mut rule, number(&item["threshold"])?)
        {
            *least_score = threshold.clamp(0.0, 1.0);
            wording += &threshold.to_string();
        }
        let assertion = Assertion {
            name: format!("{kind} {value}"),
            rubric: ledger::rubric([kind, &wording, &self.shells.join(" ")]),
            rule,
            task: task.cloned(),
            needs_label: true,
            halts: false,
        };
        self.found.assertions.push(assertion);
        Ok(())
    }

    fn rule(&self, kind: &str, is_inverse: bool, value: &Value) -> Result<Rule, String> {
        let bounds = Bounds { min: number(&value["min"])?, max: number(&value["max"])? };
        let spans = || Matcher {
            view: View::Spans,
            name: value["pattern"].as_str().map(str::to_owned),
            command: None,
            has_attributes: value["attributes"]
                .as_object()
                .is_some_and(|attributes| !attributes.is_empty()),
        };
        let rule = match kind {
            "trajectory:tool-used" if value.is_object() => Rule::Count {
                of: self.tool(value)?,
                bounds: Bounds { min: bounds.min.or(Some(1.0)), ..bounds },
            },
            "trajectory:tool-used" => {
                let bounds = if is_inverse {
                    Bounds::NONE_AT_ALL
                } else {
                    Bounds { min: Some(1.0), max: None }
                };
                return Ok(Rule::All(
                    self.tools(value)?.into_iter().map(|of| Rule::Count { of, bounds }).collect(),
                ));
            }
            "trajectory:tool-args-match" => {
                let expected =
                    value.get("args").or(value.get("arguments")).ok_or("it needs `args`")?;
                let is_exact = match value["mode"].as_str() {
                    None | Some("partial") => false,
                    Some("exact") => true,
                    Some(_) => return Err("`mode` must be partial or exact".to_owned()),
                };
                Rule::Arguments {
                    of: self.tool(value)?,
                    expected: Expected::new(
                        expected,
                        is_exact,
                        value.get("defaults"),
                        texts(&value["ignore"]),
                    ),
                }
            }
            "trajectory:tool-sequence" => Rule::Sequence {
                steps: self.tools(if value.is_object() { &value["steps"] } else { value })?,
                is_exact: value["mode"] == "exact",
            },
            "trajectory:step-count" if bounds.min.or(bounds.max).is_none() => {
                return Err("it needs `min` or `max`".to_owned());
            }
            "trajectory:step-count" => {
                Rule::Count { of: self.typed(value, texts(&value["type"])), bounds }
            }
            "trajectory:goal-success" => {
                let goal = value
                    .as_str()
                    .or(value["goal"].as_str())
                    .filter(|goal| !goal.trim().is_empty());
                return Ok(Rule::Goal {
                    goal: goal.ok_or("it needs a `goal`")?.to_owned(),
                    least_score: 0.5,
                    is_wanted: !is_inverse,
                });
            }
            // promptfoo does not invert these three.
            "trace-span-count" if !value["pattern"].is_string() => {
                return Err("it needs `pattern`".to_owned());
            }
            "trace-span-count" => return Ok(Rule::Count { of: spans(), bounds }),
            "trace-span-duration" => {
                let percentile = number(&value["percentile"])?;
                if percentile.is_some_and(|percent| !(0.0..=100.0).contains(&percent)) {
                    return Err("`percentile` must be from 0 to 100".to_owned());
                }
                return Ok(Rule::Duration {
                    of: spans(),
                    max_ms: bounds.max.ok_or("it needs `max`")?,
                    percentile,
                });
            }
            "trace-error-spans" => {
                let (max_count, max_percentage) = (
                    value.as_f64().or(number(&value["max_count"])?),
                    number(&value["max_percentage"])?,
                );
                return Ok(Rule::Errors {
                    of: spans(),
                    max_count: max_count.or(max_percentage.is_none().then_some(0.0)),
                    max_percentage,
                });
            }
            _ => return Err("there is no such assertion".to_owned()),
        };
        Ok(if is_inverse { Rule::Not(Box::new(rule)) } else { rule })
    }

    fn typed(&self, value: &Value, types: Vec<String>) -> Matcher {
        let name = [value, &value["pattern"], &value["name"]]
            .into_iter()
            .find_map(Value::as_str)
            .map(str::to_owned);
        Matcher {
            view: View::Typed { types, shells: self.shells.clone() },
            name,
            ..Matcher::default()
        }
    }

    fn tool(&self, value: &Value) -> Result<Matcher, String> {
        Some(self.typed(value, vec!["tool".to_owned()]))
            .filter(|matcher| matcher.name.is_some())
            .ok_or("it needs a tool's `name` or `pattern`".to_owned())
    }

    fn tools(&self, value: &Value) -> Result<Vec<Matcher>, String> {
        match items(value) {
            [] => Err("it names no tool".to_owned()),
            tools => tools.iter().map(|tool| self.tool(tool)).collect(),
        }
    }
}

fn number(value: &Value) -> Result<Option<f64>, String> {
    (!value.is_null()).then(|| value.as_f64().ok_or(format!("{value} is not a number"))).transpose()
}

fn texts(value: &Value) -> Vec<String> {
    items(value).iter().filter_map(Value::as_str).map(str::to_owned).collect()
}

/// Fills in the plain `{{name}}` of a test's variables.
fn filled(value: &Value, vars: &Value) -> Value {
    match value {
        Value::String(text) => Value::from(vars.as_object().into_iter().flatten().fold(
            text.clone(),
            |text, (name, var)| {
                let var = var.as_str().map_or(var.to_string(), str::to_owned);
                text.replace(&format!("{{{{{name}}}}}"), &var)
                    .replace(&format!("{{{{ {name} }}}}"), &var)
            },
        )),
        Value::Array(items) => items.iter().map(|item| filled(item, vars)).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(key, field)| (key.clone(), filled(field, vars))).collect()
        }
        other => other.clone(),
    }
}
