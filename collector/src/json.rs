//! JSON shapes that several formats share, parsed without copying where that is possible.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

pub(crate) use driftgate_json::Raw;
use serde::de::{self, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// A string that borrows from the line unless it holds escapes. A bare `Cow` in an `Option` never does.
#[derive(Debug, Default, Deserialize)]
pub(crate) struct Str<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl Deref for Str<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

pub(crate) fn owned(text: &Option<Str<'_>>) -> Option<String> {
    text.as_deref().filter(|text| !text.is_empty()).map(str::to_owned)
}

/// A string's content, or any other value as it is written.
pub(crate) fn text_of(value: Raw<'_>) -> Cow<'_, str> {
    driftgate_json::from_str::<Str<'_>>(value.get()).map_or(value.get().into(), |text| text.0)
}

/// A record's `type`, whatever shape the rest of it has.
pub(crate) fn type_of(record: &str) -> Option<Str<'_>> {
    #[derive(Deserialize)]
    struct Tagged<'a> {
        #[serde(borrow, rename = "type")]
        kind: Str<'a>,
    }
    driftgate_json::from_str::<Tagged<'_>>(record).ok().map(|tagged| tagged.kind)
}

/// Parses a record, and forgives an unexpected shape in a type of record that is of no use anyway.
pub(crate) fn parse_if<'a, T: Deserialize<'a>>(
    record: &'a str,
    is_needed: impl Fn(&str) -> bool,
) -> serde_json::Result<Option<T>> {
    match driftgate_json::from_str(record) {
        Err(error) if error.is_data() && record.starts_with('{') => match type_of(record) {
            Some(kind) if !is_needed(&kind) => Ok(None),
            _ => Err(error),
        },
        parsed => parsed.map(Some),
    }
}

/// One part of a message.
pub(crate) trait Block {
    fn text(&self) -> Option<&str>;
}

/// A message's content, which is written either as one string or as a list of blocks.
#[derive(Debug)]
pub(crate) struct Content<B>(pub Vec<B>);

impl<B> Default for Content<B> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<B: Block> Content<B> {
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(B::text)
    }

    pub fn text(&self) -> Cow<'_, str> {
        match self.texts().collect::<Vec<_>>().as_slice() {
            [only] => Cow::Borrowed(only),
            several => Cow::Owned(several.join("\n")),
        }
    }

    /// False where an image or the like is among the blocks, so that the text is not all of it.
    pub fn is_all_text(&self) -> bool {
        self.texts().count() == self.0.len()
    }
}

impl<'de, B: Deserialize<'de> + From<Str<'de>>> Deserialize<'de> for Content<B> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ContentVisitor(PhantomData)).map(Self)
    }
}

struct ContentVisitor<B>(PhantomData<B>);

impl<'de, B: Deserialize<'de> + From<Str<'de>>> Visitor<'de> for ContentVisitor<B> {
    type Value = Vec<B>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text or a list of blocks")
    }

    fn visit_borrowed_str<E: de::Error>(self, text: &'de str) -> Result<Vec<B>, E> {
        Ok(vec![B::from(Str(Cow::Borrowed(text)))])
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<B>, E> {
        self.visit_string(text.to_owned())
    }

    fn visit_string<E: de::Error>(self, text: String) -> Result<Vec<B>, E> {
        Ok(vec![B::from(Str(Cow::Owned(text)))])
    }

    fn visit_unit<E: de::Error>(self) -> Result<Vec<B>, E> {
        Ok(Vec::new())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Vec<B>, A::Error> {
        // Most messages have one block, and a block is large.
        let mut blocks = Vec::with_capacity(1);
        while let Some(block) = seq.next_element()? {
            blocks.push(block);
        }
        Ok(blocks)
    }

    /// Tools that run at the provider answer with an object, which holds nothing of use here.
    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Vec<B>, A::Error> {
        IgnoredAny.visit_map(map).map(|_| Vec::new())
    }
}

/// A block of which only the text matters.
#[derive(Debug, Deserialize)]
pub(crate) struct TextBlock<'a> {
    #[serde(borrow)]
    text: Option<Str<'a>>,
}

impl<'de: 'a, 'a> From<Str<'de>> for TextBlock<'a> {
    fn from(text: Str<'de>) -> Self {
        Self { text: Some(text) }
    }
}

impl Block for TextBlock<'_> {
    fn text(&self) -> Option<&str> {
        self.text.as_deref()
    }
}

/// The whole number that `text` starts with.
pub(crate) fn leading_number(text: &str) -> Option<i32> {
    let text = text.trim_start();
    let end = text.find(|c: char| !c.is_ascii_digit() && c != '-').unwrap_or(text.len());
    // Windows reports a crash as a large unsigned number.
    text[..end].parse::<i64>().ok().map(|code| code as i32)
}

/// Says what is wrong with some JSON.
pub(crate) fn describe(error: &serde_json::Error) -> String {
    let place = match error.line() {
        0 | 1 => format!("column {}", error.column()),
        line => format!("line {line}, column {}", error.column()),
    };
    describe_at(error, &place)
}

pub(crate) fn describe_at(error: &serde_json::Error, place: &str) -> String {
    // serde quotes the offending value, which may be a prompt or a secret.
    let text = error.to_string();
    let text = text.rsplit_once(" at line ").map_or(text.as_str(), |(cause, _)| cause);
    match (error.is_data(), text.rsplit_once(", expected ")) {
        (true, Some((_, expected))) => {
            let expected = match expected {
                "u64" | "i64" => "a whole number",
                "f64" => "a number",
                _ if expected.starts_with("struct ") => "an object",
                other => other,
            };
            format!("expected {expected} at {place}")
        }
        (true, None) => text.to_owned(),
        (false, _) if error.is_eof() => "the JSON is cut short".to_owned(),
        (false, _) => format!("not JSON: {text} at {place}"),
    }
}
