//! Anonymizes a report's data by replacing every piece of free text.
//!
//! Text is kept only if it is a word of driftgate's own, a public model's name or a version number.
//! Each struct is taken apart field by field, so a new field does not compile until it is dealt with here.

use driftgate_analysis::metrics::{self, Metric};
use driftgate_analysis::prices::Prices;
use driftgate_detectors::{Acceptance, Standing, Unknown, Watch};
use driftgate_model::finding::{
    Cause, CauseKind, Cohort, Contributor, Evidence, Facet, Finding, Observation,
};
use driftgate_model::{Agent, Basis, Gap, Measure, Readings, Session, SessionKey};

use driftgate_api::check::CohortReport;
use driftgate_api::pages::CohortPage;

use crate::charts::window::Charts;

const EFFORTS: [&str; 8] = ["unset", "none", "minimal", "low", "medium", "high", "xhigh", "max"];
const LABELS: [&str; 5] = ["mode", "role", "suite", "task", "user"];

/// Gives each name a numbered stand-in, such as `project 2`, which is the same throughout one report.
#[derive(Default)]
pub struct Anonymizer {
    /// Each kind of name, and the names of that kind in the order in which they were met.
    names: std::collections::HashMap<&'static str, Vec<String>>,
}

impl Anonymizer {
    pub fn board(&mut self, board: CohortPage) -> CohortPage {
        let CohortPage { report, findings, active, assertions: _, accepted } = board;
        CohortPage {
            report: self.report(report),
            findings: self.findings(findings),
            active: self.findings(active),
            assertions: Vec::new(),
            accepted: accepted.map(|Acceptance { cohort, through, accepted_at, reason: _ }| {
                Acceptance { cohort: self.cohort(cohort), through, accepted_at, reason: None }
            }),
        }
    }

    pub fn charts(&mut self, Charts { watches, sessions, total }: Charts) -> Charts {
        Charts {
            watches: watches.into_iter().map(|watch| self.watch(watch)).collect(),
            sessions: sessions.into_iter().map(|(it, plots)| (self.session(it), plots)).collect(),
            total,
        }
    }

    pub fn report(&mut self, report: CohortReport) -> CohortReport {
        let CohortReport {
            cohort,
            verdict,
            judged_sessions,
            running_sessions,
            small_sessions,
            min_tool_calls,
            sessions_needed,
            last_active_at,
            age_s,
            judged_through,
            stale,
            named_too_small,
            past_findings,
            unrelated_findings: _,
            pinned,
            metrics,
            latest: _,
        } = report;
        CohortReport {
            cohort: self.cohort(cohort),
            verdict,
            judged_sessions,
            running_sessions,
            small_sessions,
            min_tool_calls,
            sessions_needed,
            last_active_at,
            age_s,
            judged_through,
            stale,
            named_too_small,
            past_findings,
            unrelated_findings: Vec::new(),
            pinned,
            metrics: metrics.into_iter().map(|standing| self.standing(standing)).collect(),
            latest: None,
        }
    }

    pub fn findings(&mut self, findings: Vec<Finding>) -> Vec<Finding> {
        findings.into_iter().map(|finding| self.finding(finding)).collect()
    }

    /// Anonymizes the behaviours behind a finding. A description is driftgate's own text, except for the name in
    /// backticks.
    pub fn explanation(&mut self, explanation: Vec<Contributor>) -> Vec<Contributor> {
        let contributor =
            |Contributor { facet, name, description, before, after, p_value, examples }| {
                let alias = match facet {
                    Facet::Sequence => name.clone(),
                    Facet::File => self.alias("file", name.clone()),
                    Facet::Failure | Facet::Program | Facet::Tool => {
                        self.alias("tool", name.clone())
                    }
                };
                let description = description.replace(&format!("`{name}`"), &alias);
                let examples = examples.into_iter().map(|id| self.session_id(id)).collect();
                Contributor { facet, name: alias, description, before, after, p_value, examples }
            };
        explanation.into_iter().map(contributor).collect()
    }

    pub fn watch(&mut self, mut watch: Watch) -> Watch {
        watch.metric = self.watched_metric(watch.metric.name);
        watch
    }

