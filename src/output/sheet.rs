//! Writes a verdict with its reasons and tables for a terminal, as Markdown, as GitHub annotations or as
//! JUnit.

use std::io::Write;

use anyhow::Result;
use driftgate_model::finding::Verdict;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::style::{BAD, CAUTION, FAINT, GOOD, STRONG, paint};
use super::table::Table;
use super::text;
use super::verdict::VerdictFormat;

#[derive(Debug)]
pub struct Sheet {
    pub title: String,
    pub verdict: (Mark, String),
    pub notes: Vec<(Mark, String)>,
    pub grids: Vec<Grid>,
    /// JUnit's test cases.
    pub cases: Vec<Case>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    Failed,
    Undecided,
    Warning,
    Passed,
    Plain,
}

/// A heading that starts with `>` is that of a column of numbers.
#[derive(Debug)]
pub struct Grid {
    pub headings: Vec<&'static str>,
    pub rows: Vec<Vec<String>>,
}

#[derive(Debug)]
pub struct Case {
    pub group: String,
    pub name: String,
    pub mark: Mark,
    pub message: String,
}

impl Mark {
    fn label(self) -> &'static str {
        match self {
            Self::Failed => "Failed: ",
            Self::Undecided => "Undecided: ",
            Self::Warning => "Warning: ",
            Self::Passed | Self::Plain => "",
        }
    }

    /// The workflow command that makes an annotation of this weight.
    pub fn github_level(self) -> &'static str {
        match self {
            Self::Failed => "error",
            Self::Undecided | Self::Warning => "warning",
            Self::Passed | Self::Plain => "notice",
        }
    }

    pub fn paint(self, text: &str) -> String {
        let style = match self {
            Self::Failed => BAD,
            Self::Undecided | Self::Warning => CAUTION,
            Self::Passed => GOOD,
            Self::Plain => FAINT,
        };
        paint(style, text)
    }
}

impl From<Verdict> for Mark {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Degraded => Self::Failed,
            Verdict::Undecided => Self::Undecided,
            Verdict::Pass => Self::Passed,
        }
    }
}

impl Sheet {
    fn grids(&self) -> impl Iterator<Item = &Grid> {
        self.grids.iter().filter(|grid| !grid.rows.is_empty())
    }

    /// JSON and CSV hold more than a sheet does, so each command writes those itself.
    pub fn write(&self, format: VerdictFormat, out: &mut dyn Write) -> Result<()> {
        match format {
            VerdictFormat::Junit => self.write_junit(out),
            VerdictFormat::Markdown => self.write_markdown(out),
            VerdictFormat::Github => self.write_github(out),
            VerdictFormat::Table | VerdictFormat::Json | VerdictFormat::Csv => self.write_text(out),
        }
    }

    fn write_text(&self, out: &mut dyn Write) -> Result<()> {
        writeln!(out, "{}\n", paint(STRONG, text::clean(&self.title)))?;
        for grid in self.grids() {
            let mut table = Table::new(grid.headings.iter().map(|heading| heading.to_uppercase()));
            grid.rows.iter().for_each(|row| table.row(row.iter().map(|cell| text::clean(cell))));
            table.write(out, 2)?;
            writeln!(out)?;
        }
        for (mark, note) in &self.notes {
            writeln!(
                out,
                "{}{}",
                mark.paint(mark.label()),
                text::wrap(&text::clean(note)).replace('\n', "\n  ")
            )?;
        }
        Ok(writeln!(out, "Verdict: {}", self.verdict.0.paint(&self.verdict.1.to_uppercase()))?)
    }

    fn write_markdown(&self, out: &mut dyn Write) -> Result<()> {
        writeln!(out, "### {}: {}\n", markdown(&self.title), self.verdict.1)?;
        for (mark, note) in &self.notes {
            let label = Some(mark.label().trim_end())
                .filter(|label| !label.is_empty())
                .map(|label| format!("**{label}** "));
            writeln!(out, "- {}{}", label.unwrap_or_default(), markdown(note))?;
        }
        for grid in self.grids() {
            let headings = grid
                .headings
                .iter()
                .map(|heading| heading.trim_start_matches('>').to_owned())
                .collect();
            let rules = grid
                .headings
                .iter()
                .map(|heading| if heading.starts_with('>') { "--:" } else { "---" }.to_owned())
                .collect();
            let rows = grid
                .rows
                .iter()
                .map(|row| row.iter().map(|cell| markdown(cell)).collect::<Vec<_>>());
            writeln!(out)?;
            [headings, rules]
                .into_iter()
                .chain(rows)
                .try_for_each(|row| writeln!(out, "| {} |", row.join(" | ")))?;
        }
        Ok(())
    }

    fn write_github(&self, out: &mut dyn Write) -> Result<()> {
        let verdict = (self.verdict.0, format!("{}: {}", self.title, self.verdict.1));
        for (mark, note) in self.notes.iter().chain([&verdict]) {
            let level = mark.github_level();
            writeln!(out, "::{level} title=driftgate::{}", github(note))?;
        }
        Ok(())
    }

    /// What is undecided is skipped, and a warning passes.
    fn write_junit(&self, out: &mut dyn Write) -> Result<()> {
        let xml = |text: &str| text::clean(text).replace(['\u{fffe}', '\u{ffff}'], " ");
        let mut suite = TestSuite::new(xml(&self.title));
        let remarks = self.notes.iter().filter(|(mark, _)| *mark == Mark::Plain);
        let remarks: Vec<String> = remarks.map(|(_, note)| xml(note)).collect();
        if !remarks.is_empty() {
            suite.set_system_out(remarks.join("\n"));
        }
        for Case { group, name, mark, message } in &self.cases {
            let mut status = match mark {
                Mark::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
                Mark::Undecided => TestCaseStatus::skipped(),
                Mark::Warning | Mark::Passed | Mark::Plain => TestCaseStatus::success(),
            };
            status.set_message(xml(message)).set_description(xml(message));
            let mut case = TestCase::new(xml(name), status);
            case.set_classname(xml(group));
            if *mark == Mark::Warning {
                case.set_system_out(xml(message));
            }
            suite.add_test_case(case);
        }
        Ok(Report::new("driftgate").add_test_suite(suite).serialize(out)?)
    }
}

/// Text for a workflow command of GitHub. With no line break in it, it can start no command of its own.
pub fn github(text: &str) -> String {
    text::clean(text).replace('%', "%25")
}

/// Keeps text from being markup, a link, an emoji's name or a mention.
pub fn markdown(text: &str) -> String {
    let letters: Vec<char> = text::clean(text).chars().collect();
    let escape = |(at, letter): (usize, &char)| {
        let is_joined = letters.get(at + 1).is_some_and(|next| !next.is_whitespace());
        let is_markup = match letter {
            '<' => return "&lt;".to_owned(),
            '>' => return "&gt;".to_owned(),
            '&' => return "&amp;".to_owned(),
            '@' => return "@\u{200b}".to_owned(),
            ':' => is_joined,
            '.' => letters[..at].ends_with(&['w'; 3]),
            '-' | '+' => at == 0,
            _ => r"\`*_[]|~#$".contains(*letter),
        };
        format!("{}{letter}", if is_markup { "\\" } else { "" })
    };
    letters.iter().enumerate().map(escape).collect()
}
