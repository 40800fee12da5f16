//! Reads and edits Codex's `config.toml`: its exporter, and its record of which hooks the user trusts.
//!
//! Trust is recorded under `[hooks.state."FILE:EVENT:GROUP:HANDLER"]`, as a hash of the hook. So a
//! hook loses the user's trust when it changes, and also when it moves.

use std::path::{Path, PathBuf};

use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};
use toml_edit::{DocumentMut, InlineTable, Item, Value};

use crate::common::hooks::{ADDED_OTLP, ASKED_OTLP};
use crate::common::json::{Handler, handlers, our_handlers};
use crate::common::{Exporter, Hook, HookCommand, env};
use crate::error::{Edited, Result};

pub(super) const FILE: &str = "config.toml";
/// The file name under which Codex records its trust in hooks that are given as `-c` options.
const OPTIONS_FILE: &str = "/<session-flags>/config.toml";
/// The timeout that Codex gives a hook which names none.
const DEFAULT_TIMEOUT_S: u64 = 600;

pub(super) fn user_folder() -> Result<PathBuf> {
    env::folder("CODEX_HOME", ".codex")
}

fn parse(text: &str) -> Edited<DocumentMut> {
    text.parse().map_err(|error: toml_edit::TomlError| {
        let line = error.span().map_or(0, |span| text[..span.start].matches('\n').count()) + 1;
        format!("line {line} is not valid TOML: {}", error.message())
    })
}

/// The config as text, with the line endings of `original`.
fn render(config: &DocumentMut, original: &str) -> String {
    let text = config.to_string();
    if original.contains("\r\n") { text.replace("\r\n", "\n").replace('\n', "\r\n") } else { text }
}

fn table<const N: usize>(entries: [(&str, Value); N]) -> Value {
    InlineTable::from_iter(entries).into()
}

fn item<'a>(config: &'a DocumentMut, keys: &[&str]) -> Option<&'a Item> {
    keys.iter().try_fold(config.as_item(), |item, key| item.get(key))
}

/// The value at these keys, if the text is TOML and has one.
pub(super) fn setting(text: &str, keys: &[&str]) -> Option<Value> {
    item(&parse(text).ok()?, keys)?.as_value().cloned()
}

/// The value of `otel.exporter` for an endpoint.
fn exporter(endpoint: &str) -> Value {
    let url = format!("{endpoint}/v1/logs");
    table([("otlp-http", table([("endpoint", url.into()), ("protocol", "binary".into())]))])
}

/// Codex's telemetry settings, which are in the table `[otel]`.
pub(super) struct OtelTable;

impl Exporter for OtelTable {
    fn separate_file(&self) -> Option<&'static str> {
        Some(FILE)
    }

    fn is_set(&self, text: &str) -> bool {
        parse(text).is_ok_and(|config| item(&config, &["otel", "exporter"]).is_some())
    }

    fn add(&self, text: &str, endpoint: &str) -> Edited<String> {
        let mut config = parse(text)?;
        let otel = config.entry("otel").or_insert(toml_edit::table());
        let otel = otel.as_table_like_mut().ok_or("`otel` is not a table")?;
        otel.entry("exporter").or_insert(Item::Value(exporter(endpoint)));
        Ok(render(&config, text))
    }

    fn remove(&self, text: &str, endpoint: &str) -> Edited<String> {
        let mut config = parse(text)?;
        let url = item(&config, &["otel", "exporter", "otlp-http", "endpoint"]);
        if url.and_then(Item::as_str) != Some(&format!("{endpoint}/v1/logs")) {
            return Ok(text.to_owned());
        }
        let otel = config["otel"].as_table_like_mut().ok_or("`otel` is not a table")?;
        otel.remove("exporter");
        if otel.is_empty() {
            config.remove("otel");
        }
        Ok(render(&config, text))
    }
}

fn snake_case(event: &str) -> String {
    let mut snake = String::new();
    for letter in event.chars() {
        if letter.is_uppercase() && !snake.is_empty() {
            snake.push('_');
        }
        snake.push(letter.to_ascii_lowercase());
    }
    snake
}

/// The key under which Codex records its trust in the hook at this position.
fn trust_key(file: &Path, event: &str, (group, handler): (usize, usize)) -> String {
    format!("{}:{}:{group}:{handler}", file.display(), snake_case(event))
}

/// The hash that Codex records when the user trusts a hook.
fn trust_hash(event: &str, command: &str, timeout: u64) -> String {
    let hook = json!({"async": false, "command": command, "timeout": timeout, "type": "command"});
    let hash =
        Sha256::digest(json!({"event_name": snake_case(event), "hooks": [hook]}).to_string());
    format!("sha256:{}", String::from_iter(hash.iter().map(|byte| format!("{byte:02x}"))))
}

