//! The real binary, end to end: one module for each command.

#![allow(clippy::unwrap_used)]

mod admission;
mod assertions;
mod baseline;
mod check;
mod compare;
mod config;
mod contract;
mod daily_budget;
mod demo;
mod diagnose;
mod explain;
#[cfg(unix)]
mod fleet;
mod gate;
mod halts;
mod hindsight;
mod hook;
mod hygiene;
mod ingest;
mod judge;
mod ledger;
mod look;
mod maintenance;
mod offences;
#[cfg(unix)]
mod other_user;
mod outcomes;
mod preflight;
mod projects;
mod questions;
mod read_only;
mod releases;
mod report;
mod review;
mod route;
#[cfg(unix)]
mod run;
mod secrets;
mod serve;
mod setup;
mod status;
#[cfg(unix)]
mod suite;
mod support;
mod tables;
mod team;
