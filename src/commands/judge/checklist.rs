//! Prints the minted questions, as a checklist for a person or another agent.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Result;
use driftgate_review::judges::Checklist;
use driftgate_review::questions::{Question, QuestionSet, Tally};

use super::Format;
use super::located::{self, Located};
use crate::output::sheet::{Case, Mark, Sheet, markdown};
use crate::output::style::{FAINT, STRONG, paint};
use crate::output::verdict::VerdictFormat;
use crate::output::{self, text};

/// For each reason, this many files are named. The JSON has them all.
const MAX_NAMED: usize = 8;

pub fn write(checklist: &Checklist, format: Format, out: &mut dyn Write) -> Result<()> {
    let Checklist { subject, minted } = checklist;
    let title = format!("{} on {subject}", text::count(minted.questions.len(), "question"));
    let on_lines = Vec::from_iter(minted.questions.iter().map(|it| Located {
        id: &it.id,
        rule: it.family.to_string(),
        mark: Mark::Plain,
        place: Some(&it.place),
        quote: None,
        message: it.question.clone(),
        others: &it.others,
    }));
    let Format::Verdict(format) = format else { return located::write_sarif(&on_lines, &[], out) };
    match format {
        VerdictFormat::Json => output::json(out, checklist),
        VerdictFormat::Csv => output::csv_of(
            out,
            ["id", "family", "rule", "file", "line", "question"],
            &minted.questions,
        ),
        VerdictFormat::Github => located::write_github(&on_lines, out),
        VerdictFormat::Junit => {
            let case = |it: &Question| Case {
                group: it.family.to_string(),
                name: it.place.to_string(),
                mark: Mark::Undecided,
                message: it.question.clone(),
            };
            let (verdict, cases) =
                ((Mark::Plain, String::new()), minted.questions.iter().map(case).collect());
            Sheet { title, verdict, notes: Vec::new(), grids: Vec::new(), cases }.write(format, out)
        }
        VerdictFormat::Markdown => {
            writeln!(out, "### {title}\n")?;
            for Question { place, family, question, .. } in &minted.questions {
                writeln!(
                    out,
                    "- [ ] **{}** ({family}) {}",
                    markdown(&place.to_string()),
                    markdown(question)
                )?;
            }
            notes(minted).iter().try_for_each(|note| Ok(writeln!(out, "\n{}", markdown(note))?))
        }
        VerdictFormat::Table => {
            writeln!(out, "{}\n", paint(STRONG, title))?;
            for Question { place, family, question, .. } in &minted.questions {
                writeln!(
                    out,
                    "[ ] {} {}",
                    paint(STRONG, text::clean(&place.to_string())),
                    paint(FAINT, family)
                )?;
                writeln!(
                    out,
                    "    {}\n",
                    text::wrap(&text::clean(question)).replace('\n', "\n    ")
                )?;
            }
            notes(minted)
                .iter()
                .try_for_each(|note| Ok(writeln!(out, "{}", text::wrap(&text::clean(note)))?))
        }
    }
}

/// Says whose sessions were used, and what was dropped or not analysed.
pub fn notes(minted: &QuestionSet) -> Vec<String> {
    let mut notes = Vec::new();
    if !minted.builders.is_empty() {
        notes.push(format!(
            "The change is taken to be the work of {}.",
            text::list(minted.builders.iter().map(String::as_str), MAX_NAMED)
        ));
    }
    let sum = |count: fn(&Tally) -> usize| minted.families.values().map(count).sum::<usize>();
    let dropped = [
        (sum(|it| it.over_budget), "over a family's budget"),
        (sum(|it| it.no_other_end), "with no other end"),
        (sum(|it| it.near_another), "near another question"),
    ];
    notes.extend(counts(&dropped).map(|counts| format!("Questions dropped: {counts}.")));
    let mut by_reason: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for it in &minted.unanalysed {
        by_reason.entry(&it.reason).or_default().push(it.file.clone());
    }
    notes.extend(by_reason.iter().map(|(reason, files)| {
        format!(
            "Not analysed, as {reason}: {}",
            text::list(files.iter().map(String::as_str), MAX_NAMED)
        )
    }));
    if minted.unsearched_files > 0 {
        notes.push(format!(
            "The search for uses left out {} with a changed name.",
            text::count(minted.unsearched_files, "file")
        ));
    }
    notes
}

/// Lists the counts that are not zero, as in `2 inline, 1 demoted`. `None` if all are.
pub fn counts(all: &[(usize, &str)]) -> Option<String> {
    let named = all.iter().filter(|it| it.0 > 0).map(|(count, what)| format!("{count} {what}"));
    named.reduce(|list, next| format!("{list}, {next}"))
}
