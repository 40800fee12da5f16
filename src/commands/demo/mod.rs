//! `driftgate demo`: the real ingest and check, on a synthetic incident in a temporary folder.

mod history;

use std::io::Write;

use anyhow::{Context as _, Result};
use driftgate_engine::config::Config;
use driftgate_engine::ingest::{Inputs, Request};
use driftgate_model::batch::Given;

use super::{check, ingest};
use crate::Exit;
use crate::context::Context;
use crate::output::style::{COMMAND, STRONG, paint};

pub fn run(out: &mut dyn Write) -> Result<Exit> {
    let folder = tempfile::Builder::new()
        .prefix("driftgate-demo-")
        .tempdir()
        .context("cannot make a temporary folder")?
        .keep();
    // Neither the user's store nor their config has any part in this.
    let context = Context::with(Some(folder.join("store.db")), Config::default())?;
    let sessions = folder.join("sessions");
    history::write(&sessions, context.now)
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
    let given =
        Given { project: None, labels: [("synthetic".to_owned(), "true".to_owned())].into() };
    let request = Request { inputs: Inputs::Named(vec![sessions]), given, reread: false };
    ingest::write_summary(out, &ingest::read(&mut context.engine_to_write()?, &request)?)?;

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
    Ok(Exit::Success)
}
