//! One module for each command.

pub mod backtest;
pub mod baseline;
pub mod calibration;
pub mod changes;
pub mod check;
pub mod compare;
pub mod decisions;
pub mod demo;
pub mod diagnose;
pub mod doctor;
pub mod explain;
pub mod export;
mod finding_text;
pub mod findings;
pub mod halt;
pub mod hook;
pub mod hygiene;
pub mod ingest;
pub mod judge;
pub mod maintenance;
pub mod manual;
pub mod metrics;
pub mod outcomes;
pub mod preflight;
pub mod report;
pub mod route;
pub mod run;
pub mod serve;
pub mod sessions;
pub mod setup;
pub mod show;
pub mod sql;
pub mod status;
pub mod suite;
pub mod token;

use anyhow::Result;
use driftgate_api::writes::Input;

fn read_inputs(files: &[std::path::PathBuf]) -> Result<Vec<Input>> {
    files.iter().map(|file| Ok(Input::read(file)?)).collect()
}
