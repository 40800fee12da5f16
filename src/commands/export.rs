//! `driftgate export`: writes a view as Parquet, CSV or JSON Lines.

use std::io::{BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use clap::{Args, ValueEnum};
use driftgate_api::Filter;
use driftgate_api::view::Object;
use driftgate_engine::tables::{self, ParquetWriter, View};
use serde_json::Value;

use crate::Exit;
use crate::args::FilterOptions;
use crate::context::Context;
use crate::output::{self, text};

#[derive(Debug, Args)]
pub struct Options {
    /// sessions, metrics, events, findings or outcomes
    #[arg(value_name = "VIEW")]
    view: View,
    /// The file to write [default: standard output]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// The format [default: by the file's ending, or else jsonl]
    #[arg(long, value_enum)]
    format: Option<FileFormat>,
    #[command(flatten)]
    filter: FilterOptions,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
enum FileFormat {
    Parquet,
    Csv,
    #[value(alias = "ndjson")]
    Jsonl,
}

pub fn run(options: Options, context: &Context, out: &mut dyn Write) -> Result<Exit> {
    let (view, filter) = (options.view, Filter::from(options.filter));
    if view == View::Outcomes && filter != Filter::default() {
        bail!("outcomes have no agent, project or label to filter by; use `driftgate sql`");
    }
    let path = options.out.filter(|path| path.as_os_str() != "-");
    let format = options.format.map_or_else(|| by_ending(path.as_deref()), Ok)?;
    let export = |out: &mut dyn Write| write(view, format, &filter, context, out);
    let Some(path) = path else {
        if format == FileFormat::Parquet && std::io::stdout().is_terminal() {
            bail!("Parquet is not text; name a file with --out");
        }
        // Past the stream for text, which would strip what looks like colour.
        export(&mut output::Stdout::raw())?;
        return Ok(Exit::Success);
    };
    context.refuse_to_overwrite_store(&path)?;
    let rows =
        replace(&path, export).with_context(|| format!("cannot write {}", path.display()))?;
    writeln!(out, "Wrote {} to {}.", text::count(rows, "row"), path.display())?;
    Ok(Exit::Success)
}

fn by_ending(path: Option<&Path>) -> Result<FileFormat> {
    let Some(ending) = path.and_then(Path::extension) else { return Ok(FileFormat::Jsonl) };
    let format = FileFormat::from_str(&ending.to_string_lossy(), true).ok();
    format.with_context(|| {
        format!("no format ends in .{}; give --format parquet, csv or jsonl", ending.display())
    })
}

/// An export that fails leaves an earlier one as it was.
fn replace(path: &Path, write: impl FnOnce(&mut dyn Write) -> Result<u64>) -> Result<u64> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let Some(folder) = path.parent().filter(|_| path.is_file() || !path.exists()) else {
        return write(&mut BufWriter::new(std::fs::File::create(&path)?));
    };
    std::fs::create_dir_all(folder)?;
    let file = tempfile::NamedTempFile::new_in(folder)?;
    let rows = write(&mut BufWriter::new(file.as_file()))?;
    file.persist(&path)?;
    Ok(rows)
}

fn write(
    view: View,
    format: FileFormat,
    filter: &Filter,
    context: &Context,
    out: &mut dyn Write,
) -> Result<u64> {
    let (mut api, columns, mut count) = (context.api_to_read()?, view.columns(), 0);
    let names = || columns.iter().map(|column| column.name);
    let mut each = |take: &mut dyn FnMut(Vec<Value>) -> Result<()>| {
        tables::rows(&mut *api, view, filter, &mut |row| take(row).inspect(|()| count += 1))
    };
    match format {
        FileFormat::Parquet => {
            let mut writer = ParquetWriter::new(&mut *out, &columns)?;
            each(&mut |row| Ok(writer.push(row)?))?;
            writer.finish()?;
        }
        FileFormat::Csv => {
            let mut writer = output::Csv::new(out, names())?;
            each(&mut |row| writer.row(row.iter().map(output::csv_value)))?;
            writer.finish()?;
        }
        FileFormat::Jsonl => each(&mut |row| {
            serde_json::to_writer(&mut *out, &Object(names().zip(row).collect()))?;
            Ok(writeln!(out)?)
        })?,
    }
    out.flush()?;
    if count == 0 && !matches!(view, View::Findings | View::Outcomes) {
        tracing::info!("{}", context.why_no_sessions(&mut *api, filter)?);
    }
    Ok(count)
}
