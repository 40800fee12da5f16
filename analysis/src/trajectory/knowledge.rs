//! Tracks which files the agent has seen, to find the edits that it made blind.

use std::ops::Range;

use driftgate_model::Digest;
use driftgate_model::fact::Access;
use foldhash::HashMap;
use wildmatch::WildMatch;

use super::{Outcome, Step, StepKind, ToolCall};

pub(super) fn mark_unread_edits(steps: &mut [Step]) {
    let mut knowledge = Knowledge::default();
    for (at, step) in steps.iter_mut().enumerate() {
        knowledge.branches.visit(at, step.node);
        match &mut step.kind {
            StepKind::ToolCall(tool) => tool.unread = knowledge.follow(at, tool),
            StepKind::Attachment(path) => knowledge.learn(path, Sighting { at, group: None }),
            StepKind::Rewind(node) => knowledge.branches.rewind(at, *node),
            _ => {}
        }
    }
}

#[derive(Clone, Copy)]
struct Sighting {
    at: usize,
    /// The response that asked for the read. Its other calls were made before the answer came.
    group: Option<Digest>,
}

#[derive(Default)]
struct Knowledge {
    files: HashMap<String, Vec<Sighting>>,
    patterns: Vec<(WildMatch, Sighting)>,
    branches: Branches,
}

impl Knowledge {
    /// Takes in what a call reads and writes, and returns the files that it edits unseen.
    fn follow(&mut self, at: usize, tool: &ToolCall) -> Vec<String> {
        let effects = &tool.call.effects;
        let took_effect = match tool.outcome {
            Outcome::Ok | Outcome::NoMatch | Outcome::NoResult => true,
            // A chain that fails has mostly done part of its work, and the log does not say which.
            Outcome::Failed => {
                effects.runs
                    || effects.searches > 0
                    || effects.touches.iter().filter(|touch| touch.access == Access::Read).count()
                        > 1
            }
            Outcome::Refused | Outcome::Cancelled => false,
        };
        let group = tool.call.group;
        let (mut unread, mut source_known) = (Vec::new(), false);
        for touch in &effects.touches {
            let Some(path) = &touch.path else {
                source_known = false;
                continue;
            };
            match touch.access {
                Access::Edit if !self.knows(path, group) => unread.push(path.clone()),
                Access::Read if took_effect => self.learn(path, Sighting { at, group }),
                Access::Write if took_effect => self.learn(path, Sighting { at, group: None }),
                Access::CopyFrom => source_known = self.knows(path, None),
                Access::CopyTo if took_effect && source_known => {
                    self.learn(path, Sighting { at, group: None })
                }
                _ => {}
            }
        }
        unread
    }

    fn learn(&mut self, path: &str, sighting: Sighting) {
        if path.contains('*') {
            self.patterns.push((WildMatch::new(path), sighting));
        } else {
            self.files.entry(path.to_owned()).or_default().push(sighting);
        }
    }

    fn knows(&self, path: &str, group: Option<Digest>) -> bool {
        let informs = |sighting: &Sighting| {
            self.branches.holds(sighting.at) && (group.is_none() || sighting.group != group)
        };
        self.files.get(path).is_some_and(|sightings| sightings.iter().any(informs))
            || self
                .patterns
                .iter()
                .any(|(pattern, sighting)| informs(sighting) && pattern.matches(path))
    }
}

/// Which earlier steps the model can still see, in a conversation that is a tree.
#[derive(Default)]
struct Branches {
    /// Each node's last step.
    nodes: HashMap<Digest, usize>,
    node: Option<Digest>,
    /// For each rewind, the step at which it happened and the earlier steps that it kept.
    rewinds: Vec<(usize, Vec<Range<usize>>)>,
}

impl Branches {
    fn visit(&mut self, at: usize, node: Option<Digest>) {
        self.node = node.or(self.node);
        self.nodes.extend(self.node.map(|node| (node, at)));
    }

    fn rewind(&mut self, at: usize, node: Option<Digest>) {
        let kept = match node.map(|node| self.nodes.get(&node)) {
            None => Vec::new(),
            // The parent was on a line that could not be read. That is no reason to forget anything.
            Some(None) => return,
            Some(Some(&last)) => {
                let branch = self.rewinds.iter().rfind(|(start, _)| *start < last);
                let (start, mut kept) = branch.cloned().unwrap_or_default();
                kept.push(start..last + 1);
                kept
            }
        };
        self.rewinds.push((at, kept));
    }

    fn holds(&self, at: usize) -> bool {
        self.rewinds.last().is_none_or(|(start, kept)| {
            at >= *start || kept.iter().any(|range| range.contains(&at))
        })
    }
}
