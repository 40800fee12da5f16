//! Loads the configuration: the user's own file, tightened by the repository's `driftgate.toml`.

#![warn(missing_docs)]

mod aliases;
mod error;
mod outputs;
mod prices;
mod repository;
mod team;
mod toml_file;
mod values;
mod verification;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use driftgate_analysis::prices::{Price, Prices};
use driftgate_analysis::reduce::{PhraseLists, Reducer};
use driftgate_detectors::assertions::Assertion;
use driftgate_detectors::{
    BaselineSettings, CohortSettings, DetectorSettings, MetricName, MetricSettings, Settings,
    SigmaSettings,
};
use driftgate_gate::{self as gate, route};
use driftgate_model::Digest;
use driftgate_model::fact::ToolClass;
use etcetera::BaseStrategy;
use serde::Deserialize;
use toml::{Table, Value};

pub use self::aliases::Aliases;
pub use self::outputs::{AlertFormat, AlertTarget, Destination, Endpoint, Export};
pub use self::repository::Origin;
pub use self::team::{Retention, Scope, Server, Token, TokenHash};
pub use self::toml_file::{read_as, read_text};
pub use self::values::{Command, Rate, Timeout, duration};
pub use self::verification::{Judge, Probe, Step, Via};
pub use self::error::{Error, Result};

pub const FILE_NAME: &str = "driftgate.toml";

/// A file that is laid over another adds to these lists, and takes nothing from them.
const GROWING: [&str; 3] = ["assertions", "preflight", "judges"];

#[derive(Debug, Default, Clone)]
pub struct Config {
    pub detection: Settings,
    /// The same without what a repository's file has tightened. The gate judges drift by it.
    pub own_detection: Settings,
    pub gate: gate::Settings,
    pub assertions: Vec<Assertion>,
    /// How many of the assertions, from the first, are the user's own. A repository added the rest.
    pub own_assertions: usize,
    pub preflight: Vec<Step>,
    pub judges: Vec<Judge>,
    pub route: route::Policy,
    pub prices: Prices,
    pub aliases: Aliases,
    pub tools: BTreeMap<String, ToolClass>,
    pub phrases: PhraseLists,
    pub export: Option<Export>,
    pub alerts: Vec<AlertTarget>,
    pub server: Option<Server>,
    pub tokens: Vec<Token>,
    pub retention: Retention,
    pub origin: Origin,
    /// That of the repository's file, where commands are run.
    pub folder: Option<PathBuf>,
    table: Table,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    projects: Aliases,
    cohort: CohortSettings,
    baseline: BaselineSettings,
    sigma: SigmaSettings,
    joint: DetectorSettings,
    switch: DetectorSettings,
    trouble: DetectorSettings,
    shift: DetectorSettings,
    trend: DetectorSettings,
    tool_mix: DetectorSettings,
    metrics: BTreeMap<MetricName, MetricSettings>,
    gate: gate::Settings,
    assertions: Vec<Assertion>,
    preflight: Vec<Step>,
    judges: Vec<Judge>,
    route: route::Policy,
    prices: BTreeMap<String, Price>,
    price_file: Option<PathBuf>,
    tools: BTreeMap<String, ToolClass>,
    phrases: PhraseLists,
    export: Option<Export>,
    alerts: Vec<AlertTarget>,
    server: Option<Server>,
    tokens: Vec<Token>,
    retention: Retention,
}

impl Config {
    /// Names all that a summary depends on besides its facts. One stored under another stamp is stale.
    pub fn stamp(&self) -> Digest {
        self.aliases.stamped(driftgate_analysis::stamp(&self.prices))
    }

    pub fn reducer(&self) -> Reducer {
        Reducer::new(&self.phrases, self.tools.clone())
            .keeping(self.assertions.iter().filter_map(Assertion::command))
    }

    /// Reads one file that the user named, which is trusted in full.
    pub fn from_file(path: &Path) -> Result<Self> {
        let origin = Origin { file: Some(path.to_owned()), ..Origin::default() };
        let mut table = read(path)?;
        prices::anchor(&mut table, path);
        Self::from_table(table, origin)
    }

