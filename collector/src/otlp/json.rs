//! Decodes OTLP's JSON encoding, with all the latitude that protobuf's JSON mapping allows.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use driftgate_model::batch::Signal;
use serde::de::{self, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::record::{self, Attributes, Log, Point, Record, Span, SpanEvent, Value};
use super::{Error, MAX_DEPTH, MAX_ITEMS, Reader, Visit, malformed};
use crate::json::{Str, describe};
use crate::repair;

type Result<T> = std::result::Result<T, Error>;

/// Declares a message whose fields may each be missing, null, or spelt as in the `.proto` file.
macro_rules! message {
    ($name:ident { $($field:ident $(| $alias:literal)*: $kind:ty),* $(,)? }) => {
        #[derive(Default, Deserialize)]
        #[serde(default, bound(deserialize = "'de: 'a"))]
        struct $name<'a> {
            $(#[serde($(alias = $alias),*)] $field: $kind),*
        }
    };
}

type Raw<'a> = Option<&'a RawValue>;

// Each level leaves the next one unparsed, so that one bad record does not fail the others.
message!(ExportRequest {
    resource_spans | "resourceSpans": List<&'a RawValue>,
    resource_logs | "resourceLogs": List<&'a RawValue>,
    resource_metrics | "resourceMetrics": List<&'a RawValue>,
});
message!(Group {
    resource: Raw<'a>,
    scopes | "scopeSpans" | "scope_spans" | "scopeLogs" | "scope_logs" | "scopeMetrics" | "scope_metrics": List<&'a RawValue>,
});
message!(Scoped { scope: Option<Named<'a>>, items | "spans" | "logRecords" | "log_records" | "metrics": List<&'a RawValue> });
message!(Named { name: Option<Str<'a>>, attributes: List<Pair<'a>> });
message!(WireSpan {
    trace_id | "traceId": Option<Str<'a>>,
    span_id | "spanId": Option<Str<'a>>,
    parent_span_id | "parentSpanId": Option<Str<'a>>,
    name: Option<Str<'a>>,
    kind: Raw<'a>,
    start_time_unix_nano | "startTimeUnixNano": Raw<'a>,
    end_time_unix_nano | "endTimeUnixNano": Raw<'a>,
    attributes: List<Pair<'a>>,
    dropped_attributes_count | "droppedAttributesCount": Raw<'a>,
    events: List<Named<'a>>,
    status: Option<Status<'a>>,
});
message!(Status { code: Raw<'a>, message: Option<Str<'a>> });
message!(WireLog {
    time_unix_nano | "timeUnixNano": Raw<'a>,
    observed_time_unix_nano | "observedTimeUnixNano": Raw<'a>,
    trace_id | "traceId": Option<Str<'a>>,
    span_id | "spanId": Option<Str<'a>>,
    event_name | "eventName": Option<Str<'a>>,
    body: Option<Any<'a>>,
    attributes: List<Pair<'a>>,
});
message!(Metric {
    name: Option<Str<'a>>,
    gauge: Option<Data<'a>>,
    sum: Option<Data<'a>>,
    histogram: Option<Data<'a>>,
    exponential_histogram | "exponentialHistogram": Option<Data<'a>>,
    summary: Option<Data<'a>>,
});
message!(Data { data_points | "dataPoints": List<&'a RawValue>, aggregation_temporality | "aggregationTemporality": Raw<'a> });
message!(WirePoint {
    start_time_unix_nano | "startTimeUnixNano": Raw<'a>,
    time_unix_nano | "timeUnixNano": Raw<'a>,
    as_double | "asDouble": Raw<'a>,
    as_int | "asInt": Raw<'a>,
    sum: Raw<'a>,
    attributes: List<Pair<'a>>,
});
message!(Pair { key: Option<Str<'a>>, value: Option<Any<'a>> });
message!(Any {
    string_value | "stringValue": Option<Str<'a>>,
    bool_value | "boolValue": Option<bool>,
    int_value | "intValue": Raw<'a>,
    double_value | "doubleValue": Raw<'a>,
    array_value | "arrayValue": Raw<'a>,
    kvlist_value | "kvlistValue": Raw<'a>,
});
message!(Array { values: List<Any<'a>> });
message!(Map { values: List<Pair<'a>> });

pub(super) fn read(signal: Signal, body: &[u8], reader: &mut Reader<'_>) -> Result<()> {
    let body = repair::text(body.strip_prefix(b"\xef\xbb\xbf").unwrap_or(body).trim_ascii_end());
    if body.is_empty() {
        return Ok(());
    }
    let ExportRequest { resource_spans, resource_logs, resource_metrics } = parse(&body)?;
    let lists = [
        (Signal::Traces, resource_spans.0),
        (Signal::Logs, resource_logs.0),
        (Signal::Metrics, resource_metrics.0),
    ];
    if let Some((other, _)) = lists.iter().find(|(of, groups)| *of != signal && !groups.is_empty())
    {
        return Err(malformed(format!("the body holds {other}; send it to /v1/{other}")));
    }
    // Unknown fields must be ignored, but a body with only unknown fields is a mistake worth a warning.
    if body.contains('"') && !body.contains("\"resource") {
        reader.receipt.cause = Some("the body is not OTLP: it has no list of resources".to_owned());
    }
    for group in lists.into_iter().flat_map(|(_, groups)| groups) {
        let group: Group<'_> = parse(group.get())?;
        let resource = parse::<Named<'_>>(group.resource.map_or("{}", RawValue::get));
        reader.resource(
            resource.and_then(|resource| attributes(resource.attributes)),
            |visit| {
                for scoped in group.scopes.0 {
                    let scoped: Scoped<'_> = parse(scoped.get())?;
                    let scope = text(scoped.scope.and_then(|scope| scope.name));
                    for item in scoped.items.0 {
                        match signal {
                            Signal::Traces => visit(&scope, parse(item.get()).and_then(span))?,
                            Signal::Logs => visit(&scope, parse(item.get()).and_then(log))?,
                            Signal::Metrics => metric(item, &scope, visit)?,
                        }
                    }
                }
                Ok(())
            },
        )?;
    }
    Ok(())
}

fn span<'a>(wire: WireSpan<'a>) -> Result<Record<'a>> {
    let event = |event: Named<'a>| {
        Ok(SpanEvent { name: text(event.name), attributes: attributes(event.attributes)? })
    };
    let status = wire.status.unwrap_or_default();
    Span {
        trace_id: record::trace_id(&id(wire.trace_id)?)?,
        span_id: record::span_id(&id(wire.span_id)?)?,
        parent_id: record::span_id(&id(wire.parent_span_id)?)?,
        name: text(wire.name),
        is_server: is_variant(wire.kind, 2.0, "SERVER"),
        start_ns: integer(wire.start_time_unix_nano)? as u64,
        end_ns: integer(wire.end_time_unix_nano)? as u64,
        attributes: attributes(wire.attributes)?,
        dropped_attributes: integer(wire.dropped_attributes_count)? as u64,
        events: wire.events.0.into_iter().map(event).collect::<Result<_>>()?,
        has_error_status: is_variant(status.code, 2.0, "ERROR"),
        status_message: text(status.message),
    }
    .checked()
}

fn log(wire: WireLog<'_>) -> Result<Record<'_>> {
    Ok(Record::Log(Log {
        time_ns: integer(wire.time_unix_nano)? as u64,
        observed_ns: integer(wire.observed_time_unix_nano)? as u64,
        trace_id: id(wire.trace_id).and_then(|id| record::trace_id(&id)).unwrap_or_default(),
        span_id: id(wire.span_id).and_then(|id| record::span_id(&id)).unwrap_or_default(),
        event_name: text(wire.event_name),
        body: value(wire.body.unwrap_or_default(), 0)?,
        attributes: attributes(wire.attributes)?,
    }))
}

fn metric<'a>(json: &'a RawValue, scope: &str, visit: Visit<'_>) -> Result<()> {
    let Metric { name, gauge, sum, histogram, exponential_histogram, summary } =
        match parse(json.get()) {
            Ok(metric) => metric,
            Err(error) => return visit(scope, Err(error)),
        };
    let name = text(name);
    for data in [gauge, sum, histogram, exponential_histogram, summary].into_iter().flatten() {
        let is_delta = is_variant(data.aggregation_temporality, 1.0, "DELTA");
        for point in data.data_points.0 {
            let decode = |wire: WirePoint<'a>| {
                Ok(Record::Point(Point {
                    metric: name.clone(),
                    is_delta,
                    start_ns: integer(wire.start_time_unix_nano)? as u64,
                    time_ns: integer(wire.time_unix_nano)? as u64,
                    value: double(wire.as_double.or(wire.as_int).or(wire.sum))?,
                    attributes: attributes(wire.attributes)?,
                }))
            };
            visit(scope, parse(point.get()).and_then(decode))?;
        }
    }
    Ok(())
}

fn attributes(pairs: List<Pair<'_>>) -> Result<Attributes<'_>> {
    pairs.0.into_iter().map(|attribute| pair(attribute, 0)).collect::<Result<_>>().map(Attributes)
}

fn pair(pair: Pair<'_>, depth: usize) -> Result<(Cow<'_, str>, Value<'_>)> {
    let key = text(pair.key);
    match value(pair.value.unwrap_or_default(), depth) {
        Err(Error::Malformed(cause)) if depth == 0 => Err(malformed(format!("{key:.80}: {cause}"))),
        value => Ok((key, value?)),
    }
}

fn value(any: Any<'_>, depth: usize) -> Result<Value<'_>> {
    match any {
        _ if depth > MAX_DEPTH => {
            Err(malformed(format!("a value is nested more than {MAX_DEPTH} deep")))
        }
        Any { string_value: Some(string), .. } => Ok(Value::Text(string.0)),
        Any { bool_value: Some(flag), .. } => Ok(Value::Bool(flag)),
        Any { int_value: number @ Some(_), .. } => Ok(Value::Int(integer(number)? as i64)),
        Any { double_value: number @ Some(_), .. } => Ok(Value::Double(double(number)?)),
        Any { array_value: Some(array), .. } => Value::array(
            parse::<Array<'_>>(array.get())?
                .values
                .0
                .into_iter()
                .map(|item| value(item, depth + 1)),
        ),
        Any { kvlist_value: Some(map), .. } => Value::map(
            parse::<Map<'_>>(map.get())?.values.0.into_iter().map(|item| pair(item, depth + 1)),
        ),
        _ => Ok(Value::Empty),
    }
}

fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T> {
    // Without this check, serde would also accept a JSON array of the message's fields.
    if !json.trim_ascii_start().starts_with('{') {
        return Err(malformed("not a JSON object"));
    }
    serde_json::from_str(json).map_err(|error| match describe(&error) {
        cause if cause == Error::TooMany.to_string() => Error::TooMany,
        cause => Error::Malformed(cause),
    })
}

fn text(string: Option<Str<'_>>) -> Cow<'_, str> {
    string.unwrap_or_default().0
}

/// A number or enum, which may be written with quotes or without.
fn unquoted(json: Raw<'_>) -> &str {
    json.map_or("0", |json| json.get().trim_matches('"'))
}

/// An enum is written as its number or its name, which some senders shorten.
fn is_variant(json: Raw<'_>, number: f64, name_ending: &str) -> bool {
    double(json) == Ok(number) || unquoted(json).to_ascii_uppercase().ends_with(name_ending)
}

fn integer(json: Raw<'_>) -> Result<i128> {
    unquoted(json).parse().or_else(|_| double(json).map(|number| number as i128))
}

/// Rust reads `NaN`, `Infinity` and `-Infinity` as protobuf's JSON spells them.
fn double(json: Raw<'_>) -> Result<f64> {
    unquoted(json)
        .parse()
        .map_err(|_| malformed(format!("`{:.20}` is not a number", unquoted(json))))
}

/// Decodes a trace or span id. OTLP asks for hexadecimal, but generic protobuf libraries write base64, which ends in
/// `=` at these lengths.
fn id(text: Option<Str<'_>>) -> Result<Vec<u8>> {
    let text = text.as_deref().unwrap_or_default();
    let bytes = if text.ends_with('=') {
        STANDARD.decode(text).ok()
    } else {
        let byte = |pair: &[u8]| {
            Some(
                (char::from(pair[0]).to_digit(16)? << 4 | char::from(*pair.get(1)?).to_digit(16)?)
                    as u8,
            )
        };
        text.as_bytes().chunks(2).map(byte).collect()
    };
    bytes.ok_or_else(|| malformed("an id is neither hexadecimal nor base64"))
}

/// A list that may be null, and that cannot grow past [`MAX_ITEMS`].
struct List<T>(Vec<T>);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_any(ListVisitor(PhantomData))
    }
}

struct ListVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for ListVisitor<T> {
    type Value = List<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_unit<E: de::Error>(self) -> std::result::Result<List<T>, E> {
        Ok(List::default())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> std::result::Result<List<T>, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = seq.next_element()? {
            if items.len() == MAX_ITEMS {
                return Err(de::Error::custom(Error::TooMany));
            }
            items.push(item);
        }
        Ok(List(items))
    }
}
