//! Builders of session files in each agent's format. Every line is a second after the last.

use std::fmt;

use driftgate_model::Time;
use serde_json::{Value, json};

const START_MS: i64 = 1_772_323_200_000;

#[derive(Debug, Clone)]
pub struct Log<Format> {
    pub id: String,
    pub lines: Vec<Value>,
    pub seconds: i64,
    format: Format,
}

impl<Format> Log<Format> {
    fn open(id: &str, format: Format) -> Self {
        Self { id: id.to_owned(), lines: Vec::new(), seconds: 0, format }
    }

    fn tick(&mut self) -> Time {
        self.seconds += 1;
        Time(START_MS + 1000 * self.seconds)
    }

    /// An id that no other line of any session has.
    fn fresh(&self, prefix: &str) -> String {
        format!("{prefix}_{}_{:012}", self.id, self.seconds)
    }

    /// Changes the last line.
    pub fn with(mut self, changes: Value) -> Self {
        overlay(self.lines.last_mut().unwrap(), changes);
        self
    }

    pub fn later(mut self, seconds: i64) -> Self {
        self.seconds += seconds;
        self
    }
}

fn overlay(target: &mut Value, changes: Value) {
    match changes {
        Value::Object(changes) if target.is_object() => {
            changes.into_iter().for_each(|(key, value)| overlay(&mut target[key], value))
        }
        value => *target = value,
    }
}

impl<Format> fmt::Display for Log<Format> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lines.iter().try_for_each(|line| writeln!(f, "{line}"))
    }
}

#[derive(Debug, Clone)]
pub struct Claude {
    subagent: Option<String>,
}

pub fn claude(id: &str) -> Log<Claude> {
    Log::open(id, Claude { subagent: None })
}

impl Log<Claude> {
    /// An empty file for a subagent that starts now.
    pub fn subagent(&self, name: &str) -> Self {
        Self {
            lines: Vec::new(),
            format: Claude { subagent: Some(name.to_owned()) },
            ..self.clone()
        }
    }

    /// A new session that starts with a copy of this one.
    pub fn fork(&self, id: &str) -> Self {
        let mut fork = Self { id: id.to_owned(), ..self.clone() };
        fork.lines.iter_mut().for_each(|line| line["sessionId"] = json!(id));
        fork
    }

    pub fn line(mut self, fields: Value) -> Self {
        let (time, subagent) = (self.tick(), self.format.subagent.clone());
        let uuid = self.fresh(subagent.as_deref().unwrap_or("line"));
        self.lines.push(json!({
            "sessionId": self.id, "uuid": uuid, "timestamp": time, "cwd": "/repo/app", "version": "2.1.80",
            "isSidechain": subagent.is_some(), "agentId": subagent,
        }));
        self.with(fields)
    }

    pub fn user(self, content: impl Into<Value>) -> Self {
        self.line(json!({"type": "user", "message": {"role": "user", "content": content.into()}}))
    }

    /// A whole response of one block, with 10 input, 1,000 cached and 100 output tokens.
    pub fn respond(self, block: Value) -> Self {
        let id = self.fresh(self.format.subagent.as_deref().unwrap_or("msg"));
        self.block(&id, block)
    }

    /// One block of the response with this id.
    pub fn block(self, id: &str, block: Value) -> Self {
        let usage =
            json!({"input_tokens": 10, "cache_read_input_tokens": 1000, "output_tokens": 100});
        let message = json!({"id": id, "model": "claude-opus-4-6", "content": [block], "stop_reason": "end_turn", "usage": usage});
        self.line(json!({"type": "assistant", "message": message}))
    }

    pub fn say(self, text: &str) -> Self {
        self.respond(json!({"type": "text", "text": text}))
    }

    pub fn result(self, id: &str, outcome: Result<&str, &str>) -> Self {
        let (Ok(text) | Err(text)) = outcome;
        self.user(json!([{"type": "tool_result", "tool_use_id": id, "content": text, "is_error": outcome.is_err()}]))
    }

    pub fn call(self, tool: &str, input: Value, outcome: Result<&str, &str>) -> Self {
        let id = self.fresh(self.format.subagent.as_deref().unwrap_or("toolu"));
        self.respond(tool_use(&id, tool, input)).result(&id, outcome)
    }

    pub fn bash(self, command: &str, outcome: Result<&str, &str>) -> Self {
        self.call("Bash", json!({"command": command}), outcome)
    }

    pub fn read(self, path: &str) -> Self {
        self.call("Read", json!({"file_path": path}), Ok("text"))
    }

    pub fn edit(self, path: &str, outcome: Result<&str, &str>) -> Self {
        let old = self.fresh("old");
        self.call("Edit", json!({"file_path": path, "old_string": old, "new_string": ""}), outcome)
    }
}

pub fn tool_use(id: &str, tool: &str, input: Value) -> Value {
    json!({"type": "tool_use", "id": id, "name": tool, "input": input})
}

#[derive(Debug, Clone)]
pub struct Pi;

pub fn pi(id: &str) -> Log<Pi> {
    let mut log = Log::open(id, Pi);
    let time = log.tick();
    log.lines.push(
        json!({"type": "session", "version": 3, "id": id, "timestamp": time, "cwd": "/repo/app"}),
    );
    log
}

impl Log<Pi> {
    pub fn fork(&self, id: &str) -> Self {
        let mut fork = Self { id: id.to_owned(), ..self.clone() };
        let header = json!({"id": id, "timestamp": fork.tick(), "parentSession": format!("/sessions/x_{}.jsonl", self.id)});
        overlay(&mut fork.lines[0], header);
        fork
    }

