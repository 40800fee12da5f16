//! Harbor's Agent Trajectory Interchange Format, which wraps the run of any agent.

mod wire;

use std::path::Path;

use driftgate_model::Digest;
use driftgate_model::batch::Source;
use driftgate_model::event::{EventKind, ToolCall, ToolResult};
use driftgate_model::fact::{Context, FactKind, Mode, Records, Response, Status, TallyOf};
use serde::{Deserialize, Serialize};

use self::wire::{Answer, Plan, Step, Trajectory, parsed};
use super::codex::Output;
use super::{Format, call, claude, emit_thought, emit_totals, gemini, mini_swe_agent, swe_agent};
use crate::emitter::Emitter;
use crate::json::{owned, text_of};
use crate::names::bounded;
use crate::outline::Outline;
use crate::{limits, repair};

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Atif;

impl Format for Atif {
    fn recognises(record: &Outline<'_>) -> bool {
        record.text("schema_version").is_some_and(|version| version.starts_with("ATIF-v1"))
    }

    fn source(&self) -> Source {
        Source::Atif
    }

    fn read(&mut self, record: &str, out: &mut Emitter<'_>) -> serde_json::Result<()> {
        let trajectory: Trajectory<'_> = serde_json::from_str(record)?;
        // For some agents Harbor gives every run the same id, such as `unknown`, so such ids are not used.
        let is_an_id = |id: &String| id.len() > 16 || id.contains(|it: char| it.is_ascii_digit());
        let stated = [&trajectory.session_id, &trajectory.trajectory_id].map(owned);
        let id = original(&trajectory.agent.name, out.path)
            .or_else(|| stated.into_iter().flatten().find(is_an_id))
            .unwrap_or_else(|| {
                trajectory.steps.iter().take(3).fold(Digest::default(), digest).to_string()
            });
        // The agent Terminus continues in a new file (`ID-cont-…`) after each summary, and separate agents
        // (`ID-summarization-…`) write the summaries. All belong to the run `ID`.
        let run = id.split("-cont-").next().unwrap_or(&id);
        let (run, helper) =
            run.split_once("-summarization-").map_or((run, None), |it| (it.0, Some(&id)));
        let name = &*trajectory.agent.name;
        out.enter(name.split("-summarization-").next().unwrap_or(name), run);
        read_trajectory(&trajectory, helper.map(|id| bounded(id).to_owned()), out);
        Ok(())
    }
}

/// The session id of the original file that Harbor converted, if that file is beside this one. Sharing the id makes the
/// two count as one session.
fn original(agent: &str, path: Option<&Path>) -> Option<String> {
    let id_of = match agent {
        swe_agent::AGENT => swe_agent::id_of,
        mini_swe_agent::AGENT => mini_swe_agent::id_of,
        _ => return None,
    };
    let path = path?.with_file_name(format!("{agent}.trajectory.json"));
    path.metadata().ok().filter(|it| it.is_file() && it.len() <= limits::DOCUMENT_BYTES as u64)?;
    let bytes = std::fs::read(path).ok()?;
    let text = repair::text(&bytes);
    limits::check(&text).ok().and_then(|()| id_of(&text)).map(|id| id.to_string())
}

fn digest(before: Digest, step: &Step<'_>) -> Digest {
    let calls = step.tool_calls.iter().flatten().map(|call| &*call.tool_call_id);
    let parts = step.message.texts().chain(step.timestamp.as_deref()).chain(calls);
    parts.fold(before.and(&*step.source), |digest, part| digest.and(part))
}

