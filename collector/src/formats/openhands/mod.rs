//! OpenHands's conversations: a folder with `base_state.json`, which has the tokens, and a file for each event.
//!
//! Neither is of use alone, so the state file represents the whole folder, and the events are read along with it.

mod clock;
mod events;
mod spending;
mod wire;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use driftgate_model::fact::{Context, FactKind, Records, Response};
use driftgate_model::{Digest, Time};
use jiff::tz::TimeZone;
use serde::de::Error as _;
use serde::{Deserialize, Serialize};

use self::events::Conversation;
use self::spending::{ResponseIds, Spent};
use self::wire::{Event, State};
use super::Format;
use crate::emitter::Emitter;
use crate::names::bounded;
use crate::outline::Outline;
use crate::piece::FileVersion;
use crate::{encoding, json, limits, repair};

const AGENT: &str = "openhands";
/// The state file, which represents a conversation.
pub(crate) const STATE: &str = "base_state.json";
const EVENTS: &str = "events";
/// What may follow `.json` in a file's name: nothing, or a compression suffix.
const ENDINGS: [&str; 3] = ["", ".gz", ".zst"];

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct OpenHands;

impl Format for OpenHands {
    fn recognises(record: &Outline<'_>) -> bool {
        is_state(record) && !runs_another_agent(record)
    }

    fn read(&mut self, record: &str, out: &mut Emitter<'_>) -> serde_json::Result<()> {
        let state: State = serde_json::from_str(record)?;
        let files = out.path.map(event_files).unwrap_or_default();
        let spent = spending::responses(&state);
        if files.is_empty() && spent.is_empty() {
            return Ok(());
        } else if files.is_empty() {
            let cause = format!("OpenHands's state needs the folder `{EVENTS}` beside it");
            return Err(serde_json::Error::custom(cause));
        }
        let zone = zone(&files, &spent);
        let start = files.iter().find_map(|(_, file)| {
            with_event(file, |event, _| Ok(clock::time(&event.timestamp, &zone))).ok()?
        });
        enter(&state, start, out);
        let mut conversation = Conversation::new(state.workspace.working_dir.as_deref(), spent);
        let mut fault = None;
        for (position, (index, file)) in files.iter().enumerate() {
            let read = with_event(file, |event, json| {
                out.at_time(clock::time(&event.timestamp, &zone));
                // A fork copies its original's events with the same ids, so the first event's id links the two.
                if position == 0 && out.thread.is_none() {
                    out.lineage(Digest::of(&*event.id));
                }
                conversation.read(event, json, out)
            });
            let is_last = position + 1 == files.len();
            match read {
                // The last file may still be being written.
                Err(error) if !(is_last && error.is_eof()) => {
                    let cause = json::describe(&error);
                    fault.get_or_insert(format!("event {index} is skipped: {cause}"));
                }
                _ => {}
            }
        }
        if files.last().is_some_and(|(index, _)| *index >= files.len()) {
            fault.get_or_insert(format!("some files in `{EVENTS}` are missing"));
        }
        emit_side_requests(conversation.spent, start, out);
        let Some(fault) = fault else { return Ok(()) };
        out.unread().lose_work();
        Err(serde_json::Error::custom(fault))
    }
}

fn is_state(record: &Outline<'_>) -> bool {
    record.has_texts(&["id"])
        && ["agent", "workspace", "stuck_detection"].iter().all(|key| record.has(key))
}

/// Whether this is the state of a conversation in which OpenHands only relays an agent such as Claude Code.
pub(super) fn runs_another_agent(record: &Outline<'_>) -> bool {
    is_state(record) && record.object("agent").is_some_and(|it| it.text("kind") == Some("ACPAgent"))
}

/// The folder of events that is read with this file, if it is a conversation's state.
pub(crate) fn events_of(file: &Path) -> Option<PathBuf> {
    file.ends_with(STATE).then(|| file.with_file_name(EVENTS))
}

/// The state that this file is read with, if it lies among a conversation's events.
pub(crate) fn state_of(file: &Path) -> Option<PathBuf> {
    let folder = file.parent().filter(|folder| folder.ends_with(EVENTS))?;
    let states = ENDINGS.map(|end| folder.with_file_name(format!("{STATE}{end}")));
    states.into_iter().find(|state| state.is_file())
}

