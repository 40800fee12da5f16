//! Hides a shared store's credentials from programs that an agent may have written or edited.

use std::ffi::OsStr;
use std::process::Command;

/// The environment variable with the password for ClickHouse.
pub const PASSWORD_VARIABLE: &str = "DRIFTGATE_DB_PASSWORD";
/// The environment variable with the token for a driftgate daemon.
pub const TOKEN_VARIABLE: &str = "DRIFTGATE_TOKEN";
const STORE_VARIABLE: &str = "DRIFTGATE_DB";

/// A command that inherits neither the token nor the password. Nor does it inherit the address of
/// ClickHouse, since that server may accept anyone who can find it.
pub fn keyless(program: impl AsRef<OsStr>) -> Command {
    // By itself, Windows finds only an `.exe`, and so would miss `npm.cmd`.
    #[cfg(windows)]
    let program = match std::path::Path::new(&program).components().count() {
        1 => which::which(&program).unwrap_or_else(|_| program.as_ref().into()),
        _ => program.as_ref().into(),
    };
    let mut command = Command::new(program);
    command.env_remove(PASSWORD_VARIABLE).env_remove(TOKEN_VARIABLE);
    if std::env::var(STORE_VARIABLE).is_ok_and(|store| store.contains("://")) {
        command.env_remove(STORE_VARIABLE);
    }
    command
}
