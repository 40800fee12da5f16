//! The columns of each view. A column may be added at the end, but none is ever renamed, dropped or redefined.

use std::str::FromStr;

use driftgate_analysis::metrics::{self, Shape, Unit};
use driftgate_model::table::Column;
use driftgate_model::table::Kind::{self, Flag, Integer, Json, Real, Text, Time};

/// A table that `sql` and `export` offer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum View {
    /// One row for each session.
    Sessions,
    /// One row for each metric of each session.
    Metrics,
    /// One row for each event.
    Events,
    /// One row for each finding.
    Findings,
    /// One row for each outcome.
    Outcomes,
}

impl View {
    /// Every view.
    pub const ALL: [Self; 5] =
        [Self::Sessions, Self::Metrics, Self::Events, Self::Findings, Self::Outcomes];

    /// Its name in SQL.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sessions => "sessions",
            Self::Metrics => "metrics",
            Self::Events => "events",
            Self::Findings => "findings",
            Self::Outcomes => "outcomes",
        }
    }

    /// A one-line description of the view's rows.
    pub fn summary(self) -> &'static str {
        match self {
            Self::Sessions => "One row for each session, with a further column for each metric",
            Self::Metrics => "One row for each metric of each session",
            Self::Events => "One row for each step, as `show` lists them",
            Self::Findings => "One row for each finding in the ledger",
            Self::Outcomes => "One row for each recorded outcome",
        }
    }
}

impl FromStr for View {
    type Err = String;

    fn from_str(name: &str) -> std::result::Result<Self, String> {
        let found = Self::ALL.into_iter().find(|view| view.name() == name);
        found.ok_or_else(|| format!("the views are {}", Self::ALL.map(Self::name).join(", ")))
    }
}

type Columns = &'static [(&'static str, Kind, &'static str)];

const SESSIONS: Columns = &[
    ("id", Text, "The agent's own id for the session"),
    ("agent", Text, "With `id`, it identifies the session"),
    ("agent_version", Text, ""),
    ("project", Text, ""),
    ("model", Text, "The one that made most of the main agent's calls"),
    ("effort", Text, "The reasoning effort that was set"),
    ("started_at", Time, ""),
    ("ended_at", Time, ""),
    ("labels", Json, "An object: `labels ->> 'task'`"),
    ("sources", Json, "A list of `file`, `otlp`, `gate`, `stream` and `atif`"),
];
const METRICS: Columns = &[
    ("session_id", Text, ""),
    ("agent", Text, ""),
    ("project", Text, ""),
    ("model", Text, ""),
    ("started_at", Time, "Of the session"),
    ("metric", Text, "Its name. Scores are here too"),
    ("value", Real, ""),
    (
        "numerator",
        Real,
        "For a ratio. To pool it, divide the sum of these by that of the denominators",
    ),
    ("denominator", Real, ""),
    ("basis", Text, "How it was measured, where there are several ways"),
    ("unknown", Text, "Why there is no value"),
];
const EVENTS: Columns = &[
    ("session_id", Text, ""),
    ("agent", Text, ""),
    ("step", Integer, "Its place in the session, from 1"),
    ("time", Time, ""),
    ("subagent", Text, "Null for the main agent"),
    (
        "type",
        Text,
        "`prompt`, `model_call`, `message`, `tool_call`, `attachment`, `interrupt`, `stop_hook_violation` or `rewind`",
    ),
    ("model", Text, "This and the next five are of a model call"),
    ("input_tokens", Integer, "Uncached"),
    ("cache_read_tokens", Integer, ""),
    ("cache_write_tokens", Integer, ""),
    (
        "output_tokens",
        Integer,
        "As logged for this call. The session's may be higher, from a closing total",
    ),
    ("cost_usd", Real, "Likewise"),
    ("tool", Text, "This and the next five are of a tool call"),
    ("class", Text, "Such as `read`, `search`, `edit`, `write` or `shell`"),
    ("detail", Text, "The command or pattern, cut and masked"),
    ("files", Json, "A list of `path`, `access` and `unread`"),
    (
        "outcome",
        Text,
        "`ok`, `failed`, `no_match`, `refused`, `cancelled`, or `no_result` where the log does not say",
    ),
    ("exit_code", Integer, ""),
    ("path", Text, "Of an attachment"),
    (
        "marks",
        Json,
        "A list of `unread_edit`, `retry`, `cascade`, `redundant`, `weakened_test`, `unverified_pass`, `false_pass` and `broken_assertion`",
    ),
    (
        "failure_kind",
        Text,
        "Why a tool call failed, such as `not_found`, even if a pipe made its outcome `ok`",
    ),
    ("failure_signature", Text, "The same for all failures with one cause"),
    ("tests", Text, "`passed`, `failed` or `unclear`, for a call that ran tests"),
];
const FINDINGS: Columns = &[
    ("id", Text, ""),
    ("source", Text, "`drift`, `gate`, `assertion`, `hygiene`, `judge` or `import`"),
    ("rule", Text, ""),
    ("subject", Text, ""),
    ("severity", Text, "`block` or `warn`"),
    ("state", Text, ""),
    ("ruling", Text, "`confirmed` or `wrong`"),
    ("started_at", Time, ""),
    ("last_seen_at", Time, ""),
    ("message", Text, ""),
    ("cohort", Json, "An object of `agent`, `project` and `labels`"),
    ("metrics", Json, "A list of names"),
    ("sessions", Json, "A list of ids"),
];
const OUTCOMES: Columns = &[
    ("suite", Text, ""),
    ("arm", Text, ""),
    ("repeat", Text, ""),
    ("case", Text, "Write it in double quotes, as it is a word of SQL"),
    ("item", Text, ""),
    ("stage", Text, ""),
    ("passed", Flag, "Null if ungraded"),
    ("wrong", Integer, ""),
    ("score", Real, ""),
    ("cost_usd", Real, ""),
    ("session_id", Text, ""),
    ("commit", Text, "Write it in double quotes too"),
    ("recorded_at", Time, ""),
];

impl View {
    /// The view's fixed columns, without the column that `sessions` has for each metric.
    pub fn own_columns(self) -> Vec<Column> {
        let columns = match self {
            Self::Sessions => SESSIONS,
            Self::Metrics => METRICS,
            Self::Events => EVENTS,
            Self::Findings => FINDINGS,
            Self::Outcomes => OUTCOMES,
        };
        columns.iter().map(|&(name, kind, meaning)| Column { name, kind, meaning }).collect()
    }

    /// All of the view's columns. In `sessions`, one for each metric follows the fixed ones.
    pub fn columns(self) -> Vec<Column> {
        let of_metrics = metrics::ALL.iter().filter(|_| self == Self::Sessions).map(|metric| {
            let is_whole = matches!(metric.unit, Unit::Count | Unit::Tokens)
                && matches!(metric.shape, Shape::Total | Shape::Count | Shape::Flag);
            let kind = if is_whole { Integer } else { Real };
            Column { name: metric.name, kind, meaning: metric.summary }
        });
        self.own_columns().into_iter().chain(of_metrics).collect()
    }
}
