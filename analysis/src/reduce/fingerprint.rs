//! Turns a call's arguments into short digests, so that an assertion can test their values though none is kept.

use driftgate_model::Digest;
use driftgate_model::event::Arguments;
use driftgate_model::fact::Argument;
use serde_json::Value;

use super::arguments::Fields;

/// Past this many arguments, the rest are one that is named [`REST`]. Past this many parts, none is kept.
const MOST: usize = 48;
pub const REST: &str = "…";
const LONGEST_NAME: usize = 40;

/// Those of an expected value, as they would be of a call that had it.
pub fn of(value: &Value) -> Vec<Argument> {
    match value {
        Value::Object(_) => of_fields(&Fields::parse(Arguments::Json(&value.to_string()))),
        bare => vec![argument(String::new(), bare)],
    }
}

pub(super) fn of_fields(fields: &Fields<'_>) -> Vec<Argument> {
    match fields {
        Fields::Hidden => Vec::new(),
        Fields::Text(text) | Fields::Garbage(text) => match driftgate_json::from_str(text) {
            Ok(value) => vec![argument(String::new(), &value)],
            Err(_) => vec![of_text(String::new(), text)],
        },
        Fields::Object(fields) => {
            let named =
                fields.iter().take(MOST).map(|(key, json)| {
                    match driftgate_json::from_str(json.get()).unwrap_or_default() {
                        Value::String(text) => of_text(name(key), &text),
                        value => argument(name(key), &value),
                    }
                });
            named
                .chain((fields.len() > MOST).then(|| Argument {
                    name: REST.to_owned(),
                    whole: 0,
                    parts: None,
                }))
                .collect()
        }
    }
}

/// A key that is no plain name may be content.
fn name(key: &str) -> String {
    let is_plain = key.len() <= LONGEST_NAME
        && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.$".contains(&byte));
    if is_plain { key.to_owned() } else { Digest::of(key).to_string() }
}

fn of_text(name: String, text: &str) -> Argument {
    Argument {
        name,
        whole: Digest::default().and("text").and(text).0 as u32,
        parts: Some(Vec::new()),
    }
}

fn argument(name: String, value: &Value) -> Argument {
    let mut parts = Vec::new();
    gather(Digest::default(), value, &mut parts);
    // A sum, so that the order of keys does not matter.
    let whole = parts.iter().fold(0, |sum: u32, part| sum.wrapping_add(*part));
    parts.retain(|_| value.is_array() || value.is_object());
    Argument { name, whole, parts: (parts.len() <= MOST).then_some(parts) }
}

/// A list's length is a part of it, and an object's is not, as a partial match allows further keys only.
fn gather(place: Digest, value: &Value, parts: &mut Vec<u32>) {
    let own = match value {
        Value::String(text) => place.and("text").and(text),
        Value::Number(number) => {
            place.and("number").and_number((number.as_f64().unwrap_or_default() + 0.0).to_bits())
        }
        Value::Null | Value::Bool(_) => place.and("word").and(value.to_string()),
        Value::Array(items) => {
            (0..).zip(items).for_each(|(at, item)| gather(place.and_number(at), item, parts));
            place.and("list").and_number(items.len() as u64)
        }
        Value::Object(fields) => {
            fields.iter().for_each(|(key, field)| gather(place.and("key").and(key), field, parts));
            place.and("object")
        }
    };
    parts.push(own.0 as u32);
}
