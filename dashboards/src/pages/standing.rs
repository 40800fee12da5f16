//! Describes a cohort's verdict: in a word for its badge, and in a sentence that gives the reason.

use std::collections::{BTreeMap, BTreeSet};

use driftgate_analysis::metrics::format_judged;
use driftgate_api::Filter;
use driftgate_api::check::{Checked, CohortReport, MAX_AGE_DAYS};
use driftgate_detectors::Settings;
use driftgate_detectors::assertions::Status;
use driftgate_model::finding::{Direction, Evidence, Finding, State, Verdict};
use driftgate_model::text::{clean, count, list};
use maud::{Markup, html};

use crate::Site;
use crate::parts::{self, Tone};

pub(crate) struct Standing<'a> {
    pub report: &'a CohortReport,
    /// The findings that bear on the cohort's verdict, blocking ones first.
    pub findings: Vec<&'a Finding>,
    /// How many sessions form a new baseline.
    least: usize,
    /// How many further sessions must be tested against that baseline for a verdict.
    run_length: usize,
}

impl<'a> Standing<'a> {
    pub fn of(report: &'a CohortReport, findings: &'a [Finding], settings: &Settings) -> Self {
        let mut findings: Vec<&Finding> =
            findings.iter().filter(|finding| finding.cohort == report.cohort).collect();
        findings.sort_by_key(|finding| (!finding.blocks(), finding.evidence.is_empty()));
        let (least, run_length) = (settings.baseline.least(), settings.sigma.run_length());
        Self { report, findings, least, run_length }
    }

    /// While the cohort has too few sessions for a verdict: how many count so far, and how many it needs in all.
    pub fn learning(&self) -> Option<(usize, usize)> {
        let CohortReport { verdict, sessions_needed, judged_sessions, .. } = *self.report;
        let counted = (self.least + self.run_length).saturating_sub(sessions_needed);
        let counted = counted.min(judged_sessions);
        (verdict == Verdict::Undecided && sessions_needed > 0 && !self.is_blind())
            .then_some((counted, counted + sessions_needed))
    }

    /// Whether the cohort's newest sessions have no value for any watched metric, so that more of them would not help.
    fn is_blind(&self) -> bool {
        self.report.judged_sessions > 0 && self.report.metrics.iter().all(|it| it.unknown.is_some())
    }

    pub fn tone(&self) -> Tone {
        match self.report.verdict {
            Verdict::Degraded => Tone::Bad,
            Verdict::Pass => Tone::Good,
            Verdict::Undecided if self.learning().is_some() || self.report.stale => Tone::Quiet,
            Verdict::Undecided => Tone::Caution,
        }
    }

    /// A sort key that puts the worst cohorts first, and among equals those that need the fewest further sessions.
    pub fn rank(&self) -> impl Ord + use<> {
        (self.tone(), self.findings.is_empty(), self.report.sessions_needed, self.report.age_s)
    }

    pub fn badge(&self) -> Markup {
        let word = match (self.report.verdict, self.learning()) {
            (_, Some((counted, needed))) => &format!("Learning, {counted} of {needed}"),
            (Verdict::Degraded, _) => "Degraded",
            (Verdict::Undecided, _) if self.report.stale => "Undecided, too old",
            (Verdict::Undecided, _) => "Undecided",
            (Verdict::Pass, _) if self.report.sessions_needed > 0 => "Assertions hold",
            (Verdict::Pass, _) if !self.findings.is_empty() => "Healthy, with a warning",
            (Verdict::Pass, _) if self.report.not_judged().next().is_some() => {
                "Healthy, where judged"
            }
            (Verdict::Pass, _) => "Healthy",
        };
        parts::badge(self.tone(), word)
    }

    /// The reasons for the cohort's verdict, in a few sentences.
    pub fn why(&self, site: &Site) -> String {
        let report = self.report;
        let mut sentences = vec![match self.findings.first() {
            Some(finding) if finding.evidence.is_empty() => clean(&finding.message),
            Some(finding) => drift(site, finding),
            None => self.without_a_finding(),
        }];
        let unjudged: Vec<String> =
            report.not_judged().map(|(name, _)| parts::metric_title(name).to_lowercase()).collect();
        if !unjudged.is_empty() && report.sessions_needed == 0 {
            let names = list(unjudged.iter().map(String::as_str), 3);
            sentences.push(format!("Not judged: {names}."));
        }
        if report.stale && report.verdict == Verdict::Undecided && report.sessions_needed == 0 {
            sentences.push(format!(
                "Its newest judged session is over {MAX_AGE_DAYS} days old, too old to pass."
            ));
        }
        sentences.join(" ")
    }

    fn without_a_finding(&self) -> String {
        let (report, least, run_length) = (self.report, self.least, self.run_length);
        let needed = count(report.sessions_needed, "more session");
        if self.is_blind() {
            "Its newest sessions have no value for a watched metric.".to_owned()
        } else if report.sessions_needed == 0 {
            let judged =
                report.metrics.iter().filter(|it| it.baseline.is_some() && it.unknown.is_none());
            let has_doubt = report.verdict == Verdict::Undecided && !report.stale;
            let doubt = if has_doubt {
                " An assertion cannot be answered from what is stored."
            } else {
                ""
            };
            format!("No drift in {}.{doubt}", count(judged.count(), "watched metric"))
        } else if report.verdict == Verdict::Pass {
            format!("Its assertions hold. Drift cannot be judged yet, as that takes {needed}.")
        } else if report.borrowed_sessions(least + run_length).is_some() {
            format!(
                "Needs only {needed}, as its baseline borrows from the same user's other projects."
            )
        } else if report.pinned {
            format!(
                "Needs {needed}: a verdict takes {run_length} after those of its fixed baseline."
            )
        } else {
            format!(
                "Needs {needed}: a verdict takes {least} for the baseline and {run_length} to test."
            )
        }
    }

