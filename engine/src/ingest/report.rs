//! What an ingest read, and what it skipped and why.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

pub use driftgate_collector::SkipReason;
use driftgate_model::SessionKey;
use serde::{Serialize, Serializer};

/// How many problems of one reason are kept in full. All of them are counted.
const MAX_PROBLEMS: u64 = 1000;

/// What one ingest read and skipped.
#[derive(Debug, Default, Serialize)]
pub struct IngestReport {
    /// How many files were read.
    pub files_read: u64,
    /// How many files had not changed since they were last read.
    pub files_unchanged: u64,
    /// The files that an earlier release had read, and that were read again by this one's rules.
    pub files_reread: u64,
    /// How many bytes were read.
    pub bytes_read: u64,
    /// How many lines were read.
    pub lines_read: u64,
    /// The sessions that had something new, by agent.
    pub sessions: BTreeMap<String, usize>,
    /// How many sessions the store holds after the ingest.
    pub sessions_in_store: usize,
    /// How many lines or files were skipped, by reason.
    pub skipped: BTreeMap<SkipReason, u64>,
    /// The details of what was skipped, for the first 1,000 of each reason and for every file that the user
    /// named.
    pub problems: Vec<Problem>,
    /// Every session in the named inputs, new or not.
    #[serde(skip)]
    pub held: Vec<SessionKey>,
}

/// A line or a file that could not be read.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Problem {
    /// The file's path.
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    /// The line's number, from 1. Absent if the problem is with the whole file.
    pub line: Option<u64>,
    /// The kind of problem.
    pub reason: SkipReason,
    /// What went wrong, in words.
    pub cause: String,
    /// Whether the user named this file and none of it could be read, which fails the command.
    #[serde(skip)]
    pub named: bool,
}

impl IngestReport {
    pub(super) fn note(&mut self, problem: Problem) {
        *self.skipped.entry(problem.reason).or_default() += 1;
        if self.skipped[&problem.reason] <= MAX_PROBLEMS || problem.named {
            self.problems.push(problem);
        }
    }

    /// Merges in the report from rereading outdated files, which comes before the ingest. A problem met in both is
    /// listed once.
    pub(super) fn add_reread(&mut self, reread: Self) {
        self.files_reread += reread.files_read;
        let is_news = |problem: &Problem| {
            matches!(problem.reason, SkipReason::OtherAgent | SkipReason::ChangedFormat)
                && self.problems.iter().all(|known| known.cause != problem.cause)
        };
        let news: Vec<Problem> = reread.problems.into_iter().filter(is_news).collect();
        news.into_iter().for_each(|problem| self.note(problem));
    }

    /// Adds the report on one file.
    pub(super) fn absorb(&mut self, file: Self) {
        self.files_read += file.files_read;
        self.files_unchanged += file.files_unchanged;
        self.bytes_read += file.bytes_read;
        self.lines_read += file.lines_read;
        let mut not_kept = file.skipped;
        for problem in file.problems {
            not_kept.entry(problem.reason).and_modify(|count| *count -= 1);
            self.note(problem);
        }
        not_kept
            .into_iter()
            .for_each(|(reason, count)| *self.skipped.entry(reason).or_default() += count);
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        write!(f, "{}{line}: {}", self.path.display(), self.cause)
    }
}

fn lossy<S: Serializer>(path: &std::path::Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}
