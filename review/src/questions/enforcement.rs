//! Questions on constants that have copies, and on limits that may never be applied.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::analysis::{Analysis, new_keys, places, removed_limits};
use super::code::Use;
use super::edits::{Edit, What};
use super::question::{Family::Enforcement, MAX_PLACES, Place};
use super::select::{Draft, Rank, Rule};
use super::source::Source;
use crate::paths::nearness;
use crate::syntax::{Kind, Literal, Role};
use crate::words;

const OLD_COPY: Rule = Rule { family: Enforcement, name: "stale-copy", rank: Rank::Suspect };
const COPY: Rule = Rule { family: Enforcement, name: "copied-constant", rank: Rank::Usual };
const UNCOMPARED: Rule =
    Rule { family: Enforcement, name: "limit-never-compared", rank: Rank::Suspect };
const LIMIT: Rule = Rule { family: Enforcement, name: "limit", rank: Rank::Usual };

pub(super) fn mint(analysis: &Analysis<'_>) -> Vec<Draft> {
    let mut drafts = Vec::new();
    for (edit, uses) in &analysis.edits {
        let symbol = edit.symbol;
        if symbol.kind != Kind::Value
            || matches!(edit.what, What::Removed | What::Unexported)
            || edit.home.is_test_at(edit.line)
        {
            continue;
        }
        drafts.extend(of_copies(analysis, edit));
        if words::is_limit(&symbol.name) && !symbol.literal.as_ref().is_some_and(|it| it.is_string)
        {
            drafts.push(of_limit(analysis, edit, uses));
        }
    }
    drafts.extend(of_spelt_out(analysis));
    drafts.extend(of_lost_comparisons(analysis));
    drafts
}

fn of_copies(analysis: &Analysis<'_>, edit: &Edit<'_>) -> Option<Draft> {
    let (name, place) = (edit.symbol.full_name(), edit.home.place(edit.line));
    let new = edit.symbol.literal.as_ref();
    let old =
        edit.before.and_then(|before| before.literal.as_ref()).filter(|old| Some(*old) != new);
    let stale = old.map(|old| copies(analysis, edit, old, true)).unwrap_or_default();
    if !stale.is_empty() {
        return Some(OLD_COPY.ask(place, stale, |copies| {
            format!("`{name}` has a new value, but its old one is still spelt out at {copies}. Should that have changed with it?")
        }));
    }
    let copies = copies(analysis, edit, new?, new?.is_string);
    (!copies.is_empty()).then(|| {
        COPY.ask(place, copies, |copies| {
            format!("The value of `{name}` is also spelt out at {copies}. Must the two stay equal, and what keeps them so?")
        })
    })
}

/// The other constants of the same name and value and, if `counts_bare`, wherever else the value stands.
fn copies(
    analysis: &Analysis<'_>,
    edit: &Edit<'_>,
    value: &Literal,
    counts_bare: bool,
) -> Vec<Place> {
    let name = words::split(&edit.symbol.name);
    let stems = words::stems(&edit.symbol.name);
    let mut places = Vec::new();
    for source in analysis.code.sources.values() {
        let Some(lines) = source.outline.literals.get(&value.value) else { continue };
        let twins = source.outline.symbols.iter().filter(|it| it.literal.as_ref() == Some(value));
        let twins = Vec::from_iter(twins.filter(|it| words::split(&it.name) == name));
        let is_copy = |line: &&u32| {
            let is_own = source.path == edit.home.path && edit.symbol.lines.contains(line);
            let is_twin = twins.iter().any(|twin| twin.lines.contains(line));
            !is_own && (is_twin || (counts_bare && is_telling(value, source, **line, &stems)))
        };
        places.extend(lines.iter().filter(is_copy).map(|line| source.place(*line)));
    }
    places.dedup();
    places.sort_by_key(|it| {
        (analysis.code.is_test(it), Reverse(nearness(&it.file, &edit.home.path)))
    });
    places
}

/// Whether a value on this line is likely to be a copy of a constant with these stems in its name. A common
/// number, such as 50 or 404, is one only if its line or its function has one of them.
fn is_telling(literal: &Literal, source: &Source, line: u32, stems: &BTreeSet<String>) -> bool {
    if literal.is_string {
        return !literal.is_short_string();
    }
    let value = &literal.value;
    let common = "1024 204 301 302 304 401 403 404 409 422 429 502 503 504";
    let is_rare =
        value.len() > 2 && value.trim_end_matches('0').len() > 1 && !words::is_in(common, value);
    let function = source.outline.function_at(line).map_or("", |function| &function.name);
    let is_related =
        || !words::stems(&format!("{} {function}", source.line(line))).is_disjoint(stems);
    is_rare || (!words::is_in("0 1", value) && is_related())
}

