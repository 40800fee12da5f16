//! The decisions that SQLite and ClickHouse must make alike, as pure functions.

use std::collections::HashSet;

use driftgate_model::batch::{FileOffset, FileProgress, Lineage, Part, UserAttributes};
use driftgate_model::gate::GateState;
use driftgate_model::outcome::{ROLE_LABEL, TASK_LABEL};
use driftgate_model::{Digest, Labels, Session};

use crate::{Result, codec};

/// The most sessions that one lineage mark links as forks. A proxy may put the same id in every
/// session, and then only the newest sessions are likely to be real forks.
pub(crate) const MAX_FORKS_PER_MARK: u32 = 256;

/// Whether `child` may become a subagent of a session in the tree of `parent_root`.
///
/// Two sessions of one tree are never linked again, because that could close a circle. A session
/// that already has a parent keeps it, unless the source says that the session `moves`.
pub(crate) fn may_set_parent<Id: PartialEq>(
    child: &Id,
    child_root: &Id,
    parent_root: &Id,
    moves: bool,
) -> bool {
    let has_parent = child != child_root;
    child_root != parent_root && (moves || !has_parent)
}

/// A root's attributes once it has a new subagent, whose attributes only fill the root's gaps.
pub(crate) fn inherit_attributes(child: UserAttributes, root: &UserAttributes) -> UserAttributes {
    child.under(root)
}

/// A root's new gate state once it has a new subagent, or `None` if the state does not change.
///
/// A halted session must stay halted when it turns out to be a subagent, so the root takes over its
/// halt. A root that is already halted keeps its own reasons.
pub(crate) fn pass_halt_up(child: GateState, root: GateState) -> Option<GateState> {
    match (child.halt, &root.halt) {
        (Some(halt), None) => Some(GateState { halt: Some(halt), ..root }),
        _ => None,
    }
}

/// What a batch does to the stored offset of its file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum OffsetChange {
    /// The stored offset is not the one that the reader started from: another process got there
    /// first, or the batch was sent twice. The offset stays.
    Keep,
    /// The offset moves to where the reader stopped.
    Advance,
    /// The offset moves, and the file was rewritten. The file's earlier chunks are dropped if the
    /// batch repeats them, and are otherwise detached from the file so that no reread replaces them.
    Restart,
}

/// Decides whether a reader's progress replaces the `stored` offset.
pub(crate) fn offset_change(stored: Option<&FileOffset>, progress: &FileProgress) -> OffsetChange {
    if stored != progress.from.as_ref() {
        OffsetChange::Keep
    } else if progress.was_rewritten {
        OffsetChange::Restart
    } else {
        OffsetChange::Advance
    }
}

/// The ids of the facts that a rewritten file now holds for one session.
///
/// Some agents write a session's whole file again at every step. Without dropping the chunks that
/// the new file repeats, the store would keep every version of the file.
pub(crate) struct RewrittenFacts(HashSet<Digest>);

impl RewrittenFacts {
    pub fn of(part: &Part) -> Result<Self> {
        Ok(Self(codec::unpack(&codec::packed(part)?)?.iter().map(|fact| fact.id).collect()))
    }

    /// Whether every fact of a stored chunk is in the new file, so that the chunk can be dropped.
    pub fn repeats(&self, chunk: &[u8]) -> Result<bool> {
        Ok(codec::unpack(chunk)?.iter().all(|fact| self.0.contains(&fact.id)))
    }
}

/// The index keys of a lineage mark. Two sessions are forks if one `matches` what the other `stored`.
pub(crate) struct ForkKeys {
    pub stored: u64,
    pub matches: u64,
}

/// A shared mark matches itself. A held mark is stored with its lowest bit clear and a sought mark
/// with that bit set, so that holders match seekers but never other holders.
pub(crate) fn fork_keys(lineage: Lineage) -> ForkKeys {
    match lineage {
        Lineage::Shared(Digest(mark)) => ForkKeys { stored: mark, matches: mark },
        Lineage::Holding(Digest(mark)) => ForkKeys { stored: mark & !1, matches: mark | 1 },
        Lineage::Seeking(Digest(mark)) => ForkKeys { stored: mark | 1, matches: mark & !1 },
    }
}

/// The task and the lower-case role to remember for a session that has both labels.
///
/// Every pair is kept, because a new `role` label replaces the old one and would otherwise hide that
/// a task's builder also reviewed it.
pub(crate) fn task_and_role(labels: &Labels) -> Option<(&str, String)> {
    Some((labels.get(TASK_LABEL)?, labels.get(ROLE_LABEL)?.to_ascii_lowercase()))
}

