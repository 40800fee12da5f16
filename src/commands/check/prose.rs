//! Writes a check's report for a person: what moved, by how much, in which sessions, and what to do next.

use std::io::{Result, Write};
use std::time::Duration;

use driftgate_analysis::metrics::format_judged;
use driftgate_api::ShortIds;
use driftgate_api::check::{CheckReport, CohortReport, OUTLIER};
use driftgate_detectors::assertions::Status;
use driftgate_detectors::{Standing, Watch};
use driftgate_model::finding::{Finding, Verdict};

use crate::commands::diagnose;
use crate::commands::finding_text::{Story, spark};
use crate::context::{Context, option};
use crate::output::style::{BAD, CAUTION, COMMAND, FAINT, GOOD, STRONG, paint};
use crate::output::table::Table;
use crate::output::text;

/// With more undecided cohorts than this, the rest are only named.
const MAX_UNDECIDED: usize = 5;

pub(super) struct Prose<'a> {
    pub report: &'a CheckReport,
    pub ids: &'a ShortIds,
    pub context: &'a Context,
    pub verbose: bool,
    /// The file that `--baseline` named.
    pub baseline: Option<&'a std::path::Path>,
}

impl Prose<'_> {
    pub fn write(&self, out: &mut dyn Write, allow_insufficient: bool) -> Result<()> {
        let undecided = self.count(Verdict::Undecided);
        let hidden = if self.verbose { 0 } else { undecided.saturating_sub(MAX_UNDECIDED) };
        let (shown, hidden) = self.report.cohorts.split_at(self.report.cohorts.len() - hidden);
        for cohort in shown {
            self.write_cohort(out, cohort)?;
            writeln!(out)?;
        }
        if let Some(problem) = &self.report.top_problem {
            let project = problem.projects.first().filter(|_| problem.projects.len() == 1);
            diagnose::write_top_problem(out, problem, &option("project", project), self.context)?;
            writeln!(out)?;
        }
        let notes = [
            (!hidden.is_empty()).then(|| {
                let names: Vec<String> = hidden.iter().map(|it| it.cohort.to_string()).collect();
                let names = text::clean(&names.join("; "));
                text::wrap(&format!("Also undecided: {names}. --verbose says why."))
            }),
            self.report.project.as_ref().map(|_| {
                "Only this folder's project was judged; --all judges the others too.".to_owned()
            }),
            (self.report.inactive_cohorts > 0).then(|| {
                format!(
                    "Left out {} with no recent session; --since or --project brings one in.",
                    text::count(self.report.inactive_cohorts, "cohort")
                )
            }),
            Some(text::clean(&format!("Settings: {}.", self.report.settings))),
        ];
        notes.into_iter().flatten().try_for_each(|note| writeln!(out, "{}", paint(FAINT, note)))?;

        let tally = [
            (Verdict::Degraded, "degraded"),
            (Verdict::Pass, "passed"),
            (Verdict::Undecided, "undecided"),
        ];
        let tally = tally.into_iter().filter(|(verdict, _)| self.count(*verdict) > 0);
        let tally: Vec<String> =
            tally.map(|(verdict, word)| format!("{} {word}", self.count(verdict))).collect();
        let remark = match self.report.verdict {
            Verdict::Undecided if allow_insufficient => " Allowed by --allow-insufficient.",
            Verdict::Undecided => " That is exit code 3; --allow-insufficient makes it 0.",
            _ => "",
        };
        let cohorts = text::count(self.report.cohorts.len(), "cohort");
        writeln!(
            out,
            "Verdict: {} ({cohorts}: {}).{remark}",
            badge(self.report.verdict),
            tally.join(", ")
        )
    }

    fn count(&self, verdict: Verdict) -> usize {
        self.report.cohorts.iter().filter(|cohort| cohort.verdict == verdict).count()
    }

    fn write_cohort(&self, out: &mut dyn Write, cohort: &CohortReport) -> Result<()> {
        let age = text::age(Duration::from_secs(cohort.age_s));
        let facts = [
            Some(format!("{} judged", text::count(cohort.judged_sessions, "session"))),
            (cohort.small_sessions > 0).then(|| {
                format!(
                    "{} under {}",
                    cohort.small_sessions,
                    text::count(cohort.min_tool_calls, "tool call")
                )
            }),
            (cohort.running_sessions > 0)
                .then(|| format!("{} perhaps still running", cohort.running_sessions)),
            Some(format!("last active {age}")),
        ];
        writeln!(
            out,
            "{}  {}",
            badge(cohort.verdict),
            paint(STRONG, text::clean(&cohort.cohort.to_string()))
        )?;
        writeln!(
            out,
            "  {}",
            paint(FAINT, facts.into_iter().flatten().collect::<Vec<_>>().join(" · "))
        )?;
        if cohort.stale && cohort.verdict != Verdict::Degraded {
            writeln!(
                out,
                "  Its newest judged session is over {} old, too old to pass. Run {} first, or set --max-age.",
                super::max_age(self.report),
                self.command("ingest")
            )?;
        }
        for id in &cohort.unrelated_findings {
            writeln!(
                out,
                "  The cohort's finding {id} is still active, but the named sessions do not show it."
            )?;
        }
        let own = self.report.findings.iter().filter(|finding| finding.cohort == cohort.cohort);
        let (halts, mut findings): (Vec<&Finding>, Vec<_>) =
            own.partition(|finding| finding.evidence.is_empty());
        halts.iter().try_for_each(|halt| self.write_halt(out, halt))?;
        self.write_assertions(out, cohort)?;
        if cohort.named_too_small && halts.is_empty() {
            writeln!(out, "  None of the named sessions has enough tool calls to be judged.")?;
        }
        if cohort.sessions_needed > 0 && findings.is_empty() {
            return if cohort.verdict == Verdict::Degraded {
                Ok(())
            } else {
                self.write_needs(out, cohort)
            };
        }

        let settings = &self.context.config.detection;
        let (least, run_length) = (settings.baseline.least(), settings.sigma.run_length());
        findings.sort_by_key(|finding| !finding.blocks());
        let story = |finding| Story {
            finding,
            standings: &cohort.metrics,
            ids: self.ids,
            context: self.context,
        };
        findings.iter().try_for_each(|finding| story(finding).write(out))?;
        if let Some(lead) = findings.first() {
            story(lead).write_next_steps(out, self.baseline)?;
        }
        if let Some(borrowed) = cohort.borrowed_sessions(least + run_length) {
            let sessions = text::count(borrowed, "session");
            writeln!(
                out,
                "  Its baseline borrows {sessions} from the same user's other projects."
            )?;
        }
        for near in cohort.close_to_a_finding(&findings) {
            let (streak, more) = (near.streak, run_length.saturating_sub(near.streak));
            writeln!(
                out,
                "  {} {} was past its limit in the last {streak} sessions; {more} more makes a finding.",
                paint(CAUTION, "Close:"),
                near.metric
            )?;
        }
        for (metric, reason) in cohort.not_judged() {
            writeln!(
                out,
                "  {} {metric} {}.",
                paint(CAUTION, "Not judged:"),
                text::clean(&reason)
            )?;
        }
        let is_only_one = cohort.verdict == Verdict::Pass
            && self.report.cohorts.len() - self.count(Verdict::Undecided) == 1;
        if self.verbose || is_only_one {
            writeln!(out)?;
            write_standings(out, &cohort.metrics, 0)?;
        }
        if cohort.past_findings > 0 {
            writeln!(
                out,
                "  It has {}: {}",
                text::count(cohort.past_findings, "past finding"),
                self.command("findings")
            )?;
        }
        Ok(())
    }

    /// Writes a cohort's assertions, except the broken ones, which are written as findings.
    fn write_assertions(&self, out: &mut dyn Write, cohort: &CohortReport) -> Result<()> {
        let own =
            || self.report.assertions.iter().filter(|checked| checked.cohort == cohort.cohort);
        let mut undecided: Vec<_> =
            own().filter(|checked| checked.answer.status == Status::Undecided).collect();
        undecided.sort_by_key(|checked| (&checked.name, &checked.answer.message));
        for alike in undecided.chunk_by(|a, b| (&a.name, &a.answer) == (&b.name, &b.answer)) {
            let sessions = text::list(alike.iter().map(|checked| &*checked.session_id), 2);
            writeln!(
                out,
                "  {} {}",
                paint(CAUTION, "Undecided:"),
                text::clean(&format!(
                    "`{}` in {sessions}: {}.",
                    alike[0].name, alike[0].answer.message
                ))
            )?;
        }
        let held = own().filter(|checked| checked.answer.status == Status::Held).count();
        if own().next().is_some() {
            writeln!(out, "  Assertions: {held} of {} held.", own().count())?;
        }
        if super::lacks_only_trust(cohort, self.report) {
            writeln!(out, "  They are from {}.", super::UNTRUSTED)?;
        }
        Ok(())
    }

    fn write_halt(&self, out: &mut dyn Write, finding: &Finding) -> Result<()> {
        let id = self.ids.of(&finding.flagged_session);
        let broke = paint(if finding.blocks() { BAD } else { CAUTION }, &finding.detector);
        let ruled = finding.ruling.map(|ruling| format!(", ruled {ruling}")).unwrap_or_default();
        if finding.detector == OUTLIER {
            writeln!(out, "\n  {} about {}", paint(CAUTION, "Warning"), text::clean(id))?;
        } else {
            let tag = paint(FAINT, format!("(finding {}{ruled})", finding.id));
            writeln!(out, "\n  {broke} in {} {tag}", text::clean(id))?;
        }
        writeln!(out, "    {}", text::clean(&finding.message))?;
        writeln!(
            out,
            "    See it with {}",
            self.command(&format!("show {} --marked", text::shell_word(id)))
        )
    }

    fn write_needs(&self, out: &mut dyn Write, cohort: &CohortReport) -> Result<()> {
        let settings = &self.context.config.detection;
        let (least, run_length) = (settings.baseline.least(), settings.sigma.run_length());
        if cohort.verdict == Verdict::Pass {
            writeln!(out, "  That is the whole verdict, as drift cannot be judged yet.")?;
        }
        if Watch::all(settings).is_empty() {
            return writeln!(out, "  The config watches no metric.");
        }
        if cohort.metrics.iter().all(|standing| standing.unknown.is_some())
            && cohort.judged_sessions > 0
        {
            return writeln!(
                out,
                "  Its newest sessions have no value for a watched metric; {} says why.",
                self.command("show SESSION")
            );
        }
        if let Some(unknown) = cohort
            .metrics
            .iter()
            .map(|standing| standing.unknown.as_ref())
            .reduce(Option::and)
            .flatten()
        {
            return writeln!(
                out,
                "  No metric of the last {} sessions can be judged: {}.",
                unknown.sessions,
                text::clean(&unknown.reason)
            );
        }
        let needed = text::count(cohort.sessions_needed, "more session");
        if cohort.pinned {
            return writeln!(
                out,
                "  Needs {needed}: a verdict takes {run_length} after those of its fixed baseline."
            );
        }
        writeln!(
            out,
            "  Needs {needed}: a verdict takes {least} for the baseline and {run_length} to test."
        )?;
        if cohort.judged_sessions + cohort.sessions_needed > least + run_length {
            let show = self.command("show SESSION");
            writeln!(
                out,
                "  A session counts only for the metrics that it gives; {show} lists them."
            )?;
        }
        if self.verbose || self.report.cohorts.len() == 1 {
            writeln!(out)?;
            write_standings(out, &cohort.metrics, cohort.sessions_needed)?;
        }
        Ok(())
    }

    fn command(&self, arguments: &str) -> String {
        paint(COMMAND, self.context.command(arguments))
    }
}

