//! `driftgate findings`: lists the ledger, and takes in findings, accounts and rulings.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand};
use driftgate_api::ledger::{self, FindingView, Item};
use driftgate_api::{Api, Filter, ShortIds};
use driftgate_model::finding::{Severity, State};
use driftgate_model::ledger::{Account, Remark, Ruling, Says, Source};

use crate::Exit;
use crate::args::{FilterOptions, Format, ReportFormat};
use crate::commands::finding_text::Story;
use crate::context::Context;
use crate::output::style::{BAD, CAUTION, FAINT, STRONG, paint};
use crate::output::table::Table;
use crate::output::{self, text};

/// Where Claude Code and Codex tell the commands that they run which session they are in.
const SESSION_VARIABLES: [&str; 2] = ["CLAUDE_CODE_SESSION_ID", "CODEX_THREAD_ID"];

#[derive(Debug, Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Options {
    #[command(subcommand)]
    action: Option<Action>,
    /// Only drift that has not ended, and others that are not ruled on
    #[arg(long)]
    active: bool,
    /// Only those that are not ruled on
    #[arg(long)]
    open: bool,
    /// How to print them
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    filter: FilterOptions,
}

#[derive(Debug, Subcommand)]
enum Action {
    /// Show one finding, with its accounts and rulings
    Show(Target),
    /// Import an outside reviewer's findings from CSV or JSON lines: all of them or none
    Import {
        /// The files, or - for standard input
        #[arg(value_name = "FILE", required = true)]
        files: Vec<PathBuf>,
        /// How to print what was stored
        #[arg(long, value_enum, default_value_t)]
        format: ReportFormat,
    },
    /// As the author of the work, say that a finding is fixed or why it is not real. That closes nothing
    Account {
        #[command(flatten)]
        target: Target,
        /// fixed or not-real
        account: Account,
        /// What was done, or why it is not real
        #[arg(long, value_name = "TEXT")]
        because: String,
        /// Who says so, and so cannot rule on it [default: the finding's author]
        #[arg(long, value_name = "WHO")]
        by: Option<String>,
    },
    /// As someone other than the author, rule on a finding
    Rule {
        #[command(flatten)]
        target: Target,
        /// confirmed or wrong
        ruling: Ruling,
        /// With confirmed: you have also seen that it is now fixed, so it no longer holds up `route`
        #[arg(long)]
        fixed: bool,
        /// Who rules
        #[arg(long, value_name = "WHO")]
        by: String,
        /// The evidence: it must cite a file and line, a call, a session, or code in backticks
        #[arg(long, value_name = "TEXT")]
        because: String,
    },
}

#[derive(Debug, Args)]
struct Target {
    /// The finding's id, or its start
    id: String,
    /// How to print the finding
    #[arg(long, value_enum, default_value_t)]
    format: ReportFormat,
}

pub fn run(options: Options, context: &Context, out: &mut dyn Write) -> Result<Exit> {
    let callers: Vec<String> =
        SESSION_VARIABLES.iter().filter_map(|name| std::env::var(name).ok()).collect();
    let remark = |target: Target, says, by, because, fixed| {
        let remark = Remark { says, by, because, time: context.now, fixed };
        context
            .api_to_change()?
            .remark(target.id, remark, callers.clone())
            .map(|item| (item, target.format))
            .map_err(anyhow::Error::from)
    };
    let (item, format) = match options.action {
        None => return list(options, context, out),
        Some(Action::Import { files, format }) => {
            return import(&files, &callers, format, context, out);
        }
        Some(Action::Show(Target { id, format })) => (context.api_to_read()?.finding(id)?, format),
        Some(Action::Account { target, account, because, by }) => {
            remark(target, Says::Account(account), by.unwrap_or_default(), because, false)?
        }
        Some(Action::Rule { target, ruling, fixed, by, because }) => {
            remark(target, Says::Ruling(ruling), by, because, fixed)?
        }
    };
    match format {
        ReportFormat::Json => output::json(out, &FindingView::from(&item))?,
        ReportFormat::Table => write_one(out, &item, &mut *context.api_to_read()?, context)?,
    }
    Ok(Exit::Success)
}

