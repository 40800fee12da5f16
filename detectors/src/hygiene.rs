//! Checks whether a task's reviews can be trusted: who made them, on what evidence, and how often
//! the work was redone.

use driftgate_analysis::trajectory::{Outcome, StepKind, ToolCall, Trajectory};
use driftgate_model::fact::ToolClass;
use driftgate_model::gate::Reason;
use driftgate_model::outcome::{ROLE_LABEL, TASK_LABEL};
use driftgate_model::{Session, SessionKey, Time};

use crate::live::Objection;

/// The `role` label of a session that does a task's work.
pub const BUILDER: &str = "builder";
/// The `role` label of a session that reviews a task's work.
pub const REVIEWER: &str = "reviewer";

/// A rule on how work is reviewed.
pub struct Rule {
    /// The name in findings.
    pub name: &'static str,
    /// What it detects, in one line.
    pub summary: &'static str,
    /// How it decides, for `driftgate explain`.
    pub explanation: &'static str,
}

/// The rules of review hygiene.
pub static RULES: [Rule; 3] = [
    Rule {
        name: "self-review",
        summary: "A task's reviewer is its builder, or a fork of it",
        explanation: "A session that wrote the work, or that shares the history of one that did, has the builder's blind \
            spots. Review in a new session.",
    },
    Rule {
        name: "verification-avoidance",
        summary: "A reviewer passed the work and ran no command",
        explanation: "Its recorded outcome is a pass, or it has none and its last message approves or claims a pass. Reading \
            and searching are not commands. The phrases are phrases.approvals and phrases.pass_claims in the config.",
    },
    Rule {
        name: "too-many-iterations",
        summary: "A task went back to its builder too often",
        explanation: "A round of rework begins when a builder takes a turn after a reviewer has. Past gate.max_rework_rounds, \
            the gate halts the builder. A review whose recorded outcome is a pass starts the count again.",
    },
];
/// The rule on rework, which is the only one that the gate enforces.
pub static TOO_MANY_ITERATIONS: &Rule = &RULES[2];

/// One session's part in a task, as its builder, its reviewer or both.
#[derive(Debug, Default, Clone)]
pub struct Part {
    /// The session's summary.
    pub session: Session,
    /// Whether the session has the builder's role.
    pub builds: bool,
    /// Whether the session has the reviewer's role.
    pub reviews: bool,
    /// The times at which the session was prompted.
    turns: Vec<Time>,
    /// The sessions that this one may have been forked from.
    origins: Vec<SessionKey>,
    /// Whether the session approved the work without running a command.
    passes_unchecked: bool,
}

/// A breach of one hygiene rule.
pub struct Fault<'a> {
    /// The rule that was broken.
    pub rule: &'static Rule,
    /// The fingerprint of the rule and its settings.
    pub rubric: String,
    /// The sessions at fault, in order.
    pub parts: Vec<&'a Part>,
    /// What happened, in words.
    pub message: String,
}

impl Part {
    /// Describes a session's part. `forks` are the sessions that share history with it.
    pub fn new(
        session: Session,
        run: &Trajectory,
        roles: &[String],
        forks: Vec<SessionKey>,
    ) -> Self {
        let prompts = run
            .main_thread()
            .filter(|step| matches!(step.kind, StepKind::Prompt))
            .map(|step| step.time);
        let mut turns: Vec<Time> = prompts.collect();
        if turns.is_empty() {
            turns.push(session.started_at);
        }
        let is_fork = run.inherited_steps > 0
            || run.contexts.iter().any(|context| context.forked && context.dialect.is_none());
        let says_pass = run.main_thread().rev().find_map(|step| match step.kind {
            StepKind::Message { message, .. } => Some(message.approves || message.claims_pass),
            _ => None,
        });
        // A tool that we do not know, or whose arguments are hidden, may well have run the tests.
        let may_check = |tool: &ToolCall| {
            let class = tool.call.class;
            !matches!(tool.outcome, Outcome::Refused | Outcome::Cancelled)
                && (tool.call.effects.runs
                    || class == ToolClass::Other
                    || (class == ToolClass::Delegate
                        && run.steps.iter().all(|step| step.thread.is_none()))
                    || (tool.is_hidden() && matches!(class, ToolClass::Shell | ToolClass::Script)))
        };
        let has = |role| roles.iter().any(|own| own == role);
        Self {
            builds: has(BUILDER),
            reviews: has(REVIEWER),
            turns,
            origins: if is_fork { forks } else { Vec::new() },
            passes_unchecked: recorded_pass(&session).or(says_pass) == Some(true)
                && session.readings.value("tool_calls").is_some()
                && !run.tool_calls().any(may_check),
            session,
        }
    }

