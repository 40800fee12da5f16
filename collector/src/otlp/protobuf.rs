//! Decodes OTLP's protobuf encoding. The field numbers are those of `opentelemetry-proto` 1.x.

use std::borrow::Cow;

use driftgate_model::batch::Signal;
use prost::encoding::{WireType, decode_key, decode_varint};

use super::record::{self, Attributes, Log, Point, Record, Span, SpanEvent, Value};
use super::{Error, MAX_DEPTH, MAX_ITEMS, Reader, Visit, malformed};
// Text is decoded leniently, because SDKs cut long values at a byte count, which can leave half a character.
use crate::repair::utf8 as text;

type Result<T> = std::result::Result<T, Error>;

/// Reads a request of any signal. Traces, logs and metrics have the same nesting above their records.
pub(super) fn read(signal: Signal, request: &[u8], reader: &mut Reader<'_>) -> Result<()> {
    for group in children(request, 1) {
        let group = group?;
        let resource = child(group, 1).and_then(|resource| attributes(resource, 1));
        reader.resource(resource, |visit| {
            for scoped in children(group, 2) {
                let scoped = scoped?;
                let scope = text(child(child(scoped, 1)?, 1).unwrap_or_default());
                for item in children(scoped, 2) {
                    match signal {
                        Signal::Traces => visit(&scope, span(item?))?,
                        Signal::Logs => visit(&scope, log(item?))?,
                        Signal::Metrics => metric(item?, &scope, visit)?,
                    }
                }
            }
            Ok(())
        })?;
    }
    Ok(())
}

fn span(message: &[u8]) -> Result<Record<'_>> {
    let mut span = Span { attributes: Attributes(Vec::with_capacity(16)), ..Span::default() };
    for field in fields(message) {
        match field? {
            (1, Field::Bytes(id)) => span.trace_id = record::trace_id(id)?,
            (2, Field::Bytes(id)) => span.span_id = record::span_id(id)?,
            (4, Field::Bytes(id)) => span.parent_id = record::span_id(id)?,
            (5, Field::Bytes(name)) => span.name = text(name),
            (6, Field::Number(kind)) => span.is_server = kind == 2,
            (7, Field::Number(time)) => span.start_ns = time,
            (8, Field::Number(time)) => span.end_ns = time,
            (9, Field::Bytes(attribute)) => push(&mut span.attributes.0, pair(attribute, 0)?)?,
            (10, Field::Number(count)) => span.dropped_attributes = count,
            (11, Field::Bytes(event)) => {
                push(
                    &mut span.events,
                    SpanEvent { name: text(child(event, 2)?), attributes: attributes(event, 3)? },
                )?;
            }
            (15, Field::Bytes(status)) => {
                span.has_error_status = number(status, 3)? == 2;
                span.status_message = text(child(status, 2)?);
            }
            _ => {}
        }
    }
    span.checked()
}

fn log(message: &[u8]) -> Result<Record<'_>> {
    let mut log = Log::default();
    for field in fields(message) {
        match field? {
            (1, Field::Number(time)) => log.time_ns = time,
            (5, Field::Bytes(body)) => log.body = value(body, 0)?,
            (6, Field::Bytes(attribute)) => push(&mut log.attributes.0, pair(attribute, 0)?)?,
            // The specification says to take a log record with a bad id as being outside any trace.
            (9, Field::Bytes(id)) => log.trace_id = record::trace_id(id).unwrap_or_default(),
            (10, Field::Bytes(id)) => log.span_id = record::span_id(id).unwrap_or_default(),
            (11, Field::Number(time)) => log.observed_ns = time,
            (12, Field::Bytes(name)) => log.event_name = text(name),
            _ => {}
        }
    }
    Ok(Record::Log(log))
}

fn metric(message: &[u8], scope: &str, visit: Visit<'_>) -> Result<()> {
    let name = text(child(message, 1).unwrap_or_default());
    for field in fields(message) {
        // The number of the field that holds a point's attributes differs by the kind of metric.
        let (data, attributes_field, is_number) = match field {
            Ok((5 | 7, Field::Bytes(data))) => (data, 7, true),
            Ok((9, Field::Bytes(data))) => (data, 9, false),
            Ok((10, Field::Bytes(data))) => (data, 1, false),
            Ok((11, Field::Bytes(data))) => (data, 7, false),
            Ok(_) => continue,
            Err(error) => return visit(scope, Err(error)),
        };
        let is_delta = number(data, 2) == Ok(1);
        for point in children(data, 1) {
            let decode = |point| {
                let attributes = attributes(point, attributes_field)?;
                let value = if is_number {
                    f64::from_bits(number(point, 4)?) + number(point, 6)? as i64 as f64
                } else {
                    f64::from_bits(number(point, 5)?)
                };
                let start_ns = number(point, 2)?;
                let time_ns = number(point, 3)?;
                Ok(Record::Point(Point {
                    metric: name.clone(),
                    is_delta,
                    start_ns,
                    time_ns,
                    value,
                    attributes,
                }))
            };
            visit(scope, point.and_then(decode))?;
        }
    }
    Ok(())
}

