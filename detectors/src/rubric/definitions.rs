//! The definition that each rule's rubric is made from.
//!
//! These are hashed and never shown, so the text that `explain` prints can be reworded freely.
//! Editing a definition gives the rule's findings new ids, which detaches their rulings.

/// The rule's definition, or `None` if its name is its whole definition.
pub(super) fn of(rule: &str) -> Option<&'static str> {
    Some(match rule {
        "sigma" => {
            "The baseline is the cohort's last 50 judged sessions before those under test, and at \
             least 20. Sessions of a blocking finding stay out of it, so a long incident never \
             becomes the norm. The finding recovers after three sessions that are each within 2σ \
             of that frozen baseline, and within 1σ on average."
        }
        "joint" => {
            "Less reading, more unread edits, less thinking, a higher cost per call and more \
             stop-hook violations are added into one score, in which a small session weighs less. \
             It fires when each of the last three sessions is worse than usual, their mean is 3.6 \
             standard errors past the baseline's, and at least two of the signs have moved. None \
             needs to cross 2σ alone."
        }
        "shift" => {
            "Each of the last 15 sessions is tried as the start of a change, against the baseline \
             before it. It fires when the sessions since, weighed by their size, are 4.5 standard \
             errors worse, and by an amount that matters. Sessions that ran in parallel, or that \
             follow each other closely in the baseline, count for less."
        }
        "trend" => {
            "It only warns, and only where the three steps add up to 2.5σ, and the last two \
             sessions are 1σ and 2σ past the baseline. It recovers with the first session that is \
             back within 1σ."
        }
        "repeated-failure" => {
            "The same tool with the same arguments, descriptions aside, and nothing else in \
             between. Times, durations, ids and temporary paths in the output are ignored. Counts \
             are not, so a falling number of failed tests is no loop. Nor is a call that sleeps \
             or polls."
        }
        "repeated-call" => {
            "The same tool, arguments and output, and nothing else in between. It is no loop if \
             the call sleeps, polls or scrolls, takes ten seconds, comes a minute after the last, \
             or answers that something is pending."
        }
        "cycle" => {
            "Such as two searches in turn, or an edit, a test, the edit undone and the test \
             again. Their order may vary, as it does when they run in parallel. A round in which \
             any argument or result is new is progress, and one that sleeps or polls is waiting."
        }
        "missed-edit" => {
            "The edits may differ, and reads may come between them. Any change to any file starts \
             the count again. Edits that were written in one response count once, where the \
             source says so."
        }
        "self-review" => {
            "A session that wrote the work, or that shares the history of one that did, has the \
             builder's blind spots. Review in a new session."
        }
        "verification-avoidance" => {
            "Its recorded outcome is a pass, or it has none and its last message approves or \
             claims a pass. Reading and searching are not commands. The phrases are \
             phrases.approvals and phrases.pass_claims in the config."
        }
        "too-many-iterations" => {
            "A round of rework begins when a builder takes a turn after a reviewer has. Past \
             gate.max_rework_rounds, the gate halts the builder. A review whose recorded outcome \
             is a pass starts the count again."
        }
        _ => return None,
    })
}
