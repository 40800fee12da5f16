//! Tracks which files the agent has seen, to find its edits to files that it had not read.

use std::ops::Range;

use driftgate_model::fact::Access;
use driftgate_model::{Digest, path};
use foldhash::HashMap;
use wildmatch::WildMatch;

use super::{Outcome, Step, StepKind, ToolCall};

pub(super) fn mark_unread_edits(steps: &mut [Step]) {
    let mut knowledge = Knowledge::default();
    for (at, step) in steps.iter_mut().enumerate() {
        knowledge.branches.visit(at, step.node);
        let now = ReadPoint { at, group: None, thread: step.thread.as_deref().map(Digest::of) };
        match &mut step.kind {
            StepKind::ToolCall(tool) => knowledge.follow(now, tool),
            StepKind::Attachment(path) => knowledge.learn(path, now),
            StepKind::Rewind(node) => knowledge.branches.rewind(at, *node),
            _ => {}
        }
    }
}

/// The point in a run at which a file was read, or at which an edit needs it to have been read.
#[derive(Clone, Copy)]
struct ReadPoint {
    at: usize,
    /// The response that asked for the read. The other calls in that response were made without seeing the file.
    group: Option<Digest>,
    /// The subagent, if any. It may see its parent's reads, but passes only a summary back, so not the reverse.
    thread: Option<Digest>,
}

#[derive(Default)]
struct Knowledge {
    /// By file name, then by path.
    files: HashMap<String, HashMap<String, Vec<ReadPoint>>>,
    patterns: Vec<(WildMatch, ReadPoint)>,
    /// Reads whose path was computed or hidden.
    unknown_reads: Vec<ReadPoint>,
    branches: Branches,
}

impl Knowledge {
    /// Records what a call reads and writes, and marks the files that it edits without having seen them.
    fn follow(&mut self, now: ReadPoint, tool: &mut ToolCall) {
        let effects = &tool.call.effects;
        let reads = effects.touches.iter().filter(|touch| touch.access == Access::Read).count();
        let took_effect = match tool.outcome {
            Outcome::Ok | Outcome::NoMatch | Outcome::NoResult => true,
            // A failed chain of commands has usually done part of its work, and the log does not say which part.
            Outcome::Failed => effects.runs || effects.searches > 0 || reads > 1,
            Outcome::Refused | Outcome::Cancelled => false,
        };
        let in_response = ReadPoint { group: tool.call.group, ..now };
        let mut source_known = false;
        for touch in &effects.touches {
            match (touch.access, &touch.path) {
                (Access::Edit, Some(path)) if !self.knows(path, in_response) => {
                    if self.unknown_reads.iter().any(|read| self.informs(read, in_response)) {
                        tool.doubtful_edits += 1;
                    } else {
                        tool.unread.push(path.clone());
                    }
                }
                (Access::Read, Some(path)) if took_effect => self.learn(path, in_response),
                (Access::Read, None) if took_effect => self.unknown_reads.push(in_response),
                (Access::Write, Some(path)) if took_effect => self.learn(path, now),
                (Access::CopyFrom, path) => {
                    source_known = path.as_ref().is_some_and(|path| self.knows(path, now))
                }
                (Access::CopyTo, Some(path)) if took_effect && source_known => {
                    self.learn(path, now)
                }
                _ => {}
            }
        }
    }

    fn learn(&mut self, path: &str, read: ReadPoint) {
        let path = &*path::comparable(path);
        if path.contains('*') {
            self.patterns.push((WildMatch::new(path), read));
        } else {
            let same_name = self.files.entry(name_of(path)).or_default();
            same_name.entry(path.to_owned()).or_default().push(read);
        }
    }

    fn knows(&self, path: &str, now: ReadPoint) -> bool {
        let path = &*path::comparable(path);
        let same_name = self.files.get(&name_of(path)).into_iter().flatten();
        let reads =
            same_name.filter(|(seen, _)| may_be_same(seen, path)).flat_map(|(_, reads)| reads);
        let by_pattern =
            self.patterns.iter().filter(|(pattern, _)| pattern.matches(path)).map(|(_, read)| read);
        reads.chain(by_pattern).any(|read| self.informs(read, now))
    }

    /// Whether the model could still see this earlier `read` at the point `now`.
    fn informs(&self, read: &ReadPoint, now: ReadPoint) -> bool {
        self.branches.holds(read.at)
            && (now.group.is_none() || read.group != now.group)
            && (read.thread.is_none() || read.thread == now.thread)
    }
}

/// A path's file name in lower case, since a relative path does not show whether its file system ignores case.
fn name_of(path: &str) -> String {
    path::name(path).unwrap_or_default().to_lowercase()
}

/// Whether two paths may name one file. Some sources omit the working folder, so `src/a.rs` matches `/app/src/a.rs`.
fn may_be_same(a: &str, b: &str) -> bool {
    let ends_in = |whole: &str, end: &str| {
        let end = if whole.starts_with('/') { end } else { &end.to_lowercase() };
        path::is_absolute(whole)
            && whole.strip_suffix(end).is_some_and(|folder| folder.ends_with('/'))
    };
    a == b || ends_in(a, b) || ends_in(b, a)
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
            // The node to rewind to was on an unreadable line, so keep all steps visible.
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
