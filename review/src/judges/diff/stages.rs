//! Takes units through the judges: claims on each unit, and then a decision on each top site.

use driftgate_api::{Api, Error, Result};
use driftgate_config::{Config, Judge};
use driftgate_model::ledger;
use serde::Serialize;

use super::claims::{self, Claim, Found};
use super::findings::{self, Finding};
use super::sites::{self, Decision, Site};
use super::units::Unit;
use crate::judges::call::{Call, identity};
use crate::judges::caller::{Caller, Reply, total};
use crate::questions::{self, Place};

/// The share of the budget that may be spent before the sites are decided.
pub(crate) const SHARE_BEFORE_DECIDING: f64 = 0.75;

/// A call that gave no answer.
#[derive(Debug, Serialize)]
pub struct Failure {
    /// `find` for a unit, and `decide` for a site.
    pub stage: &'static str,
    /// The judge's name.
    pub judge: String,
    /// Where the unit or the site begins.
    #[serde(flatten)]
    pub place: Place,
    /// What went wrong.
    pub message: String,
}

/// What the judges made of some units. Each claim is in one finding, or is refused.
#[derive(Default)]
pub(crate) struct Judged {
    pub findings: Vec<Finding>,
    pub refused: Vec<Claim>,
    pub failures: Vec<Failure>,
    /// The judges that gave a probability for every unit, and so take no part.
    pub abstained: Vec<String>,
    /// The judge that decided the sites. `None` if none takes part.
    pub decider: Option<String>,
    /// The indexes of the units that a judge failed on.
    pub failed_units: Vec<usize>,
    /// What the answers cost when they were given, which for cached ones was earlier.
    pub cost_usd: Option<f64>,
}

/// The fingerprint of the questions' and the briefs' wording, and of the judges.
pub(crate) fn rubric(config: &Config) -> String {
    let wording = [questions::VERSION, claims::BRIEF, sites::BRIEF, &config.review.guidance];
    let judges = config.judges.iter().flat_map(identity).chain(config.review.decider.clone());
    ledger::rubric(wording.map(str::to_owned).into_iter().chain(judges))
}

/// The judge that `review.decider` names.
pub(crate) fn named_decider(config: &Config) -> Result<Option<&Judge>> {
    let find = |name: &String| {
        let judge = config.judges.iter().find(|judge| judge.name == *name);
        judge.ok_or_else(|| {
            Error::Invalid(format!("review.decider is `{name}`, but no judge has that name"))
        })
    };
    config.review.decider.as_ref().map(find).transpose()
}

/// A site with a claim that `is_dismissed` does not count toward the top sites, so that the next one gets its turn.
pub(crate) fn run(
    api: &mut dyn Api,
    caller: &mut Caller,
    units: &[Unit],
    is_dismissed: impl Fn(&Claim) -> bool,
) -> Result<Judged> {
    let config = api.config().clone();
    let decider = named_decider(&config)?;
    let is_finder =
        |judge: &&Judge| config.judges.len() == 1 || decider.is_none_or(|it| it.name != judge.name);
    let finders = Vec::from_iter(config.judges.iter().filter(is_finder));
    let mut judged = Judged::default();
    let (claims, claim_costs) = judged.find(api, caller, &finders, units)?;
    // A repository's judges come after the user's own, so they never decide unless there is no other.
    let first = finders.iter().copied().find(|judge| !judged.abstained.contains(&judge.name));
    if let Some(decider) = first.and(decider.or(first)) {
        judged.decider = Some(decider.name.clone());
        let mut sites = sites::cluster(claims);
        let mut counted =
            sites.iter().enumerate().filter(|(_, site)| !site.claims.iter().any(&is_dismissed));
        let top = counted.nth(config.review.max_sites.get()).map_or(sites.len(), |(at, _)| at);
        let rest = sites.split_off(top);
        judged.decide(api, caller, decider, units, sites, &claim_costs)?;
        for site in rest {
            let unranked = site.all(Decision::Unranked, "");
            judged.findings.extend(findings::merge(site.claims, unranked.0, None));
        }
    }
    Ok(judged)
}

