//! Checks stored sessions against assertions.

use crate::entries;
use driftgate_api::check::Checked;
use driftgate_api::documents::Goal;
use driftgate_config::Config;
use driftgate_detectors::assertions::{self, Answer, Assertion, Status};
use driftgate_model::Session;
use driftgate_model::ledger::{self, Entry, Ruling, Source};
use driftgate_store::Store;

use crate::error::Result;
use crate::records::{FINDINGS, Records};
use crate::summaries;

const GOALS: Records<Goal> = Records::named("goals");

/// An assertion that has been checked, whether its source is trusted, and its finding.
#[derive(Clone)]
pub(crate) struct Tested {
    pub checked: Checked,
    /// False for an assertion from a repository's config file, which can fail a check but cannot make one pass.
    pub is_trusted: bool,
    /// The finding, with the offending steps, if the assertion is broken.
    pub entry: Option<Entry>,
}

/// Checks one session against `assertions`, which must begin with those of the config.
pub(crate) fn hold_against(
    store: &dyn Store,
    config: &Config,
    assertions: &[Assertion],
    session: &Session,
    is_over: bool,
) -> Result<Vec<Tested>> {
    let record = if assertions.is_empty() { None } else { store.record(&session.key)? };
    let Some(record) = record else { return Ok(Vec::new()) };
    let (_, trajectory) = summaries::measure(&session.key, record, None, &config.prices);
    let (cohort, mut all) = (config.detection.cohort.cohort_of(session), Vec::new());
    let of_repository = config.own_assertions..config.assertions.len();
    for (place, assertion) in assertions.iter().enumerate() {
        let Some(mut answer) = assertion.answer(session, &trajectory, is_over) else {
            continue;
        };
        if trajectory.is_pruned {
            answer.status = Status::Undecided;
            "the session's events were pruned".clone_into(&mut answer.message);
        }
        let Assertion { name, rubric, .. } = assertion;
        let entry = (answer.status == Status::Broken).then(|| {
            let message = format!("The assertion `{name}` is broken: {}.", answer.message);
            Entry::of_session(
                Source::Assertion,
                &format!("{}: {name}", assertions::NAME),
                rubric,
                session,
                cohort.clone(),
                message,
            )
        });
        let judged = assertion
            .goal_for(session)
            .map(|_| judged_goal(store, assertion, session))
            .transpose()?
            .flatten();
        let (answer, mut entry) = judged.unwrap_or((answer, entry));
        if let Some(entry) = entry.as_mut().filter(|entry| entry.rubric == *rubric) {
            entry.steps = assertion.offending_steps(session, &trajectory, is_over);
        }
        let finding = entry.as_ref().map(|entry| entry.id.clone());
        let ruling = finding
            .as_ref()
            .map(|id| entries::history(store, id))
            .transpose()?
            .and_then(|history| ledger::ruling(&history));
        let checked = Checked {
            finding,
            ruling,
            name: name.clone(),
            cohort: cohort.clone(),
            session_id: session.key.id.clone(),
            answer,
        };
        all.push(Tested { checked, is_trusted: !of_repository.contains(&place), entry });
    }
    Ok(all)
}

/// The judges' answer on a goal, with the finding if the assertion is broken. `None` if they have not
/// answered.
fn judged_goal(
    store: &dyn Store,
    assertion: &Assertion,
    session: &Session,
) -> Result<Option<(Answer, Option<Entry>)>> {
    let goal = GOALS.get(store, &Goal::key(assertion, session))?;
    let Some(goal) = goal.filter(|goal| goal.session_ended_at == session.ended_at) else {
        return Ok(None);
    };
    for id in &goal.findings {
        if let Some(entry) = FINDINGS.get(store, id)?
            && ledger::ruling(&entries::history(store, id)?) != Some(Ruling::Wrong)
        {
            return Ok(Some((
                Answer { status: Status::Broken, message: entry.message.clone() },
                Some(entry),
            )));
        }
    }
    let (status, message) = if goal.is_answered_by_all {
        (Status::Held, "no judge's objection stands")
    } else {
        (Status::Undecided, "a judge gave no answer")
    };
    Ok(Some((Answer { status, message: message.to_owned() }, None)))
}
