//! Asks each judge a pack of questions once pre-flight has passed, and adds what they flag to the ledger.

mod ask;
mod endpoint;
mod material;
mod pack;

use std::path::PathBuf;
use std::sync::Mutex;

use driftgate_detectors::assertions::Assertion;
use driftgate_detectors::hygiene::BUILDER;
use driftgate_model::Time;
use driftgate_model::finding::Verdict;
use driftgate_model::ledger::{Entry, Ruling, Source};
use driftgate_model::outcome::TASK_LABEL;
use serde::Serialize;

use self::ask::Reply;
use self::material::Material;
pub use self::material::Subject;
pub(crate) use self::material::diff_subject;
use self::pack::Question;
pub use self::pack::STARTER;
use crate::preflight::{self, has_preflight, last_preflight};
use crate::work::{JUDGEMENTS, Latest, Work};
use driftgate_api::documents::{Documents, Goal};
use driftgate_api::writes::DocumentKind;
use driftgate_api::{Api, Error, Result};
use driftgate_config::{self as config, Judge};

const GOALS: Documents<Goal> = Documents::of(DocumentKind::Goals);
/// How many questions are asked at a time.
const AT_ONCE: usize = 4;

/// What to ask the judges, and about what.
#[derive(Debug)]
pub struct JudgesRequest {
    /// The diff or the session to judge.
    pub subject: Subject,
    /// The working copy and the task that the subject belongs to.
    pub work: Work,
    /// The file of questions. `None` means the starter pack.
    pub pack: Option<PathBuf>,
    /// Assertions whose goals become the questions. If there are any, the starter pack is not asked.
    pub assertions: Vec<Assertion>,
    /// Who made the work, and so cannot rule on the findings. `None` means the session's agent, or else
    /// "builder".
    pub author: Option<String>,
    /// The time to record with the findings and the verdict.
    pub now: Time,
}

/// The judges' answers, and the verdict that follows from them.
#[derive(Debug, Serialize)]
pub struct JudgesReport {
    /// Degraded if an answer raised a finding that is not ruled wrong, and otherwise undecided if an answer
    /// is missing. If pre-flight did not pass, this is its verdict.
    pub verdict: Verdict,
    /// The session's id, or `diff` and a digest of the diff.
    pub subject: String,
    /// The pre-flight run that came first. Null if there is no step, or these same files have passed before.
    pub preflight: Option<preflight::PreflightReport>,
    /// One answer for each question and judge. Empty if pre-flight did not pass.
    pub answers: Vec<Answer>,
    /// The total cost in US dollars of the answers whose cost is known. Null if none is.
    pub cost_usd: Option<f64>,
}

/// One judge's answer to one question.
#[derive(Debug, Serialize)]
pub struct Answer {
    /// The question's name.
    pub rule: String,
    /// The judge's name.
    pub judge: String,
    /// The fingerprint of the question and the judge, as they were configured.
    pub rubric: String,
    /// The judge's probability that the answer is yes, which means that something is wrong. Null if it gave
    /// none.
    pub probability: Option<f64>,
    /// The probability above which the answer raises a finding.
    pub threshold: f64,
    /// The judge's reason, or why it gave no answer.
    pub message: String,
    /// What the answer cost in US dollars, if that is known.
    pub cost_usd: Option<f64>,
    /// The id of the finding, if this answer or an earlier one to the same question was over the threshold.
    pub finding: Option<String>,
    /// The ruling on the finding. Null if there is no finding, or no ruling yet.
    pub ruling: Option<Ruling>,
}

/// Runs pre-flight if it is due, asks every judge every question, and adds their findings to the ledger.
pub fn ask(api: &mut dyn Api, mut request: JudgesRequest) -> Result<JudgesReport> {
    let judges = api.config().judges.clone();
    if judges.is_empty() {
        return Err(Error::Invalid("no judge is configured; add a [[judges]] table with a `name`, and a `command` or an `endpoint` and `model`".to_owned()));
    }
    config::distinct("judges", judges.iter().map(|judge| &judge.name))?;
    let material = material::gather(api, &request.subject, &request.work)?;
    request.work.task =
        request.work.task.or_else(|| material.session.as_ref()?.labels.get(TASK_LABEL).cloned());
    let (request, work) = (&request, &request.work);
    let questions = questions(request, &material)?;

    let preflight = needs_preflight(api, work)?
        .then(|| preflight::check(api, work, false, request.now))
        .transpose()?;
    let mut report = JudgesReport {
        verdict: preflight.as_ref().map_or(Verdict::Pass, |it| it.verdict),
        subject: material.subject.clone(),
        preflight,
        answers: Vec::new(),
        cost_usd: None,
    };
    if report.verdict != Verdict::Pass {
        return Ok(report);
    }
    let mut replies = ask_all(api.config(), &judges, &questions, &material, work).into_iter();
    for (question, assertion) in &questions {
        let mut goal = Goal {
            session_ended_at: Time::UNKNOWN,
            is_answered_by_all: true,
            findings: Vec::new(),
        };
        for (judge, reply) in judges.iter().zip(&mut replies) {
            let answer = take_answer(api, judge, question, reply, &material, request)?;
            goal.is_answered_by_all &= answer.probability.is_some();
            goal.findings.extend(answer.finding.clone());
            report.answers.push(answer);
        }
        if let Some((assertion, session)) = assertion.zip(material.session.as_ref()) {
            GOALS.put(
                api,
                Goal::key(assertion, session),
                &Goal { session_ended_at: session.ended_at, ..goal },
            )?;
        }
    }
    let unanswered = report.answers.iter().filter(|answer| answer.probability.is_none()).count();
    let doubt = if unanswered > 0 { Verdict::Undecided } else { Verdict::Pass };
    let is_flagged = report
        .answers
        .iter()
        .any(|answer| answer.finding.is_some() && answer.ruling != Some(Ruling::Wrong));
    report.verdict = if is_flagged { Verdict::Degraded } else { doubt };
    report.cost_usd =
        report.answers.iter().filter_map(|answer| answer.cost_usd).reduce(|a, b| a + b);
    let message = format!(
        "{unanswered} of {} answers on {} are missing",
        report.answers.len(),
        report.subject
    );
    let kind = match request.subject {
        Subject::Revision(_) => "files",
        Subject::Patch(_) => "patch",
        Subject::Session { .. } => "run",
    };
    let key = format!("{} {kind}", work.key());
    JUDGEMENTS.put(
        api,
        key,
        &Latest { time: request.now, verdict: doubt, message, tree: material.tree.clone() },
    )?;
    Ok(report)
}

