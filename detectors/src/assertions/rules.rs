//! What an assertion can ask of a run, and how each question is answered.

use std::sync::Arc;

use driftgate_analysis::metrics::{self, Shape};
use driftgate_analysis::trajectory::{Outcome, Subagents, ToolCall, Trajectory};
use driftgate_model::fact::Touch;
use driftgate_model::{Basis, Gap, Measure, Session, float, path};
use schemars::JsonSchema;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};

use super::answer::{Answer, Status};
use super::arguments::Expected;
use super::fit::Fit;
use super::score::{Score, shared_score};
use super::steps::{Matcher, Step};
use crate::metric_key::{self, MetricKey};

/// The condition that an assertion sets.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "AssertionRule")]
pub(super) enum Rule {
    /// The number of matching steps is within bounds.
    Count { of: Matcher, bounds: Bounds },
    /// Some matching call has the expected arguments.
    Arguments { of: Matcher, expected: Expected },
    /// These steps, at least one, come in order.
    Sequence {
        #[serde(deserialize_with = "at_least_one_step")]
        steps: Vec<Matcher>,
        is_exact: bool,
    },
    /// The matching steps are fast enough.
    Duration {
        of: Matcher,
        #[serde(with = "float::exact")]
        #[schemars(with = "float::Exact")]
        max_ms: f64,
        percentile: Option<f64>,
    },
    /// Few enough of the matching steps fail.
    Errors {
        of: Matcher,
        #[serde(default, with = "float::exact_option")]
        #[schemars(with = "Option<float::Exact>")]
        max_count: Option<f64>,
        max_percentage: Option<f64>,
    },
    /// A metric is within bounds.
    Metric {
        #[serde(deserialize_with = "metric_key::one")]
        name: MetricKey,
        bounds: Bounds,
    },
    /// Every edited file was read first.
    ReadBeforeEdit,
    /// A matching command ran after the last edit.
    CommandAfterEdit(Matcher),
    /// The run reached a goal. Only a judge can assess that.
    Goal {
        goal: String,
        /// The least chance of success that counts as one.
        least_score: f64,
        is_wanted: bool,
    },
    /// One of several rules whose `score` must reach a threshold, so that it need not hold by
    /// itself.
    Weighed {
        own: Box<Rule>,
        #[serde(with = "shared_score")]
        #[schemars(with = "Score")]
        score: Arc<Score>,
        threshold: f64,
    },
    /// All of these rules hold.
    All(Vec<Rule>),
    /// This rule is broken.
    Not(Box<Rule>),
    /// The rule cannot be checked, for this reason.
    Unanswerable(String),
}

fn at_least_one_step<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Matcher>, D::Error> {
    let steps = Vec::deserialize(deserializer)?;
    if steps.is_empty() {
        return Err(D::Error::custom("a sequence needs at least one step"));
    }
    Ok(steps)
}

/// An inclusive range, which may be open at either end.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "AssertionBounds")]
pub(super) struct Bounds {
    #[serde(default, with = "float::exact_option")]
    #[schemars(with = "Option<float::Exact>")]
    pub min: Option<f64>,
    #[serde(default, with = "float::exact_option")]
    #[schemars(with = "Option<float::Exact>")]
    pub max: Option<f64>,
}

impl Bounds {
    pub const NONE_AT_ALL: Self = Self { min: None, max: Some(0.0) };

    /// Checks a value against the bounds, when it is only known to lie between `least` and `most`.
    fn judge(self, least: f64, most: f64) -> Status {
        let (min, max) = (self.min.unwrap_or(f64::NEG_INFINITY), self.max.unwrap_or(f64::INFINITY));
        status(least >= min && most <= max, most < min || least > max || min > max)
    }

    fn ceiling(self) -> Option<Self> {
        self.max.map(|_| Self { min: None, ..self })
    }
}

impl Rule {
    /// The part of the rule that, once broken, stays broken: of "2 to 5 calls", that is "at most 5 calls".
    pub fn so_far(&self) -> Option<Self> {
        let only_grows = |name| {
            metrics::named(name)
                .is_ok_and(|metric| matches!(metric.shape, Shape::Total | Shape::Count))
        };
        match self.clone() {
            Self::Count { of, bounds } => Some(Self::Count { of, bounds: bounds.ceiling()? }),
            Self::Metric { name, bounds } if only_grows(name) => {
                Some(Self::Metric { name, bounds: bounds.ceiling()? })
            }
            Self::Errors { of, max_count: max_count @ Some(_), .. } => {
                Some(Self::Errors { of, max_count, max_percentage: None })
            }
            rule @ (Self::Duration { percentile: None, .. } | Self::ReadBeforeEdit) => Some(rule),
            _ => None,
        }
    }

