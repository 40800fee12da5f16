//! The deserializer.

use std::borrow::Cow;
use std::fmt::{self, Display};

use serde::de::{DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, forward_to_deserialize_any};

use crate::strings::{content, string_end};

const MAX_DEPTH: u8 = 120;

#[derive(Debug)]
pub(crate) struct Failed;

impl Display for Failed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("not parsed")
    }
}

impl std::error::Error for Failed {}

impl serde::de::Error for Failed {
    fn custom<T: Display>(_: T) -> Self {
        Self
    }
}

type Result<T> = std::result::Result<T, Failed>;

pub(crate) fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T> {
    let mut parser = Parser { text, at: 0, depth: 0 };
    let value = T::deserialize(&mut parser)?;
    if parser.peek().is_err() { Ok(value) } else { Err(Failed) }
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
    depth: u8,
}

impl<'a> Parser<'a> {
    /// The next byte that is no white space.
    #[inline]
    fn peek(&mut self) -> Result<u8> {
        loop {
            match *self.text.as_bytes().get(self.at).ok_or(Failed)? {
                b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                byte => return Ok(byte),
            }
        }
    }

    #[inline]
    fn expect(&mut self, byte: u8) -> Result<()> {
        let is_there = self.peek()? == byte;
        self.at += 1;
        if is_there { Ok(()) } else { Err(Failed) }
    }

    fn word(&mut self, word: &str) -> Result<()> {
        let is_there = self.text.as_bytes()[self.at..].starts_with(word.as_bytes());
        self.at += word.len();
        if is_there { Ok(()) } else { Err(Failed) }
    }

    /// A number as it is written, and whether it is whole.
    fn number(&mut self) -> Result<(&'a str, bool)> {
        let (bytes, start) = (self.text.as_bytes(), self.at);
        let past = |at: usize, any: &[u8]| {
            at + usize::from(bytes.get(at).is_some_and(|it| any.contains(it)))
        };
        let digits =
            |at: usize| match bytes[at..].iter().take_while(|it| it.is_ascii_digit()).count() {
                0 => Err(Failed),
                count => Ok(at + count),
            };
        let first = past(start, b"-");
        let whole = if bytes.get(first) == Some(&b'0') { first + 1 } else { digits(first)? };
        self.at = if bytes.get(whole) == Some(&b'.') { digits(whole + 1)? } else { whole };
        if past(self.at, b"eE") > self.at {
            self.at = digits(past(self.at + 1, b"+-"))?;
        }
        Ok((&self.text[start..self.at], self.at == whole))
    }

    /// Reads a number where one is wanted. Gateways and converters write 100 as `100.0` or `"100"` too.
    fn wanted_number<V: Visitor<'a>>(&mut self, visitor: V) -> Result<V::Value> {
        /// Up to here an `f64` holds every whole number.
        const EXACT: f64 = (1_u64 << 53) as f64;
        let is_quoted = self.peek()? == b'"';
        self.at += usize::from(is_quoted);
        let (text, _) = self.number()?;
        if is_quoted {
            self.word("\"")?;
        }
        if let Ok(count) = text.parse() {
            return visitor.visit_u64(count);
        }
        match text.parse::<f64>() {
            Ok(number) if number.fract() == 0.0 && number.abs() < EXACT => {
                visitor.visit_i64(number as i64)
            }
            Ok(number) if number.is_finite() => visitor.visit_f64(number),
            _ => Err(Failed),
        }
    }

    #[inline]
    fn string<V: Visitor<'a>>(&mut self, visitor: V) -> Result<V::Value> {
        self.expect(b'"')?;
        let (text, end) = content(self.text, self.at).ok_or(Failed)?;
        self.at = end + 1;
        match text {
            Cow::Borrowed(text) => visitor.visit_borrowed_str(text),
            Cow::Owned(text) => visitor.visit_string(text),
        }
    }

    #[inline]
    fn skip_string(&mut self) -> Result<()> {
        self.expect(b'"')?;
        self.at = string_end(self.text.as_bytes(), self.at).ok_or(Failed)? + 1;
        Ok(())
    }

    /// Reads a list or an object, from its opening bracket to its closing one.
    #[inline]
    fn inside<T>(
        &mut self,
        closer: u8,
        read: impl FnOnce(Items<'_, 'a>) -> Result<T>,
    ) -> Result<T> {
        (self.at, self.depth) = (self.at + 1, self.depth + 1);
        if self.depth > MAX_DEPTH {
            return Err(Failed);
        }
        let value = read(Items { parser: self, closer, is_first: true })?;
        self.depth -= 1;
        self.expect(closer).map(|()| value)
    }

    fn skip(&mut self) -> Result<()> {
        let skip_items = |mut items: Items<'_, 'a>| {
            while items.advance()? {
                if items.closer == b'}' {
                    items.parser.skip_string()?;
                    items.parser.expect(b':')?;
                }
                items.parser.skip()?;
            }
            Ok(())
        };
        match self.peek()? {
            b'"' => self.skip_string(),
            b'{' => self.inside(b'}', skip_items),
            b'[' => self.inside(b']', skip_items),
            b't' => self.word("true"),
            b'f' => self.word("false"),
            b'n' => self.word("null"),
            _ => self.number().map(drop),
        }
    }
}

