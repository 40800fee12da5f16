//! The `driftgate` command: parses arguments, runs one command, and picks the exit code.

mod args;
mod commands;
mod context;
mod output;

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;

use crate::args::Cli;
use crate::output::Stdout;

/// The exit codes that scripts rely on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    Degraded = 1,
    CouldNotRun = 2,
    Undecided = 3,
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    output::log::install();
    let run = || {
        let mut out = Stdout::new();
        let exit = commands::run(cli, &mut out);
        out.flush()?;
        exit
    };
    let exit = match std::panic::catch_unwind(run) {
        Ok(Ok(exit)) => exit,
        Ok(Err(error)) => {
            tracing::error!("{error:#}");
            Exit::CouldNotRun
        }
        Err(_) => Exit::CouldNotRun,
    };
    ExitCode::from(exit as u8)
}
