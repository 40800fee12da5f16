//! The world outside this process: child processes, git, HTTP servers and the machine's other users.

#[cfg(unix)]
pub mod capture;
#[cfg(unix)]
pub mod child;
pub mod git;
pub mod http;
pub mod keys;
pub mod user;
pub mod workspace;
