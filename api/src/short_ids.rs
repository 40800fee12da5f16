//! Shortens sessions' ids for display.

use std::collections::BTreeSet;

use driftgate_model::finding::Finding;

use crate::error::Result;
use crate::operations::Api;

/// Shortens ids as far as they stay unambiguous. Ids that begin with a time often share eight characters.
#[derive(Debug, Default)]
pub struct ShortIds(Vec<String>);

impl ShortIds {
    const SHORTEST: usize = 8;

    /// Shortens the id of any session in the store.
    pub fn of_all(api: &mut dyn Api) -> Result<Self> {
        Ok(Self::among(api.session_ids(vec![String::new()])?))
    }

    /// Shortens only the ids that these findings quote, which is quick in a store of any size.
    pub fn of_findings(api: &mut dyn Api, findings: &[Finding]) -> Result<Self> {
        let mut quoted = Vec::new();
        for finding in findings {
            quoted.extend([&finding.flagged_session, &finding.onset_session]);
            let seen = finding.evidence.iter().flat_map(|it| it.breaches.iter().chain(&it.latest));
            quoted.extend(seen.map(|seen| &seen.session));
            quoted.extend(finding.explanation.iter().flatten().flat_map(|it| &it.examples));
        }
        Self::of_ids(api, quoted)
    }

    /// Shortens only these ids, which is quick in a store of any size.
    pub fn of_ids<'a>(
        api: &mut dyn Api,
        ids: impl IntoIterator<Item = &'a String>,
    ) -> Result<Self> {
        /// Past this many, one look at all ids is quicker.
        const MAX_LOOKUPS: usize = 200;
        let starts: BTreeSet<&str> =
            ids.into_iter().filter_map(|id| id.get(..Self::SHORTEST)).collect();
        if starts.len() > MAX_LOOKUPS {
            return Self::of_all(api);
        }
        Ok(Self::among(api.session_ids(starts.into_iter().map(str::to_owned).collect())?))
    }

    fn among(mut ids: Vec<String>) -> Self {
        ids.sort_unstable();
        ids.dedup();
        Self(ids)
    }

    /// The shortest start of this id that no other has, and at least eight characters.
    pub fn of<'a>(&self, id: &'a str) -> &'a str {
        let at = self.0.partition_point(|other| other.as_str() < id);
        let neighbours =
            self.0.iter().skip(at.saturating_sub(1)).take(3).filter(|other| *other != id);
        let shared = neighbours
            .map(|other| other.bytes().zip(id.bytes()).take_while(|(a, b)| a == b).count())
            .max();
        let length = shared.map_or(0, |shared| shared + 1).max(Self::SHORTEST);
        // A word cut in two reads as a typo, so only ids of the usual hexadecimal kind are shortened.
        let is_hex = id.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
        id.get(..length).filter(|_| is_hex).unwrap_or(id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_kept_as_long_as_it_needs_to_be() {
        let ids = ["019d6ca5-87df-7a13", "019d6ca5-8800-7a13", "ffae836b-9420", "nightly-run-12"];
        let short = ShortIds::among(ids.map(str::to_owned).to_vec());
        assert_eq!(
            ids.map(|id| short.of(id)),
            ["019d6ca5-87", "019d6ca5-88", "ffae836b", "nightly-run-12"]
        );
    }
}
