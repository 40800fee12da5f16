//! What the gate decides about a run in progress, and what it stores of that.
//!
//! These types are stored by position, so add a field only at the end of its struct, and with a
//! default.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::display::display_as_serialized;
use crate::{SessionKey, Time};

/// The label that ties a session to one `driftgate run`.
pub const RUN_LABEL: &str = "run_id";

/// What the gate tells a run to do.
#[derive(
    Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "GateDecision")]
pub enum Decision {
    /// Go on.
    #[default]
    Continue,
    /// Go on, and heed the warning.
    Warn,
    /// Stop.
    Halt,
}

/// One rule's ground for a decision.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "GateReason")]
pub struct Reason {
    /// The rule's name.
    pub rule: String,
    /// What the rule saw. The agent reads it, so it never holds a tool's output.
    pub message: String,
}

impl Reason {
    /// A reason from this rule.
    pub fn new(rule: &str, message: impl Into<String>) -> Self {
        Self { rule: rule.to_owned(), message: message.into() }
    }
}

/// The gate's answer to one event.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "GateReply")]
pub struct Reply {
    /// What the run must do.
    pub decision: Decision,
    /// Why, worded for the agent.
    pub reasons: Vec<Reason>,
    /// In shadow mode, what the reply would have been.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shadow: Option<Box<Reply>>,
}

impl Reply {
    /// A reply with no shadow decision.
    pub fn new(decision: Decision, reasons: Vec<Reason>) -> Self {
        Self { decision, reasons, shadow: None }
    }

    /// All of the reasons as one text.
    pub fn message(&self) -> String {
        join(&self.reasons)
    }
}

/// The halt that a run is under.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Halt {
    /// Why the run is halted.
    pub reasons: Vec<Reason>,
    /// Whether only a loop caused it, so that a new prompt from the person lifts it.
    pub is_for_loop: bool,
    /// How to go on. It is absent from halts of older releases, whose reasons say so in words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub way_out: Option<WayOut>,
}

impl Halt {
    /// The gate's reply to the halted run: that it is halted, why, and how to go on.
    pub fn reply(&self) -> Reply {
        Reply::new(Decision::Halt, word_halt(&self.reasons, self.way_out.as_ref()))
    }

    /// Only why the run is halted, for a table or a page.
    pub fn statement(&self) -> String {
        statement(&self.reasons, self.way_out.as_ref())
    }
}

/// How a person lets a halted run go on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct WayOut {
    /// The command that resumes the run, as a person would type it.
    pub resume_command: String,
    /// Whether a new prompt lifts the halt too.
    pub by_prompt: bool,
}

const HALT_OPENING: &str = "Halted by driftgate. ";
const WARNING_OPENING: &str = "Warning from driftgate: ";
const WAY_OUT_OPENING: &str = " To go on, ";

/// Without a way out the halt is from an older release, which stored its reasons already worded.
fn word_halt(reasons: &[Reason], way_out: Option<&WayOut>) -> Vec<Reason> {
    let mut reasons = reasons.to_vec();
    let Some(WayOut { resume_command, by_prompt }) = way_out else { return reasons };
    if let Some(first) = reasons.first_mut() {
        first.message.insert_str(0, HALT_OPENING);
    }
    if let Some(last) = reasons.last_mut() {
        let how = if *by_prompt { "send a new prompt, or run" } else { "run" };
        last.message += &format!("{WAY_OUT_OPENING}{how} `{resume_command}`.");
    }
    reasons
}

fn word_warning(reasons: &[Reason]) -> Vec<Reason> {
    let mut reasons = reasons.to_vec();
    // Older releases stored a warning with its opening.
    if let Some(first) = reasons.first_mut()
        && !first.message.starts_with(WARNING_OPENING)
    {
        first.message.insert_str(0, WARNING_OPENING);
    }
    reasons
}

/// The reasons as one text, without the wording that older releases stored around them.
fn statement(reasons: &[Reason], way_out: Option<&WayOut>) -> String {
    let text = join(reasons);
    if way_out.is_some() {
        return text;
    }
    match text.strip_prefix(HALT_OPENING) {
        Some(rest) => rest.rsplit_once(WAY_OUT_OPENING).map_or(rest, |(why, _)| why).to_owned(),
        None => text.strip_prefix(WARNING_OPENING).unwrap_or(&text).to_owned(),
    }
}

fn join(reasons: &[Reason]) -> String {
    reasons.iter().map(|reason| reason.message.as_str()).collect::<Vec<_>>().join(" ")
}

