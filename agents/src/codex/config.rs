//! Codex's `config.toml`: its exporter, and its record of which hooks the user trusts.

use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};
use toml_edit::{DocumentMut, InlineTable, Item, Value};

use crate::HookCommand;
use crate::hooks::Hook;

/// What Codex calls the file that `-c` options would be in.
const OPTIONS_FILE: &str = "/<session-flags>/config.toml";

fn parse(text: &str) -> Result<DocumentMut, String> {
    text.parse().map_err(|error: toml_edit::TomlError| {
        let line = error.span().map_or(0, |span| text[..span.start].matches('\n').count()) + 1;
        format!("line {line} is not valid TOML: {}", error.message())
    })
}

/// With the line ends that it had.
fn written(config: &DocumentMut, original: &str) -> String {
    let text = config.to_string();
    if original.contains("\r\n") { text.replace("\r\n", "\n").replace('\n', "\r\n") } else { text }
}

fn table<const N: usize>(entries: [(&str, Value); N]) -> Value {
    InlineTable::from_iter(entries).into()
}

fn exporter(endpoint: &str) -> Value {
    table([(
        "otlp-http",
        table([("endpoint", format!("{endpoint}/v1/logs").into()), ("protocol", "binary".into())]),
    )])
}

pub(crate) fn has_exporter(text: &str) -> bool {
    parse(text)
        .is_ok_and(|config| config.get("otel").is_some_and(|otel| otel.get("exporter").is_some()))
}

pub(crate) fn with_exporter(text: &str, endpoint: &str) -> Result<String, String> {
    let mut config = parse(text)?;
    let otel = config
        .entry("otel")
        .or_insert(toml_edit::table())
        .as_table_like_mut()
        .ok_or("`otel` is not a table")?;
    otel.entry("exporter").or_insert(Item::Value(exporter(endpoint)));
    Ok(written(&config, text))
}

pub(crate) fn without_exporter(text: &str, endpoint: &str) -> Result<String, String> {
    let mut config = parse(text)?;
    let found = || config.get("otel")?.get("exporter")?.get("otlp-http")?.get("endpoint")?.as_str();
    let is_ours = found().is_some_and(|found| found == format!("{endpoint}/v1/logs"));
    let Some(otel) = config.get_mut("otel").and_then(Item::as_table_like_mut).filter(|_| is_ours)
    else {
        return Ok(text.to_owned());
    };
    otel.remove("exporter");
    if otel.is_empty() {
        config.remove("otel");
    }
    Ok(written(&config, text))
}

fn snake_case(event: &str) -> String {
    let mut snake = String::new();
    for letter in event.chars() {
        snake.extend((letter.is_uppercase() && !snake.is_empty()).then_some('_'));
        snake.push(letter.to_ascii_lowercase());
    }
    snake
}

/// Each handler in a hooks file, under the key by which Codex knows it.
fn handlers<'a>(file: &str, hooks: &'a Json) -> Vec<(String, &'a str, &'a Json)> {
    let mut found = Vec::new();
    for (event, groups) in hooks["hooks"].as_object().into_iter().flatten() {
        for (group, members) in groups.as_array().into_iter().flatten().enumerate() {
            let members = members["hooks"].as_array().into_iter().flatten().enumerate();
            found.extend(members.map(|(at, handler)| {
                (format!("{file}:{}:{group}:{at}", snake_case(event)), event.as_str(), handler)
            }));
        }
    }
    found
}

/// Trust goes by a hook's place, so when ours are taken out, that in the hooks after them has to move up.
pub(crate) fn with_trust_moved(
    text: &str,
    file: &str,
    before: &Json,
    after: &Json,
) -> Result<String, String> {
    let mut config = parse(text)?;
    let Some(states) = config
        .as_table_mut()
        .get_mut("hooks")
        .and_then(|hooks| hooks.as_table_like_mut()?.get_mut("state")?.as_table_like_mut())
    else {
        return Ok(text.to_owned());
    };
    let mut left = handlers(file, after).into_iter().peekable();
    for (key, event, handler) in handlers(file, before) {
        let new_key = left
            .next_if(|(_, its_event, it)| (*its_event, *it) == (event, handler))
            .map(|(key, ..)| key);
        if new_key.as_ref() != Some(&key)
            && let Some((state, new_key)) = states.remove(&key).zip(new_key)
        {
            states.insert(&new_key, state);
        }
    }
    Ok(written(&config, text))
}

