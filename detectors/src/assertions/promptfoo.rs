//! Reads promptfoo's `trajectory:*` and `trace-*` assertions, with the meaning that they have there.

use std::collections::BTreeSet;
use std::sync::Arc;

use driftgate_model::ledger;
use serde_json::Value;

use super::arguments::Expected;
use super::assertion::Assertion;
use super::rules::{Bounds, Rule};
use super::score::Score;
use super::steps::{Matcher, View};

/// The tools whose calls promptfoo counts as commands.
const SHELLS: [&str; 3] = ["exec_command", "local_shell", "shell"];
/// How deeply `assert-set`s and `$ref`s may nest.
const MAX_DEPTH: usize = 8;
/// The settings that make a test pass on its overall score, rather than on every assertion holding.
const SCORING: [&str; 2] = ["threshold", "assertScoringFunction"];

/// What was read from a promptfoo file.
#[derive(Debug, Default)]
pub struct Found {
    /// The assertions that driftgate can check.
    pub assertions: Vec<Assertion>,
    /// The types that were skipped because they judge the output, which driftgate does not keep.
    pub skipped: BTreeSet<String>,
    /// Files of tests that the config names, and that were not read.
    pub unread: Vec<String>,
}

/// Reads a whole promptfoo config, a list of tests, or a list of assertions.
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
    let common: Vec<&Value> = own
        .into_iter()
        .chain(items(&default["assert"]))
        .chain(items(&document["assertions"]))
        .collect();
    if tests.is_empty() {
        let scope = Scope { vars: &default["vars"], task: None, is_scored: false, depth: 0 };
        reader.add_test(&common, default, default, scope)?;
        return Ok(reader.found);
    }
    let names: Vec<String> = (1..)
        .zip(&tests)
        .map(|(at, test)| test["description"].as_str().map_or(format!("test {at}"), str::to_owned))
        .collect();
    // An assertion with a `{{variable}}` in it may mean something different in each test.
    let (varying, fixed): (Vec<&Value>, Vec<&Value>) =
        common.iter().partition(|item| item.to_string().contains("{{"));
    // A test does not share the common assertions if it disables them, or scores them together with its own.
    let stands_apart = |test: &Value| {
        drops_defaults(test) || SCORING.iter().any(|key| !setting(test, default, key).is_null())
    };
    let apart = names.iter().zip(&tests).filter(|(_, test)| stands_apart(test));
    let apart: Vec<String> = apart.map(|(name, _)| name.clone()).collect();
    if apart.len() < tests.len() {
        let scope = Scope { vars: &default["vars"], task: None, is_scored: false, depth: 0 };
        reader.add_all(&fixed, None, scope)?;
        for assertion in &mut reader.found.assertions {
            assertion.exempt_tasks.clone_from(&apart);
        }
    }
    for (name, test) in names.iter().zip(&tests) {
        let vars = [default, test].into_iter().filter_map(|it| it["vars"].as_object()).flatten();
        let vars: Value = vars.map(|(name, var)| (name.clone(), var.clone())).collect();
        let inherited = match (drops_defaults(test), stands_apart(test)) {
            (true, _) => &[][..],
            (false, true) => &common,
            (false, false) => &varying,
        };
        let all: Vec<&Value> = inherited.iter().copied().chain(items(&test["assert"])).collect();
        let task = (tests.len() > 1).then_some(name);
        reader.add_test(
            &all,
            test,
            default,
            Scope { vars: &vars, task, is_scored: false, depth: 0 },
        )?;
    }
    Ok(reader.found)
}

fn drops_defaults(test: &Value) -> bool {
    test["options"]["disableDefaultAsserts"] == true
}

/// A test's own setting, or else that of `defaultTest`.
fn setting<'a>(test: &'a Value, default: &'a Value, key: &str) -> &'a Value {
    if test[key].is_null() { &default[key] } else { &test[key] }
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

/// The context in which an assertion is read: its test's variables and name, and how it is nested.
#[derive(Clone, Copy)]
struct Scope<'a> {
    vars: &'a Value,
    task: Option<&'a String>,
    /// Whether an enclosing test or set has a threshold, which overrides that of any inner set.
    is_scored: bool,
    depth: usize,
}

