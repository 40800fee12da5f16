//! Parses the JSON shapes that several formats share, without copying where that is possible.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use driftgate_analysis::surrogates;
use driftgate_model::path;
use serde::de::{self, DeserializeOwned, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::limits;

/// A value that is left unparsed, because its shape varies or only its digest is needed.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(transparent)]
pub(crate) struct Raw<'a>(#[serde(borrow)] pub &'a RawValue);

impl<'a> Raw<'a> {
    /// The value as it is written.
    pub fn get(self) -> &'a str {
        self.0.get()
    }

    /// The value as a `T`, or `None` if it has another shape.
    pub fn parse<T: Deserialize<'a>>(self) -> Option<T> {
        serde_json::from_str(self.get()).ok()
    }
}

/// Reads a numeric field, with `deserialize_with`. Gateways and converters also write 100 as `100.0` or `"100"`.
pub(crate) fn number<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    deserializer: D,
) -> Result<T, D::Error> {
    T::deserialize(deserializer.deserialize_any(NumberVisitor)?).map_err(de::Error::custom)
}

/// Normalises a number, so `100.0` and `"100"` give `100`. Of other values it keeps only the type, for the error.
struct NumberVisitor;

impl<'de> Visitor<'de> for NumberVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number")
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Value, E> {
        /// Up to here an `f64` holds every whole number.
        const MAX_EXACT: f64 = (1_u64 << 53) as f64;
        let is_whole = number.fract() == 0.0 && number.abs() < MAX_EXACT;
        Ok(if is_whole { (number as i64).into() } else { number.into() })
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Value, E> {
        match text.parse::<serde_json::Number>() {
            Ok(number) => number.deserialize_any(self).map_err(E::custom),
            Err(_) => Ok("".into()),
        }
    }

    fn visit_unit<E: de::Error>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E: de::Error>(self, flag: bool) -> Result<Value, E> {
        Ok(flag.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, seq: A) -> Result<Value, A::Error> {
        IgnoredAny.visit_seq(seq).map(|_| Value::Array(Vec::new()))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Value, A::Error> {
        IgnoredAny.visit_map(map).map(|_| Value::Object(Default::default()))
    }
}

/// The offset of the quote that closes the string whose content begins at `start`.
pub(crate) fn string_end(json: &[u8], start: usize) -> Option<usize> {
    let content = json.get(start..)?;
    let is_escaped =
        |at: usize| content[..at].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 1;
    memchr::memchr_iter(b'"', content).find(|at| !is_escaped(*at)).map(|at| start + at)
}

/// A string that borrows from the line unless it holds escapes. A bare `Cow` in an `Option` never does.
#[derive(Debug, Default, Deserialize)]
pub(crate) struct Str<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl Deref for Str<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// A copy of a name or a folder, or `None` if it is missing or empty.
pub(crate) fn owned(text: &Option<Str<'_>>) -> Option<String> {
    text.as_deref().filter(|text| !text.is_empty()).map(|text| path::bounded(text).to_owned())
}

/// A string's content, or any other value as it is written.
pub(crate) fn text_of(value: Raw<'_>) -> Cow<'_, str> {
    value.parse::<Str<'_>>().map_or(value.get().into(), |text| text.0)
}

/// Parses JSON that a log holds inside a string. Repairing the line misses its lone surrogates, so they are fixed here.
pub(crate) fn embedded<T: DeserializeOwned>(json: &str) -> Option<T> {
    tree(&surrogates::replace_lone(json)).ok()
}

/// Parses JSON into owned values, unless it has so many that they would take far more memory than its text.
pub(crate) fn tree<T: DeserializeOwned>(json: &str) -> serde_json::Result<T> {
    limits::check_tree(json).map_err(de::Error::custom)?;
    serde_json::from_str(json)
}

/// A record's `type`, whatever shape the rest of it has.
pub(crate) fn type_of(record: &str) -> Option<Str<'_>> {
    #[derive(Deserialize)]
    struct Tagged<'a> {
        #[serde(borrow, rename = "type")]
        kind: Str<'a>,
    }
    serde_json::from_str::<Tagged<'_>>(record).ok().map(|tagged| tagged.kind)
}

/// Parses a record. Returns `None` if it has an unexpected shape but its `type` is not needed.
pub(crate) fn parse_if<'a, T: Deserialize<'a>>(
    record: &'a str,
    is_needed: impl Fn(&str) -> bool,
) -> serde_json::Result<Option<T>> {
    match serde_json::from_str(record) {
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

    /// Whether every block is text. False if there is an image, for example.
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
        // Room for just one block, because most messages have only one and the block type is large.
        let mut blocks = Vec::with_capacity(1);
        while let Some(block) = seq.next_element()? {
            if blocks.len() == limits::TREE_ITEMS {
                return Err(de::Error::custom(limits::LimitExceeded::Tree));
            }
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

/// Says what is wrong with some JSON at `place`, without quoting any of it.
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

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_number<T: DeserializeOwned>(json: &str) -> serde_json::Result<T> {
        number(&mut serde_json::Deserializer::from_str(json))
    }

    #[test]
    fn a_count_may_be_written_with_a_point_or_in_quotes() {
        for json in ["100", "100.0", "1e2", r#""100""#, r#""100.0""#] {
            assert_eq!(parse_number::<u64>(json).unwrap(), 100, "{json}");
        }
        assert_eq!(parse_number::<f64>(r#""0.5""#).unwrap(), 0.5);
        assert_eq!(parse_number::<f64>("-2").unwrap(), -2.0);
        assert_eq!(parse_number::<u64>("18446744073709551615").unwrap(), u64::MAX);
        assert_eq!(parse_number::<Option<u64>>("null").unwrap(), None);
        for json in ["100.5", "-1", r#""1,000""#, r#""""#, r#"""#, "1e30"] {
            assert!(parse_number::<u64>(json).is_err(), "{json}");
        }
    }

    #[test]
    fn a_tree_of_too_many_values_is_not_built() {
        let list = |items: usize| format!("[{}0]", "{},".repeat(items));
        assert!(tree::<Value>(&list(99_000)).is_ok());
        let error = tree::<Value>(&list(101_000)).unwrap_err();
        assert_eq!(describe(&error), "the JSON holds more than 100000 values");
        assert!(tree::<Value>(&format!("\"{}\"", list(101_000))).is_ok());
    }

    #[test]
    fn a_message_of_too_many_blocks_is_refused() {
        let json = format!("[{}{{}}]", "{},".repeat(limits::TREE_ITEMS));
        assert!(serde_json::from_str::<Content<TextBlock<'_>>>(&json).is_err());
    }

    #[test]
    fn a_string_ends_at_its_first_unescaped_quote() {
        assert_eq!(string_end(br#""a\"b\\" c""#, 1), Some(7));
        assert_eq!(string_end(br#""a\""#, 1), None);
    }
}
