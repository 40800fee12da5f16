//! Has judges review a diff or a run once pre-flight has passed, and adds what they flag to the ledger.

mod answers;
mod call;
mod caller;
mod diff;
mod endpoint;
mod material;
mod pack;
mod replay;
mod shown;

use std::path::PathBuf;

use driftgate_api::documents::{Documents, Goal};
use driftgate_api::writes::DocumentKind;
use driftgate_api::{Api, Error, Result};
use driftgate_config::{self as config, Config};
use driftgate_detectors::assertions::Assertion;
use driftgate_detectors::hygiene::BUILDER;
use driftgate_model::Time;
use driftgate_model::finding::Verdict;
use driftgate_model::ledger::{Entry, Ruling, Source};
use driftgate_model::outcome::TASK_LABEL;
use serde::Serialize;

pub use self::answers::Answer;
use self::caller::Caller;
pub use self::caller::Spending;
pub use self::diff::{Claim, Decision, Failure, Finding, Review, Tier};
use self::diff::{Setting, stages};
use self::material::Material;
pub use self::material::Subject;
pub(crate) use self::material::diff_subject;
pub use self::pack::STARTER;
use self::pack::{About, Question};
pub use self::replay::{Replay, ReplayRequest, Replayed, replay};
use self::shown::Shown;
use crate::change::Change;
use crate::preflight::{self, has_preflight, last_preflight};
use crate::questions::{self, Code, Evidence, Place, QuestionSet};
use crate::work::{JUDGEMENTS, Latest, Work};

const GOALS: Documents<Goal> = Documents::of(DocumentKind::Goals);

/// What to ask the judges, and about what.
#[derive(Debug)]
pub struct JudgesRequest {
    /// The diff or the session to judge.
    pub subject: Subject,
    /// The working copy and the task that the subject belongs to.
    pub work: Work,
    /// The file of questions to ask alone. `None` means the starter pack, and for a diff the minted questions too.
    pub pack: Option<PathBuf>,
    /// Assertions whose goals become the questions. If there are any, the starter pack is not asked.
    pub assertions: Vec<Assertion>,
    /// What questions are minted from, besides the code.
    pub evidence: Evidence,
    /// Who made the work, and so cannot rule on the findings. `None` means the session's agent, or else
    /// "builder".
    pub author: Option<String>,
    /// The arm to record a review's stages under. `None` means one that is named by the rubric.
    pub arm: Option<String>,
    /// The budget in US dollars. `None` means the config's.
    pub max_cost_usd: Option<f64>,
    /// The time to record with the findings and the verdict.
    pub now: Time,
}

/// The judges' answers, and the verdict that follows from them.
#[derive(Debug, Serialize)]
pub struct JudgesReport {
    /// Degraded if a finding blocks and is not ruled wrong, and otherwise undecided if an answer is missing.
    /// If pre-flight did not pass, this is its verdict.
    pub verdict: Verdict,
    /// The session's id, or `diff` and a digest of the diff.
    pub subject: String,
    /// The pre-flight run that came first. Null if there is no step, or these same files have passed before.
    pub preflight: Option<preflight::PreflightReport>,
    /// One answer for each question of the pack and each judge. Empty if pre-flight did not pass.
    pub answers: Vec<Answer>,
    /// The review by minted questions. Null for a run, with `--pack`, and if pre-flight did not pass.
    pub review: Option<Review>,
    /// What was asked of the judges.
    #[serde(flatten)]
    pub spending: Spending,
    /// The diff's first changed line, for the formats that need a place for every finding.
    #[serde(skip)]
    pub start: Option<Place>,
}

/// The questions on a diff, for a person or another agent.
#[derive(Debug, Serialize)]
pub struct Checklist {
    /// `diff` and a digest of the diff.
    pub subject: String,
    /// The questions, and what was left out.
    #[serde(flatten)]
    pub minted: QuestionSet,
}

/// Mints the questions on a diff. It asks no judge, and stores nothing.
pub fn checklist(api: &mut dyn Api, request: &JudgesRequest) -> Result<Checklist> {
    let material = material::gather(api, &request.subject, &request.work, true)?;
    let change = Change::read(&material.text, material.repository.as_ref())?;
    let (minted, _) = mint(api, &change, &material, request)?;
    Ok(Checklist { subject: material.subject, minted })
}

