//! Spans, log records and data points, the same from either encoding.

use std::borrow::Cow;

use driftgate_model::{Digest, Time};

use super::{Error, malformed};

#[derive(Debug, PartialEq)]
pub(super) enum Record<'a> {
    Span(Span<'a>),
    Log(Log<'a>),
    Point(Point<'a>),
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Span<'a> {
    pub trace_id: u128,
    pub span_id: u64,
    /// The parent span's id, or zero for a root span.
    pub parent_id: u64,
    pub name: Cow<'a, str>,
    /// Whether the span's kind is `SERVER`, which means that it handles a request that another span sent.
    pub is_server: bool,
    pub start_ns: u64,
    pub end_ns: u64,
    pub attributes: Attributes<'a>,
    pub dropped_attributes: u64,
    pub events: Vec<SpanEvent<'a>>,
    pub has_error_status: bool,
    pub status_message: Cow<'a, str>,
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct SpanEvent<'a> {
    pub name: Cow<'a, str>,
    pub attributes: Attributes<'a>,
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Log<'a> {
    pub time_ns: u64,
    pub observed_ns: u64,
    /// Zero outside a trace.
    pub trace_id: u128,
    pub span_id: u64,
    pub event_name: Cow<'a, str>,
    pub body: Value<'a>,
    pub attributes: Attributes<'a>,
}

/// One point of a metric. For a histogram or summary, the value is the sum.
#[derive(Debug, Default, Clone, PartialEq)]
pub(super) struct Point<'a> {
    pub metric: Cow<'a, str>,
    pub is_delta: bool,
    pub start_ns: u64,
    pub time_ns: u64,
    pub value: f64,
    pub attributes: Attributes<'a>,
}

impl<'a> Span<'a> {
    pub fn checked(self) -> Result<Record<'a>, Error> {
        if self.trace_id == 0 || self.span_id == 0 {
            return Err(malformed("the span has no trace id or no span id"));
        }
        Ok(Record::Span(self))
    }

    pub fn digest(&self) -> Digest {
        span_digest(self.trace_id, self.span_id)
    }

    /// Whether the span failed, by its status or by any of the attributes in which libraries mark an error.
    pub fn shows_error(&self) -> bool {
        let is_mark = |(key, value): &(Cow<'_, str>, Value<'_>)| match &**key {
            "error" | "exception" | "failed" | "failure" => {
                matches!(value, Value::Json(json) if json.starts_with('{'))
                    || self.attributes.flag(key) == Some(true)
            }
            "http.status_code" => self.attributes.number(key) >= Some(400.0),
            "otel.status_code" | "status.code" => {
                value.text().is_some_and(|code| code.eq_ignore_ascii_case("error"))
            }
            _ => false,
        };
        let message = self.status_message.to_lowercase();
        let complaints = ["error", "fail", "exception", "timeout", "abort"];
        let complains = !message.is_empty() && complaints.iter().any(|word| message.contains(word));
        self.has_error_status || complains || self.attributes.0.iter().any(is_mark)
    }

    pub fn parent_digest(&self) -> Option<Digest> {
        (self.parent_id != 0).then(|| span_digest(self.trace_id, self.parent_id))
    }

    /// An attribute of the last event of this name that has it.
    pub fn event_text(&self, event: &str, key: &str) -> Option<&str> {
        self.events
            .iter()
            .rev()
            .filter(|found| found.name == event)
            .find_map(|found| found.attributes.text(key))
    }
}

fn span_digest(trace_id: u128, span_id: u64) -> Digest {
    Digest::of(trace_id.to_le_bytes()).and_number(span_id)
}

impl Log<'_> {
    /// The event's name. The `event.name` attribute is preferred, as Codex puts a source location in `event_name`.
    pub fn name(&self) -> &str {
        self.attributes.text("event.name").unwrap_or(&self.event_name)
    }

    pub fn nanoseconds(&self) -> u64 {
        let stated = || {
            Some(
                u64::try_from(Time::parse(self.attributes.text("event.timestamp")?)?.0)
                    .ok()?
                    .saturating_mul(1_000_000),
            )
        };
        Some(self.time_ns).filter(|time| *time != 0).or_else(stated).unwrap_or(self.observed_ns)
    }

    /// An id for the log record, which a resent copy shares.
    pub fn digest(&self) -> Digest {
        self.attributes
            .digest()
            .and(&*self.event_name)
            .and_number(self.time_ns)
            .and_number(self.observed_ns)
            .and_number(self.span_id)
    }
}

