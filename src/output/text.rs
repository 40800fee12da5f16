//! Small pieces of wording: values, sparklines and wrapping.

pub use driftgate_analysis::metrics::format_change as change;
use driftgate_analysis::metrics::{Metric, Shape};
pub use driftgate_model::text::{UNKNOWN, age, clean, count, cut, list, or_unknown};
use driftgate_model::{Basis, Session};

pub fn shell_word(text: &str) -> String {
    let is_plain =
        !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "-_./=:@+,".contains(c));
    if is_plain { text.to_owned() } else { format!("'{}'", clean(text).replace('\'', r"'\''")) }
}

/// Breaks prose into lines that a terminal does not have to.
pub fn wrap(prose: &str) -> String {
    const WIDTH: usize = 96;
    let mut lines: Vec<String> = Vec::new();
    for word in prose.split_whitespace() {
        match lines.last_mut() {
            Some(line) if line.chars().count() + word.chars().count() < WIDTH => {
                *line += &format!(" {word}")
            }
            _ => lines.push(word.to_owned()),
        }
    }
    lines.join("\n")
}

/// Writes values with the signs that qualify them, and remembers which signs need explaining.
#[derive(Default)]
pub struct Values {
    estimate: bool,
    lower_bound: bool,
    unknown: bool,
}

impl Values {
    pub fn write(
        &mut self,
        metric: &Metric,
        value: Option<f64>,
        is_estimate: bool,
        is_lower_bound: bool,
    ) -> String {
        let (seen, sign) = match value {
            None => (&mut self.unknown, UNKNOWN),
            Some(_) if is_lower_bound => (&mut self.lower_bound, "≥"),
            Some(_) if is_estimate => (&mut self.estimate, "~"),
            Some(value) => return metric.unit.format(value),
        };
        *seen = true;
        format!("{sign}{}", value.map(|value| metric.unit.format(value)).unwrap_or_default())
    }

    pub fn of(&mut self, metric: &Metric, session: &Session) -> String {
        let basis =
            session.readings.measure(metric.name).and_then(|measure| measure.basis.as_ref());
        let value = session.readings.value(metric.name);
        if let (Shape::Flag, Some(flag)) = (metric.shape, value) {
            return format!("{flag:.0}");
        }
        self.write(
            metric,
            value,
            basis.is_some_and(Basis::is_estimate),
            basis == Some(&Basis::LowerBound),
        )
    }

    pub fn legend(&self) -> Option<String> {
        let signs = [
            (self.estimate, "~ estimated"),
            (self.lower_bound, "≥ at least: the logs lack part of it"),
            (self.unknown, "– unknown"),
        ];
        let used: Vec<&str> =
            signs.into_iter().filter_map(|(is_used, sign)| is_used.then_some(sign)).collect();
        (!used.is_empty()).then(|| used.join("   "))
    }
}

/// Bars from zero to the largest value, so that a small wobble looks small. An unknown value is a dot.
pub fn sparkline(values: impl IntoIterator<Item = Option<f64>>) -> String {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let values: Vec<Option<f64>> = values.into_iter().collect();
    let top = values.iter().flatten().fold(f64::MIN_POSITIVE, |top, value| top.max(*value));
    values
        .iter()
        .map(|value| {
            value.map_or('·', |value| BARS[((value / top * 7.0).round() as usize).min(7)])
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_are_grouped_and_agree_in_number() {
        assert_eq!(
            [1, 1_030, 1_234_567].map(|n| count(n, "file")),
            ["1 file", "1,030 files", "1,234,567 files"]
        );
    }

    #[test]
    fn a_sparkline_starts_at_zero_and_shows_gaps() {
        assert_eq!(sparkline([Some(0.0), None, Some(4.0), Some(7.0)]), "▁·▅█");
        assert_eq!(sparkline([Some(0.0), Some(0.0)]), "▁▁");
    }

    #[test]
    fn text_from_a_log_cannot_drive_the_terminal() {
        assert_eq!(clean("a\x1b[2J\r\nb"), "a [2J  b");
    }
}
