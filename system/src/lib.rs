//! Deals with what lies outside this process: child processes, git, HTTP servers and other users.

#![warn(missing_docs)]

#[cfg(unix)]
pub mod capture;
#[cfg(unix)]
pub mod child;
pub mod git;
pub mod http;
pub mod keys;
pub mod user;
pub mod workspace;
