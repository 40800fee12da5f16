//! Tries today's judges and wording on the findings that people have ruled on.

use std::path::PathBuf;

use driftgate_api::ledger::Item;
use driftgate_api::{Api, Error, Filter, Result};
use driftgate_model::ledger::{self, Ruling, Source};
use driftgate_model::outcome::Outcome;
use serde::Serialize;

use super::answers::{self, Answer};
use super::caller::{Caller, Spending};
use super::diff::{SiteShown, stages};
use super::material;
use super::pack::{self, About, Question};
use super::shown::Shown;
use crate::questions::NEAR;
use crate::work::Work;

/// Which judges and wording to try.
#[derive(Debug)]
pub struct ReplayRequest {
    /// The working copy whose findings are replayed.
    pub work: Work,
    /// The pack whose questions stand in for those of the same names. `None` means the starter pack.
    pub pack: Option<PathBuf>,
    /// The arm to record the results under. `None` means one that is named by the wording and the judges.
    pub arm: Option<String>,
    /// The budget in US dollars. `None` means the config's.
    pub max_cost_usd: Option<f64>,
}

/// How the judges do on past rulings.
#[derive(Debug, Serialize)]
pub struct Replay {
    /// The arm under which each finding is recorded, as passed if the judges agree with its ruling.
    pub arm: String,
    /// The findings that were replayed, oldest first.
    pub findings: Vec<Replayed>,
    /// The ids of the ruled findings whose question or material is not here.
    pub unavailable: Vec<String>,
    /// What was asked of the judges.
    #[serde(flatten)]
    pub spending: Spending,
}

/// One ruled finding, and whether it would be raised today.
#[derive(Debug, Serialize)]
pub struct Replayed {
    /// The finding's id.
    pub id: String,
    /// Its family, or its question's name.
    pub rule: String,
    /// How it was ruled.
    pub ruling: Ruling,
    /// Whether today's judges raise it. Null if one of them gave no answer, and no other raised it.
    pub raised: Option<bool>,
    /// What the judges say now, or why they did not answer.
    pub message: String,
}

impl Replayed {
    /// Whether today's judges agree with its ruling. `None` if an answer is missing.
    pub fn agrees(&self) -> Option<bool> {
        self.raised.map(|raised| raised == (self.ruling == Ruling::Confirmed))
    }
}

/// Asks the judges again about each ruled finding of theirs. Nothing enters the ledger.
pub fn replay(api: &mut dyn Api, request: &ReplayRequest) -> Result<Replay> {
    super::require_judges(api.config())?;
    let questions = pack::read_all(request.pack.as_deref())?;
    let shown = Shown::of(&request.work);
    let mut caller = Caller::new(api.config(), &request.work, request.max_cost_usd, true);
    let (mut findings, mut unavailable) = (Vec::new(), Vec::new());
    for item in api.ledger(Filter::default())?.iter().filter(|it| it.entry.source == Source::Judge)
    {
        let Some(ruling) = item.ruling() else { continue };
        let again = match shown.as_ref().and_then(|shown| shown.get(&item.entry.id)) {
            Some(site) => Some(of_site(api, &mut caller, &site)?),
            None => of_pack(api, &mut caller, item, &questions, shown.as_ref())?,
        };
        let (id, rule) = (item.entry.id.clone(), item.entry.rule.clone());
        match again {
            Some((raised, message)) => {
                findings.push(Replayed { id, rule, ruling, raised, message })
            }
            None => unavailable.push(id),
        }
    }
    if findings.is_empty() {
        return Err(Error::Invalid(match unavailable.len() {
            0 => "no finding of a judge has a ruling yet; `driftgate findings rule` adds one"
                .to_owned(),
            count => format!(
                "none of the {count} ruled findings can be replayed here; run this in the clone that they were raised in, with their pack"
            ),
        }));
    }

    let wording =
        questions.iter().map(|it| format!("{} {} {}", it.question, it.guidance, it.threshold.0));
    let rubric = ledger::rubric(wording.chain([stages::rubric(api.config())]));
    let arm = request.arm.clone().unwrap_or(format!("replay-{rubric}"));
    let outcome = |it: &Replayed| Outcome {
        arm: arm.clone(),
        repeat: "1".to_owned(),
        case: it.id.clone(),
        passed: it.agrees(),
        ..Outcome::default()
    };
    api.record_outcomes(findings.iter().map(|it| (String::new(), outcome(it))).collect(), true)?;
    Ok(Replay { arm, findings, unavailable, spending: caller.spending })
}

/// A finding is raised again if the same units give one that is upheld near its line.
fn of_site(
    api: &mut dyn Api,
    caller: &mut Caller,
    site: &SiteShown,
) -> Result<(Option<bool>, String)> {
    let judged = stages::run(api, caller, &site.units, |_| false)?;
    let near = judged.findings.iter().filter(|it| {
        it.place.file == site.place.file && it.place.line.abs_diff(site.place.line) <= NEAR
    });
    Ok(match (near.min_by_key(|finding| finding.decision), judged.failures.first()) {
        (Some(finding), _) if finding.decision.is_upheld() => (Some(true), finding.message.clone()),
        (_, Some(failure)) => (None, format!("{}: {}", failure.judge, failure.message)),
        _ if judged.decider.is_none() => (None, "no judge answers with claims".to_owned()),
        (demoted, None) => (Some(false), demoted.map(|it| it.reason.clone()).unwrap_or_default()),
    })
}

fn of_pack(
    api: &mut dyn Api,
    caller: &mut Caller,
    item: &Item,
    questions: &[Question],
    shown: Option<&Shown>,
) -> Result<Option<(Option<bool>, String)>> {
    let subject = &item.entry.subject;
    let Some(question) = questions.iter().find(|it| it.name == item.entry.rule) else {
        return Ok(None);
    };
    let parts = match shown.and_then(|shown| shown.get::<String>(subject)) {
        Some(diff) => material::parts(&diff, api.config())?,
        None if question.about != Some(About::Diff) && item.entry.sessions.contains(subject) => {
            let agent = item.entry.cohort.as_ref().map(|cohort| cohort.agent.clone());
            let key = api.session(subject.clone(), agent)?.key;
            let timeline = api.timeline(key)?;
            if timeline.is_pruned {
                return Ok(None);
            }
            vec![material::calls(&timeline)]
        }
        None => return Ok(None),
    };
    let answers = answers::ask(api, caller, &[(question, &parts)], 1.0)?;
    let failed = || answers.iter().find(|answer| answer.probability.is_none());
    let lead = answers.iter().find(|answer| answer.is_yes()).or_else(failed).or(answers.first());
    Ok(lead.map(|it: &Answer| (it.probability.map(|_| it.is_yes()), it.message.clone())))
}
