//! Turns events into facts that hold no content, and facts into a trajectory and its metrics. It does no I/O.
//!
//! A [`reduce::Reducer`] strips an event of prompts, file bodies and output, which leaves a fact to store.
//! [`sources::reconcile`] merges a session's stored facts so that each thing counts once. A
//! [`trajectory::Trajectory`] joins them into steps, and [`summarize`] measures each of the [`metrics`] on it.

#![warn(missing_docs)]

pub mod diagnosis;
pub mod entries;
mod file_kind;
pub mod forks;
pub mod merge;
pub mod metrics;
pub mod prices;
pub mod project;
pub mod reduce;
pub mod scoring;
pub mod sources;
pub mod spending;
mod summary;
pub mod surrogates;
pub mod trajectory;
mod word_list;
mod work;

pub use summary::{analysis_version, summarize};
