//! Reads the sessions that a group's detectors have yet to see, a page at a time.

use driftgate_api::Filter;
use driftgate_model::{Digest, Session, Time};
use driftgate_store::{Backlog, Group, Selection, Store};

use crate::error::Result;
use crate::query;

/// A group's backlog, without the sessions that a filter leaves out.
pub(crate) struct Pages {
    pub backlog: Backlog,
    selection: Selection,
}

impl Pages {
    /// Starts from the checkpoint that was saved under `rules`, if there is one. The filter's `since` is ignored.
    pub fn of(
        store: &dyn Store,
        group: &Group,
        filter: &Filter,
        rules: Option<Digest>,
    ) -> Result<Self> {
        let filter = Filter { since: None, ..filter.clone() };
        let mut backlog = store.backlog(group, rules)?;
        backlog.sessions.iter_mut().for_each(|sessions| filter.narrow(sessions));
        let since = backlog.checkpoint.as_ref().map(|(through, _)| Time(through.0 + 1));
        let selection = Selection { since, ..query::selection_in(group, &filter) };
        Ok(Self { backlog, selection })
    }

    /// Calls `take` with the sessions that started at or after `since` and before `until`, oldest first.
    pub fn for_each(
        &self,
        store: &dyn Store,
        since: Option<Time>,
        until: Option<Time>,
        mut take: impl FnMut(&[Session]),
    ) -> Result<()> {
        if let Some(sessions) = &self.backlog.sessions {
            let place = |time: Time| sessions.partition_point(|it| it.started_at < time);
            take(&sessions[since.map_or(0, place)..until.map_or(sessions.len(), place)]);
            return Ok(());
        }
        let selection = Selection {
            since: since.max(self.selection.since),
            until: until.into_iter().chain(self.selection.until).min(),
            ..self.selection.clone()
        };
        query::scan(store, selection, |page| {
            take(&page);
            Ok(())
        })
    }
}
