//! What a page knows of its request: its address and the clock.

use driftgate_api::{Error, Filter, Result, filter};
use driftgate_config::Scope;
use driftgate_model::finding::{Cause, Cohort};
use driftgate_model::slice::{Order, Slice};
use driftgate_model::text::{self, clean};
use driftgate_model::{Session, SessionKey, Time};
use jiff::tz::TimeZone;

/// The query parameters that links carry from page to page.
const CARRIED: [&str; 2] = ["since", "until"];

/// The query parameters that make a [`Filter`].
pub(crate) const FILTERS: [&str; 6] = ["agent", "project", "model", "label", "since", "until"];
/// The query parameter that pins the first row of a live list of steps. Only a refresh sends it; links drop it.
pub(crate) const FIRST_ROW: &str = "first";

/// One request for a page, and what the page needs to know of the daemon.
#[derive(Debug, Clone)]
pub struct Site {
    /// When the request came.
    pub now: Time,
    /// The time zone in which times are shown.
    pub zone: TimeZone,
    /// The page's path, without its query.
    pub path: String,
    /// The query parameters that have a value.
    parameters: Vec<(String, String)>,
    /// The address at which the reader reached the daemon.
    pub host: String,
    /// Whether the daemon has tokens.
    pub needs_token: bool,
    /// The token that the reader is signed in with.
    pub viewer: Option<Viewer>,
    /// Whether the daemon speaks TLS.
    pub is_secure: bool,
    /// Whether the daemon follows the agents' session folders.
    pub is_watching: bool,
    /// Whether this is the standalone HTML report, which has no links to other pages and no forms.
    pub(crate) is_report: bool,
}

/// The parts of a token that are safe to show: its name and scopes.
#[derive(Debug, Clone)]
pub struct Viewer {
    /// Whose token it is.
    pub name: String,
    /// What the token may do.
    pub scopes: Vec<Scope>,
}

impl Viewer {
    pub(crate) fn is_admin(&self) -> bool {
        self.scopes.contains(&Scope::Admin)
    }

    pub(crate) fn scope_names(&self) -> String {
        self.scopes.iter().map(Scope::to_string).collect::<Vec<_>>().join(", ")
    }
}

impl Site {
    /// `address` is a path, with any query.
    pub fn new(address: &str, now: Time) -> Self {
        let (path, query) = address.split_once('?').unwrap_or((address, ""));
        let mut parameters: Vec<(String, String)> = Vec::new();
        for (name, value) in form_urlencoded::parse(query.as_bytes()).into_owned() {
            let is_time = CARRIED.contains(&name.as_str());
            let value = if is_time { value.trim().to_owned() } else { value };
            if value.is_empty() || (is_time && value == "all") {
                continue;
            }
            // A form sends `since` both as a range and as a date, and the date comes last.
            parameters.retain(|(earlier, _)| !is_time || *earlier != name);
            parameters.push((name, value));
        }
        Self {
            now,
            zone: TimeZone::system(),
            path: path.to_owned(),
            parameters,
            host: String::new(),
            needs_token: false,
            viewer: None,
            is_secure: false,
            is_watching: false,
            is_report: false,
        }
    }