    /// Reads the user's own file, if there is one.
    pub fn own() -> Result<Self> {
        own_file()
            .filter(|path| path.exists())
            .map_or_else(|| Ok(Self::default()), |path| Self::from_file(&path))
    }

    /// Reads the user's own file and that of the repository which `cwd` is in, where they exist.
    pub fn discover(cwd: &Path) -> Result<Self> {
        Self::own()?.tuned_at(cwd)
    }

    /// What the gate can still learn from a file that is at fault elsewhere: whether it fails closed.
    pub fn failure_policy(path: Option<&Path>) -> gate::Settings {
        let text = path
            .map(Path::to_owned)
            .or_else(own_file)
            .and_then(|path| driftgate_collector::read_text(&path).ok());
        let lines =
            text.iter().flat_map(|text| text.lines()).filter_map(|line| line.parse::<Table>().ok());
        let entries = lines
            .flat_map(|line| line.get("gate").and_then(Value::as_table).cloned().unwrap_or(line));
        let known: Table = entries.filter(|(key, _)| key == "fail" || key == "mode").collect();
        known.try_into().unwrap_or_default()
    }

    /// As a file for hooks: with further assertions, no metric watched for drift, and no secret address.
    pub fn for_attempts(&self, assertions: &[Value]) -> String {
        let mut table = self.table.clone();
        table.retain(|key, _| {
            ["gate", "assertions", "prices", "price_file", "projects", "tools", "phrases"]
                .contains(&key)
        });
        let unwatched = Table::from_iter([("metrics".to_owned(), Value::Array(Vec::new()))]);
        overlay(
            &mut table,
            Table::from_iter([
                ("assertions".to_owned(), assertions.to_vec().into()),
                ("sigma".to_owned(), unwatched.into()),
            ]),
        );
        table.to_string()
    }

    fn from_table(table: Table, origin: Origin) -> Result<Self> {
        let file: File = table.clone().try_into().map_err(|error| {
            toml_file::at_line(origin.files().last().map_or(Path::new(""), |path| path), "", &error)
        })?;
        let File {
            projects,
            cohort,
            baseline,
            sigma,
            joint,
            switch,
            trouble,
            shift,
            trend,
            tool_mix,
            metrics,
            gate,
            assertions,
            preflight,
            judges,
            route,
            prices,
            price_file,
            tools,
            phrases,
            export,
            alerts,
            server,
            tokens,
            retention,
        } = file;
        let detection = Settings {
            cohort,
            baseline,
            sigma,
            joint,
            switch,
            trouble,
            shift,
            trend,
            tool_mix,
            metrics,
        };
        Ok(Self {
            own_detection: detection.clone(),
            detection,
            gate,
            own_assertions: assertions.len(),
            assertions,
            preflight,
            judges,
            route,
            table,
            aliases: projects,
            prices: Prices::new(&prices, price_file.map(prices::load)),
            tools,
            phrases,
            export,
            alerts,
            server,
            tokens,
            retention,
            origin,
            folder: None,
        })
    }
}

pub fn distinct<'a>(what: &str, names: impl Iterator<Item = &'a String>) -> Result<()> {
    let mut seen = std::collections::HashSet::new();
    let twice = names.into_iter().find(|name| !seen.insert(*name));
    twice.map_or(Ok(()), |name| Err(Error::Invalid(format!("two {what} are named `{name}`"))))
}

/// Where the user's own file is looked for.
pub fn own_file() -> Option<PathBuf> {
    Some(etcetera::choose_base_strategy().ok()?.config_dir().join("driftgate").join(FILE_NAME))
}

/// Each file is checked on its own first, while its errors can still name a line.
fn read(path: &Path) -> Result<Table> {
    Ok(read_as::<File>(path)?.1)
}

fn overlay(below: &mut Table, above: Table) {
    for (key, value) in above {
        match (below.get_mut(&key), value) {
            (Some(Value::Table(below)), Value::Table(above)) => overlay(below, above),
            (Some(Value::Array(below)), Value::Array(above)) if GROWING.contains(&key.as_str()) => {
                below.extend(above)
            }
            (_, value) => drop(below.insert(key, value)),
        }
    }
}
