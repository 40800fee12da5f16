//! Finds the JSON records in lines of text: one or several to a line, behind a logger's prefix, or spread over many.

use serde_json::value::RawValue;

use crate::json::string_end;
use crate::limits::{self, LimitExceeded};
use crate::skip::{LineFault, SkipReason};
use crate::unread::may_have_held_work;

/// Handles one record. If the record has a syntax error, it must fail before it emits anything.
pub(crate) type OnRecord<'t> = &'t mut dyn FnMut(&str) -> serde_json::Result<()>;

/// Takes lines one at a time, and calls back with each whole record.
#[derive(Default)]
pub(crate) struct Splitter {
    open: Option<Multiline>,
    /// Whether a record has been seen. Plain text before the first record is a program's banner, and not a fault.
    pub has_begun: bool,
    /// A record of several lines was given up. Its remaining lines are skipped without further faults.
    in_broken_document: bool,
    /// Whether the file starts with a multi-line JSON document that is broken.
    pub lost_a_document: bool,
    /// A record was skipped that seems to have held a response, a call or a result.
    pub lost_work: bool,
    pub faults: Vec<LineFault>,
}

/// JSON that goes on past the line where it starts.
struct Multiline {
    first_line: u64,
    text: String,
    nesting: Nesting,
}

impl Splitter {
    /// Whether every line so far has been dealt with, so that a later reader can start after them.
    pub fn is_between_records(&self) -> bool {
        self.open.is_none()
    }

    /// Whether the rest of the file is no longer worth reading.
    pub fn has_given_up(&self) -> bool {
        self.in_broken_document
            && self.faults.last().is_some_and(|last| last.reason == SkipReason::TooLarge)
    }

    /// Whether a last line with no line feed is part of a record that is still being written.
    pub fn is_cut(&self, line: &str) -> bool {
        let (mut nesting, json) = match &self.open {
            Some(multiline) => (multiline.nesting.clone(), Some(line)),
            None => (Nesting::default(), json_in(line.trim_ascii_start())),
        };
        let is_whole = |line: &str| Nesting::default().follow(line) == State::Closed;
        json.is_some_and(|json| match nesting.follow(json) {
            State::Closed | State::TooDeep => false,
            State::Open | State::Broken => !(json.starts_with("{\"") && is_whole(json)),
        })
    }

    pub fn line(&mut self, number: u64, line: &str, on_record: OnRecord<'_>) {
        if let Some(mut multiline) = self.open.take() {
            let state = multiline.nesting.follow(line);
            if state != State::Broken && multiline.text.len() + line.len() > limits::DOCUMENT_BYTES
            {
                return self.give_up(multiline.first_line, LimitExceeded::Document);
            }
            match state {
                State::TooDeep => return self.give_up(multiline.first_line, LimitExceeded::Depth),
                State::Broken => self.salvage(&multiline, Some(number), on_record),
                State::Open | State::Closed => {
                    multiline.text.extend(["\n", line]);
                    match state {
                        State::Open => self.open = Some(multiline),
                        _ => self.document(&multiline, on_record),
                    }
                    return;
                }
            }
        }
        if line.is_empty() || (self.in_broken_document && line.starts_with([' ', '\t', '}', ']'])) {
            return;
        }
        self.in_broken_document = false;
        let known_faults = self.faults.len();
        self.fresh_line(number, line.trim_ascii_start(), on_record);
        self.lost_work |= self.faults.len() > known_faults && may_have_held_work(line);
    }

    pub fn long_line(&mut self, number: u64) {
        self.in_broken_document = self.open.take().is_some();
        self.faults.push(LineFault::new(number, SkipReason::LongLine, LimitExceeded::Line));
    }

    /// Finishes the file. If it ends in the middle of some JSON, returns the line on which that JSON starts.
    pub fn end(&mut self, on_record: OnRecord<'_>) -> Option<u64> {
        let multiline = self.open.take()?;
        if records_among(&multiline).next().is_none() {
            return Some(multiline.first_line);
        }
        self.salvage(&multiline, None, on_record);
        None
    }

    fn fresh_line(&mut self, number: u64, line: &str, on_record: OnRecord<'_>) {
        // Nearly every line of every log is one whole record.
        if line.starts_with('{') && line.ends_with('}') {
            match self.record(number, line, on_record) {
                Ok(()) => return,
                Err(error) if error.is_data() => {
                    return self.faults.push(LineFault::broken(number, &error));
                }
                Err(_) => {}
            }
        }
        let Some(json) = json_in(line) else {
            if self.has_begun || line.contains("\":") {
                let cause = "not a JSON object";
                self.faults.push(LineFault::new(number, SkipReason::BrokenLine, cause));
            }
            return;
        };
        let mut nesting = Nesting::default();
        match nesting.follow(json) {
            State::Open => {
                self.open = Some(Multiline { first_line: number, text: json.to_owned(), nesting })
            }
            State::TooDeep => self.too_large(number, LimitExceeded::Depth),
            // The text taken for a logger's prefix may be the start of a broken record, with `json` only its tail.
            State::Broken if json.len() < line.len() => self.faults.push(LineFault::new(
                number,
                SkipReason::BrokenLine,
                "not a JSON object",
            )),
            State::Closed | State::Broken => self.whole(number, json, on_record),
        }
    }

    fn document(&mut self, multiline: &Multiline, on_record: OnRecord<'_>) {
        let is_first = !self.has_begun && self.faults.is_empty();
        self.whole(multiline.first_line, &multiline.text, on_record);
        self.lost_a_document |= is_first && multiline.first_line == 1 && !self.has_begun;
    }

