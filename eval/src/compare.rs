//! Finds the outcomes and sessions of a base and a candidate, and compares the two.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use driftgate_detectors::compare::{self, Arm, Interval, MetricChange, Movement, Verdict};
use driftgate_model::finding::Contributor;
use driftgate_model::outcome::{ARM_LABEL, Outcome, SUITE_LABEL};
use driftgate_model::{Labels, Session, Time};
use serde::Serialize;

use driftgate_api::{Api, Error, Filter, Result, filter};

/// With fewer cases than this, a bootstrap's interval is too narrow.
const FEW_CASES: usize = 10;

/// What to compare.
#[derive(Debug, Clone)]
pub struct CompareRequest {
    /// The base and then the candidate. Each is an arm, or names sessions by model, version, label or period.
    pub names: [String; 2],
    /// Limits the sessions. Its `since`, `until` and `suite` label apply to outcomes too.
    pub filter: Filter,
    /// The stage that the verdict is on. `None` means the last stage of the funnel, if there are stages.
    pub stage: Option<String>,
    /// The seed of the bootstrap. The same seed and outcomes give the same interval.
    pub seed: u64,
}

/// How a candidate differs from its base. The figures on pass rates are null unless both sides have graded
/// outcomes for the same items.
#[derive(Debug, Serialize)]
pub struct Comparison {
    /// Whether to keep the candidate. It rests on the pass rate if both sides have outcomes, and else on
    /// metrics.
    pub verdict: Verdict,
    /// The verdict from whether the difference exceeds the spread between repeats. Null if a side has no
    /// outcomes.
    pub band_verdict: Option<Verdict>,
    /// The name of the base.
    pub base: String,
    /// The name of the candidate.
    pub candidate: String,
    /// The stage that the figures are for. Null if the outcomes have no stages.
    pub stage: Option<String>,
    /// The candidate's pass rate minus the base's, from -1 to 1.
    pub difference: Option<f64>,
    /// The 95% interval of the difference.
    pub interval: Option<Interval>,
    /// How many items only the candidate ever passed.
    pub gained: Option<usize>,
    /// How many items only the base ever passed.
    pub lost: Option<usize>,
    /// The chance of gaining this many or more of the changed items by luck (sign test).
    pub p_value: Option<f64>,
    /// The items that only the candidate ever passed.
    pub gained_items: Vec<String>,
    /// The items that only the base ever passed.
    pub lost_items: Vec<String>,
    /// The figures of each side, by its name.
    pub arms: BTreeMap<String, Arm>,
    /// How the sessions' metrics differ between the sides.
    pub metrics: Vec<MetricChange>,
    /// The behaviours that differ between the sides' sessions by more than chance.
    pub explanation: Vec<Contributor>,
    /// Reasons to read the verdict with care, such as too few cases.
    pub warnings: Vec<String>,
}

struct Side {
    outcomes: Vec<Outcome>,
    sessions: Vec<Session>,
}

