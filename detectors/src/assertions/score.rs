//! Weighs several assertions together, as promptfoo does for a test or a set with a threshold.

use std::sync::Arc;

use driftgate_analysis::trajectory::Trajectory;
use driftgate_model::Session;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::answer::{Answer, Status};
use super::rules::Rule;

/// For `#[serde(with)]` on a score that several rules share. Each rule carries a copy.
pub(super) mod shared_score {
    use super::{Arc, Deserialize, Deserializer, Score, Serialize};

    pub fn serialize<S: serde::Serializer>(
        score: &Score,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        score.serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Arc<Score>, D::Error> {
        Score::deserialize(deserializer).map(Arc::new)
    }
}

/// promptfoo's weighted score, which decides a test or a set that has a threshold.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "AssertionScore")]
pub(super) enum Score {
    /// 1 if the rule holds, and 0 if it is broken.
    Of(Rule),
    /// Anything from 0 to 1, as only promptfoo can work it out.
    Unknown,
    /// The mean of these, each with its weight.
    Mean(Vec<(f64, Score)>),
}

impl Score {
    /// The lowest and the highest value that the score can have.
    fn range(&self, session: &Session, run: &Trajectory) -> (f64, f64) {
        match self {
            Self::Of(rule) => match rule.answer(session, run).status {
                Status::Held => (1.0, 1.0),
                Status::Broken => (0.0, 0.0),
                Status::Undecided => (0.0, 1.0),
            },
            Self::Unknown => (0.0, 1.0),
            Self::Mean(parts) => {
                let (mut least, mut most, mut total) = (0.0, 0.0, 0.0);
                for (weight, part) in parts {
                    let range = part.range(session, run);
                    least += weight * range.0;
                    most += weight * range.1;
                    total += weight;
                }
                if total > 0.0 { (least / total, most / total) } else { (0.0, 0.0) }
            }
        }
    }

    /// Adjusts the answer of one assertion in this score: it counts as held if the score still meets the threshold.
    pub fn weigh(
        &self,
        own: Answer,
        threshold: f64,
        session: &Session,
        run: &Trajectory,
    ) -> Answer {
        if own.status == Status::Held {
            return own;
        }
        let (least, most) = self.range(session, run);
        let (status, verdict) = if least >= threshold {
            (Status::Held, format!("but a score of at least {least:.2} meets the threshold"))
        } else if most < threshold {
            (own.status, format!("and a score of at most {most:.2} misses the threshold"))
        } else {
            (
                Status::Undecided,
                "and only promptfoo can tell if the score meets the threshold".into(),
            )
        };
        Answer { status, message: format!("{}, {verdict} of {threshold}", own.message) }
    }
}