    /// The value of a query parameter.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.all(name).next()
    }

    pub(crate) fn require(&self, name: &str) -> Result<&str> {
        self.get(name).ok_or_else(|| Error::Invalid(format!("the address has no `{name}`")))
    }

    pub(crate) fn all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> {
        self.parameters.iter().filter(move |(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    pub(crate) fn filter(&self) -> Result<Filter> {
        let invalid = |name: &str, cause: String| {
            Error::Invalid(format!("the filter `{name}` cannot be read: {cause}"))
        };
        let time = |name, read: fn(&str) -> std::result::Result<Time, String>| {
            self.get(name).map(read).transpose().map_err(|cause| invalid(name, cause))
        };
        let [agent, project, model] =
            ["agent", "project", "model"].map(|name| self.get(name).map(str::to_owned));
        let labels = self
            .all("label")
            .map(filter::label)
            .collect::<std::result::Result<_, _>>()
            .map_err(|cause| invalid("label", cause))?;
        Ok(Filter {
            agent,
            project,
            model,
            labels,
            since: time("since", filter::since)?,
            until: time("until", filter::until)?,
        })
    }

    /// The page number in the parameter `name`, counted from 0. The address counts from 1.
    pub(crate) fn page(&self, name: &str) -> usize {
        self.get(name).and_then(|page| page.parse::<u32>().ok()).unwrap_or(1).max(1) as usize - 1
    }

    /// As [`Self::page`], but no later than the last page of a list of `total` items.
    pub(crate) fn page_within(&self, name: &str, size: usize, total: usize) -> usize {
        self.page(name).min(total.saturating_sub(1) / size)
    }

    /// The column to sort by, and whether ascending: `-cost` is descending. `usual` is the default.
    pub(crate) fn sort<'a>(&'a self, usual: &'a str) -> (&'a str, bool) {
        let sort = self.get("sort").unwrap_or(usual);
        (sort.trim_start_matches('-'), !sort.starts_with('-'))
    }

    pub(crate) fn slice(&self, take: usize) -> Slice {
        let (column, is_ascending) = self.sort("-started");
        let order = match column {
            "duration" => Order::Duration,
            "calls" => Order::ToolCalls,
            "errors" => Order::ErrorRate,
            "cost" => Order::Cost,
            "model" => Order::Model,
            "project" => Order::Project,
            _ => Order::Start,
        };
        Slice { order, is_ascending, skip: self.page("page") * take, take }
    }

    /// This page's address with these changes. An empty value takes a parameter away.
    pub(crate) fn with(&self, changes: &[(&str, &str)]) -> String {
        address(
            &self.path,
            self.others(&changes.iter().map(|(name, _)| *name).collect::<Vec<_>>())
                .chain(changes.iter().copied()),
        )
    }

    pub(crate) fn others<'a>(&'a self, names: &[&str]) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.parameters
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()))
            .filter(move |(name, _)| !names.contains(name) && *name != FIRST_ROW)
    }

    /// The URL of another page, with the parameters `own` and this page's time range. `None` in a report.
    pub(crate) fn link(&self, path: &str, own: &[(&str, &str)]) -> Option<String> {
        let carried = CARRIED.into_iter().filter_map(|name| Some((name, self.get(name)?)));
        (!self.is_report).then(|| address(path, own.iter().copied().chain(carried)))
    }

    /// The URL of another page, with this page's filters and these changes to them.
    pub(crate) fn filtered_link(&self, path: &str, changes: &[(&str, &str)]) -> String {
        let is_kept = |(name, _): &(&str, &str)| {
            FILTERS.contains(name) && changes.iter().all(|(changed, _)| changed != name)
        };
        address(path, self.others(&[]).filter(is_kept).chain(changes.iter().copied()))
    }

    /// Whether any of the [`FILTERS`] is set.
    pub(crate) fn is_filtered(&self) -> bool {
        FILTERS.iter().any(|name| self.get(name).is_some())
    }

    pub(crate) fn cohort_link(&self, cohort: &Cohort) -> Option<String> {
        let labels: Vec<String> =
            cohort.labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
        let own =
            [("agent", &*cohort.agent), ("project", cohort.project.as_deref().unwrap_or_default())];
        self.link(
            "/cohort",
            &own.into_iter()
                .chain(labels.iter().map(|label| ("label", &**label)))
                .collect::<Vec<_>>(),
        )
    }

    pub(crate) fn session_link(&self, key: &SessionKey) -> Option<String> {
        self.link("/session", &[("agent", &key.agent), ("id", &key.id)])
    }

    pub(crate) fn cohort_name(&self, cohort: &Cohort) -> String {
        clean(&cohort.to_string())
    }

    /// A session's short name: the start of a random id, or up to 28 characters of an id that may be a readable name.
    pub(crate) fn session_name(&self, id: &str) -> String {
        match id.len() >= 16 && id.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-') {
            true => id[..if id.starts_with("01") { 13 } else { 8 }].to_owned(),
            false => text::cut(&clean(id), 28),
        }
    }

    pub(crate) fn causes(&self, causes: &[Cause]) -> String {
        clean(&driftgate_model::finding::coincidence(causes))
    }

    pub(crate) fn local(&self, time: Time, format: &str) -> String {
        if time == Time::UNKNOWN {
            text::UNKNOWN.to_owned()
        } else {
            self.zone.to_datetime(time.timestamp()).strftime(format).to_string()
        }
    }

    pub(crate) fn day(&self, time: Time) -> String {
        self.local(
            time,
            if self.local(time, "%Y") == self.local(self.now, "%Y") {
                "%b %-d"
            } else {
                "%b %-d, %Y"
            },
        )
    }

    pub(crate) fn minute(&self, time: Time) -> String {
        match time {
            Time::UNKNOWN => text::UNKNOWN.to_owned(),
            _ => format!("{}, {}", self.day(time), self.local(time, "%H:%M")),
        }
    }

    /// When a session started. `~` marks a time taken from its file's last change, because the log has no times.
    pub(crate) fn start(&self, session: &Session) -> String {
        let sign = if session.is_dated_by_file() { "~" } else { "" };
        format!("{sign}{}", self.minute(session.started_at))
    }

    /// The filter's range of time by its dates, such as `from Mar 1 to Mar 31`.
    pub(crate) fn range(&self, filter: &Filter) -> String {
        let since = filter.since.filter(|since| *since != Time::UNKNOWN).map(|since| {
            if self.is_midnight(since) { self.day(since) } else { self.minute(since) }
        });
        match (since, filter.until.map(|until| self.end(until))) {
            (None, None) => "of all time".to_owned(),
            (Some(since), None) => format!("since {since}"),
            (None, Some(until)) => format!("up to {until}"),
            (Some(since), Some(until)) => format!("from {since} to {until}"),
        }
    }

    /// Formats the end of a range. Midnight is shown as the day that it ends: 00:00 on Apr 1 is `Mar 31`.
    pub(crate) fn end(&self, until: Time) -> String {
        if self.is_midnight(until) { self.day(Time(until.0 - 1)) } else { self.minute(until) }
    }

    fn is_midnight(&self, time: Time) -> bool {
        self.zone.to_datetime(time.timestamp()).time() == jiff::civil::Time::midnight()
    }

    /// Formats a time as how long ago it was. A report is read later, and a page with `until` shows the past, so both
    /// get the absolute time.
    pub(crate) fn ago(&self, time: Time) -> String {
        if self.is_report || self.get("until").is_some() || time == Time::UNKNOWN {
            self.minute(time)
        } else {
            text::age(self.now.since(time))
        }
    }
}

fn address<'a>(path: &str, parameters: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let query = form_urlencoded::Serializer::new(String::new())
        .extend_pairs(parameters.filter(|(_, value)| !value.is_empty()))
        .finish();
    format!("{path}{}{query}", if query.is_empty() { "" } else { "?" })
}