    pub fn answer(&self, session: &Session, run: &Trajectory) -> Answer {
        match self {
            Self::Unanswerable(reason) => undecided(reason),
            Self::Goal { .. } => undecided(
                "it needs a model, which `driftgate judge --session ID --assertions FILE` asks",
            ),
            Self::Weighed { own, score, threshold } => {
                score.weigh(own.answer(session, run), *threshold, session, run)
            }
            Self::Metric { name, bounds } => metric(name, *bounds, session),
            _ if session.readings.get("tool_calls") == Some(&Err(Gap::OnlyTotals)) => {
                undecided(Gap::OnlyTotals)
            }
            Self::Count { of, bounds } => count(of, *bounds, run),
            Self::Arguments { of, expected } => unless_unlogged(arguments(of, expected, run), run),
            Self::Sequence { steps, is_exact } => {
                unless_unlogged(sequence(steps, *is_exact, run), run)
            }
            Self::Duration { of, max_ms, percentile } => duration(of, *max_ms, *percentile, run),
            Self::Errors { of, max_count, max_percentage } => {
                errors(of, *max_count, *max_percentage, run)
            }
            Self::ReadBeforeEdit => read_before_edit(run),
            Self::CommandAfterEdit(of) => unless_unlogged(command_after_edit(of, run), run),
            Self::All(rules) => rules
                .iter()
                .map(|rule| rule.answer(session, run))
                .min_by_key(|answer| answer.status)
                .unwrap_or_else(|| undecided("it asks nothing")),
            Self::Not(rule) => {
                let answer = rule.answer(session, run);
                Answer {
                    status: status(answer.status == Status::Broken, answer.status == Status::Held),
                    ..answer
                }
            }
        }
    }
}

fn status(surely_holds: bool, surely_fails: bool) -> Status {
    if surely_fails {
        Status::Broken
    } else if surely_holds {
        Status::Held
    } else {
        Status::Undecided
    }
}

/// A rule that is broken for want of a call is undecided if a subagent's log, which may have that call, is missing.
fn unless_unlogged(answer: Answer, run: &Trajectory) -> Answer {
    if answer.status == Status::Broken && run.subagents == Subagents::Missing {
        return undecided(Gap::NoSubagentLog);
    }
    answer
}

fn undecided(reason: impl ToString) -> Answer {
    Answer { status: Status::Undecided, message: reason.to_string() }
}

/// Builds an answer with the message `seen`. An undecided one gives the reason of the first `Fit::Maybe` instead.
fn answer(status: Status, seen: String, fits: impl IntoIterator<Item = Fit>) -> Answer {
    let doubt = fits
        .into_iter()
        .find_map(|fit| if let Fit::Maybe(reason) = fit { Some(reason) } else { None });
    match doubt {
        Some(doubt) if status == Status::Undecided => Answer { status, message: doubt.to_owned() },
        _ => Answer { status, message: seen },
    }
}

/// Counts the definite matches, and the possible ones (which include the definite).
fn tally(fits: impl Iterator<Item = Fit>) -> (f64, f64) {
    fits.fold((0.0, 0.0), |(sure, all), fit| {
        (sure + f64::from(fit == Fit::Yes), all + f64::from(fit != Fit::No))
    })
}

fn count(of: &Matcher, bounds: Bounds, run: &Trajectory) -> Answer {
    let fits: Vec<Fit> = of.among(run).into_iter().map(|(fit, _)| fit).collect();
    let (sure, possible) = tally(fits.iter().copied());
    if run.subagents == Subagents::Missing && bounds.judge(sure, f64::INFINITY) == Status::Undecided
    {
        return undecided(Gap::NoSubagentLog);
    }
    let what = of
        .command
        .as_ref()
        .or(of.name.as_ref())
        .map(|pattern| format!(" of `{pattern}`"))
        .unwrap_or_default();
    answer(
        bounds.judge(sure, possible),
        format!("the run has {sure} step{}{what}", if sure == 1.0 { "" } else { "s" }),
        fits,
    )
}

