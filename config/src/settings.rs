//! The settings in force, and the file that they are read from.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use driftgate_analysis::prices::{Price, PriceFile, Prices};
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
use schemars::JsonSchema;
use serde::Deserialize;
use toml::{Table, Value};

use crate::aliases::Aliases;
use crate::error::{Error, Result};
use crate::origin::Origin;
use crate::outputs::{AlertTarget, Export};
use crate::team::{Retention, Server, Token};
use crate::verification::{Judge, Review, Step};
use crate::{prices, toml_file};

/// The name of the user's own file, and of a repository's.
pub const FILE_NAME: &str = "driftgate.toml";

/// A file that is laid over another adds to these lists, and takes nothing from them.
pub(crate) const GROWING: [&str; 3] = ["assertions", "preflight", "judges"];

/// All settings in force.
#[derive(Debug, Default, Clone)]
pub struct Config {
    /// How drift is detected.
    pub detection: Settings,
    /// How drift is detected by the user's own file alone, without the repository's. The gate judges drift by
    /// this.
    pub own_detection: Settings,
    /// The gate's rules and budgets.
    pub gate: gate::Settings,
    /// What every session must do.
    pub assertions: Vec<Assertion>,
    /// How many of the assertions, from the first, are the user's own. A repository added the rest.
    pub own_assertions: usize,
    /// The steps of pre-flight.
    pub preflight: Vec<Step>,
    /// The models and commands that review a change.
    pub judges: Vec<Judge>,
    /// The budget and the caps of a review.
    pub review: Review,
    /// When a change needs a person.
    pub route: route::Policy,
    /// What tokens cost.
    pub prices: Prices,
    /// Other names for projects.
    pub aliases: Aliases,
    /// The class of each tool that is not known by its name.
    pub tools: BTreeMap<String, ToolClass>,
    /// The phrases that are counted in the agent's messages.
    pub phrases: PhraseLists,
    /// Where the daemon sends its gauges and findings.
    pub export: Option<Export>,
    /// Where the daemon sends alerts.
    pub alerts: Vec<AlertTarget>,
    /// The daemon that commands use in place of a store.
    pub server: Option<Server>,
    /// The tokens that the daemon accepts.
    pub tokens: Vec<Token>,
    /// How long events are kept.
    pub retention: Retention,
    /// Where these settings came from.
    pub origin: Origin,
    /// The folder of the repository's file, in which pre-flight steps and judges run.
    pub folder: Option<PathBuf>,
    pub(crate) table: Table,
}

/// driftgate's settings. Every key is optional.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "driftgate.toml")]
struct File {
    /// Other names for projects: new names by old ones, which may hold `*`.
    projects: Aliases,
    /// How sessions are split into cohorts, and when each is judged.
    cohort: CohortSettings,
    /// How many sessions a baseline takes.
    baseline: BaselineSettings,
    /// The rule of 2σ for three sessions.
    sigma: SigmaSettings,
    /// The detector of several signs that move together.
    joint: DetectorSettings,
    /// The detector of a decline since a change of model or setting.
    switch: DetectorSettings,
    /// The detector of runs that give up, repeat or fail.
    trouble: DetectorSettings,
    /// The detector of a smaller change that lasts.
    shift: DetectorSettings,
    /// The warning of three declines in a row.
    trend: DetectorSettings,
    /// The warning of a change of tools.
    tool_mix: DetectorSettings,
    /// How single metrics are watched.
    metrics: BTreeMap<MetricName, MetricSettings>,
    /// The gate's rules and budgets.
    gate: gate::Settings,
    /// What every session must do.
    assertions: Vec<Assertion>,
    /// The steps of pre-flight.
    preflight: Vec<Step>,
    /// The models and commands that review a change.
    judges: Vec<Judge>,
    /// The budget and the caps of a review.
    review: Review,
    /// When a change needs a person.
    route: route::Policy,
    /// What tokens cost.
    prices: BTreeMap<String, Price>,
    /// A copy of the data.json of genai-prices.
    price_file: Option<PathBuf>,
    /// The class of each tool that is not known by its name.
    tools: BTreeMap<String, ToolClass>,
    /// The phrases that are counted in the agent's messages.
    phrases: PhraseLists,
    /// Where the daemon sends its gauges and findings.
    export: Option<Export>,
    /// Where the daemon sends alerts.
    alerts: Vec<AlertTarget>,
    /// The daemon that commands use in place of a store.
    server: Option<Server>,
    /// The tokens that the daemon accepts.
    tokens: Vec<Token>,
    /// How long events are kept.
    retention: Retention,
}

impl Config {
    /// The analysis version: a digest of all that a summary depends on besides its facts.
    pub fn analysis_version(&self) -> Digest {
        self.aliases.added_to(driftgate_analysis::analysis_version(&self.prices))
    }

    /// What reduces events to facts under these settings.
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

    /// The text of a config file for a suite's hooks. It has these further assertions, watches no metric for
    /// drift, and holds no secret address.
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

    pub(crate) fn from_table(table: Table, origin: Origin) -> Result<Self> {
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
            review,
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
            review,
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

/// Fails if a name comes twice. `what` is the plural that the error uses.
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
pub(crate) fn read(path: &Path) -> Result<Table> {
    Ok(toml_file::read_as::<File>(path)?.1)
}

pub(crate) fn overlay(below: &mut Table, above: Table) {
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

impl Config {
    /// Fails if the price file cannot be used. The gate does not ask, and goes on with the built-in prices.
    pub fn require_prices(&self) -> Result<()> {
        let Some(fault) = self.prices.file().and_then(PriceFile::fault) else { return Ok(()) };
        let path = self.table.get(prices::KEY).and_then(Value::as_str).unwrap_or_default();
        Err(Error::Invalid(format!(
            "the price_file {path} cannot be read as the data.json of genai-prices: {fault}"
        )))
    }

    /// A digest of the prices that override the built-in ones. `None` if there are none.
    pub fn prices_digest(&self) -> Option<String> {
        let own = self.table.get("prices").map(|prices| Digest::of(prices.to_string()));
        let all = own.into_iter().chain(self.prices.file().map(PriceFile::digest));
        all.reduce(Digest::and_digest).map(|digest| digest.to_string())
    }
}

/// The JSON Schema of the file, for editors.
pub fn schema() -> schemars::Schema {
    schemars::schema_for!(File)
}