    /// Draws the other notes that `check` gives on the cohort, such as the metrics that were not judged.
    pub fn remarks(&self, assertions: &[Checked]) -> Markup {
        let report = self.report;
        let mut remarks: Vec<(&str, String)> = Vec::new();
        let mut by_reason: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for (metric, why) in report.not_judged() {
            by_reason.entry(why).or_default().push(parts::metric_title(metric).to_lowercase());
        }
        for (why, names) in &by_reason {
            // An anonymous report has no reason after the colon.
            let why = why.trim_end_matches([':', ' ']);
            let subject = if names.len() > 1 { "Each of " } else { "" };
            let words = format!("{subject}{} {why}.", names.join(", "));
            remarks.push(("Not judged", parts::capital(&words)));
        }
        for near in report.close_to_a_finding(&self.findings) {
            let (name, streak) = (parts::metric_title(near.metric), near.streak);
            let more = self.run_length.saturating_sub(streak);
            let words = format!(
                "{name} was past its limit in the last {streak} sessions; {more} more makes a finding."
            );
            remarks.push(("Close", words));
        }
        let from_scratch = self.least + self.run_length;
        if let Some(borrowed) = report.borrowed_sessions(from_scratch) {
            let sessions = count(borrowed, "session");
            remarks.push((
                "Baseline",
                format!("It borrows {sessions} from the same user's other projects."),
            ));
        }
        if self.learning().is_some_and(|(counted, _)| counted < report.judged_sessions)
            && !report.pinned
        {
            remarks.push((
                "Baseline",
                "A session counts only for the metrics that it gives.".to_owned(),
            ));
        }
        let with = |status| assertions.iter().filter(move |it| it.answer.status == status);
        let doubts: BTreeSet<_> =
            with(Status::Undecided).map(|it| (&it.name, &it.answer.message)).collect();
        remarks.extend(
            doubts.into_iter().map(|(name, why)| ("Undecided", format!("`{name}`: {why}."))),
        );
        if !assertions.is_empty() {
            remarks.push((
                "Assertions",
                format!("{} of {} held.", with(Status::Held).count(), assertions.len()),
            ));
        }
        html! {
            @if !remarks.is_empty() {
                ul.notice.remarks { @for (what, words) in &remarks { li { b { (what) ": " } (parts::prose(words)) } } }
            }
        }
    }
}

/// Says that the verdicts on a page are those of an earlier time, if the filter has an end.
pub(crate) fn as_of(site: &Site, filter: &Filter) -> Markup {
    html! {
        @if let Some(until) = filter.until.filter(|until| *until < site.now) {
            p.notice #as-of { "Verdicts and findings are as they stood on " (site.end(until)) ". " a href=(site.with(&[("until", ""), ("page", ""), ("window", "")])) { "Show the present" } }
        }
    }
}

fn drift(site: &Site, finding: &Finding) -> String {
    let lead = if finding.blocks() {
        "Since"
    } else if finding.ruling.is_some() {
        "Ruled on, but still off: since"
    } else {
        "A warning only: since"
    };
    let cause = (!finding.causes.is_empty()).then(|| format!(" {}", site.causes(&finding.causes)));
    let (day, movement) = (site.day(finding.started_at), movement(finding));
    format!("{lead} {day}, {movement}.{}", cause.unwrap_or_default())
}

/// A sort key that puts the most informative metrics first, for places with room for only a few.
pub(crate) fn rank(metric: &str) -> usize {
    let telling =
        ["read_edit_ratio", "thinking_depth", "cost_per_call", "error_rate", "read_before_edit"];
    telling.iter().position(|name| *name == metric).unwrap_or(telling.len())
}

/// Describes a finding by its most informative metric that moved, and the number of other metrics that moved too.
pub(crate) fn movement(finding: &Finding) -> String {
    let active = || {
        finding
            .evidence
            .iter()
            .filter(|it| it.state == State::Active || finding.state != State::Active)
    };
    let lead = active().min_by_key(|evidence| rank(&evidence.metric)).or(finding.evidence.first());
    let others = (active().count() > 1)
        .then(|| format!(", and {} moved too", count(active().count() - 1, "other metric")));
    lead.map(|lead| format!("{}{}", parts::small(&moved(lead)), others.unwrap_or_default()))
        .unwrap_or_default()
}

pub(crate) fn moved(evidence: &Evidence) -> String {
    let Evidence { metric, direction, baseline, observed, explained_by, .. } = evidence;
    format!(
        "{} {} from {} to {}{}",
        parts::metric_title(metric),
        if *direction == Direction::Fall { "fell" } else { "rose" },
        format_judged(metric, *baseline).replace("/100 calls", ""),
        format_judged(metric, *observed).replace("/100", " per 100"),
        explained_by.map(|factor| format!(" ({factor})")).unwrap_or_default()
    )
}
