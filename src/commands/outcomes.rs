//! `driftgate outcomes`: records, imports and lists what passed and what failed.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use clap::builder::NonEmptyStringValueParser as Name;
use clap::{Args, Subcommand};
use driftgate_api::filter::newest;
use driftgate_api::writes::OutcomesReceipt;
use driftgate_eval::outcomes::{self, DEFAULT_ARM, Defaults};
use driftgate_model::outcome::Outcome;

use crate::Exit;
use crate::args::{Format, ReportFormat};
use crate::context::Context;
use crate::output::table::Table;
use crate::output::{self, text};

#[derive(Debug, Args)]
pub struct Options {
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, Subcommand)]
enum Action {
    /// Record one outcome
    Record {
        #[command(flatten)]
        fields: Box<Fields>,
        #[command(flatten)]
        common: Common,
    },
    /// Import JUnit XML, promptfoo's results, CSV or JSON lines: all of it or nothing
    Import {
        /// The files, or - for standard input
        #[arg(value_name = "FILE", required = true)]
        files: Vec<PathBuf>,
        #[command(flatten)]
        common: Common,
    },
    /// List outcomes, oldest first
    List {
        /// Only this arm
        #[arg(long, value_name = "NAME")]
        arm: Option<String>,
        /// Show only the newest this many, or all for 0 [default: 50 in a table]
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
        /// How to print them
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
}

#[derive(Debug, Args)]
struct Fields {
    /// true or false, or empty if it is ungraded
    #[arg(long, value_name = "RESULT", num_args = 0..=1, default_missing_value = "true", required_unless_present = "failed")]
    passed: Option<String>,
    /// The same as --passed false
    #[arg(long, conflicts_with = "passed")]
    failed: bool,
    /// The task or test [default: the session's task label, or its id]
    #[arg(long, value_name = "NAME", value_parser = Name::new(), required_unless_present = "session")]
    case: Option<String>,
    /// The session that it is the outcome of, for the `pass` metric
    #[arg(long, alias = "session-id", value_name = "ID", value_parser = Name::new())]
    session: Option<String>,
    /// One of several things that the case is graded on
    #[arg(long, value_name = "NAME", value_parser = Name::new())]
    item: Option<String>,
    /// A step of a funnel, such as found or posted
    #[arg(long, value_name = "NAME", value_parser = Name::new())]
    stage: Option<String>,
    /// How many wrong outputs came with it, for precision
    #[arg(long, value_name = "N")]
    wrong: Option<u32>,
    /// A grader's score
    #[arg(long, value_name = "NUMBER", allow_negative_numbers = true)]
    score: Option<f64>,
    /// What it cost
    #[arg(long, value_name = "DOLLARS")]
    cost_usd: Option<f64>,
}

#[derive(Debug, Args)]
struct Common {
    /// The arm [default: the file's, or "default"]
    #[arg(long, value_name = "NAME", value_parser = Name::new())]
    arm: Option<String>,
    /// The repeat, where a file gives none [default: one named after the files; 1; or for a session the next]
    #[arg(long, value_name = "NAME", value_parser = Name::new())]
    repeat: Option<String>,
    /// The commit, where a file gives none
    #[arg(long, value_name = "ID", value_parser = Name::new())]
    commit: Option<String>,
    /// Overwrite outcomes that are recorded with another result
    #[arg(long)]
    replace: bool,
    /// How to print what was stored
    #[arg(long, value_enum, default_value_t)]
    format: ReportFormat,
}

pub fn run(options: Options, context: &Context, out: &mut dyn Write) -> Result<Exit> {
    match options.action {
        Action::Record { fields, common } => {
            let (outcome, mut api) = (fields.outcome(&common)?, context.api_to_write()?);
            write_receipt(
                out,
                &outcomes::record(&mut *api, outcome, common.replace)?,
                common.format,
            )?;
        }
        Action::Import { files, common: Common { arm, repeat, commit, replace, format } } => {
            let given = Defaults { arm, repeat, commit, replaces: replace };
            write_receipt(
                out,
                &outcomes::import(
                    &mut *context.api_to_write()?,
                    super::read_inputs(&files)?,
                    &given,
                )?,
                format,
            )?;
        }
        Action::List { arm, limit, format } => {
            let all = context.api_to_read()?.outcomes(arm.clone())?;
            match format {
                Format::Json => output::json(out, &newest(&all, limit))?,
                Format::Csv => write_csv(out, newest(&all, limit))?,
                Format::Table if all.is_empty() => tracing::info!(
                    "no such outcome is recorded; `{}` reads a file of them",
                    context.command("outcomes import FILE")
                ),
                Format::Table => write_table(out, newest(&all, limit.or(Some(50))))?,
            }
        }
    }
    Ok(Exit::Success)
}

impl Fields {
    fn outcome(self, common: &Common) -> Result<Outcome> {
        anyhow::ensure!(self.score.is_none_or(f64::is_finite), "--score must be a number");
        anyhow::ensure!(
            self.cost_usd.is_none_or(|cost| cost.is_finite() && cost >= 0.0),
            "--cost-usd must be a number that is not negative"
        );
        Ok(Outcome {
            arm: common.arm.clone().unwrap_or(DEFAULT_ARM.to_owned()),
            repeat: common.repeat.clone().unwrap_or_default(),
            case: self.case.unwrap_or_default(),
            item: self.item,
            stage: self.stage,
            passed: outcomes::passed(self.passed.as_deref().unwrap_or("false"))
                .map_err(|cause| anyhow!("--passed: {cause}"))?,
            wrong: self.wrong,
            score: self.score,
            cost_usd: self.cost_usd,
            session_id: self.session,
            commit: common.commit.clone(),
            ..Outcome::default()
        })
    }
}

fn write_receipt(
    out: &mut dyn Write,
    receipt: &OutcomesReceipt,
    format: ReportFormat,
) -> Result<()> {
    if !receipt.unknown_sessions.is_empty() {
        let ids = text::list(receipt.unknown_sessions.iter().map(String::as_str), 5);
        tracing::warn!(
            "the store has no session with the id {ids}; an outcome counts for `pass` once its session arrives"
        );
    }
    if format == ReportFormat::Json {
        return output::json(out, receipt);
    }
    let others = [(receipt.replaced, "replaced"), (receipt.unchanged, "already recorded")]
        .into_iter()
        .filter(|(count, _)| *count > 0);
    let others: String = others.map(|(count, what)| format!("; {count} {what}")).collect();
    writeln!(
        out,
        "Added {} to {}{others}.",
        text::count(receipt.added, "outcome"),
        text::list(receipt.arms.iter().map(String::as_str), 10)
    )?;
    if !receipt.ungraded.is_empty() {
        writeln!(
            out,
            "{} ungraded: {}.",
            receipt.ungraded.len(),
            text::list(receipt.ungraded.iter().map(String::as_str), 20)
        )?;
    }
    Ok(())
}

pub fn result(outcome: &Outcome) -> &'static str {
    outcome.passed.map_or("ungraded", |passed| if passed { "passed" } else { "failed" })
}

