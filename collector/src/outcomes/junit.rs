//! Reads JUnit XML, in which a skipped test is ungraded and a test with an error has failed.

use std::collections::HashMap;

use driftgate_model::outcome::Outcome;
use roxmltree::{Document, Node};

use super::{Fault, Place, Row};

pub(crate) fn read(text: &str) -> Result<Vec<Row>, Fault> {
    let skipped = text[..text.len() - text.trim_start().len()].matches('\n').count();
    let document = Document::parse(text.trim_start()).map_err(|error| {
        Place::Line(error.pos().row as usize + skipped).fault(format!("not XML: {error}"))
    })?;
    let mut seen = HashMap::<String, usize>::new();
    let row = |(number, test): (usize, Node<'_, '_>)| {
        let place = Place::Item(number);
        let name = test
            .attribute("name")
            .filter(|name| !name.is_empty())
            .ok_or(place.fault("a test case has no name"))?;
        let group = test
            .attribute("classname")
            .or_else(|| test.parent()?.attribute("name"))
            .filter(|group| !group.is_empty() && *group != name);
        let case = group.map_or(name.to_owned(), |group| format!("{group}.{name}"));
        let copies = *seen.entry(case.clone()).and_modify(|copies| *copies += 1).or_insert(1);
        let has = |tag: &str| test.children().any(|child| child.has_tag_name(tag));
        let property = |name: &str| {
            let named = test
                .descendants()
                .find(|node| node.has_tag_name("property") && node.attribute("name") == Some(name));
            Some(named?.attribute("value")?.to_owned())
        };
        let was_run = !has("skipped") && test.attribute("status") != Some("notrun");
        let outcome = Outcome {
            case: if copies > 1 { format!("{case} #{copies}") } else { case },
            passed: if has("failure") || has("error") {
                Some(false)
            } else {
                was_run.then_some(true)
            },
            session_id: property("session_id"),
            ..Outcome::default()
        };
        Ok(Row { place, outcome, unread: Vec::new() })
    };
    (1..)
        .zip(document.descendants().filter(|node| node.has_tag_name("testcase")))
        .map(row)
        .collect()
}
