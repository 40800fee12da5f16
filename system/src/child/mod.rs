//! Runs a child process so that it can be killed together with every process that it started.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub use self::platform::Child;

/// Returns a flag that SIGINT, SIGTERM and SIGHUP set from now on, instead of ending this process.
/// On Windows it is set by Ctrl-C.
pub fn interruption() -> io::Result<Arc<AtomicBool>> {
    interruption_unless(&Arc::default())
}

/// Like [`interruption`], except that while `is_idle` is set, the signals end the process as usual.
pub(crate) fn interruption_unless(is_idle: &Arc<AtomicBool>) -> io::Result<Arc<AtomicBool>> {
    let flag = Arc::<AtomicBool>::default();
    for signal in platform::interrupting_signals() {
        signal_hook::flag::register_conditional_default(signal, is_idle.clone())?;
        signal_hook::flag::register(signal, flag.clone())?;
    }
    Ok(flag)
}
