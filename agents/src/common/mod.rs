//! The types and helpers that adapters are built from.

pub(crate) mod env;
pub(crate) mod event;
pub(crate) mod file;
pub(crate) mod hooks;
pub(crate) mod installed;
pub(crate) mod json;
pub(crate) mod layout;
pub(crate) mod problem;
pub(crate) mod process;
pub(crate) mod run;
pub(crate) mod telemetry;
