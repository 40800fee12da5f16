//! Logs in, figures out: each format's traps, and what must never change the figures.

#![allow(clippy::unwrap_used)]

mod claude;
mod codex;
mod files;
mod hooks;
mod logs;
mod loops;
mod otlp;
mod pi;
mod properties;
mod support;
mod trajectory;
