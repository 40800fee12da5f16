//! Reads an agent's JSON settings, and edits them with their order, layout and comments intact.

use std::path::{Path, PathBuf};

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue as Input, CstNode, CstObject, CstRootNode};
use serde_json::Value;

use super::file::read_or_empty;
use super::hooks::{Hook, HookCommand};
use crate::error::Edited;

/// A parsed settings file. Edits to `root` show in [`Settings::text`].
pub(crate) struct Settings {
    bom: &'static str,
    document: CstRootNode,
    pub root: CstObject,
}

impl Settings {
    /// Parses JSON that may have comments and trailing commas. Empty text counts as an empty object.
    pub fn parse(text: &str) -> Edited<Self> {
        let bom = if text.starts_with('\u{feff}') { "\u{feff}" } else { "" };
        let options = ParseOptions {
            allow_loose_object_property_names: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            ..ParseOptions::default()
        };
        let document = CstRootNode::parse(&text[bom.len()..], &options)
            .map_err(|error| format!("it is not valid JSON: {error}"))?;
        let root = document.object_value_or_create().ok_or("it is not a JSON object")?;
        Ok(Self { bom, document, root })
    }

    pub fn text(&self) -> String {
        format!("{}{}", self.bom, self.document)
    }

    pub fn value(&self) -> Value {
        self.root.to_serde_value().unwrap_or_default()
    }

    pub fn remove_if_empty(&self, key: &str) {
        if let Some(entry) = self.root.get(key)
            && entry.object_value().is_some_and(|object| object.properties().is_empty())
        {
            entry.remove();
        }
    }
}

/// The settings in `text`, or null if it is not a JSON object.
pub(crate) fn parse(text: &str) -> Value {
    Settings::parse(text).map(|settings| settings.value()).unwrap_or_default()
}

/// The settings in a file, or null if it is not a JSON object.
pub(crate) fn read(file: &Path) -> Value {
    parse(&read_or_empty(file))
}

/// An agent's settings files and their content. A later one overrides an earlier one.
pub(crate) struct Layers(pub Vec<(PathBuf, Value)>);

impl Layers {
    pub fn read(files: &[PathBuf]) -> Self {
        Self(files.iter().map(|file| (file.clone(), read(file))).collect())
    }

    /// The value in effect at a JSON pointer, and the file that sets it.
    pub fn get(&self, pointer: &str) -> Option<(&Path, &Value)> {
        self.0.iter().rev().find_map(|(file, it)| Some((file.as_path(), it.pointer(pointer)?)))
    }

    /// The file that sets a JSON pointer, if the value in effect there is `value`.
    pub fn file_with(&self, pointer: &str, value: bool) -> Option<&Path> {
        self.get(pointer).filter(|(_, found)| **found == value).map(|(file, _)| file)
    }
}

/// One command in settings of the shape `{"hooks": {EVENT: [GROUP, …]}}`, where each group is
/// `{"matcher": …, "hooks": [HANDLER, …]}`.
pub(crate) struct Handler<'a> {
    pub event: &'a str,
    /// The group's index in its event, and the handler's index in its group.
    pub position: (usize, usize),
    pub group: &'a Value,
    pub value: &'a Value,
    /// The command line, or empty if it has none.
    pub command: &'a str,
}

/// Every handler in these settings, ours or not.
pub(crate) fn handlers(settings: &Value) -> Vec<Handler<'_>> {
    let mut found = Vec::new();
    for (event, groups) in settings["hooks"].as_object().into_iter().flatten() {
        for (group_at, group) in groups.as_array().into_iter().flatten().enumerate() {
            for (at, value) in group["hooks"].as_array().into_iter().flatten().enumerate() {
                let command = value["command"].as_str().unwrap_or_default();
                found.push(Handler { event, position: (group_at, at), group, value, command });
            }
        }
    }
    found
}

/// The handlers in these settings that start `driftgate hook`.
pub(crate) fn our_handlers<'a>(settings: &'a Value, ours: &HookCommand) -> Vec<Handler<'a>> {
    handlers(settings).into_iter().filter(|handler| ours.recognises(handler.command)).collect()
}

/// Adds `hooks` to settings. A hook of ours that is there already is updated in place, because
/// Codex records its trust in each hook by position.
pub(crate) fn with_hooks(text: &str, hooks: Vec<Hook>, ours: &HookCommand) -> Edited<String> {
    let settings = Settings::parse(text)?;
    let events = settings.root.object_value_or_create("hooks").ok_or("`hooks` is not an object")?;
    for Hook { event, command, timeout } in hooks {
        let groups =
            events.array_value_or_create(event).ok_or(format!("`hooks.{event}` is not a list"))?;
        let known = groups.elements().iter().flat_map(|group| our_nodes(group, ours)).next();
        match known.and_then(|handler| handler.get("command")) {
            Some(known) if known.to_serde_value().is_some_and(|known| known == *command) => {}
            Some(known) => known.set_value(command.into()),
            None => {
                let handler = Input::Object(vec![
                    ("type".into(), "command".into()),
                    ("command".into(), command.into()),
                    ("timeout".into(), timeout.into()),
                ]);
                groups.append(Input::Object(vec![("hooks".into(), Input::Array(vec![handler]))]));
            }
        }
    }
    Ok(settings.text())
}

/// Removes our hooks from settings, and with them any group or event that holds nothing else.
pub(crate) fn without_hooks(text: &str, ours: &HookCommand) -> Edited<String> {
    let settings = Settings::parse(text)?;
    if our_handlers(&settings.value(), ours).is_empty() {
        return Ok(text.to_owned());
    }
    for event in settings.root.object_value("hooks").iter().flat_map(CstObject::properties) {
        let Some(groups) = event.array_value() else { continue };
        for group in groups.elements() {
            let own = our_nodes(&group, ours);
            if own.is_empty() || own.len() < handler_nodes(&group).len() {
                own.into_iter().for_each(CstObject::remove);
            } else if groups.elements().len() > 1 {
                group.remove();
            } else {
                event.clone().remove();
            }
        }
    }
    settings.remove_if_empty("hooks");
    Ok(settings.text())
}

/// The editable handlers of one group.
fn handler_nodes(group: &CstNode) -> Vec<CstNode> {
    let handlers = group.as_object().and_then(|group| group.array_value("hooks"));
    handlers.map(|handlers| handlers.elements()).unwrap_or_default()
}

/// The editable handlers of one group that start `driftgate hook`.
fn our_nodes(group: &CstNode, ours: &HookCommand) -> Vec<CstObject> {
    let is_ours = |handler: &CstObject| {
        let handler = handler.to_serde_value().unwrap_or_default();
        handler["command"].as_str().is_some_and(|line| ours.recognises(line))
    };
    handler_nodes(group).iter().filter_map(CstNode::as_object).filter(is_ours).collect()
}
