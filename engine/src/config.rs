//! Loads the configuration: the user's own file, with the nearest `driftgate.toml` over it.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::path::{Path, PathBuf};

use driftgate_analysis::prices::Price;
use driftgate_analysis::reduce::{PhraseLists, Reducer};
use driftgate_detectors::{
    BaselineSettings, CohortSettings, MetricName, MetricSettings, Settings, SigmaSettings,
};
use driftgate_model::fact::ToolClass;
use etcetera::BaseStrategy;
use serde::Deserialize;
use toml::{Table, Value};

use crate::{Error, Result};

pub const FILE_NAME: &str = "driftgate.toml";

/// The tables that a repository's file may set. A stranger, or the measured agent, may have written
/// that file, so it tunes judging, but changes nothing that is stored and sends nothing anywhere.
const TUNING: [&str; 4] = ["cohort", "baseline", "sigma", "metrics"];

#[derive(Debug, Default, Clone)]
pub struct Config {
    pub detection: Settings,
    pub prices: BTreeMap<String, Price>,
    pub tools: BTreeMap<String, ToolClass>,
    pub phrases: PhraseLists,
    pub export: Option<Export>,
    /// The files that it was read from.
    pub files: Vec<PathBuf>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    cohort: CohortSettings,
    baseline: BaselineSettings,
    sigma: SigmaSettings,
    metrics: BTreeMap<MetricName, MetricSettings>,
    prices: BTreeMap<String, Price>,
    tools: BTreeMap<String, ToolClass>,
    phrases: PhraseLists,
    export: Option<Export>,
}

/// Where the daemon sends its metrics and findings, by OTLP over HTTP.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Export {
    pub endpoint: Endpoint,
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    pub interval_s: Option<NonZero<u32>>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Endpoint(pub String);

impl TryFrom<String> for Endpoint {
    type Error = &'static str;

    fn try_from(url: String) -> std::result::Result<Self, Self::Error> {
        let is_url = url.starts_with("http://") || url.starts_with("https://");
        is_url
            .then(|| Self(url.trim_end_matches('/').to_owned()))
            .ok_or("it must start with http:// or https://")
    }
}

impl Config {
    pub(crate) fn reducer(&self) -> Reducer {
        Reducer::new(&self.phrases, self.tools.clone())
    }

    /// Reads one file that the user named, which is trusted in full.
    pub fn from_file(path: &Path) -> Result<Self> {
        Self::from_table(read(path)?, vec![path.to_owned()])
    }

    /// Reads the user's own file and the nearest one at or above `cwd`, where they exist.
    pub fn discover(cwd: &Path) -> Result<Self> {
        let own = own_file().filter(|path| path.exists());
        let nearest =
            cwd.ancestors().map(|folder| folder.join(FILE_NAME)).find(|path| path.is_file());
        let nearest = nearest.filter(|path| Some(path) != own.as_ref());
        let mut table = own.as_deref().map(read).transpose()?.unwrap_or_default();
        if let Some(path) = &nearest {
            let (tuning, ignored): (Table, Table) =
                read(path)?.into_iter().partition(|(key, _)| TUNING.contains(&key.as_str()));
            for key in ignored.keys() {
                tracing::warn!(
                    "{}: [{key}] is ignored, because a repository's file can only tune judging; \
                     move it to {} or pass the file with --config",
                    path.display(),
                    own_file().unwrap_or_default().display(),
                );
            }
            overlay(&mut table, tuning);
        }
        Self::from_table(table, own.into_iter().chain(nearest).collect())
    }

    fn from_table(table: Table, files: Vec<PathBuf>) -> Result<Self> {
        let file: File = table.try_into().map_err(|error| {
            at_line(files.last().map_or(Path::new(""), |path| path), "", &error)
        })?;
        let File { cohort, baseline, sigma, metrics, prices, tools, phrases, export } = file;
        Ok(Self {
            detection: Settings { cohort, baseline, sigma, metrics },
            prices,
            tools,
            phrases,
            export,
            files,
        })
    }
}

/// Where the user's own file is looked for.
pub fn own_file() -> Option<PathBuf> {
    Some(etcetera::choose_base_strategy().ok()?.config_dir().join("driftgate").join(FILE_NAME))
}

/// Each file is checked on its own first, while its errors can still name a line.
fn read(path: &Path) -> Result<Table> {
    let text = driftgate_collector::read_text(path)
        .map_err(|cause| Error::Unreadable { path: path.to_owned(), cause })?;
    toml::from_str::<File>(&text)
        .and_then(|_| toml::from_str(&text))
        .map_err(|error| at_line(path, &text, &error))
}

fn at_line(path: &Path, text: &str, error: &toml::de::Error) -> Error {
    let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
    let line = before.matches('\n').count() + 1;
    let quoted =
        text.lines().nth(line - 1).map(|source| format!("\n  {line} | {}", source.trim_end()));
    let message = error
        .message()
        .replace("unknown field", "unknown key")
        .replace("missing field", "missing key");
    Error::Config { path: path.to_owned(), line, message: message + &quoted.unwrap_or_default() }
}

fn overlay(below: &mut Table, above: Table) {
    for (key, value) in above {
        match (below.get_mut(&key), value) {
            (Some(Value::Table(below)), Value::Table(above)) => overlay(below, above),
            (_, value) => drop(below.insert(key, value)),
        }
    }
}
