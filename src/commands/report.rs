//! `driftgate report`: the dashboard's charts in one file.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context as _, Result, bail};
use clap::Args;
use driftgate_api::{Filter, filter};
use driftgate_model::Time;

use crate::Exit;
use crate::context::Context;

#[derive(Debug, Args)]
pub struct Options {
    /// The HTML file to write, or - for standard output
    #[arg(long, value_name = "FILE", default_value = "driftgate-report.html")]
    out: PathBuf,
    /// Leave out paths and commands, and replace all names but public ones by numbers
    #[arg(long)]
    anonymize: bool,
    /// Only this agent
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Only this project
    #[arg(long, value_name = "NAME")]
    project: Option<String>,
    /// Only cohorts with this label; may be repeated
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = filter::label)]
    labels: Vec<(String, String)>,
    /// Cohorts that have been active since then, charted from then on [default: all]
    #[arg(long, value_name = "WHEN", value_parser = filter::since)]
    since: Option<Time>,
}

pub fn run(options: Options, context: &Context, out: &mut dyn Write) -> Result<Exit> {
    let Options { out: path, anonymize, agent, project, labels, since } = options;
    context.refuse_to_overwrite_store(&path)?;
    let (mut api, filter) = (
        context.api_to_read()?,
        Filter { agent, project, labels: labels.into_iter().collect(), since, ..Filter::default() },
    );
    let Some(report) = driftgate_dashboards::report(&mut *api, &filter, anonymize, context.now)?
    else {
        bail!("nothing to report: {}", context.why_no_sessions(&mut *api, &filter)?);
    };
    if path.as_os_str() == "-" {
        out.write_all(report.as_bytes())?;
    } else {
        let written = path
            .parent()
            .map_or(Ok(()), std::fs::create_dir_all)
            .and_then(|()| std::fs::write(&path, report));
        written.with_context(|| format!("cannot write {}", path.display()))?;
        writeln!(out, "Wrote {}.", path.display())?;
    }
    Ok(Exit::Success)
}
