//! Records how far each unit got through a review's stages, as outcomes that `compare` can show.

use driftgate_model::outcome::Outcome;

use super::findings::{Finding, Tier};
use super::sites::Decision;
use super::stages::Judged;
use super::units::Unit;

/// One outcome for each unit and stage. The units are the same whoever judges, so arms share their items.
pub(super) fn outcomes(arm: &str, subject: &str, units: &[Unit], judged: &Judged) -> Vec<Outcome> {
    let mut outcomes = Vec::new();
    let mut places = Vec::from_iter(units.iter().map(|unit| &unit.place));
    // Units that share their code, because it has many questions, count as one.
    places.sort();
    places.dedup();
    for place in places {
        let is_own = |unit: usize| units[unit].place == *place;
        let own =
            judged.findings.iter().filter(|it| it.claims.iter().any(|claim| is_own(claim.unit)));
        let own = Vec::from_iter(own);
        let any = |test: fn(&Finding) -> bool| own.iter().any(|finding| test(finding));
        let is_open = judged.failed_units.iter().any(|unit| is_own(*unit))
            || any(|it| it.decision == Decision::Undecided);
        for (stage, passed) in [
            ("found", !own.is_empty() || judged.refused.iter().any(|claim| is_own(claim.unit))),
            ("quoted", !own.is_empty()),
            ("ranked", any(|it| it.decision != Decision::Unranked)),
            ("upheld", any(|it| it.decision.is_upheld())),
            ("posted", any(|it| it.tier != Tier::Internal)),
        ] {
            outcomes.push(Outcome {
                arm: arm.to_owned(),
                repeat: "1".to_owned(),
                case: subject.to_owned(),
                item: Some(place.to_string()),
                stage: Some(stage.to_owned()),
                passed: (passed || !is_open).then_some(passed),
                cost_usd: judged.cost_usd,
                ..Outcome::default()
            });
        }
    }
    outcomes
}