fn import(
    files: &[PathBuf],
    callers: &[String],
    format: ReportFormat,
    context: &Context,
    out: &mut dyn Write,
) -> Result<Exit> {
    let receipt =
        context.api_to_write()?.import_findings(super::read_inputs(files)?, callers.to_vec())?;
    let (findings, rulings) =
        (text::count(receipt.added, "finding"), text::count(receipt.rulings_added, "ruling"));
    match format {
        ReportFormat::Json => output::json(out, &receipt)?,
        ReportFormat::Table if receipt.already_known == 0 => {
            writeln!(out, "Added {findings} and {rulings}.")?
        }
        ReportFormat::Table => writeln!(
            out,
            "Added {findings} and {rulings}; {} raised before.",
            receipt.already_known
        )?,
    }
    Ok(Exit::Success)
}

fn list(options: Options, context: &Context, out: &mut dyn Write) -> Result<Exit> {
    let (mut api, filter) = (context.api_to_read()?, Filter::from(options.filter));
    let mut items = api.ledger(filter.clone())?;
    let is_empty = items.is_empty();
    items.retain(|item| item.fits(options.active, options.open));
    match options.format {
        Format::Json => output::json(out, &ledger::views(&items))?,
        Format::Csv => write_csv(out, &items)?,
        Format::Table if !items.is_empty() => {
            write_table(out, &items, &ShortIds::of_all(&mut *api)?, context)?
        }
        Format::Table if !is_empty => writeln!(out, "No such finding.")?,
        Format::Table if api.count_sessions(filter.clone())? == 0 => {
            tracing::info!("{}", context.why_no_sessions(&mut *api, &filter)?)
        }
        Format::Table => writeln!(
            out,
            "No findings. `{}` says which cohorts have enough sessions to be judged.",
            context.command("check")
        )?,
    }
    Ok(Exit::Success)
}

fn ruling(item: &Item) -> String {
    item.ruling().map_or("open".to_owned(), |ruling| ruling.to_string())
}

fn write_table(
    out: &mut dyn Write,
    items: &[Item],
    ids: &ShortIds,
    context: &Context,
) -> Result<()> {
    let mut table =
        Table::new(["FINDING", "RULE", "STATE", "SEVERITY", "RULING", "SINCE", "SUBJECT", "WHAT"]);
    for item @ Item { entry, drift, .. } in items {
        let style = match item.state() {
            State::Active
                if entry.severity == Severity::Block && item.ruling() != Some(Ruling::Wrong) =>
            {
                BAD
            }
            State::Active => CAUTION,
            _ => FAINT,
        };
        let (subject, what) = match drift {
            Some(finding) => {
                let place = format!(
                    "{}, flagged at {}",
                    text::count(finding.sessions.len(), "session"),
                    ids.of(&finding.flagged_session)
                );
                (
                    format!(
                        "{}\n{}",
                        text::clean(&finding.cohort.to_string()),
                        text::clean(&place)
                    ),
                    finding.message.replace("; ", "\n"),
                )
            }
            None => (
                text::cut(&text::clean(&entry.subject), 40),
                text::cut(&text::clean(&entry.message), 80),
            ),
        };
        table.row([
            item.id().to_owned(),
            text::cut(&text::clean(&entry.rule), 40),
            paint(style, item.state()),
            entry.severity.to_string(),
            ruling(item),
            context.date(drift.as_ref().map_or(entry.raised_at, |finding| finding.started_at)),
            subject,
            what,
        ]);
    }
    Ok(table.write(out, 0)?)
}