    /// A part that stands for one builder's turn that is not in the store yet.
    pub fn turn_of(key: SessionKey, time: Time) -> Self {
        Self {
            session: Session { key, ..Session::default() },
            builds: true,
            turns: vec![time],
            ..Self::default()
        }
    }
}

fn recorded_pass(session: &Session) -> Option<bool> {
    session.readings.value("pass").map(|pass| pass == 1.0)
}

/// For each part, the highest round of rework that it built in. The first build is round 0.
pub fn rounds(parts: &[Part]) -> Vec<usize> {
    let mut turns: Vec<(Time, usize)> = (0..)
        .zip(parts)
        .flat_map(|(at, part)| part.turns.iter().map(move |time| (*time, at)))
        .collect();
    turns.sort();
    let mut rounds = vec![0; parts.len()];
    let mut round = None;
    let mut is_reviewed = false;
    for (time, at) in turns {
        let part = &parts[at];
        if part.builds {
            let own = round.map_or(0, |round| round + usize::from(is_reviewed));
            round = Some(own);
            is_reviewed = false;
            rounds[at] = rounds[at].max(own);
        } else if recorded_pass(&part.session) == Some(true) && part.turns.last() == Some(&time) {
            round = None;
        } else {
            is_reviewed = true;
        }
    }
    rounds
}

/// Checks one task. `parts` are its sessions in one project, `builders` its builders in any
/// project, and `ceiling` the rounds of rework allowed.
pub fn faults<'a>(
    task: &str,
    parts: &'a [Part],
    builders: &[SessionKey],
    ceiling: usize,
) -> Vec<Fault<'a>> {
    let fault = |rule: &'static Rule, settings: String, parts, message| Fault {
        rule,
        rubric: crate::rubric::of_hygiene_rule(rule.name, &settings),
        parts,
        message,
    };
    let mut faults = Vec::new();
    for part in parts.iter().filter(|part| part.reviews) {
        let origin = part.origins.iter().find(|origin| builders.contains(origin));

        let about = |rule, what| {
            fault(rule, String::new(), vec![part], format!("The reviewer of `{task}` {what}."))
        };
        if part.builds {
            faults.push(about(&RULES[0], "is the session that built it".to_owned()));
        } else if let Some(origin) = origin {
            let how = format!("shares its history with {}, which built it", origin.id);
            faults.push(about(&RULES[0], how));
        }
        if part.passes_unchecked {
            faults.push(about(&RULES[1], "passed it, and ran no command".to_owned()));
        }
    }
    let rounds = rounds(parts);
    if let Some(objection) = objection(task, rounds.iter().copied().max().unwrap_or(0), ceiling) {
        let late =
            parts.iter().zip(rounds).filter(|(_, round)| *round > ceiling).map(|(part, _)| part);
        faults.push(fault(
            TOO_MANY_ITERATIONS,
            ceiling.to_string(),
            late.collect(),
            objection.reason.message,
        ));
    }
    faults
}

/// The task and project of a session, if it has the builder's role.
pub fn builds(session: &Session) -> Option<(String, Option<String>)> {
    session.labels.get(ROLE_LABEL).filter(|role| role.eq_ignore_ascii_case(BUILDER))?;
    Some((session.labels.get(TASK_LABEL)?.clone(), session.project.clone()))
}

/// The gate's halt, if this round of rework is past the ceiling.
pub fn objection(task: &str, round: usize, ceiling: usize) -> Option<Objection> {
    let message = format!(
        "The task `{task}` has reached round {round} of rework, and its ceiling is {ceiling}. It needs a person."
    );
    (round > ceiling)
        .then(|| Objection { reason: Reason::new(TOO_MANY_ITERATIONS.name, message), halts: true })
}
