//! Reads OpenHands's times, which are local and name no zone.

use driftgate_model::Time;
use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};

/// The time zone in which `moment` reads as `local`, within a few seconds, if there is such a zone.
pub(super) fn zone(local: &str, moment: Time) -> Option<TimeZone> {
    const QUARTER_HOUR_MS: i64 = 15 * 60_000;
    const MAX_OFFSET_QUARTERS: i64 = 14 * 4;
    const TOLERANCE_MS: i64 = 5000;
    let ahead_ms = time(local, &TimeZone::UTC)?.0.checked_sub(moment.0)?;
    let quarters = (ahead_ms as f64 / QUARTER_HOUR_MS as f64).round() as i64;
    if quarters.abs() > MAX_OFFSET_QUARTERS
        || (ahead_ms - quarters * QUARTER_HOUR_MS).abs() > TOLERANCE_MS
    {
        return None;
    }
    Offset::from_seconds((quarters * QUARTER_HOUR_MS / 1000) as i32).ok().map(TimeZone::fixed)
}

/// Reads a time, which is in `zone` unless it has an offset.
pub(super) fn time(text: &str, zone: &TimeZone) -> Option<Time> {
    let local = || zone.to_timestamp(text.parse::<DateTime>().ok()?).ok().map(Time::from);
    Time::parse(text).or_else(local)
}
