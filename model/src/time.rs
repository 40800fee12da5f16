//! Instants, to the millisecond.

use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Milliseconds since 1970, UTC. RFC 3339 in JSON, a number in the store.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub i64);

impl Time {
    /// What a record gets when neither it nor any record before it has a time.
    pub const UNKNOWN: Self = Self(0);

    /// Reads an RFC 3339 time.
    pub fn parse(text: &str) -> Option<Self> {
        text.parse::<Timestamp>().ok().map(Self::from)
    }

    /// Whether the time is within the range of dates. A number from a log may not be.
    pub fn is_real(self) -> bool {
        Timestamp::from_millisecond(self.0).is_ok()
    }

    /// Whether it is further ahead of `now` than a wrong time zone could put it.
    pub fn is_far_after(self, now: Self) -> bool {
        self.since(now) > Duration::from_secs(24 * 3600)
    }

    /// The time as a `jiff` timestamp, or the start of 1970 if it is out of range.
    pub fn timestamp(self) -> Timestamp {
        Timestamp::from_millisecond(self.0).unwrap_or(Timestamp::UNIX_EPOCH)
    }

    /// The time that has passed since `earlier`, or zero if that is in fact later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0).try_into().unwrap_or(0))
    }
}

impl From<Timestamp> for Time {
    fn from(timestamp: Timestamp) -> Self {
        Self(timestamp.as_millisecond())
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3}", self.timestamp())
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.collect_str(self)
        } else {
            serializer.serialize_i64(self.0)
        }
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if !deserializer.is_human_readable() {
            return i64::deserialize(deserializer).map(Self);
        }
        Self::parse(&String::deserialize(deserializer)?)
            .ok_or_else(|| serde::de::Error::custom("a time must be RFC 3339"))
    }
}

impl JsonSchema for Time {
    fn schema_name() -> Cow<'static, str> {
        "Time".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "An RFC 3339 time, to the millisecond. The start of 1970 stands for an unknown time.",
            "type": "string",
            "format": "date-time",
        })
    }
}

/// A time from a log: RFC 3339, or milliseconds since 1970 if it is outside the range of dates.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a time must be RFC 3339, or milliseconds since 1970")]
#[schemars(rename = "LoggedTime")]
pub(crate) enum Exact {
    Date(Time),
    Milliseconds(i64),
}

/// For `#[serde(with)]` on a time from a log, so that JSON keeps even one that is no date.
pub(crate) mod exact {
    use super::{Deserialize, Deserializer, Exact, Serialize, Serializer, Time};

    pub fn serialize<S: Serializer>(time: &Time, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() && time.is_real() {
            time.serialize(serializer)
        } else {
            serializer.serialize_i64(time.0)
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Time, D::Error> {
        if !deserializer.is_human_readable() {
            return Time::deserialize(deserializer);
        }
        Ok(match Exact::deserialize(deserializer)? {
            Exact::Date(time) => time,
            Exact::Milliseconds(milliseconds) => Time(milliseconds),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offsets_are_converted_to_utc() {
        let time = Time::parse("2026-03-01T02:00:00+02:00").unwrap();
        assert_eq!(time.to_string(), "2026-03-01T00:00:00.000Z");
    }

    #[test]
    fn a_later_start_gives_no_negative_duration() {
        assert_eq!(Time(5).since(Time(9)), Duration::ZERO);
    }
}
