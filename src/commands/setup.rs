//! `driftgate setup`: prints, writes or removes the settings that connect an agent.

use std::io::Write;
use std::path::Path;

use anyhow::{Result, anyhow};
use clap::{Args, ValueEnum};
use driftgate_engine::Location;
use driftgate_engine::config::Endpoint;
use driftgate_harness::setup::{Change, DEFAULT_ENDPOINT, Setup};
use driftgate_model::Agent;

use crate::Exit;
use crate::context::Context;
use crate::output::style::{CAUTION, COMMAND, STRONG, paint};
use crate::output::text;

#[derive(Debug, Args)]
pub struct Options {
    /// claude-code, codex, gemini-cli, pi or opencode
    agent: Agent,
    /// Merge them into the agent's settings, with a backup
    #[arg(long)]
    write: bool,
    /// Take out what --write put in
    #[arg(long, conflicts_with = "write")]
    remove: bool,
    /// Whose settings: yours, or those of the project in this folder
    #[arg(long, value_enum, default_value_t)]
    scope: Scope,
    /// Where the daemon takes OTLP over HTTP [default: as it was last set up, or http://127.0.0.1:4318]
    #[arg(long, value_name = "URL")]
    endpoint: Option<String>,
    /// Only the hooks, and no telemetry
    #[arg(long)]
    no_otlp: bool,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Scope {
    #[default]
    User,
    Project,
}

pub fn run(options: Options, context: &Context, out: &mut dyn Write) -> Result<Exit> {
    let endpoint = options
        .endpoint
        .map(Endpoint::try_from)
        .transpose()
        .map_err(|cause| anyhow!("bad --endpoint: {cause}"))?;
    let endpoint = endpoint.map(|Endpoint(url)| url);
    let mut command = context.hook_command(&context.store)?;
    let project = (options.scope == Scope::Project).then(std::env::current_dir).transpose()?;
    // A project's settings are shared with people whose driftgate is elsewhere.
    let on_path = driftgate_harness::on_path("driftgate").and_then(|path| path.canonicalize().ok());
    if project.is_some() && on_path == Path::new(&command.program).canonicalize().ok() {
        command.program = "driftgate".to_owned();
    }
    // With a daemon elsewhere, nothing listens at the usual endpoint.
    let has_endpoint = endpoint.is_some() || !matches!(context.store, Location::Server(_));
    if let Some(variable) =
        context.store.needed_variable(context.config.server.as_ref()).filter(|_| !options.remove)
    {
        tracing::warn!(
            "the hooks hold no secret, so the agent must be started with {variable} set; a token can instead go under [server] in your config"
        );
    }
    let setup = Setup {
        agent: options.agent,
        command,
        project,
        endpoint,
        with_telemetry: has_endpoint && !options.no_otlp,
    };
    if options.write || options.remove {
        let changes = setup.plan(options.remove)?;
        changes.iter().try_for_each(|change| apply(change, out))?;
        if !changes.iter().any(Change::is_needed) {
            writeln!(
                out,
                "{}",
                if options.remove {
                    "There was nothing to remove."
                } else {
                    "It is set up already."
                }
            )?;
        }
    } else {
        for (path, text) in setup.snippets()? {
            writeln!(out, "{}\n{}\n", paint(STRONG, format!("In {}:", shown(&path))), text.trim())?;
        }
        writeln!(out, "Add {} to put this in place, with a backup.", paint(COMMAND, "--write"))?;
    }
    if !options.remove {
        write_next_steps(&setup, options.write, context, out)?;
    }
    Ok(Exit::Success)
}

fn apply(change: &Change, out: &mut dyn Write) -> Result<()> {
    let path = shown(&change.path);
    if change.is_needed() {
        let backup =
            change.apply()?.map(|backup| format!(", and kept the original as {}", shown(&backup)));
        writeln!(
            out,
            "{} {path}{}.",
            if change.after.is_some() { "Wrote" } else { "Deleted" },
            backup.unwrap_or_default()
        )?;
    }
    if change.keeps_own_telemetry {
        writeln!(
            out,
            "The agent has telemetry settings of its own, so those in {path} were left as they are."
        )?;
    }
    Ok(())
}

fn write_next_steps(
    setup: &Setup,
    has_written: bool,
    context: &Context,
    out: &mut dyn Write,
) -> Result<()> {
    if setup.agent == Agent::Codex && (!has_written || setup.needs_trust()?) {
        writeln!(
            out,
            "{} Start codex, type /hooks and trust driftgate's.",
            paint(CAUTION, "Codex skips hooks that you have not trusted, and does not say so.")
        )?;
    }
    if setup.agent == Agent::OpenCode && setup.with_telemetry {
        writeln!(
            out,
            "OpenCode takes its exporter only from the environment, and the gate needs none. For telemetry too:"
        )?;
        writeln!(
            out,
            "  export OTEL_EXPORTER_OTLP_ENDPOINT={}",
            text::shell_word(setup.endpoint.as_deref().unwrap_or(DEFAULT_ENDPOINT))
        )?;
    }
    if let Some(setting) = setup.disabled_by()? {
        writeln!(
            out,
            "{} Change `{setting}` in its settings.",
            paint(CAUTION, "The agent is set to run no hooks.")
        )?;
    } else if has_written {
        writeln!(
            out,
            "The agent's next session goes through the gate; {} lists what it does.",
            paint(COMMAND, context.command("decisions"))
        )?;
    }
    Ok(())
}

fn shown(path: &Path) -> String {
    text::clean(&path.to_string_lossy())
}
