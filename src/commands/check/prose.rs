//! Writes a check's report for a person: what moved, by how much, in which sessions, and what to do next.

use std::io::{Result, Write};
use std::time::Duration;

use driftgate_analysis::metrics::format_judged;
use driftgate_engine::ShortIds;
use driftgate_engine::check::{CohortReport, OUTLIER, Report};
use driftgate_engine::detectors::assertions::Status;
use driftgate_engine::detectors::{Standing, Watch};
use driftgate_model::finding::{
    Direction, Evidence, Finding, Observation, State, Verdict, coincidence,
};

use driftgate_model::ledger::Ruling;

use crate::context::Context;
use crate::output::style::{BAD, CAUTION, COMMAND, FAINT, GOOD, STRONG, paint};
use crate::output::table::Table;
use crate::output::text;

/// With more undecided cohorts than this, the rest are only named.
const MOST_UNDECIDED: usize = 5;

pub(super) struct Prose<'a> {
    pub report: &'a Report,
    pub ids: &'a ShortIds,
    pub context: &'a Context,
    pub verbose: bool,
    /// The file that `--baseline` named.
    pub baseline: Option<&'a std::path::Path>,
}

impl Prose<'_> {
    pub fn write(&self, out: &mut dyn Write, allow_insufficient: bool) -> Result<()> {
        let undecided = self.count(Verdict::Undecided);
        let hidden = if self.verbose { 0 } else { undecided.saturating_sub(MOST_UNDECIDED) };
        let (shown, hidden) = self.report.cohorts.split_at(self.report.cohorts.len() - hidden);
        for cohort in shown {
            self.write_cohort(out, cohort)?;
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
        let (halts, findings): (Vec<&Finding>, Vec<_>) =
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

        let mut told: Vec<&Finding> = findings.clone();
        told.sort_by_key(|finding| !finding.blocks());
        for (at, finding) in told.iter().enumerate() {
            // Detectors often see one incident, and its metrics need telling only once.
            let is_new = |evidence: &&Evidence| {
                !told[..at].iter().any(|earlier| earlier.metrics.contains(&evidence.metric))
            };
            self.write_finding(
                out,
                finding,
                finding.evidence.iter().filter(is_new).collect(),
                cohort,
            )?;
        }
        told.first().map_or(Ok(()), |lead| self.write_next_steps(out, lead))?;
        let is_reported = |metric: &str| {
            findings.iter().any(|finding| finding.metrics.iter().any(|name| name == metric))
        };
        let run_length = self.context.config.detection.sigma.run_length();
        for near in cohort.metrics.iter().filter(|standing| {
            standing.streak > 1 && standing.unknown.is_none() && !is_reported(standing.metric)
        }) {
            let (streak, more) = (near.streak, run_length.saturating_sub(near.streak));
            writeln!(
                out,
                "  {} {} was past its limit in the last {streak} sessions; {more} more makes a finding.",
                paint(CAUTION, "Close:"),
                near.metric
            )?;
        }
        for (metric, reason) in cohort.metrics.iter().filter_map(|standing| {
            Some((standing.metric, why_not_judged(standing, cohort.pinned)?))
        }) {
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
            write_standings(out, &cohort.metrics)?;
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

    /// The broken ones are findings, and are told as such.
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
        Ok(())
    }

    fn write_finding(
        &self,
        out: &mut dyn Write,
        finding: &Finding,
        untold: Vec<&Evidence>,
        cohort: &CohortReport,
    ) -> Result<()> {
        if untold.is_empty() {
            return writeln!(
                out,
                "    {}",
                paint(FAINT, format!("{} sees it too (finding {}).", finding.detector, finding.id))
            );
        }
        let kind = match finding.ruling {
            Some(Ruling::Wrong) => paint(CAUTION, "Ruled wrong, but still off"),
            _ if finding.is_grave() => paint(BAD, "Worse"),
            _ => paint(CAUTION, "Warning"),
        };
        let (since, sessions) = (
            self.context.minute(finding.started_at),
            text::count(finding.sessions.len(), "session"),
        );
        writeln!(
            out,
            "\n  {kind} since {since}, for {sessions} {}",
            paint(FAINT, format!("({} finding {})", finding.detector, finding.id))
        )?;
        for evidence in untold {
            let standing =
                cohort.metrics.iter().find(|standing| standing.metric == evidence.metric);
            self.write_evidence(out, evidence, standing)?;
        }
        let onset = text::clean(self.ids.of(&finding.onset_session));
        let story = text::wrap(&text::clean(&format!(
            "It most likely began with session {onset}. {}",
            coincidence(&finding.causes)
        )));
        writeln!(out, "    {}", story.replace('\n', "\n    "))
    }

    fn write_next_steps(&self, out: &mut dyn Write, finding: &Finding) -> Result<()> {
        let Some(lead) = finding.evidence.iter().find(|evidence| evidence.state == State::Active)
        else {
            return Ok(());
        };
        let worst = lead
            .breaches
            .iter()
            .max_by(|a, b| a.sigmas.total_cmp(&b.sigmas))
            .map_or(&finding.flagged_session, |worst| &worst.session);
        let project = finding
            .cohort
            .project
            .iter()
            .map(|project| format!(" --project {}", text::shell_word(project)));
        let scope = format!(
            "--agent {}{}",
            text::shell_word(&finding.cohort.agent),
            project.collect::<String>()
        );
        writeln!(out, "\n  Next:")?;
        let mut steps = Table::new(["", ""]);
        steps.row([
            "see what the agent did".to_owned(),
            self.command(&format!("show {}", text::shell_word(self.ids.of(worst)))),
        ]);
        steps.row(["see what else changed".to_owned(), self.command(&format!("changes {scope}"))]);
        steps.row([
            "if this is intended".to_owned(),
            self.command(&format!(
                "baseline accept {}{}",
                finding.id,
                crate::context::option("baseline", self.baseline)
            )),
        ]);
        if finding.ruling.is_none() {
            steps.row([
                "if it is a false alarm".to_owned(),
                self.command(&format!(
                    "findings rule {} wrong --by WHO --because TEXT",
                    finding.id
                )),
            ]);
        }
        steps.write(out, 4)
    }

    fn write_evidence(
        &self,
        out: &mut dyn Write,
        evidence: &Evidence,
        standing: Option<&Standing>,
    ) -> Result<()> {
        let value = |value| format_judged(&evidence.metric, value);
        let verb = if evidence.direction == Direction::Fall { "fell" } else { "rose" };
        let ending = match evidence.state {
            State::Active => {
                standing.map(|standing| format!("  {}", spark(standing))).unwrap_or_default()
            }
            State::Recovered => ", and has recovered".to_owned(),
            State::Accepted | State::Closed => ", which was accepted".to_owned(),
            State::Superseded => ", and is now logged another way".to_owned(),
        };
        let name = paint(STRONG, &evidence.metric);
        writeln!(
            out,
            "    {name} {verb} from {} to {}{ending}",
            value(evidence.baseline),
            value(evidence.observed)
        )?;
        let sessions = |observations: &[Observation]| {
            let each = |seen: &Observation| {
                format!(
                    "{} in {} ({:.1}σ)",
                    value(seen.value),
                    text::clean(self.ids.of(&seen.session)),
                    seen.sigmas
                )
            };
            observations.iter().map(each).collect::<Vec<_>>().join(", ")
        };
        writeln!(out, "      {}", paint(FAINT, sessions(&farthest(&evidence.breaches))))?;
        if evidence.state == State::Active && !evidence.latest.is_empty() {
            writeln!(
                out,
                "      {}",
                paint(FAINT, format!("latest: {}", sessions(&evidence.latest)))
            )?;
        }
        Ok(())
    }

    fn command(&self, arguments: &str) -> String {
        paint(COMMAND, self.context.command(arguments))
    }
}

/// The four that lie farthest from the baseline, in their order. A shift rests on some that look usual, too.
fn farthest(observations: &[Observation]) -> Vec<Observation> {
    let mut ranked: Vec<(usize, &Observation)> = observations.iter().enumerate().rev().collect();
    ranked.sort_by(|(_, a), (_, b)| b.sigmas.total_cmp(&a.sigmas));
    ranked.truncate(4);
    ranked.sort_by_key(|(place, _)| *place);
    ranked.into_iter().map(|(_, seen)| seen.clone()).collect()
}

/// For a metric that used to be judged and no longer is.
fn why_not_judged(standing: &Standing, is_pinned: bool) -> Option<String> {
    match &standing.unknown {
        Some(unknown) => Some(format!(
            "is unknown in the last {} sessions: {}",
            unknown.sessions, unknown.reason
        )),
        None if standing.relearning && is_pinned => {
            Some("is now logged another way; pin or export the baseline again".to_owned())
        }
        None if standing.relearning => Some(format!(
            "is now logged another way, and needs {}",
            text::count(standing.sessions_needed, "more session")
        )),
        None => None,
    }
}

fn write_standings(out: &mut dyn Write, standings: &[Standing]) -> Result<()> {
    let mut table = Table::new(["METRIC", ">USUAL", ">LIMIT", "LAST SESSIONS", ""]);
    for standing in standings.iter().filter(|standing| standing.unknown.is_none()) {
        let value = |value| format_judged(standing.metric, value);
        let Some(baseline) = standing.baseline else {
            let needs = format!("needs {}", text::count(standing.sessions_needed, "more session"));
            table.row([
                standing.metric.to_owned(),
                String::new(),
                String::new(),
                paint(FAINT, needs),
                spark(standing),
            ]);
            continue;
        };
        // The unit is long, and once in a row is enough.
        let bare = |number| value(number).trim_end_matches("/100 calls").to_owned();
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

fn spark(standing: &Standing) -> String {
    text::sparkline(standing.recent.iter().copied().map(Some))
}

fn badge(verdict: Verdict) -> String {
    let style = match verdict {
        Verdict::Degraded => BAD,
        Verdict::Pass => GOOD,
        Verdict::Undecided => CAUTION,
    };
    paint(style, verdict.to_string().to_uppercase())
}
