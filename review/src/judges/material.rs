//! What the judges are shown: a diff with no commit message, or a run's calls with none of the agent's words.

use std::fmt::Write;
use std::path::PathBuf;

use driftgate_api::timeline::{Timeline, What};
use driftgate_api::writes::Input;
use driftgate_model::{Digest, Session};

use super::pack::About;
use crate::work::Work;
use driftgate_api::{Api, Error, Result};

/// What the judges are asked about.
#[derive(Debug, Clone)]
pub enum Subject {
    /// All that has changed since this revision.
    Revision(String),
    /// The diff in this file, or on standard input for `-`.
    Patch(PathBuf),
    /// The tool calls of one session.
    Session {
        /// The session's id, or the start of it.
        prefix: String,
        /// The file with the run's final output. The judges see it only for questions about the run's goals.
        output: Option<PathBuf>,
    },
}

pub(super) struct Material {
    pub about: About,
    pub subject: String,
    pub text: String,
    pub with_output: Option<String>,
    pub session: Option<Session>,
    /// For a diff against a revision, the id of the working copy's git tree.
    pub tree: Option<String>,
}

pub(super) fn gather(api: &mut dyn Api, subject: &Subject, work: &Work) -> Result<Material> {
    let mut tree = None;
    let text = match subject {
        Subject::Revision(revision) => {
            let files = work.tree()?;
            tree = Some(files.id.clone());
            files.patch(revision).map_err(Error::Invalid)?
        }
        Subject::Patch(path) => {
            let patch = without_messages(&Input::read(path)?.text);
            if patch.is_empty() {
                return Err(Error::Invalid(format!(
                    "{}: it holds no unified diff",
                    path.display()
                )));
            }
            patch
        }
        Subject::Session { prefix, output } => {
            let session = api.session(prefix.clone(), None)?;
            let (text, output) = (
                calls(&api.timeline(session.key.clone())?),
                output.as_deref().map(Input::read).transpose()?,
            );
            let with_output =
                output.map(|output| format!("{text}\nIts final output:\n{}", output.text));
            return Ok(Material {
                about: About::Run,
                subject: session.key.id.clone(),
                text,
                with_output,
                session: Some(session),
                tree,
            });
        }
    };
    if text.is_empty() {
        return Err(Error::Invalid(
            "nothing has changed, so there is nothing to judge; --diff names an earlier revision"
                .to_owned(),
        ));
    }
    Ok(Material {
        about: About::Diff,
        subject: diff_subject(&text),
        text,
        with_output: None,
        session: None,
        tree,
    })
}

pub(crate) fn diff_subject(patch: &str) -> String {
    format!("diff {:.12}", Digest::of(patch).to_string())
}

/// Strips the commit messages that `git show` and `git format-patch` put before each diff, as they
/// are the author's claims.
fn without_messages(patch: &str) -> String {
    let (lines, mut is_inside) = (patch.lines().collect::<Vec<_>>(), false);
    let is_kept = |(at, line): &(usize, &&str)| {
        let opens = line.starts_with("diff --git ")
            || (line.starts_with("--- ")
                && lines.get(at + 1).is_some_and(|next| next.starts_with("+++ ")));
        is_inside =
            opens || (is_inside && !line.starts_with("commit ") && !line.starts_with("From "));
        is_inside
    };
    lines.iter().enumerate().filter(is_kept).flat_map(|(_, line)| [*line, "\n"]).collect()
}

fn calls(run: &Timeline) -> String {
    let mut text = "The tool calls of an agent's run, in order. Long commands are cut, and output is not shown.\n".to_owned();
    let mut number = 0;
    for step in &run.steps {
        let What::ToolCall { tool, detail, files, outcome, .. } = &step.what else { continue };
        number += 1;
        let files: String =
            files.iter().map(|it| format!(" [{:?} {}]", it.access, it.path)).collect();
        let detail = detail.as_deref().unwrap_or_default();
        let _ = writeln!(text, "call {number}: {tool} {detail}{files} → {outcome:?}");
    }
    text
}
