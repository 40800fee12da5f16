//! Turns files into batches, one file at a time.

use std::collections::HashSet;
use std::fs::File;
use std::sync::Mutex;
use std::sync::mpsc::{SendError, SyncSender};

use driftgate_analysis::prices::Prices;
use driftgate_analysis::reduce::Reducer;
use driftgate_collector::{LineFault, Opened, ReadError, SessionFile};
use driftgate_model::Digest;
use driftgate_model::batch::{Batch, Chunk, FileProgress, Packed, Part, Source, SourceActivity};
use driftgate_store::Record;
use jiff::Timestamp;

use super::plan::{Job, Origin};
use super::report::{IngestReport, Problem, SkipReason};
use super::request::IngestRequest;
use crate::gather::Gatherer;
use crate::summaries;
use driftgate_config::Config;

pub(super) enum Message {
    Batch(Box<Batch>),
    Advanced(u64),
    Done(Box<IngestReport>),
}

enum Stop {
    File(ReadError),
    /// The writer has failed, and will say why.
    Writer,
}

impl<E: Into<ReadError>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::File(error.into())
    }
}

pub(super) struct Worker<'a> {
    gatherer: Gatherer<'a>,
    prices: &'a Prices,
    analysis_version: Digest,
    request: &'a IngestRequest,
    writer: SyncSender<Message>,
    /// How much of the current file has yet to be reported as done.
    bytes_left: u64,
}

impl<'a> Worker<'a> {
    pub fn new(
        reducer: &'a Reducer,
        config: &'a Config,
        request: &'a IngestRequest,
        writer: SyncSender<Message>,
    ) -> Self {
        Self {
            gatherer: Gatherer::new(reducer),
            prices: &config.prices,
            analysis_version: config.analysis_version(),
            request,
            writer,
            bytes_left: 0,
        }
    }

    pub fn run(mut self, queue: &Mutex<impl Iterator<Item = Job>>) {
        while let Some(job) = queue.lock().ok().and_then(|mut queue| queue.next()) {
            let mut report = IngestReport::default();
            self.bytes_left = job.size;
            match self.read(&job, &mut report) {
                Ok(()) => {}
                Err(Stop::Writer) => return,
                Err(Stop::File(error)) => {
                    self.gatherer.take();
                    let (line, reason) = match &error {
                        ReadError::UnknownFormat => (None, SkipReason::UnknownFormat),
                        ReadError::Io(_) => (None, SkipReason::UnreadableFile),
                        ReadError::Refused(fault) => (fault.line, fault.reason),
                    };
                    report.note(Problem {
                        path: job.shown,
                        line,
                        reason,
                        cause: error.to_string(),
                        named: job.named,
                    });
                }
            }
            if self
                .advance(u64::MAX)
                .and_then(|()| self.send(Message::Done(Box::new(report))))
                .is_err()
            {
                return;
            }
        }
    }

    fn read(&mut self, job: &Job, report: &mut IngestReport) -> Result<(), Stop> {
        let mut file = match &job.origin {
            Origin::Stdin => SessionFile::stream(Box::new(std::io::stdin()))?,
            Origin::Pipe(path) => SessionFile::stream(Box::new(File::open(path)?))?,
            Origin::File(path) => {
                match SessionFile::open(path, job.offset.as_ref(), self.request.reread)? {
                    Opened::Changed(file) => file,
                    Opened::Unchanged => {
                        report.files_unchanged += 1;
                        return Ok(());
                    }
                }
            }
        };
        self.gatherer.open(job.stored_path.clone());
        let mut offset = job.offset.clone();
        let mut sessions_seen = HashSet::new();
        let mut replaces = self.request.reread;
        loop {
            let piece = file.read_piece(&mut self.gatherer)?;
            replaces |= piece.corrects.is_some();
            if let Some(fault) = piece.refusal.clone().filter(|_| piece.corrects.is_none()) {
                return Err(ReadError::Refused(fault).into());
            }
            report.bytes_read += piece.bytes;
            report.lines_read += piece.lines;
            for LineFault { line, reason, cause } in piece.faults {
                report.note(Problem { path: job.shown.clone(), line, reason, cause, named: false });
            }
            let mut parts = self.gatherer.take();
            parts.retain(|_| piece.refusal.is_none());
            for part in &mut parts {
                part.replaces = replaces && sessions_seen.insert(part.session.clone());
                let is_whole = offset.is_none() && piece.is_last;
                self.pack(part, piece.source, is_whole);
            }
            let now = Timestamp::now().into();
            let sighting = parts.first().map(|part| SourceActivity {
                agent: part.session.agent.clone(),
                route: Source::File.name().to_owned(),
                first_seen_at: now,
                last_seen_at: now,
                records: piece.lines,
                used: None,
            });
            // An earlier release may have found sessions in this file that the current reader does not. An empty
            // replacing part clears what the file added to each.
            let former =
                piece.corrects.iter().flat_map(|last| job.former_sessions.iter().chain([last]));
            for session in former.filter(|session| sessions_seen.insert((*session).clone())) {
                parts.push(Part { replaces: true, ..Part::new(session.clone()) });
            }
            let to = file.file_offset()?;
            let progress = job.stored_path.clone().map(|path| FileProgress {
                path,
                from: offset.replace(to.clone()),
                to,
                was_rewritten: piece.was_rewritten,
            });
            self.send(Message::Batch(Box::new(Batch {
                source: piece.source,
                file: progress,
                parts,
                user_attributes: self.request.user_attributes.clone(),
                sighting,
            })))?;
            if let Some(fault) = piece.refusal {
                return Err(ReadError::Refused(fault).into());
            } else if piece.is_last {
                report.files_read += 1;
                return Ok(());
            }
            self.advance(piece.bytes)?;
        }
    }

    /// Packs a part's facts for the store. Most files hold one whole session (`is_whole`), whose summary is computed
    /// here too, while its facts are in memory.
    fn pack(&self, part: &mut Part, source: Source, is_whole: bool) {
        let Some(Ok(bytes)) = (!part.facts.is_empty()).then(|| driftgate_store::pack(&part.facts))
        else {
            return;
        };
        let chunks = vec![Chunk { source, facts: std::mem::take(&mut part.facts) }];
        let alone = (is_whole && part.part_of.is_none()).then(|| {
            let user_attributes = part.user_attributes.clone().under(&self.request.user_attributes);
            let record = Record { chunks, user_attributes, ..Record::default() };
            let (session, _) = summaries::measure(&part.session, record, None, self.prices);
            (self.analysis_version, session.map(Box::new))
        });
        part.packed = Some(Packed { bytes, alone });
    }

    fn advance(&mut self, bytes: u64) -> Result<(), Stop> {
        let bytes = bytes.min(self.bytes_left);
        self.bytes_left -= bytes;
        self.send(Message::Advanced(bytes))
    }

    fn send(&self, message: Message) -> Result<(), Stop> {
        self.writer.send(message).map_err(|SendError(_)| Stop::Writer)
    }
}
