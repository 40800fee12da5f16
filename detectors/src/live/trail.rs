//! The last few calls of the agent and of each subagent, which is all that the loop rules look at.

use std::time::Duration;

use driftgate_analysis::trajectory::Outcome;
use driftgate_model::fact::{Access, Call, CallResult, NoMatch, Pace, Status};
use driftgate_model::gate::Reason;
use driftgate_model::{Digest, Time, path};
use serde::{Deserialize, Serialize};

use super::{LOOP_RULES, LoopRule, LoopSettings, Objection, cycle};

/// Past this, the subagent that has been quiet longest is forgotten.
const MAX_THREADS: usize = 32;
/// A call that takes this long and does not fail has waited for something.
const SLOW: Duration = Duration::from_secs(10);
/// So has an agent that lets this much time pass after a call that did not fail.
const PAUSE: Duration = Duration::from_secs(60);

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Trails(Vec<(Option<String>, Vec<Attempt>)>);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Attempt {
    /// That of its fact, by which a repeated event is known.
    id: Digest,
    call_id: Digest,
    pub signature: Option<Digest>,
    pub group: Option<Digest>,
    /// The first file that it edits in place, unless it also runs something that may fail.
    pub target: Option<Digest>,
    pub changes_files: bool,
    pace: Pace,
    no_match: NoMatch,
    /// When it began, and once it has a result, when it ended.
    time: Time,
    result: Option<CallResult>,
    has_waited: bool,
    has_warned: bool,
}

/// How an attempt ended, as far as it takes to tell whether another ended alike.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Failed(Option<i32>, Option<Digest>),
    Passed(Option<Digest>),
}

impl Attempt {
    /// `None` while it runs, and if it was cancelled.
    pub fn ending(&self) -> Option<Ending> {
        let result = self.result.as_ref()?;
        match Outcome::of(result, self.no_match) {
            Outcome::Failed | Outcome::Refused => {
                Some(Ending::Failed(result.exit_code, result.gist.or(result.output)))
            }
            Outcome::Ok | Outcome::NoMatch | Outcome::NoResult => {
                Some(Ending::Passed(result.gist.or(result.output)))
            }
            Outcome::Cancelled => None,
        }
    }

    /// Whether to repeat it could be a loop. It cannot if that is waiting or paging, or if too little is known.
    pub fn may_be_idle(&self) -> bool {
        self.signature.is_some()
            && self.ending() != Some(Ending::Passed(None))
            && !self.is_worth_repeating()
    }

    fn is_worth_repeating(&self) -> bool {
        let has_passed = matches!(self.ending(), Some(Ending::Passed(_)));
        let is_pending = self.result.is_some_and(|result| result.pending);
        // An exit code of -1 is none: the command that it looks at has not ended.
        let is_running = self.result.is_some_and(|result| result.exit_code == Some(-1));
        match self.pace {
            Pace::Waits => true,
            Pace::Steps => has_passed || is_running,
            Pace::Once => has_passed && (self.has_waited || is_pending),
            Pace::Notes => has_passed && self.has_waited,
        }
    }

    fn end(&mut self, result: CallResult, time: Time) {
        self.has_waited |= time.since(self.time) >= SLOW;
        (self.result, self.time) = (Some(result), time);
    }
}

impl Trails {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn has(&self, id: Digest) -> bool {
        self.0.iter().flat_map(|(_, trail)| trail).any(|attempt| attempt.id == id)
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
        trail.drain(..trail.len().saturating_sub(longest(settings)));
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
        });
        let subject = || match file.and_then(path::name).or(call.detail.as_deref()) {
            Some(detail) => format!("{} ({detail})", call.tool),
            None => call.tool.clone(),
        };
        let objections =
            LOOP_RULES.iter().filter_map(|rule| object(rule, trail, settings, subject));
        let objection = objections.min_by_key(|objection| !objection.halts)?;
        trail.last_mut()?.has_warned = true;
        Some(objection)
    }

    /// Notes how a call ended.
    pub fn result(&mut self, time: Time, result: CallResult) {
        // Of calls that share an id the first is answered first, unless an earlier one never was.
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
            // Sources cut and wrap output differently, so only the outcome is taken from a second one.
            Some(known) => {
                (known.status, known.exit_code, known.missing_file) =
                    (result.status, result.exit_code, result.missing_file)
            }
            None => attempt.end(result, time),
        }
    }

    /// A script has failed. If the last call inside it has no result, that is why.
    pub fn script_failed(&mut self, began: Time, ended: Time, result: CallResult) {
        let attempts = self.0.iter_mut().filter_map(|(_, trail)| trail.last_mut());
        let inside = attempts
            .filter(|attempt| attempt.result.is_none() && (began..=ended).contains(&attempt.time));
        inside.for_each(|attempt| attempt.end(result, ended));
    }

    fn of(&mut self, thread: Option<&str>) -> &mut Vec<Attempt> {
        let known = self.0.iter().position(|(name, _)| name.as_deref() == thread);
        let trail =
            known.map_or_else(|| (thread.map(str::to_owned), Vec::new()), |at| self.0.remove(at));
        self.0.truncate(MAX_THREADS - 1);
        self.0.insert(0, trail);
        &mut self.0[0].1
    }
}

/// Enough for any rule to reach its limit.
fn longest(settings: &LoopSettings) -> usize {
    let most = LOOP_RULES.iter().filter_map(|rule| (rule.limit)(settings)).max();
    most.unwrap_or(1) * cycle::LONGEST
}

fn object(
    rule: &LoopRule,
    trail: &[Attempt],
    settings: &LoopSettings,
    subject: impl Fn() -> String,
) -> Option<Objection> {
    let (limit, found) = (rule.limit)(settings).zip((rule.find)(trail))?;
    // Three rounds in five, which leaves the agent two to heed the warning in.
    if found.rounds < (3 * limit).div_ceil(5) {
        return None;
    }
    let warned = trail[found.start..].iter().find(|attempt| attempt.has_warned);
    let group = trail.last()?.group;
    // A response's calls are all written before the model sees a warning about one of them.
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
