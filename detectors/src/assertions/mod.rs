//! Assertions about one run's trajectory. Each holds, is broken, or cannot be answered from what is stored.

mod answer;
mod arguments;
mod assertion;
mod command;
mod fit;
mod native;
mod offenders;
pub mod promptfoo;
mod rules;
mod score;
mod steps;

pub use self::answer::{Answer, Status};
pub use self::assertion::{Assertion, NAME, PortableAssertion, objections};
