//! The types and helpers that adapters are built from.

pub(crate) mod env;
mod event;
pub(crate) mod file;
pub(crate) mod hooks;
mod installed;
pub(crate) mod json;
mod problem;
pub(crate) mod process;
mod profile;
mod run;
pub(crate) mod status_line;
mod telemetry;

pub use self::event::{Answer, HookEvent};
pub use self::file::Change;
pub(crate) use self::hooks::Hook;
pub use self::hooks::HookCommand;
pub(crate) use self::installed::HooksFile;
pub(crate) use self::problem::Invocation;
pub use self::problem::{Cause, Problem};
pub(crate) use self::profile::{Hooks, Profile, Scope, from_repository_root};
pub(crate) use self::run::RunSetup;
pub(crate) use self::telemetry::{ENDPOINT_VARIABLE, Export, Exporter, JsonExporter};