fn with_guidance(brief: &str, config: &Config) -> String {
    match config.review.guidance.trim() {
        "" => brief.to_owned(),
        guidance => format!("{brief}\n\nGuidance: {guidance}"),
    }
}

impl Judged {
    /// Returns the claims whose quotes exist, and for each unit what one of its claims cost.
    fn find(
        &mut self,
        api: &mut dyn Api,
        caller: &mut Caller,
        judges: &[&Judge],
        units: &[Unit],
    ) -> Result<(Vec<Claim>, Vec<Option<f64>>)> {
        let brief = &with_guidance(claims::BRIEF, api.config());
        let texts = Vec::from_iter(units.iter().map(Unit::text));
        let calls = texts.iter().flat_map(|material| {
            judges.iter().map(move |judge| Call { judge, name: "review:find", brief, material })
        });
        let calls = Vec::from_iter(calls);
        let parse = |at: usize, text: &str| Found::parse(&units[at / judges.len()], text);
        let replies = caller.ask(api, &calls, SHARE_BEFORE_DECIDING, parse)?;
        for (at, judge) in judges.iter().enumerate().filter(|_| !units.is_empty()) {
            let mut own = replies.iter().skip(at).step_by(judges.len());
            self.abstained.extend(
                own.all(|it| matches!(it.answer, Ok(Found::Probability)))
                    .then(|| judge.name.clone()),
            );
        }
        let mut costs = Vec::from_iter(
            replies.chunks(judges.len()).map(|own| total(own.iter().map(|it| it.cost_usd))),
        );
        self.cost_usd = total(costs.iter().copied());

        let mut claims = Vec::new();
        for (at, (call, Reply { answer, .. })) in calls.iter().zip(replies).enumerate() {
            let (judge, index) = (&call.judge.name, at / judges.len());
            let cause = match answer {
                Ok(Found::Claims(said)) => {
                    claims.extend(
                        said.into_iter().map(|said| said.claim(judge, &units[index], index)),
                    );
                    continue;
                }
                Ok(Found::Probability) if self.abstained.contains(judge) => continue,
                Ok(Found::Probability) => {
                    "answered with a probability, and no list of claims".to_owned()
                }
                Err(cause) => cause,
            };
            self.failed_units.push(index);
            self.fail("find", judge, &units[index].place, &cause);
        }
        self.refused.extend(claims.extract_if(.., |claim| claim.quote.is_none()));
        for (unit, cost) in costs.iter_mut().enumerate() {
            *cost = cost.map(|cost| {
                cost / claims.iter().filter(|it| it.unit == unit).count().max(1) as f64
            });
        }
        Ok((claims, costs))
    }

    fn decide(
        &mut self,
        api: &mut dyn Api,
        caller: &mut Caller,
        judge: &Judge,
        units: &[Unit],
        sites: Vec<Site>,
        claim_costs: &[Option<f64>],
    ) -> Result<()> {
        let brief = &with_guidance(sites::BRIEF, api.config());
        let texts = Vec::from_iter(sites.iter().map(|site| site.text(units)));
        let calls = Vec::from_iter(texts.iter().map(|material| Call {
            judge,
            name: "review:decide",
            brief,
            material,
        }));
        let replies = caller.ask(api, &calls, 1.0, |at, text| sites[at].parse(text))?;
        for (site, Reply { answer, cost_usd, .. }) in sites.into_iter().zip(replies) {
            let decisions = answer.unwrap_or_else(|cause| site.all(Decision::Undecided, &cause));
            if let Some(open) = decisions.0.iter().find(|it| it.decision == Decision::Undecided) {
                self.fail("decide", &judge.name, &site.claims[0].place, &open.reason);
            }
            self.cost_usd = total([self.cost_usd, cost_usd]);
            let own_cost =
                total(site.claims.iter().map(|claim| claim_costs[claim.unit]).chain([cost_usd]));
            self.findings.extend(findings::merge(site.claims, decisions.0, own_cost));
        }
        Ok(())
    }

    fn fail(&mut self, stage: &'static str, judge: &str, place: &Place, cause: &str) {
        self.failures.push(Failure {
            stage,
            judge: judge.to_owned(),
            place: place.clone(),
            message: format!("it {cause}"),
        });
    }
}
