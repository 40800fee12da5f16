//! One tool call as the loop rules remember it.

use std::time::Duration;

use driftgate_analysis::trajectory::Outcome;
use driftgate_model::fact::{CallResult, NoMatch, Pace};
use driftgate_model::{Digest, Time};
use serde::{Deserialize, Serialize};

/// A call that takes this long and does not fail is taken to have waited for something.
pub(super) const SLOW: Duration = Duration::from_secs(10);

/// A tool call, and its result once that has come.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Attempt {
    /// The id of the logged fact behind this call, used to recognise an event that is sent twice.
    pub id: Digest,
    pub call_id: Digest,
    pub signature: Option<Digest>,
    pub group: Option<Digest>,
    /// The first file that the call edits in place. It is `None` if the call also runs a command,
    /// which may be what fails.
    pub target: Option<Digest>,
    pub changes_files: bool,
    pub pace: Pace,
    pub no_match: NoMatch,
    /// When the call began or, once it has a result, when it ended.
    pub time: Time,
    pub result: Option<CallResult>,
    pub has_waited: bool,
    pub has_warned: bool,
    /// Whether a warn-only rule has already warned about the loop that this call is part of.
    #[serde(default)]
    pub was_advised: bool,
}

/// How an attempt ended, with just enough detail to tell whether two attempts ended the same way.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Failed(Option<i32>, Option<Digest>),
    Passed(Option<Digest>),
}

impl Attempt {
    /// How the call ended. It is `None` while the call runs, and if it was cancelled.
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

    /// Whether repeating this call could be a loop. It cannot if the call waits or pages, or if too
    /// little is known.
    pub fn may_be_loop(&self) -> bool {
        self.signature.is_some()
            && self.ending() != Some(Ending::Passed(None))
            && !self.is_worth_repeating()
    }

    fn is_worth_repeating(&self) -> bool {
        let has_passed = matches!(self.ending(), Some(Ending::Passed(_)));
        let is_pending = self.result.is_some_and(|result| result.pending);
        // An exit code of -1 means that the command which this call polls is still running.
        let is_running = self.result.is_some_and(|result| result.exit_code == Some(-1));
        match self.pace {
            Pace::Waits => true,
            Pace::Steps => has_passed || is_running,
            Pace::Once => has_passed && (self.has_waited || is_pending),
            Pace::Notes => has_passed && self.has_waited,
        }
    }

    pub fn end(&mut self, result: CallResult, time: Time) {
        self.has_waited |= time.since(self.time) >= SLOW;
        self.result = Some(result);
        self.time = time;
    }
}
