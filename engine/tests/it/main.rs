//! Logs in, figures out: each format's traps, and what must never change the figures.

#![allow(clippy::unwrap_used)]

mod claims;
mod claude;
mod cline;
mod codex;
mod copilot;
mod cursor;
mod diagnosis;
mod files;
mod gemini;
mod harnesses;
mod hooks;
mod limits;
mod logs;
mod loops;
mod opencode;
mod opencode2;
mod openhands;
mod otlp;
mod pi;
mod properties;
mod qwen;
mod repeats;
mod retold;
mod samples;
mod support;
mod trajectory;
mod unread;
mod upgrade;
