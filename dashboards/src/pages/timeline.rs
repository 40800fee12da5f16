//! A run's steps, with the gate's decisions among them, as a list and as a course.

use driftgate_analysis::metrics::Unit;
use driftgate_analysis::trajectory::Outcome;
use driftgate_engine::board::SessionBoard;
use driftgate_engine::caption;
use driftgate_engine::view::{self, Mark, StepView, What};
use driftgate_model::fact::ToolClass;
use driftgate_model::gate::{Action, Entry, Reason};
use driftgate_model::text::{self, clean};
use driftgate_model::{Time, path};
use maud::{Markup, html};

use crate::Site;
use crate::charts::small;
use crate::parts::{self, Tone, badge};

const STEPS: usize = 200;
/// A lane has no room for more marks than this.
const PLACES: usize = 240;

pub(crate) struct Timeline {
    rows: Vec<Row>,
    has_cost: bool,
}

#[derive(Default)]
struct Row {
    time: Time,
    /// A tool call's, from 1, as rulings cite it.
    call: Option<usize>,
    subagent: Option<usize>,
    class: Option<ToolClass>,
    /// A tool's name, or for any other step a word of ours.
    name: String,
    detail: String,
    flags: Vec<Flag>,
    cost_so_far: f64,
}

struct Flag {
    /// The lane of the course that shows it, if any.
    lane: &'static str,
    tone: Tone,
    word: String,
}

const LANES: [&str; 7] =
    ["Prompts", "Unread", "Failed", "Retries", "Cascades", "Subagents", "Gate"];

/// What the gate said, without what only the agent needs.
pub(crate) fn gist(reasons: &[Reason]) -> String {
    let all = reasons.iter().map(|reason| reason.message.as_str()).collect::<Vec<_>>().join(" ");
    all.trim_start_matches("Halted by driftgate. ")
        .trim_start_matches("Warning from driftgate: ")
        .split(" To go on, ")
        .next()
        .unwrap_or_default()
        .to_owned()
}

impl Timeline {
    pub fn of(board: &SessionBoard) -> Self {
        let folder = board
            .trajectory
            .cwd()
            .map(|cwd| format!("{}/", path::resolve(cwd, None)))
            .filter(|folder| folder.len() > 2);
        let (mut rows, mut subagents, mut calls, mut cost, mut model) =
            (Vec::new(), Vec::new(), 0, 0.0, None);
        let mut decisions = board.decisions.iter().peekable();
        for step in view::timeline(&board.trajectory) {
            while let Some(decision) = decisions.next_if(|decision| decision.time < step.time) {
                rows.push(Row { cost_so_far: cost, ..of_decision(decision) });
            }
            let mut row = Row { time: step.time, flags: flags(&step), ..Row::default() };
            (row.name, row.detail) = match &step.what {
                What::ModelCall { model: own, cost_usd, .. } => {
                    cost += cost_usd.map_or(0.0, |cost| cost.0);
                    let Some((own, before)) =
                        own.filter(|_| step.subagent.is_none()).and_then(|own| {
                            Some((own, model.replace(own).filter(|before| *before != own)?))
                        })
                    else {
                        continue;
                    };
                    ("Model".to_owned(), format!("{before} → {own}"))
                }
                What::Message if row.flags.is_empty() => continue,
                What::ToolCall { tool, class, detail, files, .. } => {
                    calls += 1;
                    row.call = Some(calls);
                    row.class = Some(*class);
                    ((*tool).to_owned(), caption::of_call(*detail, files, 3))
                }
                What::Attachment { path } => ("Attached".to_owned(), (*path).to_owned()),
                What::Message => ("Message".to_owned(), String::new()),
                What::Prompt => ("Prompt".to_owned(), String::new()),
                What::Interrupt => ("Interrupt".to_owned(), String::new()),
                What::StopHookViolation => ("Stop hook".to_owned(), String::new()),
                What::Rewind => (
                    "Rewind".to_owned(),
                    "The conversation branches from an earlier point".to_owned(),
                ),
            };
            row.subagent = step.subagent.map(|id| {
                let known = subagents.iter().position(|known| *known == id);
                subagents.extend(known.is_none().then_some(id));
                known.map_or(subagents.len(), |at| at + 1)
            });
            row.detail =
                folder.as_ref().map_or(row.detail.clone(), |folder| row.detail.replace(folder, ""));
            rows.push(Row { cost_so_far: cost, ..row });
        }
        rows.extend(decisions.map(|decision| Row { cost_so_far: cost, ..of_decision(decision) }));
        rows.last_mut().into_iter().for_each(|last| last.cost_so_far = cost);
        // Where only some calls have a price, or the agent gives only a total, a sum would mislead.
        let has_cost = cost > 0.0
            && board
                .trajectory
                .model_calls()
                .all(|call| call.cost_usd.is_some() || call.response.usage.is_none());
        Self { rows, has_cost }
    }