/// The files `event-INDEX-ID.json` with their indexes, in order.
fn event_files(state: &Path) -> Vec<(usize, PathBuf)> {
    let index = |name: &OsStr| {
        let name = name.to_str()?.strip_prefix("event-")?;
        let name = ENDINGS.iter().find_map(|end| name.strip_suffix(end)?.strip_suffix(".json"))?;
        name.split('-').next()?.parse().ok()
    };
    let entries = state.with_file_name(EVENTS).read_dir().into_iter().flatten().flatten();
    let mut files: Vec<_> =
        entries.filter_map(|entry| Some((index(&entry.file_name())?, entry.path()))).collect();
    files.sort();
    files
}

fn with_event<T>(
    file: &Path,
    read: impl FnOnce(&Event<'_>, &str) -> serde_json::Result<T>,
) -> serde_json::Result<T> {
    let metadata = file.metadata().map_err(serde_json::Error::custom)?;
    if !metadata.is_file() || metadata.len() > limits::DOCUMENT_BYTES as u64 {
        return Err(serde_json::Error::custom("not a file of a size that is read"));
    }
    let mut bytes = Vec::new();
    File::open(file)
        .and_then(|file| encoding::decoded(Box::new(file)))
        .and_then(|text| text.take(limits::DOCUMENT_BYTES as u64).read_to_end(&mut bytes))
        .map_err(serde_json::Error::custom)?;
    let json = repair::text(&bytes);
    let json = json.trim_start_matches('\u{feff}');
    read(&serde_json::from_str(json)?, json)
}

/// The time zone of the events. It is inferred from the timestamp of any response's cost, or else from the first event
/// file's modification time, which fails for a copy. The last resort is this machine's zone.
fn zone(files: &[(usize, PathBuf)], spent: &BTreeMap<Digest, Spent>) -> TimeZone {
    let by_cost = |event: &Event<'_>| {
        let id = ResponseIds::default().next(event.llm_response_id.as_deref()?);
        clock::zone(&event.timestamp, spent.get(&id)?.time?)
    };
    let by_file = || {
        let (_, file) = files.first()?;
        let written = FileVersion::of(file).ok()?.modified();
        with_event(file, |event, _| Ok(clock::zone(&event.timestamp, written))).ok()?
    };
    let has_costs = spent.values().any(|spent| spent.time.is_some());
    let mut candidates = files.iter().take_while(|_| has_costs);
    candidates
        .find_map(|(_, file)| with_event(file, |event, _| Ok(by_cost(event))).ok()?)
        .or_else(by_file)
        .unwrap_or_else(TimeZone::system)
}

fn enter(state: &State, start: Option<Time>, out: &mut Emitter<'_>) {
    out.enter(AGENT, &state.id);
    if let Some(root) = out.path.and_then(root_id) {
        out.thread = Some(bounded(&state.id).to_owned());
        out.part_of(&root);
    }
    out.restart(start, 0);
    let cwd = state.workspace.working_dir.clone();
    out.context(Context { cwd, records: Records::ALL, ..Context::default() });
}

/// For a state in `subagents/ID/`, the id of the outermost conversation above it.
fn root_id(state: &Path) -> Option<String> {
    let folders = state.ancestors().skip(2).step_by(2);
    let subagents = folders.take_while(|folder| folder.ends_with("subagents")).last()?;
    let root = Some(subagents.with_file_name(STATE)).filter(|root| root.is_file());
    let own = || serde_json::from_slice::<State>(&std::fs::read(root?).ok()?).ok();
    // The folder is named after the id, without its dashes.
    let by_name = || {
        let hex = subagents.parent()?.file_name()?.to_str().filter(|name| name.len() == 32)?;
        let groups = [0..8, 8..12, 12..16, 16..20, 20..32].map(|range| hex.get(range));
        Some(groups.into_iter().collect::<Option<Vec<_>>>()?.join("-"))
    };
    by_name().or_else(|| Some(own()?.id))
}

/// Emits the responses that no event holds, such as a summary or a title.
fn emit_side_requests(spent: BTreeMap<Digest, Spent>, start: Option<Time>, out: &mut Emitter<'_>) {
    // The state file may be ahead of the events. These are echoes, so an event that is read later replaces them.
    out.echo = true;
    for (id, Spent { response, time }) in spent {
        out.restart(time.or(start), 1);
        out.fact(id, FactKind::Response(Response { upkeep: true, effort: None, ..response }));
    }
    out.echo = false;
}
