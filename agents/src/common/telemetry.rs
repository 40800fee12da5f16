//! Describes the settings that make an agent send OpenTelemetry to an endpoint.

use jsonc_parser::cst::CstInputValue as Input;
use serde_json::Value;

use super::env::variable;
use super::json::{self, Settings};
use crate::error::Edited;

/// OpenTelemetry's standard variable for the endpoint.
pub(crate) const ENDPOINT_VARIABLE: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";

/// What turns an agent's telemetry on.
#[derive(Clone, Copy)]
pub(crate) enum Export {
    /// Nothing: the agent has no telemetry.
    Never,
    /// Settings that `setup` does not write, because the agent's session files tell more.
    ByHand,
    /// Only [`ENDPOINT_VARIABLE`], which `setup` cannot set.
    ByEnvironment,
    /// The user's settings. The agent ignores telemetry settings in a project.
    ByUserSettings(&'static dyn Exporter),
    /// The user's settings or a project's.
    ByAnySettings(&'static dyn Exporter),
}

/// Edits the telemetry settings in a file's text. [`JsonExporter`] does so for any JSON settings.
pub(crate) trait Exporter {
    /// The file in the user's folder that holds the telemetry settings. `None` if they are in the hooks file.
    fn separate_file(&self) -> Option<&'static str> {
        None
    }

    /// The endpoint that the user's environment gives the agent, which our settings would override.
    fn endpoint_in_environment(&self) -> Option<String> {
        None
    }

    /// Whether the text has any telemetry settings, ours or the user's.
    fn is_set(&self, text: &str) -> bool;

    fn add(&self, text: &str, endpoint: &str) -> Edited<String>;

    /// Undoes [`Exporter::add`], unless the user has since changed the endpoint.
    fn remove(&self, text: &str, endpoint: &str) -> Edited<String>;
}

/// Telemetry settings that are keys of one object in the hooks file.
pub(crate) struct JsonExporter {
    /// The top-level key of that object.
    pub section: &'static str,
    /// The keys to set for an endpoint, with their values, which are strings or booleans.
    pub entries: fn(&str) -> Vec<(&'static str, Value)>,
    /// Whether a key of that object is about telemetry.
    pub is_telemetry_key: fn(&str) -> bool,
    /// The environment variable that these settings would override.
    pub overrides: Option<&'static str>,
}

impl Exporter for JsonExporter {
    fn endpoint_in_environment(&self) -> Option<String> {
        variable(self.overrides?)
    }

    fn is_set(&self, text: &str) -> bool {
        let section = &json::parse(text)[self.section];
        section.as_object().is_some_and(|it| it.keys().any(|key| (self.is_telemetry_key)(key)))
    }

    fn add(&self, text: &str, endpoint: &str) -> Edited<String> {
        let settings = Settings::parse(text)?;
        let section = settings.root.object_value_or_create(self.section);
        let section = section.ok_or(format!("`{}` is not an object", self.section))?;
        for (key, value) in (self.entries)(endpoint) {
            section.append(key, value.as_str().map_or(Input::Bool(value == true), Input::from));
        }
        Ok(settings.text())
    }

    fn remove(&self, text: &str, endpoint: &str) -> Edited<String> {
        let settings = Settings::parse(text)?;
        let found = &settings.value()[self.section];
        // An entry whose value the user has changed is theirs, and stays.
        let mut ours = (self.entries)(endpoint);
        ours.retain(|(key, value)| found[key] == *value);
        if let Some(section) = settings.root.object_value(self.section)
            && ours.iter().any(|(_, value)| value == endpoint)
        {
            ours.iter().filter_map(|(key, _)| section.get(key)).for_each(|entry| entry.remove());
            settings.remove_if_empty(self.section);
        }
        Ok(settings.text())
    }
}
