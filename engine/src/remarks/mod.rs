//! Takes in accounts, rulings and outside findings, and refuses a ruling that is not independent or cites nothing.

mod citation;

use crate::ledger;
use driftgate_config::Config;
use driftgate_store::{Lookup, Store};
use std::collections::HashMap;

use driftgate_api::ledger::{FindingsReceipt, Item};
use driftgate_api::writes::Input;
use driftgate_collector::findings::{self, Row};
use driftgate_detectors::Ruled;
use driftgate_detectors::hygiene::BUILDER;
use driftgate_model::ledger::{Entry, Remark, Ruling, Says};
use driftgate_model::{Digest, Time};
use driftgate_store::DocumentChange;

use crate::entries;
use crate::error::{Error, Result};
use crate::records::{DRIFT_RULINGS, FINDINGS, REMARKS, to_json};

/// The shortest prefix of a session's id that counts as naming the session.
const SHORTEST_ID: usize = 6;

/// Adds a ruling or an account to the finding whose id starts with `prefix`. `callers` are the sessions that the
/// command is known to be running in. An account with no `by` is attributed to the finding's author.
pub fn remark(
    store: &mut dyn Store,
    config: &Config,
    prefix: &str,
    mut remark: Remark,
    callers: &[String],
) -> Result<Item> {
    let Item { mut entry, drift, history } = ledger::finding(store, config, prefix, remark.time)?;
    entry.sessions.extend(
        drift
            .iter()
            .flat_map(|it| &it.sessions)
            .filter(|id| !entry.sessions.contains(id))
            .cloned()
            .collect::<Vec<_>>(),
    );
    (remark.by, remark.because) = (remark.by.trim().to_owned(), remark.because.trim().to_owned());
    if matches!(remark.says, Says::Account(_)) && remark.by.is_empty() {
        remark.by = entry.authors.first().cloned().unwrap_or_default();
    }
    vet(store, &entry, &history, &remark, callers)?;
    let mut filings = entries::changes(store, std::slice::from_ref(&entry))?;
    filings.extend(
        history.last().is_none_or(|last| !is_same(last, &remark)).then(|| filing(&entry, &remark)),
    );
    if let (Says::Ruling(ruling), Some(finding)) = (remark.says, drift) {
        let ruled = Ruled {
            entry: entry.clone(),
            ruling,
            metrics: finding.metrics,
            last_seen_at: finding.last_seen_at,
        };
        filings.push(DRIFT_RULINGS.put(&entry.id, &ruled));
    } else if let (Says::Ruling(ruling), Some(before)) =
        (remark.says, DRIFT_RULINGS.get(store, &entry.id)?)
    {
        filings.push(DRIFT_RULINGS.put(&entry.id, &Ruled { ruling, ..before }));
    }
    store.change_documents(&filings)?;
    ledger::finding(store, config, &entry.id, remark.time)
}

/// Imports outside findings and their rulings: all of them, or none if one is invalid.
pub fn import_findings(
    store: &mut dyn Store,
    inputs: &[Input],
    callers: &[String],
    now: Time,
) -> Result<FindingsReceipt> {
    let (mut receipt, mut rulings) = (FindingsReceipt::default(), Vec::new());
    let (mut known, mut entries) =
        (HashMap::<String, usize>::new(), Vec::<(Entry, Vec<Remark>)>::new());
    for Input { name, text } in inputs {
        for Row { place, entry, ruling } in
            findings::read(text, now).map_err(|fault| Error::invalid(format!("{name}: {fault}")))?
        {
            let at = *known.entry(entry.id.clone()).or_insert(entries.len());
            let mut is_new = false;
            if at == entries.len() {
                let stored = FINDINGS.get(store, &entry.id)?;
                is_new = stored.is_none();
                entries
                    .push((stored.unwrap_or(entry.clone()), entries::history(store, &entry.id)?));
            }
            *(if is_new { &mut receipt.added } else { &mut receipt.already_known }) += 1;
            entries[at].0.absorb(&entry);
            rulings.extend(ruling.map(|ruling| (format!("{name}: {place}"), at, ruling)));
            receipt.ids.push(entry.id);
        }
    }
    let mut filings = Vec::new();
    let mut imported = HashMap::<usize, Vec<Remark>>::new();
    for (place, at, mut ruling) in rulings {
        let ((entry, history), rows) = (&mut entries[at], imported.entry(at).or_default());
        rows.extend(rows.last().is_none_or(|last| !is_same(last, &ruling)).then(|| ruling.clone()));
        // A file may give ruling A, then B, then A again, and the last A must stand. So a ruling is added only if the
        // file has given it more often than the history holds it, and a second import adds nothing.
        let [given, known] =
            [&*rows, &*history].map(|all| all.iter().filter(|it| is_same(it, &ruling)).count());
        if given > known {
            ruling.time.0 += given as i64 - 1;
            vet(store, entry, history, &ruling, callers)
                .map_err(|error| Error::invalid(format!("{place}{error}")))?;
            filings.push(filing(entry, &ruling));
            history.push(ruling);
        }
    }
    receipt.rulings_added = filings.len();
    let entries: Vec<Entry> = entries.into_iter().map(|(entry, _)| entry).collect();
    filings.extend(entries::changes(store, &entries)?);
    store.change_documents(&filings)?;
    Ok(receipt)
}

