//! Warnings and errors, on standard error, in the usual `warning: ...` form. `RUST_LOG` adds debug events.

use std::fmt;

use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::{FilterExt, Targets};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

use super::style::{BAD, CAUTION, FAINT, paint};
use super::text;

pub fn install() {
    let notes = Targets::new().with_default(Level::INFO);
    // A `RUST_LOG` that is meant for another program must not silence errors, so it only adds events.
    let asked: Targets =
        std::env::var("RUST_LOG").ok().and_then(|it| it.parse().ok()).unwrap_or_default();
    let lines = tracing_subscriber::fmt::layer()
        .log_internal_errors(false)
        .with_writer(anstream::stderr)
        .event_format(Plain);
    tracing_subscriber::registry().with(lines.with_filter(notes.or(asked))).init();
}

struct Plain;

impl<S, N> FormatEvent<S, N> for Plain
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        _: &FmtContext<'_, S, N>,
        mut writer: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let label = match *event.metadata().level() {
            Level::ERROR => paint(BAD, "error:"),
            Level::WARN => paint(CAUTION, "warning:"),
            Level::INFO => paint(FAINT, "note:"),
            _ => paint(FAINT, format!("debug {}:", event.metadata().target())),
        };
        let mut message = String::new();
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| match field.name() {
            "message" => message += &format!("{value:?}"),
            name => message += &format!(" {name}={value:?}"),
        });
        writeln!(
            writer,
            "{label} {}",
            message.lines().map(text::clean).collect::<Vec<_>>().join("\n")
        )
    }
}
