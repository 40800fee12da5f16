//! Draws a run's steps, with the gate's decisions among them, as a list and as a chart with a lane for each kind of
//! event.

use std::collections::{BTreeMap, HashMap};

use driftgate_analysis::metrics::Unit;
use driftgate_analysis::trajectory::{Outcome, TestRun};
use driftgate_api::pages::SessionPage;
use driftgate_api::timeline::{RowKind, Step, StepMark, What};
use driftgate_model::fact::{FailureKind, ToolClass};
use driftgate_model::gate::{Action, Entry};
use driftgate_model::text::{self, clean};
use driftgate_model::{Session, Time};
use maud::{Markup, html};

use super::halting;
use crate::Site;
use crate::charts::small;
use crate::parts::{self, Tone, badge};
use crate::site::FIRST_ROW;

const STEPS: usize = 200;
/// A lane has no room for more marks than this.
const PLACES: usize = 240;

pub(crate) struct Timeline {
    rows: Vec<Row>,
    has_cost: bool,
    /// Whether the responses' costs add up to less than the session's.
    is_cost_short: bool,
    /// The display number of each subagent, keyed by its id.
    subagents: HashMap<String, usize>,
}

#[derive(Default)]
struct Row {
    time: Time,
    /// For a tool call, its number from 1, as rulings cite it.
    call: Option<usize>,
    subagent: Option<usize>,
    class: Option<ToolClass>,
    /// A tool's name, or for any other step a label that driftgate supplies, such as "Prompt".
    name: String,
    detail: String,
    flags: Vec<Flag>,
    /// The names of the assertions that this step breaks.
    assertions: Vec<String>,
    /// The cost of the response that made this call.
    cost: Option<f64>,
    cost_so_far: f64,
}

struct Flag {
    /// Which of the chart's [`LANES`] shows this flag. Empty for none.
    lane: &'static str,
    tone: Tone,
    word: String,
}

const LANES: [&str; 9] = [
    "Prompts",
    "Unread",
    "Failed",
    "Retries",
    "Cascades",
    "Claims",
    "Assertions",
    "Subagents",
    "Gate",
];

impl Timeline {
    pub fn of(page: &SessionPage) -> Self {
        let mut rows = Vec::new();
        let mut calls = 0;
        let mut subagents = HashMap::new();
        let of_decision = |decision| of_decision(decision, &page.session);
        let mut decisions = page.decisions.iter().peekable();
        for line in page.timeline.rows(3) {
            let time = line.step.time.unwrap_or(Time::UNKNOWN);
            let cost_so_far = line.cost_so_far;
            while let Some(decision) = decisions.next_if(|decision| decision.time < time) {
                rows.push(Row { cost_so_far, ..of_decision(decision) });
            }
            let class = match line.step.what {
                What::ToolCall { class, .. } => Some(class),
                _ => None,
            };
            calls += usize::from(class.is_some());
            let name = match line.kind {
                RowKind::Tool(tool) => tool.to_owned(),
                RowKind::Event(name) => parts::capital(name),
            };
            subagents.extend(line.step.subagent.clone().zip(line.subagent));
            rows.push(Row {
                time: if page.session.is_dated_by_file() { Time::UNKNOWN } else { time },
                call: class.map(|_| calls),
                subagent: line.subagent,
                class,
                name,
                detail: line.detail,
                flags: flags(line.step),
                assertions: line.step.broken_assertions.clone(),
                cost: line.cost,
                cost_so_far,
            });
        }
        let cost = page.timeline.cost();
        rows.extend(decisions.map(|decision| Row { cost_so_far: cost, ..of_decision(decision) }));
        if let Some(last) = rows.last_mut() {
            last.cost_so_far = cost;
        }
        let whole = page.session.readings.whole_value("cost_usd");
        let is_cost_short =
            !page.timeline.is_priced || whole.is_none_or(|whole| whole > 1.01 * cost);
        Self { rows, has_cost: cost > 0.0, is_cost_short, subagents }
    }

    /// Leaves only the text that this module wrote itself, and each tool's class.
    pub fn anonymized(self) -> Self {
        let row = |Row {
                       time,
                       call,
                       subagent,
                       class,
                       name,
                       detail: _,
                       flags,
                       assertions: _,
                       cost,
                       cost_so_far,
                   }| Row {
            time,
            call,
            subagent,
            class,
            name: class.map_or(name, |class| class.to_string()),
            detail: String::new(),
            flags,
            assertions: Vec::new(),
            cost,
            cost_so_far,
        };
        Self { rows: self.rows.into_iter().map(row).collect(), subagents: HashMap::new(), ..self }
    }

