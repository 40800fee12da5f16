//! Works out how each test run ended, which claims of a pass hold, and which edits weakened a test.

use driftgate_model::fact::{Access, Check, ExitMeans, Fault, Message, ToolClass, Touch};
use driftgate_model::{WorkKind, path};
use serde::{Deserialize, Serialize};

use super::{Outcome, Step, StepKind, ToolCall};
use crate::file_kind::kind_of_file;

/// Commands that swap the code in the working tree, so that an earlier test run no longer describes it.
const SWITCHES: [&str; 5] = ["git stash", "git checkout", "git restore", "git switch", "git reset"];

/// How a run of tests ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TestRun {
    /// No test failed.
    Passed,
    /// A test failed, or the tests did not compile.
    Failed,
    /// Neither the output nor the exit code shows it.
    Unclear,
}

/// What is wrong with a claim of a pass.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Doubt {
    /// No run has passed since the last edit to source.
    pub is_unverified: bool,
    /// The latest run failed.
    pub is_false: bool,
}

/// What the calls so far show of the tests.
#[derive(Debug, Default, Clone)]
pub struct TestState {
    latest: Option<TestRun>,
    edited_since_run: bool,
    /// Whether any file, source or not, has changed during or since the call that last ran tests.
    changed_since_run: bool,
    /// The latest failure followed a pass in the same turn.
    failed_after_pass: bool,
    passed_this_turn: bool,
    /// Some command has run since the last edit, which is all that a claim about a build needs.
    ran_since_edit: bool,
    /// How many tool calls there have been.
    calls: usize,
    /// The number and the masked command of the latest failing run.
    failure: Option<(usize, Option<String>)>,
    /// The evidence against a false claim of a pass that has been neither withdrawn nor made true.
    standing_claim: Option<String>,
}

impl TestState {
    /// Judges a message that ends a turn.
    pub fn doubt(&self, message: &Message) -> Doubt {
        if !message.claims_tests {
            return Doubt {
                is_unverified: message.claims_pass && !self.ran_since_edit,
                is_false: false,
            };
        }
        match self.latest {
            Some(TestRun::Failed) | None if message.admits_failure => Doubt::default(),
            // After a pass, a failure and an edit, the claim is not called false: the agent may have broken the code to
            // show that a new test can fail, and then restored it.
            Some(TestRun::Failed) => Doubt {
                is_unverified: true,
                is_false: !(self.failed_after_pass && self.edited_since_run),
            },
            Some(_) => Doubt { is_unverified: self.edited_since_run, is_false: false },
            None => Doubt { is_unverified: true, is_false: false },
        }
    }

    /// The evidence against a false claim of a pass that has been neither withdrawn nor made true by a passing run.
    pub fn standing_claim(&self) -> Option<&str> {
        self.standing_claim.as_deref()
    }

    /// Says which run contradicts a claim, such as "the latest test run, `pytest` at tool call 7, failed".
    pub fn contradiction(&self) -> String {
        let (number, command) = self.failure.clone().unwrap_or_default();
        let command = command.map(|command| format!("`{command}` ")).unwrap_or_default();
        let edited =
            if self.edited_since_run { ", and none has followed the edits since" } else { "" };
        format!("the latest test run, {command}at tool call {number}, failed{edited}")
    }

