//! Questions on changed code that outside input can reach, or that can do harm with it.

use std::sync::LazyLock;

use regex::{Regex, RegexSet};

use super::analysis::{Analysis, places};
use super::edits::What;
use super::question::{Family::Security, Place};
use super::scan::Flag;
use super::select::{Draft, Rank, Rule};
use super::source::Source;
use crate::change::Row;
use crate::syntax::{Kind, Role, Symbol};

const FLAGGED: Rule = Rule { family: Security, name: "flagged-file", rank: Rank::Suspect };
const ROUTE: Rule = Rule { family: Security, name: "route", rank: Rank::Usual };
const SINK: Rule = Rule { family: Security, name: "sink", rank: Rank::Usual };

/// The calls through which input can do harm: what each does with it, and the pattern of its line.
const SINKS: [(&str, &str); 6] = [
    (
        "runs a command",
        r"\b((exec|execFile|spawn)Sync|execFile|spawn|os\.(system|popen)|subprocess\.\w+|exec\.Command\w*|Command::new)\(",
    ),
    (
        "runs text as code",
        r"(^|[^.\w])(eval|exec|new Function|pickle\.loads?|yaml\.load|torch\.load)\(",
    ),
    (
        "runs a query",
        r#"(?i)\b(query\w*|exec\w*|raw)\(.*["'`]\s*(select|insert|update|delete|drop)\s"#,
    ),
    (
        "writes markup",
        r"\b(innerHTML\s*\+?=|dangerouslySetInnerHTML|insertAdjacentHTML\(|mark_safe\()",
    ),
    (
        "opens a path",
        r"\b((read|write|send|Read|Write|Open|Serve)File(Sync)?|createReadStream|send_file|os\.(Open|Create)|File::(open|create))\(",
    ),
    ("deletes a path", r"\b(rmSync|unlink(Sync)?|rmtree|RemoveAll|remove_dir_all|remove_file)\("),
];
static SINK_PATTERNS: LazyLock<RegexSet> = LazyLock::new(|| {
    RegexSet::new(SINKS.map(|(_, pattern)| pattern)).expect("the patterns are valid")
});

/// A decorator or an attribute with a path, or a call with a path and a handler.
static REGISTRATION: LazyLock<Regex> = LazyLock::new(|| {
    let verb = "get|post|put|patch|delete|all|use|route|api_route|handle|handlefunc|websocket";
    let pattern = format!(
        r#"(?i)^\s*(@|#\[)([\w.:]+\.)?({verb})\(\s*["']|\.({verb})\(\s*["'`](\w+ )?/[^"'`]*["'`]\s*,"#
    );
    Regex::new(&pattern).expect("the pattern is valid")
});
const CLIENTS: [&str; 6] = ["axios", "client", "Client", "requests", "await ", "return "];

fn registers_route(line: &str) -> bool {
    REGISTRATION.is_match(line) && !CLIENTS.iter().any(|word| line.contains(word))
}

pub(super) fn mint(analysis: &Analysis<'_>, flags: &[Flag]) -> Vec<Draft> {
    [of_flags(analysis, flags), of_routes(analysis), of_sinks(analysis)].concat()
}

