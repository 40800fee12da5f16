//! When Pi loads an extension.

use std::path::Path;

use driftgate_model::Agent;

use super::{Cause, Installed, Problem, Rules, Scope, Start, parse, read, real};
use crate::places;

pub(super) struct Pi;

impl Rules for Pi {
    fn obstacles(&self, scope: Scope, start: &Start<'_>) -> Vec<Problem> {
        if scope != Scope::Project || is_trusted(&real(start.folder)) {
            return Vec::new();
        }
        vec![Problem::new(
            Cause::Untrusted,
            "Pi skips the extensions of a project that you have not trusted, and headless it does not ask.",
            "Start pi in this folder and trust it, or pass it --approve.",
        )]
    }

    /// `pi config` turns an extension off by an entry such as `-extensions/driftgate.js`.
    fn faults(&self, &Installed { file, .. }: &Installed<'_>) -> Vec<Problem> {
        let Some(folder) = file.ancestors().nth(2) else { return Vec::new() };
        let path = folder.join("settings.json");
        let settings = parse(&read(&path));
        let mut entries = settings["extensions"].as_array().into_iter().flatten();
        let is_off = entries.any(|entry| {
            entry
                .as_str()
                .is_some_and(|it| it.starts_with(['-', '!']) && it.ends_with("driftgate.js"))
        });
        is_off
            .then(|| Problem::of_setting(Cause::Disabled, "extensions", &path))
            .into_iter()
            .collect()
    }

    fn exceptions(&self) -> &'static str {
        "With --no-extensions, Pi does not load it."
    }
}

/// The nearest folder that the user has ruled on decides, and else their default.
fn is_trusted(folder: &Path) -> bool {
    let Ok(own) = places::user_folder(Agent::Pi) else { return false };
    let rulings = parse(&read(&own.join("trust.json")));
    let ruling = folder.ancestors().find_map(|folder| rulings[folder.to_str()?].as_bool());
    ruling.unwrap_or_else(|| {
        parse(&read(&own.join("settings.json")))["defaultProjectTrust"] == "always"
    })
}
