//! Evaluation: fixed suites of tasks, their outcomes, files of assertions, and the comparison of two arms.
//!
//! This crate is a client of the API, so it works the same on a local store and through a daemon.

#![warn(missing_docs)]

pub mod assertions;
pub mod compare;
pub mod outcomes;
pub mod suite;
pub mod view;
