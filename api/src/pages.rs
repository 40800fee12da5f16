//! What the dashboard's pages and the HTML report are drawn from.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use driftgate_analysis::spending::Spending;
use driftgate_detectors::Acceptance;
use driftgate_detectors::chart::{Band, Plot};
use driftgate_model::finding::{Cohort, Finding};
use driftgate_model::gate::{Entry, Halt};
use driftgate_model::slice::Slice;
use driftgate_model::{Session, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::check::{CheckReport, Checked, CohortReport};
use crate::filter::Filter;
use crate::timeline::Timeline;

/// How all cohorts stand, and what is running.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Overview {
    /// The cohorts that have a session which passes the filter, each judged whole as of its `until`.
    pub report: CheckReport,
    /// The sessions that are not over, newest first, each with whether it is halted.
    pub running: Vec<(Session, bool)>,
    /// The sessions that have gone quiet in the middle of a call, each with whether it is halted.
    pub waiting: Vec<(Session, bool)>,
    /// The last halts, newest first, each with whether its session is still halted.
    pub halts: Vec<(Session, Entry, bool)>,
    /// The cost of the sessions that pass the filter.
    pub spend: Spend,
    /// Whether the store holds no session at all.
    pub is_store_empty: bool,
}

/// What sessions have cost, in all and by the day on which they started.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Spend {
    /// The known cost in US dollars of each day's sessions.
    #[schemars(with = "BTreeMap<String, f64>")]
    pub days: BTreeMap<jiff::civil::Date, f64>,
    /// The same days, with how much of their cost is known.
    #[schemars(with = "BTreeMap<String, Cost>")]
    pub by_day: BTreeMap<jiff::civil::Date, Cost>,
    /// The cost of all sessions, with those whose day is unknown.
    #[serde(flatten)]
    pub total: Cost,
}

/// What some sessions cost together.
#[derive(Debug, Default, Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct Cost {
    /// The sum of the known costs, in US dollars.
    pub usd: f64,
    /// How many sessions there are.
    pub sessions: usize,
    /// How many of them have no known cost.
    pub unpriced: usize,
    /// Whether the true cost is higher, because some logs undercount it.
    pub is_lower_bound: bool,
}

impl Cost {
    /// The sum, unless it says nothing: "at least $0" is unknown.
    pub fn known(&self) -> Option<f64> {
        (self.usd > 0.0 || self.unpriced == 0).then_some(self.usd)
    }

    /// Whether the true cost may be higher than the sum.
    pub fn is_short(&self) -> bool {
        self.is_lower_bound || self.unpriced > 0
    }
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.usd += other.usd;
        self.sessions += other.sessions;
        self.unpriced += other.unpriced;
        self.is_lower_bound |= other.is_lower_bound;
    }
}

/// Which sessions to list, and in what order. What is unknown comes last in either direction.
#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ListRequest {
    /// With a `cohort`, only its `since` and `until` count.
    pub filter: Filter,
    /// Lists exactly this cohort's sessions.
    pub cohort: Option<Cohort>,
    /// Which part of the list to return.
    pub slice: Slice,
}

/// One page of sessions.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Listing {
    /// The page.
    pub sessions: Vec<Session>,
    /// How many sessions there are on all pages.
    pub total: usize,
    /// What the sessions on all pages cost.
    pub cost: Cost,
}

/// What the pages' filters offer, in alphabetical order.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Choices {
    /// The agents that there are sessions of.
    pub agents: Vec<String>,
    /// The projects that there are sessions of.
    pub projects: Vec<String>,
    /// The sessions' main models.
    pub models: Vec<String>,
}

/// How one cohort stands.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct CohortPage {
    /// Its verdict and metrics.
    pub report: CohortReport,
    /// Its findings of drift, past ones too, oldest first.
    pub findings: Vec<Finding>,
    /// The findings that bear on its verdict.
    pub active: Vec<Finding>,
    /// The answers of the assertions on its recent sessions.
    pub assertions: Vec<Checked>,
    /// When a new baseline level was last accepted.
    pub accepted: Option<Acceptance>,
}

/// A window of a cohort's history.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Charts {
    /// Oldest first, each with a plot for each watched metric.
    pub sessions: Vec<(Session, Vec<Option<Plot>>)>,
    /// How many sessions of the time range there are to chart.
    pub total: usize,
}

/// One session, and what it was held against.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct SessionPage {
    /// Its summary.
    pub session: Session,
    /// Its steps.
    pub timeline: Timeline,
    /// The cohort that it belongs to.
    pub cohort: Cohort,
    /// It is neither finished nor idle.
    pub is_running: bool,
    /// It is idle, but nothing says that it has ended, and it was active in the last day.
    pub is_quiet: bool,
    /// The tool whose call has no result yet, and when that call began.
    pub open_call: Option<(String, Time)>,
    /// Where its money went.
    pub spending: Spending,
    /// The halt that holds it now.
    pub halt: Option<Halt>,
    /// The gate's decisions on it, oldest first.
    pub decisions: Vec<Entry>,
    /// For each watched metric, its usual range, and whether this session was judged against that.
    pub bands: Vec<(Option<Band>, bool)>,
    /// The findings of drift that it is part of.
    pub findings: Vec<Finding>,
}
