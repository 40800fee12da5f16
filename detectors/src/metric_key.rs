//! Deserialises a metric's name into the registry's own `&'static str`.

use std::collections::BTreeMap;

use driftgate_analysis::metrics;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

/// The name of a metric, as the registry holds it.
///
/// Fields use this alias because serde would try to borrow a plain `&str` from its input.
pub type MetricKey = &'static str;

fn look_up<E: Error>(name: &str) -> Result<MetricKey, E> {
    metrics::named(name).map(|metric| metric.name).map_err(E::custom)
}

pub(crate) fn one<'de, D: Deserializer<'de>>(deserializer: D) -> Result<MetricKey, D::Error> {
    look_up(&String::deserialize(deserializer)?)
}

pub(crate) fn list<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<MetricKey>, D::Error> {
    Vec::<String>::deserialize(deserializer)?.iter().map(|name| look_up(name)).collect()
}

pub(crate) fn map<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<BTreeMap<MetricKey, T>, D::Error> {
    let by_name = BTreeMap::<String, T>::deserialize(deserializer)?;
    by_name.into_iter().map(|(name, value)| Ok((look_up(&name)?, value))).collect()
}
