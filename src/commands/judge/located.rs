//! Writes findings and questions on their lines, as annotations for GitHub or as SARIF.

use std::collections::BTreeSet;
use std::io::Write;

use anyhow::Result;
use driftgate_review::questions::Place;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::output::sheet::{Mark, github};
use crate::output::{self, text};

/// The bytes that are escaped in the path of a URI.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// Something to say about one line.
pub struct Located<'a> {
    pub id: &'a str,
    pub rule: String,
    pub mark: Mark,
    /// `None` for a finding on a run.
    pub place: Option<&'a Place>,
    pub quote: Option<&'a str>,
    pub message: String,
    pub others: &'a [Place],
}

pub fn write_github(all: &[Located<'_>], out: &mut dyn Write) -> Result<()> {
    let property = |text: &str| github(text).replace(':', "%3A").replace(',', "%2C");
    for Located { rule, mark, place, message, .. } in all {
        let at = place.map(|it| format!("file={},line={},", property(&it.file), it.line));
        let title = property(&format!("driftgate {rule}"));
        writeln!(
            out,
            "::{} {}title={title}::{}",
            mark.github_level(),
            at.unwrap_or_default(),
            github(message)
        )?;
    }
    Ok(())
}

/// Writes SARIF 2.1.0. `problems` say why the run is not complete, if it is not.
pub fn write_sarif(all: &[Located<'_>], problems: &[&str], out: &mut dyn Write) -> Result<()> {
    let location = |place: &Place, quote: Option<&str>| {
        let mut region = json!({"startLine": place.line});
        if let Some(quote) = quote {
            region["snippet"] = json!({"text": quote});
        }
        let uri = utf8_percent_encode(&place.file, ESCAPED).to_string();
        json!({"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}})
    };
    let result = |it: &Located<'_>| {
        json!({
            "ruleId": it.rule,
            "level": match it.mark {
                Mark::Failed => "error",
                Mark::Undecided | Mark::Warning => "warning",
                Mark::Passed | Mark::Plain => "note",
            },
            // Square brackets would make a link.
            "message": {"text": text::clean(&it.message).replace('[', "\\[").replace(']', "\\]")},
            "locations": Vec::from_iter(it.place.map(|place| location(place, it.quote))),
            "relatedLocations": Vec::from_iter(BTreeSet::from_iter(it.others).iter().map(|place| location(place, None))),
            "properties": {"id": it.id},
        })
    };
    let rules = BTreeSet::from_iter(all.iter().map(|it| &it.rule));
    let notification = |text: &&str| json!({"level": "error", "message": {"text": text}});
    let run = json!({
        "tool": {"driver": {
            "name": "driftgate",
            "version": env!("CARGO_PKG_VERSION"),
            "rules": Value::from_iter(rules.iter().map(|rule| json!({"id": rule}))),
        }},
        "invocations": [{
            "executionSuccessful": problems.is_empty(),
            "toolExecutionNotifications": Value::from_iter(problems.iter().map(notification)),
        }],
        "results": Value::from_iter(all.iter().map(result)),
    });
    let schema = "https://json.schemastore.org/sarif-2.1.0.json";
    output::json(out, &json!({"$schema": schema, "version": "2.1.0", "runs": [run]}))
}
