//! Questions on changed code that outside input can reach, or that can do harm with it.

use std::sync::LazyLock;

use regex::Regex;

use super::analysis::{Analysis, new_references, places};
use super::code::Source;
use super::edits::What;
use super::question::{Family::Security, Place};
use super::scan::Flag;
use super::select::{Draft, Rank, Rule};
use crate::syntax::{Kind, Role};
use crate::words;

const FLAGGED: Rule = Rule { family: Security, name: "flagged-file", rank: Rank::Suspect };
const ROUTE: Rule = Rule { family: Security, name: "route", rank: Rank::Usual };
const SINK: Rule = Rule { family: Security, name: "sink", rank: Rank::Usual };

/// The names through which input can do harm, by what they do with it.
const SINKS: [(&str, &str); 5] = [
    (
        "runs a command",
        "execSync execFile execFileSync spawn spawnSync system popen Popen check_output check_call Command CommandContext subprocess",
    ),
    (
        "runs text as code or as a query",
        "eval exec Exec ExecContext Query QueryContext QueryRow QueryRowContext execute executemany raw pickle",
    ),
    ("writes markup", "innerHTML outerHTML insertAdjacentHTML dangerouslySetInnerHTML mark_safe"),
    (
        "opens a path",
        "readFile readFileSync writeFile writeFileSync createReadStream sendFile send_file ReadFile WriteFile OpenFile ServeFile",
    ),
    ("deletes a path", "rmSync unlink unlinkSync rmtree RemoveAll remove_dir_all remove_file"),
];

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
    let mut drafts = of_flags(analysis, flags);
    let new = Vec::from_iter(new_references(analysis.change, analysis.code));
    for (file, source) in analysis.sources() {
        for row in
            file.added().filter(|row| registers_route(&row.text) && !source.is_test_at(row.line))
        {
            let named = new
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
    let mut sinks = Vec::from_iter(new.iter().filter(|it| it.reference.role != Role::Import));
    sinks.retain(|it| SINKS.iter().any(|(_, names)| words::is_in(names, it.name)));
    sinks.sort_by_key(|it| (&it.source.path, it.reference.line));
    // One question for each function is enough.
    sinks.dedup_by_key(|it| {
        (&it.source.path, it.source.outline.function_at(it.reference.line).map(|it| it.line()))
    });
    for sink in sinks {
        let harm =
            SINKS.iter().find(|(_, names)| words::is_in(names, sink.name)).map_or("", |it| it.0);
        let place = sink.source.place(sink.reference.line);
        drafts.push(SINK.ask(place, entries(analysis, sink.source, sink.reference.line), |at| {
            format!("This line {harm}, with `{}`. Its input comes by way of {at}. Can an outsider choose any of it, and what checks it first?", sink.name)
        }));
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
        let mut anchors = Vec::from_iter(functions.map(|(edit, uses)| (edit.line, places(uses))));
        if anchors.is_empty() {
            anchors.extend(file.changed().next().map(|row| (row.line, Vec::new())));
        }
        for (line, callers) in anchors {
            let Some(flag) = own.iter().min_by_key(|flag| flag.line.abs_diff(line)) else {
                continue;
            };
            let place = |line| Place { file: file.path.clone(), line };
            let others = [vec![place(flag.line)], callers].concat();
            drafts.push(FLAGGED.ask(place(line), others, |at| {
                format!("A scanner flagged this file for {}. Going by {at}, does the change let outside input reach what was flagged?", flag.rule)
            }));
        }
    }
    drafts
}

/// The callers of the function that holds a line, or else the function's own start.
fn entries(analysis: &Analysis<'_>, source: &Source, line: u32) -> Vec<Place> {
    let Some(function) = source.outline.function_at(line) else { return Vec::new() };
    let uses = analysis.code.uses(source, function, false);
    let callers =
        places(uses.iter().filter(|it| it.role != Role::Import && !it.source.is_test_at(it.line)));
    if callers.is_empty() { vec![source.place(function.line())] } else { callers }
}
