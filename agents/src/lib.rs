//! Connects coding agents to the gate: their settings, how they are launched, and the replies that halt them.
//!
//! An agent calls `driftgate hook` before and after each tool call. This crate does four things for that:
//!
//! - [`setup`] puts the hooks in the agent's settings, or takes them out.
//! - [`status`] says whether the agent will run them.
//! - [`launch`] gives the hooks to one command, and leaves the settings alone.
//! - [`reply`] turns the gate's decision into output that the agent obeys.
//!
//! [`service`] starts the daemon at login.
//!
//! None of the four names an agent. All that differs between agents is behind the trait in
//! `adapter.rs`, which each agent implements in its own file or folder in `adapters/`.

#![warn(missing_docs)]

mod adapter;
mod adapters;
mod common;
mod error;
pub mod launch;
pub mod reply;
pub mod service;
pub mod setup;
pub mod status;

#[cfg(unix)]
pub use self::adapters::interrupt_turn;
pub use self::common::HookCommand;
pub use self::common::env::on_path;
pub use self::error::{Error, Result};
