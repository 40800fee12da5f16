//! Describes a drift finding: what moved, in which sessions, what else changed, and what to do next.

use std::io::{Result, Write};
use std::path::Path;

use driftgate_analysis::metrics::{self, Shape, format_judged};
use driftgate_api::ShortIds;
use driftgate_detectors::Standing;
use driftgate_model::finding::{
    Contributor, Direction, Evidence, Finding, Observation, State, coincidence,
};
use driftgate_model::ledger::Ruling;

use crate::context::Context;
use crate::output::style::{BAD, CAUTION, COMMAND, FAINT, STRONG, paint};
use crate::output::table::Table;
use crate::output::text;

/// How many of the sessions behind a metric are named.
const MAX_NAMED: usize = 4;

pub struct Story<'a> {
    pub finding: &'a Finding,
    /// Where the cohort's metrics stand now, for their sparklines.
    pub standings: &'a [Standing],
    pub ids: &'a ShortIds,
    pub context: &'a Context,
}

impl Story<'_> {
    pub fn write(&self, out: &mut dyn Write) -> Result<()> {
        let finding = self.finding;
        let kind = match finding.ruling {
            Some(Ruling::Wrong) if finding.state == State::Active => {
                paint(CAUTION, "Ruled wrong, but still off")
            }
            _ if finding.is_grave() => paint(BAD, "Worse"),
            _ => paint(CAUTION, "Warning"),
        };
        let since = self.context.minute(finding.started_at);
        let sessions = text::count(finding.sessions.len(), "session");
        let tag = format!("(finding {}, by {})", finding.id, finding.detectors.join(", "));
        writeln!(out, "\n  {kind} since {since}, for {sessions} {}", paint(FAINT, tag))?;
        finding.evidence.iter().try_for_each(|evidence| self.write_evidence(out, evidence))?;
        let onset = self.ids.of(&finding.onset_session);
        let began =
            format!("It most likely began with session {onset}. {}", coincidence(&finding.causes));
        writeln!(out, "    {}", text::wrap(&text::clean(&began)).replace('\n', "\n    "))?;
        write_explanation(out, finding.explanation.as_deref().unwrap_or_default(), self.ids, 4)
    }

    /// `baseline` is the file that `--baseline` named.
    pub fn write_next_steps(&self, out: &mut dyn Write, baseline: Option<&Path>) -> Result<()> {
        let Finding { id, cohort, evidence, ruling, flagged_session, .. } = self.finding;
        let Some(lead) = evidence.iter().find(|evidence| evidence.state == State::Active) else {
            return Ok(());
        };
        let worst = lead.breaches.iter().max_by(|a, b| a.sigmas.total_cmp(&b.sigmas));
        let worst = text::shell_word(self.ids.of(worst.map_or(flagged_session, |it| &it.session)));
        let project =
            cohort.project.iter().map(|it| format!(" --project {}", text::shell_word(it)));
        let scope =
            format!("--agent {}{}", text::shell_word(&cohort.agent), project.collect::<String>());
        let baseline = crate::context::option("baseline", baseline);
        let steps = [
            Some(("see what the agent did", format!("show {worst}"))),
            Some(("see what else changed", format!("changes {scope}"))),
            Some(("if this is intended", format!("baseline accept {id}{baseline}"))),
            ruling.is_none().then(|| {
                (
                    "if it is a false alarm",
                    format!("findings rule {id} wrong --by WHO --because TEXT"),
                )
            }),
        ];
        let mut table = Table::new(["", ""]);
        for (purpose, arguments) in steps.into_iter().flatten() {
            table.row([purpose.to_owned(), paint(COMMAND, self.context.command(&arguments))]);
        }
        writeln!(out, "\n  Next:")?;
        table.write(out, 4)
    }

    fn write_evidence(&self, out: &mut dyn Write, evidence: &Evidence) -> Result<()> {
        let Evidence { metric, breaches, latest, explained_by, .. } = evidence;
        let is_of_tool = metric.starts_with(metrics::TOOL_USE);
        let verb = if evidence.direction == Direction::Fall { "fell" } else { "rose" };
        let standing = self.standings.iter().find(|standing| standing.metric == metric);
        let ending = match evidence.state {
            State::Active => standing.map(|it| format!("  {}", spark(it))).unwrap_or_default(),
            State::Recovered => ", and has recovered".to_owned(),
            State::Accepted | State::Closed => ", which was accepted".to_owned(),
            State::Superseded => ", against a baseline that no longer applies".to_owned(),
        };
        let [usual, now] =
            [evidence.baseline, evidence.observed].map(|it| format_judged(metric, it));
        let name = paint(STRONG, text::clean(metric));
        writeln!(out, "    {name} {verb} from {usual} to {now}{ending}")?;
        if let Some(factor) = explained_by {
            writeln!(out, "      This may be no decline: {factor}.")?;
        }
        if is_of_tool || metrics::named(metric).is_ok_and(|it| it.shape == Shape::Flag) {
            return writeln!(out, "      {}", paint(FAINT, self.tally(evidence)));
        }
        writeln!(out, "      {}", paint(FAINT, self.values(metric, &farthest(breaches))))?;
        if evidence.state == State::Active && !latest.is_empty() {
            let latest = format!("latest: {}", self.values(metric, latest));
            writeln!(out, "      {}", paint(FAINT, latest))?;
        }
        Ok(())
    }

    fn values(&self, metric: &str, observations: &[Observation]) -> String {
        let each = |Observation { session, value, sigmas }: &Observation| {
            let session = text::clean(self.ids.of(session));
            format!("{} in {session} ({sigmas:.1}σ)", format_judged(metric, *value))
        };
        observations.iter().map(each).collect::<Vec<_>>().join(", ")
    }

    /// For a 0-or-1 metric, the sessions that are on the bad side.
    fn tally(&self, Evidence { breaches, direction, .. }: &Evidence) -> String {
        let is_bad = |seen: &&Observation| (seen.value > 0.5) == (*direction != Direction::Fall);
        let bad: Vec<&str> =
            breaches.iter().filter(is_bad).map(|it| self.ids.of(&it.session)).collect();
        let names = text::clean(&text::list(bad.iter().copied(), MAX_NAMED));
        format!("{} of {}: {names}", bad.len(), text::count(breaches.len(), "session"))
    }
}

/// Writes the first three behaviours that account for a move, each with a session that shows it.
pub fn write_explanation(
    out: &mut dyn Write,
    explanation: &[Contributor],
    ids: &ShortIds,
    indent: usize,
) -> Result<()> {
    if !explanation.is_empty() {
        writeln!(out, "{:indent$}What accounts for it:", "")?;
    }
    for contributor in explanation.iter().take(3) {
        let example = contributor.examples.first().map(|id| format!(", as in {}", ids.of(id)));
        let example = paint(FAINT, text::clean(&example.unwrap_or_default()));
        writeln!(out, "{:indent$}  {}{example}", "", text::clean(&contributor.to_string()))?;
    }
    Ok(())
}

/// Those that lie farthest from the baseline, in their order. A shift rests on some that look usual, too.
fn farthest(observations: &[Observation]) -> Vec<Observation> {
    let mut ranked: Vec<(usize, &Observation)> = observations.iter().enumerate().rev().collect();
    ranked.sort_by(|(_, a), (_, b)| b.sigmas.total_cmp(&a.sigmas));
    ranked.truncate(MAX_NAMED);
    ranked.sort_by_key(|(place, _)| *place);
    ranked.into_iter().map(|(_, seen)| seen.clone()).collect()
}

pub fn spark(standing: &Standing) -> String {
    text::sparkline(standing.recent.iter().copied().map(Some))
}