    pub fn session(&mut self, session: Session) -> Session {
        let Session {
            key: SessionKey { agent, id },
            agent_version,
            project,
            model,
            effort,
            started_at,
            ended_at,
            finished,
            labels: _,
            readings,
            sources,
            dialect: _,
            instructions: _,
            late_pause_s,
            work: _,
            checkout: _,
        } = session;
        let reading = |(name, reading): (String, _)| {
            let reading = match reading {
                Ok(measure) => Ok(self.measure(measure)),
                Err(gap) => Err(self.gap(gap)),
            };
            (self.metric_name(&name), reading)
        };
        Session {
            readings: Readings(readings.0.into_iter().map(reading).collect()),
            key: SessionKey { agent: self.agent(agent), id: self.session_id(id) },
            agent_version: agent_version.map(|version| self.version(version)),
            project: project.map(|project| self.alias("project", project)),
            model: model.map(|model| self.model(model)),
            effort: effort.map(|effort| self.unless_among(&EFFORTS, "effort", effort)),
            started_at,
            ended_at,
            finished,
            labels: Default::default(),
            sources,
            dialect: None,
            instructions: None,
            late_pause_s,
            work: Default::default(),
            checkout: Default::default(),
        }
    }

    fn cohort(&mut self, Cohort { agent, project, labels }: Cohort) -> Cohort {
        let label =
            |(key, value)| (self.unless_among(&LABELS, "label", key), self.alias("value", value));
        Cohort {
            labels: labels.into_iter().map(label).collect(),
            agent: self.agent(agent),
            project: project.map(|project| self.alias("project", project)),
        }
    }

    fn finding(&mut self, finding: Finding) -> Finding {
        let Finding {
            id: _,
            detector,
            detectors,
            severity,
            state,
            cohort,
            metrics,
            flagged_session,
            sessions,
            started_at,
            last_seen_at,
            onset_session,
            ended_session,
            causes,
            message: _,
            evidence,
            ruling,
            explanation: _,
        } = finding;
        let known = |detector: String| {
            let drift = driftgate_detectors::DETECTORS.iter().find(|it| it.name == detector);
            drift.map_or("assertion", |it| it.name).to_owned()
        };
        Finding {
            id: String::new(),
            detector: known(detector),
            detectors: detectors.into_iter().map(known).collect(),
            severity,
            state,
            cohort: self.cohort(cohort),
            metrics: metrics.iter().map(|name| self.metric_name(name)).collect(),
            flagged_session: self.session_id(flagged_session),
            sessions: sessions.into_iter().map(|id| self.session_id(id)).collect(),
            started_at,
            last_seen_at,
            onset_session: self.session_id(onset_session),
            ended_session: ended_session.map(|id| self.session_id(id)),
            causes: causes.into_iter().map(|cause| self.cause(cause)).collect(),
            // A fixed text will do: the message is shown only for a finding with no evidence, such as a broken
            // assertion.
            message: "An assertion is broken.".to_owned(),
            evidence: evidence.into_iter().map(|evidence| self.evidence(evidence)).collect(),
            ruling,
            explanation: None,
        }
    }

    fn cause(&mut self, cause: Cause) -> Cause {
        let Cause { kind, key, from, to, sessions_from_onset, confounded } = cause;
        let [from, to] = [from, to].map(|value| match kind {
            CauseKind::Model => self.model(value),
            CauseKind::AgentVersion => self.version(value),
            CauseKind::Effort => self.unless_among(&EFFORTS, "effort", value),
            CauseKind::Instructions | CauseKind::Label => self.alias("value", value),
        });
        let key = key.map(|key| self.unless_among(&LABELS, "label", key));
        Cause { kind, key, from, to, sessions_from_onset, confounded }
    }

    fn evidence(&mut self, evidence: Evidence) -> Evidence {
        let Evidence {
            metric,
            direction,
            state,
            per_tool_call,
            baseline,
            limit,
            baseline_sessions,
            observed,
            breaches,
            latest,
            explained_by,
        } = evidence;
        Evidence {
            metric: self.metric_name(&metric),
            direction,
            state,
            per_tool_call,
            baseline,
            limit,
            baseline_sessions,
            observed,
            breaches: self.observations(breaches),
            latest: self.observations(latest),
            explained_by,
        }
    }

