//! Cuts a change into units of bounded size, each with its questions and the code at their other ends.

use std::fmt::Write;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::change::{Change, ChangedFile, Sign};
use crate::paths;
use crate::questions::{Code, Place, Question};

/// The most bytes of a unit, unless a judge takes less. Half is for its own code.
pub(super) const MAX_BYTES: usize = 24_000;
const MAX_QUESTIONS: usize = 8;
/// A longer function is not shown whole.
const MAX_FUNCTION_LINES: usize = 120;
const CONTEXT_ROWS: usize = 10;
/// The lines that are shown before and after a question's other end.
const AROUND: (u32, u32) = (4, 12);
const MAX_LINE_CHARS: usize = 2000;

/// What one call reviews.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Unit {
    /// Its first changed line.
    pub place: Place,
    /// Its own code, and then that at the questions' other ends.
    pub excerpts: Vec<Excerpt>,
    pub questions: Vec<Question>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Excerpt {
    pub file: String,
    pub lines: Vec<Line>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Line {
    pub number: u32,
    pub sign: Sign,
    pub text: String,
}

impl Line {
    fn new(number: u32, sign: Sign, text: &str) -> Self {
        let mut shown = format!("{text:.MAX_LINE_CHARS$}");
        if shown.len() < text.len() {
            shown.push_str(" … (cut)");
        }
        Self { number, sign, text: shown }
    }

    /// Its size as it is shown.
    fn bytes(&self) -> usize {
        self.text.len() + 10
    }
}

/// The units of a change. Those with questions come first, and those of tests and prose last.
pub(super) fn cut(
    change: &Change,
    code: &Code,
    questions: &[Question],
    max_bytes: usize,
) -> Vec<Unit> {
    let mut units = Vec::new();
    for file in &change.files {
        let mut open =
            Vec::from_iter(questions.iter().filter(|it| it.place.file == file.path).cloned());
        let pieces =
            stretches(file, code).into_iter().flat_map(|rows| pieces(file, rows, max_bytes / 2));
        for lines in pieces {
            let Some(first) = lines.iter().find(|line| line.sign != Sign::Kept) else { continue };
            let place = Place::new(&file.path, first.number);
            let last = lines.last().map_or(0, |line| line.number);
            let own = Vec::from_iter(open.extract_if(.., |question| question.place.line <= last));
            if !own.is_empty() || !(file.is_deleted || paths::is_prose(&file.path)) {
                units.extend(with_questions(place, lines, &own, code, max_bytes));
            }
        }
        // A file that is only renamed has no changed line.
        if let Some(first) = open.first() {
            units.extend(with_questions(first.place.clone(), Vec::new(), &open, code, max_bytes));
        }
    }
    units.sort_by_key(|unit| (unit.questions.is_empty(), !paths::is_product(&unit.place.file)));
    units
}

/// The stretches of rows to show: each changed function, and each other change with the lines around it.
fn stretches(file: &ChangedFile, code: &Code) -> Vec<Range<usize>> {
    let outline = code.sources.get(&file.path).map(|source| &source.outline);
    let row_of = |line: u32| file.rows.partition_point(|row| row.line < line);
    let mut stretches: Vec<Range<usize>> = Vec::new();
    for (at, row) in file.rows.iter().enumerate().filter(|(_, row)| row.sign != Sign::Kept) {
        let function = outline.and_then(|outline| outline.function_at(row.line));
        let rows = function.map(|it| row_of(it.line())..row_of(it.lines.end() + 1));
        let around = at.saturating_sub(CONTEXT_ROWS)..file.rows.len().min(at + CONTEXT_ROWS + 1);
        let rows = rows.filter(|rows| rows.len() <= MAX_FUNCTION_LINES).unwrap_or(around);
        match stretches.last_mut().filter(|last| rows.start <= last.end + CONTEXT_ROWS) {
            Some(last) => last.end = last.end.max(rows.end),
            None => stretches.push(rows),
        }
    }
    stretches
}

/// Cuts a stretch into pieces of at most `max_bytes`, at a blank line where one is near.
fn pieces(file: &ChangedFile, rows: Range<usize>, max_bytes: usize) -> Vec<Vec<Line>> {
    let mut rest =
        Vec::from_iter(file.rows[rows].iter().map(|row| Line::new(row.line, row.sign, &row.text)));
    let mut pieces = Vec::new();
    while !rest.is_empty() {
        let mut bytes = 0;
        let fitting = rest.iter().take_while(|line| {
            bytes += line.bytes();
            bytes <= max_bytes
        });
        let count = fitting.count().max(1);
        let blank = rest[..count].iter().rposition(|line| line.text.trim().is_empty());
        let end = blank.filter(|at| count < rest.len() && *at > count / 2).unwrap_or(count);
        pieces.push(rest.drain(..end).collect());
    }
    pieces
}

/// One unit, or several with the same code if its questions are too many for one.
fn with_questions(
    place: Place,
    lines: Vec<Line>,
    questions: &[Question],
    code: &Code,
    max_bytes: usize,
) -> Vec<Unit> {
    let excerpt = Excerpt { file: place.file.clone(), lines };
    let bare = Unit { place, excerpts: vec![excerpt], questions: Vec::new() };
    let mut units = vec![bare.clone()];
    for question in questions {
        let is_full = |unit: &Unit| {
            let bytes = unit.text().len() + question.question.len();
            unit.questions.len() == MAX_QUESTIONS
                || (!unit.questions.is_empty() && bytes > max_bytes * 3 / 4)
        };
        units.extend(units.last().is_some_and(is_full).then(|| bare.clone()));
        units.last_mut().into_iter().for_each(|unit| unit.questions.push(question.clone()));
    }
    for unit in &mut units {
        // Each question gets its first other end before any gets its second.
        let ends =
            unit.questions.iter().flat_map(|question| question.others.iter().cloned().enumerate());
        let mut ends = Vec::from_iter(ends);
        ends.sort_by_key(|(rank, _)| *rank);
        for (_, end) in ends {
            let Some(source) = code.sources.get(&end.file).filter(|_| !unit.shows(&end)) else {
                continue;
            };
            let numbers = end.line.saturating_sub(AROUND.0).max(1)
                ..=(end.line + AROUND.1).min(source.lines.len() as u32);
            let lines = numbers.map(|number| Line::new(number, Sign::Kept, source.line(number)));
            unit.excerpts.push(Excerpt { file: end.file, lines: lines.collect() });
            if unit.text().len() > max_bytes {
                unit.excerpts.pop();
            }
        }
    }
    units
}

impl Unit {
    fn shows(&self, place: &Place) -> bool {
        let own = self.excerpts.iter().filter(|excerpt| excerpt.file == place.file);
        own.flat_map(|excerpt| &excerpt.lines).any(|line| line.number == place.line)
    }

    /// The unit as a judge sees it.
    pub fn text(&self) -> String {
        let mut text = String::new();
        for (at, Excerpt { file, lines }) in self.excerpts.iter().enumerate() {
            let _ = writeln!(text, "{} {file}", if at == 0 { "CHANGED" } else { "RELATED" });
            for Line { number, sign, text: line } in lines {
                let sign = match sign {
                    Sign::Kept => ' ',
                    Sign::Added => '+',
                    Sign::Removed => '-',
                };
                let _ = writeln!(text, "{number:>5} {sign} {line}");
            }
            text.push('\n');
        }
        for Question { id, place, question, .. } in &self.questions {
            let _ = writeln!(text, "QUESTION {id} at {place}: {question}");
        }
        text
    }
}