/// Compares a candidate with its base. Fails if a name matches nothing, or if the two sides overlap.
pub fn compare(api: &mut dyn Api, request: &CompareRequest) -> Result<Comparison> {
    let CompareRequest { names, filter, .. } = request;
    let sides = [side(api, &names[0], filter)?, side(api, &names[1], filter)?];
    let keys: HashSet<_> = sides[0].sessions.iter().map(|session| &session.key).collect();
    if names[0] == names[1] || sides[1].sessions.iter().any(|session| keys.contains(&session.key)) {
        return Err(Error::Invalid(format!(
            "`{}` and `{}` overlap, so they cannot be compared",
            names[0], names[1]
        )));
    }
    let stages = compare::stages(sides.iter().flat_map(|side| &side.outcomes));
    let stage = request.stage.clone().or(stages.last().cloned());
    if let Some(stage) = stage.as_ref().filter(|stage| !stages.contains(stage)) {
        return Err(Error::Invalid(format!("neither arm has the stage `{stage}`")));
    }
    let arms = sides.each_ref().map(|side| arm(side, &stages, stage.as_deref()));
    let mut metrics = compare::metric_changes(
        [&sides[0].sessions, &sides[1].sessions],
        &api.config().detection,
        0.05,
    );
    let contrast = compare::contrast(&arms[0], &arms[1], request.seed);

    let mut warnings = differences(&sides);
    let has_outcomes = sides.iter().all(|side| !side.outcomes.is_empty());
    let verdict = match &contrast {
        Some(contrast) => {
            if arms.iter().any(|arm| arm.items != contrast.shared_items) {
                warnings.push(format!("The arms differ in their task set: they have {} and {} graded items. The difference is over the {} that both have.", arms[0].items, arms[1].items, contrast.shared_items));
            }
            warnings.extend((contrast.shared_cases < FEW_CASES).then(|| format!("With fewer than {FEW_CASES} cases the interval is rough, and says little of other tasks.")));
            // The rate has its own interval.
            metrics.retain(|change| change.metric != "pass");
            let worse: BTreeSet<String> = metrics
                .iter()
                .filter(|change| change.movement == Movement::Worse)
                .map(|change| change.metric.to_owned())
                .collect();
            warnings.extend((!worse.is_empty()).then(|| {
                format!(
                    "The verdict is on the rate alone. The candidate is worse in {}.",
                    list(worse)
                )
            }));
            contrast.verdict
        }
        None if has_outcomes => {
            warnings
                .push("The arms differ in their task set: no item is graded in both.".to_owned());
            Verdict::Indistinguishable
        }
        None => {
            warnings.extend(
                metrics
                    .is_empty()
                    .then(|| "No metric has values in three sessions on each side.".to_owned()),
            );
            Verdict::of_metrics(&metrics)
        }
    };
    let [before, after] =
        sides.each_ref().map(|side| side.sessions.iter().map(|it| it.key.clone()).collect());
    let moved = metrics.iter().filter(|change| change.movement != Movement::Unclear);
    let explanation =
        api.explain_move(before, after, moved.map(|it| it.metric.to_owned()).collect())?;
    let contrast = contrast.as_ref();
    Ok(Comparison {
        verdict,
        band_verdict: contrast.map(|it| it.band_verdict).or(has_outcomes.then_some(verdict)),
        base: names[0].clone(),
        candidate: names[1].clone(),
        stage,
        difference: contrast.map(|it| it.difference),
        interval: contrast.map(|it| it.interval),
        gained: contrast.map(|it| it.gained),
        lost: contrast.map(|it| it.lost),
        p_value: contrast.map(|it| it.p_value),
        gained_items: contrast.map(|it| it.gained_items.clone()).unwrap_or_default(),
        lost_items: contrast.map(|it| it.lost_items.clone()).unwrap_or_default(),
        arms: names.iter().cloned().zip(arms).collect(),
        metrics,
        explanation,
        warnings,
    })
}