    fn standing(&mut self, standing: Standing) -> Standing {
        let Standing {
            metric,
            direction,
            per_tool_call,
            basis: _,
            sessions_needed,
            borrowed_sessions,
            baseline,
            limit,
            so_far,
            latest,
            streak,
            recent,
            relearning,
            unknown,
        } = standing;
        Standing {
            metric: self.watched_metric(metric).name,
            direction,
            per_tool_call,
            basis: None,
            sessions_needed,
            borrowed_sessions,
            baseline,
            limit,
            so_far,
            latest: self.observations(latest),
            streak,
            recent,
            relearning,
            unknown: unknown.map(|it| Unknown { sessions: it.sessions, reason: String::new() }),
        }
    }

    fn observations(&mut self, all: Vec<Observation>) -> Vec<Observation> {
        let observation = |Observation { session, value, sigmas }| Observation {
            session: self.session_id(session),
            value,
            sigmas,
        };
        all.into_iter().map(observation).collect()
    }

    fn measure(&mut self, Measure { amount, per, basis, shortfall }: Measure) -> Measure {
        let basis = basis.map(|basis| match basis {
            Basis::Signature(model) => Basis::Signature(self.model(model)),
            Basis::Reported | Basis::Text | Basis::LowerBound | Basis::Partial => basis,
        });
        Measure { amount, per, basis, shortfall: shortfall.map(|gap| self.gap(gap)) }
    }

    fn gap(&mut self, gap: Gap) -> Gap {
        match gap {
            Gap::Unpriced(model) => Gap::Unpriced(model.map(|model| self.model(model))),
            // Only a variant that holds no data is serialized as a string.
            gap if serde_json::to_value(&gap).is_ok_and(|it| it.is_string()) => gap,
            _ => Gap::NotRecorded,
        }
    }

    /// Keeps a built-in metric's name. Scores and tools get numbers, as their names are free text from outside.
    fn metric_name(&mut self, name: &str) -> String {
        if !name.starts_with("score.") && metrics::named(name).is_ok() {
            name.to_owned()
        } else if let Some(tool) = name.strip_prefix(metrics::TOOL_USE) {
            format!("{}{}", metrics::TOOL_USE, self.number("tool", tool.to_owned()))
        } else {
            format!("score.{}", self.number("score", name.to_owned()))
        }
    }

    fn watched_metric(&mut self, name: &str) -> &'static Metric {
        metrics::named(&self.metric_name(name)).expect("it is built in, or a score's name")
    }

    fn agent(&mut self, agent: String) -> String {
        self.unless_among(&Agent::ALL.map(Agent::name), "agent", agent)
    }

    fn session_id(&mut self, id: String) -> String {
        format!("#{}", self.number("session", id))
    }

    fn model(&mut self, name: String) -> String {
        match name.rsplit('/').next().filter(|last| Prices::is_public_name(last)) {
            Some(public) => public.to_owned(),
            None => format!("#{}", self.number("model", name)),
        }
    }

    fn version(&mut self, version: String) -> String {
        let is_number = |part: &str| part.parse::<u16>().is_ok();
        if version.split('.').count() <= 3 && version.split('.').all(is_number) {
            version
        } else {
            format!("#{}", self.number("version", version))
        }
    }

    fn unless_among(&mut self, known: &[&str], kind: &'static str, name: String) -> String {
        if known.contains(&name.as_str()) { name } else { self.alias(kind, name) }
    }

    fn alias(&mut self, kind: &'static str, name: String) -> String {
        format!("{kind} {}", self.number(kind, name))
    }

    fn number(&mut self, kind: &'static str, name: String) -> usize {
        let names = self.names.entry(kind).or_default();
        let place = names.iter().position(|known| *known == name).unwrap_or(names.len());
        if place == names.len() {
            names.push(name);
        }
        place + 1
    }
}