fn attributes(message: &[u8], field: u32) -> Result<Attributes<'_>> {
    let mut attributes = Vec::new();
    children(message, field)
        .try_for_each(|attribute| push(&mut attributes, pair(attribute?, 0)?))?;
    Ok(Attributes(attributes))
}

fn pair(message: &[u8], depth: usize) -> Result<(Cow<'_, str>, Value<'_>)> {
    let mut pair = (Cow::Borrowed(""), Value::Empty);
    for field in fields(message) {
        match field? {
            (1, Field::Bytes(key)) => pair.0 = text(key),
            (2, Field::Bytes(any)) => pair.1 = value(any, depth)?,
            _ => {}
        }
    }
    Ok(pair)
}

fn value(message: &[u8], depth: usize) -> Result<Value<'_>> {
    if depth > MAX_DEPTH {
        return Err(malformed(format!("a value is nested more than {MAX_DEPTH} deep")));
    }
    fields(message).try_fold(Value::Empty, |so_far, field| match field? {
        (1, Field::Bytes(string)) => Ok(Value::Text(text(string))),
        (2, Field::Number(flag)) => Ok(Value::Bool(flag != 0)),
        (3, Field::Number(number)) => Ok(Value::Int(number as i64)),
        (4, Field::Number(bits)) => Ok(Value::Double(f64::from_bits(bits))),
        (5, Field::Bytes(array)) => {
            Value::array(children(array, 1).map(|item| value(item?, depth + 1)))
        }
        (6, Field::Bytes(map)) => Value::map(children(map, 1).map(|item| pair(item?, depth + 1))),
        _ => Ok(so_far),
    })
}

fn push<T>(list: &mut Vec<T>, item: T) -> Result<()> {
    list.push(item);
    if list.len() > MAX_ITEMS { Err(Error::TooMany) } else { Ok(()) }
}

enum Field<'a> {
    /// A varint, or the bits of a fixed-width number.
    Number(u64),
    Bytes(&'a [u8]),
}

/// A message's fields in order. It ends after the first error.
fn fields(mut rest: &[u8]) -> impl Iterator<Item = Result<(u32, Field<'_>)>> {
    std::iter::from_fn(move || {
        let field = (!rest.is_empty()).then(|| next_field(&mut rest))?;
        if field.is_none() {
            rest = &[];
        }
        Some(
            field.ok_or_else(|| malformed("not valid protobuf: a field is malformed or cut short")),
        )
    })
}

#[inline(always)]
fn next_field<'a>(rest: &mut &'a [u8]) -> Option<(u32, Field<'a>)> {
    let (tag, wire_type) = decode_key(rest).ok()?;
    let field = match wire_type {
        WireType::Varint => Field::Number(decode_varint(rest).ok()?),
        WireType::SixtyFourBit => {
            Field::Number(u64::from_le_bytes(rest.split_off(..8)?.try_into().ok()?))
        }
        WireType::ThirtyTwoBit => {
            Field::Number(u32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?).into())
        }
        WireType::LengthDelimited => {
            let length = usize::try_from(decode_varint(rest).ok()?).ok()?;
            Field::Bytes(rest.split_off(..length)?)
        }
        WireType::StartGroup | WireType::EndGroup => return None,
    };
    Some((tag, field))
}

fn children(message: &[u8], wanted: u32) -> impl Iterator<Item = Result<&[u8]>> {
    fields(message).filter_map(move |field| match field {
        Ok((tag, Field::Bytes(bytes))) if tag == wanted => Some(Ok(bytes)),
        Ok(_) => None,
        Err(error) => Some(Err(error)),
    })
}

/// The bytes of field `wanted`: empty if the field is absent, and the last value if it is repeated.
fn child(message: &[u8], wanted: u32) -> Result<&[u8]> {
    children(message, wanted).last().unwrap_or(Ok(&[]))
}

fn number(message: &[u8], wanted: u32) -> Result<u64> {
    fields(message).try_fold(0, |so_far, field| match field? {
        (tag, Field::Number(number)) if tag == wanted => Ok(number),
        _ => Ok(so_far),
    })
}
