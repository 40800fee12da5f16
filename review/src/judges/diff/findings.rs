//! The last stage: decided claims are merged into findings, and code gives each its tier.

use driftgate_config::Review;
use driftgate_model::ledger::Ruling;
use serde::Serialize;

use super::claims::Claim;
use super::sites::{Decided, Decision};
use crate::questions::{Family, Place};

/// One possible defect, with every claim that is about it.
#[derive(Debug, Serialize)]
pub struct Finding {
    /// Its id in the ledger. Null if it has never been posted.
    pub id: Option<String>,
    /// Who sees it.
    pub tier: Tier,
    /// The family of its leading claim, which is its rule in the ledger.
    pub family: Family,
    /// Where it is.
    #[serde(flatten)]
    pub place: Place,
    /// The line at that place, with any secret masked.
    pub quote: String,
    /// Its leading claim.
    pub message: String,
    /// The gravest decision on any of its claims.
    pub decision: Decision,
    /// The deciding judge's reason, or why there is no decision.
    pub reason: String,
    /// The ruling on it, if there is one.
    pub ruling: Option<Ruling>,
    /// Its claims, the leading one first.
    pub claims: Vec<Claim>,
    /// Its share of what its calls cost.
    #[serde(skip)]
    pub(super) cost_usd: Option<f64>,
}

/// Who sees a finding.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tier {
    /// It is posted on its line.
    Inline,
    /// It is posted in the summary.
    Summary,
    /// It is only in the JSON and the CSV.
    Internal,
}

impl Finding {
    /// Whether it fails the build.
    pub fn blocks(&self) -> bool {
        self.decision == Decision::Defect && self.ruling != Some(Ruling::Wrong)
    }
}

/// Merges one site's claims that the judge takes for the same defect, or that repeat each other.
/// A merge can only raise a claim's decision, as the gravest claim leads.
pub(super) fn merge(
    claims: Vec<Claim>,
    decisions: Vec<Decided>,
    cost_usd: Option<f64>,
) -> Vec<Finding> {
    let mut groups = Vec::from_iter(0..claims.len());
    for (at, (claim, decided)) in claims.iter().zip(&decisions).enumerate() {
        let twin = claims.iter().position(|it| it.repeats(claim));
        for other in twin.into_iter().chain(decided.same_as) {
            let (from, to) = (groups[at], groups[other]);
            groups.iter_mut().filter(|group| **group == from).for_each(|group| *group = to);
        }
    }
    let count = claims.len() as f64;
    let mut all = Vec::from_iter(groups.into_iter().zip(decisions).zip(claims));
    all.sort_by_key(|((group, decided), _)| (*group, decided.decision));
    let finding = |same: &[((usize, Decided), Claim)]| {
        let ((_, decided), lead) = &same[0];
        Finding {
            id: None,
            tier: Tier::Internal,
            family: lead.family,
            place: lead.place.clone(),
            quote: lead.quote.clone().unwrap_or_default(),
            message: lead.claim.clone(),
            decision: decided.decision,
            reason: decided.reason.clone(),
            ruling: None,
            claims: same.iter().map(|(_, claim)| claim.clone()).collect(),
            cost_usd: cost_usd.map(|cost| cost * same.len() as f64 / count),
        }
    };
    all.chunk_by(|a, b| a.0.0 == b.0.0).map(finding).collect()
}

/// Gives out the tiers, the gravest findings first and else in the order of their sites. One that is ruled
/// wrong takes up no room.
pub(super) fn apply_caps(findings: &mut [Finding], caps: &Review) {
    findings.sort_by_key(|finding| finding.decision);
    let (mut inline, mut summary) = (0, 0);
    for finding in
        findings.iter_mut().filter(|it| it.decision.is_upheld() && it.ruling != Some(Ruling::Wrong))
    {
        if finding.decision == Decision::Defect && inline < caps.max_inline {
            finding.tier = Tier::Inline;
            inline += 1;
        } else if summary < caps.max_summary {
            finding.tier = Tier::Summary;
            summary += 1;
        }
    }
    findings.sort_by_key(|finding| finding.tier);
}