/// Carries the trust in each hook over to the one that takes its place, if their commands have the same `meaning`.
pub(crate) fn with_trust_renewed(
    text: &str,
    file: &str,
    before: &Json,
    after: &Json,
    meaning: fn(&str) -> Option<Vec<String>>,
) -> Result<String, String> {
    let (mut config, mut has_changed) = (parse(text)?, false);
    let new_handlers = handlers(file, after);
    for (key, event, old) in handlers(file, before) {
        let meaning_of = |handler: &Json| meaning(handler["command"].as_str()?);
        let Some((.., new)) = new_handlers.iter().find(|(new_key, ..)| *new_key == key) else {
            continue;
        };
        let is_trusted = state(&config, &key, "trusted_hash")
            .and_then(Item::as_str)
            .is_some_and(|trusted| trusted == hash_of(event, old));
        if is_trusted && old != *new && meaning_of(old) == meaning_of(new) {
            config["hooks"]["state"][&key]["trusted_hash"] = toml_edit::value(hash_of(event, new));
            has_changed = true;
        }
    }
    Ok(if has_changed { written(&config, text) } else { text.to_owned() })
}

/// The value at these keys, if the text is TOML and has one.
pub(crate) fn setting(text: &str, keys: &[&str]) -> Option<Value> {
    let config = parse(text).ok()?;
    keys.iter().try_fold(config.as_item(), |item, key| item.get(key))?.as_value().cloned()
}

fn state<'a>(config: &'a DocumentMut, key: &str, name: &str) -> Option<&'a Item> {
    config.get("hooks")?.get("state")?.get(key)?.get(name)
}

fn hash_of(event: &str, handler: &Json) -> String {
    let command = handler["command"].as_str().unwrap_or_default().to_owned();
    let timeout = handler["timeout"].as_u64().unwrap_or(600);
    identity("", &Hook { event, command, timeout }, (0, 0)).1
}

/// The key under which Codex records its trust in a hook, and the hash that it records.
fn identity(file: &str, hook: &Hook<'_>, (group, handler): (usize, usize)) -> (String, String) {
    let event = snake_case(hook.event);
    let handler_json = json!({"async": false, "command": hook.command, "timeout": hook.timeout, "type": "command"});
    let hash = Sha256::digest(json!({"event_name": event, "hooks": [handler_json]}).to_string());
    let hash: String = hash.iter().map(|byte| format!("{byte:02x}")).collect();
    (format!("{file}:{event}:{group}:{handler}"), format!("sha256:{hash}"))
}

/// Whether Codex will run all of our hooks in `file`, whose content is `hooks`.
pub(crate) fn trusts(config: &str, file: &str, hooks: &Json, ours: &HookCommand) -> bool {
    let Ok(config) = parse(config) else { return false };
    let is_trusted = |(key, event, handler): (String, &str, &Json)| {
        handler["command"].as_str().filter(|line| ours.recognises(line))?;
        let trusted = state(&config, &key, "trusted_hash").and_then(Item::as_str);
        let is_enabled = state(&config, &key, "enabled").and_then(Item::as_bool) != Some(false);
        Some(is_enabled && trusted == Some(&hash_of(event, handler)))
    };
    handlers(file, hooks).into_iter().filter_map(is_trusted).all(|is_trusted| is_trusted)
}

/// The options that give one run our exporter and hooks. They trust those hooks, and no others.
pub(crate) fn options(hooks: &[Hook<'_>], endpoint: &str) -> Vec<String> {
    let (mut settings, mut states) =
        (vec![format!("otel.exporter={}", exporter(endpoint))], InlineTable::new());
    for hook in hooks {
        let handler = table([
            ("type", "command".into()),
            ("command", hook.command.as_str().into()),
            ("timeout", (hook.timeout as i64).into()),
        ]);
        settings.push(format!("hooks.{}=[{{hooks=[{handler}]}}]", hook.event));
        let (key, hash) = identity(OPTIONS_FILE, hook, (0, 0));
        states.insert(key, table([("trusted_hash", hash.into())]));
    }
    settings.push(format!("hooks.state={states}"));
    settings.into_iter().flat_map(|setting| ["-c".to_owned(), setting]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hooks_identity_is_the_one_that_codex_gives_it() {
        // As Codex 0.177.3 lists it.
        let hook =
            Hook { event: "PreToolUse", command: "driftgate hook codex".to_owned(), timeout: 10 };
        let hash = "sha256:8ae432fa83268b35ba7399c58ecb70dfb6aba21fccc82d1e3a2cabe3d1b6148d";
        assert_eq!(
            identity("/h/hooks.json", &hook, (0, 0)),
            ("/h/hooks.json:pre_tool_use:0:0".to_owned(), hash.to_owned())
        );
    }
}
