//! Loads files of assertions.

use std::path::Path;

use driftgate_api::{Error, Result};
use driftgate_config::{Config, read_text};
use driftgate_detectors::assertions::{Assertion, promptfoo};
use serde_json::Value;

/// Reads the assertions in a TOML file laid out like `driftgate.toml`, or in a promptfoo YAML or JSON file.
pub fn read(path: &Path) -> Result<Vec<Assertion>> {
    let invalid = |cause: String| Error::Invalid(format!("{}: {cause}", path.display()));
    let assertions = if path.extension().is_some_and(|extension| extension == "toml") {
        Config::from_file(path)?.assertions
    } else {
        let mut document = document(path)?;
        for key in ["tests", "scenarios", "defaultTest"] {
            if let Some(value) = document.get_mut(key) {
                include_files(value, path.parent().unwrap_or(path))?;
            }
        }
        let found = promptfoo::read(&document).map_err(invalid)?;
        if !found.skipped.is_empty() {
            tracing::info!(
                "left to promptfoo, as they judge the output: {}",
                Vec::from_iter(found.skipped).join(", ")
            );
        }
        found.unread.iter().for_each(|file| {
            tracing::warn!("{file} is not read; name it with a further --assertions")
        });
        found.assertions
    };
    if assertions.is_empty() {
        Err(invalid("it holds no assertion about a trajectory".to_owned()))
    } else {
        Ok(assertions)
    }
}

fn document(path: &Path) -> Result<Value> {
    let text = read_text(path)?;
    serde_json::from_str(&text)
        .or_else(|_| serde_saphyr::from_str(&text))
        .map_err(|error| Error::Invalid(format!("{}: {error}", path.display())))
}

/// Replaces each `file://` reference to a YAML or JSON file with that file's content.
fn include_files(value: &mut Value, folder: &Path) -> Result<()> {
    match value {
        Value::String(address) => {
            let name = address.strip_prefix("file://").unwrap_or(address);
            let is_data = [".yaml", ".yml", ".json"].iter().any(|end| name.ends_with(end));
            if is_data && !name.contains(['*', '{']) {
                *value = document(&folder.join(name))?;
            }
        }
        Value::Array(items) => {
            for mut item in std::mem::take(items) {
                include_files(&mut item, folder)?;
                match item {
                    Value::Array(included) => items.extend(included),
                    one => items.push(one),
                }
            }
        }
        _ => {}
    }
    Ok(())
}
