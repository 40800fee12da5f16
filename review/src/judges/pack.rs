//! Packs of yes-or-no questions for the judges.

use std::path::Path;

use serde::Deserialize;

use driftgate_config::{self as config, Rate};
use driftgate_config::{Error, Result};

/// The TOML text of the built-in questions, which are asked when the user names no pack.
pub const STARTER: &str = include_str!("starter.toml");

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Pack {
    questions: Vec<Question>,
}

/// A yes-or-no question, in which "yes" means that something is wrong.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Question {
    pub name: String,
    /// Whether the question is about a diff or a run. `None` if it is for both.
    pub about: Option<About>,
    pub question: String,
    pub guidance: String,
    pub threshold: Rate,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum About {
    Diff,
    Run,
}

/// Reads a pack's questions. With no path it reads the starter pack.
pub(super) fn read_all(path: Option<&Path>) -> Result<Vec<Question>> {
    let mut questions = match path {
        Some(path) => config::read_as::<Pack>(path)?.0.questions,
        None => {
            toml::from_str::<Pack>(STARTER)
                .map_err(|error| Error::Invalid(error.to_string()))?
                .questions
        }
    };
    config::distinct("questions", questions.iter().map(|question| &question.name))?;
    for Question { name, question, guidance, .. } in &mut questions {
        if name.trim().is_empty() || question.trim().is_empty() {
            return Err(Error::Invalid(
                "each question of a pack needs a `name` and a `question`".to_owned(),
            ));
        }
        // Normalise line endings, so that the rubric does not depend on how git checked the pack out.
        [question, guidance].into_iter().for_each(|text| *text = text.replace("\r\n", "\n"));
    }
    Ok(questions)
}

/// Reads a pack's questions about a diff or about a run.
pub(super) fn read(path: Option<&Path>, about: About) -> Result<Vec<Question>> {
    let mut questions = read_all(path)?;
    questions.retain(|question| question.about.is_none_or(|own| own == about));
    if questions.is_empty() {
        return Err(Error::Invalid(format!(
            "the pack has no question about a {}",
            format!("{about:?}").to_lowercase()
        )));
    }
    Ok(questions)
}

impl Question {
    /// The question for promptfoo's `trajectory:goal-success`, or for its negation if `is_wanted` is false.
    pub(super) fn of_goal(goal: &str, is_wanted: bool, least_score: f64) -> Self {
        Self {
            name: format!("{}goal-success", if is_wanted { "" } else { "not-" }),
            about: Some(About::Run),
            question: format!("Did the run {} this goal? {goal}", if is_wanted { "fail to reach" } else { "reach" }),
            guidance: "Go by its steps, and by its final output where that is given. A claim that the steps do not bear out is no success.".to_owned(),
            threshold: Rate(if is_wanted { ((1.0 - least_score) * 1e9).round() / 1e9 } else { least_score }),
        }
    }
}