/// What the gate keeps of one session, its subagents included.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct GateState {
    /// A number that grows with every change. It is zero if nothing is stored yet.
    pub revision: i64,
    /// The halt that is in force, if there is one.
    pub halt: Option<Halt>,
    /// When the run was last resumed. Events up to then no longer count against it.
    pub resumed_at: Option<Time>,
    /// The rules' working memory, in an encoding that only they know.
    #[serde(with = "serde_bytes")]
    #[schemars(with = "Vec<u8>")]
    pub memory: Vec<u8>,
    /// Whether another daemon may have answered events that `memory` lacks, as when that daemon was killed.
    #[serde(default)]
    pub may_lack_events: bool,
}

/// One decision other than to let a run go on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "GateEntry")]
pub struct Entry {
    /// When the gate decided.
    pub time: Time,
    /// What the gate did.
    pub action: Action,
    /// Whether it was only recorded, in shadow mode, and the agent was told nothing.
    pub shadow: bool,
    /// Why the gate decided so.
    pub reasons: Vec<Reason>,
    /// How to go on after a halt or a refusal. It is absent from entries of older releases.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub way_out: Option<WayOut>,
}

/// What the gate did to a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "GateAction")]
pub enum Action {
    /// It warned the agent.
    Warn,
    /// It halted the run.
    Halt,
    /// A session that was halted tried to go on.
    Refuse,
    /// A prompt ended a halt for a loop.
    Lift,
    /// A person resumed the run.
    Resume,
}

display_as_serialized!(Action, Decision);

impl Entry {
    /// Whether it stopped the agent.
    pub fn stopped(&self) -> bool {
        !self.shadow && matches!(self.action, Action::Halt | Action::Refuse)
    }

    /// The decision in the words that the agent was told, or would have been in shadow mode.
    pub fn announcement(&self) -> String {
        join(&self.announced_reasons())
    }

    /// The reasons as they are worded in the gate's reply.
    pub fn announced_reasons(&self) -> Vec<Reason> {
        match self.action {
            Action::Warn => word_warning(&self.reasons),
            Action::Halt | Action::Refuse => word_halt(&self.reasons, self.way_out.as_ref()),
            Action::Lift | Action::Resume => self.reasons.clone(),
        }
    }

    /// Only why the gate decided so, for a table or a page.
    pub fn statement(&self) -> String {
        statement(&self.reasons, self.way_out.as_ref())
    }
}

/// An entry with the session that it is about.
pub type Logged = (SessionKey, Entry);

#[cfg(test)]
mod tests {
    use serde::de::DeserializeOwned;

    use super::*;

    const WORDED: &str = "Halted by driftgate. One. Two. To go on, run `driftgate resume 1`.";

    /// Decodes a record that was stored with only these fields.
    fn stored<T: DeserializeOwned>(fields: impl Serialize) -> T {
        rmp_serde::from_slice(&rmp_serde::to_vec(&fields).unwrap()).unwrap()
    }

    #[test]
    fn a_halt_is_worded_from_its_way_out() {
        let way_out = WayOut { resume_command: "driftgate resume 1".into(), by_prompt: false };
        let reasons = vec![Reason::new("a", "One."), Reason::new("b", "Two.")];
        let halt = Halt { reasons: reasons.clone(), is_for_loop: false, way_out: Some(way_out) };
        assert_eq!(stored::<Halt>(&halt), halt);
        assert_eq!(halt.reply().message(), WORDED);
        assert_eq!(halt.statement(), "One. Two.");
        let entry: Entry = stored((Time(1), Action::Refuse, false, reasons, halt.way_out));
        assert_eq!(entry.announcement(), WORDED);
    }

    #[test]
    fn an_old_halt_is_worded_once() {
        let reasons = [Reason::new("a", WORDED)];
        let halt: Halt = stored((&reasons, true));
        assert_eq!(halt.reply(), Reply::new(Decision::Halt, reasons.to_vec()));
        assert_eq!(halt.statement(), "One. Two.");
        let entry: Entry = stored((Time(1), Action::Halt, false, &reasons));
        assert_eq!(entry.announcement(), WORDED);
    }

    #[test]
    fn old_and_new_warnings_read_alike() {
        for message in ["One.", "Warning from driftgate: One."] {
            let entry: Entry = stored((Time(1), Action::Warn, false, [Reason::new("a", message)]));
            assert_eq!(entry.announcement(), "Warning from driftgate: One.");
            assert_eq!(entry.statement(), "One.");
        }
    }
}
