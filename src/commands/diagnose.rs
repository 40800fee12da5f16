//! `driftgate diagnose`: why calls fail, what that costs, and what to do about it.

use std::io::Write;

use anyhow::Result;
use clap::Args;
use driftgate_analysis::diagnosis::{Diagnosis, Example, FailureGroup, WasteKind};
use driftgate_analysis::metrics::Unit;
use driftgate_api::{Filter, ShortIds};

use crate::Exit;
use crate::args::{FilterOptions, Format};
use crate::context::Context;
use crate::output::style::{CAUTION, COMMAND, FAINT, STRONG, paint};
use crate::output::table::Table;
use crate::output::{self, text};

/// How many causes are told in full, and how many are listed in all, unless `--limit` says otherwise.
const DETAILED: usize = 5;
const LISTED: usize = 15;
/// How many tools and subagents are named.
const NAMED: usize = 5;

#[derive(Debug, Args)]
pub struct Options {
    /// Show an actual error for each cause, read from its log with secrets masked
    #[arg(long)]
    errors: bool,
    /// Only the first N causes, each in full, or all with 0 [default: 15 in a table, otherwise all]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
    /// How to print it. CSV has only the failures
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    filter: FilterOptions,
}

pub fn run(options: Options, context: &Context, out: &mut dyn Write) -> Result<Exit> {
    let mut api = context.api_to_read()?;
    let filter = Filter::from(options.filter);
    let mut diagnosis = api.diagnose(filter.clone(), None)?;
    if diagnosis.sessions == 0 && api.count_sessions(filter.clone())? == 0 {
        tracing::info!("{}", context.why_no_sessions(&mut *api, &filter)?);
    } else if diagnosis.sessions == 0 {
        tracing::info!("the events of these sessions were pruned, so there is nothing to diagnose");
    }
    let all = diagnosis.failures.clone();
    let (detailed, listed) = match options.limit {
        None if options.format == Format::Table => (DETAILED, LISTED),
        None | Some(0) => (usize::MAX, usize::MAX),
        Some(limit) => (limit, limit),
    };
    diagnosis.failures.truncate(listed);
    let reader = context.reader();
    if options.errors {
        for failure in diagnosis.failures.iter_mut().take(detailed) {
            for example in &mut failure.examples {
                example.error = reader.error_of(example);
            }
        }
    }
    for example in diagnosis.failures.iter_mut().flat_map(|failure| &mut failure.examples) {
        let local = example.file.as_deref().and_then(|file| reader.local_path(file));
        example.file = local.map(|path| path.display().to_string()).or(example.file.take());
    }
    match options.format {
        Format::Json => output::json(out, &diagnosis)?,
        Format::Csv => {
            let columns = [
                "signature",
                "kind",
                "tool",
                "program",
                "calls",
                "sessions",
                "cost_usd",
                "summary",
                "advice",
            ];
            output::csv_of(out, columns, &diagnosis.failures)?
        }
        Format::Table if diagnosis.sessions == 0 => {}
        Format::Table => {
            let ids = ShortIds::of_all(&mut *api)?;
            let prose = Prose { diagnosis: &diagnosis, ids, context, shows_errors: options.errors };
            prose.write_heading(out, &all, filter.since.is_none())?;
            prose.write_failures(out, detailed, all.len())?;
            prose.write_waste(out)?;
        }
    }
    Ok(Exit::Success)
}

/// Names the top problem in two lines, for `ingest` and `check`. `scope` holds the filters to repeat.
pub fn write_top_problem(
    out: &mut dyn Write,
    problem: &FailureGroup,
    scope: &str,
    context: &Context,
) -> std::io::Result<()> {
    let (calls, sessions) =
        (text::count(problem.calls, "time"), text::count(problem.sessions, "recent session"));
    let summary = text::clean(&problem.summary);
    writeln!(out, "{} {summary}, {calls} in {sessions}.", paint(CAUTION, "Top problem:"))?;
    writeln!(out, "  What to do: {}", paint(COMMAND, context.command(&format!("diagnose{scope}"))))
}

struct Prose<'a> {
    diagnosis: &'a Diagnosis,
    ids: ShortIds,
    context: &'a Context,
    shows_errors: bool,
}