    /// Leaves only the text that this module wrote itself, and each tool's class.
    pub fn anonymized(self) -> Self {
        let row = |Row { time, call, subagent, class, name, detail: _, flags, cost_so_far }| Row {
            time,
            call,
            subagent,
            class,
            name: class.map_or(name, |class| class.to_string()),
            detail: String::new(),
            flags,
            cost_so_far,
        };
        Self { rows: self.rows.into_iter().map(row).collect(), has_cost: self.has_cost }
    }

    pub fn course(&self, site: &Site) -> Markup {
        let lane = |name: &'static str| {
            let mark = |(at, row): (usize, &Row)| {
                let flag = row
                    .flags
                    .iter()
                    .find(|flag| flag.lane == name)
                    .map(|flag| (flag.tone, flag.word.clone()));
                let (tone, word) = flag.or(match name {
                    "Prompts" if row.call.is_none() && row.name == "Prompt" => {
                        Some((Tone::Live, "Prompt".to_owned()))
                    }
                    "Subagents" => {
                        row.subagent.map(|number| (Tone::Quiet, format!("Subagent {number}")))
                    }
                    _ => None,
                })?;
                Some((at, row.time, tone, word))
            };
            let mut marks: Vec<_> = self.rows.iter().enumerate().filter_map(mark).collect();
            marks.dedup_by_key(|(at, ..)| *at * PLACES / self.rows.len());
            let drawn = |(at, time, tone, word): (usize, Time, Tone, String)| small::Mark {
                value: (at as f64 + 0.5) / self.rows.len() as f64,
                tip: format!("{word}\n{}", site.local(time, "%H:%M:%S")),
                href: (!site.is_report).then(|| {
                    format!(
                        "{}#step-{at}",
                        site.with(&[("page", &(at / STEPS + 1).to_string()), ("show", "")])
                    )
                }),
                tone,
            };
            (!marks.is_empty())
                .then(|| small::lane(name, &marks.into_iter().map(drawn).collect::<Vec<_>>()))
        };
        html! {
            @if !self.rows.is_empty() {
                figure.card.chart.run {
                    figcaption { h3 { "Course of the run" } p { @if self.has_cost { "Cost so far, and events, " } @else { "Events " } "from the first step to the last" } }
                    @if self.has_cost { (small::running_cost(&self.rows.iter().map(|row| row.cost_so_far).collect::<Vec<_>>())) }
                    @for drawn in LANES.into_iter().filter_map(lane) { (drawn) }
                }
            }
        }
    }

    /// A run that `is_running` opens on its last page. A report has only what stands out.
    pub fn steps(&self, site: &Site, is_running: bool) -> Markup {
        let is_marked = site.is_report || site.get("show") == Some("marked");
        let stands_out =
            |row: &Row| row.call.is_none() || row.flags.iter().any(|flag| flag.tone != Tone::Quiet);
        let shown: Vec<(usize, &Row)> =
            self.rows.iter().enumerate().filter(|(_, row)| !is_marked || stands_out(row)).collect();
        let page = if is_running && !site.is_report && site.get("page").is_none() {
            shown.len().saturating_sub(1) / STEPS
        } else {
            site.page("page")
        };
        let pager =
            parts::pager(site, ("page", "steps"), page, STEPS, shown.len(), ["Earlier", "Later"]);
        html! {
            div.bar {
                h2 { @if site.is_report { "Steps that stand out" } @else { "Steps" } }
                @if !site.is_report {
                    nav.tabs aria-label="Which steps" {
                        @for (value, name) in [("", "All"), ("marked", "Marked only")] {
                            a href={ (site.with(&[("show", value), ("page", "")])) "#steps" } aria-current=[(is_marked != value.is_empty()).then_some("true")] { (name) }
                        }
                    }
                }
            }
            ol.card.steps {
                @for (at, row) in shown.iter().skip(page * STEPS).take(STEPS) {
                    li.(row.flags.iter().map(|flag| flag.tone).min().unwrap_or(Tone::Quiet).class()).event[row.call.is_none()].sub[row.subagent.is_some()] id={ "step-" (at) } {
                        span.call { @if let Some(call) = row.call { (call) } }
                        time title=(site.minute(row.time)) { (site.local(row.time, "%H:%M:%S")) }
                        div {
                            @if let Some(number) = row.subagent { span.agent { "↳ subagent " (number) } }
                            b { (text::cut(&clean(&row.name), 40)) }
                            @if row.call.is_some() { code { (clean(&row.detail)) } } @else { span { (parts::prose(&row.detail)) } }
                            @for flag in &row.flags { (badge(flag.tone, &flag.word)) }
                        }
                        span.cost { @if self.has_cost { (Unit::Usd.format(row.cost_so_far)) } }
                    }
                }
                @if shown.is_empty() { li.empty { "It has no such step, or its events were pruned." } }
            }
            (pager)
        }
    }
}

