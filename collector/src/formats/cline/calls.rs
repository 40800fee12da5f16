//! Splits Cline's calls into their operations. One call may read several files or run several commands, and each
//! succeeds or fails by itself.

use std::collections::HashMap;

use driftgate_model::Digest;
use driftgate_model::event::{Arguments, ToolCall, ToolResult};
use driftgate_model::fact::Status;
use serde_json::{Value, json};

use super::wire::Block;
use crate::emitter::Emitter;
use crate::formats::call;
use crate::json::{Raw, embedded, leading_number};

/// Phrases in the error of a call that was not allowed to run.
const REFUSALS: [&str; 9] = [
    "NOT a tool or system failure",
    "rejected by the user",
    "User denied the tool",
    "The user denied this edit",
    "because the user sent a follow-up",
    "is disabled by policy",
    "blocked by a runtime hook",
    "requires approval",
    "approval requires",
];
/// Prefixes of the result when the editor stops waiting for a command that is still running.
const LEFT_RUNNING: [&str; 2] =
    ["The user chose to proceed while", "The command was still starting or running"];

/// How many operations each call has, by its id.
#[derive(Default)]
pub(super) struct Calls(HashMap<Digest, usize>);

impl Calls {
    pub fn read_call(
        &mut self,
        response: Digest,
        block: &Block<'_>,
        cwd: Option<&str>,
        out: &mut Emitter<'_>,
    ) {
        let whole = call(Digest::of(&*block.id), &block.name, block.input);
        let operations = block.input.and_then(|input| operations(&block.name, input));
        let operations = operations.unwrap_or_default();
        let mut arguments: Vec<_> = operations.iter().map(|json| Arguments::Json(json)).collect();
        let patch: Option<String> = block.input.and_then(Raw::parse);
        if arguments.is_empty() {
            arguments.push(patch.as_deref().map_or(whole.arguments, Arguments::Text));
        }
        self.0.insert(whole.call_id, arguments.len());
        for (index, arguments) in arguments.into_iter().enumerate() {
            let call_id = operation_id(whole.call_id, index);
            let call = ToolCall { call_id, arguments, group: Some(response), cwd, ..whole };
            out.call(response.and_digest(call_id), call);
        }
    }

    pub fn read_result(&self, message: Digest, block: &Block<'_>, out: &mut Emitter<'_>) {
        let whole_id = Digest::of(&*block.tool_use_id);
        let count = self.0.get(&whole_id).copied().unwrap_or(1);
        let content = match block.content.and_then(|it| embedded(it.get())).unwrap_or_default() {
            Value::String(text) => embedded(&text).unwrap_or(Value::String(text)),
            content => content,
        };
        let is_error = block.is_error == Some(true);
        let answers =
            content.as_array().filter(|all| all.iter().all(|it| it["success"].is_boolean()));
        for index in 0..count {
            let call_id = operation_id(whole_id, index);
            let result = match answers {
                Some(answers) if answers.len() == count => {
                    result(call_id, &answers[index], is_error)
                }
                // Cline joined some of the operations, so it is not known which of them failed.
                Some(answers) if answers.iter().any(|answer| answer["success"] == false) => {
                    let status = if count == 1 { Status::Failed } else { Status::Unknown };
                    ToolResult { call_id, status, exit_code: None, output: None }
                }
                _ => result(call_id, &content, is_error),
            };
            out.result(message.and_digest(call_id), result);
        }
    }
}

fn operation_id(call_id: Digest, index: usize) -> Digest {
    if index == 0 { call_id } else { call_id.and_number(index as u64) }
}

/// The arguments of each operation as JSON, or `None` for a tool that does one thing at a time.
fn operations(tool: &str, input: Raw<'_>) -> Option<Vec<String>> {
    let (lists, name): (&[&str], _) = match tool {
        "read_files" => (&["files", "file_paths", "paths"], "path"),
        "run_commands" => (&["commands"], "command"),
        "search_codebase" => (&["queries"], "query"),
        "fetch_web_content" => (&["requests"], "url"),
        _ => return None,
    };
    // Cline also accepts a bare list, and one item in place of a list.
    let input: Value = embedded(input.get())?;
    let items = lists.iter().find_map(|list| input.get(list)).unwrap_or(&input);
    let items = items.as_array().map_or(std::slice::from_ref(items), Vec::as_slice);
    let arguments = |item: &Value| match (item, item["args"].as_array()) {
        (Value::String(_), _) => json!({name: item}).to_string(),
        (_, Some(words)) => {
            json!({name: Vec::from_iter([&item[name]].into_iter().chain(words))}).to_string()
        }
        _ => item.to_string(),
    };
    Some(items.iter().map(arguments).collect())
}

/// An operation that fails sets `success` to false. `is_error` marks only a call that did not run or threw.
fn result(call_id: Digest, answer: &Value, is_error: bool) -> ToolResult<'_> {
    let has_failed = is_error || answer["success"] == false;
    let text = answer["result"].as_str().or(answer.as_str());
    let error = answer["error"].as_str().or(text).filter(|_| has_failed);
    let exit_code = error
        .and_then(|error| error.strip_prefix("Command exited with code "))
        .and_then(leading_number);
    let output = match (exit_code, text) {
        (Some(code), Some(text)) => {
            Some(text.trim_start_matches(&format!("[Command exited with code {code}]")).trim())
        }
        _ => error.or(text),
    };
    let says = |words: &str| error.is_some_and(|error| error.contains(words));
    let status = match text {
        _ if is_error && REFUSALS.into_iter().any(says) => Status::Refused,
        _ if says("Command was aborted") || says("interrupted before a result") => {
            Status::Cancelled
        }
        _ if has_failed => Status::Failed,
        Some(text) if LEFT_RUNNING.iter().any(|words| text.starts_with(words)) => Status::Unknown,
        _ => Status::Ok,
    };
    ToolResult { call_id, status, exit_code, output }
}
