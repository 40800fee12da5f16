//! What the judges are shown: a diff with no commit message, or a run's calls with none of the agent's words.

use std::fmt::Write;
use std::path::PathBuf;

use driftgate_api::timeline::{Timeline, What};
use driftgate_api::writes::Input;
use driftgate_api::{Api, Error, Result};
use driftgate_config::Config;
use driftgate_model::{Digest, Session, text};

use crate::change::{Change, Repository};
use crate::work::Work;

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

#[derive(Default)]
pub(super) struct Material {
    pub subject: String,
    pub text: String,
    pub with_output: Option<String>,
    /// `None` for a diff.
    pub session: Option<Session>,
    /// For a diff, the files around it, if it is to be reviewed and is in a repository.
    pub repository: Option<Repository>,
    /// For a diff against a revision, the id of the working copy's git tree.
    pub tree: Option<String>,
}

/// `is_for_review` asks for the repository too, which a pack has no use for.
pub(super) fn gather(
    api: &mut dyn Api,
    subject: &Subject,
    work: &Work,
    is_for_review: bool,
) -> Result<Material> {
    let of_diff =
        |text: String| Material { subject: diff_subject(&text), text, ..Material::default() };
    match subject {
        Subject::Revision(revision) => {
            let tree = work.tree()?;
            let patch = tree.patch(revision).map_err(Error::Invalid)?;
            if patch.is_empty() {
                let message = "nothing has changed, so there is nothing to judge; --diff names an earlier revision";
                return Err(Error::Invalid(message.to_owned()));
            }
            let id = Some(tree.id.clone());
            Ok(Material {
                tree: id,
                repository: is_for_review.then(|| Repository::new(tree, revision)).transpose()?,
                ..of_diff(patch)
            })
        }
        Subject::Patch(path) => {
            let patch = without_messages(&Input::read(path)?.text);
            if patch.lines().count() < 2 {
                return Err(Error::Invalid(format!(
                    "{}: it holds no unified diff",
                    path.display()
                )));
            }
            let repository = is_for_review.then(|| work.tree().ok()).flatten();
            let repository = repository.map(|tree| Repository::new(tree, "HEAD")).transpose()?;
            Ok(Material { repository, ..of_diff(patch) })
        }
        Subject::Session { prefix, output } => {
            let session = api.session(prefix.clone(), None)?;
            let text = calls(&api.timeline(session.key.clone())?);
            let output = output.as_deref().map(Input::read).transpose()?;
            Ok(Material {
                subject: session.key.id.clone(),
                with_output: output
                    .map(|output| format!("{text}\nIts final output:\n{}", output.text)),
                text,
                session: Some(session),
                ..Material::default()
            })
        }
    }
}

pub(crate) fn diff_subject(patch: &str) -> String {
    format!("diff {:.12}", Digest::of(patch).to_string())
}

/// A diff in parts that every judge takes. If it is not whole, its binary and generated files are only named.
pub(super) fn parts(diff: &str, config: &Config) -> Result<Vec<String>> {
    let max_bytes = config.judges.iter().map(|judge| judge.max_bytes).min().unwrap_or(usize::MAX);
    if diff.len() <= max_bytes {
        return Ok(vec![diff.to_owned()]);
    }
    let change = Change::read(diff, None)?;
    let left_out = change.unanalysed.iter().filter(|it| change.file(&it.file).is_none());
    let names = String::from_iter(
        left_out.map(|it| format!("{} is left out, as {}.\n", it.file, it.reason)),
    );
    names.lines().for_each(|name| tracing::warn!("{}", text::clean(name)));
    let files = change.files.iter().map(|file| (&*file.path, &*file.patch));
    let (mut parts, mut part) = (Vec::new(), String::new());
    for (path, text) in files.chain([("The list of files", &*names)]) {
        if part.len() + text.len() > max_bytes && !part.is_empty() {
            parts.push(std::mem::take(&mut part));
        }
        for line in text.split_inclusive('\n') {
            if part.len() + line.len() > max_bytes && !part.is_empty() {
                parts.push(std::mem::replace(&mut part, format!("{path} goes on:\n")));
            }
            part.push_str(line);
        }
    }
    parts.push(part);
    Ok(parts)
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

pub(super) fn calls(run: &Timeline) -> String {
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
