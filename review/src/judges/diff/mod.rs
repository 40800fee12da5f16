//! Reviews a diff by its minted questions.
//!
//! The diff is cut into `units`. Cheap judges over-produce `claims` on each, code clusters those into `sites`,
//! a fresh judge decides the top ones, and code caps the `findings` that a person sees.

mod claims;
mod findings;
mod funnel;
mod sites;
pub(super) mod stages;
mod units;

use std::collections::BTreeMap;

use driftgate_api::{Api, Filter, Result};
use driftgate_model::Digest;
use driftgate_model::finding::Severity;
use driftgate_model::ledger::{Entry, Ruling};
use serde::{Deserialize, Serialize};

pub use self::claims::Claim;
pub use self::findings::{Finding, Tier};
pub use self::sites::Decision;
pub use self::stages::Failure;
use self::units::Unit;
use super::caller::Caller;
use super::shown::Shown;
use crate::change::Change;
use crate::questions::{Code, Place, QuestionSet};

/// The questions that were minted from a diff, and what the judges made of them.
#[derive(Debug, Serialize)]
pub struct Review {
    /// The fingerprint of the wording and the judges.
    pub rubric: String,
    /// The arm under which its stages are recorded. Null if no judge took part.
    pub arm: Option<String>,
    /// The questions, and what was left out.
    #[serde(flatten)]
    pub minted: QuestionSet,
    /// How many units the diff was cut into.
    pub units: usize,
    /// The posted findings first. Every claim whose quote exists is in exactly one.
    pub findings: Vec<Finding>,
    /// The claims whose quotes are not in the code.
    pub refused: Vec<Claim>,
    /// The ids of the defects that an earlier look at this diff posted and this one did not. They stand
    /// until they are ruled wrong.
    pub earlier: Vec<String>,
    /// The calls that gave no answer.
    pub failures: Vec<Failure>,
    /// The judges that answer only with a probability, and so only packs.
    pub abstained: Vec<String>,
}

impl Review {
    pub(super) fn is_flagged(&self) -> bool {
        !self.earlier.is_empty() || self.findings.iter().any(Finding::blocks)
    }
}

/// What a replay needs of a posted finding.
#[derive(Serialize, Deserialize)]
pub(super) struct SiteShown {
    pub place: Place,
    pub units: Vec<Unit>,
}

/// What a review goes by, besides the change.
pub(super) struct Setting<'a> {
    pub arm: Option<&'a str>,
    pub subject: &'a str,
    pub shown: Option<&'a Shown>,
    /// Makes the ledger's entry for a rule and a rubric.
    pub entry: &'a dyn Fn(&str, &str) -> Entry,
}

pub(super) fn review(
    api: &mut dyn Api,
    caller: &mut Caller,
    change: &Change,
    (minted, code): (QuestionSet, Code),
    setting: &Setting<'_>,
) -> Result<Review> {
    let rubric = stages::rubric(api.config());
    // A site is shown as two units and its claims.
    let max_bytes =
        api.config().judges.iter().map(|it| it.max_bytes / 3).fold(units::MAX_BYTES, usize::min);
    let units = units::cut(change, &code, &minted.questions, max_bytes);

    let ledger = api.ledger(Filter::default())?;
    let known =
        ledger.iter().filter(|it| it.entry.subject == setting.subject && it.entry.rubric == rubric);
    let mut known = BTreeMap::from_iter(known.map(|item| (item.entry.id.clone(), item)));
    let id_of = |claim: &Claim| {
        let id =
            Digest::of(setting.subject).and(&rubric).and(claim.place.to_string()).and(&claim.claim);
        format!("{:.12}", id.to_string())
    };
    let is_dismissed = |claim: &Claim| {
        known.get(&id_of(claim)).is_some_and(|it| it.ruling() == Some(Ruling::Wrong))
    };
    let mut judged = stages::run(api, caller, &units, is_dismissed)?;
    for finding in &mut judged.findings {
        let item = known.get(&id_of(&finding.claims[0]));
        (finding.id, finding.ruling) =
            (item.map(|it| it.entry.id.clone()), item.and_then(|it| it.ruling()));
    }
    findings::apply_caps(&mut judged.findings, &api.config().review);

    let mut entries = Vec::new();
    for finding in judged.findings.iter_mut().filter(|finding| finding.tier != Tier::Internal) {
        let id = id_of(&finding.claims[0]);
        known.remove(&id);
        if let Some(shown) = setting.shown {
            let own = units
                .iter()
                .enumerate()
                .filter(|(at, _)| finding.claims.iter().any(|it| it.unit == *at));
            let units = own.map(|(_, unit)| unit.clone()).collect();
            shown.keep(&id, &SiteShown { place: finding.place.clone(), units });
        }
        entries.push(Entry {
            id: id.clone(),
            judge: judged.decider.clone(),
            severity: if finding.decision == Decision::Defect {
                Severity::Block
            } else {
                Severity::Warn
            },
            message: format!("{}: {}", finding.place, finding.message),
            cost_usd: finding.cost_usd,
            sessions: minted.builders.clone(),
            ..(setting.entry)(&finding.family.to_string(), &rubric)
        });
        finding.id = Some(id);
    }
    api.raise(entries)?;
    known.retain(|_, item| {
        item.entry.severity == Severity::Block && item.ruling() != Some(Ruling::Wrong)
    });

    let arm = setting.arm.map_or(format!("review-{rubric}"), str::to_owned);
    let arm = (judged.decider.is_some() && !units.is_empty()).then_some(arm);
    if let Some(arm) = &arm {
        let outcomes = funnel::outcomes(arm, setting.subject, &units, &judged);
        api.record_outcomes(outcomes.into_iter().map(|it| (String::new(), it)).collect(), true)?;
    }
    let stages::Judged { findings, refused, failures, abstained, .. } = judged;
    let earlier = known.into_keys().collect();
    Ok(Review {
        rubric,
        arm,
        minted,
        units: units.len(),
        findings,
        refused,
        earlier,
        failures,
        abstained,
    })
}
