//! Units, and how a value in each is written for a person.

use serde::Serialize;

/// What a metric's values count.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, serde::Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    /// A number of events, such as tool calls.
    Count,
    /// A fraction from 0 to 1, written as a percentage.
    Share,
    /// One quantity over another, with no upper bound.
    Ratio,
    /// A duration, written like `1h02m`.
    Seconds,
    /// A number of tokens, written like `12.3k`.
    Tokens,
    /// US dollars.
    Usd,
}

impl Unit {
    /// Writes a value briefly, with the digits that matter at its size.
    pub fn format(self, value: f64) -> String {
        match self {
            Self::Count => format!("{value:.0}"),
            Self::Share if value == 0.0 || (0.0995..0.995).contains(&value) || value >= 1.0 => {
                format!("{:.0}%", 100.0 * value)
            }
            Self::Share => format!("{:.1}%", 100.0 * value),
            Self::Ratio if value >= 99.95 => format!("{value:.0}"),
            Self::Ratio => format!("{value:.*}", if value < 0.995 { 2 } else { 1 }),
            Self::Seconds => match value.round() as u64 {
                seconds @ ..60 => format!("{seconds}s"),
                seconds @ ..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
                seconds => format!("{}h{:02}m", seconds / 3600, seconds % 3600 / 60),
            },
            Self::Tokens if value >= 999.95e6 => format!("{:.1}B", value / 1e9),
            Self::Tokens if value >= 999.95e3 => format!("{:.1}M", value / 1e6),
            Self::Tokens if value >= 1e4 => format!("{:.1}k", value / 1e3),
            Self::Tokens => {
                format!("{value:.*}", usize::from(value < 9.95 && value.fract() != 0.0))
            }
            Self::Usd if value > 0.0 && value < 0.01 => format!("${value:.4}"),
            Self::Usd => format!("${value:.*}", if value > 0.0 && value < 0.0995 { 3 } else { 2 }),
        }
    }

    /// A small amount that is added to a value before its logarithm is taken, so that zero has a logarithm.
    pub fn grain(self) -> f64 {
        match self {
            Self::Count | Self::Seconds | Self::Tokens => 1.0,
            Self::Share | Self::Ratio => 0.01,
            Self::Usd => 1e-6,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_short_and_never_round_to_a_false_whole() {
        for (unit, value, text) in [
            (Unit::Share, 0.034, "3.4%"),
            (Unit::Share, 0.997, "99.7%"),
            (Unit::Share, 1.0, "100%"),
            (Unit::Ratio, 6.6, "6.6"),
            (Unit::Seconds, 3725.0, "1h02m"),
            (Unit::Tokens, 999_990.0, "1.0M"),
            (Unit::Usd, 0.0333, "$0.033"),
            (Unit::Usd, 0.0004, "$0.0004"),
        ] {
            assert_eq!(unit.format(value), text);
        }
    }
}
