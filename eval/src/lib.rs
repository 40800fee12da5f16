//! Evaluation: fixed suites of tasks, their outcomes, files of assertions, and the comparison of two arms.
//!
//! All of it is a client of the API, so it works alike on a store and through a daemon.

#![warn(missing_docs)]

pub mod assertions;
pub mod compare;
pub mod outcomes;
pub mod suite;
pub mod view;
