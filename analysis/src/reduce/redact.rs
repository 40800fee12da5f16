//! Takes the secrets out of a tool's arguments before any digest is made of them.

use std::borrow::Cow;

use serde_json::Value;

use super::arguments::COMMANDS;
use super::script;
use super::secrets::{self, Hints, MASK};
use super::shell::{self, Dialect, mask};

/// Arguments that hold what is typed into a program or a form.
const TYPED: [&str; 6] = ["chars", "text", "input", "stdin", "keys", "value"];
/// To test a guess against a longer text, one would have to know all the rest of it.
const LONGEST: usize = 4096;

/// Replaces the secrets in the argument `key`, notes the known ones in `hints`, and says whether there were any.
pub(super) fn value(key: &str, value: &mut Value, hints: &mut Hints) -> bool {
    let replacement = match value {
        Value::String(text) if is_secret(key, text) => Some(hide(text, hints)),
        Value::Number(number) if is_secret(key, &number.to_string()) => {
            Some(hide(&number.to_string(), hints))
        }
        Value::String(text) => in_text(key, text, hints),
        Value::Array(items) if COMMANDS.contains(&key) => {
            let words: Vec<String> =
                items.iter().filter_map(Value::as_str).map(Into::into).collect();
            in_command(&shell::join(&words), hints)
        }
        Value::Array(items) => {
            return items.iter_mut().fold(false, |any, item| self::value(key, item, hints) | any);
        }
        Value::Object(fields) => {
            return fields
                .iter_mut()
                .fold(false, |any, (key, field)| self::value(key, field, hints) | any);
        }
        _ => None,
    };
    replacement.map(|text| *value = Value::String(text)).is_some()
}

fn is_secret(key: &str, value: &str) -> bool {
    value.len() >= secrets::SHORTEST && secrets::is_secret_name(key)
}

fn hide(secret: &str, hints: &mut Hints) -> String {
    hints.note(secret);
    MASK.to_owned()
}

fn in_text(key: &str, text: &str, hints: &mut Hints) -> Option<String> {
    let by_kind = match key {
        "code" => in_script(text, hints),
        _ if COMMANDS.contains(&key) => in_command(text, hints),
        _ if TYPED.contains(&key) && !text.trim().contains(char::is_whitespace) => {
            secrets::may_hold_password(text.trim())
                .then(|| format!("{MASK}{}", secrets::hint(text)))
        }
        _ => None,
    };
    let text = by_kind.as_deref().unwrap_or(text);
    match (text.len() <= LONGEST).then(|| hints.take_from(text)) {
        Some(Cow::Owned(rest)) => Some(rest),
        _ => by_kind,
    }
}

fn in_command(line: &str, hints: &mut Hints) -> Option<String> {
    let masked = mask::command(line, Dialect::Posix, &[]);
    hints.add(masked.hints);
    masked.digest.map(|digest| digest.to_string())
}

fn in_script(code: &str, hints: &mut Hints) -> Option<String> {
    let mut kept = String::new();
    let mut copied = 0;
    for literal in script::literals(code).filter(|literal| literal.is_command) {
        if let Some(digest) = in_command(&literal.text, hints) {
            kept.extend([&code[copied..literal.place.start], &digest]);
            copied = literal.place.end;
        }
    }
    (copied > 0).then(|| kept + &code[copied..])
}
