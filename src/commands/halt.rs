//! `driftgate halt` and `driftgate resume`: stop one run by hand, and let a halted one go on.

use std::io::Write;

use anyhow::Result;
use clap::Args;

use crate::Exit;
use crate::context::Context;
use crate::output::style::{COMMAND, paint};
use crate::output::text;

#[derive(Debug, Args)]
pub struct Target {
    /// The session's id, or as much of its start as is unambiguous
    session: String,
    /// The agent, should two have a session of that id
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
}

#[derive(Debug, Args)]
pub struct Options {
    #[command(flatten)]
    target: Target,
    /// Why. The agent is told, and it is recorded
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

pub fn halt(
    Options { target, reason }: &Options,
    context: &Context,
    out: &mut dyn Write,
) -> Result<Exit> {
    let (session, was_halted) = context.api_to_change()?.halt(
        target.session.clone(),
        target.agent.clone(),
        reason.clone(),
    )?;
    let resume =
        paint(COMMAND, context.command(&format!("resume {}", text::shell_word(&session.key.id))));
    let state = if was_halted { "stays halted" } else { "is halted from its next step" };
    writeln!(out, "{} {state}, until {resume}.", text::clean(&session.key.id))?;
    if !session.hears_halts() {
        tracing::warn!(
            "this session has never asked the gate, so it may not notice; `driftgate setup AGENT` installs the hooks"
        );
    }
    Ok(Exit::Success)
}

pub fn resume(target: &Target, context: &Context, out: &mut dyn Write) -> Result<Exit> {
    let (session, was_halted) =
        context.api_to_change()?.resume(target.session.clone(), target.agent.clone())?;
    let state = if was_halted {
        "may go on, and its loop counts and budgets start again. Prompt the agent to continue"
    } else {
        "is not halted"
    };
    writeln!(out, "{} {state}.", text::clean(&session.key.id))?;
    Ok(Exit::Success)
}
