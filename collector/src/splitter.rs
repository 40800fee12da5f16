//! Finds the JSON records in lines of text: one or several to a line, behind a logger's prefix, or spread over many.

use serde_json::value::RawValue;

use crate::json::string_end;
use crate::limits::{self, Excess};
use crate::skip::{LineFault, SkipReason};
use crate::unread::held_work;

/// Takes one record. A syntax error must come before anything is made of it.
pub(crate) type Take<'t> = &'t mut dyn FnMut(&str) -> serde_json::Result<()>;

#[derive(Default)]
pub(crate) struct Splitter {
    open: Option<Spread>,
    /// Until then, plain text is a program's banner and no fault.
    pub has_begun: bool,
    /// JSON of several lines was given up. Its other lines are part of that fault.
    in_wreck: bool,
    /// The file opens with JSON of several lines, which is broken.
    pub lost_a_document: bool,
    /// A record was skipped that seems to have held a response, a call or a result.
    pub lost_work: bool,
    pub faults: Vec<LineFault>,
}

/// JSON that goes on past the line where it starts.
struct Spread {
    first_line: u64,
    text: String,
    nesting: Nesting,
}

impl Splitter {
    /// Whether every line so far has been dealt with, so that a later reader can start after them.
    pub fn is_at_rest(&self) -> bool {
        self.open.is_none()
    }

    /// Whether the rest of the file is no longer worth reading.
    pub fn has_given_up(&self) -> bool {
        self.in_wreck && self.faults.last().is_some_and(|last| last.reason == SkipReason::TooLarge)
    }

    /// Whether a last line with no line feed is part of a record that is still being written.
    pub fn is_cut(&self, line: &str) -> bool {
        let (mut nesting, json) = match &self.open {
            Some(spread) => (spread.nesting.clone(), Some(line)),
            None => (Nesting::default(), json_in(line.trim_ascii_start())),
        };
        let is_whole = |line: &str| Nesting::default().follow(line) == State::Closed;
        json.is_some_and(|json| match nesting.follow(json) {
            State::Closed | State::TooDeep => false,
            State::Open | State::Broken => !(json.starts_with("{\"") && is_whole(json)),
        })
    }

    pub fn line(&mut self, number: u64, line: &str, take: Take<'_>) {
        if let Some(mut spread) = self.open.take() {
            let state = spread.nesting.follow(line);
            if state != State::Broken && spread.text.len() + line.len() > limits::DOCUMENT_BYTES {
                return self.give_up(spread.first_line, Excess::Document);
            }
            match state {
                State::TooDeep => return self.give_up(spread.first_line, Excess::Depth),
                State::Broken => self.salvage(&spread, Some(number), take),
                State::Open | State::Closed => {
                    spread.text.extend(["\n", line]);
                    match state {
                        State::Open => self.open = Some(spread),
                        _ => self.document(&spread, take),
                    }
                    return;
                }
            }
        }
        if line.is_empty() || (self.in_wreck && line.starts_with([' ', '\t', '}', ']'])) {
            return;
        }
        self.in_wreck = false;
        let known_faults = self.faults.len();
        self.fresh_line(number, line.trim_ascii_start(), take);
        self.lost_work |= self.faults.len() > known_faults && held_work(line);
    }

    pub fn long_line(&mut self, number: u64) {
        self.in_wreck = self.open.take().is_some();
        self.faults.push(LineFault::new(number, SkipReason::LongLine, Excess::Line));
    }

    /// Returns the line where some JSON starts that the file ends in the middle of.
    pub fn end(&mut self, take: Take<'_>) -> Option<u64> {
        let spread = self.open.take()?;
        if records_among(&spread).next().is_none() {
            return Some(spread.first_line);
        }
        self.salvage(&spread, None, take);
        None
    }

    fn fresh_line(&mut self, number: u64, line: &str, take: Take<'_>) {
        // Nearly every line of every log is one whole record.
        if line.starts_with('{') && line.ends_with('}') {
            match self.record(number, line, take) {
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
                self.open = Some(Spread { first_line: number, text: json.to_owned(), nesting })
            }
            State::TooDeep => self.too_large(number, Excess::Depth),
            // What looked like a prefix may be the start of a record that this is only a part of.
            State::Broken if json.len() < line.len() => self.faults.push(LineFault::new(
                number,
                SkipReason::BrokenLine,
                "not a JSON object",
            )),
            State::Closed | State::Broken => self.whole(number, json, take),
        }
    }