/// Writes the table of metrics. A row says how many sessions it needs only if that is more than `needed`,
/// which has been printed already.
fn write_standings(out: &mut dyn Write, standings: &[Standing], needed: usize) -> Result<()> {
    let mut table = Table::new(["METRIC", ">USUAL", ">LIMIT", "LAST SESSIONS", ""]);
    for standing in standings.iter().filter(|standing| standing.unknown.is_none()) {
        let value = |value| format_judged(standing.metric, value);
        // The unit is long, and once in a row is enough.
        let bare = |number| value(number).trim_end_matches("/100 calls").to_owned();
        let Some(baseline) = standing.baseline else {
            let last = &standing.recent[standing.recent.len().saturating_sub(3)..];
            let needs = format!("needs {}", text::count(standing.sessions_needed, "more session"));
            let needs = if standing.sessions_needed > needed { needs } else { String::new() };
            table.row([
                standing.metric.to_owned(),
                standing.so_far.map(value).unwrap_or_default(),
                text::UNKNOWN.to_owned(),
                last.iter().copied().map(bare).collect::<Vec<_>>().join("  "),
                format!("{} {}", spark(standing), paint(FAINT, needs)),
            ]);
            continue;
        };
        let latest: Vec<String> = standing.latest.iter().map(|seen| bare(seen.value)).collect();
        let limit = standing.limit.map_or(text::UNKNOWN.to_owned(), bare);
        table.row([
            standing.metric.to_owned(),
            value(baseline),
            limit,
            latest.join("  "),
            spark(standing),
        ]);
    }
    table.write(out, 2)
}

fn badge(verdict: Verdict) -> String {
    let style = match verdict {
        Verdict::Degraded => BAD,
        Verdict::Pass => GOOD,
        Verdict::Undecided => CAUTION,
    };
    paint(style, verdict.to_string().to_uppercase())
}
