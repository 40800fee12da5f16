//! Reduces a source's events to facts, and groups them by session.

use std::collections::HashMap;

use driftgate_analysis::merge::merge;
use driftgate_analysis::reduce::Reducer;
use driftgate_collector::{FileSink, instructions, repository};
use driftgate_model::batch::{Lineage, Part, UserAttributes};
use driftgate_model::event::{Event, Sink};
use driftgate_model::fact::{Context, Fact, FactKind, Place, log_id};
use driftgate_model::{Agent, Digest, SessionKey, Time};

pub(crate) struct Gatherer<'a> {
    reducer: &'a Reducer,
    parts: Vec<Part>,
    places: HashMap<SessionKey, usize>,
    /// The index of the part that was used last, which is nearly always the one wanted next.
    current: usize,
    /// The parts that have been given a project or labels. Two projects may each have a session with one id.
    attributed: Vec<Part>,
    /// Each session's indexes in `attributed`, with the most recently used one last.
    attributed_places: HashMap<SessionKey, Vec<usize>>,
    /// The repository of each working folder that has been looked up.
    repositories: HashMap<String, Option<String>>,
    instructions: HashMap<String, Option<(Digest, Time)>>,
    /// The stored path of the log that is being read, if it has one.
    log: Option<String>,
    line: Option<u64>,
}

impl<'a> Gatherer<'a> {
    pub fn new(reducer: &'a Reducer) -> Self {
        Self {
            reducer,
            parts: Vec::new(),
            places: HashMap::new(),
            current: 0,
            attributed: Vec::new(),
            attributed_places: HashMap::new(),
            repositories: HashMap::new(),
            instructions: HashMap::new(),
            log: None,
            line: None,
        }
    }

    /// Says which log the next events come from, so that failures can be found in it again.
    pub fn open(&mut self, log: Option<String>) {
        (self.log, self.line) = (log, None);
    }

    /// Records the log and line on a call result that may have failed, and returns a further fact with that log's path.
    fn locate(&self, fact: &mut Fact) -> Option<Fact> {
        let FactKind::Result(result) = &mut fact.kind else { return None };
        let path = self.log.as_ref().filter(|_| result.may_have_failed())?;
        result.place = Some(Place { log: log_id(path), line: self.line });
        let (log, _) = fact.clone().with(FactKind::Log(path.clone()));
        Some(Fact { id: Digest::of("log").and(path), node: None, ..log })
    }

    /// Takes what has been gathered since the last call, without duplicates.
    pub fn take(&mut self) -> Vec<Part> {
        self.places.clear();
        self.attributed_places.clear();
        let finish = |mut part: Part| {
            // Record the session's id as lineage, so that an evaluator's scores can find the session by that id alone.
            let own_id = Lineage::Holding(Digest::of(&part.session.id));
            part.lineage.extend((!part.facts.is_empty()).then_some(own_id));
            Part { facts: merge(part.facts), ..part }
        };
        self.parts.retain(|part| *part != Part::new(part.session.clone()));
        self.attributed.drain(..).chain(self.parts.drain(..)).map(finish).collect()
    }

    fn part(&mut self, session: &SessionKey) -> &mut Part {
        if self.parts.get(self.current).is_none_or(|part| part.session != *session) {
            self.current = self.places.get(session).copied().unwrap_or_else(|| {
                self.places.insert(session.clone(), self.parts.len());
                self.parts.push(Part::new(session.clone()));
                self.parts.len() - 1
            });
        }
        &mut self.parts[self.current]
    }
}

impl Sink for Gatherer<'_> {
    fn event(&mut self, session: &SessionKey, event: Event<'_>) {
        let mut fact = self.reducer.reduce(event);
        // The repository is looked up now, because a worktree is often gone by the time its session is judged.
        if let FactKind::Context(Context {
            cwd: Some(cwd), repository: repository @ None, ..
        }) = &mut fact.kind
        {
            repository.clone_from(
                self.repositories.entry(cwd.clone()).or_insert_with(|| repository::of_folder(cwd)),
            );
        }
        let instructions = instructions_of(session, &fact, |cwd| {
            *self.instructions.entry(cwd.to_owned()).or_insert_with(|| instructions::in_folder(cwd))
        });
        let log = self.locate(&mut fact);
        let facts = &mut self.part(session).facts;
        facts.push(fact);
        if let Some(instructions) = instructions {
            facts.push(instructions);
        } else if let Some(log) = log {
            facts.push(log);
        }
    }

    fn lineage(&mut self, session: &SessionKey, lineage: Lineage) {
        self.part(session).lineage.push(lineage);
    }

    fn part_of(&mut self, session: &SessionKey, parent: &SessionKey) {
        let part = self.part(session);
        if !part.moves {
            part.part_of = Some(parent.clone());
        }
    }
}

impl FileSink for Gatherer<'_> {
    fn at_line(&mut self, line: Option<u64>) {
        self.line = line;
    }

    fn moves_to(&mut self, session: &SessionKey, parent: &SessionKey) {
        let part = self.part(session);
        (part.part_of, part.moves) = (Some(parent.clone()), true);
    }

    /// Sets a project and labels on the session's facts that have arrived since the last call.
    fn give(&mut self, session: &SessionKey, user_attributes: &UserAttributes) {
        let news = std::mem::replace(self.part(session), Part::new(session.clone()));
        let places = self.attributed_places.entry(session.clone()).or_default();
        let fits = |place: &usize| match (
            &self.attributed[*place].user_attributes.project,
            &user_attributes.project,
        ) {
            (Some(known), Some(named)) => known == named,
            _ => true,
        };
        let place =
            places.iter().rposition(fits).map_or(self.attributed.len(), |at| places.remove(at));
        places.push(place);
        if place == self.attributed.len() {
            self.attributed.push(Part::new(session.clone()));
        }
        let part = &mut self.attributed[place];
        part.facts.extend(news.facts);
        part.lineage.extend(news.lineage);
        if news.moves || (news.part_of.is_some() && !part.moves) {
            (part.part_of, part.moves) = (news.part_of, news.moves);
        }
        part.user_attributes = std::mem::take(&mut part.user_attributes).under(user_attributes);
    }
}

/// For a context fact, makes a fact with the digest of its folder's instruction files. `None` if the files were
/// modified after the time of the context fact.
pub(crate) fn instructions_of(
    session: &SessionKey,
    fact: &Fact,
    look_up: impl FnOnce(&str) -> Option<(Digest, Time)>,
) -> Option<Fact> {
    // Codex records its instruction files in its own log.
    let (FactKind::Context(context), false) = (&fact.kind, session.agent == Agent::Codex.name())
    else {
        return None;
    };
    let (digest, _) =
        look_up(context.cwd.as_deref()?).filter(|(_, written)| *written < fact.time)?;
    let (instructions, _) = fact.clone().with(FactKind::Instructions(digest));
    Some(Fact { id: digest.and(&session.id), node: None, ..instructions })
}
