//! One module for each command.

pub mod backtest;
pub mod baseline;
pub mod calibration;
pub mod changes;
pub mod check;
pub mod compare;
pub mod decisions;
pub mod demo;
pub mod doctor;
pub mod explain;
pub mod export;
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
#[cfg(unix)]
pub mod run;
pub mod serve;
pub mod sessions;
pub mod setup;
pub mod show;
pub mod sql;
pub mod suite;
pub mod token;

use std::io::Write;

use anyhow::Result;
use driftgate_api::writes::Input;

use crate::Exit;
use crate::args::{Cli, Command};
use crate::context::Context;

pub fn run(cli: Cli, out: &mut dyn Write) -> Result<Exit> {
    let context = || Context::new(&cli.global);
    match cli.command {
        Command::Serve(options) => serve::run(options, context()?),
        Command::Doctor(options) => doctor::run(&options, &context()?, out),
        Command::Ingest(options) => ingest::run(options, &context()?, out),
        Command::Check(options) => check::run(options, &context()?, out),
        Command::Changes(options) => changes::run(options, &context()?, out),
        Command::Baseline(options) => baseline::run(options, &context()?, out),
        Command::Backtest(options) => backtest::run(options, &context()?, out),
        Command::Suite(options) => suite::run(options, &context()?, out),
        Command::Outcomes(options) => outcomes::run(options, &context()?, out),
        Command::Compare(options) => compare::run(options, &context()?, out),
        Command::Findings(options) => findings::run(options, &context()?, out),
        Command::Calibration(options) => calibration::run(options, &context()?, out),
        Command::Preflight(options) => preflight::run(options, &context()?, out),
        Command::Judge(options) => judge::run(options, &context()?, out),
        Command::Hygiene(options) => hygiene::run(&options, &context()?, out),
        Command::Route(options) => route::run(options, &context()?, out),
        Command::Sessions(options) => sessions::run(options, &context()?, out),
        Command::Show(options) => show::run(&options, &context()?, out),
        Command::Metrics(options) => metrics::run(options, &context()?, out),
        Command::Sql(options) => sql::run(options, &context()?, out),
        Command::Export(options) => export::run(options, &context()?, out),
        Command::Explain(options) => explain::run(&options, &context()?, out),
        Command::Setup(options) => setup::run(options, &context()?, out),
        #[cfg(unix)]
        Command::Run(options) => run::run(options, &context()?),
        Command::Halt(options) => halt::halt(&options, &context()?, out),
        Command::Resume(target) => halt::resume(&target, &context()?, out),
        Command::Decisions(options) => decisions::run(options, &context()?, out),
        Command::Hook(_) => unreachable!("`main` runs it, as it has exit codes of its own"),
        Command::Report(options) => report::run(options, &context()?, out),
        Command::Demo(options) => demo::run(&options, out),
        Command::Backup(options) => maintenance::backup(&options, &context()?, out),
        Command::Copy(options) => maintenance::copy(options, &context()?, out),
        Command::Prune(options) => maintenance::prune(&options, &context()?, out),
        Command::Token(options) => token::run(options, out),
        Command::Completions(options) => manual::completions(&options, out),
        Command::Manual(options) => manual::manual(&options),
    }
}

fn read_inputs(files: &[std::path::PathBuf]) -> Result<Vec<Input>> {
    files.iter().map(|file| Ok(Input::read(file)?)).collect()
}
