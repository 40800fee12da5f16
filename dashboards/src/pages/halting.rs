//! Says whether a halt reaches a run, and draws the forms that halt and resume it.

use driftgate_api::pages::SessionPage;
use driftgate_model::batch::Source;
use driftgate_model::gate::{Action, Entry, Halt, Reason};
use driftgate_model::{Agent, Session, SessionKey};
use maud::{Markup, html};

use crate::Site;
use crate::parts::{self, Tone};

/// The badge of a session that has a halt.
pub(crate) fn badge(session: &Session) -> Markup {
    if session.hears_halts() {
        parts::badge(Tone::Bad, "Halted")
    } else {
        parts::badge(Tone::Caution, "Halt recorded")
    }
}

/// Why the gate decided as it did.
pub(crate) fn grounds(entry: &Entry, session: &Session) -> String {
    match entry.action {
        Action::Halt => worded_for(session, &entry.reasons, entry.statement()),
        Action::Warn => entry.statement(),
        Action::Refuse | Action::Lift | Action::Resume => String::new(),
    }
}

/// Rewords a manual halt for an agent that halts cannot reach. The stored text is written for the agent to read, and
/// would be untrue of one that never sees it.
fn worded_for(session: &Session, reasons: &[Reason], statement: String) -> String {
    if session.hears_halts() || reasons.iter().all(|reason| reason.rule != driftgate_gate::MANUAL) {
        return statement;
    }
    match statement.split_once(": ") {
        Some((_, why)) => format!("A person asked for it to stop: {why}"),
        None => "A person asked for it to stop.".to_owned(),
    }
}

/// Whether the agent may be polling the gate. Polls leave no trace in a session's sources, so any OTLP session may.
fn may_poll(session: &Session) -> bool {
    session.sources.contains(&Source::Otlp)
}

/// The button that halts a live run. It stays in its place once pressed, so that a second click does nothing.
pub(crate) fn button(site: &Site, page: &SessionPage) -> Markup {
    let SessionPage { session, halt, is_running, is_quiet, .. } = page;
    let words = if session.hears_halts() { "Halt" } else { "Record a halt" };
    html! {
        @if (*is_running || *is_quiet) && (session.hears_halts() || may_poll(session)) {
            @if halt.is_some() { button.danger disabled { (words) } }
            @else { (form(site, "halt", &session.key, html! { button.danger { (words) } })) }
        }
    }
}

/// A notice that a run is halted, or that a halt may not reach it.
pub(crate) fn notice(site: &Site, page: &SessionPage) -> Markup {
    let SessionPage { session, halt, is_running, is_quiet, .. } = page;
    html! {
        @if let Some(halt @ Halt { reasons, .. }) = halt {
            div.notice.bad[session.hears_halts()] #halt {
                p {
                    b { @if session.hears_halts() { "Halted. " } @else { "A halt is recorded, but the run may be going on. " } }
                    (parts::prose(&worded_for(session, reasons, halt.statement())))
                    @if !session.hears_halts() { " " (out_of_reach(session)) }
                    @else if page.open_call.is_some() { " A call that has begun is not ended, and the next one is refused." }
                }
                (resume(site, &session.key))
            }
        } @else if (*is_running || *is_quiet) && !session.hears_halts() {
            p.notice #halt {
                b { @if may_poll(session) { "A halt may not reach this run. " } @else { "This run cannot be stopped from here. " } }
                (out_of_reach(session))
            }
        }
    }
}

fn out_of_reach(session: &Session) -> Markup {
    html! {
        @if may_poll(session) {
            "It has sent telemetry and no event to the gate, so it stops only if it polls " code { "GET /api/v1/gate/{session_id}" } ". "
        } @else {
            "Only its log is read, and it has never asked the gate. Stop it where it runs. "
        }
        @match session.key.agent.parse::<Agent>() {
            Ok(agent) => { "To put later runs under the gate, run " code { "driftgate setup " (agent.name()) " --write" } " on that machine." }
            Err(_) => { "To put later runs under the gate, start them with " code { "driftgate run" } ", or have them post each step to " code { "/api/v1/gate" } "." }
        }
    }
}

pub(crate) fn resume(site: &Site, key: &SessionKey) -> Markup {
    form(site, "resume", key, html! { button.primary { "Resume" } })
}

fn form(site: &Site, action: &str, key: &SessionKey, button: Markup) -> Markup {
    parts::action(site, action, &[("agent", &key.agent), ("id", &key.id)], button)
}
