//! Loads the configuration: the user's own file, tightened by the repository's `driftgate.toml`.

#![warn(missing_docs)]

mod aliases;
mod error;
mod judging;
mod origin;
mod outputs;
mod prices;
mod repository;
mod settings;
mod team;
mod toml_file;
mod values;
mod verification;

pub use self::aliases::Aliases;
pub use self::error::{Error, Result};
pub use self::judging::Judging;
pub use self::origin::Origin;
pub use self::outputs::{AlertFormat, AlertTarget, Destination, Endpoint, Export};
pub use self::settings::{Config, FILE_NAME, distinct, own_file, schema};
pub use self::team::{Retention, Scope, Server, Token, TokenHash};
pub use self::toml_file::{read_as, read_text};
pub use self::values::{Command, Dollars, Rate, Timeout, duration};
pub use self::verification::{Judge, Probe, Review, Step, Via};
