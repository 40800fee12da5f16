//! Brings the summaries of changed sessions up to date.

use std::collections::BTreeSet;

use driftgate_analysis::forks::{self, Relative};
use driftgate_analysis::prices::Prices;
use driftgate_analysis::scoring;
use driftgate_analysis::sources::reconcile;
use driftgate_analysis::trajectory::Trajectory;
use driftgate_model::SessionKey;
use driftgate_model::batch::{Chunk, Source};
use driftgate_model::fact::Fact;
use driftgate_store::Summary;

use crate::{Engine, Result};

/// How many summaries are saved together, which bounds memory and how long writers wait.
const SUMMARIES_PER_WRITE: usize = 512;

impl Engine {
    /// Every query does this first. Doing it ahead of them only makes them faster.
    pub fn refresh(&mut self) -> Result<()> {
        let stamp = driftgate_analysis::stamp(&self.prices);
        for keys in self.store.stale(stamp)?.chunks(SUMMARIES_PER_WRITE) {
            let summaries = keys
                .iter()
                .filter_map(|key| self.summarize(key).transpose())
                .collect::<Result<Vec<_>>>()?;
            self.store.save_summaries(stamp, &summaries)?;
        }
        Ok(())
    }

    fn summarize(&self, key: &SessionKey) -> Result<Option<Summary>> {
        Ok(self.store.record(key)?.map(|record| {
            let sources: BTreeSet<Source> =
                record.chunks.iter().map(|chunk| chunk.source).collect();
            let trajectory = trajectory(key, record.chunks, record.kin, &self.prices);
            let session = driftgate_analysis::summarize(
                key.clone(),
                &trajectory,
                record.given,
                sources.into_iter().collect(),
            );
            Summary { key: key.clone(), revision: record.revision, session }
        }))
    }
}

pub(crate) fn trajectory(
    key: &SessionKey,
    own: Vec<Chunk>,
    kin: Vec<(SessionKey, Vec<Chunk>)>,
    prices: &Prices,
) -> Trajectory {
    let mut facts = reconcile(own);
    let kin: Vec<(SessionKey, Vec<Fact>)> =
        kin.into_iter().map(|(key, chunks)| (key, reconcile(chunks))).collect();
    let kin: Vec<Relative<'_>> = kin.iter().map(|(key, facts)| Relative { key, facts }).collect();
    let inherited = forks::inherited(Relative { key, facts: &facts }, &kin);
    scoring::claim(key, &mut facts, &kin);
    Trajectory::new(facts, &inherited, prices)
}
