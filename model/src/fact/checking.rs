//! What a call has to do with tests and other checks.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a call's arguments show of the checks that it runs or changes.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Checking {
    /// The most telling check that its command runs.
    pub check: Option<Check>,
    /// What the exit code says of that check.
    pub exit: ExitMeans,
    /// The programs in its command, with the one that most likely does the work first.
    pub programs: Vec<String>,
    /// Whether it skips, deletes or hollows out a test.
    pub weakens_tests: bool,
}

/// The kinds of check, from the least telling to the most.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[schemars(rename = "CheckKind")]
pub enum Check {
    /// A compiler or a type checker.
    Build,
    /// A linter or a formatter.
    Lint,
    /// It looks at checks that ran elsewhere, as `gh pr checks` does.
    Remote,
    /// A test runner.
    Tests,
}

/// What a command line's exit code says of the check in it.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ExitMeans {
    /// Nothing, as in `pytest | tail` and `pytest || true`.
    #[default]
    Nothing,
    /// Zero is a pass, but another command may be what fails, as in `ruff check && pytest`.
    Pass,
    /// Zero is a pass, and any other code a failure.
    PassOrFailure,
}

/// What a call's output says of tests.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TestOutput {
    /// Whether any failed.
    pub failed: bool,
    /// Whether only a test runner prints this. A bare `OK` counts only after a command that runs tests.
    pub is_certain: bool,
    /// Whether the last verdict in the output is a failure.
    pub ends_failed: bool,
}