fn vet(
    store: &dyn Store,
    entry: &Entry,
    history: &[Remark],
    remark: &Remark,
    callers: &[String],
) -> Result<()> {
    let (by, refuse) = (&remark.by, |cause: String| Err(Error::invalid(cause)));
    if let Some((name, _)) = [("by", by), ("because", &remark.because)]
        .into_iter()
        .find(|(_, text)| text.is_empty() || text.len() > 4000)
    {
        return refuse(format!("`{name}` must have from 1 to 4000 bytes"));
    }
    if remark.fixed && remark.says != Says::Ruling(Ruling::Confirmed) {
        return refuse("only a finding that is confirmed can be fixed".to_owned());
    }
    if matches!(remark.says, Says::Account(_)) {
        return Ok(());
    }
    let mut measured = entry.sessions.clone();
    for task in entry.tasks.iter().chain([&entry.subject]) {
        measured.extend(
            store
                .roles(Some(task))?
                .into_iter()
                .filter(|(.., role)| role == BUILDER)
                .map(|(_, key, _)| key.id),
        );
    }
    let accounted = history
        .iter()
        .filter(|earlier| matches!(earlier.says, Says::Account(_)))
        .map(|earlier| &earlier.by);
    let is_by = |name: &String| name.trim().to_lowercase() == by.to_lowercase();
    let names_session = |id: &String| {
        is_by(id)
            || is_start_of(id, by)
            || words(by).any(|word| word.eq_ignore_ascii_case(id) || is_start_of(word, id))
    };
    if entry.authors.iter().chain(accounted).any(is_by) {
        refuse(format!(
            "`{by}` is the author, who cannot rule on the finding; `driftgate findings account` takes the author's side"
        ))
    } else if entry.judge.iter().any(is_by) {
        refuse(format!("`{by}` raised the finding, and cannot rule on it too"))
    } else if let Some(id) =
        measured.iter().chain([&entry.subject]).find(|id| names_session(id) || callers.contains(id))
    {
        refuse(format!("the finding is about {id}, which cannot rule on it"))
    } else if !citation::cites(&remark.because) && !names_a_session(store, &remark.because)? {
        refuse("`because` cites nothing; give a file and line (src/a.rs:12), a call (call 14), a session's id, or `code`".to_owned())
    } else {
        Ok(())
    }
}

fn names_a_session(store: &dyn Store, text: &str) -> Result<bool> {
    let is_id = |word: &str| {
        Ok(store
            .find(Lookup::IdPrefix(word))?
            .iter()
            .any(|key| is_start_of(word, &key.id) || (key.id == word && text.contains("session"))))
    };
    words(text).map(is_id).find(|found| !matches!(found, Ok(false))).unwrap_or(Ok(false))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter))
        .filter(|word| !word.is_empty())
}

/// Whether `word` is an abbreviation of the session id. It must be hexadecimal or have a digit, as a plain
/// word is more likely a name that the id happens to begin with.
fn is_start_of(word: &str, id: &str) -> bool {
    let is_hex = word.bytes().all(|byte| byte.is_ascii_hexdigit());
    word.len() >= SHORTEST_ID
        && (is_hex || word.contains(|letter: char| letter.is_ascii_digit()))
        && id.starts_with(word)
}

fn is_same(a: &Remark, b: &Remark) -> bool {
    (a.says, a.fixed, &a.by, &a.because) == (b.says, b.fixed, &b.by, &b.because)
}

fn filing(entry: &Entry, remark: &Remark) -> DocumentChange {
    REMARKS.put(format!("{}/{}", entry.id, Digest::of(to_json(remark))), remark)
}