#[derive(Debug, Default, Clone, PartialEq)]
pub(super) enum Value<'a> {
    #[default]
    Empty,
    Text(Cow<'a, str>),
    Bool(bool),
    Int(i64),
    Double(f64),
    /// An array or a map, written as JSON, which is how most senders give structured values anyway.
    Json(String),
}

impl<'a> Value<'a> {
    pub fn array(items: impl Iterator<Item = Result<Self, Error>>) -> Result<Self, Error> {
        Self::collection('[', items.map(|item| Ok((None, item?))), ']')
    }

    pub fn map(
        pairs: impl Iterator<Item = Result<(Cow<'a, str>, Self), Error>>,
    ) -> Result<Self, Error> {
        Self::collection('{', pairs.map(|pair| pair.map(|(key, value)| (Some(key), value))), '}')
    }

    fn collection(
        open: char,
        items: impl Iterator<Item = Result<(Option<Cow<'a, str>>, Self), Error>>,
        close: char,
    ) -> Result<Self, Error> {
        let mut json = String::from(open);
        for (index, item) in items.enumerate() {
            let (key, value) = item?;
            if index > 0 {
                json.push(',');
            }
            json.extend(key.map(|key| format!("{}:", serde_json::Value::from(key))));
            json.push_str(&value.to_json());
        }
        json.push(close);
        Ok(Self::Json(json))
    }

    fn to_json(&self) -> Cow<'_, str> {
        Cow::Owned(match self {
            Self::Json(json) => return Cow::Borrowed(json),
            Self::Empty => "null".to_owned(),
            Self::Text(text) => serde_json::Value::from(&**text).to_string(),
            Self::Bool(flag) => flag.to_string(),
            Self::Int(number) => number.to_string(),
            Self::Double(number) => serde_json::Value::from(*number).to_string(),
        })
    }

    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Json(json) => Some(json),
            _ => None,
        }
    }

    /// Text as it is, and a number or flag written out.
    pub fn display(&self) -> Option<Cow<'_, str>> {
        let text = self.text().map_or_else(|| self.to_json(), Cow::Borrowed);
        (*self != Self::Empty && !text.is_empty()).then_some(text)
    }
}

#[derive(Debug, Default, Clone, PartialEq)]
pub(super) struct Attributes<'a>(pub Vec<(Cow<'a, str>, Value<'a>)>);

/// Senders disagree on types, so numbers and flags are also read from text.
impl<'a> Attributes<'a> {
    pub fn get(&self, key: &str) -> Option<&Value<'a>> {
        self.0
            .iter()
            .find(|(name, value)| name == key && !matches!(value, Value::Empty))
            .map(|(_, value)| value)
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.get(key)?.text()
    }

    pub fn first_text(&self, keys: &[&str]) -> Option<&str> {
        keys.iter().find_map(|key| self.text(key).filter(|text| !text.is_empty()))
    }

    pub fn number(&self, key: &str) -> Option<f64> {
        let number = match self.get(key)? {
            Value::Int(number) => *number as f64,
            Value::Double(number) => *number,
            other => other.text()?.trim().parse().ok()?,
        };
        number.is_finite().then_some(number)
    }

    /// The value of the first of these attributes that is a number and not negative.
    pub fn amount(&self, keys: &[&str]) -> Option<f64> {
        keys.iter().find_map(|key| self.number(key).filter(|number| *number >= 0.0))
    }

    pub fn count(&self, keys: &[&str]) -> Option<u64> {
        self.amount(keys).map(|amount| amount as u64)
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        match self.get(key)? {
            Value::Bool(flag) => Some(*flag),
            other => other.text()?.parse().ok(),
        }
    }

    /// A digest that does not depend on the order of the attributes.
    pub fn digest(&self) -> Digest {
        let each = self
            .0
            .iter()
            .map(|(key, value)| Digest::of(&**key).and(&*value.display().unwrap_or_default()).0);
        Digest(each.fold(0, u64::wrapping_add))
    }
}

pub(super) fn trace_id(bytes: &[u8]) -> Result<u128, Error> {
    id(bytes).map(u128::from_be_bytes)
}

pub(super) fn span_id(bytes: &[u8]) -> Result<u64, Error> {
    id(bytes).map(u64::from_be_bytes)
}

fn id<const BYTES: usize>(bytes: &[u8]) -> Result<[u8; BYTES], Error> {
    match bytes.try_into() {
        Ok(id) => Ok(id),
        Err(_) if bytes.is_empty() => Ok([0; BYTES]),
        Err(_) => Err(malformed(format!("an id has {} bytes and not {BYTES}", bytes.len()))),
    }
}
