//! Numbers as the JSON views write them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

/// A value without the noise that sums of floats gather, and without `.0` where it is whole.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
pub struct Number(pub f64);

impl Number {
    /// The value to nine decimals.
    pub fn rounded(self) -> f64 {
        if self.0.abs() < 1e6 { (self.0 * 1e9).round() / 1e9 } else { self.0 }
    }
}

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.rounded() {
            whole if whole.fract() == 0.0 && whole.abs() < 9e15 => {
                serializer.serialize_i64(whole as i64)
            }
            other => serializer.serialize_f64(other),
        }
    }
}
