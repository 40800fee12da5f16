//! Draws the small charts: sparklines, the events along a run, rates over time, and intervals.

use driftgate_analysis::metrics::Unit;
use maud::{Markup, html};

use super::{Axis, at, column, line, stretched};
use crate::parts::{self, Tone};

/// One point of a small chart, with its tooltip and link.
pub(crate) struct Mark {
    pub value: f64,
    pub tip: String,
    pub tone: Tone,
    pub href: Option<String>,
}

pub(crate) fn sparkline(values: &[f64], usual: Option<f64>, tone: Tone) -> Markup {
    let all = || values.iter().copied().chain(usual);
    let axis =
        Axis { low: all().fold(0.0, f64::min), high: all().fold(f64::MIN_POSITIVE, f64::max) };
    let points = values.iter().enumerate().map(|(place, value)| {
        Some((100.0 * place as f64 / (values.len() - 1) as f64, axis.y(*value)))
    });
    html! {
        svg.plot.spark.(tone.class()) aria-hidden="true" {
            @if let Some(usual) = usual { line.usual x1="0" x2="100%" y1=(at(axis.y(usual))) y2=(at(axis.y(usual))) {} }
            (stretched(html! { path.series d=(line(points)) {} }))
            @if let Some(last) = values.last() { circle.dot cx="100%" cy=(at(axis.y(*last))) r="2.5" {} }
        }
    }
}

pub(crate) fn progress(done: usize, all: usize) -> Markup {
    share(done as f64 / all as f64)
}

/// A bar that is filled to this share of its length.
pub(crate) fn share(share: f64) -> Markup {
    html! { svg.progress aria-hidden="true" { rect width="100%" height="100%" rx="3" {} rect.done width=(at(100.0 * share)) height="100%" rx="3" {} } }
}

pub(super) fn ends([first, last]: &[String; 2]) -> Markup {
    html! { text.date.first x="0" y="100%" dy="18" { (first) } text.date.last x="100%" y="100%" dy="18" { (last) } }
}

pub(super) fn dollars(value: f64) -> String {
    if value.fract() == 0.0 {
        format!("${}", parts::number(value as usize))
    } else {
        Unit::Usd.format(value)
    }
}

/// Draws a run's cumulative cost. `costs` has the total so far at each step.
pub(crate) fn running_cost(costs: &[f64]) -> Markup {
    let (axis, stride) =
        (Axis::over(0.0, costs.last().copied().unwrap_or(0.0)), costs.len().div_ceil(300).max(1));
    let kept = costs
        .iter()
        .enumerate()
        .filter(|(place, _)| place % stride == 0 || place + 1 == costs.len());
    let points = kept.map(|(place, cost)| {
        Some((100.0 * (place + 1) as f64 / costs.len() as f64, axis.y(*cost)))
    });
    let path = line([Some((0.0, 100.0))].into_iter().chain(points));
    html! {
        svg.plot.course role="img" aria-label="The cost so far, over the run's steps" {
            (axis.grid(dollars))
            (stretched(html! { path.band d={ (path) "V100z" } {} path.series d=(path) {} }))
        }
    }
}

/// Draws a lane that shows where in a run one kind of event happened. A mark's value is its position, from 0 to 1.
pub(crate) fn lane(name: &str, marks: &[Mark]) -> Markup {
    html! {
        svg.plot.lane role="group" tabindex=[marks.iter().any(|mark| mark.href.is_some()).then_some(0)] aria-label={ "Where the run has: " (name) } {
            text.tick x="-8" y="50%" { (name) }
            line.grid x1="0" x2="100%" y1="50%" y2="50%" {}
            @for mark in marks {
                a.point.(mark.tone.class()) href=[&mark.href] tabindex="-1" {
                    title { (mark.tip) }
                    @let x = at(100.0 * mark.value);
                    @match mark.tone {
                        Tone::Bad => svg x=(x) y="50%" { (super::control::diamond()) },
                        Tone::Caution => circle cx=(x) cy="50%" r="3.5" {},
                        _ => line x1=(x) x2=(x) y1="20%" y2="80%" {},
                    }
                }
            }
        }
    }
}

/// One arm's pass rate in each of its runs.
pub(crate) fn rates(runs: &[Mark], dates: &[String; 2]) -> Markup {
    let axis = Axis::over(0.0, 1.0);
    let place = |place: usize| (column(place, runs.len()), axis.y(runs[place].value));
    html! {
        svg.plot.control role="img" aria-label="The pass rate in each run" {
            (axis.grid(|rate| parts::percent(Some(rate))))
            (stretched(html! { path.series d=(line((0..runs.len()).map(|at| Some(place(at))))) {} }))
            @for (number, run) in runs.iter().enumerate() {
                @let (x, y) = place(number);
                g.point {
                    title { (run.tip) }
                    rect x=(at(100.0 * number as f64 / runs.len() as f64)) width=(at(100.0 / runs.len() as f64)) height="100%" {}
                    @if run.tone == Tone::Bad { svg x=(at(x)) y=(at(y)) { (super::control::diamond()) } } @else { circle.dot cx=(at(x)) cy=(at(y)) r="3" {} }
                }
            }
            (ends(dates))
        }
    }
}

/// Draws an estimate between its bounds. `scale` has the labelled ticks, of which the first and last are the axis's
/// ends.
pub(crate) fn interval(
    [low, estimate, high]: [f64; 3],
    scale: &[(f64, String)],
    tone: Tone,
    label: &str,
) -> Markup {
    let (from, to) = (scale[0].0, scale[scale.len() - 1].0);
    let x = |value: f64| at((100.0 * (value - from) / (to - from)).clamp(0.0, 100.0));
    html! {
        svg.plot.interval.(tone.class()) role="img" aria-label=(label) {
            @for (value, words) in scale {
                line.grid.zero[*value == 0.0 && from < 0.0] x1=(x(*value)) x2=(x(*value)) y1="0" y2="100%" {}
                text.date x=(x(*value)) y="100%" dy="15" { (words) }
            }
            line.reach x1=(x(low)) x2=(x(high)) y1="50%" y2="50%" {}
            circle.dot cx=(x(estimate)) cy="50%" r="5" {}
        }
    }
}