    /// The number that the list of steps gives this subagent. `None` if the list has no step of it.
    pub fn number_of_subagent(&self, id: &str) -> Option<usize> {
        self.subagents.get(id).copied()
    }

    /// The `most` calls whose responses were the most expensive, each as a link to its step, with that cost.
    pub fn dearest(&self, site: &Site, most: usize) -> Vec<(Markup, f64)> {
        let priced = self.rows.iter().enumerate().filter_map(|(at, row)| Some((at, row.cost?)));
        let mut priced: Vec<(usize, f64)> = priced.filter(|(_, cost)| *cost > 0.0).collect();
        priced.sort_by(|a, b| b.1.total_cmp(&a.1));
        let named = |(at, cost): (usize, f64)| {
            (
                html! { (self.call_link(site, at)) " " (text::cut(&clean(&self.rows[at].name), 20)) },
                cost,
            )
        };
        priced.into_iter().take(most).map(named).collect()
    }

    /// A notice for each assertion that a step breaks, with links to its first steps.
    pub fn broken_assertions(&self, site: &Site) -> Markup {
        const LINKS: usize = 5;
        let mut places: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
        for (at, row) in self.rows.iter().enumerate() {
            row.assertions.iter().for_each(|name| places.entry(name).or_default().push(at));
        }
        html! {
            @for (name, places) in places {
                p.notice.bad.broken {
                    "The assertion " b { (clean(name)) } " is broken: "
                    @for (number, at) in places.iter().take(LINKS).enumerate() { @if number > 0 { ", " } (self.call_link(site, *at)) }
                    @if places.len() > LINKS { " and " (places.len() - LINKS) " more" }
                    "."
                }
            }
        }
    }

    fn call_link(&self, site: &Site, at: usize) -> Markup {
        parts::link(step_link(site, at), format!("call {}", self.rows[at].call.unwrap_or_default()))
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
                href: step_link(site, at),
                tone,
            };
            (!marks.is_empty())
                .then(|| small::lane(name, &marks.into_iter().map(drawn).collect::<Vec<_>>()))
        };
        html! {
            @if !self.rows.is_empty() {
                figure.card.chart.run {
                    figcaption { h3 { "Course of the run" } p { @if !self.has_cost { "Events " } @else if self.is_cost_short { "The known part of the cost so far, and events, " } @else { "Cost so far, and events, " } "from the first step to the last" } }
                    @if self.has_cost { (small::running_cost(&self.rows.iter().map(|row| row.cost_so_far).collect::<Vec<_>>())) }
                    @for drawn in LANES.into_iter().filter_map(lane) { (drawn) }
                }
            }
        }
    }

    /// Draws the list of steps. For a live session it starts with the latest steps, and new ones are appended for as
    /// long as the page is open. A report shows only notable steps.
    pub fn steps(&self, site: &Site, is_live: bool) -> Markup {
        let is_marked = site.is_report || site.get("show") == Some("marked");
        let stands_out =
            |row: &Row| row.call.is_none() || row.flags.iter().any(|flag| flag.tone != Tone::Quiet);
        let shown: Vec<(usize, &Row)> =
            self.rows.iter().enumerate().filter(|(_, row)| !is_marked || stands_out(row)).collect();
        let page = site.page_within("page", STEPS, shown.len());
        let asked = site.get(FIRST_ROW).and_then(|first| first.parse().ok());
        let latest = shown.len().saturating_sub(STEPS);
        let first = asked.or(is_live.then_some(latest)).filter(|_| site.get("page").is_none());
        let first = first.map(|first: usize| first.min(shown.len().saturating_sub(1)));
        let (skip, take) = first.map_or((page * STEPS, STEPS), |first| (first, usize::MAX));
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
            @if let Some(first) = first.filter(|first| *first > 0) {
                p.aside.lead { a href={ (site.with(&[("page", &first.div_ceil(STEPS).to_string())])) "#steps" } { (text::count(first, "earlier step")) } }
            }
            ol.card.steps data-first=[first] {
                @for (at, row) in shown.iter().skip(skip).take(take) {
                    li.(row.flags.iter().map(|flag| flag.tone).min().unwrap_or(Tone::Quiet).class()).event[row.call.is_none()].sub[row.subagent.is_some()] id={ "step-" (at) } {
                        span.call { @if let Some(call) = row.call { (call) } }
                        time title=(site.minute(row.time)) { (site.local(row.time, "%H:%M:%S")) }
                        div {
                            @if let Some(number) = row.subagent { span.agent { "↳ subagent " (number) } }
                            b { (text::cut(&clean(&row.name), 40)) }
                            @if row.call.is_some() { code { (clean(&row.detail)) } } @else { span { (parts::prose(&row.detail)) } }
                            @for flag in &row.flags { (badge(flag.tone, &flag.word)) }
                            @for name in &row.assertions { span.assertion { (clean(name)) } }
                        }
                        span.cost title=[row.cost.map(|cost| format!("The cost so far. This step: {}", Unit::Usd.format(cost)))] { @if row.cost_so_far > 0.0 { (parts::dollars(Some(row.cost_so_far), self.is_cost_short)) } }
                    }
                }
                @if shown.is_empty() { li.empty { "It has no such step, or its events were pruned." } }
            }
            @if first.is_none() { (parts::pager(site, ("page", "steps"), page, STEPS, shown.len(), ["Earlier", "Later"])) }
            @if site.is_report && shown.len() > STEPS { p.aside { "These are the first " (STEPS) " of " (parts::number(shown.len())) "." } }
        }
    }
}

