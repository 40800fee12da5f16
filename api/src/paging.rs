//! Goes through sessions a page at a time, so that memory does not grow with the store.

use driftgate_model::Session;
use driftgate_model::slice::{Position, Slice};

use crate::error::Result;
use crate::filter::Filter;
use crate::operations::Api;

/// How many sessions are asked for at a time.
pub const SESSIONS_PER_PAGE: usize = 2000;

/// The sessions that pass a filter, in the order in which they started.
#[derive(Debug, Clone)]
pub struct SessionPages {
    filter: Filter,
    /// The last session that has been given or left out.
    after: Option<Position>,
    before: Option<Position>,
    left: usize,
}

impl SessionPages {
    /// All of them.
    pub fn all(filter: Filter) -> Self {
        Self { filter, after: None, before: None, left: usize::MAX }
    }

    /// The newest `limit` of those before a position. No limit, or one of zero, gives all.
    pub fn newest(
        api: &mut dyn Api,
        filter: Filter,
        before: Option<Position>,
        limit: Option<usize>,
    ) -> Result<Self> {
        let mut pages = Self { before, ..Self::all(filter) };
        if let Some(limit) = limit.filter(|limit| *limit > 0) {
            let slice = Slice { skip: limit, take: 1, ..Slice::default() };
            let left_out =
                api.slice_of_sessions(pages.filter.clone(), None, pages.before.clone(), slice)?;
            pages.after = left_out.first().map(Position::of);
            pages.left = limit;
        }
        Ok(pages)
    }

    /// Before the first page is read, whether the limit leaves older sessions out.
    pub fn has_older(&self) -> bool {
        self.after.is_some()
    }

    /// The next page, which is empty after the last.
    pub fn next_page(&mut self, api: &mut dyn Api) -> Result<Vec<Session>> {
        if self.left == 0 {
            return Ok(Vec::new());
        }
        let take = self.left.min(SESSIONS_PER_PAGE);
        let slice = Slice { is_ascending: true, take, ..Slice::default() };
        let page = api.slice_of_sessions(
            self.filter.clone(),
            self.after.clone(),
            self.before.clone(),
            slice,
        )?;
        self.left = if page.len() < take { 0 } else { self.left - take };
        self.after = page.last().map(Position::of);
        Ok(page)
    }

    /// Whether the last page is known to have been read.
    pub fn is_done(&self) -> bool {
        self.left == 0
    }

    /// Calls `take` with each page that is left.
    pub fn for_each<E: From<crate::Error>>(
        mut self,
        api: &mut dyn Api,
        mut take: impl FnMut(&mut dyn Api, Vec<Session>) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        while !self.is_done() {
            let page = self.next_page(api)?;
            take(api, page)?;
        }
        Ok(())
    }
}