fn write_table(out: &mut dyn Write, outcomes: &[Outcome]) -> Result<()> {
    let mut table = Table::new(["ARM", "REPEAT", "CASE", "ITEM", "STAGE", "RESULT", "SESSION"]);
    for it in outcomes {
        let cells = [
            Some(&*it.arm),
            Some(&it.repeat),
            Some(&it.case),
            it.item.as_deref(),
            it.stage.as_deref(),
            Some(result(it)),
            it.session_id.as_deref(),
        ];
        table.row(cells.map(|cell| text::clean(cell.unwrap_or_default())));
    }
    Ok(table.write(out, 0)?)
}

/// In the columns that `import` reads.
pub fn write_csv(out: &mut dyn Write, outcomes: &[Outcome]) -> Result<()> {
    let header = [
        "arm",
        "repeat",
        "case",
        "passed",
        "item",
        "stage",
        "session_id",
        "commit",
        "cost_usd",
        "score",
        "wrong",
    ];
    let row = |it: &Outcome| {
        let optional = [
            it.passed.map(|passed| passed.to_string()),
            it.item.clone(),
            it.stage.clone(),
            it.session_id.clone(),
            it.commit.clone(),
        ];
        let words = [it.arm.clone(), it.repeat.clone(), it.case.clone()]
            .into_iter()
            .chain(optional.map(Option::unwrap_or_default));
        words
            .chain([it.cost_usd, it.score, it.wrong.map(f64::from)].map(output::csv_number))
            .collect()
    };
    output::csv(out, header, outcomes.iter().map(row))
}
