//! Decides which of several sessions owns the history that they share.

use driftgate_model::fact::{Fact, FactKind};
use driftgate_model::{Digest, SessionKey, Time};
use foldhash::{HashMap, HashSet};

/// A session with its merged facts.
#[derive(Debug, Clone, Copy)]
pub struct Relative<'a> {
    pub key: &'a SessionKey,
    pub facts: &'a [Fact],
}

/// The ids of the facts that `session` only repeats from one of its `kin`.
///
/// While the original is not in the store the copy keeps them, so that they still count once.
pub fn inherited(session: Relative<'_>, kin: &[Relative<'_>]) -> HashSet<Digest> {
    if kin.is_empty() {
        return HashSet::default();
    }
    let own_rank = seniority(session);
    let elders = kin.iter().filter(|relative| seniority(**relative) < own_rank);
    if session
        .facts
        .iter()
        .all(|fact| !matches!(&fact.kind, FactKind::Context(context) if context.dialect.is_none()))
    {
        return if own_rank.0 { repeated_spans(session, elders) } else { HashSet::default() };
    }
    let theirs: HashSet<Digest> =
        elders.flat_map(|elder| elder.facts).map(|fact| fact.id).collect();

    // A copy may give prompts new ids. Whatever precedes a shared response was copied with it.
    let mut copied_until: HashMap<Option<&str>, usize> = HashMap::default();
    for (index, fact) in session.facts.iter().enumerate() {
        if matches!(fact.kind, FactKind::Response(_)) && theirs.contains(&fact.id) {
            copied_until.insert(fact.thread.as_deref(), index);
        }
    }
    let is_copied = |index: usize, fact: &Fact| match fact.kind {
        FactKind::Context(_) => false,
        _ => {
            theirs.contains(&fact.id)
                || copied_until.get(&fact.thread.as_deref()).is_some_and(|end| index < *end)
        }
    };
    let copied = session.facts.iter().enumerate().filter(|(index, fact)| is_copied(*index, fact));
    copied.map(|(_, fact)| fact.id).collect()
}

/// What a span that is alone in its trace repeats. The time must fit too, as proxies use ids again.
fn repeated_spans<'a>(
    lone: Relative<'_>,
    elders: impl Iterator<Item = &'a Relative<'a>>,
) -> HashSet<Digest> {
    const NEAR_MS: u64 = 60_000;
    let is_repeated = |theirs: &&Fact| {
        lone.facts
            .iter()
            .any(|own| own.id == theirs.id && own.time.0.abs_diff(theirs.time.0) < NEAR_MS)
    };
    elders.flat_map(|elder| elder.facts).filter(is_repeated).map(|fact| fact.id).collect()
}

/// A total order, so that shared history has exactly one owner whatever was read first.
///
/// Where the logs do not say which is the fork, the original is the one that went on first.
fn seniority(session: Relative<'_>) -> (bool, Option<Time>, Vec<Time>, &SessionKey) {
    let main = || session.facts.iter().filter(|fact| fact.thread.is_none());
    let opening = main().find_map(|fact| match &fact.kind {
        FactKind::Context(context) => Some((context.forked, fact.time)),
        _ => None,
    });
    let responses =
        main().filter(|fact| matches!(fact.kind, FactKind::Response(_))).map(|fact| fact.time);
    let forked = opening.is_some_and(|(forked, _)| forked);
    (forked, opening.map(|(_, time)| time), responses.collect(), session.key)
}
