//! The last few calls of the agent and of each subagent, which is all that the loop rules look at.

use std::time::Duration;

use driftgate_model::fact::{Access, Call, CallResult, Status};
use driftgate_model::gate::Reason;
use driftgate_model::{Digest, Time, path};
use serde::{Deserialize, Serialize};

use super::attempt::Attempt;
use super::cycle;
use super::objection::Objection;
use super::registry::LOOP_RULES;
use super::rule::LoopRule;
use super::settings::LoopSettings;

/// The most threads (the agent and its subagents) that are tracked. Beyond that, the least recently active is dropped.
const MAX_THREADS: usize = 32;
/// An agent that pauses this long after a call that did not fail is taken to be waiting.
const PAUSE: Duration = Duration::from_secs(60);

/// The latest attempts of the main agent and of each subagent, the most recently active first.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Trails(Vec<(Option<String>, Vec<Attempt>)>);

impl Trails {
    /// Forgets all attempts.
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Whether the call with this fact id has been seen already.
    pub fn has(&self, id: Digest) -> bool {
        self.0.iter().flat_map(|(_, trail)| trail).any(|attempt| attempt.id == id)
    }

    /// Whether a rule has objected to any of the attempts that are remembered.
    pub fn has_objected(&self) -> bool {
        let mut attempts = self.0.iter().flat_map(|(_, trail)| trail);
        attempts.any(|attempt| attempt.has_warned || attempt.was_advised)
    }

    /// Notes a call that is about to be made, and judges it.
    pub fn call(
        &mut self,
        id: Digest,
        time: Time,
        thread: Option<&str>,
        call: &Call,
        settings: &LoopSettings,
    ) -> Option<Objection> {
        let effects = &call.effects;
        let edited =
            effects.touches.iter().find(|touch| touch.access == Access::Edit && !effects.runs);
        let file = edited.and_then(|touch| touch.path.as_deref());
        let trail = self.of(thread);
        if let Some(last) = trail.last_mut() {
            last.has_waited |= time.since(last.time) >= PAUSE;
        }
        trail.drain(..trail.len().saturating_sub(max_attempts(settings)));
        trail.push(Attempt {
            id,
            call_id: call.call_id,
            signature: call.hinted_signature(),
            group: call.group,
            target: file.map(Digest::of),
            changes_files: effects.changes_files
                || effects.touches.iter().any(|touch| touch.access.is_edit()),
            pace: effects.pace,
            no_match: effects.no_match,
            time,
            result: None,
            has_waited: false,
            has_warned: false,
            was_advised: false,
        });
        let subject = || match file.and_then(path::name).or(call.detail.as_deref()) {
            Some(detail) => format!("{} ({detail})", call.tool),
            None => call.tool.clone(),
        };
        let rules = |halts: bool| LOOP_RULES.iter().filter(move |rule| rule.halts == halts);
        let objections = rules(true).filter_map(|rule| object(rule, trail, settings, subject));
        let Some(objection) = Objection::most_severe(objections) else {
            return rules(false).find_map(|rule| advise(rule, trail, settings, subject));
        };
        trail.last_mut()?.has_warned = true;
        Some(objection)
    }

    /// Notes how a call ended.
    pub fn result(&mut self, time: Time, result: CallResult) {
        // Calls may share an id. The result goes to the first open call among the newest ones with
        // that id, or failing that to the last open call with it.
        let Some(attempt) = self.0.iter_mut().find_map(|(_, trail)| {
            let since = trail
                .iter()
                .rposition(|attempt| attempt.call_id != result.call_id)
                .map_or(0, |at| at + 1);
            let is_open = |attempt: &Attempt| {
                attempt.call_id == result.call_id
                    && attempt.result.is_none_or(|known| known.status == Status::Unknown)
            };
            let at = trail[since..]
                .iter()
                .position(is_open)
                .map(|at| at + since)
                .or_else(|| trail.iter().rposition(is_open))?;
            Some(&mut trail[at])
        }) else {
            return;
        };
        match &mut attempt.result {
            // A second source has reported this result. Sources truncate and wrap output
            // differently, so take only the outcome.
            Some(known) => {
                known.status = result.status;
                known.exit_code = result.exit_code;
                known.missing_file = result.missing_file;
            }
            None => attempt.end(result, time),
        }
    }

    /// Records that a script failed. If the last call inside it has no result, that call is taken
    /// to have failed.
    pub fn script_failed(&mut self, began: Time, ended: Time, result: CallResult) {
        let attempts = self.0.iter_mut().filter_map(|(_, trail)| trail.last_mut());
        let inside = attempts
            .filter(|attempt| attempt.result.is_none() && (began..=ended).contains(&attempt.time));
        inside.for_each(|attempt| attempt.end(result, ended));
    }

    /// The trail of one thread, which is moved to the front or created.
    fn of(&mut self, thread: Option<&str>) -> &mut Vec<Attempt> {
        let known = self.0.iter().position(|(name, _)| name.as_deref() == thread);
        let trail = match known {
            Some(at) => self.0.remove(at),
            None => (thread.map(str::to_owned), Vec::new()),
        };
        self.0.truncate(MAX_THREADS - 1);
        self.0.insert(0, trail);
        &mut self.0[0].1
    }
}

/// How many attempts a trail must keep for any rule to reach its limit.
fn max_attempts(settings: &LoopSettings) -> usize {
    let most = LOOP_RULES.iter().filter_map(|rule| (rule.limit)(settings)).max();
    most.unwrap_or(1) * cycle::MAX_CALLS_PER_ROUND
}

/// Applies a warn-only rule. It warns once per loop, when the loop reaches the rule's limit.
fn advise(
    rule: &LoopRule,
    trail: &mut [Attempt],
    settings: &LoopSettings,
    subject: impl Fn() -> String,
) -> Option<Objection> {
    let limit = (rule.limit)(settings)?;
    let found = (rule.find)(trail)?;
    let (newest, earlier) = trail.split_last_mut()?;
    let is_own = |attempt: &&Attempt| attempt.signature == newest.signature;
    let is_known = earlier[found.start..].iter().filter(is_own).any(|attempt| attempt.was_advised);
    // Copy the flag to each new attempt of the loop, because the earliest attempts drop out of the trail.
    newest.was_advised = is_known || found.rounds >= limit;
    (newest.was_advised && !is_known).then(|| {
        let message = format!("{} {}", (rule.describe)(&subject(), found.rounds), rule.advice);
        Objection { reason: Reason::new(rule.name, message), halts: false }
    })
}

fn object(
    rule: &LoopRule,
    trail: &[Attempt],
    settings: &LoopSettings,
    subject: impl Fn() -> String,
) -> Option<Objection> {
    let limit = (rule.limit)(settings)?;
    let found = (rule.find)(trail)?;
    // Warn at three fifths of the limit. With a limit of 5, the agent then has two rounds to change course.
    if found.rounds < (3 * limit).div_ceil(5) {
        return None;
    }
    let warned = trail[found.start..].iter().find(|attempt| attempt.has_warned);
    let group = trail.last()?.group;
    // Do not halt within the response that was warned: the model wrote all its calls before it saw the warning.
    let halts = warned
        .is_some_and(|warned| found.rounds >= limit && (group.is_none() || warned.group != group));
    let what = || (rule.describe)(&subject(), found.rounds);
    let message = match (halts, warned) {
        (true, _) => what(),
        (false, None) => format!("{} {} Otherwise the run will be halted.", what(), rule.advice),
        (false, Some(_)) => return None,
    };
    Some(Objection { reason: Reason::new(rule.name, message), halts })
}
