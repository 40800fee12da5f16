//! Takes the secrets out of a tool's arguments before any digest is made of them.

use std::borrow::Cow;

use serde_json::Value;

use super::arguments::COMMANDS;
use super::secrets::{self, Hints, MASK};
use super::shell::mask::{self, Masked};
use super::shell::{self, Dialect};
use super::{limits, script};

/// Arguments that hold what is typed into a program or a form.
const TYPED: [&str; 6] = ["chars", "text", "input", "stdin", "keys", "value"];
/// How many of a script's already masked lines are searched for a match before a line is masked afresh.
const MAX_REUSED: usize = 64;

/// A command line, with the result of masking it as POSIX shell with no extra words kept.
pub(super) type MaskedLine = (String, Masked);

/// Replaces the secrets in one argument.
pub(super) struct Redactor<'a> {
    /// The hints of the known secrets that were replaced.
    pub hints: Hints,
    /// Masking is slow, so these lines are not masked again.
    already_masked: &'a [MaskedLine],
}

impl<'a> Redactor<'a> {
    pub fn new(already_masked: &'a [MaskedLine]) -> Self {
        Self { hints: Hints::default(), already_masked }
    }

    /// Replaces the secrets in the argument `key`, and says whether there were any.
    pub fn redact(&mut self, key: &str, value: &mut Value) -> bool {
        let replacement = match value {
            Value::String(text) if is_secret(key, text) => Some(self.hide(text)),
            Value::Number(number) if is_secret(key, &number.to_string()) => {
                Some(self.hide(&number.to_string()))
            }
            Value::String(text) => self.in_text(key, text),
            Value::Array(items) if COMMANDS.contains(&key) => {
                let words: Vec<&str> = items.iter().filter_map(Value::as_str).collect();
                self.in_command(&shell::join(&words))
            }
            Value::Array(items) => {
                return items.iter_mut().fold(false, |any, item| self.redact(key, item) | any);
            }
            Value::Object(fields) => {
                return fields.iter_mut().fold(false, |any, (key, it)| self.redact(key, it) | any);
            }
            _ => None,
        };
        let Some(text) = replacement else { return false };
        *value = Value::String(text);
        true
    }

    fn hide(&mut self, secret: &str) -> String {
        self.hints.note(secret);
        MASK.to_owned()
    }

    fn in_text(&mut self, key: &str, text: &str) -> Option<String> {
        let by_kind = match key {
            "code" => self.in_script(text),
            _ if COMMANDS.contains(&key) => self.in_command(text),
            _ if TYPED.contains(&key) && !text.trim().contains(char::is_whitespace) => {
                secrets::may_hold_password(text.trim())
                    .then(|| format!("{MASK}{}", secrets::hint(text)))
            }
            _ => None,
        };
        let text = by_kind.as_deref().unwrap_or(text);
        if text.len() <= limits::SEARCHED_BYTES
            && let Cow::Owned(redacted) = self.hints.take_from(text)
        {
            return Some(redacted);
        }
        by_kind
    }

    fn in_command(&mut self, line: &str) -> Option<String> {
        let mut reusable = self.already_masked.iter().take(MAX_REUSED);
        let masked = match reusable.find(|(known, _)| known == line) {
            Some((_, masked)) => masked,
            None => &mask::command(line, Dialect::Posix, &[]),
        };
        self.hints.add(masked.hints);
        masked.digest.map(|digest| digest.to_string())
    }

    fn in_script(&mut self, code: &str) -> Option<String> {
        let mut kept = String::new();
        let mut copied = 0;
        for literal in script::literals(code).filter(|literal| literal.is_command) {
            if let Some(digest) = self.in_command(&literal.text) {
                kept.extend([&code[copied..literal.place.start], &digest]);
                copied = literal.place.end;
            }
        }
        (copied > 0).then(|| kept + &code[copied..])
    }
}

fn is_secret(key: &str, value: &str) -> bool {
    value.len() >= secrets::MIN_SECRET_BYTES && secrets::is_secret_name(key)
}
