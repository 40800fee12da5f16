//! Reads which lines a security scanner has flagged, from its report in SARIF.

use std::path::Path;

use driftgate_api::writes::Input;
use driftgate_api::{Error, Result};
use serde_json::Value;

/// One result of a scanner.
pub(super) struct Flag {
    /// A path from the repository's top folder, or an absolute one.
    path: String,
    pub line: u32,
    pub rule: String,
}

impl Flag {
    pub fn is_in(&self, path: &str) -> bool {
        self.path
            .strip_suffix(path)
            .is_some_and(|rest| rest.is_empty() || (rest.starts_with('/') && rest.ends_with('/')))
    }
}

pub(super) fn read(path: &Path) -> Result<Vec<Flag>> {
    let Input { name, text } = Input::read(path)?;
    let invalid = |cause: String| Error::Invalid(format!("{name}: it is not SARIF: {cause}"));
    let report: Value = serde_json::from_str(&text).map_err(|error| invalid(error.to_string()))?;
    let runs = report["runs"].as_array().ok_or_else(|| invalid("it has no `runs`".to_owned()))?;
    let flag = |result: &Value| {
        let place = &result["locations"][0]["physicalLocation"];
        let uri = place["artifactLocation"]["uri"].as_str()?;
        let path = percent_encoding::percent_decode_str(uri).decode_utf8_lossy().replace('\\', "/");
        Some(Flag {
            path: path.trim_start_matches("file:").trim_start_matches("./").to_owned(),
            line: place["region"]["startLine"]
                .as_u64()
                .and_then(|line| line.try_into().ok())
                .unwrap_or(1),
            rule: format!("{:.80}", result["ruleId"].as_str().unwrap_or("a weakness")),
        })
    };
    Ok(runs.iter().filter_map(|run| run["results"].as_array()).flatten().filter_map(flag).collect())
}