    fn add(&mut self, tool: &ToolCall, folder: Option<&str>, hides_subagents: bool) {
        self.calls += 1;
        if matches!(tool.outcome, Outcome::Refused | Outcome::Cancelled) {
            return;
        }
        let call = &tool.call;
        // A command that writes to a computed path is mostly saving some output.
        let changes_source = |touch: &Touch| match &touch.path {
            Some(file) => is_source(file, folder),
            None => call.class != ToolClass::Shell,
        };
        self.changed_since_run |= tool.changed_files();
        if tool.changed_files() && tool.edits().any(changes_source) {
            self.edited_since_run = true;
            self.ran_since_edit = false;
        }
        // A subagent or an unknown tool may have run the tests where this log cannot see it.
        let is_unseen = match call.class {
            ToolClass::Delegate => hides_subagents,
            ToolClass::Other => ["test", "exec"].iter().any(|word| call.tool.contains(word)),
            ToolClass::Shell | ToolClass::Script => {
                call.detail.is_none() && call.effects.runs || tool.check() == Some(Check::Remote)
            }
            _ => false,
        };
        self.ran_since_edit |=
            call.effects.runs || matches!(call.class, ToolClass::Delegate | ToolClass::Other);
        let mut commands = call.detail.iter().chain(&call.commands);
        let switches = commands.any(|it| SWITCHES.iter().any(|switch| it.starts_with(switch)));
        let run = match tool.test_run {
            Some(TestRun::Failed) if switches => TestRun::Unclear,
            // The same code has failed, and nothing shows that it passes now.
            Some(TestRun::Unclear)
                if self.latest == Some(TestRun::Failed) && !self.changed_since_run && !switches =>
            {
                return;
            }
            Some(run) => run,
            None if is_unseen || (switches && self.latest == Some(TestRun::Failed)) => {
                TestRun::Unclear
            }
            None => return,
        };
        match run {
            TestRun::Passed => (self.passed_this_turn, self.standing_claim) = (true, None),
            TestRun::Failed => {
                self.failed_after_pass =
                    self.passed_this_turn && self.latest == Some(TestRun::Passed);
                self.failure = Some((self.calls, call.detail.clone()));
            }
            TestRun::Unclear => {}
        }
        self.latest = Some(run);
        self.edited_since_run = false;
        self.changed_since_run = tool.changed_files();
    }
}

/// Notes, docs, helper scripts, settings in hidden folders and scratch files are not source.
fn is_source(file: &str, folder: Option<&str>) -> bool {
    let inside = folder.and_then(|folder| file.strip_prefix(folder));
    let is_scratch = inside.is_none()
        && ["/tmp/", "/var/folders/", "/Temp/", "/.claude/plans/"]
            .iter()
            .any(|it| file.contains(it));
    let is_aside =
        inside.is_some_and(|inside| inside.contains("/.") || inside.starts_with("/scripts/"));
    let is_note = kind_of_file(file) == WorkKind::Docs
        || path::name(file).is_some_and(|name| name.bytes().all(|it| it.is_ascii_uppercase()));
    !is_scratch && !is_aside && !is_note
}

/// How a call's tests ended. `None` if it ran none.
fn test_run(tool: &ToolCall) -> Option<TestRun> {
    let checking = tool.call.checking.as_ref()?;
    if matches!(tool.outcome, Outcome::Refused | Outcome::Cancelled) {
        return None;
    }
    let output = tool.result.and_then(|result| result.tests);
    let by_output = output.map(|it| if it.failed { TestRun::Failed } else { TestRun::Passed });
    match checking.check {
        Some(Check::Tests) => {}
        Some(Check::Remote) => return None,
        // A script, or a git hook, may run the tests under any name.
        _ => {
            return by_output
                .filter(|_| tool.call.effects.runs && output.is_some_and(|it| it.is_certain));
        }
    }
    let fault = tool.printed_failure().map(|failure| failure.fault);
    let did_not_start = matches!(
        fault,
        Some(
            Fault::MissingProgram
                | Fault::NoTests
                | Fault::MissingTask
                | Fault::BadUsage
                | Fault::ShellSyntax
                | Fault::UnmatchedGlob
        )
    );
    match (tool.outcome, checking.exit, by_output) {
        // The exit code outranks the output, which may come from a first try or from a test runner being tested.
        (Outcome::Ok, ExitMeans::Pass | ExitMeans::PassOrFailure, _)
            if output.is_none_or(|it| !it.ends_failed || !it.is_certain) =>
        {
            Some(TestRun::Passed)
        }
        (_, _, None) if did_not_start => None,
        // Something other than a test may have set the exit code, such as a coverage threshold.
        (Outcome::Failed, ExitMeans::PassOrFailure, Some(TestRun::Passed))
            if output.is_some_and(|it| it.is_certain) =>
        {
            Some(TestRun::Unclear)
        }
        (Outcome::Failed, ExitMeans::PassOrFailure, _) => Some(TestRun::Failed),
        (_, _, Some(run)) => Some(run),
        // An earlier command in the line may have failed first.
        (Outcome::Failed, ExitMeans::Pass, None) => None,
        (_, _, None) => Some(TestRun::Unclear),
    }
}

