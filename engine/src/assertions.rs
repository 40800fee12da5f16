//! Loads files of assertions, and holds stored sessions against assertions.

use std::path::Path;

use driftgate_detectors::assertions::{self, Answer, Assertion, Status, promptfoo};
use driftgate_model::Session;
use driftgate_model::finding::Cohort;
use driftgate_model::ledger::{self, Entry, Ruling, Source};
use serde::Serialize;
use serde_json::Value;

use crate::config::Config;
use crate::{Engine, Error, Result, refresh};

/// One assertion, held against one session.
#[derive(Debug, Clone, Serialize)]
pub struct Checked {
    pub name: String,
    pub cohort: Cohort,
    pub session_id: String,
    #[serde(flatten)]
    pub answer: Answer,
    /// The id of its finding, if it is broken.
    pub finding: Option<String>,
    pub ruling: Option<Ruling>,
    /// False if it is from a repository's file, which can fail a build but not pass one.
    #[serde(skip)]
    pub is_trusted: bool,
    #[serde(skip)]
    pub(crate) entry: Option<Entry>,
}

/// A TOML file as `driftgate.toml` is, or promptfoo's YAML or JSON.
pub fn read(path: &Path) -> Result<Vec<Assertion>> {
    let invalid = |cause: String| Error::Invalid(format!("{}: {cause}", path.display()));
    let assertions = if path.extension().is_some_and(|extension| extension == "toml") {
        Config::from_file(path)?.assertions
    } else {
        let mut document = document(path)?;
        for key in ["tests", "scenarios", "defaultTest"] {
            if let Some(value) = document.get_mut(key) {
                include_files(value, path.parent().unwrap_or(path))?;
            }
        }
        let found = promptfoo::read(&document).map_err(invalid)?;
        if !found.skipped.is_empty() {
            tracing::info!(
                "left to promptfoo, as they judge the output: {}",
                Vec::from_iter(found.skipped).join(", ")
            );
        }
        found.unread.iter().for_each(|file| {
            tracing::warn!("{file} is not read; name it with a further --assertions")
        });
        found.assertions
    };
    if assertions.is_empty() {
        Err(invalid("it holds no assertion about a trajectory".to_owned()))
    } else {
        Ok(assertions)
    }
}

fn document(path: &Path) -> Result<Value> {
    let text = driftgate_collector::read_text(path)
        .map_err(|cause| Error::Unreadable { path: path.to_owned(), cause })?;
    serde_json::from_str(&text)
        .or_else(|_| serde_saphyr::from_str(&text))
        .map_err(|error| Error::Invalid(format!("{}: {error}", path.display())))
}

/// Puts what a YAML or JSON file holds in the place of its `file://` address.
fn include_files(value: &mut Value, folder: &Path) -> Result<()> {
    match value {
        Value::String(address) => {
            let name = address.strip_prefix("file://").unwrap_or(address);
            let is_data = [".yaml", ".yml", ".json"].iter().any(|end| name.ends_with(end));
            if is_data && !name.contains(['*', '{']) {
                *value = document(&folder.join(name))?;
            }
        }
        Value::Array(items) => {
            for mut item in std::mem::take(items) {
                include_files(&mut item, folder)?;
                match item {
                    Value::Array(included) => items.extend(included),
                    one => items.push(one),
                }
            }
        }
        _ => {}
    }
    Ok(())
}

impl Engine {
    /// `assertions` begin with those of the config.
    pub(crate) fn hold_against(
        &self,
        assertions: &[Assertion],
        session: &Session,
        is_over: bool,
    ) -> Result<Vec<Checked>> {
        let record = if assertions.is_empty() { None } else { self.store.record(&session.key)? };
        let Some(record) = record else { return Ok(Vec::new()) };
        let (_, trajectory) = refresh::measure(&session.key, record, None, &self.prices);
        let (cohort, mut all) = (self.config.detection.cohort.cohort_of(session), Vec::new());
        let of_repository = self.config.own_assertions..self.config.assertions.len();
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
                .map(|_| self.judged_goal(assertion, session))
                .transpose()?
                .flatten();
            let (answer, entry) = judged.unwrap_or((answer, entry));
            let finding = entry.as_ref().map(|entry| entry.id.clone());
            let ruling = finding
                .as_ref()
                .map(|id| self.history(id))
                .transpose()?
                .and_then(|history| ledger::ruling(&history));
            all.push(Checked {
                finding,
                ruling,
                name: name.clone(),
                cohort: cohort.clone(),
                session_id: session.key.id.clone(),
                answer,
                is_trusted: !of_repository.contains(&place),
                entry,
            });
        }
        Ok(all)
    }
}