fn arguments(of: &Matcher, expected: &Expected, run: &Trajectory) -> Answer {
    let fits: Vec<Fit> = of
        .among(run)
        .into_iter()
        .filter_map(|(fit, step)| Some(fit.min(expected.fit(step.call?))))
        .collect();
    let (sure, possible) = tally(fits.iter().copied());
    answer(
        status(sure > 0.0, possible == 0.0),
        format!("{sure} of {} such calls had these arguments", fits.len()),
        fits,
    )
}

fn sequence(wanted: &[Matcher], is_exact: bool, run: &Trajectory) -> Answer {
    let mut steps = wanted[0].steps(run);
    steps.retain(|step| wanted[0].fit_type(step) != Fit::No);
    // Counts how many of the wanted steps are found in order, where `is_enough` says which fits count as a match.
    let found = |is_enough: fn(Fit) -> bool| {
        let mut rest = steps.iter();
        let mut is_next = |matcher: &&Matcher| {
            if is_exact {
                rest.next().is_some_and(|step| is_enough(matcher.fit(step)))
            } else {
                rest.any(|step| is_enough(matcher.fit(step)))
            }
        };
        wanted.iter().take_while(&mut is_next).count()
    };
    let (sure, possible) = (found(|fit| fit == Fit::Yes), found(|fit| fit != Fit::No));
    let seen = match wanted.get(possible) {
        Some(missing) => format!(
            "step {} of the sequence, `{}`, did not come",
            possible + 1,
            missing.name.as_deref().unwrap_or("*")
        ),
        None => format!("the sequence of {} came, among {} calls", wanted.len(), steps.len()),
    };
    let fits = wanted.iter().flat_map(|matcher| steps.iter().map(|step| matcher.fit(step)));
    answer(
        status(
            sure == wanted.len(),
            possible < wanted.len() || (is_exact && steps.len() != wanted.len()),
        ),
        seen,
        fits,
    )
}

fn duration(of: &Matcher, max_ms: f64, percentile: Option<f64>, run: &Trajectory) -> Answer {
    const UNTIMED: Fit = Fit::Maybe(
        "the log does not say how long a step took, as for a model call in a session file",
    );
    let steps = of.among(run);
    let slow: Vec<Fit> = steps
        .iter()
        .map(|(fit, step)| {
            step.milliseconds.map_or(UNTIMED, |took| (took > max_ms).into()).min(*fit)
        })
        .collect();
    let (surely_slow, maybe_slow) = tally(slow.iter().copied());
    let (sure, possible) = tally(steps.iter().map(|(fit, _)| *fit));
    // How many of `count` steps may exceed `max_ms`: those beyond the percentile, by the nearest-rank method.
    let allowed = |count: f64| {
        (count - (percentile.unwrap_or(100.0) * count / 100.0).ceil().max(1.0)).max(0.0)
    };
    let timed = steps.iter().filter_map(|(_, step)| Some((step.milliseconds?, step)));
    let slowest = timed
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(took, step)| format!("; the slowest, `{step}`, took {took} ms"));
    let seen = format!(
        "{surely_slow} of {sure} steps took over {max_ms} ms{}",
        slowest.unwrap_or_default()
    );
    answer(status(maybe_slow <= allowed(sure), surely_slow > allowed(possible)), seen, slow)
}

fn errors(
    of: &Matcher,
    max_count: Option<f64>,
    max_percentage: Option<f64>,
    run: &Trajectory,
) -> Answer {
    let steps = of.among(run);
    let failed: Vec<Fit> = steps.iter().map(|(fit, step)| step.failed.min(*fit)).collect();
    let (least, most) = tally(failed.iter().copied());
    let (sure, possible) = tally(steps.iter().map(|(fit, _)| *fit));
    let by_count = Bounds { min: None, max: max_count }.judge(least, most);
    let by_share = Bounds { min: None, max: max_percentage }
        .judge(100.0 * least / possible.max(1.0), 100.0 * most / sure.max(1.0));
    if run.subagents == Subagents::Missing && by_count != Status::Broken {
        return undecided(Gap::NoSubagentLog);
    }
    answer(
        by_count.min(by_share),
        format!("{least} of {sure} steps failed"),
        failed.into_iter().chain(steps.iter().map(|(fit, _)| *fit)),
    )
}

