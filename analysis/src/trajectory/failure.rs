//! Works out why a tool call failed, from its output and from what it ran.

use driftgate_model::Digest;
use driftgate_model::fact::{Check, Failure, Fault, program_hint};

use super::{Outcome, TestRun, ToolCall};

/// The cause of one failure. Failures with the same cause are equal.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FailureCause<'a> {
    /// What went wrong.
    pub fault: Fault,
    /// The tool that was called.
    pub tool: &'a str,
    /// For a command, the program that failed.
    pub program: Option<&'a str>,
    wording: u16,
}

impl FailureCause<'_> {
    /// An id that all failures with this cause share.
    pub fn signature(&self) -> String {
        let parts = [&self.fault.kind().to_string(), self.tool, self.program.unwrap_or_default()];
        let digest = parts.into_iter().fold(Digest::default(), Digest::and);
        format!("{:08x}", digest.and([self.fault as u8]).and(self.wording.to_le_bytes()).0 as u32)
    }
}

impl ToolCall {
    /// Why the call failed. A failure whose exit code a pipe hides counts too.
    pub fn failure(&self) -> Option<FailureCause<'_>> {
        let printed = self.printed_failure();
        let is_failed = self.outcome == Outcome::Failed;
        let fault = match (printed.map(|it| it.fault), self.check()) {
            (Some(fault), _) if fault != Fault::Other && self.test_run != Some(TestRun::Failed) => {
                fault
            }
            (
                Some(
                    fault @ (Fault::Build | Fault::Timeout | Fault::MissingModule | Fault::Denied),
                ),
                _,
            ) => fault,
            _ if self.test_run == Some(TestRun::Failed) => Fault::Test,
            _ if !is_failed => return None,
            (_, Some(Check::Build)) => Fault::Build,
            (_, Some(Check::Lint)) => Fault::Lint,
            (_, Some(Check::Remote)) => Fault::Test,
            (_, Some(Check::Tests) | None) => Fault::Other,
        };
        let printed = printed.filter(|it| it.fault == fault);
        let blamed = printed.and_then(|it| self.blamed(it));
        let program = match fault {
            // These are errors of the shell itself, whichever program it was asked to run.
            Fault::UnmatchedGlob | Fault::ShellSyntax => None,
            // The missing program may be one that the command's own program calls, so trust only the error's text.
            Fault::MissingProgram => blamed,
            Fault::Conflict if self.programs().any(|name| name == "git") => Some("git"),
            _ => blamed.or(self.program()),
        };
        Some(FailureCause {
            fault,
            tool: &self.call.tool,
            program,
            wording: printed.map_or(0, |it| it.wording),
        })
    }

    /// The program that most likely does the main work of the call's command.
    pub fn program(&self) -> Option<&str> {
        self.programs().next()
    }

    /// The kind of check, such as tests or a build, that the call's command runs.
    pub fn check(&self) -> Option<Check> {
        self.call.checking.as_ref()?.check
    }

    /// The failure that the call's output reports. If the call succeeded, it must name one of the call's own programs.
    pub(super) fn printed_failure(&self) -> Option<Failure> {
        let failure = self.result?.failure?;
        match self.outcome {
            Outcome::Failed => Some(failure),
            Outcome::Ok => self.blamed(failure).map(|_| failure),
            _ => None,
        }
    }

    fn blamed(&self, failure: Failure) -> Option<&str> {
        self.programs().find(|name| Some(program_hint(name)) == failure.blamed)
    }

    fn programs(&self) -> impl Iterator<Item = &str> {
        self.call.checking.iter().flat_map(|it| &it.programs).map(String::as_str)
    }
}
