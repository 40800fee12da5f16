//! Codex's `config.toml`: its exporter, and its record of which hooks the user trusts.

use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};
use toml_edit::{DocumentMut, InlineTable, Item, Value};

use crate::HookCommand;
use crate::hooks::Hook;
use crate::telemetry::may_be_ours;

/// What Codex calls the file that `-c` options would be in.
const OPTIONS_FILE: &str = "/<session-flags>/config.toml";

fn parse(text: &str) -> Result<DocumentMut, String> {
    text.parse().map_err(|error: toml_edit::TomlError| {
        let line = error.span().map_or(0, |span| text[..span.start].matches('\n').count()) + 1;
        format!("line {line} is not valid TOML: {}", error.message())
    })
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
    Ok(config.to_string())
}

pub(crate) fn without_exporter(text: &str, endpoint: &str) -> Result<String, String> {
    let mut config = parse(text)?;
    let found = || config.get("otel")?.get("exporter")?.get("otlp-http")?.get("endpoint")?.as_str();
    let is_ours = found().is_some_and(|found| may_be_ours(found, endpoint));
    let Some(otel) = config.get_mut("otel").and_then(Item::as_table_like_mut).filter(|_| is_ours)
    else {
        return Ok(text.to_owned());
    };
    otel.remove("exporter");
    if otel.is_empty() {
        config.remove("otel");
    }
    Ok(config.to_string())
}

/// The key under which Codex records its trust in a hook, and the hash that it records.
fn identity(file: &str, hook: &Hook, (group, handler): (usize, usize)) -> (String, String) {
    let mut event = String::new();
    for letter in hook.event.chars() {
        event.extend((letter.is_uppercase() && !event.is_empty()).then_some('_'));
        event.push(letter.to_ascii_lowercase());
    }
    let handler_json = json!({"async": false, "command": hook.command, "timeout": hook.timeout, "type": "command"});
    let hash = Sha256::digest(json!({"event_name": event, "hooks": [handler_json]}).to_string());
    let hash: String = hash.iter().map(|byte| format!("{byte:02x}")).collect();
    (format!("{file}:{event}:{group}:{handler}"), format!("sha256:{hash}"))
}

/// Whether Codex will run all of our hooks in `file`, whose content is `hooks`.
pub(crate) fn trusts(config: &str, file: &str, hooks: &Json, command: &HookCommand) -> bool {
    let Ok(config) = parse(config) else { return false };
    let is_trusted = |hook: &Hook| {
        let groups = hooks["hooks"][hook.event].as_array()?.iter().enumerate();
        let place = groups.into_iter().find_map(|(at, group)| {
            Some((
                at,
                group["hooks"]
                    .as_array()?
                    .iter()
                    .position(|handler| handler["command"] == *hook.command)?,
            ))
        })?;
        let (key, hash) = identity(file, hook, place);
        let state = config.get("hooks")?.get("state")?.get(key)?;
        Some(
            state.get("trusted_hash")?.as_str()? == hash
                && state.get("enabled").and_then(Item::as_bool) != Some(false),
        )
    };
    command.hooks(driftgate_model::Agent::Codex).iter().all(|hook| is_trusted(hook) == Some(true))
}

/// The options that give one run our exporter and hooks. They trust those hooks, and no others.
pub(crate) fn options(hooks: &[Hook], endpoint: &str) -> Vec<String> {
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