/// Runs pre-flight if it is due, asks the judges, and adds their findings to the ledger.
pub fn ask(api: &mut dyn Api, mut request: JudgesRequest) -> Result<JudgesReport> {
    require_judges(api.config())?;
    let material = material::gather(api, &request.subject, &request.work, request.pack.is_none())?;
    request.work.task =
        request.work.task.or_else(|| material.session.as_ref()?.labels.get(TASK_LABEL).cloned());
    let (request, work) = (&request, &request.work);
    let questions = pack_questions(request, &material)?;
    let read = || Change::read(&material.text, material.repository.as_ref());
    let change = material.session.is_none().then(read).transpose()?;
    let to_review = change.as_ref().filter(|_| request.pack.is_none());
    let minted = to_review.map(|change| mint(api, change, &material, request)).transpose()?;

    let preflight = needs_preflight(api, work)?
        .then(|| preflight::check(api, work, false, request.now))
        .transpose()?;
    let mut report = JudgesReport {
        verdict: preflight.as_ref().map_or(Verdict::Pass, |it| it.verdict),
        subject: material.subject.clone(),
        preflight,
        answers: Vec::new(),
        review: None,
        spending: Spending::default(),
        start: change.as_ref().and_then(first_changed),
    };
    if report.verdict != Verdict::Pass {
        return Ok(report);
    }

    let mut caller = Caller::new(api.config(), work, request.max_cost_usd, minted.is_some());
    let share = if minted.is_some() { stages::SHARE_BEFORE_DECIDING } else { 1.0 };
    report.answers = ask_pack(api, &mut caller, &questions, &material, request, share)?;
    let shown = change.as_ref().and_then(|_| Shown::of(work));
    if let Some(shown) = shown.as_ref().filter(|_| report.answers.iter().any(Answer::is_yes)) {
        shown.keep(&material.subject, &material.text);
    }
    if let Some((change, minted)) = to_review.zip(minted) {
        let entry = &|rule: &str, rubric: &str| entry(rule, rubric, &material, request);
        let setting = Setting {
            arm: request.arm.as_deref(),
            subject: &material.subject,
            shown: shown.as_ref(),
            entry,
        };
        report.review = Some(diff::review(api, &mut caller, change, minted, &setting)?);
    }
    report.spending = caller.spending;
    conclude(api, &mut report, &material, request)?;
    Ok(report)
}

fn require_judges(config: &Config) -> Result<()> {
    if config.judges.is_empty() {
        return Err(Error::Invalid("no judge is configured; add a [[judges]] table with a `name`, and a `command` or an `endpoint` and `model`. `judge --questions` needs none".to_owned()));
    }
    config::distinct("judges", config.judges.iter().map(|judge| &judge.name))?;
    if config.review.max_inline == 0 && config.review.max_summary == 0 {
        return Err(Error::Invalid(
            "review.max_inline and review.max_summary are both 0, so no finding could be shown"
                .to_owned(),
        ));
    }
    stages::named_decider(config).map(drop)
}

fn mint(
    api: &mut dyn Api,
    change: &Change,
    material: &Material,
    request: &JudgesRequest,
) -> Result<(QuestionSet, Code)> {
    questions::mint(api, change, material.repository.as_ref(), &request.evidence, &request.work)
}

fn first_changed(change: &Change) -> Option<Place> {
    let mut files = change.files.iter();
    files.find_map(|file| Some(Place::new(&file.path, file.changed().next()?.line)))
}

fn needs_preflight(api: &mut dyn Api, work: &Work) -> Result<bool> {
    let passed = last_preflight(api, work)?
        .filter(|last| last.verdict == Verdict::Pass)
        .and_then(|last| last.tree);
    Ok(has_preflight(api, work)?
        && passed.is_none_or(|tree| !work.tree().is_ok_and(|now| now.id == tree)))
}

/// The ledger's entry for a finding on the material, still without what the judge said.
fn entry(rule: &str, rubric: &str, material: &Material, request: &JudgesRequest) -> Entry {
    let agent = material.session.as_ref().map(|session| &*session.key.agent);
    let author = request.author.as_deref().or(agent).unwrap_or(BUILDER);
    Entry {
        tasks: Vec::from_iter(request.work.task.clone()),
        ..Entry::new(Source::Judge, rule, &material.subject, rubric, author, request.now)
    }
}

