//! Finds a repository's `driftgate.toml`, and takes from it only what adds caution.
//!
//! A stranger, or the measured agent, may have written that file. So it loosens no check, changes
//! nothing that is stored, and sends nothing anywhere.

use std::path::Path;

use toml::{Table, Value};

use crate::error::Result;
use crate::origin::Origin;
use crate::settings::{Config, FILE_NAME, GROWING, overlay, own_file, read};

/// The tables in which each key counts only if it is at least as strict as the user's own.
const TIGHTENING: [&str; 11] = [
    "cohort", "baseline", "sigma", "joint", "switch", "trouble", "shift", "trend", "tool_mix",
    "metrics", "gate",
];

impl Config {
    /// Tightens these settings by the nearest file at or above `cwd`, up to the repository's root.
    pub fn tuned_at(&self, cwd: &Path) -> Result<Self> {
        let root = cwd.ancestors().find(|folder| folder.join(".git").exists());
        let folders = cwd.ancestors().take_while(|it| root.is_none_or(|root| it.starts_with(root)));
        let nearest = folders.map(|folder| folder.join(FILE_NAME)).find(|path| path.is_file());
        let Some(path) = nearest.filter(|path| self.origin.file.as_ref() != Some(path)) else {
            return Ok(self.clone());
        };
        if driftgate_system::user::is_anothers(&path) {
            tracing::warn!(
                "{} is ignored, because another user owns it; pass it with --config to trust it",
                path.display()
            );
            let origin = Origin { foreign_file: root.map(|_| path), ..self.origin.clone() };
            return Ok(Self { origin, ..self.clone() });
        }
        let tuned = self.tightened_by(&path)?;
        if !tuned.origin.ignored.is_empty() {
            tracing::warn!(
                "{}: ignored {}, because a repository's file can only tighten checks; \
                 move that to {} or pass the file with --config",
                path.display(),
                tuned.origin.ignored.join(", "),
                own_file().unwrap_or_default().display(),
            );
        }
        Ok(tuned)
    }

    fn tightened_by(&self, path: &Path) -> Result<Self> {
        let mut origin = Origin { repository_file: Some(path.to_owned()), ..self.origin.clone() };
        let mut table = self.table.clone();
        for (name, mut value) in read(path)? {
            if TIGHTENING.contains(&name.as_str()) {
                for (key, setting) in single_settings(name, value) {
                    let mut tried = table.clone();
                    overlay(&mut tried, setting);
                    if self.is_tightened_in(&tried, &origin)? {
                        table = tried;
                    } else {
                        origin.ignored.push(key);
                    }
                }
            } else if GROWING.contains(&name.as_str()) || name == "route" {
                if let ("judges", Value::Array(judges)) = (name.as_str(), &mut value)
                    && judges.extract_if(.., |judge| judge.get("endpoint").is_some()).count() > 0
                {
                    origin.ignored.push("a judge with an `endpoint`".to_owned());
                }
                overlay(&mut table, Table::from_iter([(name, value)]));
            } else {
                origin.ignored.push(format!("[{name}]"));
            }
        }
        let mut tuned = Self::from_table(table, origin)?;
        let route = self.route.stricter(&tuned.route);
        for (key, is_ignored) in [
            ("route.max_cost_usd", route.max_cost_usd != tuned.route.max_cost_usd),
            ("route.min_confidence", route.min_confidence != tuned.route.min_confidence),
        ] {
            tuned.origin.ignored.extend(is_ignored.then(|| key.to_owned()));
        }
        Ok(Self {
            route,
            own_detection: self.detection.clone(),
            own_assertions: self.own_assertions,
            folder: path.parent().map(Path::to_owned),
            ..tuned
        })
    }

    /// Whether the gate and detection are at least as strict in `table` as they are here.
    fn is_tightened_in(&self, table: &Table, origin: &Origin) -> Result<bool> {
        let mut table = table.clone();
        table.retain(|name, _| TIGHTENING.contains(&name));
        let tried = Self::from_table(table, origin.clone())?;
        Ok(tried.gate == self.gate.stricter(tried.gate)
            && tried.detection.is_as_strict_as(&self.detection))
    }
}

/// Splits a table into its settings: each one's dotted key, and a table that holds it alone.
fn single_settings(name: String, value: Value) -> Vec<(String, Table)> {
    let under_name = |value: Value| Table::from_iter([(name.clone(), value)]);
    match value {
        Value::Table(table) if !table.is_empty() => table
            .into_iter()
            .flat_map(|(key, value)| single_settings(key, value))
            .map(|(key, setting)| (format!("{name}.{key}"), under_name(setting.into())))
            .collect(),
        value => vec![(name.clone(), under_name(value))],
    }
}
