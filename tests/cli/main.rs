//! The real binary, end to end: one module for each command.

#![allow(clippy::unwrap_used)]

mod baseline;
mod check;
mod config;
mod demo;
mod explain;
mod gate;
mod hindsight;
mod hook;
mod ingest;
mod look;
#[cfg(unix)]
mod run;
mod serve;
mod setup;
mod support;
