//! Timestamps, and the row versions that are made from them.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

/// Microseconds since 1970. Two calls in one process never return the same value.
pub(super) fn now_us() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64;
    LAST.fetch_max(now, Ordering::Relaxed);
    LAST.fetch_add(1, Ordering::Relaxed)
}

/// A version above the stored one, even if that came from a clock which is ahead. In that case it
/// adds a few microseconds of its own clock, so that two writers seldom choose the same version.
pub(super) fn next_version(stored: Option<u64>) -> u64 {
    let now = now_us();
    now.max(stored.map_or(0, |stored| stored + 1 + now % 1000))
}
