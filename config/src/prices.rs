//! Loads the copy of the genai-prices data file that `price_file` names.

use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use driftgate_analysis::prices::PriceFile;
use driftgate_model::Time;
use toml::{Table, Value};

pub(crate) const KEY: &str = "price_file";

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
