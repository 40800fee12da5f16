//! Looks sessions up.

use driftgate_analysis::trajectory::Trajectory;
use driftgate_model::finding::Finding;
use driftgate_model::{Session, SessionKey};

use crate::{Engine, Error, Filter, Result, refresh};

impl Engine {
    /// The sessions that pass the filter, in the order in which they started.
    pub fn sessions(&mut self, filter: &Filter) -> Result<Vec<Session>> {
        let filter = self.follow(filter)?;
        self.stored_sessions(&filter)
    }

    /// The same, as of the last refresh.
    pub(crate) fn stored_sessions(&self, filter: &Filter) -> Result<Vec<Session>> {
        let mut sessions = self.store.summaries(&filter.into())?;
        filter.narrow(&mut sessions);
        Ok(sessions)
    }

    /// The one session whose id is, or starts with, `prefix`.
    pub fn session(&mut self, prefix: &str, agent: Option<&str>) -> Result<(Session, Trajectory)> {
        self.refresh()?;
        let mut keys = self.store.keys(prefix)?;
        keys.retain(|key| agent.is_none_or(|agent| key.agent == agent));
        if keys.iter().any(|key| key.id == prefix) {
            keys.retain(|key| key.id == prefix);
        }
        let missing = || Error::NoSuchSession(prefix.to_owned());
        if keys.len() > 1 {
            let matches =
                keys.iter().map(|SessionKey { agent, id }| format!("{id} ({agent})")).collect();
            return Err(Error::AmbiguousSession { prefix: prefix.to_owned(), matches });
        }
        let key = keys.first().ok_or_else(missing)?;
        let (session, record) =
            self.store.summary(key)?.zip(self.store.record(key)?).ok_or_else(missing)?;
        Ok((session, refresh::measure(key, record, None, &self.prices).1))
    }

    pub fn short_ids(&self) -> Result<ShortIds> {
        Ok(ShortIds::among(self.store.keys("")?.into_iter().map(|key| key.id).collect()))
    }

    /// Good only for the sessions that these findings quote, and quick in a store of any size.
    pub fn short_ids_for(&self, findings: &[Finding]) -> Result<ShortIds> {
        let evidence = findings.iter().flat_map(|finding| &finding.evidence);
        let seen = evidence
            .flat_map(|evidence| evidence.breaches.iter().chain(&evidence.latest))
            .map(|seen| &seen.session);
        let quoted = seen.chain(
            findings.iter().flat_map(|finding| [&finding.flagged_session, &finding.onset_session]),
        );
        let mut ids = Vec::new();
        for start in quoted
            .filter_map(|id| id.get(..ShortIds::SHORTEST))
            .collect::<std::collections::BTreeSet<_>>()
        {
            ids.extend(self.store.keys(start)?.into_iter().map(|key| key.id));
        }
        Ok(ShortIds::among(ids))
    }
}

/// Shortens ids as far as they stay unambiguous. Ids that begin with a time often share eight characters.
#[derive(Debug, Default)]
pub struct ShortIds(Vec<String>);

impl ShortIds {
    const SHORTEST: usize = 8;

    fn among(mut ids: Vec<String>) -> Self {
        ids.sort_unstable();
        ids.dedup();
        Self(ids)
    }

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