/// The address of the row at this index in the list of all steps. `None` in a report.
fn step_link(site: &Site, at: usize) -> Option<String> {
    let page = (at / STEPS + 1).to_string();
    (!site.is_report).then(|| format!("{}#step-{at}", site.with(&[("page", &page), ("show", "")])))
}

fn flags(step: &Step) -> Vec<Flag> {
    let flag = |lane, tone, word: &str| Flag { lane, tone, word: word.to_owned() };
    let ending = match step.what {
        What::ToolCall { failure_kind: Some(kind), outcome, exit_code, .. } => {
            let how = match exit_code {
                _ if outcome != Outcome::Failed => "Failed by its output".to_owned(),
                Some(code) => format!("Exit {code}"),
                None => "Failed".to_owned(),
            };
            let word = if kind == FailureKind::Other { how } else { format!("{how}: {kind}") };
            Some(flag("Failed", Tone::Bad, &word))
        }
        What::ToolCall { tests: Some(TestRun::Passed), .. } => {
            Some(flag("", Tone::Quiet, "Tests passed"))
        }
        What::ToolCall { outcome: Outcome::Refused, .. } => Some(flag("", Tone::Quiet, "Refused")),
        What::ToolCall { outcome: Outcome::Cancelled, .. } => {
            Some(flag("", Tone::Quiet, "Cancelled"))
        }
        What::Interrupt => Some(flag("Prompts", Tone::Caution, "The person stopped the agent")),
        What::StopHookViolation => Some(flag("Gate", Tone::Caution, "Not allowed to finish")),
        _ => None,
    };
    let of_mark = |mark: &StepMark| match mark {
        StepMark::UnreadEdit => flag("Unread", Tone::Caution, "Unread edit"),
        StepMark::Retry => flag("Retries", Tone::Caution, "Retry"),
        StepMark::Cascade => flag("Cascades", Tone::Caution, "Cascade"),
        StepMark::UnverifiedPass => flag("Claims", Tone::Caution, "Nothing checked it"),
        StepMark::FalsePass => flag("Claims", Tone::Bad, "False: the latest run failed"),
        StepMark::WeakenedTest => flag("Claims", Tone::Caution, "Weakened a test"),
        StepMark::BrokenAssertion => flag("Assertions", Tone::Bad, "Breaks an assertion"),
        StepMark::Redundant => flag("", Tone::Quiet, "Same as before"),
    };
    let marks =
        step.marks.iter().filter(|mark| **mark != StepMark::Redundant || step.marks.len() == 1);
    ending.into_iter().chain(marks.map(of_mark)).collect()
}

fn of_decision(decision: &Entry, session: &Session) -> Row {
    let (tone, word) = match decision.action {
        Action::Halt if !session.hears_halts() => (Tone::Caution, "Halt recorded"),
        Action::Warn => (Tone::Caution, "Warned"),
        Action::Halt => (Tone::Bad, "Halted"),
        Action::Refuse => (Tone::Bad, "Refused a step"),
        Action::Lift => (Tone::Good, "Lifted by a prompt"),
        Action::Resume => (Tone::Good, "Resumed"),
    };
    let detail = halting::grounds(decision, session);
    let word = if decision.shadow { format!("{word}, in shadow mode") } else { word.to_owned() };
    Row {
        time: decision.time,
        name: "Gate".to_owned(),
        detail,
        flags: vec![Flag { lane: "Gate", tone, word }],
        ..Row::default()
    }
}