fn of_limit(analysis: &Analysis<'_>, edit: &Edit<'_>, uses: &[Use<'_>]) -> Draft {
    let (name, place) = (edit.symbol.full_name(), edit.home.place(edit.line));
    let uses = Vec::from_iter(
        uses.iter().filter(|it| it.role != Role::Import && !it.source.is_test_at(it.line)),
    );
    let compared = places(uses.iter().copied().filter(|it| it.role == Role::Compare));
    // A limit of time is handed to a timer, and seldom compared.
    let is_of_time =
        words::split(&name).iter().any(|word| words::is_in("timeout ttl deadline", word));
    if !compared.is_empty() || (is_of_time && !uses.is_empty()) {
        LIMIT.ask(place, if is_of_time { places(uses) } else { compared }, |at| {
            format!("The limit `{name}` is applied at {at}. Is that in the same unit, right at the boundary, and on every path that needs it?")
        })
    } else if !uses.is_empty() {
        UNCOMPARED.ask(place, places(uses), |at| {
            format!("The limit `{name}` is used at {at}, but never compared. What stops a value that is past it?")
        })
    } else {
        UNCOMPARED.ask(place, likely_users(analysis, edit), |at| {
            format!("The limit `{name}` is defined, but no use of it was found. Should it be compared at {at}?")
        })
    }
}

/// The functions that a limit may be meant for: those that share its words, were changed with it, or are in its file.
fn likely_users(analysis: &Analysis<'_>, edit: &Edit<'_>) -> Vec<Place> {
    let stems = words::stems(&edit.symbol.name);
    let mut ranked = Vec::new();
    for source in analysis.code.sources.values() {
        let file = analysis.change.file(&source.path);
        for function in source.outline.symbols.iter().filter(|it| it.kind == Kind::Function) {
            let shared = words::stems(&function.name).intersection(&stems).count();
            let is_changed = file.is_some_and(|file| file.has_added_in(&function.lines));
            let is_home = source.path == edit.home.path;
            if (is_home || is_changed || shared > 0) && !source.is_test_at(function.line()) {
                ranked
                    .push((Reverse((shared, is_changed, is_home)), source.place(function.line())));
            }
        }
    }
    ranked.sort();
    ranked.into_iter().take(MAX_PLACES).map(|(_, place)| place).collect()
}

/// Added lines that spell out the value of a constant which the change leaves as it is.
fn of_spelt_out(analysis: &Analysis<'_>) -> Vec<Draft> {
    let mut constants = BTreeMap::new();
    for source in analysis.code.sources.values() {
        let file = analysis.change.file(&source.path);
        for symbol in source.outline.symbols.iter().filter(|it| it.scope.is_none()) {
            let is_new = file.is_some_and(|file| file.has_added_in(&symbol.lines));
            if let Some(literal) =
                symbol.literal.as_ref().filter(|_| !is_new && !source.is_test_at(symbol.line()))
            {
                constants.entry(&*literal.value).or_insert((source, symbol));
            }
        }
    }
    let mut drafts = Vec::new();
    for (file, source) in analysis.sources() {
        for (value, line) in new_keys(file, source) {
            let is_defined_here = source
                .outline
                .symbols
                .iter()
                .any(|it| it.literal.is_some() && it.lines.contains(&line));
            let Some((home, constant)) = constants.get(value).filter(|_| !is_defined_here) else {
                continue;
            };
            drafts.push(COPY.ask(source.place(line), vec![home.place(constant.line())], |at| {
                format!("This line spells out the value of `{}`, which is defined at {at}. Must the two stay equal, and what keeps them so?", constant.full_name())
            }));
        }
    }
    drafts
}

/// Removed lines that compared a limit, which their file now compares nowhere.
fn of_lost_comparisons(analysis: &Analysis<'_>) -> Vec<Draft> {
    let mut drafts = Vec::new();
    for (file, source) in analysis.sources() {
        for (name, line) in removed_limits(file) {
            let homes =
                analysis.code.sources.values().filter(|home| home.language == source.language);
            let limits = homes.flat_map(|home| {
                let own = home
                    .outline
                    .symbols
                    .iter()
                    .filter(|it| it.kind == Kind::Value && it.name == name);
                own.filter(|it| it.scope.is_none() || home.path == source.path)
                    .map(|it| home.place(it.line()))
            });
            let limit = limits.max_by_key(|place| nearness(&place.file, &source.path));
            let is_lost =
                source.outline.references_to(name).iter().all(|it| it.role != Role::Compare);
            drafts.extend(limit.filter(|_| is_lost).map(|limit| {
                UNCOMPARED.ask(source.place(line), vec![limit], |at| {
                    format!("The change removes this file's last comparison with the limit `{name}`, which is defined at {at}. What stops a value that is past it?")
                })
            }));
        }
    }
    drafts
}
