//! The results of `promptfoo eval --output`, as JSON or JSON lines. Each provider and prompt is an arm.

use std::collections::{BTreeMap, BTreeSet};

use driftgate_model::Digest;
use driftgate_model::outcome::Outcome;
use serde_json::{Map, Value};

use super::{Fault, Place, Row};

/// The `failureReason` of a test whose provider or grader could not run.
const ERROR: u64 = 2;

pub(super) fn recognises(item: &Value) -> bool {
    item["success"].is_boolean() && item.get("passed").is_none()
}

pub(super) fn read(items: &[(Place, Value)]) -> Result<Vec<Row>, Fault> {
    // A test's variables may hold prompts, so only their digest goes into the test's name.
    let vars = |item: &Value| {
        let vars = item["vars"].as_object().or(item["testCase"]["vars"].as_object());
        format!("{:.8}", Digest::of(vars.map_or("{}".to_owned(), encode_map)).to_string())
    };
    let description = |item: &Value| item["testCase"]["description"].as_str().map(str::to_owned);
    let provider = |item: &Value| {
        [&item["provider"]["label"], &item["provider"]["id"], &item["provider"]]
            .into_iter()
            .find_map(|name| name.as_str().filter(|name| !name.is_empty()))
            .unwrap_or_default()
            .to_owned()
    };
    let (mut variants, mut prompts) =
        (BTreeMap::<_, BTreeSet<String>>::new(), BTreeMap::<_, BTreeSet<Option<u64>>>::new());
    for (_, item) in items {
        variants.entry(description(item)).or_default().insert(vars(item));
        prompts.entry(provider(item)).or_default().insert(item["promptIdx"].as_u64());
    }
    // An id for the evaluation. A sum ignores order, so its JSON and JSON Lines forms get the same id.
    let evaluation = items.iter().fold(0, |sum: u64, (_, item)| {
        sum.wrapping_add(Digest::of(item.get("id").unwrap_or(item).to_string()).0)
    });

    let mut in_order: Vec<&(Place, Value)> = items.iter().collect();
    in_order.sort_by_key(|(_, item)| item["testIdx"].as_u64());
    let mut repeats = BTreeMap::<(String, String), usize>::new();
    let row = |(place, item): &(Place, Value)| {
        let success = item["success"].as_bool().ok_or(place.fault("it has no `success`"))?;
        let case = match description(item) {
            Some(name) if variants[&description(item)].len() == 1 => name,
            name => format!("{} {}", name.as_deref().unwrap_or("test"), vars(item)),
        };
        let own = &prompts[&provider(item)];
        let prompt = own
            .iter()
            .position(|prompt| *prompt == item["promptIdx"].as_u64())
            .filter(|_| own.len() > 1);
        let arm =
            prompt.map_or(provider(item), |at| format!("{}/prompt-{}", provider(item), at + 1));
        let repeat = repeats
            .entry((arm.clone(), case.clone()))
            .and_modify(|repeat| *repeat += 1)
            .or_insert(1);
        let passed = (item["failureReason"] != ERROR).then_some(success);
        let outcome = Outcome {
            repeat: format!("{:08x}/{repeat}", evaluation as u32),
            arm,
            case,
            passed,
            score: item["score"].as_f64().filter(|_| passed.is_some()),
            cost_usd: item["cost"].as_f64(),
            session_id: [&item["response"]["sessionId"], &item["metadata"]["sessionId"]]
                .into_iter()
                .find_map(Value::as_str)
                .map(str::to_owned),
            ..Outcome::default()
        };
        Ok(Row { place: *place, outcome, unread: Vec::new() })
    };
    in_order.into_iter().map(row).collect()
}

/// Encodes a test's variables for hashing. Stored outcomes are named by that hash, so the encoding must never change.
fn encode_map(map: &Map<String, Value>) -> String {
    let sorted = BTreeMap::from_iter(map);
    let pairs = sorted.into_iter().map(|(key, value)| format!("{}: {}", quote(key), encode(value)));
    format!("{{{}}}", Vec::from_iter(pairs).join(", "))
}

fn encode(value: &Value) -> String {
    match value {
        Value::Null => "Null".to_owned(),
        Value::Bool(flag) => format!("Bool({flag})"),
        Value::Number(number) => format!("Number({number})"),
        Value::String(text) => format!("String({})", quote(text)),
        Value::Array(items) => {
            format!("Array [{}]", Vec::from_iter(items.iter().map(encode)).join(", "))
        }
        Value::Object(map) => format!("Object {}", encode_map(map)),
    }
}

/// Puts text in double quotes, with a `\u{…}` escape for each invisible or combining character.
fn quote(text: &str) -> String {
    let pieces =
        text.split('\'').map(|piece| String::from_iter(piece.chars().flat_map(char::escape_debug)));
    format!("\"{}\"", Vec::from_iter(pieces).join("'"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn tests_keep_the_names_that_release_0_1_0_gave_them() {
        for (vars, name) in [
            (Value::Null, "test 1349cde1"),
            (json!({}), "test 1349cde1"),
            (json!({"topic": "cats"}), "test 473d8ef9"),
            (
                json!({"b": true, "a": null, "n": [1, -2, 1.5, 1e21], "o": {"z": [], "y": {}}}),
                "test fe829ae9",
            ),
            (json!({"text": "it's \"so\"\\\n\t\r\0\x7f"}), "test 7fcd59f3"),
            (json!({"é": "e\u{301}\u{a0}\u{200d}\u{fe0f} 猫 🙂"}), "test 33b864ba"),
        ] {
            let rows = read(&[(Place::Item(1), json!({"success": true, "vars": vars}))]).unwrap();
            assert_eq!(rows[0].outcome.case, name);
        }
    }
}