fn write_one(out: &mut dyn Write, item: &Item, api: &mut dyn Api, context: &Context) -> Result<()> {
    let entry = &item.entry;
    let subject = item.drift.as_ref().map_or(entry.subject.clone(), |it| it.cohort.to_string());
    let ids = &ShortIds::of_all(api)?;
    let standings = &match &item.drift {
        Some(finding) => api.standings(finding.cohort.clone())?,
        None => Vec::new(),
    };
    writeln!(
        out,
        "{}",
        paint(STRONG, text::clean(&format!("Finding {}: {} on {subject}", item.id(), entry.rule)))
    )?;
    let facts = [
        Some(format!("author {}", entry.authors.join(", "))),
        entry.judge.as_ref().map(|judge| format!("judge {judge}")),
        entry.probability.map(|probability| format!("probability {probability}")),
        Some(format!("rubric {}", entry.rubric)),
    ];
    let paragraph =
        |prose: &str| format!("  {}", text::wrap(&text::clean(prose)).replace('\n', "\n    "));
    writeln!(
        out,
        "{}",
        paint(FAINT, paragraph(&facts.into_iter().flatten().collect::<Vec<_>>().join(" · ")))
    )?;
    let story = item.drift.as_ref().map(|finding| Story { finding, standings, ids, context });
    match &story {
        Some(story) => {
            story.write(out)?;
            story.write_next_steps(out, None)?;
            writeln!(out)?;
        }
        None if item.message().is_empty() => {}
        None => writeln!(out, "{}", paragraph(item.message()))?,
    }
    for Remark { says, by, because, time, fixed } in &item.history {
        let says = match says {
            Says::Ruling(_) if *fixed => "ruled it confirmed, and now fixed".to_owned(),
            Says::Ruling(ruling) => format!("ruled it {ruling}"),
            Says::Account(Account::Fixed) => "says that it is fixed".to_owned(),
            Says::Account(Account::NotReal) => "says that it is not real".to_owned(),
        };
        writeln!(
            out,
            "{}",
            paragraph(&format!("{}: {by} {says}: {because}", context.minute(*time)))
        )?;
    }
    let next = match (item.ruling(), entry.source) {
        (None, _) => format!(
            " Someone other than its author can rule on it:\n  {}",
            context.command(&format!(
                "findings rule {} confirmed|wrong --by WHO --because TEXT",
                item.id()
            ))
        ),
        (Some(Ruling::Wrong), Source::Drift) if item.state() == State::Active => {
            format!(
                " It no longer blocks. If this level is here to stay, run `{}`.",
                context.command(&format!("baseline accept {}", item.id()))
            )
        }
        (Some(Ruling::Wrong), Source::Gate) => " A halt holds until `driftgate resume`.".to_owned(),
        _ => String::new(),
    };
    Ok(writeln!(out, "It is {}.{next}", ruling(item))?)
}

fn write_csv(out: &mut dyn Write, items: &[Item]) -> Result<()> {
    let header = [
        "id",
        "detector",
        "severity",
        "state",
        "agent",
        "project",
        "metrics",
        "started_at",
        "flagged_session",
        "sessions",
        "message",
        "rule",
        "subject",
        "rubric",
        "author",
        "probability",
        "ruling",
        "ruled_by",
        "because",
    ];
    let row = |item: &Item| {
        let json = serde_json::to_value(FindingView::from(item)).unwrap_or_default();
        let ruled = item
            .history
            .iter()
            .rfind(|remark| matches!(remark.says, Says::Ruling(_)))
            .filter(|_| item.ruling().is_some());
        let cell = |name: &str| match name {
            "agent" | "project" => output::csv_cell(&json["cohort"][name]),
            "ruled_by" => ruled.map(|remark| remark.by.clone()).unwrap_or_default(),
            "because" => ruled.map(|remark| remark.because.clone()).unwrap_or_default(),
            _ => output::csv_cell(&json[name]),
        };
        header.map(cell).into()
    };
    output::csv(out, header, items.iter().map(row))
}
