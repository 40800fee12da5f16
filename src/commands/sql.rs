//! `driftgate sql`: runs a query on the public views, or describes them.

use std::io::Write;
use std::path::Path;

use anyhow::{Result, bail};
use clap::Args;
use driftgate_api::Number;
use driftgate_api::view::Object;
use driftgate_api::writes::Input;
use driftgate_engine::tables::{self, View};
use serde_json::{Value, json};

use crate::Exit;
use crate::args::{FilterOptions, Format};
use crate::context::Context;
use crate::output::style::{COMMAND, paint};
use crate::output::table::Table;
use crate::output::{self, text};

#[derive(Debug, Args)]
pub struct Options {
    /// One SELECT in SQLite's dialect, or - to read it from standard input [default: list the views]
    #[arg(value_name = "QUERY")]
    query: Option<String>,
    /// How to print the rows
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    filter: FilterOptions,
}

pub fn run(options: Options, context: &Context, out: &mut dyn Write) -> Result<Exit> {
    let (names, mut rows) = match options.query {
        None if options.format == Format::Table => return list_views(out),
        None => catalogue(),
        Some(query) => {
            let query = match query.as_str() {
                "-" => Input::read(Path::new("-"))?.text,
                _ => query,
            };
            tables::sql(&mut *context.api_to_read()?, &query, &options.filter.into())?
        }
    };
    for cell in rows.iter_mut().flatten().filter(|cell| cell.is_f64()) {
        *cell = json!(cell.as_f64().map(Number));
    }
    let header = || names.iter().map(String::as_str);
    match options.format {
        Format::Json => {
            if let Some((_, twice)) =
                header().enumerate().find(|(at, name)| header().take(*at).any(|it| it == *name))
            {
                bail!(
                    "two columns are named `{twice}`, and JSON would keep one; rename the other with AS"
                );
            }
            let objects = rows.iter().map(|row| Object(header().zip(row).collect()));
            output::json(out, &objects.collect::<Vec<_>>())?
        }
        Format::Csv => output::csv(
            out,
            header(),
            rows.iter().map(|row| row.iter().map(output::csv_value).collect()),
        )?,
        Format::Table => write_table(out, &names, &rows)?,
    }
    Ok(Exit::Success)
}

fn write_table(out: &mut dyn Write, names: &[String], rows: &[Vec<Value>]) -> Result<()> {
    let heading = |(at, name): (usize, &String)| {
        let is_numeric = rows.iter().any(|row| row[at].is_number());
        format!("{}{}", if is_numeric { ">" } else { "" }, text::clean(name))
    };
    let mut table = Table::new(names.iter().enumerate().map(heading));
    let cell = |cell: &Value| {
        text::or_unknown((!cell.is_null()).then(|| output::csv_value(cell)).as_deref())
    };
    rows.iter().for_each(|row| table.row(row.iter().map(cell)));
    Ok(table.write(out, 0)?)
}

fn list_views(out: &mut dyn Write) -> Result<Exit> {
    for view in View::ALL {
        writeln!(out, "{}: {}", paint(COMMAND, view.name()), view.summary())?;
        let mut table = Table::new(["", "", ""]);
        for column in view.own_columns() {
            table.row([column.name, column.kind.name(), column.meaning].map(str::to_owned));
        }
        table.write(out, 2)?;
        writeln!(out)?;
    }
    let example = "driftgate sql \"SELECT model, sum(cost_usd) FROM sessions GROUP BY model\"";
    writeln!(out, "For example: {}", paint(COMMAND, example))?;
    Ok(Exit::Success)
}

fn catalogue() -> (Vec<String>, Vec<Vec<Value>>) {
    let rows = View::ALL.into_iter().flat_map(|view| {
        view.columns().into_iter().map(move |column| {
            [view.name(), column.name, column.kind.name(), column.meaning].map(Value::from).into()
        })
    });
    (["view", "column", "type", "meaning"].map(str::to_owned).into(), rows.collect())
}
