//! The daemon, on ports that the system picks.

mod alerts;
mod api;
pub mod daemon;
mod durability;
mod export;
mod exporter;
mod growth;
mod guards;
mod pages;
mod protocol;
mod scopes;
pub mod spans;
mod watcher;
