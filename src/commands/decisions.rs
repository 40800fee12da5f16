//! `driftgate decisions`: lists what the gate did, and why.

use std::io::Write;

use anyhow::Result;
use clap::Args;
use driftgate_api::{Filter, view};
use driftgate_model::gate::{Action, Entry, Logged};

use driftgate_api::ShortIds;

use crate::Exit;
use crate::args::{FilterOptions, Format};
use crate::context::Context;
use crate::output::style::{BAD, CAUTION, FAINT, paint};
use crate::output::table::Table;
use crate::output::{self, text};

const TABLE_LIMIT: usize = 20;
const MESSAGE_WIDTH: usize = 100;

#[derive(Debug, Args)]
pub struct Options {
    /// Only the newest N; 0 for all [default: 20 in a table, else all]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// How to print them
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    filter: FilterOptions,
}

pub fn run(options: Options, context: &Context, out: &mut dyn Write) -> Result<Exit> {
    let mut api = context.api_to_read()?;
    let limit = options.limit.or((options.format == Format::Table).then_some(TABLE_LIMIT));
    let (shown, older) = api.decisions(Filter::from(options.filter), None, limit)?;
    match options.format {
        Format::Json => output::json(out, &view::decisions(&shown))?,
        Format::Csv => {
            let row = |(key, entry): &Logged| {
                let Entry { time, action, shadow, .. } = entry;
                vec![
                    time.to_string(),
                    key.id.clone(),
                    key.agent.clone(),
                    action.to_string(),
                    shadow.to_string(),
                    rules(entry),
                    entry.announcement(),
                ]
            };
            output::csv(
                out,
                ["time", "session_id", "agent", "action", "shadow", "rules", "message"],
                shown.iter().map(row),
            )?;
        }
        Format::Table if shown.is_empty() => {
            writeln!(out, "The gate has not warned or halted any of these sessions.")?
        }
        Format::Table => {
            let (ids, mut table) = (
                ShortIds::of_ids(&mut *api, shown.iter().map(|(key, _)| &key.id))?,
                Table::new(["TIME", "SESSION", "AGENT", "ACTION", "RULE", "WHY"]),
            );
            for (key, entry) in &shown {
                let why = entry.statement();
                let why = text::cut(
                    &text::clean(why.split_once(". ").map_or(why.as_str(), |(first, _)| first)),
                    MESSAGE_WIDTH,
                );
                table.row([
                    context.minute(entry.time),
                    text::clean(ids.of(&key.id)),
                    text::clean(&key.agent),
                    action(entry),
                    rules(entry),
                    why,
                ]);
            }
            table.write(out, 0)?;
            if older.is_some() {
                tracing::info!("these are the newest {}; --limit 0 shows all", shown.len());
            }
        }
    }
    Ok(Exit::Success)
}

pub fn action(entry: &Entry) -> String {
    match entry.action {
        action if entry.shadow => paint(FAINT, format!("would {action}")),
        Action::Halt | Action::Refuse => paint(BAD, entry.action),
        Action::Warn => paint(CAUTION, entry.action),
        Action::Lift | Action::Resume => entry.action.to_string(),
    }
}

fn rules(entry: &Entry) -> String {
    entry.reasons.iter().map(|reason| reason.rule.as_str()).collect::<Vec<_>>().join(";")
}
