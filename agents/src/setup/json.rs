//! Edits an agent's JSON settings in place, keeping their order, layout and comments.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue as Input, CstNode, CstObject, CstRootNode};
use serde_json::Value;

use crate::HookCommand;
use crate::hooks::Hook;
use crate::telemetry::Block;

pub(crate) struct Settings {
    bom: &'static str,
    document: CstRootNode,
    root: CstObject,
}

fn object<const N: usize>(entries: [(&str, Input); N]) -> Input {
    Input::Object(entries.map(|(key, value)| (key.to_owned(), value)).into())
}

impl Settings {
    pub fn parse(text: &str) -> Result<Self, String> {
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

    /// A hook of ours that is there already keeps its place, on which Codex's trust in the others hangs.
    pub fn add_hooks(&self, hooks: Vec<Hook<'_>>, ours: &HookCommand) -> Result<(), String> {
        let events = self.root.object_value_or_create("hooks").ok_or("`hooks` is not an object")?;
        for Hook { event, command, timeout } in hooks {
            let groups = events
                .array_value_or_create(event)
                .ok_or(format!("`hooks.{event}` is not a list"))?;
            let known = groups.elements().iter().flat_map(|group| handlers(group, ours)).next();
            match known.and_then(|handler| handler.get("command")) {
                Some(known) if known.to_serde_value().is_some_and(|known| known == *command) => {}
                Some(known) => known.set_value(command.into()),
                None => {
                    let handler = object([
                        ("type", "command".into()),
                        ("command", command.into()),
                        ("timeout", timeout.into()),
                    ]);
                    groups.append(object([("hooks", Input::Array(vec![handler]))]));
                }
            }
        }
        Ok(())
    }

    /// Says whether there were any. What they alone were in goes with them.
    pub fn remove_hooks(&self, ours: &HookCommand) -> bool {
        let Some(events) = self.root.object_value("hooks") else { return false };
        let mut found = false;
        for event in events.properties() {
            let Some(groups) = event.array_value() else { continue };
            for group in groups.elements() {
                let own = handlers(&group, ours);
                let all = group
                    .as_object()
                    .and_then(|group| group.array_value("hooks"))
                    .map(|all| all.elements().len());
                found |= !own.is_empty();
                match (!own.is_empty() && all == Some(own.len()), groups.elements().len()) {
                    (true, 1) => event.clone().remove(),
                    (true, _) => group.remove(),
                    (false, _) => own.into_iter().for_each(CstObject::remove),
                }
            }
        }
        if found {
            self.remove_if_empty("hooks");
        }
        found
    }

    pub fn has_telemetry(&self, block: &Block) -> bool {
        self.value()[block.section]
            .as_object()
            .is_some_and(|section| section.keys().any(|key| (block.concerns)(key)))
    }

    pub fn add_telemetry(&self, block: &Block) -> Result<(), String> {
        let section = self
            .root
            .object_value_or_create(block.section)
            .ok_or(format!("`{}` is not an object", block.section))?;
        for (key, value) in &block.entries {
            section.append(key, value.as_str().map_or(Input::Bool(value == true), Input::from));
        }
        Ok(())
    }

    /// The command line of one of our hooks.
    pub fn own_line(&self, ours: &HookCommand) -> Option<String> {
        let value = self.value();
        let groups = value["hooks"].as_object()?.values().filter_map(Value::as_array).flatten();
        let handlers = groups.filter_map(|group| group["hooks"].as_array()).flatten();
        handlers
            .filter_map(|handler| handler["command"].as_str())
            .find(|line| ours.recognises(line))
            .map(str::to_owned)
    }

    /// Unless the user has since pointed it elsewhere. A value that they have changed stays.
    pub fn remove_telemetry(&self, block: &Block) {
        let found = &self.value()[block.section];
        let is_ours = block
            .entries
            .iter()
            .any(|(key, value)| *key == block.endpoint_key && found[key] == *value);
        if let Some(section) = self.root.object_value(block.section).filter(|_| is_ours) {
            block
                .entries
                .iter()
                .filter(|(key, value)| found[key] == *value)
                .filter_map(|(key, _)| section.get(key))
                .for_each(|entry| entry.remove());
            self.remove_if_empty(block.section);
        }
    }

    fn remove_if_empty(&self, key: &str) {
        let entry = self.root.get(key).filter(|entry| {
            entry.object_value().is_some_and(|object| object.properties().is_empty())
        });
        entry.into_iter().for_each(|entry| entry.remove());
    }
}

/// Our handlers in one group of hooks.
fn handlers(group: &CstNode, ours: &HookCommand) -> Vec<CstObject> {
    let all = group
        .as_object()
        .and_then(|group| group.array_value("hooks"))
        .map(|all| all.elements())
        .unwrap_or_default();
    let is_ours = |handler: &CstObject| {
        handler.to_serde_value().is_some_and(|handler| {
            handler["command"].as_str().is_some_and(|line| ours.recognises(line))
        })
    };
    all.iter().filter_map(CstNode::as_object).filter(is_ours).collect()
}
