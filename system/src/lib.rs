//! Deals with what lies outside this process: child processes, git, HTTP servers and other users.

#![warn(missing_docs)]

pub mod capture;
pub mod child;
pub mod git;
pub mod http;
pub mod install;
pub mod keys;
pub mod shell;
pub mod user;
pub mod workspace;