fn read_trajectory(trajectory: &Trajectory<'_>, thread: Option<String>, out: &mut Emitter<'_>) {
    let agent = &trajectory.agent;
    let steps = &trajectory.steps;
    let extra = agent.extra.as_ref();
    let folders = || parsed::<Vec<String>>(extra?.cwds)?.into_iter().next();
    let cwd = parsed(extra.and_then(|it| it.cwd)).or_else(folders);
    let opening = steps.iter().find_map(|step| step.timestamp.as_deref());
    let part = wire::count::<u32>(extra.and_then(|it| it.continuation_index)).unwrap_or(0);
    out.restart(None, u64::from(part) << 32);
    out.at(opening);
    out.date_by_file();
    out.thread.clone_from(&thread);
    out.context(Context {
        cwd: cwd.clone(),
        agent_version: owned(&agent.version),
        mode: Some(Mode::Unattended),
        records: Records {
            prompts: true,
            messages: true,
            undated: opening.is_none(),
            ..Records::default()
        },
        ..Context::default()
    });

    let shows_thoughts = steps.iter().any(|step| step.reasoning_content.is_some());
    let usage = |step: &Step<'_>| step.metrics.as_ref()?.usage(&agent.name);
    let has_metrics = steps.iter().any(|step| step.metrics.is_some());
    let has_usage = steps.iter().any(|step| usage(step).is_some());
    let mut id = Digest::of(thread.as_deref().unwrap_or_default());
    for step in steps {
        id = digest(id, step);
        out.at(step.timestamp.as_deref());
        let is_sidechain = parsed(step.extra.as_ref().and_then(|it| it.is_sidechain)) == Some(true);
        out.thread = thread.clone().or_else(|| is_sidechain.then(|| "sidechain".to_owned()));
        match &*step.source {
            _ if step.is_copied_context == Some(true) => {}
            "user" if super::authorship::is_prompt(step.message.texts()) => {
                out.fact(id, FactKind::Prompt)
            }
            "agent" => {
                // Some producers write one step for each call of a response, and give usage only to the first step.
                if step.llm_call_count != Some(0) && (step.metrics.is_some() || !has_metrics) {
                    let response = Response {
                        model: owned(&step.model_name).or_else(|| owned(&agent.model_name)),
                        effort: step.reasoning_effort.map(|it| bounded(&text_of(it)).to_owned()),
                        usage: usage(step),
                        lone_output: step
                            .metrics
                            .as_ref()
                            .and_then(|it| it.completion_tokens)
                            .filter(|it| *it > 0),
                        cost_usd: step
                            .metrics
                            .as_ref()
                            .and_then(|it| it.cost_usd)
                            .filter(|it| *it > 0.0),
                        shows_thoughts,
                        ..Response::default()
                    };
                    out.fact(id, FactKind::Response(response));
                }
                read_work(id, step, &agent.name, cwd.as_deref(), out);
            }
            _ => {}
        }
    }
    if let Some(totals) =
        trajectory.final_metrics.as_ref().filter(|_| !has_usage && thread.is_none())
    {
        let cached = steps.iter().filter_map(|step| step.metrics.as_ref()?.cached_tokens);
        let cached = cached.map(|tokens| tokens as f64).reduce(|a, b| a + b);
        let amounts = [
            (TallyOf::AllInput, totals.total_prompt_tokens),
            (TallyOf::Output, totals.total_completion_tokens),
            (TallyOf::CacheRead, totals.total_cached_tokens.or(cached)),
            (TallyOf::CostUsd, totals.total_cost_usd),
        ];
        emit_totals(out, Digest::of("final"), agent.model_name.as_deref(), amounts);
    }
    for (index, inner) in (0..).zip(trajectory.subagent_trajectories.iter().flatten()) {
        let name = inner.trajectory_id.as_deref().map(|id| bounded(id).to_owned());
        read_trajectory(inner, name.or_else(|| Some(id.and_number(index).to_string())), out);
    }
}

fn read_work(id: Digest, step: &Step<'_>, agent: &str, cwd: Option<&str>, out: &mut Emitter<'_>) {
    if let Some(thought) = step.reasoning_content.as_deref().filter(|text| !text.is_empty()) {
        emit_thought(out, id, thought, "");
    }
    let text = step.message.text();
    out.emit(id.and("text"), EventKind::Text(&text));
    let listed = step.tool_calls.iter().flatten();
    let mut calls: Vec<_> =
        listed.map(|it| (&*it.tool_call_id, &*it.function_name, it.arguments)).collect();
    if calls.is_empty() {
        let planned = text.find('{').and_then(|start| {
            serde_json::Deserializer::from_str(&text[start..]).into_iter::<Plan<'_>>().next()?.ok()
        });
        let commands = planned.into_iter().flat_map(|plan| plan.commands);
        calls.extend(commands.map(|command| ("", "bash_command", Some(command))));
    }
    let answers = || step.observation.iter().flat_map(|it| &it.results);
    for (index, (given_id, tool, arguments)) in (0..).zip(&calls) {
        let own_id = id.and_number(index);
        let call_id = if given_id.is_empty() { own_id } else { Digest::of(given_id) };
        // `bash_command` calls are keystrokes for one terminal and run in sequence, so they are not grouped.
        let group = (*tool != "bash_command").then_some(id);
        out.call(own_id, ToolCall { group, cwd, ..call(call_id, tool, *arguments) });
        let own = answers().find(|answer| answer.source_call_id.as_deref() == Some(given_id));
        let Some(answer) = own.or_else(|| answers().find(|it| it.source_call_id.is_none())) else {
            continue;
        };
        let text = answer.content.text();
        let output = (own.is_some() || calls.len() == 1).then_some(&*text);
        let (status, exit_code) = outcome(agent, tool, &text, flag(answer, step));
        out.result(own_id, ToolResult { call_id, status, exit_code, output });
    }
}

fn flag(answer: &Answer<'_>, step: &Step<'_>) -> Option<bool> {
    let is_only_call = step.tool_calls.as_ref().is_some_and(|calls| calls.len() == 1);
    let mut extras = answer.extra.iter().chain(step.extra.iter().filter(|_| is_only_call));
    extras.find_map(|extra| parsed(extra.tool_result_is_error.or(extra.is_error)))
}

/// A call's status and exit code. ATIF has no field for failure, so they come from what the wrapped agent wrote.
fn outcome(agent: &str, tool: &str, text: &str, flag: Option<bool>) -> (Status, Option<i32>) {
    let result = match (agent, flag) {
        ("claude-code", _) => {
            let is_error = flag.unwrap_or_else(|| text.contains("[error] tool reported failure"));
            claude::result(Digest::default(), text, is_error)
        }
        (_, Some(is_error)) => return (if is_error { Status::Failed } else { Status::Ok }, None),
        ("gemini-cli", _) => gemini::result(Digest::default(), tool, Some(text), false),
        ("codex", _) => match Output::parse(text) {
            Output::Ended { status, exit_code, .. }
                if exit_code.is_some() || status != Status::Ok =>
            {
                return (status, exit_code);
            }
            _ if tool.contains("shell") || tool == "exec" => return (Status::Unknown, None),
            _ => return (Status::Ok, None),
        },
        _ => return (Status::Unknown, None),
    };
    (result.status, result.exit_code)
}
