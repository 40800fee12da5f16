//! Adds `driftgate status` to JSON settings as the agent's status line, or removes it.

use jsonc_parser::cst::CstInputValue as Input;
use serde_json::Value;

use super::hooks::{HookCommand, shell_line};
use super::json::Settings;
use crate::error::Edited;

const KEY: &str = "statusLine";
/// The last word of our status line's command. It has no effect, and only marks the command as ours.
const MARKER: &str = "--from-setup";

/// Whether these settings have a status line that is not ours.
pub(crate) fn is_users_own(settings: &Value, ours: &HookCommand) -> bool {
    !settings[KEY].is_null() && !is_ours(settings, ours)
}

/// Updates our status line if it is there. Otherwise adds it, if it `is_wanted` and the user has none.
pub(crate) fn add(text: &str, ours: &HookCommand, is_wanted: bool) -> Edited<String> {
    let settings = Settings::parse(text)?;
    let options = ours.options.iter().map(String::as_str);
    let command = shell_line([&ours.program, "status"].into_iter().chain(options).chain([MARKER]));
    let value = settings.value();
    if is_ours(&value, ours) {
        let known = settings.root.object_value(KEY).and_then(|line| line.get("command"));
        if let Some(known) = known.filter(|_| value[KEY]["command"] != command) {
            known.set_value(command.into());
        }
    } else if is_wanted && settings.root.get(KEY).is_none() {
        let line = vec![("type".into(), "command".into()), ("command".into(), command.into())];
        settings.root.append(KEY, Input::Object(line));
    }
    Ok(settings.text())
}

pub(crate) fn remove(text: &str, ours: &HookCommand) -> Edited<String> {
    let settings = Settings::parse(text)?;
    match settings.root.get(KEY).filter(|_| is_ours(&settings.value(), ours)) {
        Some(line) => line.remove(),
        None => return Ok(text.to_owned()),
    }
    Ok(settings.text())
}

/// Whether `setup` wrote the status line. One that pipes or joins `driftgate status` to something else is the user's.
fn is_ours(settings: &Value, ours: &HookCommand) -> bool {
    let command = settings[KEY]["command"].as_str().unwrap_or_default();
    ours.starts(command, "status") && command.ends_with(MARKER)
}
