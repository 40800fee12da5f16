//! A sequential comparison: two arms take each task in turn, until the answer is known or a limit is reached.

use std::collections::HashMap;
use std::path::Path;

use driftgate_api::{Api, Result};
use driftgate_detectors::compare::{Pairs, Verdict};
use driftgate_model::Digest;
use driftgate_model::outcome::Outcome;
use serde::Serialize;

use super::claim::Claim;
use super::run::{Pairing, SuiteRun, runs};

/// After this many pairs in a row with an ungraded attempt, the comparison stops with `Stop::Outage`.
const MAX_UNGRADED: usize = 5;

/// The two runs of a sequential comparison: the base's, and then the candidate's.
#[derive(Debug, Clone)]
pub struct PairedRuns(pub [SuiteRun; 2]);

/// Why a sequential comparison stopped.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    /// One arm is shown to be better.
    Decided,
    /// The arms are shown to differ by less than the margin.
    Alike,
    /// The budget is spent.
    Budget,
    /// All repeats are done.
    Repeats,
    /// Attempts keep ending ungraded.
    Outage,
}

/// How far a sequential comparison has come.
#[derive(Debug, Serialize)]
pub struct Progress {
    /// Why the comparison stopped. Null while it is still going.
    pub stopped: Option<Stop>,
    /// The graded pairs that count.
    pub pairs: Pairs,
    /// How many pairs all the repeats would make.
    pub max_pairs: usize,
    /// The difference below which the arms count as alike.
    pub margin: f64,
    /// For the base and then the candidate, the number of pairs in which that arm passed and the other is ungraded.
    pub passed_alone: [usize; 2],
    /// The keys of the outcomes in the graded pairs that `pairs` counts.
    #[serde(skip)]
    pub(crate) counted: Vec<Digest>,
}

impl Progress {
    /// The verdict so far.
    pub fn verdict(&self) -> Verdict {
        self.answer().unwrap_or(Verdict::Indistinguishable)
    }

    /// The verdict, once it would hold even if each ungraded attempt opposite a pass had been a
    /// failure. This keeps an arm that breaks on some tasks from being judged only on the rest.
    fn answer(&self) -> Option<Verdict> {
        let Pairs { better, worse, .. } = self.pairs;
        let [only_base, only_candidate] = self.passed_alone;
        let if_candidate_failed =
            Pairs { worse: worse + only_base, ..self.pairs }.answer(self.margin);
        let if_base_failed =
            Pairs { better: better + only_candidate, ..self.pairs }.answer(self.margin);
        match (if_candidate_failed, if_base_failed) {
            (Some(Verdict::Keep), _) => if_candidate_failed,
            (_, Some(Verdict::Revert)) => if_base_failed,
            (Some(Verdict::Indistinguishable), Some(Verdict::Indistinguishable)) => if_base_failed,
            _ => None,
        }
    }
}

impl PairedRuns {
    /// Ties two new runs together.
    pub fn new(mut runs: [SuiteRun; 2], margin: f64, budget_usd: Option<f64>) -> Self {
        for (own, other) in [(0, 1), (1, 0)] {
            runs[own].paired = Some(Pairing {
                with: runs[other].id.clone(),
                is_base: own == 0,
                margin,
                budget_usd,
            });
        }
        Self(runs)
    }

    /// The two runs as a pair, if they were run in turn with each other. Either may have been the base then.
    pub(crate) fn of(base: &SuiteRun, candidate: &SuiteRun) -> Option<Self> {
        let is_paired = base.paired.as_ref()?.with == candidate.id;
        is_paired.then(|| Self([base.clone(), candidate.clone()]))
    }

    fn budget_usd(&self) -> f64 {
        self.0[0].paired.as_ref().and_then(|it| it.budget_usd).unwrap_or(f64::INFINITY)
    }

    fn margin(&self) -> f64 {
        self.0[0].paired.as_ref().map_or(0.0, |pairing| pairing.margin)
    }

