//! Gathers a source's events as facts, sorted by session.

use std::collections::HashMap;

use driftgate_analysis::merge::merge;
use driftgate_analysis::reduce::Reducer;
use driftgate_collector::repository;
use driftgate_model::batch::{Lineage, Part};
use driftgate_model::event::{Event, Sink};
use driftgate_model::fact::{Context, FactKind};
use driftgate_model::{Digest, SessionKey};

pub(crate) struct Gatherer<'a> {
    reducer: &'a Reducer,
    parts: Vec<Part>,
    places: HashMap<SessionKey, usize>,
    /// The place of the part that was used last, which is nearly always the one wanted.
    current: usize,
    /// The repository of each working folder that has been looked up.
    repositories: HashMap<String, Option<String>>,
}

impl<'a> Gatherer<'a> {
    pub fn new(reducer: &'a Reducer) -> Self {
        Self {
            reducer,
            parts: Vec::new(),
            places: HashMap::new(),
            current: 0,
            repositories: HashMap::new(),
        }
    }

    /// What has been gathered since the last time, without the repeats in it.
    pub fn take(&mut self) -> Vec<Part> {
        self.places.clear();
        let finish = |mut part: Part| {
            // An evaluator may name the session by its id alone.
            let own_id = Lineage::Holding(Digest::of(&part.session.id));
            part.lineage.extend((!part.facts.is_empty()).then_some(own_id));
            Part { facts: merge(part.facts), ..part }
        };
        self.parts.drain(..).map(finish).collect()
    }

    pub fn moves_to(&mut self, session: &SessionKey, parent: &SessionKey) {
        let part = self.part(session);
        (part.part_of, part.moves) = (Some(parent.clone()), true);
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
        // Looked up now, because a worktree is often gone by the time that its session is judged.
        if let FactKind::Context(Context {
            cwd: Some(cwd), repository: repository @ None, ..
        }) = &mut fact.kind
        {
            repository.clone_from(
                self.repositories.entry(cwd.clone()).or_insert_with(|| repository::of_folder(cwd)),
            );
        }
        self.part(session).facts.push(fact);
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
