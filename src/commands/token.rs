//! `driftgate token`: makes a token, and the entry by which a daemon knows it.

use std::io::Write;

use anyhow::Result;
use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use driftgate_config::{Scope, TokenHash};
use serde_json::json;

use crate::Exit;
use crate::args::ReportFormat;
use crate::output;

#[derive(Debug, Args)]
pub struct Options {
    /// Whose it is, so that you can find it again
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    name: String,
    /// ingest (send sessions, ask the gate), read, or admin (all); may be repeated
    #[arg(long = "scope", value_name = "SCOPE", required = true, value_delimiter = ',')]
    scopes: Vec<Scope>,
    /// How to print it. As a table, the token goes to standard error and the entry to standard output
    #[arg(long, value_enum, default_value_t)]
    format: ReportFormat,
}

pub fn run(Options { name, scopes, format }: Options, out: &mut dyn Write) -> Result<Exit> {
    let token = format!("dg_{:032x}{:016x}", rand::random::<u128>(), rand::random::<u64>());
    let TokenHash(sha256) = TokenHash::of(&token);
    if format == ReportFormat::Json {
        output::json(
            out,
            &json!({"name": name, "token": token, "sha256": sha256, "scopes": scopes}),
        )?;
    } else {
        writeln!(
            out,
            "\n[[tokens]]\nname = {}\nsha256 = \"{sha256}\"\nscopes = {}",
            json!(name),
            json!(scopes)
        )?;
        out.flush()?;
        writeln!(
            std::io::stderr(),
            "\nPut that entry in the daemon's config and restart it. The token is kept nowhere, so copy it now:\n{token}"
        )?;
    }
    Ok(Exit::Success)
}
