//! What Codex needs beyond settings and replies: trust in its hooks, and a way to end its turn.

pub(crate) mod config;
#[cfg(unix)]
mod interrupt;

use std::path::PathBuf;

#[cfg(unix)]
pub(crate) use self::interrupt::end_turn;
#[cfg(unix)]
pub use self::interrupt::interrupt_turn;

#[cfg(not(unix))]
pub(crate) fn end_turn(_: &crate::reply::HookEvent, _: &str) -> Result<(), String> {
    Err("a turn of Codex can be ended only on Unix".to_owned())
}

pub(crate) fn home() -> crate::Result<PathBuf> {
    crate::folder("CODEX_HOME", ".codex")
}
