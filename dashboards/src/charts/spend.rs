//! Adds days up into weeks, months or years, and draws their spend as bars.

use std::collections::BTreeMap;

use driftgate_api::Filter;
use driftgate_api::pages::Cost;
use driftgate_model::Time;
use jiff::ToSpan;
use jiff::civil::Date;
use maud::{Markup, html};

use super::small::{dollars, ends};
use super::{Axis, at, column};
use crate::{Site, parts};

/// If a chart would have more bars than this, it uses the next longer period, such as weeks in place of days.
const MAX_BARS: usize = 120;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Period {
    Day,
    Week,
    Month,
    Year,
}

impl Period {
    fn name(self) -> &'static str {
        ["day", "week", "month", "year"][self as usize]
    }

    /// The first and last day of the period that holds `day`. A week begins on Monday.
    fn around(self, day: Date) -> (Date, Date) {
        match self {
            Self::Day => (day, day),
            Self::Week => {
                let monday = day.saturating_sub(day.weekday().to_monday_zero_offset().days());
                (monday, monday.saturating_add(6.days()))
            }
            Self::Month => (day.first_of_month(), day.last_of_month()),
            Self::Year => (day.first_of_year(), day.last_of_year()),
        }
    }

    /// Every period from the earliest of the `days` to the latest, with its cost, clipped to the filter's range.
    pub fn spans<'a>(
        self,
        site: &Site,
        filter: &Filter,
        days: &'a BTreeMap<Date, Cost>,
    ) -> impl Iterator<Item = Span> + use<'a> {
        let date = |time: Time| site.zone.to_datetime(time.timestamp()).date();
        let since = filter.since.map(date);
        let until = filter.until.map(|until| date(Time(until.0 - 1)));
        let newest = days.keys().next_back().copied();
        let next = move |(_, last): &(Date, Date)| {
            Some(self.around(last.tomorrow().ok().filter(|next| Some(*next) <= newest)?))
        };
        let oldest = days.keys().next().map(|day| self.around(*day));
        std::iter::successors(oldest, next).map(move |(first, last)| {
            let mut cost = Cost::default();
            days.range(first..=last).for_each(|(_, of_day)| cost += *of_day);
            Span {
                first: since.map_or(first, |since| since.max(first)),
                last: until.map_or(last, |until| until.min(last)),
                is_cut: [since >= Some(first), until.is_some_and(|until| until <= last)],
                cost,
            }
        })
    }
}

/// Some days in a row, and what the sessions that started in them cost.
pub(crate) struct Span {
    first: Date,
    last: Date,
    /// Whether the span's start, and its end, come from the filter's range rather than from the calendar.
    is_cut: [bool; 2],
    pub cost: Cost,
}

impl Span {
    /// Its dates, such as `Mar 2 – Mar 8, 2026`.
    pub fn name(&self) -> String {
        match (self.first, self.last) {
            (first, last) if first == last => named(last),
            (first, last) if first.year() == last.year() => {
                format!("{} – {}", first.strftime("%b %-d"), named(last))
            }
            (first, last) => format!("{} – {}", named(first), named(last)),
        }
    }

    /// The URL of the list of this span's sessions, the most expensive first.
    pub fn link(&self, site: &Site) -> String {
        let [first, last] = [self.first, self.last].map(|day| day.to_string());
        let edges = [("since", first.as_str()), ("until", &last)].into_iter().zip(self.is_cut);
        let own = edges.filter(|(_, is_cut)| !is_cut).map(|(edge, _)| edge);
        site.filtered_link("/sessions", &own.chain([("sort", "-cost")]).collect::<Vec<_>>())
    }

    fn tip(&self) -> String {
        match self.cost.known() {
            _ if self.cost.sessions == 0 => format!("No session\n{}", self.name()),
            None => format!("Unknown\n{}\n{}", self.name(), parts::sessions_in(&self.cost)),
            Some(_) => format!(
                "{}\n{}\n{}",
                parts::cost(&self.cost),
                self.name(),
                parts::sessions_in(&self.cost)
            ),
        }
    }
}

fn named(day: Date) -> String {
    day.strftime("%b %-d, %Y").to_string()
}

/// Draws a bar for each `shortest` period, or for each longer one if there would be too many.
pub(crate) fn chart(
    site: &Site,
    filter: &Filter,
    days: &BTreeMap<Date, Cost>,
    shortest: Period,
) -> Markup {
    let period = [Period::Day, Period::Week, Period::Month]
        .into_iter()
        .find(|it| *it >= shortest && it.spans(site, filter, days).nth(MAX_BARS).is_none())
        .unwrap_or(Period::Year);
    let spans: Vec<Span> = period.spans(site, filter, days).collect();
    let Some((first, last)) = spans.first().zip(spans.last()) else { return html! {} };
    let axis = Axis::over(0.0, spans.iter().map(|span| span.cost.usd).fold(0.0, f64::max));
    let (step, width) = (100.0 / spans.len() as f64, 72.0 / spans.len().max(14) as f64);
    html! {
        figure.card.chart #spend {
            figcaption {
                h3 { "By " (period.name()) }
                @if spans.iter().any(|span| span.cost.is_short()) { p { "A faded bar is a lower bound, and ? is unknown" } }
            }
            svg.plot.control role="group" tabindex="0" aria-label={ "Spend in each " (period.name()) ". The arrow keys go through them." } {
                (axis.grid(dollars))
                @for (place, span) in spans.iter().enumerate() {
                    @let middle = column(place, spans.len());
                    a.point href=(span.link(site)) tabindex="-1" {
                        title { (span.tip()) }
                        rect x=(at(step * place as f64)) width=(at(step)) height="100%" {}
                        @if let Some(usd) = span.cost.known() {
                            rect.bar.short[span.cost.is_short()] x=(at(middle - width / 2.0)) width=(at(width)) y=(at(axis.y(usd))) height=(at(100.0 - axis.y(usd))) rx="1.5" {}
                        } @else {
                            text.unknown x=(at(middle)) y="100%" dy="-4" { "?" }
                        }
                    }
                }
                (ends(&[named(first.first), named(last.last)]))
            }
        }
    }
}