impl Reader<'_> {
    fn add_test(
        &mut self,
        items: &[&Value],
        test: &Value,
        default: &Value,
        scope: Scope<'_>,
    ) -> Result<(), String> {
        let first = self.found.assertions.len();
        let [threshold, function] = SCORING.map(|key| setting(test, default, key));
        self.add_all(items, number(threshold)?, scope)?;
        if !function.is_null() {
            for assertion in &mut self.found.assertions[first..] {
                assertion.rule = Rule::Unanswerable(
                    "its test has a scoring function, which only promptfoo can run".to_owned(),
                );
            }
        }
        Ok(())
    }

    /// Adds the assertions of a test or a set, and returns its score.
    fn add_all(
        &mut self,
        items: &[&Value],
        threshold: Option<f64>,
        scope: Scope<'_>,
    ) -> Result<Score, String> {
        let first = self.found.assertions.len();
        let inner = Scope { is_scored: scope.is_scored || threshold.is_some(), ..scope };
        let parts = items.iter().map(|item| self.add(item, inner));
        let score = Score::Mean(parts.collect::<Result<_, _>>()?);
        // A threshold of 1 needs every assertion to hold, which is the same as having no threshold.
        if let Some(threshold) = threshold.filter(|it| *it < 1.0 && !scope.is_scored) {
            let score = Arc::new(score.clone());
            for assertion in &mut self.found.assertions[first..] {
                let own = Box::new(match &assertion.rule {
                    Rule::Goal { .. } => Rule::Unanswerable("it is scored by a model".to_owned()),
                    rule => rule.clone(),
                });
                assertion.rule = Rule::Weighed { own, score: Arc::clone(&score), threshold };
            }
        }
        Ok(score)
    }

    /// Adds one assertion or set, and returns its weight and its score.
    fn add(&mut self, item: &Value, scope: Scope<'_>) -> Result<(f64, Score), String> {
        let Scope { vars, task, depth, .. } = scope;
        let deeper = Scope { depth: depth + 1, ..scope };
        if let Some(reference) = item["$ref"].as_str() {
            let target =
                reference.strip_prefix('#').and_then(|pointer| self.document.pointer(pointer));
            return match target {
                Some(target) if depth < MAX_DEPTH => self.add(target, deeper),
                _ => Err(format!("cannot follow the reference {reference}")),
            };
        }
        let kind = item["type"].as_str().ok_or("an assertion has no `type`")?;
        let weight = number(&item["weight"])?.unwrap_or(1.0);
        if weight == 0.0 {
            return Ok((weight, Score::Unknown));
        }
        if kind == "assert-set" {
            let inner: Vec<&Value> = items(&item["assert"]).iter().collect();
            return Ok((weight, self.add_all(&inner, number(&item["threshold"])?, deeper)?));
        }
        let plain = kind.strip_prefix("not-").unwrap_or(kind);
        if !plain.starts_with("trajectory:") && !plain.starts_with("trace-") {
            self.found.skipped.insert(kind.to_owned());
            return Ok((weight, Score::Unknown));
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
        let score = Score::Of(rule.clone());
        let assertion = Assertion {
            name: format!("{kind} {value}"),
            rubric: ledger::rubric([kind, &wording, &self.shells.join(" ")]),
            rule,
            task: task.cloned(),
            needs_label: true,
            exempt_tasks: Vec::new(),
            halts: false,
        };
        self.found.assertions.push(assertion);
        Ok((weight, score))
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
            // promptfoo ignores the `not-` prefix on the three `trace-*` types.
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
                let max_count = value.as_f64().or(number(&value["max_count"])?);
                let max_percentage = number(&value["max_percentage"])?;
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
        let matcher = self.typed(value, vec!["tool".to_owned()]);
        if matcher.name.is_none() {
            return Err("it needs a tool's `name` or `pattern`".to_owned());
        }
        Ok(matcher)
    }

    fn tools(&self, value: &Value) -> Result<Vec<Matcher>, String> {
        match items(value) {
            [] => Err("it names no tool".to_owned()),
            tools => tools.iter().map(|tool| self.tool(tool)).collect(),
        }
    }
}

fn number(value: &Value) -> Result<Option<f64>, String> {
    if value.is_null() {
        return Ok(None);
    }
    value.as_f64().map(Some).ok_or_else(|| format!("{value} is not a number"))
}

fn texts(value: &Value) -> Vec<String> {
    items(value).iter().filter_map(Value::as_str).map(str::to_owned).collect()
}

/// Replaces each plain `{{name}}` with the value of the test's variable.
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