    /// Starts these runs, and returns them with their lock. If the last comparison of the same suite, arms and commit
    /// was interrupted or had lower limits, it is resumed under the new limits, which keeps its test valid.
    pub fn begin(
        mut self,
        api: &mut dyn Api,
        may_resume: bool,
        store: &Path,
    ) -> Result<(Self, Option<Claim>)> {
        let all = runs(api, Some(&self.0[0].suite))?;
        let candidate = all.iter().rfind(|run| run.arm == self.0[1].arm);
        let goes_on = |last: &Self| {
            let has_more_room =
                self.0[0].repeats > last.0[0].repeats || self.budget_usd() > last.budget_usd();
            may_resume
                && last.0.iter().zip(&self.0).all(|(last, own)| last.tests_the_same_as(own))
                && (last.0[1].verdict.is_none() || has_more_room)
        };
        let last = candidate.and_then(|it| all.iter().find_map(|base| Self::of(base, it)));
        let mut claim = None;
        if let Some(last) = last.filter(goes_on) {
            claim = last.0[1].claim(store)?;
            if claim.is_some() {
                let budget = Some(self.budget_usd()).filter(|budget| budget.is_finite());
                let repeats = self.0[0].repeats;
                let reopened = last.0.map(|run| SuiteRun { repeats, verdict: None, ..run });
                self = Self::new(reopened, self.margin(), budget);
            }
        }
        if claim.is_none() {
            claim = self.0[1].claim(store)?;
        }
        self.0.iter().try_for_each(|run| run.save(api))?;
        Ok((self, claim))
    }

    /// Each pair's repeat number and task, in the order in which they count. The tasks are shuffled
    /// in each repeat, so that an early stop is not decided by the same first few tasks.
    pub fn schedule(&self) -> Vec<(usize, &str)> {
        let [base, candidate] = &self.0;
        let seed = Digest::of((&base.id).min(&candidate.id));
        let tasks = || base.definition.iter().flat_map(|it| it.tasks.keys().map(String::as_str));
        let mut all: Vec<_> =
            (1..=base.repeats).flat_map(|repeat| tasks().map(move |task| (repeat, task))).collect();
        all.sort_by_cached_key(|(repeat, task)| {
            (*repeat, seed.and_number(*repeat as u64).and(task))
        });
        all
    }

    /// Works out the progress from both runs' outcomes. Pairs count in the order of the schedule,
    /// not of finishing, as failures may finish sooner than passes.
    pub fn progress(&self, outcomes: &[Outcome]) -> Progress {
        let found: HashMap<(&str, &str), &Outcome> =
            outcomes.iter().map(|it| ((&*it.repeat, &*it.case), it)).collect();
        let schedule = self.schedule();
        let mut progress = Progress {
            stopped: Some(Stop::Repeats),
            pairs: Pairs::default(),
            max_pairs: schedule.len(),
            margin: self.margin(),
            passed_alone: [0; 2],
            counted: Vec::new(),
        };
        let mut ungraded = 0;
        for (repeat, task) in schedule {
            let pair =
                self.0.each_ref().map(|run| found.get(&(&*run.repeat(repeat), task)).copied());
            let [Some(base), Some(candidate)] = pair else {
                let spent: f64 = outcomes.iter().filter_map(|outcome| outcome.cost_usd).sum();
                progress.stopped = (spent >= self.budget_usd()).then_some(Stop::Budget);
                break;
            };
            let Some((passed_before, passed)) = base.passed.zip(candidate.passed) else {
                for (count, outcome) in progress.passed_alone.iter_mut().zip([base, candidate]) {
                    *count += usize::from(outcome.passed == Some(true));
                }
                ungraded += 1;
                if ungraded == MAX_UNGRADED {
                    progress.stopped = Some(Stop::Outage);
                    break;
                }
                continue;
            };
            ungraded = 0;
            progress.pairs.add(passed_before, passed);
            progress.counted.extend([base.key(), candidate.key()]);
            if let Some(answer) = progress.answer() {
                let is_alike = answer == Verdict::Indistinguishable;
                progress.stopped = Some(if is_alike { Stop::Alike } else { Stop::Decided });
                break;
            }
        }
        progress
    }
}
