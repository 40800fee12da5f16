//! Assigns each score to the session that it judges, since an evaluator may have logged it under another session.

use driftgate_model::fact::{Fact, FactKind};
use driftgate_model::{Digest, SessionKey};
use foldhash::HashSet;

use crate::forks::Relative;

/// Moves into `facts` the scores of `related` sessions that judge this one, and removes those that judge one of
/// them.
pub fn claim(key: &SessionKey, facts: &mut Vec<Fact>, related: &[Relative<'_>]) {
    let own = Relative { key, facts };
    let given_up: HashSet<Digest> =
        related.iter().flat_map(|other| misplaced(own, *other)).map(|fact| fact.id).collect();
    let claimed: Vec<Fact> =
        related.iter().flat_map(|other| misplaced(*other, own)).cloned().collect();
    facts.retain(|fact| !given_up.contains(&fact.id));
    facts.extend(claimed);
}

/// The scores that are stored in the session `home` but judge the session `other`.
fn misplaced<'a>(home: Relative<'a>, other: Relative<'_>) -> Vec<&'a Fact> {
    let has_work = |session: Relative<'_>| {
        let is_work = |fact: &Fact| matches!(fact.kind, FactKind::Response(_) | FactKind::Call(_));
        session.facts.iter().any(is_work)
    };
    let holds = |session: Relative<'_>, id| {
        session.facts.iter().any(|fact| {
            matches!(&fact.kind, FactKind::Response(response) if response.response_id == Some(id))
        })
    };
    // Another service's scores are filed under that service, with the id of the session or trace.
    let trace = Digest::of(&home.key.id);
    let has_same_id = !has_work(home)
        && has_work(other)
        && (home.key.id == other.key.id || other.facts.iter().any(|fact| fact.id == trace));
    let judges_other = |fact: &&Fact| match &fact.kind {
        FactKind::Score(score) => {
            has_same_id || score.response.is_some_and(|id| holds(other, id) && !holds(home, id))
        }
        _ => false,
    };
    home.facts.iter().filter(judges_other).collect()
}
