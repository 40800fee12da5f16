//! Sorts sessions into cohorts, picks those that are ready to be judged, and follows each cohort.

use std::collections::BTreeMap;
use std::time::Duration;

use driftgate_model::finding::Cohort;
use driftgate_model::outcome::SUITE_LABEL;
use driftgate_model::{Session, Time};
use serde::{Deserialize, Serialize};

use crate::judgement::Judgement;
use crate::monitor::Monitor;
use crate::rules::Rules;
use crate::settings::CohortSettings;
use crate::terms::{Pin, Terms};

impl CohortSettings {
    /// Whether the session has finished, or has been idle for `idle_minutes`.
    pub fn is_over(&self, session: &Session, now: Time) -> bool {
        session.finished
            || now.since(session.ended_at) >= Duration::from_secs(60 * u64::from(self.idle_minutes))
    }

    /// Whether the session is over, or was over before it was resumed. This keeps one late event
    /// from taking a session out of a finding.
    pub fn has_been_over(&self, session: &Session, now: Time) -> bool {
        self.is_over(session, now) || session.late_pause_s >= 60 * u64::from(self.idle_minutes)
    }

    /// The cohort that a session belongs to.
    pub fn cohort_of(&self, session: &Session) -> Cohort {
        let keys = self.labels.iter().map(String::as_str).chain([SUITE_LABEL]);
        let labels =
            keys.filter_map(|key| Some((key.to_owned(), session.labels.get(key)?.clone())));
        Cohort {
            agent: session.key.agent.clone(),
            project: session.project.clone(),
            labels: labels.collect(),
        }
    }

    /// Each cohort's sessions, in the order in which they were given.
    pub fn split<'a>(&self, sessions: &'a [Session]) -> BTreeMap<Cohort, Vec<&'a Session>> {
        let mut cohorts: BTreeMap<Cohort, Vec<&Session>> = BTreeMap::new();
        for session in sessions {
            cohorts.entry(self.cohort_of(session)).or_default().push(session);
        }
        cohorts
    }

    /// Those of one cohort's sessions that are over and large enough.
    pub fn judged<'a>(&self, sessions: &[&'a Session], now: Time) -> Vec<&'a Session> {
        let mut sizes = Sizes::default();
        sizes.add_those_over(sessions, self, now);
        let least = sizes.min_tool_calls(self);
        sessions
            .iter()
            .copied()
            .filter(|session| self.has_been_over(session, now) && is_judgeable(session, least))
            .collect()
    }
}

/// Whether the session has enough tool calls, and a known end time. Without a time it cannot be put in order.
fn is_judgeable(session: &Session, min_tool_calls: f64) -> bool {
    session.tool_calls() >= min_tool_calls && session.ended_at != Time::UNKNOWN
}

/// A histogram of sessions by number of tool calls. Counts are capped at four times the configured minimum.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
struct Sizes(BTreeMap<u32, usize>);

impl Sizes {
    fn add(&mut self, session: &Session, settings: &CohortSettings) {
        *self
            .0
            .entry((session.tool_calls() as u32).min(settings.min_tool_calls.saturating_mul(4)))
            .or_default() += 1;
    }

    fn add_those_over(&mut self, sessions: &[&Session], settings: &CohortSettings, now: Time) {
        for session in sessions.iter().filter(|session| settings.has_been_over(session, now)) {
            self.add(session, settings);
        }
    }

    /// The fewest tool calls with which a session is judged. It is the configured minimum, or half
    /// the cohort's median if that is lower.
    fn min_tool_calls(&self, settings: &CohortSettings) -> f64 {
        let count: usize = self.0.values().sum();
        let nth = |place: usize| {
            let mut below = 0;
            for (size, sessions) in &self.0 {
                below += sessions;
                if below > place {
                    return f64::from(*size);
                }
            }
            f64::NAN
        };
        // With no sessions the median is NaN, which `f64::min` ignores.
        f64::from(settings.min_tool_calls)
            .min(nth(count.saturating_sub(1) / 2).midpoint(nth(count / 2)) / 2.0)
            .ceil()
    }
}

/// What a history must know of all its sessions before it takes the first.
#[derive(Debug, Default, Clone)]
pub struct Outline {
    sizes: Sizes,
    has_pinned_session: bool,
}

impl Outline {
    /// Takes note of some of the cohort's sessions.
    pub fn add(&mut self, sessions: &[&Session], rules: &Rules<'_>, pin: Option<&Pin>, now: Time) {
        self.sizes.add_those_over(sessions, &rules.settings.cohort, now);
        self.has_pinned_session |= pin.is_some_and(|pin| pin.has_any_of(sessions));
    }

    /// The outline of a cohort that has these sessions.
    pub fn of(sessions: &[&Session], rules: &Rules<'_>, pin: Option<&Pin>, now: Time) -> Self {
        let mut outline = Self::default();
        outline.add(sessions, rules, pin, now);
        outline
    }
}

