//! The `[projects]` table, which gives projects other names.

use std::collections::BTreeMap;

use driftgate_model::Digest;
use schemars::JsonSchema;
use serde::Deserialize;
use wildmatch::WildMatch;

/// New names by old ones, which may hold `*`. No new name is itself renamed.
#[derive(Debug, Default, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "BTreeMap<String, String>")]
pub struct Aliases(BTreeMap<String, String>);

impl Aliases {
    /// The project's new name, if it has one. The exact name wins, and then the longest pattern.
    pub fn of(&self, project: &str) -> Option<&String> {
        let fits = |old: &str| old.contains('*') && WildMatch::new(old).matches(project);
        let by_pattern =
            || self.0.iter().filter(|(old, _)| fits(old)).max_by_key(|(old, _)| old.len());
        self.0.get(project).or_else(|| by_pattern().map(|(_, new)| new))
    }

    /// Adds the aliases to the digest that is the analysis version.
    pub fn added_to(&self, digest: Digest) -> Digest {
        self.0.iter().fold(digest, |digest, (old, new)| digest.and(old).and(new))
    }
}

impl TryFrom<BTreeMap<String, String>> for Aliases {
    type Error = String;

    fn try_from(table: BTreeMap<String, String>) -> Result<Self, String> {
        let aliases = Self(table);
        for (old, new) in &aliases.0 {
            if new.trim().is_empty() {
                return Err(format!("the project `{old}` needs a name to go to"));
            }
            if let Some(last) = aliases.of(new).filter(|last| *last != new) {
                return Err(format!(
                    "the project `{old}` goes to `{new}`, which goes to `{last}`; give both one name"
                ));
            }
        }
        Ok(aliases)
    }
}
