//! Reads a failed call's error from its log, since the store does not keep it.

use std::path::Path;

use driftgate_analysis::diagnosis::Example;
use driftgate_analysis::reduce::error_excerpt;
use driftgate_collector::{FileSink, Opened, SessionFile};
use driftgate_model::SessionKey;
use driftgate_model::batch::{Lineage, UserAttributes};
use driftgate_model::event::{Event, EventKind, Sink};

use super::Reader;

impl Reader {
    /// The path of a stored log as it is on this machine. `None` if it is on another.
    pub fn local_path<'a>(&self, stored: &'a str) -> Option<&'a Path> {
        stored.strip_prefix(&self.store.machine()).map(Path::new).filter(|path| path.is_absolute())
    }

    /// The first lines of an example's error, with secrets masked. `None` if its log is on another
    /// machine, is gone, or no longer holds it.
    pub fn error_of(&self, example: &Example) -> Option<Vec<String>> {
        let path = self.local_path(example.file.as_ref()?).filter(|path| path.is_file())?;
        let Opened::Changed(mut file) = SessionFile::open(path, None, true).ok()? else {
            return None;
        };
        let mut search = Search { example, line: None, found: None };
        while !file.read_piece(&mut search).ok()?.is_last && search.found.is_none() {}
        search.found
    }
}

struct Search<'a> {
    example: &'a Example,
    line: Option<u64>,
    found: Option<Vec<String>>,
}

impl Sink for Search<'_> {
    fn event(&mut self, _: &SessionKey, event: Event<'_>) {
        if let EventKind::Result(result) = event.kind
            && self.line == self.example.line
            && result.call_id.to_string() == self.example.call_id
        {
            self.found = result.output.map(error_excerpt);
        }
    }

    fn lineage(&mut self, _: &SessionKey, _: Lineage) {}

    fn part_of(&mut self, _: &SessionKey, _: &SessionKey) {}
}

impl FileSink for Search<'_> {
    fn at_line(&mut self, line: Option<u64>) {
        self.line = line;
    }

    fn moves_to(&mut self, _: &SessionKey, _: &SessionKey) {}

    fn give(&mut self, _: &SessionKey, _: &UserAttributes) {}
}