/// Routes that the change registers, and the changed handlers of others.
fn of_routes(analysis: &Analysis<'_>) -> Vec<Draft> {
    let mut drafts = Vec::new();
    for (file, source) in analysis.sources() {
        for row in
            file.added().filter(|row| registers_route(&row.text) && !source.is_test_at(row.line))
        {
            let named = analysis
                .new_references
                .iter()
                .filter(|it| it.source.path == source.path && it.reference.line == row.line);
            let mut handlers = Vec::from_iter(
                named.filter_map(|it| analysis.callee(it)).map(|(home, it)| home.place(it.line())),
            );
            if handlers.is_empty() {
                // The handler is written in place, or under a decorator.
                handlers.push(source.place(row.line + 1));
            }
            drafts.push(ROUTE.ask(source.place(row.line), handlers, |at| {
                format!("This registers a route, which is served at {at}. What runs before a caller without permission is first rejected, and is each input checked before its use?")
            }));
        }
    }
    for (edit, uses) in analysis.edits.iter().filter(|(edit, _)| edit.symbol.kind == Kind::Function)
    {
        if !matches!(edit.what, What::Body | What::Interface) || edit.home.is_test_at(edit.line) {
            continue;
        }
        let above = (edit.symbol.line().saturating_sub(3)..edit.symbol.line())
            .map(|line| (edit.home, line));
        let is_route = |(source, line): &(&Source, u32)| registers_route(source.line(*line));
        let routes =
            above.filter(|(home, line)| home.line(*line).trim_start().starts_with(['@', '#']));
        let routes = routes.chain(uses.iter().map(|it| (it.source, it.line))).filter(is_route);
        let routes = Vec::from_iter(routes.map(|(source, line)| source.place(line)));
        if !routes.is_empty() {
            drafts.push(ROUTE.ask(edit.home.place(edit.line), routes, |at| {
                format!("`{}` serves the route at {at}. What does it now do before it first rejects a caller without permission, or with bad input?", edit.symbol.full_name())
            }));
        }
    }
    drafts
}

/// The first added line of each function that can do harm with its input.
fn of_sinks(analysis: &Analysis<'_>) -> Vec<Draft> {
    let mut drafts = Vec::new();
    for (file, source) in analysis.sources() {
        let rows = file.added().filter(|row| !source.is_test_at(row.line));
        let rows = rows.filter(|row| !row.text.trim_start().starts_with(['/', '#', '*']));
        let harm =
            |row: &Row| Some((row.line, SINKS[SINK_PATTERNS.matches(&row.text).iter().next()?].0));
        let mut sinks = Vec::from_iter(rows.filter_map(harm));
        sinks.dedup_by_key(|(line, _)| source.outline.function_at(*line).map(Symbol::line));
        for (line, harm) in sinks {
            // A line outside any function is its own entry.
            let function = source.outline.function_at(line);
            let entries =
                function.map_or(vec![source.place(line)], |it| entries(analysis, source, it));
            drafts.push(SINK.ask(source.place(line), entries, |at| {
                let input = function.map_or(String::new(), |_| format!(", and its input comes by way of {at}"));
                format!("This line {harm}{input}. Can an outsider choose any of its input, and what checks that first?")
            }));
        }
    }
    drafts
}

/// Each changed function of a file that the scanner has flagged.
fn of_flags(analysis: &Analysis<'_>, flags: &[Flag]) -> Vec<Draft> {
    let mut drafts = Vec::new();
    for file in &analysis.change.files {
        let own = Vec::from_iter(flags.iter().filter(|flag| flag.is_in(&file.path)));
        let functions = analysis.edits.iter().filter(|(edit, _)| {
            edit.file.path == file.path
                && edit.symbol.kind == Kind::Function
                && edit.what != What::Removed
        });
        let mut anchors = Vec::from_iter(functions.map(|(edit, uses)| {
            (edit.line, places(uses.iter().filter(|it| it.role != Role::Import)))
        }));
        if anchors.is_empty() {
            anchors.extend(file.changed().next().map(|row| (row.line, Vec::new())));
        }
        for (line, callers) in anchors {
            let Some(flag) = own.iter().min_by_key(|flag| flag.line.abs_diff(line)) else {
                continue;
            };
            let place = |line| Place::new(&file.path, line);
            let others = [vec![place(flag.line)], callers].concat();
            drafts.push(FLAGGED.ask(place(line), others, |at| {
                format!("A scanner flagged this file for {}. Going by {at}, does the change let outside input reach what was flagged?", flag.rule)
            }));
        }
    }
    drafts
}

/// A function's callers, or else its own start.
fn entries(analysis: &Analysis<'_>, source: &Source, function: &Symbol) -> Vec<Place> {
    let uses = analysis.code.uses(source, function, false);
    let callers =
        places(uses.iter().filter(|it| it.role != Role::Import && !it.source.is_test_at(it.line)));
    if callers.is_empty() { vec![source.place(function.line())] } else { callers }
}