    pub fn leaf(&self) -> Value {
        self.lines[1..].last().map_or(Value::Null, |line| line["id"].clone())
    }

    pub fn entry(mut self, fields: Value) -> Self {
        let (time, parent) = (self.tick(), self.leaf());
        self.lines.push(json!({"id": self.fresh("entry"), "parentId": parent, "timestamp": time}));
        self.with(fields)
    }

    pub fn message(self, message: Value) -> Self {
        self.entry(json!({"type": "message", "message": message}))
    }

    pub fn prompt(self) -> Self {
        self.message(json!({"role": "user", "content": "go on"}))
    }

    /// A response of one block, with 100 output tokens that cost a cent.
    pub fn respond(self, block: Value) -> Self {
        let usage = json!({"input": 10, "output": 100, "cacheRead": 1000, "cacheWrite": 0, "cost": {"total": 0.01}});
        self.message(json!({
            "role": "assistant", "api": "anthropic-messages", "model": "claude-opus-4-6", "stopReason": "stop",
            "content": [block], "usage": usage,
        }))
    }

    /// Every call has the same id, as with some providers.
    pub fn call(self, tool: &str, arguments: Value, outcome: Result<&str, &str>) -> Self {
        let (Ok(text) | Err(text)) = outcome;
        let content = json!([{"type": "text", "text": text}]);
        self.respond(json!({"type": "toolCall", "id": "call_0", "name": tool, "arguments": arguments})).message(json!({
            "role": "toolResult", "toolCallId": "call_0", "toolName": tool, "isError": outcome.is_err(), "content": content,
        }))
    }

    pub fn touch(self, tool: &str, path: &str) -> Self {
        self.call(tool, json!({"path": path}), Ok("done"))
    }
}

#[derive(Debug, Clone)]
pub struct Codex {
    responses: u64,
}

/// A version 7 UUID made at this second of the logs' clock.
pub fn uuid_at(seconds: i64) -> String {
    let ms = format!("{:012x}", START_MS + 1000 * seconds);
    format!("{}-{}-7000-8000-000000000000", &ms[..8], &ms[8..])
}

pub fn codex() -> Log<Codex> {
    codex_at(0, json!({})).turn()
}

/// Only the header of a session that starts at this second.
pub fn codex_at(seconds: i64, header: Value) -> Log<Codex> {
    let id = uuid_at(seconds);
    let meta = json!({"id": id, "cwd": "/repo/app", "cli_version": "0.140.0", "source": "cli"});
    Log::open(&id, Codex { responses: 0 })
        .later(seconds)
        .line("session_meta", meta)
        .with(json!({"payload": header}))
}

impl Log<Codex> {
    /// Repeats another session's lines with new times.
    pub fn replay(self, parent: &Self) -> Self {
        let copy = |log: Self, line: &Value| {
            log.line(line["type"].as_str().unwrap(), line["payload"].clone())
        };
        Self { format: parent.format.clone(), ..parent.lines.iter().fold(self, copy) }
    }

    pub fn line(mut self, kind: &str, payload: Value) -> Self {
        let time = self.tick();
        self.lines.push(json!({"timestamp": time, "ordinal": self.lines.len(), "type": kind, "payload": payload}));
        self
    }

    pub fn event(self, payload: Value) -> Self {
        self.line("event_msg", payload)
    }

    pub fn item(self, payload: Value) -> Self {
        self.line("response_item", payload)
    }

    pub fn text(self, role: &str, text: &str) -> Self {
        self.item(json!({"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}))
    }

    /// A new turn with its prompt.
    pub fn turn(self) -> Self {
        let context =
            json!({"turn_id": uuid_at(self.seconds), "cwd": "/repo/app", "model": "gpt-5.4"});
        self.line("turn_context", context)
            .text("user", "go on")
            .event(json!({"type": "user_message", "message": "go on"}))
    }

    /// The usage of this many responses, each 1,000 input tokens (800 cached) and 100 output (40 reasoning).
    pub fn tokens(responses: u64) -> Value {
        json!({
            "input_tokens": 1000 * responses, "cached_input_tokens": 800 * responses,
            "output_tokens": 100 * responses, "reasoning_output_tokens": 40 * responses,
        })
    }

    pub fn count(mut self) -> Self {
        self.format.responses += 1;
        let info = json!({"total_token_usage": Self::tokens(self.format.responses), "last_token_usage": Self::tokens(1)});
        self.event(json!({"type": "token_count", "info": info}))
    }

    pub fn call(self, tool: &str, arguments: Value, output: &str) -> Self {
        let id = self.fresh("call");
        self.item(json!({"type": "function_call", "name": tool, "call_id": id, "arguments": arguments.to_string()}))
            .item(json!({"type": "function_call_output", "call_id": id, "output": output}))
            .count()
    }

    pub fn exec(self, command: &str, exit_code: i32, output: &str) -> Self {
        let output = format!(
            "Chunk ID: {}\nProcess exited with code {exit_code}\nOutput:\n{output}",
            self.seconds
        );
        self.call("exec_command", json!({"cmd": command}), &output)
    }

    /// A call with free text, with these finished items logged before its output.
    pub fn custom(self, tool: &str, input: &str, items: &[Value], output: &str) -> Self {
        let id = self.fresh("call");
        let log = self
            .item(json!({"type": "custom_tool_call", "name": tool, "call_id": id, "input": input}));
        let log = items
            .iter()
            .fold(log, |log, item| log.event(json!({"type": "item_completed", "item": item})));
        log.item(json!({"type": "custom_tool_call_output", "call_id": id, "output": [{"type": "input_text", "text": output}]})).count()
    }
}
