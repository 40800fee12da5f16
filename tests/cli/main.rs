//! The real binary, end to end: one module for each command.

#![allow(clippy::unwrap_used)]

mod check;
mod config;
mod demo;
mod explain;
mod ingest;
mod look;
mod serve;
mod support;
