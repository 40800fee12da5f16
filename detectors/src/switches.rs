//! Tracks recent changes of model, effort, agent version and instructions, even if users switch one at a time.

use driftgate_model::finding::{Cause, CauseKind};
use serde::{Deserialize, Serialize};

use crate::causes::{KINDS, Setup};
use crate::series::MAX_RECENT_POINTS;

/// A setting's value is new if fewer than one in this many of the earlier sessions had it.
const RARE_ONE_IN: usize = 5;
/// A value that used to be common counts as new again after this many sessions in a row without it.
const MIN_ABSENCE: usize = 12;
/// How many earlier sessions are examined to decide whether a value is new.
const LOOKBACK: usize = 50;
/// The fewest sessions on a new value that make it more than a one-off.
const MIN_SESSIONS: usize = 3;

/// A setting that took a new value.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Switch {
    /// The setting's index in [`KINDS`].
    setting: usize,
    from: String,
    to: String,
    /// The values that were in use before. A user who moves on to yet another value still counts as
    /// switched, since a later version may keep the fault of an earlier one.
    old: Vec<String>,
    /// The indices of the sessions on a new value. The first is where the switch began.
    pub sessions: Vec<usize>,
    /// For a return to a formerly common value, the index just after that value was last used. Otherwise 0.
    pub old_since: usize,
    /// The users who have moved to a new value.
    movers: Vec<Option<String>>,
    /// How many sessions those users have since run on an old value.
    relapses: usize,
}

impl Switch {
    pub fn first(&self) -> usize {
        self.sessions[0]
    }

    /// Whether enough sessions are on the new value, and those who moved have mostly stayed.
    pub fn has_held(&self) -> bool {
        self.sessions.len() >= MIN_SESSIONS.max(self.relapses)
    }

    fn is_abandoned(&self) -> bool {
        self.relapses > self.sessions.len() + 2
    }

    /// Whether the switch is of the model or its effort, which are changed seldom and on purpose.
    pub fn is_of_model(&self) -> bool {
        matches!(KINDS[self.setting], CauseKind::Model | CauseKind::Effort)
    }

    /// This switch as the `Cause` of a change that began at the same session.
    pub fn cause(&self) -> Cause {
        Cause {
            kind: KINDS[self.setting],
            key: None,
            from: self.from.clone(),
            to: self.to.clone(),
            sessions_from_onset: 0,
            confounded: false,
        }
    }

    fn follow(&mut self, index: usize, setup: &Setup) {
        let Some(value) = setup.value(self.setting) else { return };
        let has_moved = self.movers.iter().any(|mover| mover.as_ref() == setup.user());
        if self.old.iter().any(|old| old == value) {
            self.relapses += usize::from(has_moved);
        } else if value == self.to || has_moved {
            self.sessions.push(index);
            if !has_moved {
                self.movers.push(setup.user().cloned());
            }
        }
    }
}

/// The switches of the last [`MAX_RECENT_POINTS`] sessions, oldest first.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub(crate) struct Switches(Vec<Switch>);

impl Switches {
    /// Takes in the session at `index`. `earlier` are the sessions before it, oldest first.
    pub fn push(&mut self, index: usize, setup: &Setup, earlier: &[Setup]) {
        self.0.retain(|switch| index - switch.first() < MAX_RECENT_POINTS);
        for switch in self.0.iter_mut().filter(|switch| !switch.is_abandoned()) {
            switch.follow(index, setup);
        }
        let earlier = &earlier[earlier.len().saturating_sub(LOOKBACK)..];
        for setting in 0..KINDS.len() {
            let begun = self.begin(setting, index, setup, earlier);
            self.0.extend(begun);
        }
    }

    pub fn held(&self) -> impl Iterator<Item = &Switch> {
        self.0.iter().filter(|switch| switch.has_held())
    }

    /// How many switches of the same setting have been tested, up to and including this one.
    pub fn tests_up_to(&self, switch: &Switch) -> usize {
        let is_rival = |it: &&Switch| it.setting == switch.setting && it.first() <= switch.first();
        self.held().filter(is_rival).count()
    }

    fn begin(
        &self,
        setting: usize,
        index: usize,
        setup: &Setup,
        earlier: &[Setup],
    ) -> Option<Switch> {
        let to = setup.value(setting)?;
        let known = || earlier.iter().filter_map(|setup| setup.value(setting));
        let rivals = || self.0.iter().filter(|switch| switch.setting == setting);
        let count = |value: &str| known().filter(|other| *other == value).count();
        let is_rare = RARE_ONE_IN * count(to) < known().count();
        let absence = earlier.iter().rev().take_while(|it| it.value(setting) != Some(to)).count();
        if known().next_back()? == to
            || !(is_rare || absence >= MIN_ABSENCE)
            || (is_rare && rivals().any(|switch| switch.to == to && !switch.is_abandoned()))
        {
            return None;
        }
        let mut old: Vec<String> = known().filter(|it| *it != to).map(str::to_owned).collect();
        old.sort_unstable();
        old.dedup();
        let own = earlier.iter().rev().filter(|other| other.user() == setup.user());
        let mut from = own.filter_map(|other| other.value(setting)).chain(known().rev());
        Some(Switch {
            setting,
            from: from.find(|value| *value != to)?.to_owned(),
            to: to.to_owned(),
            old,
            sessions: vec![index],
            old_since: if is_rare { 0 } else { index.saturating_sub(absence) },
            movers: vec![setup.user().cloned()],
            relapses: 0,
        })
    }
}
