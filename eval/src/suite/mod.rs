//! Suites: a [`Suite`] is a fixed set of [`Task`]s, and a [`SuiteRun`] is one arm's attempts at them. A run is
//! judged against the suite's history, or paired with a run of another arm.

mod claim;
mod definition;
mod file;
mod grader;
mod history;
mod outage;
mod paired;
mod rate;
mod reason;
mod report;
mod run;
mod task;

pub use self::claim::Claim;
pub use self::definition::{Change, Definition};
pub use self::file::Suite;
pub use self::history::main_arm;
pub use self::outage::Ending;
pub use self::paired::{PairedRuns, Progress, Stop};
pub use self::reason::Reason;
pub use self::report::{SuiteReport, Terms, conclude_pair, conclude_run};
pub(crate) use self::run::graded_sessions;
pub use self::run::{
    Pairing, SuiteRun, begin_run, end_sessions, record_attempt, require_base, runs,
};
pub use self::task::{Step, Task};

/// The config for the hooks in a suite's attempts. It turns off halts for drift, which would bias a comparison of arms.
pub fn config_for(config: &driftgate_config::Config, suite: &Suite) -> String {
    config.for_attempts(&suite.assertion_tables)
}
