//! What a page knows of its request: its address and the clock.

use driftgate_api::{Error, Filter, Result, filter};
use driftgate_model::finding::{Cause, Cohort};
use driftgate_model::slice::{Order, Slice};
use driftgate_model::text::{self, clean};
use driftgate_model::{SessionKey, Time};
use jiff::tz::TimeZone;

/// The query parameters that links carry from page to page.
const CARRIED: [&str; 2] = ["since", "until"];

#[derive(Debug, Clone)]
pub struct Site {
    pub now: Time,
    pub zone: TimeZone,
    pub path: String,
    /// The query parameters that have a value.
    parameters: Vec<(String, String)>,
    /// The address at which the reader reached the daemon.
    pub host: String,
    pub needs_token: bool,
    pub is_secure: bool,
    /// A report has nothing to link to, and no form.
    pub(crate) is_report: bool,
}

impl Site {
    /// `address` is a path, with any query.
    pub fn new(address: &str, now: Time) -> Self {
        let (path, query) = address.split_once('?').unwrap_or((address, ""));
        Self {
            now,
            zone: TimeZone::system(),
            path: path.to_owned(),
            parameters: form_urlencoded::parse(query.as_bytes())
                .into_owned()
                // The overview always shows the present, so it ignores `until`.
                .filter(|(name, value)| {
                    !value.is_empty() && !(name == "until" && (path == "/" || value == "all"))
                })
                .collect(),
            host: String::new(),
            needs_token: false,
            is_secure: false,
            is_report: false,
        }
    }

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
        let invalid =
            |name: &str, cause: String| Error::Invalid(format!("`{name}` in the address: {cause}"));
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

    /// The column to sort by, and whether upwards. `-cost` is downwards.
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
            .filter(move |(name, _)| !names.contains(name))
    }

    /// Another page, in the same range of time. `None` in a report.
    pub(crate) fn link(&self, path: &str, own: &[(&str, &str)]) -> Option<String> {
        let carried = CARRIED.into_iter().filter_map(|name| Some((name, self.get(name)?)));
        (!self.is_report).then(|| address(path, own.iter().copied().chain(carried)))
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

    /// The start of a random id, or more of one that may be a name.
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
        format!("{}, {}", self.day(time), self.local(time, "%H:%M"))
    }

    /// A report is read later, so it gives the time itself.
    pub(crate) fn ago(&self, time: Time) -> String {
        if self.is_report { self.minute(time) } else { text::age(self.now.since(time)) }
    }
}

fn address<'a>(path: &str, parameters: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let query = form_urlencoded::Serializer::new(String::new())
        .extend_pairs(parameters.filter(|(_, value)| !value.is_empty()))
        .finish();
    format!("{path}{}{query}", if query.is_empty() { "" } else { "?" })
}
