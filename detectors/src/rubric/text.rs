//! How each kind of setting is spelled in a rubric.

use driftgate_analysis::metrics::Scale;
use driftgate_model::finding::{Direction, Severity};

use crate::settings::{AtLeast, MetricName, Positive};

/// A value that is part of a rubric. Its spelling never changes.
pub(super) trait Text {
    fn text(&self) -> String;
}

pub(super) fn list(items: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(items).join(", ")
}

pub(super) fn option(text: Option<String>) -> String {
    text.map_or("None".to_owned(), |text| format!("Some({text})"))
}

pub(super) fn record(name: &str, fields: &[(&str, &dyn Text)]) -> String {
    let fields = fields.iter().map(|(key, value)| format!("{key}: {}", value.text()));
    format!("{name} {{ {} }}", list(fields))
}

macro_rules! spell {
    ($($kind:ty => |$value:ident| $text:expr;)*) => {$(
        impl Text for $kind {
            fn text(&self) -> String {
                let $value = self;
                $text.to_string()
            }
        }
    )*};
}

spell! {
    bool => |flag| flag;
    u32 => |number| number;
    usize => |number| number;
    &str => |text| format!("\"{}\"", text.escape_debug().to_string().replace("\\'", "'"));
    String => |text| text.as_str().text();
    MetricName => |name| format!("MetricName({})", name.0.text());
    Positive => |number| match number.0 {
        number if !(1e-4..1e16).contains(&number) => format!("Positive({number:e})"),
        number if number.fract() == 0.0 => format!("Positive({number:.1})"),
        number => format!("Positive({number})"),
    };
    Severity => |severity| match severity {
        Severity::Warn => "Warn",
        Severity::Block => "Block",
    };
    Direction => |direction| match direction {
        Direction::Rise => "Rise",
        Direction::Fall => "Fall",
        Direction::Both => "Both",
    };
    Scale => |scale| match scale {
        Scale::Log => "Log",
        Scale::Raw => "Raw",
    };
}

impl<const LEAST: usize> Text for AtLeast<LEAST> {
    fn text(&self) -> String {
        format!("AtLeast({})", self.0)
    }
}

impl<T: Text> Text for Option<T> {
    fn text(&self) -> String {
        option(self.as_ref().map(T::text))
    }
}

impl<T: Text> Text for Vec<T> {
    fn text(&self) -> String {
        format!("[{}]", list(self.iter().map(T::text)))
    }
}
