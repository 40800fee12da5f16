//! Warnings and errors, on standard error, in the usual `warning: ...` form.

use std::fmt;

use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::registry::LookupSpan;

use super::style::{BAD, CAUTION, FAINT, paint};
use super::text;

pub fn install() {
    let subscriber =
        tracing_subscriber::fmt().with_max_level(Level::INFO).log_internal_errors(false);
    subscriber.with_writer(anstream::stderr).event_format(Plain).init();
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
            _ => paint(FAINT, "note:"),
        };
        let mut message = String::new();
        event.record(&mut |_: &Field, value: &dyn fmt::Debug| message += &format!("{value:?}"));
        writeln!(
            writer,
            "{label} {}",
            message.lines().map(text::clean).collect::<Vec<_>>().join("\n")
        )
    }
}
