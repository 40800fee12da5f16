//! Draws charts as SVG. Positions are percentages, so a chart fills any width and its text keeps its size.

pub(crate) mod control;
pub(crate) mod setup;
pub(crate) mod small;
pub(crate) mod spend;
pub(crate) mod window;

use maud::{Markup, html};

/// Maps a value to its vertical position in percent, where 0 is the top and 100 the bottom.
#[derive(Debug, Clone, Copy)]
struct Axis {
    low: f64,
    high: f64,
}

impl Axis {
    /// An axis over this range. It includes zero, so that a small wobble looks small, and ends on round
    /// numbers.
    fn over(least: f64, most: f64) -> Self {
        let round_up = |value: f64| {
            let unit = 10_f64.powf(value.log10().floor());
            [1.0, 1.2, 1.6, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0, 10.0]
                .map(|step| step * unit)
                .into_iter()
                .find(|step| *step >= value * (1.0 - 1e-9))
                .unwrap_or(value)
        };
        Self {
            low: if least < 0.0 { -round_up(-least) } else { 0.0 },
            high: if most > 0.0 { round_up(most) } else { 1.0 },
        }
    }

    fn y(self, value: f64) -> f64 {
        (100.0 * (self.high - value) / (self.high - self.low)).clamp(0.0, 100.0)
    }

    fn grid(self, write: impl Fn(f64) -> String) -> Markup {
        html! {
            @for value in [self.low, self.low.midpoint(self.high), self.high] {
                line.grid x1="0" x2="100%" y1=(at(self.y(value))) y2=(at(self.y(value))) {}
                text.tick x="-8" y=(at(self.y(value))) { (plain(&write(value))) }
            }
        }
    }
}

/// Trims a label's trailing zeros: `6.0%` becomes `6%`, and `$0.050` becomes `$0.05`. Dollars keep two digits of cents.
fn plain(label: &str) -> String {
    let (number, unit) =
        label.split_at(label.rfind(|letter: char| letter.is_ascii_digit()).map_or(0, |at| at + 1));
    let Some((whole, fraction)) = number.split_once('.') else { return label.to_owned() };
    match fraction.trim_end_matches('0') {
        "" => format!("{whole}{unit}"),
        cents if whole.starts_with('$') => format!("{whole}.{cents:0<2}"),
        fraction => format!("{whole}.{fraction}{unit}"),
    }
}

fn at(percent: f64) -> String {
    format!("{percent:.2}%")
}

/// The middle of one of `count` equal columns.
fn column(place: usize, count: usize) -> f64 {
    100.0 * (place as f64 + 0.5) / count as f64
}

/// SVG path data for a line through the points, with a gap at each `None`.
fn line(points: impl IntoIterator<Item = Option<(f64, f64)>>) -> String {
    let mut is_drawing = false;
    let step = |point: Option<(f64, f64)>| {
        let verb = if std::mem::replace(&mut is_drawing, point.is_some()) { 'L' } else { 'M' };
        point.map(|(x, y)| format!("{verb}{x:.2} {y:.2}"))
    };
    points.into_iter().filter_map(step).collect()
}

/// Wraps paths in a 100 × 100 box that is stretched to fit the chart, as SVG path data cannot use percentages.
fn stretched(paths: Markup) -> Markup {
    html! { svg viewBox="0 0 100 100" preserveAspectRatio="none" { (paths) } }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_value_breaks_the_line() {
        assert_eq!(
            line([Some((0.0, 1.0)), Some((1.0, 2.0)), None, Some((3.0, 4.0))]),
            "M0.00 1.00L1.00 2.00M3.00 4.00"
        );
    }

    #[test]
    fn an_axis_takes_in_zero_and_ends_on_round_numbers() {
        let ends = [(3.0, 4.3), (0.0, 1.0), (-0.7, 0.0), (0.0, 0.0)]
            .map(|(least, most)| Axis::over(least, most))
            .map(|axis| (axis.low, axis.high));
        assert_eq!(ends, [(0.0, 5.0), (0.0, 1.0), (-0.8, 1.0), (0.0, 1.0)]);
    }
}