/// Asks a pack's questions, enters each yes in the ledger, and keeps the answers on goals for `check`.
fn ask_pack(
    api: &mut dyn Api,
    caller: &mut Caller,
    questions: &[(Question, Option<&Assertion>)],
    material: &Material,
    request: &JudgesRequest,
    share: f64,
) -> Result<Vec<Answer>> {
    let session = material.session.as_ref();
    let parts = match session {
        Some(_) => vec![material.text.clone()],
        None => material::parts(&material.text, api.config())?,
    };
    let asked = Vec::from_iter(questions.iter().map(|(question, goal)| {
        (question, goal.and(material.with_output.as_ref()).map_or(&parts[..], std::slice::from_ref))
    }));
    let mut answers = answers::ask(api, caller, &asked, share)?;
    let judges = api.config().judges.len();
    for ((question, assertion), own) in questions.iter().zip(answers.chunks_mut(judges)) {
        for answer in own.iter_mut() {
            let entry = Entry {
                judge: Some(answer.judge.clone()),
                message: format!("{} {}", question.question, answer.message).trim_end().to_owned(),
                probability: answer.probability,
                cost_usd: answer.cost_usd,
                sessions: Vec::from_iter(session.map(|session| session.key.id.clone())),
                cohort: session.map(|session| api.config().detection.cohort.cohort_of(session)),
                ..entry(&question.name, &answer.rubric, material, request)
            };
            // An earlier finding stays raised, so that asking again until the judge says no cannot clear it.
            if answer.is_yes() || api.is_entered(entry.id.clone())? {
                answer.finding = Some(entry.id.clone());
                answer.ruling = api.raise(vec![entry])?.pop().flatten();
            }
        }
        if let Some((assertion, session)) = assertion.zip(session) {
            let goal = Goal {
                session_ended_at: session.ended_at,
                is_answered_by_all: own.iter().all(|answer| answer.probability.is_some()),
                findings: own.iter().filter_map(|answer| answer.finding.clone()).collect(),
            };
            GOALS.put(api, Goal::key(assertion, session), &goal)?;
        }
    }
    Ok(answers)
}

/// Sets the report's verdict, and records for `route` whether an answer is missing.
fn conclude(
    api: &mut dyn Api,
    report: &mut JudgesReport,
    material: &Material,
    request: &JudgesRequest,
) -> Result<()> {
    let failures = report.review.as_ref().map_or(0, |review| review.failures.len());
    let missing =
        failures + report.answers.iter().filter(|answer| answer.probability.is_none()).count();
    let doubt = if missing > 0 { Verdict::Undecided } else { Verdict::Pass };
    let is_flagged = report.review.as_ref().is_some_and(Review::is_flagged)
        || report.answers.iter().any(|it| it.finding.is_some() && it.ruling != Some(Ruling::Wrong));
    report.verdict = if is_flagged { Verdict::Degraded } else { doubt };
    let kind = match request.subject {
        Subject::Revision(_) => "files",
        Subject::Patch(_) => "patch",
        Subject::Session { .. } => "run",
    };
    let message = format!("{missing} of the answers on {} are missing", report.subject);
    let latest = Latest { time: request.now, verdict: doubt, message, tree: material.tree.clone() };
    JUDGEMENTS.put(api, format!("{} {kind}", request.work.key()), &latest)
}

/// The yes-or-no questions to ask, each with the assertion that it answers, if any.
fn pack_questions<'a>(
    request: &'a JudgesRequest,
    material: &Material,
) -> Result<Vec<(Question, Option<&'a Assertion>)>> {
    let of_goal = |assertion: &'a Assertion| {
        let (goal, is_wanted, least_score) = assertion.goal_for(material.session.as_ref()?)?;
        Some((Question::of_goal(goal, is_wanted, least_score), Some(assertion)))
    };
    let mut questions: Vec<_> = request.assertions.iter().filter_map(of_goal).collect();
    if questions.is_empty() && !request.assertions.is_empty() {
        return Err(Error::Invalid(
            "none of the assertions is a trajectory:goal-success for this session".to_owned(),
        ));
    }
    if questions.is_empty() || request.pack.is_some() {
        questions.extend(
            pack::read(
                request.pack.as_deref(),
                if material.session.is_some() { About::Run } else { About::Diff },
            )?
            .into_iter()
            .map(|question| (question, None)),
        );
    }
    Ok(questions)
}
