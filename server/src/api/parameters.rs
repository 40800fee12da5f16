//! The query parameters of the API's routes.

use std::time::Duration;

use driftgate_analysis::metrics;
use driftgate_api::rollup::By;
use driftgate_api::{Filter, filter};
use driftgate_eval::outcomes::Defaults;
use serde_json::{Value, json};

use crate::refusal::{Kind, Refusal};

/// A request's parsed path parameter, query parameters and body.
#[derive(Default)]
pub(super) struct Arguments {
    /// The route's only path parameter, such as `{id}`.
    pub id: String,
    pub body: String,
    pub filter: Filter,
    pub limit: Option<usize>,
    pub cursor: Option<String>,
    pub names: Vec<String>,
    pub by: Option<By>,
    pub active: bool,
    pub open: bool,
    pub task: Option<String>,
    pub max_age: Option<Duration>,
    pub outcome: Defaults,
}

/// One query parameter: how it is documented, and how it is read.
struct Parameter {
    name: &'static str,
    /// Its type in JSON Schema. An `array` is a string that may be repeated.
    kind: &'static str,
    description: &'static str,
    read: fn(&mut Arguments, String) -> Result<(), String>,
}

macro_rules! parameters {
    ($($name:literal, $kind:literal, $description:literal, |$all:ident, $text:ident| $read:expr;)*) => {
        &[$(Parameter {
            name: $name,
            kind: $kind,
            description: $description,
            read: |$all, $text| {
                $read;
                Ok(())
            },
        }),*]
    };
}

static PARAMETERS: &[Parameter] = parameters! {
    "agent", "string", "Only this agent.", |all, text| all.filter.agent = Some(text);
    "project", "string", "Only this project.", |all, text| all.filter.project = Some(text);
    "model", "string", "Only this model; * matches anything.", |all, text| all.filter.model = Some(text);
    "label", "array", "KEY=VALUE.", |all, text| all.filter.labels.extend([filter::label(&text)?]);
    "since", "string", "A date, a time, a time ago such as 7d, or `all`.",
        |all, text| all.filter.since = Some(filter::since(&text)?);
    "until", "string", "As since. A date includes that day.",
        |all, text| all.filter.until = Some(filter::until(&text)?);
    "limit", "integer", "Only the newest N.",
        |all, text| all.limit = Some(text.parse().map_err(|_| "write it as a whole number")?);
    "cursor", "string", "Only those before an earlier reply, from its header driftgate-cursor.",
        |all, text| all.cursor = Some(text);
    "name", "array", "The metrics to give; all by default.",
        |all, text| all.names.push(metrics::named(&text)?.name.to_owned());
    "by", "string", "session, day (the default), week, month, agent, model, version, project or label:KEY.",
        |all, text| all.by = Some(text.parse()?);
    "active", "boolean", "Only those that are active.", |all, text| all.active = flag(&text)?;
    "open", "boolean", "Only those that nobody has ruled on.", |all, text| all.open = flag(&text)?;
    "task", "string", "Only this task.", |all, text| all.task = Some(text);
    "max_age", "string", "Do not pass a cohort whose newest session is older than this, such as 36h.",
        |all, text| all.max_age = Some(filter::duration(&text)?);
    "arm", "string", "The arm.", |all, text| all.outcome.arm = Some(text);
    "repeat", "string", "The repeat, for outcomes that name none.", |all, text| all.outcome.repeat = Some(text);
    "commit", "string", "The commit, for outcomes that name none.", |all, text| all.outcome.commit = Some(text);
    "replace", "boolean", "Let an outcome replace one that says otherwise.",
        |all, text| all.outcome.replaces = flag(&text)?;
};

fn flag(text: &str) -> Result<bool, &'static str> {
    text.parse().map_err(|_| "write it as true or false")
}

/// Parses query parameters. One that the route does not take is an error, or a misspelt filter would silently match
/// everything.
pub(super) fn read(pairs: Vec<(String, String)>, allowed: &[&str]) -> Result<Arguments, Refusal> {
    let mut arguments = Arguments::default();
    for (name, text) in pairs {
        let outcome =
            match PARAMETERS.iter().find(|it| it.name == name && allowed.contains(&it.name)) {
                Some(parameter) => (parameter.read)(&mut arguments, text),
                None if allowed.is_empty() => Err("this route takes none".to_owned()),
                None => Err(format!("this route takes only {}", allowed.join(", "))),
            };
        outcome
            .map_err(|cause| Kind::Malformed.because(format!("bad parameter `{name}`: {cause}")))?;
    }
    Ok(arguments)
}

/// These parameters, as OpenAPI describes them.
pub(super) fn describe(names: &[&str]) -> Vec<Value> {
    let describe = |Parameter { name, kind, description, .. }: &Parameter| {
        let mut schema = json!({"type": kind});
        if *kind == "array" {
            schema["items"] = json!({"type": "string"});
        }
        json!({"name": name, "in": "query", "description": description, "schema": schema})
    };
    PARAMETERS.iter().filter(|parameter| names.contains(&parameter.name)).map(describe).collect()
}
