//! Turns a call's arguments into short digests, so that an assertion can test their values without storing them.

use driftgate_model::Digest;
use driftgate_model::event::Arguments;
use driftgate_model::fact::{Argument, Coverage, ToolClass};
use serde_json::Value;

use super::arguments::{Field, Fields, INCIDENTAL, parse_value};
use super::redact::{MaskedLine, Redactor};
use super::secrets::Hints;
use super::tools;

/// Arguments past this many are merged into one named [`REST`]. A value with more parts than this keeps no parts'
/// digests.
const MAX_DIGESTS: usize = 48;
/// The name of the one argument that stands for all those past the limit.
pub const REST: &str = "…";
const MAX_NAME_BYTES: usize = 40;

/// The digests of one call. None of them covers a value that is known to be a secret.
#[derive(Default)]
pub(super) struct Fingerprint {
    /// A digest of all arguments but the incidental ones. `None` if they are hidden.
    pub signature: Option<Digest>,
    pub arguments: Vec<Argument>,
    /// The hints of the secrets that `signature` leaves out.
    pub hints: Hints,
}

/// The digests that a call would have if these were its arguments, for an assertion to compare with.
pub fn of(value: &Value) -> Vec<Argument> {
    match value {
        Value::Object(_) => {
            of_fields(Fields::parse(Arguments::Json(&value.to_string())), ToolClass::Other, &[])
                .arguments
        }
        bare => {
            let mut bare = bare.clone();
            let had_secret = Redactor::new(&[]).redact("", &mut bare);
            vec![argument(String::new(), &bare, had_secret)]
        }
    }
}

/// The digest by which a word is listed in [`Call::absent_words`](driftgate_model::fact::Call::absent_words).
pub fn of_word(word: &str) -> u32 {
    Digest::of(word.to_lowercase()).0 as u32
}

/// What to hash in place of arguments that hold a secret. `None` if they hold none.
pub fn stand_in(tool: &str, arguments: Arguments<'_>) -> Option<Digest> {
    let fields = Fields::parse(arguments);
    let class = tools::classify(tool, &fields);
    let Fingerprint { signature, arguments, hints } = of_fields(fields, class, &[]);
    let signature = signature.map(|signature| signature.and(hints.0.as_slice()));
    signature.filter(|_| arguments.iter().any(|argument| !argument.coverage.is_whole()))
}

pub(super) fn of_fields(
    fields: Fields<'_>,
    class: ToolClass,
    masked: &[MaskedLine],
) -> Fingerprint {
    match fields {
        Fields::Hidden => Fingerprint::default(),
        Fields::Unread(text) => Fingerprint {
            signature: Some(Digest::of(text)),
            arguments: vec![without_digests(REST.to_owned(), Coverage::Nothing)],
            hints: Hints::default(),
        },
        Fields::Text(text) | Fields::Garbage(text) => {
            let mut value = parse_value(text).unwrap_or_else(|| Value::from(text));
            let key = match class {
                ToolClass::Shell => "command",
                ToolClass::Script => "code",
                _ => "",
            };
            let mut redactor = Redactor::new(masked);
            let had_secret = redactor.redact(key, &mut value);
            let signature =
                if had_secret { Digest::of(value.to_string()) } else { Digest::of(text) };
            let arguments = vec![argument(String::new(), &value, had_secret)];
            Fingerprint { signature: Some(signature), arguments, hints: redactor.hints }
        }
        Fields::Object(fields) => {
            let mut signature = Digest::default();
            let mut arguments = Vec::new();
            let mut hints = Hints::default();
            for Field { key, json, mut value } in fields {
                let mut redactor = Redactor::new(masked);
                let had_secret = value.as_mut().is_some_and(|value| redactor.redact(&key, value));
                if !INCIDENTAL.contains(&key) {
                    hints.add(redactor.hints);
                    signature = signature.and(&key);
                    signature = match &value {
                        Some(value) if had_secret => signature.and(value.to_string()),
                        _ => signature.and(json),
                    };
                }
                arguments.push(match value {
                    Some(value) => argument(name(key), &value, had_secret),
                    None => without_digests(name(key), Coverage::Nothing),
                });
            }
            if arguments.len() > MAX_DIGESTS {
                let is_whole =
                    arguments.drain(MAX_DIGESTS..).all(|argument| argument.coverage.is_whole());
                let coverage = if is_whole { Coverage::Whole } else { Coverage::WithoutSecrets };
                arguments.push(without_digests(REST.to_owned(), coverage));
            }
            Fingerprint { signature: Some(signature), arguments, hints }
        }
    }
}

/// An argument's name as it is stored. A key that is not a plain name may be content, so only its digest is
/// kept.
fn name(key: String) -> String {
    let is_plain = key.len() <= MAX_NAME_BYTES
        && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.$".contains(&byte));
    if is_plain { key } else { Digest::of(key).to_string() }
}

fn without_digests(name: String, coverage: Coverage) -> Argument {
    Argument { name, whole: 0, parts: None, coverage }
}

fn argument(name: String, value: &Value, had_secret: bool) -> Argument {
    let mut parts = Vec::new();
    let mut whole = 0_u32;
    gather(Digest::default(), value, &mut |part| {
        // Add the parts' digests, so that the order of keys does not matter.
        whole = whole.wrapping_add(part);
        if value.is_array() || value.is_object() {
            parts.push(part);
        }
    });
    let coverage = if had_secret { Coverage::WithoutSecrets } else { Coverage::Whole };
    Argument { name, whole, parts: (parts.len() <= MAX_DIGESTS).then_some(parts), coverage }
}

/// Gives a digest for each part of a value. A list's length is hashed and an object's size is not, because a
/// partial match allows extra keys but no extra items.
fn gather(place: Digest, value: &Value, add: &mut dyn FnMut(u32)) {
    let own = match value {
        Value::String(text) => place.and("text").and(text),
        Value::Number(number) => {
            place.and("number").and_number((number.as_f64().unwrap_or_default() + 0.0).to_bits())
        }
        Value::Null | Value::Bool(_) => place.and("word").and(value.to_string()),
        Value::Array(items) => {
            (0..).zip(items).for_each(|(at, item)| gather(place.and_number(at), item, add));
            place.and("list").and_number(items.len() as u64)
        }
        Value::Object(fields) => {
            fields.iter().for_each(|(key, field)| gather(place.and("key").and(key), field, add));
            place.and("object")
        }
    };
    add(own.0 as u32);
}
