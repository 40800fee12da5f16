//! `driftgate calibration`: how often each rule has been right.

use std::io::Write;

use anyhow::Result;
use clap::Args;
use driftgate_analysis::metrics::Unit;
use driftgate_api::calibration::{self, Calibration, FEWEST_RULINGS};

use super::compare::percent;
use crate::Exit;
use crate::args::{FilterOptions, Format};
use crate::context::Context;
use crate::output::style::{FAINT, STRONG, paint};
use crate::output::table::Table;
use crate::output::{self, text};

#[derive(Debug, Args)]
pub struct Options {
    /// How to print it
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    filter: FilterOptions,
}

pub fn run(options: Options, context: &Context, out: &mut dyn Write) -> Result<Exit> {
    let rows = calibration::calibrate(&context.api_to_read()?.ledger(options.filter.into())?);
    let header = [
        "rule",
        "rubric",
        "fired",
        "judged",
        "confirmed",
        "wrong",
        "open",
        "precision",
        "cost_usd",
        "judge",
    ];
    match options.format {
        Format::Json => output::json(out, &rows)?,
        Format::Csv => output::csv_of(out, header, &rows)?,
        Format::Table if rows.is_empty() => {
            writeln!(out, "No findings, so there is nothing to calibrate.")?
        }
        Format::Table => write_table(out, &rows)?,
    }
    Ok(Exit::Success)
}

fn write_table(out: &mut dyn Write, rows: &[Calibration]) -> Result<()> {
    let mut table = Table::new([
        "RULE",
        "RUBRIC",
        ">FIRED",
        ">JUDGED",
        ">CONFIRMED",
        ">WRONG",
        ">OPEN",
        ">PRECISION",
        ">COST",
    ]);
    let counts = |row: &Calibration| [row.fired, row.judged, row.confirmed, row.wrong, row.open];
    let cost =
        |cost: Option<f64>| text::or_unknown(cost.map(|cost| Unit::Usd.format(cost)).as_deref());
    let rubric = |row: &Calibration| {
        text::clean(&format!(
            "{}{}",
            row.rubric,
            row.judge.as_ref().map(|judge| format!(" ({judge})")).unwrap_or_default()
        ))
    };
    for row in rows {
        let names = [text::clean(&row.rule), rubric(row)];
        table.row(
            names
                .into_iter()
                .chain(counts(row).map(|count| count.to_string()))
                .chain([percent(row.precision), cost(row.cost_usd)]),
        );
    }
    let totals = (0..5).map(|at| rows.iter().map(|row| counts(row)[at]).sum::<usize>().to_string());
    let spent = cost(rows.iter().filter_map(|row| row.cost_usd).reduce(|a, b| a + b));
    table.row(
        ["Total".to_owned(), String::new()]
            .into_iter()
            .chain(totals)
            .chain([String::new(), spent])
            .map(|cell| paint(STRONG, cell)),
    );
    table.write(out, 0)?;
    if let Some(row) = calibration::noisiest(rows) {
        writeln!(
            out,
            "\nThe noisiest is {} under {}: {} of its {} rulings went against it.",
            text::clean(&row.rule),
            rubric(row),
            row.wrong,
            row.judged
        )?;
    }
    Ok(writeln!(
        out,
        "{}",
        paint(
            FAINT,
            format!(
                "A precision takes {FEWEST_RULINGS} rulings. An open finding counts as neither right nor wrong."
            )
        )
    )?)
}
