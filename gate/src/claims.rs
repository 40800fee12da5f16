//! The rule against a false claim that the tests pass.

use driftgate_analysis::trajectory::Trajectory;
use driftgate_model::fact::Message;
use driftgate_model::gate::Reason;

/// The rule's name.
pub const RULE: &str = "false-pass";

/// The reason to keep an agent working, if its final message falsely claims that the tests pass.
pub(crate) fn at_stop(last_words: &Message, trajectory: &Trajectory) -> Option<Reason> {
    let tests = &trajectory.tests;
    tests.doubt(last_words).is_false.then(|| {
        let fact = tests.contradiction();
        let message = format!(
            "You say that the tests pass, but {fact}. Make them pass and run them again, or say what still fails."
        );
        Reason::new(RULE, message)
    })
}

/// The reason to fail a finished run, if it made a false claim that still stands.
pub fn standing(trajectory: &Trajectory) -> Option<Reason> {
    let fact = trajectory.tests.standing_claim()?;
    Some(Reason::new(RULE, format!("The agent said that the tests pass, but {fact}.")))
}
