//! Compares a candidate with its base.

mod sides;

use std::collections::{BTreeMap, BTreeSet, HashSet};

use driftgate_api::{Api, Error, Filter, Result};
use driftgate_detectors::compare::{
    self, Arm, CaseChange, Interval, MetricChange, Movement, Verdict,
};
use driftgate_model::finding::Contributor;
use serde::Serialize;

pub use self::sides::IMPORTED;
use self::sides::{Side, Sides, list};
use crate::suite::Progress;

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
    /// The suite that the outcomes are from. Null for imported outcomes and ordinary sessions.
    pub suite: Option<String>,
    /// How the suite's tasks differ between the two. While they do, the verdict is never `keep`.
    pub changed: Vec<String>,
    /// Set if the arms were run in turn. The verdict and the interval are then the sequential test's.
    pub sequential: Option<Progress>,
    /// Each case's rate in both arms, worst first.
    pub by_case: Vec<CaseChange>,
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

/// Compares a candidate with its base. Fails if a name matches nothing, or if the two sides overlap.
pub fn compare(api: &mut dyn Api, request: &CompareRequest) -> Result<Comparison> {
    let CompareRequest { names, filter, .. } = request;
    let Sides { both: sides, suite, changed, sequential, mut warnings } =
        Sides::find(api, names, filter)?;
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
    let arms = sides.each_ref().map(|side| match &sequential {
        Some(progress) => paired_arm(side, progress),
        None => arm(side, &stages, stage.as_deref()),
    });
    let mut metrics = compare::metric_changes(
        [&sides[0].sessions, &sides[1].sessions],
        &api.config().detection,
        0.05,
    );
    let contrast = compare::contrast(&arms[0], &arms[1], request.seed);
    let are_arms = sides.iter().all(|side| side.is_arm);

    warnings.extend(differences(&sides));
    let mut verdict = match &contrast {
        Some(contrast) => {
            if arms.iter().any(|arm| arm.items != contrast.shared_items) {
                warnings.push(format!("The arms differ in their task set: they have {} and {} graded items. The difference is over the {} that both have.", arms[0].items, arms[1].items, contrast.shared_items));
            }
            warnings.extend((contrast.shared_cases < FEW_CASES).then(|| format!("With fewer than {FEW_CASES} cases the interval is rough, and says little of other tasks.")));
            // Leave out the `pass` metric, as the contrast already reports the pass rate with its own interval.
            metrics.retain(|change| change.metric != "pass");
            warnings.extend(worse_metrics(&metrics));
            sequential.as_ref().map_or(contrast.verdict, Progress::verdict)
        }
        None if are_arms => {
            let empty = names.iter().zip(&arms).filter(|(_, arm)| arm.items == 0);
            warnings.push(match empty.max_by_key(|(_, arm)| arm.ungraded.len()) {
                Some((name, _)) => format!("No outcome of `{name}` is both graded and comparable."),
                None => "The arms differ in their task set: no item is graded in both.".to_owned(),
            });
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
    let by_case = compare::by_case(&arms[0], &arms[1]);
    let doubts = [change_of_suite(&changed), never_graded(&by_case, &sides[1])];
    for doubt in doubts.into_iter().flatten() {
        warnings.push(doubt);
        if verdict == Verdict::Keep {
            verdict = Verdict::Indistinguishable;
        }
    }
    let [before, after] =
        sides.each_ref().map(|side| side.sessions.iter().map(|it| it.key.clone()).collect());
    let moved = metrics.iter().filter(|change| change.movement != Movement::Unclear);
    let explanation =
        api.explain_move(before, after, moved.map(|it| it.metric.to_owned()).collect())?;
    let contrast = contrast.as_ref();
    let mut comparison = Comparison {
        verdict,
        band_verdict: contrast.map(|it| it.band_verdict).or(are_arms.then_some(verdict)),
        base: names[0].clone(),
        candidate: names[1].clone(),
        suite,
        changed,
        sequential,
        by_case,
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
    };
    // A sequential test stops on its results, so figures that assume a fixed number of repeats are replaced or dropped.
    if let Some(Progress { pairs, .. }) = &comparison.sequential {
        comparison.difference = pairs.rates().map(|[base, candidate]| candidate - base);
        comparison.interval = pairs.rates().map(|_| pairs.interval());
        comparison.band_verdict = None;
        comparison.p_value = None;
        for (arm, side) in names.iter().zip(&sides) {
            let repeats: HashSet<_> = side.outcomes.iter().map(|it| &it.repeat).collect();
            comparison.arms.entry(arm.clone()).and_modify(|arm| {
                (arm.band, arm.extremes, arm.repeats) = (None, None, repeats.len());
            });
        }
    }
    Ok(comparison)
}

fn change_of_suite(changed: &[String]) -> Option<String> {
    (!changed.is_empty()).then(|| format!(
        "The candidate ran the suite with {}. It cannot be kept until the base has run that too, or a person accepts it.",
        changed.join("; ")
    ))
}

/// Names the cases that the base passes, and that the candidate attempted without ever getting a grade.
fn never_graded(by_case: &[CaseChange], candidate: &Side) -> Option<String> {
    let attempted: HashSet<&String> = candidate.outcomes.iter().map(|it| &it.case).collect();
    let is_lost = |it: &&CaseChange| {
        it.base > Some(0.0) && it.candidate.is_none() && attempted.contains(&it.case)
    };
    let cases: BTreeSet<String> =
        by_case.iter().filter(is_lost).map(|it| it.case.clone()).collect();
    (!cases.is_empty()).then(|| {
        format!(
            "The candidate has no grade for {}, which the base passes, so it cannot be kept.",
            list(&cases)
        )
    })
}

fn worse_metrics(metrics: &[MetricChange]) -> Option<String> {
    let worse = metrics.iter().filter(|change| change.movement == Movement::Worse);
    let names: BTreeSet<String> = worse.map(|change| change.metric.to_owned()).collect();
    (!names.is_empty()).then(|| {
        format!("The verdict is on the rate alone. The candidate is worse in {}.", list(&names))
    })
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

/// An arm's figures over the pairs that the sequential test counted. The last repeat may be
/// incomplete, so all repeats are pooled into one.
fn paired_arm(side: &Side, progress: &Progress) -> Arm {
    let counted: HashSet<_> = progress.counted.iter().collect();
    let mut outcomes = side.outcomes.clone();
    outcomes.retain(|outcome| counted.contains(&outcome.key()));
    outcomes.iter_mut().for_each(|outcome| outcome.repeat.clear());
    let Arm { cost_usd, sessions, ungraded, .. } = arm(side, &[], None);
    let mut arm = Arm::of(&outcomes, &[], None);
    arm.cost_usd = cost_usd;
    arm.sessions = sessions;
    arm.ungraded = ungraded;
    arm
}

/// Warnings for each other way in which the sides differ (commit, agent, project), as it could explain the result.
fn differences(sides: &[Side; 2]) -> Vec<String> {
    let differ = |what: &str, of: fn(&Side) -> BTreeSet<String>| {
        let [base, candidate] = sides.each_ref().map(of);
        (base != candidate && !base.is_empty() && !candidate.is_empty()).then(|| {
            format!("The two also differ in {what}: {} against {}.", list(&base), list(&candidate))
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
