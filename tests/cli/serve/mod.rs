//! The daemon, on ports that the system picks.

mod api;
mod daemon;
mod durability;
mod export;
mod exporter;
mod guards;
mod protocol;
mod spans;
mod watcher;
