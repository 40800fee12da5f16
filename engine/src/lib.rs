//! The local use cases: what the API does on a store, and the reading of logs on this machine.
//!
//! [`connect`] makes the one choice between a store and a daemon. [`Local`] implements the API on a
//! store, by calling the private modules here, each of which takes only the store and the config.
//! [`ingest`], [`hooks`] and [`tables`] are clients of the API, so they work with either.

#![warn(missing_docs)]

mod admission;
mod alerts;
mod assertions;
mod backlog;
pub mod backup;
pub mod baseline_file;
mod baselines;
mod check;
mod diagnosis;
mod doctor;
mod drift;
mod entries;
mod error;
pub mod failures;
mod folding;
mod gate;
mod gather;
mod history;
pub mod hooks;
mod hygiene;
pub mod ingest;
mod ledger;
mod local;
mod location;
mod maintenance;
mod offences;
mod open;
pub mod otlp;
mod outcomes;
mod outdated;
mod pages;
mod projects;
mod query;
mod records;
mod remarks;
mod remask;
pub mod rollup;
mod spend;
mod summaries;
pub mod tables;
mod terms;
mod unchanged;

use driftgate_api::{Api, Client, Result};
use driftgate_config::Config;

pub use self::alerts::Delivery;
pub use self::doctor::has_unknown_logs;
pub use self::local::Local;
pub use self::location::Location;
pub use self::open::{Purpose, buffer_gate};

/// Opens the API for a location: directly on a store, or as the client of a daemon.
pub fn connect(location: &Location, config: Config, purpose: Purpose) -> Result<Box<dyn Api>> {
    if !purpose.is_for_gate() {
        config.require_prices()?;
    }
    Ok(match location {
        Location::Server(server) => Box::new(Client::new(server, config, !purpose.is_for_gate())?),
        Location::File(_) | Location::ClickHouse(_) => {
            Box::new(Local::open(location, config, purpose)?)
        }
    })
}