/// Finds the outcomes and sessions of one side. A bare name is tried as an arm, a model and then a version.
fn side(api: &mut dyn Api, name: &str, filter: &Filter) -> Result<Side> {
    let mut outcomes = api.outcomes(Some(name.strip_prefix("arm:").unwrap_or(name).to_owned()))?;
    outcomes.retain(|outcome| {
        filter.labels.get(SUITE_LABEL).is_none_or(|suite| outcome.suite.as_ref() == Some(suite))
            && Some(outcome.recorded_at) >= filter.since
            && filter.until.is_none_or(|until| outcome.recorded_at < until)
    });
    if !outcomes.is_empty() {
        let mut sessions = sessions_of(api, &outcomes)?;
        filter.narrow(&mut sessions);
        sessions.retain(|session| {
            (Filter { labels: Labels::new(), ..filter.clone() })
                .fits(&api.config().detection.cohort.cohort_of(session))
        });
        return Ok(Side { sessions, outcomes });
    }
    let all = api.sessions(filter.clone())?;
    let choose = |filter: Filter| {
        let mut sessions = all.clone();
        filter.narrow(&mut sessions);
        sessions
    };
    let of_model =
        |model: &str| choose(Filter { model: Some(model.to_owned()), ..Filter::default() });
    let of_label = |label| choose(Filter { labels: [label].into(), ..Filter::default() });
    let of_version = |version: &str| {
        all.iter()
            .filter(|session| session.agent_version.as_deref() == Some(version))
            .cloned()
            .collect::<Vec<_>>()
    };
    let of_period = |period: &str| {
        let (since, until) = period.split_once("..").ok_or("write it as FROM..TO")?;
        let edge = |text: &str, read: fn(&str) -> std::result::Result<Time, String>| {
            (!text.is_empty()).then(|| read(text)).transpose()
        };
        Ok::<_, String>(choose(Filter {
            since: edge(since, filter::since)?,
            until: edge(until, filter::until)?,
            ..Filter::default()
        }))
    };
    let sessions = match name.split_once([':', '=']) {
        Some(("model", model)) => Ok(of_model(model)),
        Some(("version", version)) => Ok(of_version(version)),
        Some(("label", label)) => filter::label(label).map(of_label),
        Some(("period", period)) => of_period(period),
        _ if name.contains("..") => of_period(name),
        _ => Ok([
            of_label((ARM_LABEL.to_owned(), name.to_owned())),
            of_model(name),
            of_version(name),
        ]
        .into_iter()
        .find(|found| !found.is_empty())
        .unwrap_or_default()),
    };
    let sessions = sessions.map_err(|cause| Error::Invalid(format!("`{name}`: {cause}")))?;
    let sessions: Vec<Session> = api
        .config()
        .detection
        .cohort
        .judged(&sessions.iter().collect::<Vec<_>>(), Time(i64::MAX))
        .into_iter()
        .cloned()
        .collect();
    if sessions.is_empty() {
        let arms: BTreeSet<String> = api.arms()?.into_iter().collect();
        let arms = if arms.is_empty() {
            "no outcome is recorded".to_owned()
        } else {
            format!("the arms are {}", list(arms))
        };
        return Err(Error::Invalid(format!(
            "nothing fits `{name}`; {arms}, and sessions are named as model:NAME, version:NAME, label:KEY=VALUE or FROM..TO"
        )));
    }
    Ok(Side { outcomes, sessions })
}

/// The sessions that these outcomes name, or that ran in their attempts, in the order in which they started.
pub(crate) fn sessions_of(api: &mut dyn Api, outcomes: &[Outcome]) -> Result<Vec<Session>> {
    let ids = outcomes.iter().filter_map(|outcome| outcome.session_id.clone()).collect();
    api.sessions_named(ids, outcomes.iter().filter_map(|it| it.run_id.clone()).collect())
}

fn arm(side: &Side, stages: &[String], stage: Option<&str>) -> Arm {
    let mut arm = Arm::of(&side.outcomes, stages, stage);
    let costs: Option<Vec<f64>> =
        side.sessions.iter().map(|session| session.readings.whole_value("cost_usd")).collect();
    arm.cost_usd =
        arm.cost_usd.or(costs.filter(|costs| !costs.is_empty()).map(|costs| costs.iter().sum()));
    arm.sessions = side.sessions.len();
    arm
}

/// What else the sides differ in, and so what else a difference could be due to.
fn differences(sides: &[Side; 2]) -> Vec<String> {
    let differ = |what: &str, of: fn(&Side) -> BTreeSet<String>| {
        let [base, candidate] = sides.each_ref().map(of);
        (base != candidate && !base.is_empty() && !candidate.is_empty()).then(|| {
            format!("The two also differ in {what}: {} against {}.", list(base), list(candidate))
        })
    };
    let all = [
        differ("commit", |side| {
            side.outcomes.iter().filter_map(|outcome| outcome.commit.clone()).collect()
        }),
        differ("agent", |side| {
            side.sessions.iter().map(|session| session.key.agent.clone()).collect()
        }),
        differ("project", |side| {
            side.sessions.iter().filter_map(|session| session.project.clone()).collect()
        }),
    ];
    all.into_iter().flatten().collect()
}

fn list(names: BTreeSet<String>) -> String {
    const MOST: usize = 6;
    let more = (names.len() > MOST).then(|| format!("and {} more", names.len() - MOST));
    names.into_iter().take(MOST).chain(more).collect::<Vec<_>>().join(", ")
}
