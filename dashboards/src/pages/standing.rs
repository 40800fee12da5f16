//! How a cohort stands, in a word and in a sentence.

use driftgate_analysis::metrics::{self, format_judged};
use driftgate_api::check::CohortReport;
use driftgate_detectors::Settings;
use driftgate_model::finding::{Direction, Evidence, Finding, State, Verdict};
use driftgate_model::text::{clean, count};
use maud::Markup;

use crate::Site;
use crate::parts::{self, Tone};

pub(crate) struct Standing<'a> {
    pub report: &'a CohortReport,
    /// Those that bear on its verdict, the gravest first.
    pub findings: Vec<&'a Finding>,
    /// While it is learning, how many sessions its baseline has, and how many it takes.
    pub learning: Option<(usize, usize)>,
}

impl<'a> Standing<'a> {
    pub fn of(report: &'a CohortReport, findings: &'a [Finding], settings: &Settings) -> Self {
        let mut findings: Vec<&Finding> =
            findings.iter().filter(|finding| finding.cohort == report.cohort).collect();
        findings.sort_by_key(|finding| (!finding.blocks(), finding.evidence.is_empty()));
        let least = settings.baseline.least();
        let learnt =
            (least + settings.sigma.run_length()).saturating_sub(report.sessions_needed).min(least);
        Self {
            report,
            findings,
            learning: (report.sessions_needed > 0 && report.verdict != Verdict::Degraded)
                .then_some((learnt, least)),
        }
    }

    pub fn tone(&self) -> Tone {
        match self.report.verdict {
            Verdict::Degraded => Tone::Bad,
            _ if self.learning.is_some() => Tone::Quiet,
            Verdict::Undecided => Tone::Caution,
            Verdict::Pass => Tone::Good,
        }
    }

    pub fn badge(&self) -> Markup {
        let word = match (self.tone(), self.learning) {
            (_, Some((learnt, least))) => format!("Learning, {learnt} of {least}"),
            (Tone::Bad, _) => "Degraded".to_owned(),
            (Tone::Caution, _) => "Undecided".to_owned(),
            _ if !self.findings.is_empty() => "Healthy, with a warning".to_owned(),
            _ => "Healthy".to_owned(),
        };
        parts::badge(self.tone(), word)
    }

    pub fn why(&self, site: &Site) -> String {
        let report = self.report;
        match self.findings.first() {
            Some(finding) if finding.evidence.is_empty() => clean(&finding.message),
            Some(finding) => {
                let lead = if finding.blocks() {
                    "Since"
                } else if finding.ruling.is_some() {
                    "Ruled on, but still off: since"
                } else {
                    "A warning only: since"
                };
                let cause = (!finding.causes.is_empty()).then(|| site.causes(&finding.causes));
                format!(
                    "{lead} {}, {}. {}",
                    site.day(finding.started_at),
                    movement(finding),
                    cause.unwrap_or_default()
                )
            }
            None if let Some((_, least)) = self.learning => {
                format!(
                    "A verdict takes {}: the first {least} form the baseline, and then some are held against it.",
                    count(report.sessions_needed, "more session")
                )
            }
            None if report.verdict == Verdict::Undecided => {
                "An assertion cannot be answered from what is stored.".to_owned()
            }
            None => {
                let judged = report
                    .metrics
                    .iter()
                    .filter(|metric| metric.baseline.is_some() && metric.unknown.is_none())
                    .count();
                format!("No drift in {}.", count(judged, "watched metric"))
            }
        }
    }
}

/// Where there is room for only a few metrics, those that say most to a reader come first.
pub(crate) fn rank(metric: &str) -> usize {
    let telling =
        ["read_edit_ratio", "thinking_depth", "cost_per_call", "error_rate", "read_before_edit"];
    telling.iter().position(|name| *name == metric).unwrap_or(telling.len())
}

/// One thing that moved, and how much else did.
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
    lead.map(|lead| format!("{}{}", moved(lead).to_lowercase(), others.unwrap_or_default()))
        .unwrap_or_default()
}

pub(crate) fn moved(Evidence { metric, direction, baseline, observed, .. }: &Evidence) -> String {
    let (name, verb) = (
        metrics::named(metric).map_or(metric.clone(), parts::title),
        if *direction == Direction::Fall { "fell" } else { "rose" },
    );
    format!(
        "{name} {verb} from {} to {}",
        format_judged(metric, *baseline).replace("/100 calls", ""),
        format_judged(metric, *observed).replace("/100", " per 100")
    )
}