fn flags(step: &StepView<'_>) -> Vec<Flag> {
    let flag = |lane, tone, word: &str| Flag { lane, tone, word: word.to_owned() };
    let ending = match step.what {
        What::ToolCall { outcome: Outcome::Failed, exit_code, .. } => Some(flag(
            "Failed",
            Tone::Bad,
            &exit_code.map_or("Failed".to_owned(), |code| format!("Exit {code}")),
        )),
        What::ToolCall { outcome: Outcome::Refused, .. } => Some(flag("", Tone::Quiet, "Refused")),
        What::ToolCall { outcome: Outcome::Cancelled, .. } => {
            Some(flag("", Tone::Quiet, "Cancelled"))
        }
        What::Interrupt => Some(flag("Prompts", Tone::Caution, "The person stopped the agent")),
        What::StopHookViolation => Some(flag("Gate", Tone::Caution, "Not allowed to finish")),
        _ => None,
    };
    let of_mark = |mark: &Mark| match mark {
        Mark::UnreadEdit => flag("Unread", Tone::Caution, "Unread edit"),
        Mark::Retry => flag("Retries", Tone::Caution, "Retry"),
        Mark::Cascade => flag("Cascades", Tone::Caution, "Cascade"),
        Mark::UnverifiedPass => flag("", Tone::Caution, "Claims a pass that nothing checked"),
        Mark::Redundant => flag("", Tone::Quiet, "Same as before"),
    };
    let marks = step.marks.iter().filter(|mark| **mark != Mark::Redundant || step.marks.len() == 1);
    ending.into_iter().chain(marks.map(of_mark)).collect()
}

fn of_decision(decision: &Entry) -> Row {
    let (tone, word) = match decision.action {
        Action::Warn => (Tone::Caution, "Warned"),
        Action::Halt => (Tone::Bad, "Halted"),
        Action::Refuse => (Tone::Bad, "Refused a step"),
        Action::Lift => (Tone::Good, "Lifted by a prompt"),
        Action::Resume => (Tone::Good, "Resumed"),
    };
    let detail = match decision.action {
        Action::Warn | Action::Halt => gist(&decision.reasons),
        _ => String::new(),
    };
    let word = if decision.shadow { format!("{word}, in shadow mode") } else { word.to_owned() };
    Row {
        time: decision.time,
        name: "Gate".to_owned(),
        detail,
        flags: vec![Flag { lane: "Gate", tone, word }],
        ..Row::default()
    }
}
