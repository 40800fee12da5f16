//! Draws on a control chart what its sessions ran with: a strip of their models, and letters at the main changes.

use driftgate_model::Session;
use driftgate_model::finding::Finding;
use driftgate_model::text::{clean, count, list};
use maud::{Markup, html};

use super::at;
use super::window::Charts;
use crate::Site;

/// The most changes that are marked on one chart. More would hide the data.
const MAX_CHANGES: usize = 6;
/// A return to a model or version used before counts as a change only if it was absent for this many sessions and then
/// stays for as many. Otherwise the user is just alternating.
const SETTLED: usize = 8;
/// How many models get a colour of their own. The style sheet has one more, which the others share.
const COLOURS: usize = 6;

/// The models and versions of the sessions in some charts.
pub(crate) struct Setup {
    changes: Vec<Change>,
    /// Each main model and its number of sessions, the most used first.
    models: Vec<(String, usize)>,
}

/// A change of model or version, before the session at `place`.
struct Change {
    place: usize,
    to: String,
}

impl Setup {
    pub fn of(charts: &Charts, findings: &[Finding]) -> Self {
        let mut models: Vec<(String, usize)> = Vec::new();
        for model in charts.sessions.iter().filter_map(|(session, _)| session.model.as_ref()) {
            match models.iter_mut().find(|(known, _)| known == model) {
                Some((_, sessions)) => *sessions += 1,
                None => models.push((model.clone(), 1)),
            }
        }
        models.sort_by_key(|(_, sessions)| std::cmp::Reverse(*sessions));
        Self { changes: changes(charts, findings), models }
    }

    pub fn legend(&self, site: &Site, charts: &Charts) -> Markup {
        let (coloured, others) = self.models.split_at(self.models.len().min(COLOURS));
        let key = |colour: usize, name: String, sessions: usize| {
            html! {
                li { svg.plot width="18" height="6" aria-hidden="true" { rect class=(class(colour)) width="18" height="6" {} } (name) " in " (count(sessions, "session")) }
            }
        };
        html! {
            ul.legend.setup {
                @for (colour, (model, sessions)) in coloured.iter().enumerate() { (key(colour, clean(model), *sessions)) }
                @if !others.is_empty() { (key(COLOURS, list(others.iter().map(|(model, _)| model.as_str()), 2), others.iter().map(|(_, sessions)| sessions).sum())) }
                @for (number, change) in self.changes.iter().enumerate() {
                    li { b { (letter(number)) } "Change to " (change.to) " on " (site.day(charts.sessions[change.place].0.started_at)) }
                }
            }
        }
    }

    /// Draws the letters that mark changes above a chart, and the strip of models below it.
    pub fn draw(&self, charts: &Charts) -> Markup {
        let edge = |place: usize| at(100.0 * place as f64 / charts.sessions.len() as f64);
        let mut runs = Vec::new();
        let mut place = 0;
        for run in charts.sessions.chunk_by(|a, b| a.0.model == b.0.model) {
            let model = run[0].0.model.as_ref();
            let colour = self.models.iter().position(|(known, _)| Some(known) == model);
            runs.extend(colour.map(|colour| (place, run.len(), colour.min(COLOURS))));
            place += run.len();
        }
        html! {
            @for (number, change) in self.changes.iter().enumerate() {
                line.change x1=(edge(change.place)) x2=(edge(change.place)) y1="-4" y2="100%" {}
                text.letter x=(edge(change.place)) y="-7" { title { "Change to " (change.to) } (letter(number)) }
            }
            svg.models y="100%" {
                @for (place, length, colour) in runs { rect class=(class(colour)) x=(edge(place)) width=(edge(length)) y="4" height="4" {} }
            }
        }
    }
}

fn class(colour: usize) -> String {
    format!("model-{colour}")
}

fn letter(number: usize) -> char {
    char::from(b'A' + number as u8)
}

/// The changes to mark. If there are too many, those at a finding's onset are preferred, then changes of
/// model, then the newest.
fn changes(charts: &Charts, findings: &[Finding]) -> Vec<Change> {
    type Of = fn(&Session) -> Option<&String>;
    let kinds: [(&str, Of); 2] = [
        ("model", |session| session.model.as_ref()),
        ("version", |session| session.agent_version.as_ref()),
    ];
    let is_onset = |place: usize| {
        findings.iter().any(|finding| finding.onset_session == charts.sessions[place].0.key.id)
    };
    let mut all = Vec::new();
    for (kind, of) in kinds {
        let known = charts
            .sessions
            .iter()
            .enumerate()
            .filter_map(|(place, (session, _))| Some((place, of(session)?)));
        let known: Vec<(usize, &String)> = known.collect();
        for (at, (place, value)) in
            known.iter().enumerate().rev().filter(|(at, it)| *at > 0 && known[at - 1].1 != it.1)
        {
            let is_same = |(_, other): &(usize, &String)| other == value;
            let is_new = !known[..at].iter().any(is_same);
            let has_settled =
                known.get(at..at + SETTLED).is_some_and(|next| next.iter().all(is_same))
                    && !known[at.saturating_sub(SETTLED)..at].iter().any(is_same);
            if is_new || has_settled || is_onset(*place) {
                all.push(Change { place: *place, to: clean(&format!("{kind} {value}")) });
            }
        }
    }
    all.sort_by_key(|change| !is_onset(change.place));
    let mut marked: Vec<Change> = Vec::new();
    for change in all {
        let has_room = marked.len() < MAX_CHANGES
            && marked.iter().all(|it| 25 * it.place.abs_diff(change.place) > charts.sessions.len());
        match marked.iter_mut().find(|it| it.place == change.place) {
            Some(same) => same.to += &format!(" and {}", change.to),
            None => marked.extend(has_room.then_some(change)),
        }
    }
    marked.sort_by_key(|change| change.place);
    marked
}
