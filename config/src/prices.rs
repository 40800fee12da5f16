//! Loads the copy of the genai-prices data file that `price_file` names.

use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use driftgate_analysis::prices::PriceFile;
use driftgate_model::{Digest, Time};
use toml::{Table, Value};

use crate::Config;
use crate::{Error, Result};

const KEY: &str = "price_file";

/// Makes `price_file` absolute, from the folder of the config file, so that it holds in any working folder.
pub(super) fn anchor(table: &mut Table, config_file: &Path) {
    if let Some(Value::String(path)) = table.get_mut(KEY) {
        let beside = config_file.parent().unwrap_or(Path::new("")).join(&*path);
        *path = std::path::absolute(&beside).unwrap_or(beside).to_string_lossy().into_owned();
    }
}

/// Takes the prices that were in force when the file was saved, so that they do not change from day to day.
pub(super) fn load(path: PathBuf) -> PriceFile {
    let read = || {
        let saved = path.metadata()?.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();
        Ok(PriceFile::new(driftgate_collector::read_text(&path)?, Time(saved.as_millis() as i64)))
    };
    read().unwrap_or_else(|cause: std::io::Error| PriceFile::unreadable(cause.to_string()))
}

impl Config {
    /// Fails if the price file cannot be used. The gate does not ask, and goes on with the built-in prices.
    pub fn require_prices(&self) -> Result<()> {
        let Some(fault) = self.prices.file().and_then(PriceFile::fault) else { return Ok(()) };
        let path = self.table.get(KEY).and_then(Value::as_str).unwrap_or_default();
        Err(Error::Invalid(format!(
            "the price_file {path} cannot be read as the data.json of genai-prices: {fault}"
        )))
    }

    /// Of the prices that it sets over the built-in ones. `None` if it sets none.
    pub fn prices_digest(&self) -> Option<String> {
        let own = self.table.get("prices").map(|prices| Digest::of(prices.to_string()));
        let all = own.into_iter().chain(self.prices.file().map(PriceFile::digest));
        all.reduce(Digest::and_digest).map(|digest| digest.to_string())
    }
}
