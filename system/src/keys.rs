//! Keeps the keys to a shared store from programs that an agent may have written or edited.

use std::ffi::OsStr;
use std::process::Command;

pub const PASSWORD_VARIABLE: &str = "DRIFTGATE_DB_PASSWORD";
pub const TOKEN_VARIABLE: &str = "DRIFTGATE_TOKEN";
const STORE_VARIABLE: &str = "DRIFTGATE_DB";

/// It inherits no token, no password, and no address of ClickHouse, which may need neither.
pub fn keyless(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_remove(PASSWORD_VARIABLE).env_remove(TOKEN_VARIABLE);
    if std::env::var(STORE_VARIABLE).is_ok_and(|store| store.contains("://")) {
        command.env_remove(STORE_VARIABLE);
    }
    command
}
