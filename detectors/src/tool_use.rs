//! Which tools each of the newest sessions called.

use std::collections::VecDeque;

use driftgate_model::Session;
use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub(crate) struct ToolUse {
    /// The tool that each bit stands for.
    names: Vec<String>,
    /// Each session's index, and a bit mask of the tools that it called. Oldest first.
    sessions: VecDeque<(usize, u64)>,
}

impl ToolUse {
    pub fn push(&mut self, index: usize, session: &Session, max_sessions: usize) {
        self.sessions.drain(..self.sessions.len().saturating_sub(max_sessions - 1));
        let mut called = 0;
        for tool in &session.work.tools {
            let known = self.names.iter().position(|name| name == tool);
            called |= known.or_else(|| self.add(tool, called)).map_or(0, |bit| 1 << bit);
        }
        self.sessions.push_back((index, called));
    }

    /// Gives a tool a bit that no kept session uses, if there is one.
    fn add(&mut self, tool: &str, taken: u64) -> Option<usize> {
        let taken = self.sessions.iter().fold(taken, |taken, (_, called)| taken | called);
        if taken == u64::MAX {
            return None;
        }
        let free = taken.trailing_ones() as usize;
        self.names.resize(self.names.len().max(free + 1), String::new());
        tool.clone_into(&mut self.names[free]);
        Some(free)
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.names.iter()
    }

    /// Each session's place and whether it called this tool, newest first.
    pub fn of(&self, tool: &str) -> impl Iterator<Item = (usize, bool)> + Clone {
        let bit = self.names.iter().position(|name| name == tool).map_or(0, |bit| 1 << bit);
        self.sessions.iter().rev().map(move |(index, called)| (*index, called & bit != 0))
    }
}

/// A change in whether sessions call one tool.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ToolShift {
    pub tool: String,
    /// Whether the newest sessions call it.
    pub is_called: bool,
    /// The share of the earlier sessions that called it, and their number.
    pub usual: f64,
    pub usual_sessions: usize,
    pub tested: Vec<usize>,
}
