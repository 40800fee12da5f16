//! One module for each command.

pub mod check;
pub mod demo;
pub mod doctor;
pub mod explain;
pub mod findings;
pub mod ingest;
pub mod metrics;
pub mod serve;
pub mod sessions;
pub mod show;

use std::io::Write;

use anyhow::Result;

use crate::Exit;
use crate::args::{Cli, Command};
use crate::context::Context;

pub fn run(cli: Cli, out: &mut dyn Write) -> Result<Exit> {
    let context = || Context::new(cli.db, cli.config);
    match cli.command {
        Command::Serve(options) => serve::run(options, context()?),
        Command::Doctor(options) => doctor::run(&options, &context()?, out),
        Command::Ingest(options) => ingest::run(options, &context()?, out),
        Command::Check(options) => check::run(options, &context()?, out),
        Command::Findings(options) => findings::run(options, &context()?, out),
        Command::Sessions(options) => sessions::run(options, &context()?, out),
        Command::Show(options) => show::run(&options, &context()?, out),
        Command::Metrics(options) => metrics::run(options, &context()?, out),
        Command::Explain(options) => explain::run(&options, &context()?, out),
        Command::Demo => demo::run(out),
    }
}
