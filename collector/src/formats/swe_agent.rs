//! SWE-agent's `.traj` files, in which every action is a command line and none has an exit code.

use driftgate_model::Digest;
use driftgate_model::event::{Arguments, EventKind, ToolCall, ToolResult};
use driftgate_model::fact::{Context, FactKind, Mode, Records, Response, Status, TallyOf};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Format, call, emit_totals};
use crate::emitter::Emitter;
use crate::json::{self, Content, Raw, Str, TextBlock, number, owned, text_of};
use crate::names::bounded;
use crate::outline::Outline;

pub(super) const AGENT: &str = "swe-agent";
/// Prefixes of the output of SWE-agent's own tools when they fail.
const FAILURES: [&str; 9] = [
    "Your proposed edit has introduced new syntax error",
    "No replacement was performed",
    "Your edit was not applied",
    "No file open",
    "Error:",
    "Usage:",
    "usage:",
    "The path ",
    "File already exists",
];

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct SweAgent;

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct TrajectoryFile<'a> {
    trajectory: Vec<Step<'a>>,
    history: Vec<Turn<'a>>,
    info: Info<'a>,
    /// The run's config: a JSON object, or a string that holds one. A step's `state` has the same two forms.
    replay_config: Option<Raw<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Step<'a> {
    action: Str<'a>,
    observation: Option<Str<'a>>,
    thought: Str<'a>,
    #[serde(deserialize_with = "number")]
    execution_time: Option<f64>,
    state: Option<Raw<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Turn<'a> {
    role: Str<'a>,
    content: Content<TextBlock<'a>>,
    is_demo: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Info<'a> {
    model_stats: Totals,
    swe_agent_version: Option<Str<'a>>,
}

#[derive(Default, Deserialize)]
struct Totals {
    #[serde(default, deserialize_with = "number")]
    instance_cost: Option<f64>,
    #[serde(default, deserialize_with = "number")]
    tokens_sent: Option<f64>,
    #[serde(default, deserialize_with = "number")]
    tokens_received: Option<f64>,
}

impl Format for SweAgent {
    fn recognises(record: &Outline<'_>) -> bool {
        record.has_list("trajectory") && record.has("info") && record.has("environment")
    }

    fn read(&mut self, record: &str, out: &mut Emitter<'_>) -> serde_json::Result<()> {
        let run: TrajectoryFile<'_> = serde_json::from_str(record)?;
        let Some((first, id)) = run.trajectory.first().zip(run.id()) else { return Ok(()) };
        out.enter(AGENT, &id.to_string());
        out.restart(None, 0);
        out.date_by_file();

        let config = nested(run.replay_config);
        let model = config["agent"]["model"]["name"].as_str().map(bounded);
        let folder =
            |step: &Step<'_>| nested(step.state)["working_dir"].as_str().map(str::to_owned);
        let mut cwd = folder(first);
        out.context(Context {
            cwd: cwd.clone(),
            agent_version: owned(&run.info.swe_agent_version),
            mode: Some(Mode::Unattended),
            records: Records { prompts: true, messages: true, undated: true, ..Records::default() },
            ..Context::default()
        });
        out.fact(id, FactKind::Prompt);
        let mut open_file = None;
        for (index, step) in (0..).zip(&run.trajectory) {
            let id = id.and_number(index);
            let model = model.map(str::to_owned);
            out.fact(id, FactKind::Response(Response { model, ..Response::default() }));
            out.emit(id.and("text"), EventKind::Text(&step.thought));
            let output = step.observation.as_deref().unwrap_or_default();
            if !step.action.trim().is_empty() {
                let (tool, arguments) = as_call(step.action.trim(), open_file);
                let arguments = arguments.to_string();
                let arguments = Arguments::Json(&arguments);
                let cwd = cwd.as_deref();
                out.call(id, ToolCall { arguments, cwd, ..call(id, tool, None) });
                let status = status(tool, output.trim());
                out.result(
                    id,
                    ToolResult { call_id: id, status, exit_code: None, output: Some(output) },
                );
            }
            open_file = shown_file(output).or(open_file);
            cwd = folder(step).or(cwd);
        }
        let Totals { instance_cost, tokens_sent, tokens_received } = run.info.model_stats;
        let amounts = [
            (TallyOf::AllInput, tokens_sent),
            (TallyOf::Output, tokens_received),
            (TallyOf::CostUsd, instance_cost),
        ];
        if tokens_sent.is_some_and(|tokens| tokens > 0.0) {
            emit_totals(out, id, model, amounts);
        }
        Ok(())
    }
}

impl TrajectoryFile<'_> {
    /// Makes a session id from the opening of the run. The file has no id and is rewritten after each step, but
    /// its opening stays the same.
    fn id(&self) -> Option<Digest> {
        let first = self.trajectory.first()?;
        let own = self.history.iter().filter(|turn| turn.is_demo != Some(true));
        let opening = own.take_while(|turn| &*turn.role != "assistant");
        let id = opening.flat_map(|turn| turn.content.texts()).fold(Digest::default(), Digest::and);
        let took = first.execution_time.unwrap_or(0.0).to_bits();
        Some(id.and(&*first.thought).and(&*first.action).and_number(took))
    }
}

pub(super) fn id_of(record: &str) -> Option<Digest> {
    serde_json::from_str::<TrajectoryFile<'_>>(record).ok()?.id()
}

fn nested(value: Option<Raw<'_>>) -> Value {
    value.and_then(|value| json::embedded(&text_of(value))).unwrap_or_default()
}

/// The file that SWE-agent's viewer shows, from a `[File: …]` heading. Later edits go to that file.
fn shown_file(output: &str) -> Option<&str> {
    let heading = output.lines().find_map(|line| line.strip_prefix("[File: "))?;
    heading.rsplit_once(" (").map(|(file, _)| file)
}

/// Maps SWE-agent's own commands to tools such as `read` and `edit`, and any other command to `bash`.
fn as_call(action: &str, open_file: Option<&str>) -> (&'static str, Value) {
    let words: Vec<String> = shlex::Shlex::new(action).take(3).collect();
    let word = |at: usize| words.get(at).map(String::as_str);
    let on = |path: Option<&str>| json!({"path": path, "action": action});
    match (word(0).unwrap_or_default(), word(1)) {
        ("open" | "filemap", path) => ("read", on(path)),
        ("goto" | "scroll_up" | "scroll_down", _) => ("read", on(open_file)),
        ("create", path) => ("write", on(path)),
        ("edit" | "insert", _) => ("edit", on(open_file)),
        ("str_replace_editor", Some("view")) => ("read", on(word(2))),
        ("str_replace_editor", Some("create")) => ("write", on(word(2))),
        ("str_replace_editor", _) => ("edit", on(word(2))),
        ("search_dir" | "search_file", pattern) => {
            ("grep", json!({"pattern": pattern, "in": word(2)}))
        }
        ("find_file", pattern) => ("find", json!({"pattern": pattern, "in": word(2)})),
        ("submit", _) => ("submit", json!({})),
        _ => ("bash", json!({"command": action})),
    }
}

fn status(tool: &str, output: &str) -> Status {
    let is_missing = output.starts_with("File ") && output.ends_with(" not found");
    match tool {
        "bash" => Status::Unknown,
        _ if is_missing || FAILURES.iter().any(|it| output.starts_with(it)) => Status::Failed,
        _ => Status::Ok,
    }
}