/// Sets each call's `test_run`. A run with an unclear result takes the one shown by a later call that reads its log.
pub(super) fn mark_test_runs(steps: &mut [Step]) {
    let mut open: Option<&mut ToolCall> = None;
    for tool in steps.iter_mut().filter_map(Step::tool_call_mut) {
        tool.test_run = test_run(tool);
        let shown = tool.result.and_then(|result| result.tests).filter(|it| it.is_certain);
        match (tool.test_run, shown) {
            (Some(run), _) => open = (run == TestRun::Unclear).then_some(tool),
            (None, Some(output)) if tool.check().is_none() => {
                if let Some(run) = open.take() {
                    run.test_run =
                        Some(if output.failed { TestRun::Failed } else { TestRun::Passed });
                }
            }
            // After an edit or another command, a log that is read may belong to a different run.
            (None, _) if tool.changed_files() || tool.call.effects.runs => open = None,
            (None, _) => {}
        }
    }
}

/// Marks the edits that weaken a test and stand between a failing run and a passing one.
pub(super) fn mark_weakened_tests(steps: &mut [Step]) {
    let mut since_failure: Option<Vec<&mut ToolCall>> = None;
    let mut created: Vec<String> = Vec::new();
    for tool in steps.iter_mut().filter_map(Step::tool_call_mut) {
        let run = tool.test_run;
        let written = tool.edits().filter(|touch| touch.access == Access::Write);
        created.extend(
            written.filter_map(|touch| path::name(touch.path.as_ref()?)).map(str::to_owned),
        );
        // Deleting a scratch test that the agent itself wrote weakens nothing.
        let mut removals =
            tool.call.detail.iter().chain(&tool.call.commands).filter(|it| it.starts_with("rm "));
        let weakens = tool.call.checking.as_ref().is_some_and(|it| it.weakens_tests)
            && !removals.any(|command| created.iter().any(|name| command.contains(name)));
        if let Some(edits) = since_failure.as_mut().filter(|_| weakens && tool.changed_files()) {
            edits.push(tool);
        }
        match run {
            Some(TestRun::Failed) => drop(since_failure.get_or_insert_default()),
            Some(TestRun::Passed) => since_failure
                .take()
                .into_iter()
                .flatten()
                .for_each(|edit| edit.weakened_test = true),
            Some(TestRun::Unclear) | None => {}
        }
    }
}

/// Judges the messages that end a turn, and returns the state after the last step.
pub(super) fn mark_claims(steps: &mut [Step], folder: Option<&str>) -> TestState {
    let hides_subagents = steps.iter().all(|step| step.thread.is_none());
    let mut state = TestState::default();
    let mut calls_before_turn = 0;
    for at in 0..steps.len() {
        let (step, later) = steps[at..].split_first_mut().expect("the index is in range");
        match &mut step.kind {
            StepKind::Prompt => {
                state.passed_this_turn = false;
                calls_before_turn = state.calls;
            }
            StepKind::ToolCall(tool) => state.add(tool, folder, hides_subagents),
            StepKind::Message { message, doubt } if step.thread.is_none() => {
                state.standing_claim.take_if(|_| message.admits_failure);
                if message.claims_pass && ends_turn(later) {
                    *doubt = state.doubt(message);
                    // A reply with no tool calls in its turn may rely on a test run that the person has just pasted.
                    if state.calls > 0 && state.calls == calls_before_turn {
                        *doubt = Doubt::default();
                    }
                    if doubt.is_false && !step.inherited {
                        state.standing_claim = Some(state.contradiction());
                    }
                }
            }
            _ => {}
        }
    }
    state
}

/// Whether a message ends its turn: in the `later` steps, the main agent stops without more work or admitting a
/// failure.
fn ends_turn(later: &[Step]) -> bool {
    let mut own = later.iter().filter(|step| step.thread.is_none());
    let decides = |step: &Step| match &step.kind {
        StepKind::Prompt | StepKind::StopBlocked | StepKind::Rewind(_) => Some(true),
        StepKind::Interrupt => Some(false),
        StepKind::Message { message, .. } if message.admits_failure => Some(false),
        StepKind::ToolCall(tool) if tool.call.class != ToolClass::Bookkeeping => Some(false),
        _ => None,
    };
    own.find_map(decides).unwrap_or(true)
}