macro_rules! deserialize_numbers {
    ($($method:ident)*) => {
        $(fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
            self.wanted_number(visitor)
        })*
    };
}

impl<'a> Deserializer<'a> for &mut Parser<'a> {
    type Error = Failed;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.peek()? {
            b'"' => self.string(visitor),
            b'{' => self.inside(b'}', |items| visitor.visit_map(items)),
            b'[' => self.inside(b']', |items| visitor.visit_seq(items)),
            b't' => self.word("true").and_then(|()| visitor.visit_bool(true)),
            b'f' => self.word("false").and_then(|()| visitor.visit_bool(false)),
            b'n' => self.word("null").and_then(|()| visitor.visit_unit()),
            sign => match self.number()? {
                (text, true) if sign != b'-' => visitor.visit_u64(text.parse().or(Err(Failed))?),
                (text, true) if text != "-0" => visitor.visit_i64(text.parse().or(Err(Failed))?),
                (text, _) => visitor
                    .visit_f64(text.parse().ok().filter(|it: &f64| it.is_finite()).ok_or(Failed)?),
            },
        }
    }

    #[inline]
    fn deserialize_str<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        self.string(visitor)
    }

    #[inline]
    fn deserialize_identifier<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        self.string(visitor)
    }

    #[inline]
    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.peek()? {
            b'n' => self.word("null").and_then(|()| visitor.visit_none()),
            _ => visitor.visit_some(self),
        }
    }

    #[inline]
    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        self.skip().and_then(|()| visitor.visit_unit())
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        name: &str,
        visitor: V,
    ) -> Result<V::Value> {
        if name != crate::raw::NAME {
            return visitor.visit_newtype_struct(self);
        }
        let start = self.peek().map(|_| self.at)?;
        self.skip()?;
        visitor.visit_borrowed_str(&self.text[start..self.at])
    }

    deserialize_numbers!(
        deserialize_i32 deserialize_i64 deserialize_u32 deserialize_u64 deserialize_f64
    );

    forward_to_deserialize_any! {
        <V: Visitor<'a>>
        bool i8 i16 u8 u16 f32 char string bytes byte_buf
        unit unit_struct seq tuple tuple_struct map struct enum
    }
}

struct Items<'p, 'a> {
    parser: &'p mut Parser<'a>,
    closer: u8,
    is_first: bool,
}

impl Items<'_, '_> {
    /// Moves to the next item, if there is one.
    #[inline]
    fn advance(&mut self) -> Result<bool> {
        if self.parser.peek()? == self.closer {
            return Ok(false);
        }
        if !std::mem::take(&mut self.is_first) {
            self.parser.expect(b',')?;
        }
        Ok(true)
    }
}

impl<'a> SeqAccess<'a> for Items<'_, 'a> {
    type Error = Failed;

    fn next_element_seed<T: DeserializeSeed<'a>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        self.advance()?.then(|| seed.deserialize(&mut *self.parser)).transpose()
    }
}

impl<'a> MapAccess<'a> for Items<'_, 'a> {
    type Error = Failed;

    #[inline]
    fn next_key_seed<K: DeserializeSeed<'a>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        match self.advance()? {
            true if self.parser.peek()? != b'"' => Err(Failed),
            true => seed.deserialize(&mut *self.parser).map(Some),
            false => Ok(None),
        }
    }

    #[inline]
    fn next_value_seed<V: DeserializeSeed<'a>>(&mut self, seed: V) -> Result<V::Value> {
        self.parser.expect(b':')?;
        seed.deserialize(&mut *self.parser)
    }
}