    fn document(&mut self, spread: &Spread, take: Take<'_>) {
        let is_first = !self.has_begun && self.faults.is_empty();
        self.whole(spread.first_line, &spread.text, take);
        self.lost_a_document |= is_first && spread.first_line == 1 && !self.has_begun;
    }

    /// Reads records that stand one after another, or in a list.
    fn whole(&mut self, first_line: u64, json: &str, take: Take<'_>) {
        if let Err(excess) = limits::check(json) {
            return self.too_large(first_line, excess);
        }
        let (mut line, mut counted) = (first_line, 0);
        let mut read = |splitter: &mut Self, record: &str| {
            let start = record.as_ptr().addr() - json.as_ptr().addr();
            line += memchr::memchr_iter(b'\n', &json.as_bytes()[counted..start]).count() as u64;
            counted = start;
            let read = match record.starts_with('{') {
                true => splitter.record(line, record, take),
                false => Err(serde::de::Error::custom("not a JSON object")),
            };
            let is_named =
                |line| splitter.faults.last().is_some_and(|last| last.line == Some(line));
            if let Some(error) = read.err().filter(|_| !is_named(line)) {
                splitter.faults.push(LineFault::broken(line, &error));
            }
        };
        for value in serde_json::Deserializer::from_str(json).into_iter::<&RawValue>() {
            let records = value.and_then(|value| match value.get().starts_with('[') {
                true => serde_json::from_str(value.get()),
                false => Ok(vec![value]),
            });
            match records {
                Ok(records) => records.iter().for_each(|record| read(self, record.get())),
                Err(error) => return self.faults.push(LineFault::broken(first_line, &error)),
            }
        }
    }

    fn record(&mut self, line: u64, record: &str, take: Take<'_>) -> serde_json::Result<()> {
        self.has_begun = true;
        match limits::check(record) {
            Ok(()) => take(record)?,
            Err(excess) => self.too_large(line, excess),
        }
        Ok(())
    }

    /// A line of JSON Lines that was cut between two values looks like the start of a longer record.
    fn salvage(&mut self, spread: &Spread, broken_at: Option<u64>, take: Take<'_>) {
        self.in_wreck = spread.text.lines().skip(1).any(|line| line.starts_with([' ', '\t']));
        self.lost_a_document |= self.in_wreck && spread.first_line == 1;
        let cause = match broken_at.filter(|_| self.in_wreck) {
            Some(line) => format!("the JSON that starts here breaks off at line {line}"),
            None => "the JSON is cut short".to_owned(),
        };
        self.faults.push(LineFault::new(spread.first_line, SkipReason::BrokenLine, cause));
        let broken = if self.in_wreck { Some(&*spread.text) } else { spread.text.lines().next() };
        self.lost_work |= broken.is_some_and(held_work);
        records_among(spread).for_each(|(number, line)| self.whole(number, line, take));
    }

    fn give_up(&mut self, line: u64, excess: Excess) {
        self.in_wreck = true;
        self.too_large(line, excess);
    }

    fn too_large(&mut self, line: u64, excess: Excess) {
        self.faults.push(LineFault::new(line, SkipReason::TooLarge, excess));
    }
}

/// The later lines that are whole records by themselves, with their numbers.
fn records_among(spread: &Spread) -> impl Iterator<Item = (u64, &str)> {
    let lines = (spread.first_line..).zip(spread.text.split('\n')).skip(1);
    lines.filter(|(_, line)| line.starts_with("{\"") && line.ends_with('}'))
}

/// The line from its object or its list of objects on. A logger may have put a time or a level before that.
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

/// Follows brackets from line to line. It knows just enough of the grammar to see a record begin where none can.
#[derive(Default, Clone)]
struct Nesting {
    openers: Vec<u8>,
    last: u8,
}

impl Nesting {
    fn follow(&mut self, line: &str) -> State {
        let (line, mut at) = (line.as_bytes(), 0);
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