/// One cohort's history so far. It can be saved, and later extended with newer sessions.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct History {
    /// The cohort whose history it is.
    pub cohort: Cohort,
    /// How many sessions have been judged.
    pub judged: usize,
    /// How many sessions are neither finished nor idle for long enough.
    pub running: usize,
    /// How many sessions have fewer tool calls than `min_tool_calls`.
    pub too_small: usize,
    /// The fewest tool calls with which a session of this cohort is judged.
    pub min_tool_calls: f64,
    /// The time of the latest event in any session.
    pub last_active_at: Time,
    /// The newest judged session, or while there is none the newest of any kind.
    pub latest: Option<Session>,
    sizes: Sizes,
    /// The start of the latest session that was over.
    through: Time,
    has_passed_pin: bool,
    monitor: Monitor,
}

impl History {
    /// An empty history, to be filled by [`Self::extend`].
    ///
    /// `outline` covers all the sessions that will be added, and determines `min_tool_calls`.
    /// `borrowed` are the same user's earlier sessions in other projects, which seed the baselines.
    pub fn begin(
        cohort: Cohort,
        outline: &Outline,
        borrowed: &[Session],
        rules: &Rules<'_>,
        terms: &Terms,
    ) -> Self {
        let mut monitor = Monitor::new(cohort.clone(), rules);
        // If the pinned sessions are part of this history, the pin applies only after them (see `pass_pin`).
        if let Some(pin) = terms.pin(&cohort).filter(|_| !outline.has_pinned_session) {
            monitor.pin(pin, rules);
        } else {
            monitor.borrow(borrowed, rules);
        }
        Self {
            monitor,
            has_passed_pin: false,
            min_tool_calls: outline.sizes.min_tool_calls(&rules.settings.cohort),
            cohort,
            judged: 0,
            running: 0,
            too_small: 0,
            last_active_at: Time::UNKNOWN,
            latest: None,
            sizes: Sizes::default(),
            through: Time(i64::MIN),
        }
    }

    /// Whether a session that is over can be judged: its end time is known, and it has enough tool calls.
    pub fn can_judge(&self, session: &Session) -> bool {
        is_judgeable(session, self.min_tool_calls)
    }

    /// Whether the history can be extended with the outlined sessions. If they would change
    /// `min_tool_calls`, it has to be rebuilt.
    pub fn can_take(&self, outline: &Outline, rules: &Rules<'_>) -> bool {
        let mut sizes = self.sizes.clone();
        for (size, sessions) in &outline.sizes.0 {
            *sizes.0.entry(*size).or_default() += sessions;
        }
        sizes.min_tool_calls(&rules.settings.cohort) == self.min_tool_calls
    }

    /// Adds sessions, which must be in the order in which they started.
    pub fn extend(&mut self, sessions: &[&Session], rules: &Rules<'_>, terms: &Terms, now: Time) {
        let settings = &rules.settings.cohort;
        let mut latest = None;
        for session in sessions {
            self.last_active_at = self.last_active_at.max(session.ended_at);
            let is_over = settings.has_been_over(session, now);
            let is_judged = is_over && self.can_judge(session);
            if is_judged {
                self.judged += 1;
            } else if is_over {
                self.too_small += 1;
            } else {
                self.running += 1;
            }
            if is_judged || self.judged == 0 {
                latest = Some(*session);
            }
            if is_over {
                self.sizes.add(session, settings);
            }
            if is_over && session.ended_at != Time::UNKNOWN {
                if terms.accepts(&self.cohort, self.through..session.started_at) {
                    self.monitor.accept(rules);
                }
                self.pass_pin(|pin| session.started_at > pin.until, rules, terms);
                if is_judged {
                    self.monitor.push(session, rules);
                } else {
                    self.monitor.push_small(session, rules);
                }
                self.pass_pin(
                    |pin| session.started_at == pin.until && pin.has_any_of(&[session]),
                    rules,
                    terms,
                );
                self.through = session.started_at;
            }
        }
        if let Some(latest) = latest {
            self.latest = Some(latest.clone());
        }
    }

    fn pass_pin(&mut self, is_due: impl Fn(&Pin) -> bool, rules: &Rules<'_>, terms: &Terms) {
        if let Some(pin) = terms.pin(&self.cohort).filter(|pin| !self.has_passed_pin && is_due(pin))
        {
            self.monitor.pin(pin, rules);
            self.has_passed_pin = true;
        }
    }

    pub(crate) fn monitor(&self) -> &Monitor {
        &self.monitor
    }

    /// The findings and standings so far, with acceptances and rulings applied.
    pub fn judgement(&self, rules: &Rules<'_>, terms: &Terms) -> Judgement {
        if !terms.accepts(&self.cohort, self.through..Time(i64::MAX)) {
            return terms.rule_on(self.monitor.judgement(rules), &rules.watches);
        }
        let mut accepted = self.monitor.clone();
        accepted.accept(rules);
        terms.rule_on(accepted.judgement(rules), &rules.watches)
    }
}
