//! Finds the error flag in an MCP tool's result, however a framework has wrapped or printed it.

use serde_json::Value;

use crate::otlp::record::Attributes;

const ERROR_FLAGS: [&str; 2] = ["isError", "is_error"];
/// The keys under which frameworks wrap a tool's result.
const WRAPPERS: [&str; 4] = ["result", "output", "response", "value"];

/// Whether a tool's result has `isError` set. A failed MCP tool still answers, so its span's status is often
/// OK.
pub(super) fn reports_error(attributes: &Attributes<'_>, output: Option<&str>) -> bool {
    let is_flag = |key: &str| ERROR_FLAGS.iter().any(|flag| key.ends_with(flag));
    attributes.0.iter().any(|(key, _)| is_flag(key) && attributes.flag(key) == Some(true))
        || output.is_some_and(is_error_text)
}

fn is_error_text(output: &str) -> bool {
    if !ERROR_FLAGS.iter().any(|flag| output.contains(flag)) {
        return false;
    }
    if let Ok(result) = crate::json::tree(output) {
        return is_error(&result);
    }
    // Python prints a result as `meta=None content=[…] isError=True`, or as a dict.
    let is_printed =
        ["meta=", "content=", "CallToolResult(", "{'"].iter().any(|it| output.starts_with(it));
    let after_content = output.rsplit(']').next().unwrap_or_default();
    let is_set = |flag| {
        [format!("{flag}=True"), format!("'{flag}': True")]
            .iter()
            .any(|it| after_content.contains(it))
    };
    is_printed && ERROR_FLAGS.into_iter().any(is_set)
}

fn is_error(result: &Value) -> bool {
    match result {
        // Some frameworks serialise a result twice.
        Value::String(text) => is_error_text(text),
        _ => {
            ERROR_FLAGS.iter().any(|flag| result[flag] == true)
                || WRAPPERS.iter().filter_map(|key| result.get(key)).any(is_error)
        }
    }
}