fn needs_preflight(api: &mut dyn Api, work: &Work) -> Result<bool> {
    let passed = last_preflight(api, work)?
        .filter(|last| last.verdict == Verdict::Pass)
        .and_then(|last| last.tree);
    Ok(has_preflight(api, work)?
        && passed.is_none_or(|tree| !work.tree().is_ok_and(|now| now.id == tree)))
}

/// Every judge's reply to every question, ordered by question. Each reply is a separate HTTP request or process.
fn ask_all(
    config: &config::Config,
    judges: &[Judge],
    questions: &[(Question, Option<&Assertion>)],
    material: &Material,
    work: &Work,
) -> Vec<Reply> {
    let pairs =
        questions.iter().flat_map(|question| judges.iter().map(move |judge| (question, judge)));
    let (queue, folder, prices) = (
        Mutex::new(pairs.enumerate()),
        config.folder.as_ref().unwrap_or(&work.folder),
        &config.prices,
    );
    let work_off = || {
        let next = std::iter::from_fn(|| queue.lock().ok()?.next());
        let reply = |(at, ((question, goal), judge)): (
            usize,
            (&(Question, Option<&Assertion>), &Judge),
        )| {
            let text = goal.and(material.with_output.as_ref()).unwrap_or(&material.text);
            (at, ask::ask(judge, question, text, folder, prices))
        };
        next.map(reply).collect::<Vec<_>>()
    };
    let mut replies: Vec<(usize, Reply)> = std::thread::scope(|scope| {
        let workers: Vec<_> = (0..AT_ONCE).map(|_| scope.spawn(work_off)).collect();
        workers
            .into_iter()
            .flat_map(|worker| {
                worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })
            .collect()
    });
    replies.sort_by_key(|(at, _)| *at);
    replies.into_iter().map(|(_, reply)| reply).collect()
}

fn take_answer(
    api: &mut dyn Api,
    judge: &Judge,
    question: &Question,
    reply: Reply,
    material: &Material,
    request: &JudgesRequest,
) -> Result<Answer> {
    let (probability, message) = reply.answer.map_or_else(
        |cause| (None, format!("it {cause}")),
        |(probability, reason)| (Some(probability), reason),
    );
    let (rubric, threshold, session) =
        (ask::rubric(judge, question), question.threshold.0, material.session.as_ref());
    let author =
        request.author.as_deref().or(session.map(|session| &*session.key.agent)).unwrap_or(BUILDER);
    let entry = Entry {
        judge: Some(judge.name.clone()),
        message: format!("{} {message}", question.question).trim_end().to_owned(),
        probability,
        cost_usd: reply.cost_usd,
        tasks: Vec::from_iter(request.work.task.clone()),
        sessions: Vec::from_iter(session.map(|session| session.key.id.clone())),
        cohort: session.map(|session| api.config().detection.cohort.cohort_of(session)),
        ..Entry::new(Source::Judge, &question.name, &material.subject, &rubric, author, request.now)
    };
    // An earlier finding stays raised, so that asking again until the judge says no cannot clear it.
    let is_raised = probability > Some(threshold) || api.is_entered(entry.id.clone())?;
    let finding = is_raised.then(|| entry.id.clone());
    let ruling = if is_raised { api.raise(vec![entry])?.pop().flatten() } else { None };
    Ok(Answer {
        rule: question.name.clone(),
        judge: judge.name.clone(),
        rubric,
        probability,
        threshold,
        message,
        cost_usd: reply.cost_usd,
        finding,
        ruling,
    })
}

/// The questions to ask, each with the assertion that it answers, if any.
fn questions<'a>(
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
            pack::read(request.pack.as_deref(), material.about)?
                .into_iter()
                .map(|question| (question, None)),
        );
    }
    Ok(questions)
}
