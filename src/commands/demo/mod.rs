//! `driftgate demo`: the real ingest and check, on a synthetic incident in a temporary folder.

mod history;
mod scenery;

use std::io::{IsTerminal, Write};
use std::net::SocketAddr;
use std::process::{Command, Stdio};

use anyhow::{Context as _, Result};
use clap::Args;
use driftgate_config::Config;
use driftgate_engine::Location;
use driftgate_engine::ingest::{IngestRequest, Inputs};
use driftgate_model::batch::UserAttributes;

use super::{check, ingest};
use crate::Exit;
use crate::context::Context;
use crate::output::style::{COMMAND, STRONG, paint};

#[derive(Debug, Args)]
pub struct Options {
    /// Then open the dashboard on it, until Ctrl-C
    #[arg(long)]
    serve: bool,
    /// Where that listens [default: a free port]
    #[arg(long, value_name = "ADDR", requires = "serve", value_parser = super::serve::address)]
    http: Option<SocketAddr>,
}

pub fn run(options: &Options, out: &mut dyn Write) -> Result<Exit> {
    let folder = tempfile::Builder::new()
        .prefix("driftgate-demo-")
        .tempdir()
        .context("cannot make a temporary folder")?
        .keep();
    // Neither the user's store nor their config has any part in this.
    let context = Context::with(Location::File(folder.join("store.db")), Config::default(), None)?;
    let sessions = folder.join("sessions");
    history::write(&sessions, "demo-shop", [history::HEALTHY, history::DEGRADED], context.now)
        .with_context(|| format!("cannot write to {}", sessions.display()))?;

    let (healthy, degraded) = (history::HEALTHY, history::DEGRADED);
    writeln!(out, "{}", paint(STRONG, "This is synthetic data. Your own store is not touched."))?;
    writeln!(
        out,
        "A made-up agent has {healthy} healthy sessions, then a change of model and {degraded} careless ones."
    )?;

    writeln!(
        out,
        "\n{}",
        paint(COMMAND, format!("$ driftgate ingest {} --label synthetic=true", sessions.display()))
    )?;
    let request = IngestRequest {
        inputs: Inputs::Named(vec![sessions]),
        user_attributes: synthetic(),
        reread: false,
    };
    ingest::write_summary(out, &ingest::read(&mut *context.api_to_write()?, &context, &request)?)?;

    writeln!(out, "\n{}", paint(COMMAND, "$ driftgate check"))?;
    let exit = check::run(check::Options::of_all_cohorts(), &context, out)?;
    writeln!(
        out,
        "\nThat check exits {}. The demo's files stay in {} for you to explore or delete.",
        exit.code(),
        folder.display()
    )?;
    writeln!(
        out,
        "For your own agents, run {}, then {}.",
        paint(COMMAND, "driftgate serve"),
        paint(COMMAND, "driftgate check")
    )?;
    if options.serve {
        scenery::add(&context, &folder)?;
        out.flush()?;
        let (Context { store, config, .. }, free) =
            (context, SocketAddr::from(([127, 0, 0, 1], 0)));
        let http = options.http.unwrap_or(free);
        driftgate_server::serve(
            driftgate_server::Settings {
                http,
                grpc: free,
                certificate: None,
                is_primary: true,
                folders: Vec::new(),
                store,
                config,
            },
            open,
        )?;
    }
    Ok(Exit::Success)
}

fn synthetic() -> UserAttributes {
    UserAttributes { project: None, labels: [("synthetic".to_owned(), "true".to_owned())].into() }
}

/// Opens a browser if the output is a terminal. The address has been printed, so a failure does not matter.
fn open(address: &str) {
    if std::io::stdout().is_terminal() {
        let opener = match std::env::consts::OS {
            "macos" => "open",
            "windows" => "explorer",
            _ => "xdg-open",
        };
        let _ = Command::new(opener)
            .arg(address)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
    }
}
