//! The `driftgate` command: parses arguments, runs one command, and picks the exit code.

mod args;
mod cli;
mod commands;
mod context;
mod gated;
mod output;

use std::io::Write;
use std::process::ExitCode;

use driftgate_model::finding::Verdict;

use crate::cli::{Cli, Command};
use crate::commands::hook;
use crate::output::Stdout;

/// An ingest is a few percent faster with it than with the system's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The exit codes that scripts rely on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Success,
    Degraded,
    CouldNotRun,
    Undecided,
    /// The exit code of the command that `driftgate run` ran.
    Command(u8),
}

impl From<Verdict> for Exit {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Pass => Self::Success,
            Verdict::Degraded => Self::Degraded,
            Verdict::Undecided => Self::Undecided,
        }
    }
}

impl Exit {
    fn code(self) -> u8 {
        match self {
            Self::Success => 0,
            Self::Degraded => 1,
            Self::CouldNotRun => 2,
            Self::Undecided => 3,
            Self::Command(code) => code,
        }
    }
}

fn main() -> ExitCode {
    let cli = match Cli::read() {
        Ok(Cli { command: Command::Hook(options), global }) => {
            return hook::run(options, &global);
        }
        Ok(cli) => cli,
        Err(error) if error.use_stderr() && cli::names_hook() => return hook::misused(&error),
        Err(error) => error.exit(),
    };
    output::log::install();
    let run = || {
        let mut out = Stdout::new();
        let exit = cli::run(cli, &mut out);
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
    ExitCode::from(exit.code())
}
