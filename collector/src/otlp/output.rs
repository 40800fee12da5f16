//! Finds a model's text, thinking and response id in its output, whichever library serialised it.

use driftgate_model::fact::Tier;
use serde_json::Value;

/// The keys under which libraries nest the parts of an output. Tool arguments are under none of them.
const NESTS: [&str; 9] = [
    "generations",
    "choices",
    "candidates",
    "message",
    "kwargs",
    "output",
    "content",
    "parts",
    "data",
];

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Output {
    pub response_id: Option<String>,
    pub tier: Option<Tier>,
    pub texts: Vec<String>,
    pub thoughts: Vec<String>,
}

impl Output {
    /// `None` if this is not JSON, as when an SDK has cut it short.
    pub fn parse(json: &str) -> Option<Self> {
        let value: Value = crate::json::tree(json).ok()?;
        let metadata = &value["generations"][0][0]["message"]["kwargs"]["response_metadata"];
        let response_id = [&value["id"], &metadata["id"], &value["llm_output"]["id"]]
            .into_iter()
            .find_map(Value::as_str);
        let tier =
            value["service_tier"].as_str().or(metadata["service_tier"].as_str()).map(Tier::named);
        let mut output =
            Self { response_id: response_id.map(str::to_owned), tier, ..Self::default() };
        output.gather(&value);
        Some(output)
    }

    pub fn of_text(text: Option<&str>, thought: Option<&str>) -> Self {
        let list = |text: Option<&str>| {
            text.filter(|text| !text.is_empty()).map(str::to_owned).into_iter().collect()
        };
        Self { texts: list(text), thoughts: list(thought), ..Self::default() }
    }

    fn gather(&mut self, value: &Value) {
        let fields: Vec<(&String, &Value)> = match value {
            Value::Array(items) => return items.iter().for_each(|item| self.gather(item)),
            Value::Object(fields) => fields.iter().collect(),
            _ => return,
        };
        // A linear search is fast here: a part has few keys, and most are ruled out by their length alone.
        let get = |key: &str| fields.iter().find(|(own, _)| *own == key).map(|(_, value)| *value);
        let first = |keys: &[&str]| {
            keys.iter().find_map(|key| get(key)?.as_str()).unwrap_or_default().to_owned()
        };
        match (get("type").and_then(Value::as_str), get("message")) {
            (Some("thinking" | "reasoning" | "redacted_thinking"), _) => {
                self.thoughts.push(first(&["thinking", "content", "text"]))
            }
            (
                Some(
                    "tool_call" | "tool_use" | "tool-call" | "function_call" | "tool_call_response",
                ),
                _,
            ) => {}
            _ if get("thought").is_some_and(|it| it == true) => {
                self.thoughts.push(first(&["text"]))
            }
            // LangChain repeats a message's text beside the message, so only the message is read.
            (_, Some(message @ Value::Object(_))) => self.gather(message),
            _ => {
                self.texts
                    .extend(Some(first(&["text", "content"])).filter(|text| !text.is_empty()));
                self.thoughts
                    .extend(Some(first(&["reasoning_content"])).filter(|text| !text.is_empty()));
                NESTS.into_iter().filter_map(get).for_each(|nested| self.gather(nested));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_librarys_shape_gives_the_same_parts() {
        let call = json!({"type": "tool_use", "input": {"content": "a file"}, "content": "a file"});
        let blocks =
            json!([{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": "hi"}, call]);
        for shape in [
            json!([{"role": "assistant", "parts": [{"type": "reasoning", "content": "hm"}, {"type": "text", "content": "hi"}]}]),
            json!({"choices": [{"message": {"content": "hi", "reasoning_content": "hm"}}]}),
            json!({"generations": [[{"text": "hi", "message": {"kwargs": {"content": blocks}}}]]}),
            json!([{"candidates": [{"content": {"parts": [{"thought": true, "text": "hm"}, {"text": "hi"}]}}]}]),
        ] {
            assert_eq!(
                Output::parse(&shape.to_string()),
                Some(Output::of_text(Some("hi"), Some("hm"))),
                "{shape}"
            );
        }
    }
}
