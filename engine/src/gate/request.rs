//! Turns a request to the gate into what is stored.

use driftgate_api::Sender;
use driftgate_api::gate::GateRequest;
use driftgate_model::batch::{Batch, Lineage, Part, Source, SourceActivity};
use driftgate_model::fact::{Fact, FactKind};
use driftgate_model::{Digest, SessionKey, Time};

use crate::admission::Admission;
use crate::error::Result;
use crate::location::Location;

/// Applies the admission rules to a request. Its events get only an agent's rights, even if the owner sent them.
pub(super) fn admit(
    request: &mut GateRequest,
    mut admission: Admission<'_>,
    now: Time,
) -> Result<()> {
    let facts = std::mem::take(&mut request.facts);
    let mut batch = batch(request, facts, now);
    admission.admit(&mut batch, Sender::Agent)?;
    if let Some(Part { session, part_of, facts, user_attributes, .. }) = batch.parts.pop() {
        (request.session, request.parent, request.facts, request.attributes) =
            (session, part_of, facts, user_attributes);
    }
    Ok(())
}

/// The request's facts, as part of the session `root`. A subagent's facts get the subagent's id as their thread.
pub(super) fn facts_under(request: &GateRequest, root: &SessionKey) -> Vec<Fact> {
    let mut facts = request.facts.clone();
    if request.session != *root {
        for fact in &mut facts {
            fact.thread.get_or_insert_with(|| request.session.id.clone());
        }
    }
    facts
}

pub(super) fn batch(request: &GateRequest, facts: Vec<Fact>, now: Time) -> Batch {
    let GateRequest { session, parent, .. } = request;
    // Record the session's id as lineage, so that an evaluator's scores can find the session by that id alone.
    let is_opening = facts.iter().any(|fact| matches!(fact.kind, FactKind::Context(_)));
    let lineage =
        is_opening.then(|| Lineage::Holding(Digest::of(&session.id))).into_iter().collect();
    let route = Source::Gate.name().to_owned();
    Batch {
        source: Source::Gate,
        file: None,
        parts: vec![Part { part_of: parent.clone(), facts, lineage, ..Part::new(session.clone()) }],
        user_attributes: request.attributes.clone(),
        sighting: Some(SourceActivity {
            agent: session.agent.clone(),
            route,
            first_seen_at: now,
            last_seen_at: now,
            records: 1,
            used: None,
        }),
    }
}

/// The command that resumes a halted run. It names the daemon or a non-default store, which the person's
/// shell may not be set up for.
pub(super) fn resume_command(
    session: &SessionKey,
    store: Option<&Location>,
    server: Option<&str>,
) -> String {
    let usual = crate::location::usual_file().ok().and_then(|path| path.canonicalize().ok());
    let is_named = |store: &&Location| {
        !matches!(store, Location::ClickHouse(_))
            && (store.file().is_none() || store.file() != usual.as_deref())
    };
    let server = server.map(|url| ["--server".to_owned(), url.to_owned()]);
    let option = server.or_else(|| store.filter(is_named).map(Location::option));
    let words = ["driftgate", "resume", &session.id]
        .into_iter()
        .chain(option.iter().flatten().map(String::as_str));
    shlex::try_join(words).unwrap_or_else(|_| "driftgate resume SESSION".to_owned())
}
