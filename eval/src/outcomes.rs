//! Reads outcomes from files and requests, and fills in what they leave out.

use std::collections::{BTreeSet, HashMap, HashSet};

pub use driftgate_collector::outcomes::passed;
use driftgate_collector::outcomes::{self, Row};
use driftgate_model::Digest;
use driftgate_model::outcome::{Outcome, TASK_LABEL};

use driftgate_api::writes::{Input, OutcomesReceipt};
use driftgate_api::{Api, Error, Result};

/// The arm of an outcome for which neither the user nor the file names one.
pub const DEFAULT_ARM: &str = "default";

/// The values that the user gives for whatever a file of outcomes leaves out.
#[derive(Debug, Default, Clone)]
pub struct Defaults {
    /// The arm. It also renames the arm of a file that has only one.
    pub arm: Option<String>,
    /// The repeat of outcomes that name none. With `None`, a name is made up for it.
    pub repeat: Option<String>,
    /// The commit of outcomes that name none.
    pub commit: Option<String>,
    /// Whether an outcome may overwrite a stored, graded outcome that has a different result.
    pub replaces: bool,
}

impl Defaults {
    fn fill_in(&self, outcome: &mut Outcome) {
        let own = Some(std::mem::take(&mut outcome.arm)).filter(|arm| !arm.is_empty());
        outcome.arm = self.arm.clone().or(own).unwrap_or(DEFAULT_ARM.to_owned());
        outcome.commit = outcome.commit.take().or(self.commit.clone());
    }
}

/// Imports files of results.
pub fn import(
    api: &mut dyn Api,
    texts: Vec<Input>,
    defaults: &Defaults,
) -> Result<OutcomesReceipt> {
    // Test runners often split one run over several files. So files that name no repeat are taken as one
    // repeat, until a case appears for a second time.
    let (mut all, mut parts, mut seen) =
        (Vec::new(), Vec::<(String, Outcome)>::new(), HashSet::new());
    let (mut digests, mut copies) = (Vec::new(), HashMap::<Digest, u64>::new());
    for Input { name, text } in texts.iter().filter(|input| seen.insert(&input.name)) {
        let mut rows =
            outcomes::read(text).map_err(|fault| Error::Invalid(format!("{name}: {fault}")))?;
        if rows.is_empty() && texts.len() > 1 {
            tracing::warn!("{name} holds no result");
        }
        let unread: BTreeSet<&str> =
            rows.iter().flat_map(|row| &row.unread).map(String::as_str).collect();
        if !unread.is_empty() {
            let columns = Vec::from_iter(unread).join(", ");
            tracing::warn!("{name}: these columns are not known, and not read: {columns}");
        }
        // Two runs can produce identical files, so number the copies to keep them as separate repeats.
        let content = Digest::of(text.split_whitespace().collect::<String>());
        let copy = *copies.entry(content).and_modify(|copy| *copy += 1).or_insert(0);
        let has_one_arm = rows.iter().all(|row| row.outcome.arm == rows[0].outcome.arm);
        if defaults.arm.is_some() && !has_one_arm {
            return Err(Error::Invalid(format!(
                "{name}: it has several arms, so it takes no --arm"
            )));
        }
        rows.iter_mut().for_each(|row| defaults.fill_in(&mut row.outcome));
        let (unnamed, named): (Vec<_>, Vec<_>) = rows
            .into_iter()
            .map(|row| (format!("{name}: {}", row.place), row.outcome))
            .partition(|(_, it)| it.repeat.is_empty());
        let keys: HashSet<Digest> = parts.iter().map(|(_, outcome)| outcome.key()).collect();
        if unnamed.iter().any(|(_, outcome)| keys.contains(&outcome.key())) {
            all.extend(one_repeat(
                std::mem::take(&mut parts),
                std::mem::take(&mut digests),
                defaults,
            ));
        }
        digests.extend((!unnamed.is_empty()).then(|| content.and_number(copy)));
        parts.extend(unnamed);
        all.extend(named);
    }
    all.extend(one_repeat(parts, digests, defaults));
    if all.is_empty() {
        return Err(Error::Invalid(format!(
            "{}: it holds no result",
            texts.first().map_or("", |input| &input.name)
        )));
    }
    api.record_outcomes(all, defaults.replaces)
}

/// Stores the outcomes in a request's body: a single one as [`record`] does, and several as [`import`] does.
pub fn post(api: &mut dyn Api, body: Input, defaults: &Defaults) -> Result<OutcomesReceipt> {
    let Ok([Row { mut outcome, .. }]) =
        <[Row; 1]>::try_from(outcomes::read(&body.text).unwrap_or_default())
    else {
        return import(api, vec![body], defaults);
    };
    defaults.fill_in(&mut outcome);
    if outcome.repeat.is_empty() {
        outcome.repeat = defaults.repeat.clone().unwrap_or_default();
    }
    record(api, outcome, defaults.replaces)
}

/// Records one outcome. If it names no case, the case is its session's task label or id. If it names no
/// repeat, each further session of the case becomes a further repeat.
pub fn record(api: &mut dyn Api, mut outcome: Outcome, replaces: bool) -> Result<OutcomesReceipt> {
    let session = match outcome.session_id.as_deref().map(|id| api.session(id.to_owned(), None)) {
        None | Some(Err(Error::NotFound(_))) => None,
        Some(found) => Some(found?),
    };
    outcome.session_id =
        session.as_ref().map(|session| session.key.id.clone()).or(outcome.session_id);
    if outcome.case.is_empty() {
        outcome.case = session
            .and_then(|mut session| session.labels.remove(TASK_LABEL))
            .or(outcome.session_id.clone())
            .unwrap_or_default();
    }
    if outcome.repeat.is_empty() {
        let mut earlier = api.outcomes(Some(outcome.arm.clone()))?;
        earlier.retain(|other| other.case == outcome.case && outcome.session_id.is_some());
        let own = earlier
            .iter()
            .find(|other| other.session_id == outcome.session_id)
            .map(|other| other.repeat.clone());
        let mut free = (1_usize..)
            .map(|number| number.to_string())
            .filter(|name| earlier.iter().all(|other| other.repeat != *name));
        outcome.repeat = own.or_else(|| free.next()).unwrap_or_default();
    }
    api.record_outcomes(vec![(String::new(), outcome)], replaces)
}

/// Puts these outcomes in one repeat. By default its name is a digest of the files, so importing
/// them twice counts once.
fn one_repeat(
    mut outcomes: Vec<(String, Outcome)>,
    mut files: Vec<Digest>,
    defaults: &Defaults,
) -> Vec<(String, Outcome)> {
    files.sort();
    let repeat = defaults.repeat.clone().unwrap_or_else(|| {
        files.into_iter().fold(Digest::default(), Digest::and_digest).to_string()[..8].to_owned()
    });
    outcomes.iter_mut().for_each(|(_, outcome)| outcome.repeat.clone_from(&repeat));
    outcomes
}