    /// Reads records that stand one after another, or in a list.
    fn whole(&mut self, first_line: u64, json: &str, on_record: OnRecord<'_>) {
        if let Err(limit) = limits::check(json) {
            return self.too_large(first_line, limit);
        }
        let mut line = first_line;
        let mut counted = 0;
        let mut read = |splitter: &mut Self, record: &str| {
            let start = record.as_ptr().addr() - json.as_ptr().addr();
            line += memchr::memchr_iter(b'\n', &json.as_bytes()[counted..start]).count() as u64;
            counted = start;
            let read = match record.starts_with('{') {
                true => splitter.record(line, record, on_record),
                false => Err(serde::de::Error::custom("not a JSON object")),
            };
            let is_named =
                |line| splitter.faults.last().is_some_and(|last| last.line == Some(line));
            if let Some(error) = read.err().filter(|_| !is_named(line)) {
                splitter.faults.push(LineFault::broken(line, &error));
            }
        };
        for value in serde_json::Deserializer::from_str(json).into_iter::<&RawValue>() {
            let records = value.and_then(|value| {
                if value.get().starts_with('[') {
                    serde_json::from_str(value.get())
                } else {
                    Ok(vec![value])
                }
            });
            match records {
                Ok(records) => records.iter().for_each(|record| read(self, record.get())),
                Err(error) => return self.faults.push(LineFault::broken(first_line, &error)),
            }
        }
    }

    fn record(
        &mut self,
        line: u64,
        record: &str,
        on_record: OnRecord<'_>,
    ) -> serde_json::Result<()> {
        self.has_begun = true;
        match limits::check(record) {
            Ok(()) => on_record(record)?,
            Err(limit) => self.too_large(line, limit),
        }
        Ok(())
    }

    /// Reports a multi-line record as broken, and reads any of its lines that are whole records.
    ///
    /// A line of JSON Lines that was cut between two values looks like the start of a longer record.
    fn salvage(&mut self, multiline: &Multiline, broken_at: Option<u64>, on_record: OnRecord<'_>) {
        self.in_broken_document =
            multiline.text.lines().skip(1).any(|line| line.starts_with([' ', '\t']));
        self.lost_a_document |= self.in_broken_document && multiline.first_line == 1;
        let cause = match broken_at.filter(|_| self.in_broken_document) {
            Some(line) => format!("the JSON that starts here breaks off at line {line}"),
            None => "the JSON is cut short".to_owned(),
        };
        self.faults.push(LineFault::new(multiline.first_line, SkipReason::BrokenLine, cause));
        let broken = if self.in_broken_document {
            Some(&*multiline.text)
        } else {
            multiline.text.lines().next()
        };
        self.lost_work |= broken.is_some_and(may_have_held_work);
        records_among(multiline).for_each(|(number, line)| self.whole(number, line, on_record));
    }

    fn give_up(&mut self, line: u64, limit: LimitExceeded) {
        self.in_broken_document = true;
        self.too_large(line, limit);
    }

    fn too_large(&mut self, line: u64, limit: LimitExceeded) {
        self.faults.push(LineFault::new(line, SkipReason::TooLarge, limit));
    }
}

/// The later lines that are whole records by themselves, with their numbers.
fn records_among(multiline: &Multiline) -> impl Iterator<Item = (u64, &str)> {
    let lines = (multiline.first_line..).zip(multiline.text.split('\n')).skip(1);
    lines.filter(|(_, line)| line.starts_with("{\"") && line.ends_with('}'))
}

/// The line from the start of its JSON object or list of objects, without any logger's prefix such as a time or level.
fn json_in(line: &str) -> Option<&str> {
    let opens = |text: &str, opener: char, then: char| {
        let rest = text.strip_prefix(opener).map(str::trim_ascii_start);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(then))
    };
    if line.starts_with('{') || opens(line, '[', '{') {
        return Some(line);
    }
    let start = line.match_indices('{').find(|(at, _)| opens(&line[*at..], '{', '"'))?.0;
    (!line[..start].contains("\":")).then(|| &line[start..])
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Open,
    Closed,
    Broken,
    TooDeep,
}

/// Tracks open brackets across lines. It knows just enough JSON to notice a new record starting inside a broken one.
#[derive(Default, Clone)]
struct Nesting {
    openers: Vec<u8>,
    last: u8,
}

impl Nesting {
    fn follow(&mut self, line: &str) -> State {
        let line = line.as_bytes();
        let mut at = 0;
        while let Some(&byte) = line.get(at) {
            at += 1;
            match (byte, self.openers.last(), self.last) {
                (b' ' | b'\t' | b'\r', ..) => continue,
                (b'{' | b'[', ..) if self.openers.len() == limits::DEPTH => return State::TooDeep,
                (b'{' | b'[', None, _)
                | (b'{' | b'[', Some(b'{'), b':')
                | (b'{' | b'[', Some(b'['), b'[' | b',') => self.openers.push(byte),
                (b'}', Some(b'{'), _) | (b']', Some(b'['), _) => drop(self.openers.pop()),
                (b'{' | b'[' | b'}' | b']', ..) | (_, None, _) => return State::Broken,
                (b'"', ..) => match string_end(line, at) {
                    Some(end) => at = end + 1,
                    None => return State::Broken,
                },
                _ => {}
            }
            self.last = byte;
        }
        if self.openers.is_empty() { State::Closed } else { State::Open }
    }
}