fn hash_of(handler: &Handler<'_>) -> String {
    let timeout = handler.value["timeout"].as_u64().unwrap_or(DEFAULT_TIMEOUT_S);
    trust_hash(handler.event, handler.command, timeout)
}

fn is_trusted(config: &DocumentMut, key: &str, handler: &Handler<'_>) -> bool {
    let trusted = item(config, &["hooks", "state", key, "trusted_hash"]);
    trusted.and_then(Item::as_str) == Some(&hash_of(handler))
}

/// Whether Codex will run all of our hooks in `file`, whose content is `hooks`.
pub(super) fn trusts(config: &str, file: &Path, hooks: &Json, ours: &HookCommand) -> bool {
    let Ok(config) = parse(config) else { return false };
    our_handlers(hooks, ours).iter().all(|handler| {
        let key = trust_key(file, handler.event, handler.position);
        let enabled = item(&config, &["hooks", "state", &key, "enabled"]).and_then(Item::as_bool);
        enabled != Some(false) && is_trusted(&config, &key, handler)
    })
}

/// Updates the config after hooks were removed from `file`: deletes their trust entries, and moves the entries of the
/// hooks that followed them to those hooks' new positions.
pub(super) fn with_trust_moved(
    text: &str,
    file: &Path,
    before: &Json,
    after: &Json,
) -> Edited<String> {
    let mut config = parse(text)?;
    let hooks = config.as_table_mut().get_mut("hooks").and_then(Item::as_table_like_mut);
    let Some(states) = hooks.and_then(|hooks| hooks.get_mut("state")?.as_table_like_mut()) else {
        return Ok(text.to_owned());
    };
    let mut remaining = handlers(after).into_iter().peekable();
    for old in handlers(before) {
        let new = remaining.next_if(|new| new.event == old.event && new.value == old.value);
        if new.as_ref().is_some_and(|new| new.position == old.position) {
            continue;
        }
        let state = states.remove(&trust_key(file, old.event, old.position));
        if let (Some(state), Some(new)) = (state, new) {
            states.insert(&trust_key(file, new.event, new.position), state);
        }
    }
    Ok(render(&config, text))
}

/// Updates the config after hooks were rewritten in `file`. A trusted hook stays trusted if only the endpoint recorded
/// by [`ASKED_OTLP`] has changed, as that option has no effect on what the hook does.
pub(super) fn with_trust_renewed(
    text: &str,
    file: &Path,
    before: &Json,
    after: &Json,
) -> Edited<String> {
    let mut config = parse(text)?;
    let mut has_changed = false;
    let new_handlers = handlers(after);
    for old in handlers(before) {
        let key = trust_key(file, old.event, old.position);
        let new =
            new_handlers.iter().find(|it| it.event == old.event && it.position == old.position);
        if let Some(new) = new
            && old.value != new.value
            && is_trusted(&config, &key, &old)
            && without_otlp_record(old.command) == without_otlp_record(new.command)
        {
            config["hooks"]["state"][&key]["trusted_hash"] = toml_edit::value(hash_of(new));
            has_changed = true;
        }
    }
    Ok(if has_changed { render(&config, text) } else { text.to_owned() })
}

/// The words of a command line, without [`ASKED_OTLP`] and its value.
fn without_otlp_record(line: &str) -> Option<Vec<String>> {
    let mut words = shlex::split(line)?;
    if let Some(at) = words.iter().position(|word| word == ASKED_OTLP || word == ADDED_OTLP) {
        words.drain(at..words.len().min(at + 2));
    }
    Some(words)
}

/// The `-c` values that give one run our exporter and hooks. They mark those hooks as trusted, and no others.
pub(super) fn options(hooks: &[Hook], endpoint: &str) -> Vec<String> {
    let mut options = vec![format!("otel.exporter={}", exporter(endpoint))];
    let mut states = InlineTable::new();
    for Hook { event, command, timeout } in hooks {
        let handler = table([
            ("type", "command".into()),
            ("command", command.into()),
            ("timeout", (*timeout as i64).into()),
        ]);
        options.push(format!("hooks.{event}=[{{hooks=[{handler}]}}]"));
        let state = table([("trusted_hash", trust_hash(event, command, *timeout).into())]);
        states.insert(trust_key(OPTIONS_FILE.as_ref(), event, (0, 0)), state);
    }
    options.push(format!("hooks.state={states}"));
    options
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected values are as Codex 0.177.3 lists them.
    #[test]
    fn a_hooks_identity_is_the_one_that_codex_gives_it() {
        let key = trust_key("/h/hooks.json".as_ref(), "PreToolUse", (0, 0));
        assert_eq!(key, "/h/hooks.json:pre_tool_use:0:0");
        let hash = "sha256:8ae432fa83268b35ba7399c58ecb70dfb6aba21fccc82d1e3a2cabe3d1b6148d";
        assert_eq!(trust_hash("PreToolUse", "driftgate hook codex", 10), hash);
    }
}
