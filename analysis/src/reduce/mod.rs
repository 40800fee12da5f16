//! Reduces events to facts. This is the last place that sees a prompt, a file body or tool output.

mod arguments;
pub mod fingerprint;
mod patch;
mod phrases;
mod script;
mod secrets;
mod shell;
mod tools;
mod volatile;

use std::collections::BTreeMap;

use driftgate_model::Digest;
use driftgate_model::event::{Event, EventKind, ToolCall, ToolResult};
use driftgate_model::fact::{
    Access, Call, CallResult, Effects, Fact, FactKind, NoMatch, Pace, Span, Status, ToolClass,
    Touch,
};
use driftgate_model::path;

use self::arguments::Fields;
pub use self::phrases::PhraseLists;
use self::phrases::Phrases;
pub use self::secrets::reason;

pub struct Reducer {
    phrases: Phrases,
    /// The user's own classes for tools, by name.
    tools: BTreeMap<String, ToolClass>,
}

impl Reducer {
    pub fn new(phrases: &PhraseLists, tools: BTreeMap<String, ToolClass>) -> Self {
        Self { phrases: Phrases::new(phrases), tools }
    }

    /// Builds the matchers, which otherwise wait until they are needed.
    pub fn warm_up(&self) {
        secrets::reason("");
        self.phrases.count("");
    }

    pub fn reduce(&self, event: Event<'_>) -> Fact {
        let (mut fact, kind) = event.with(FactKind::Marker);
        fact.kind = match kind {
            EventKind::Fact(FactKind::Span(span)) => {
                FactKind::Span(Span { name: secrets::span_name(span.name), ..span })
            }
            EventKind::Fact(kind) => kind,
            EventKind::Text(text) if text.trim().is_empty() => FactKind::Marker,
            EventKind::Text(text) => FactKind::Message(self.phrases.count(text)),
            EventKind::Call(call) => FactKind::Call(Box::new(self.reduce_call(&call))),
            EventKind::Result(result) => FactKind::Result(reduce_result(&result)),
        };
        fact
    }

    fn reduce_call(&self, call: &ToolCall<'_>) -> Call {
        let fields = Fields::parse(call.arguments);
        let class = self
            .tools
            .get(call.tool)
            .copied()
            .unwrap_or_else(|| tools::classify(call.tool, &fields));
        let cwd = fields.folder().map(|folder| path::resolve(&folder, call.cwd));
        let cwd = cwd.as_deref().or(call.cwd);
        let touching =
            |access| Effects { touches: touches(access, &fields, cwd), ..Effects::default() };
        let mut commands = Vec::new();
        let (mut effects, detail) = match class {
            ToolClass::Read => (touching(Access::Read), None),
            ToolClass::Write => (touching(Access::Write), None),
            ToolClass::Edit => match fields.patch() {
                Some(text) => {
                    (Effects { touches: patch::touches(&text, cwd), ..Effects::default() }, None)
                }
                None => (touching(tools::edit_access(&fields)), None),
            },
            ToolClass::Search => (
                Effects { searches: 1, no_match: NoMatch::IfSilent, ..Effects::default() },
                fields.query(),
            ),
            ToolClass::Shell => match fields.command() {
                Some(command) => {
                    let effects;
                    (effects, commands) = shell::read(&command, cwd);
                    (effects, Some(command))
                }
                None => (Effects { runs: true, ..Effects::default() }, None),
            },
            ToolClass::Script => script::effects(&fields.script().unwrap_or_default(), cwd),
            ToolClass::Web => (Effects::default(), fields.url().or_else(|| fields.query())),
            ToolClass::Delegate => (Effects::default(), fields.agent_type()),
            ToolClass::Poll | ToolClass::Bookkeeping | ToolClass::Other => {
                (Effects::default(), None)
            }
        };
        let edits = effects.touches.iter().any(|touch| touch.access.is_edit());
        let only_polls =
            class == ToolClass::Script && script::only_polls(&fields.script().unwrap_or_default());
        let class = if only_polls { ToolClass::Poll } else { class };
        if effects.pace == Pace::Once {
            effects.pace = tools::pace(call.tool, class, &effects);
        }
        // A command that edits holds part of the file.
        let kept = detail.as_deref().map(if edits { secrets::program } else { secrets::excerpt });
        Call {
            call_id: call.call_id,
            group: call.group,
            wrapper: call.wrapper,
            tool: secrets::excerpt(call.tool),
            class,
            signature: fields.digest().map(|digest| digest.and(call.tool)),
            commands: secrets::commands(commands, kept.as_deref() == detail.as_deref()),
            detail: kept,
            effects,
            arguments: fingerprint::of_fields(&fields),
        }
    }
}

impl Default for Reducer {
    fn default() -> Self {
        Self::new(&PhraseLists::default(), BTreeMap::new())
    }
}

/// A file tool is one attempt even where it names no file.
fn touches(access: Access, fields: &Fields<'_>, cwd: Option<&str>) -> Vec<Touch> {
    match fields.paths().as_slice() {
        [] => vec![Touch { access, path: None }],
        paths => paths.iter().map(|file| touch(access, file, cwd)).collect(),
    }
}

fn touch(access: Access, file: &str, cwd: Option<&str>) -> Touch {
    /// Longer than any system allows, so it is model garbage that may hold content.
    const LONGEST_PATH: usize = 1024;
    let is_path = !file.is_empty()
        && file.len() <= LONGEST_PATH
        && !file.contains('\n')
        && !file.contains("REDACTED");
    Touch { access, path: is_path.then(|| path::resolve(file, cwd)) }
}

fn reduce_result(result: &ToolResult<'_>) -> CallResult {
    let failure = result.output.filter(|_| result.status == Status::Failed);
    CallResult {
        call_id: result.call_id,
        status: result.status,
        exit_code: result.exit_code,
        output: result.output.map(Digest::of),
        silent: result.output.is_some_and(|output| output.trim().is_empty()),
        missing_file: failure.is_some_and(|output| output.contains("o such file or directory")),
        gist: result
            .output
            .filter(|output| {
                matches!(result.status, Status::Failed | Status::Unknown)
                    || volatile::is_timed(output)
            })
            .map(volatile::gist),
        pending: result.output.is_some_and(volatile::is_pending),
    }
}
