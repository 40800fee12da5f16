//! A change under review: its files, each with the lines from before and after it side by side.

mod generated;
mod patch;
mod repository;

use std::ops::RangeInclusive;

use driftgate_api::Result;
use serde::Serialize;

use self::patch::FilePatch;
pub(crate) use self::patch::{Row, Sign};
pub(crate) use self::repository::Repository;

/// The files of one diff.
pub(crate) struct Change {
    /// Sorted by path.
    pub files: Vec<ChangedFile>,
    pub unanalysed: Vec<Unanalysed>,
}

/// One file that a diff changes.
pub(crate) struct ChangedFile {
    /// Its path after the change, or the one that it had if it is deleted.
    pub path: String,
    /// Its path before the change. `None` if it is new.
    pub old_path: Option<String>,
    pub is_deleted: bool,
    /// All of its lines if `is_whole`, and else those that the diff shows.
    pub rows: Vec<Row>,
    pub is_whole: bool,
    /// Its part of the diff's text.
    pub patch: String,
}

/// A changed file that was left out, or that got less than the whole analysis.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Unanalysed {
    /// The file's path.
    pub file: String,
    /// Why.
    pub reason: String,
}

impl Change {
    /// Reads a diff. The repository may hold each file as it was before the change or as it is after it.
    pub fn read(patch: &str, repository: Option<&Repository>) -> Result<Self> {
        let patches = patch::parse(patch);
        let paths = patches.iter().flat_map(|it| [&it.new_path, &it.old_path]).flatten();
        let texts = repository.map(|it| it.read(paths.map(String::as_str))).transpose()?;
        let text_of = |path: &Option<String>| texts.as_ref()?.get(path.as_deref()?);
        let mut change = Self { files: Vec::new(), unanalysed: Vec::new() };
        for FilePatch { old_path, new_path, is_binary, rows, text } in patches {
            let Some(path) = new_path.clone().or(old_path.clone()) else { continue };
            let whole = if old_path.is_none() || new_path.is_none() {
                Some(rows.clone())
            } else {
                let after = text_of(&new_path).and_then(|text| fill(&rows, text, Sign::Removed));
                after.or_else(|| fill(&rows, text_of(&old_path)?, Sign::Added))
            };
            let is_deleted = new_path.is_none();
            let (is_whole, mut rows) = (whole.is_some(), whole.unwrap_or(rows));
            let last = rows.iter().rfind(|row| row.sign != Sign::Removed).map(|row| row.line);
            for row in &mut rows {
                // What was removed at the end of a file has no line after it.
                row.line = last.map_or(row.old_line, |last| row.line.min(last));
            }
            let file = ChangedFile { path, old_path, is_deleted, rows, is_whole, patch: text };
            let left_out = if is_binary { Some("it is binary") } else { generated::reason(&file) };
            let reason = left_out.map(str::to_owned).or_else(|| file.why_unchanged());
            change
                .unanalysed
                .extend(reason.map(|reason| Unanalysed { file: file.path.clone(), reason }));
            change.files.extend(left_out.is_none().then_some(file));
        }
        change.files.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(change)
    }

    pub fn file(&self, path: &str) -> Option<&ChangedFile> {
        let at = self.files.partition_point(|file| *file.path < *path);
        self.files.get(at).filter(|file| file.path == path)
    }
}

impl ChangedFile {
    /// The added and the removed lines.
    pub fn changed(&self) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(|row| row.sign != Sign::Kept)
    }

    /// The changed lines that are not blank.
    pub fn changed_text(&self) -> impl Iterator<Item = &Row> {
        self.changed().filter(|row| !row.text.trim().is_empty())
    }

    pub fn added(&self) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(|row| row.sign == Sign::Added)
    }

    /// Whether the change added or rewrote this line.
    pub fn has_added(&self, line: u32) -> bool {
        let rest = &self.rows[self.rows.partition_point(|row| row.line < line)..];
        rest.iter().take_while(|row| row.line == line).any(|row| row.sign == Sign::Added)
    }

    pub fn has_added_in(&self, lines: &RangeInclusive<u32>) -> bool {
        lines.clone().any(|line| self.has_added(line))
    }

    /// The file after the change.
    pub fn text(&self) -> String {
        self.without(Sign::Removed)
    }

    /// The file before the change.
    pub fn old_text(&self) -> String {
        self.without(Sign::Added)
    }

    fn without(&self, sign: Sign) -> String {
        self.rows.iter().filter(|row| row.sign != sign).flat_map(|row| [&row.text, "\n"]).collect()
    }

    fn why_unchanged(&self) -> Option<String> {
        self.changed().next().is_none().then(|| match &self.old_path {
            Some(old) if *old != self.path => format!("it is only renamed, from {old}"),
            _ => "none of its lines changed".to_owned(),
        })
    }
}

/// Cuts rows into stretches, each of which ends at most `span` lines from where it begins.
pub(crate) fn stretches<'a, 'b>(
    mut rows: &'a [&'b Row],
    span: u32,
) -> impl Iterator<Item = &'a [&'b Row]> {
    std::iter::from_fn(move || {
        let first = rows.first()?.line;
        rows.split_off(..rows.iter().take_while(|row| row.line.abs_diff(first) <= span).count())
    })
}

/// Fills the gaps between hunks from the file's `text`, which lacks the rows of the sign `absent`.
/// `None` if the hunks do not fit that text.
fn fill(hunks: &[Row], text: &str, absent: Sign) -> Option<Vec<Row>> {
    let mut lines = text.lines().map(|line| line.trim_end_matches('\r')).peekable();
    let (mut rows, mut line, mut old_line) = (Vec::new(), 1, 1);
    let mut hunks = hunks.iter().peekable();
    while hunks.peek().is_some() || lines.peek().is_some() {
        let is_due = |row: &&Row| {
            if absent == Sign::Added { row.old_line <= old_line } else { row.line <= line }
        };
        let (sign, text) = match hunks.next_if(is_due) {
            Some(row) if row.sign == absent => (row.sign, &*row.text),
            Some(row) => {
                (row.sign, lines.next().filter(|it| it.trim_end() == row.text.trim_end())?)
            }
            None => (Sign::Kept, lines.next()?),
        };
        rows.push(Row { sign, line, old_line, text: text.to_owned() });
        line += u32::from(sign != Sign::Removed);
        old_line += u32::from(sign != Sign::Added);
    }
    Some(rows)
}