impl Prose<'_> {
    fn write_heading(
        &self,
        out: &mut dyn Write,
        all: &[FailureGroup],
        is_usual_range: bool,
    ) -> Result<()> {
        let calls = text::count(all.iter().map(|it| it.calls).sum::<usize>(), "failed call");
        let sessions = text::count(self.diagnosis.sessions, "session");
        let since =
            self.diagnosis.since.map(|since| format!(" since {}", self.context.date(since)));
        writeln!(
            out,
            "{}",
            paint(STRONG, format!("{calls} in {sessions}{}", since.unwrap_or_default()))
        )?;
        if is_usual_range {
            let note = "This covers the 30 days up to the newest session that fits; --since all covers every one.";
            writeln!(out, "{}", paint(FAINT, note))?;
        }
        Ok(())
    }

    fn write_failures(&self, out: &mut dyn Write, detailed: usize, total: usize) -> Result<()> {
        let failures = &self.diagnosis.failures;
        let (first, rest) = failures.split_at(detailed.min(failures.len()));
        for (rank, failure) in (1..).zip(first) {
            self.write_failure(out, rank, failure)?;
        }
        if !rest.is_empty() {
            writeln!(out)?;
            let mut table = Table::new(["OTHER CAUSES", "KIND", ">CALLS", ">SESSIONS", ">COST"]);
            for it in rest {
                let [calls, sessions] = [it.calls, it.sessions].map(|count| count.to_string());
                table.row([
                    text::clean(&it.summary),
                    it.kind.to_string(),
                    calls,
                    sessions,
                    dollars(it.cost_usd),
                ]);
            }
            table.write(out, 0)?;
        }
        let hints = [
            (total > failures.len()).then(|| format!("--limit 0 shows all {total} causes.")),
            (!self.shows_errors && total > 0)
                .then(|| "--errors shows the errors themselves.".to_owned()),
        ];
        if let Some(hints) = hints.into_iter().flatten().reduce(|a, b| format!("{a} {b}")) {
            writeln!(out, "\n{}", paint(FAINT, hints))?;
        }
        Ok(())
    }

    fn write_failure(
        &self,
        out: &mut dyn Write,
        rank: usize,
        failure: &FailureGroup,
    ) -> Result<()> {
        let kind = paint(FAINT, format!("({})", failure.kind));
        writeln!(out, "\n{rank}. {} {kind}", paint(STRONG, text::clean(&failure.summary)))?;
        let mut line = |text: &str| {
            writeln!(out, "   {}", text::wrap(&text::clean(text)).replace('\n', "\n   "))
        };
        let (calls, sessions) =
            (text::count(failure.calls, "call"), text::count(failure.sessions, "session"));
        let projects = text::list(failure.projects.iter().map(String::as_str), 2);
        let projects = if projects.is_empty() { projects } else { format!(" of {projects}") };
        let cost = failure.cost_usd.map(|cost| format!("; {} to recover", Unit::Usd.format(cost)));
        line(&format!("{calls} in {sessions}{projects}{}.", cost.unwrap_or_default()))?;
        failure.advice.iter().try_for_each(|advice| line(advice))?;
        let with_error = failure.examples.iter().find(|example| example.error.is_some());
        with_error.or(failure.examples.first()).map_or(Ok(()), |it| self.write_example(out, it))
    }

    fn write_example(&self, out: &mut dyn Write, example: &Example) -> Result<()> {
        let detail = example
            .detail
            .as_ref()
            .map(|it| format!(": {}", text::cut(it, 64)))
            .unwrap_or_default();
        let mut lines = vec![format!(
            "As in session {}, call {}{detail}",
            self.ids.of(&example.session),
            example.call
        )];
        let line = example.line.map(|line| format!(":{line}")).unwrap_or_default();
        lines.extend(example.file.as_ref().map(|file| format!("{file}{line}")));
        match &example.error {
            Some(error) => {
                lines.extend(error.iter().map(|line| format!("│ {}", text::cut(line, 160))))
            }
            None if self.shows_errors => {
                lines.push("No log on this machine has its error.".to_owned())
            }
            None => {}
        }
        Ok(lines
            .iter()
            .try_for_each(|line| writeln!(out, "   {}", paint(FAINT, text::clean(line))))?)
    }

    fn write_waste(&self, out: &mut dyn Write) -> Result<()> {
        let Diagnosis { waste, cost_usd, wasted_usd, unpriced_responses, .. } = self.diagnosis;
        if cost_usd.is_none() {
            return Ok(writeln!(
                out,
                "\nNo response has a known cost, so waste cannot be estimated."
            )?);
        }
        let heading = format!("About {} of {} was waste", dollars(*wasted_usd), dollars(*cost_usd));
        writeln!(out, "\n{}", paint(STRONG, heading))?;
        let mut table = Table::new(["", ">", ""]);
        for item in waste.iter().filter(|item| item.in_total) {
            table.row([
                item.kind.title().to_owned(),
                dollars(Some(item.cost_usd)),
                paint(FAINT, &item.method),
            ]);
        }
        table.write(out, 2)?;
        for (kind, label) in
            [(WasteKind::Tool, "All spend by tool"), (WasteKind::Subagent, "By subagent")]
        {
            let items = waste.iter().filter(|item| item.kind == kind);
            let named = items.map(|it| {
                format!(
                    "{} {}",
                    it.name.as_deref().unwrap_or("untyped"),
                    dollars(Some(it.cost_usd))
                )
            });
            let named: Vec<String> = named.collect();
            if !named.is_empty() {
                writeln!(
                    out,
                    "  {label}: {}",
                    text::clean(&text::list(named.iter().map(String::as_str), NAMED))
                )?;
            }
        }
        if *unpriced_responses > 0 {
            let note = format!(
                "Left out for having no known cost: {}.",
                text::count(*unpriced_responses, "response")
            );
            writeln!(out, "  {}", paint(FAINT, note))?;
        }
        Ok(())
    }
}

fn dollars(cost: Option<f64>) -> String {
    cost.map_or(text::UNKNOWN.to_owned(), |cost| Unit::Usd.format(cost))
}
