//! Decides whether a run in progress may go on.
//!
//! A [`Run`] answers each [`Question`] by a [`Policy`]. The crate does no I/O: what it needs from
//! the store it asks of [`Evidence`]. A decision works on a [`Memory`] of bounded size, so it costs
//! the same at any length of run. The whole session is measured only now and then, and when a
//! budget may have been reached.

#![warn(missing_docs)]

pub mod claims;
mod drift;
mod evidence;
mod memory;
mod outlook;
pub mod paths;
mod policy;
pub mod route;
mod run;
mod settings;

pub use self::drift::RULE as DRIFT;
pub use self::evidence::Evidence;
pub use self::memory::Memory;
pub use self::outlook::Outlook;
pub use self::policy::Policy;
pub use self::run::{Question, Run};
pub use self::settings::{Fail, Mode, OnDrift, OnFalsePass, Settings};

/// The rule named in a halt by hand.
pub const MANUAL: &str = "manual";