fn metric(name: &str, bounds: Bounds, session: &Session) -> Answer {
    let reading = session.readings.get(name).unwrap_or(&Err(Gap::NotRecorded));
    let Some(value) = session.readings.value(name) else {
        return undecided(format!(
            "{name} is unknown, as {}",
            metrics::why_unknown(name, reading).unwrap_or_default()
        ));
    };
    if let Ok(Measure {
        basis: Some(Basis::Partial), per: Some(_), shortfall: Some(lack), ..
    }) = reading
    {
        return undecided(format!("{name} is known only in part, as {lack}"));
    }
    // Round away floating-point error, such as that in a sum of costs.
    let value = (value * 1e9).round() / 1e9;
    let is_least = reading.as_ref().is_ok_and(|measure| measure.basis == Some(Basis::LowerBound));
    let status = bounds.judge(value, if is_least { f64::INFINITY } else { value });
    Answer {
        status,
        message: format!("{name} is {}{value}", if is_least { "at least " } else { "" }),
    }
}

fn read_before_edit(run: &Trajectory) -> Answer {
    let unread: Vec<&String> = run
        .tool_calls()
        .filter(|tool| tool.changed_files())
        .flat_map(|tool| &tool.unread)
        .collect();
    if run.tool_calls().any(ToolCall::is_hidden) {
        undecided(Gap::NoArguments)
    } else if let [first, others @ ..] = unread.as_slice() {
        let more = if others.is_empty() {
            String::new()
        } else {
            format!(", and so were {} more", others.len())
        };
        Answer {
            status: Status::Broken,
            message: format!("{first} was edited without being read{more}"),
        }
    } else if run.tool_calls().any(|tool| tool.doubtful_edits > 0) {
        undecided("a file was edited after a read whose path is not known")
    } else {
        Answer { status: Status::Held, message: "every edit followed a read".to_owned() }
    }
}

fn command_after_edit(of: &Matcher, run: &Trajectory) -> Answer {
    let (calls, last_edit) = calls_and_last_edit(run);
    let since = &calls[last_edit.unwrap_or(0)..];
    if since.iter().any(|tool| tool.is_hidden() && tool.call.effects.runs) {
        return undecided(Gap::NoArguments);
    }
    let fits: Vec<Fit> = since
        .iter()
        .filter(|tool| tool.call.effects.runs)
        .map(|tool| of.fit(&Step::of_call(&tool.call)))
        .collect();
    let (sure, possible) = tally(fits.iter().copied());
    match last_edit.and_then(|at| calls[at].edits().find(|edit| is_work(edit, run))) {
        None => Answer { status: Status::Held, message: "nothing was edited".to_owned() },
        Some(edit) => {
            let seen = format!(
                "{} command ran after the last edit, which was to {}",
                if sure > 0.0 { "such a" } else { "no such" },
                edit.path.as_deref().unwrap_or("a file")
            );
            answer(status(sure > 0.0, possible == 0.0), seen, fits)
        }
    }
}

/// The calls that ran, and the index among them of the last one that edited a file other than a scratch file.
pub(super) fn calls_and_last_edit(run: &Trajectory) -> (Vec<&ToolCall>, Option<usize>) {
    let calls: Vec<&ToolCall> = run
        .tool_calls()
        .filter(|tool| !matches!(tool.outcome, Outcome::Refused | Outcome::Cancelled))
        .collect();
    let last_edit = calls
        .iter()
        .rposition(|tool| tool.changed_files() && tool.edits().any(|edit| is_work(edit, run)));
    (calls, last_edit)
}

fn is_work(edit: &Touch, run: &Trajectory) -> bool {
    !edit.path.as_deref().is_some_and(|path| is_scratch(path, run.cwd()))
}

/// Whether the path is a temporary file, or an agent's own plan or notes, outside the working directory.
fn is_scratch(path: &str, cwd: Option<&str>) -> bool {
    let is_temporary = ["/tmp/", "/var/tmp/", "/private/", "/var/folders/"]
        .iter()
        .any(|folder| path.starts_with(folder))
        || path.contains("/AppData/Local/Temp/");
    let is_agents_own = ["/.claude/plans/", "/.claude/projects/", "/.gemini/tmp/"]
        .iter()
        .any(|folder| path.contains(folder));
    let is_outside = |cwd| !path.starts_with(&path::resolve(cwd, None));
    cwd.map_or(is_agents_own, |cwd| (is_temporary || is_agents_own) && is_outside(cwd))
}
