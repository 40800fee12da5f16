//! The file that `baseline export` writes and `check --baseline` reads.

use std::path::Path;

use driftgate_config::{Error, Result, read_text};
use driftgate_detectors::Pin;
use serde::{Deserialize, Serialize};

use crate::records::to_json;

const FORMAT: u32 = 1;

/// What `baseline export` writes. Every later release reads it.
#[derive(Debug, Serialize, Deserialize)]
pub struct BaselineFile {
    driftgate_baseline: u32,
    /// One baseline for each cohort.
    pub cohorts: Vec<Pin>,
}

impl BaselineFile {
    /// A file of these baselines.
    pub fn of(cohorts: Vec<Pin>) -> Self {
        Self { driftgate_baseline: FORMAT, cohorts }
    }

    /// The file's JSON, with one line for each session so that diffs are readable.
    pub fn text(&self) -> String {
        to_json(self).replace(r#"{"id":"#, "\n{\"id\":").replace(r#"{"cohort":"#, "\n{\"cohort\":")
            + "\n"
    }

    /// Reads a file, in which each baseline must have `least` sessions.
    pub fn read(path: &Path, least: usize) -> Result<Self> {
        let text = read_text(path)?;
        let fault = |line, message| Error::AtLine { path: path.to_owned(), line, message };
        let json_fault = |error: serde_json::Error| {
            let message = error.to_string();
            let cause = message.split(" at line ").next().unwrap_or_default();
            fault(error.line(), format!("not a baseline file: {cause}"))
        };
        let untyped: serde_json::Value = serde_json::from_str(&text).map_err(json_fault)?;
        if let Some(format) =
            untyped["driftgate_baseline"].as_u64().filter(|it| *it > FORMAT.into())
        {
            return Err(fault(1, format!("it is of format {format}; upgrade driftgate")));
        }
        let file: Self = serde_json::from_str(&text).map_err(json_fault)?;
        if file.cohorts.is_empty() {
            return Err(fault(1, "it holds no baseline".to_owned()));
        }
        for pin in &file.cohorts {
            if let Some(cause) = pin.fault(least) {
                return Err(fault(
                    1,
                    format!("the baseline for {} is of no use: {cause}", pin.cohort),
                ));
            }
        }
        Ok(file)
    }
}