/// Sorts sessions as the detectors see them, by start and then by key.
pub(crate) fn in_start_order(mut sessions: Vec<Session>) -> Vec<Session> {
    sessions.sort_by(|a, b| (a.started_at, &a.key).cmp(&(b.started_at, &b.key)));
    sessions
}

#[cfg(test)]
mod tests {
    use driftgate_model::fact::{Fact, FactKind};
    use driftgate_model::gate::Halt;
    use driftgate_model::{SessionKey, Time};

    use super::*;

    fn labels(pairs: &[(&str, &str)]) -> Labels {
        pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
    }

    #[test]
    fn a_parent_is_set_once_unless_the_child_moves_and_never_in_a_circle() {
        assert!(may_set_parent(&"child", &"child", &"root", false));
        assert!(!may_set_parent(&"child", &"old root", &"root", false));
        assert!(may_set_parent(&"child", &"old root", &"root", true));
        assert!(!may_set_parent(&"child", &"child", &"child", true));
    }

    #[test]
    fn a_subagent_only_fills_the_gaps_in_its_root_s_attributes() {
        let child = UserAttributes { project: Some("shop".into()), labels: labels(&[("k", "1")]) };
        let root = UserAttributes { project: None, labels: labels(&[("k", "2")]) };
        let merged = inherit_attributes(child, &root);
        assert_eq!(merged, UserAttributes { project: Some("shop".into()), ..root });
    }

    #[test]
    fn a_halt_passes_only_to_a_root_that_has_none() {
        let halt = Some(Halt { way_out: None, reasons: Vec::new(), is_for_loop: false });
        let running = || GateState { revision: 3, memory: vec![1], ..GateState::default() };
        let halted = || GateState { halt: halt.clone(), ..GateState::default() };
        assert_eq!(pass_halt_up(halted(), halted()), None);
        assert_eq!(pass_halt_up(running(), running()), None);
        assert_eq!(pass_halt_up(halted(), running()), Some(GateState { halt, ..running() }));
    }

    #[test]
    fn an_offset_moves_only_from_where_the_reader_started() {
        let change = |stored: Option<u8>, from: Option<u8>, was_rewritten| {
            let [stored, from] = [stored, from].map(|at| at.map(|at| FileOffset(vec![at])));
            let progress =
                FileProgress { path: "log".into(), from, to: FileOffset(vec![9]), was_rewritten };
            offset_change(stored.as_ref(), &progress)
        };
        assert_eq!(change(None, None, false), OffsetChange::Advance);
        assert_eq!(change(Some(1), Some(1), true), OffsetChange::Restart);
        assert_eq!(change(Some(9), Some(1), true), OffsetChange::Keep);
        assert_eq!(change(None, Some(1), false), OffsetChange::Keep);
    }

    #[test]
    fn a_chunk_is_repeated_only_if_all_of_its_facts_are() {
        let fact = |id| Fact {
            id: Digest(id),
            time: Time(1),
            seq: 1,
            thread: None,
            node: None,
            echo: false,
            kind: FactKind::Prompt,
            inside: None,
        };
        let part = Part { facts: vec![fact(1), fact(2)], ..Part::new(SessionKey::new("pi", "a")) };
        let rewritten = RewrittenFacts::of(&part).unwrap();
        assert!(rewritten.repeats(&codec::pack(&[fact(2)]).unwrap()).unwrap());
        assert!(!rewritten.repeats(&codec::pack(&[fact(2), fact(3)]).unwrap()).unwrap());
    }

    #[test]
    fn holders_match_seekers_but_not_each_other() {
        for mark in [Digest(4), Digest(5)] {
            let finds = |one, other| fork_keys(one).matches == fork_keys(other).stored;
            let (held, sought) = (Lineage::Holding(mark), Lineage::Seeking(mark));
            assert!(finds(Lineage::Shared(mark), Lineage::Shared(mark)));
            assert!(finds(held, sought) && finds(sought, held));
            assert!(!finds(held, held) && !finds(sought, sought));
        }
    }

    #[test]
    fn a_role_needs_a_task_and_is_lower_case() {
        let both = labels(&[("task", "T"), ("role", "Reviewer")]);
        assert_eq!(task_and_role(&both), Some(("T", "reviewer".to_owned())));
        assert_eq!(task_and_role(&labels(&[("role", "builder")])), None);
    }
}
