//! Mints the questions for a review from the code, the task and the builder's sessions, with no model.
//!
//! A change's files are parsed before and after it, which gives its edited symbols. A search of the
//! repository gives their uses. Each family then drafts questions, and `select` keeps those within the budgets.

mod analysis;
mod builders;
mod code;
mod contract;
mod edits;
mod enforcement;
mod hunks;
mod link;
mod lost;
mod question;
mod scan;
mod search;
mod security;
mod select;
mod source;
mod spec;
mod state;
mod trajectory;

use std::collections::BTreeMap;
use std::path::PathBuf;

use driftgate_api::{Api, Result};
use serde::Serialize;

use self::analysis::Analysis;
use self::builders::Builders;
pub(crate) use self::code::Code;
use self::edits::Edit;
pub(crate) use self::question::NEAR;
pub use self::question::{Call, Family, Place, Question};
pub use self::select::Tally;
use self::source::Source;
use self::spec::Requirements;
pub use crate::change::Unanalysed;
use crate::change::{Change, ChangedFile, Repository};
use crate::syntax::Language;
use crate::work::Work;

/// Raise this with any change to which questions are minted, or to their wording. It is part of a review's rubric.
pub(crate) const VERSION: &str = "1";

/// What questions are minted from, besides the code.
#[derive(Debug, Default, Clone)]
pub struct Evidence {
    /// The file with the task's own words.
    pub spec: Option<PathBuf>,
    /// A security scanner's report, in SARIF.
    pub scan: Option<PathBuf>,
    /// The ids of the sessions that made the change, or their starts. If there are none, they are looked for.
    pub builders: Vec<String>,
}

/// The questions on one change, and what was left out.
#[derive(Debug, Serialize)]
pub struct QuestionSet {
    /// Sorted by place.
    pub questions: Vec<Question>,
    /// How many questions each family asked and dropped.
    pub families: BTreeMap<Family, Tally>,
    /// The changed files that were left out, or not parsed.
    pub unanalysed: Vec<Unanalysed>,
    /// How many files have a changed name or value and were not parsed, as there were too many.
    pub unsearched_files: usize,
    /// The ids of the sessions that are taken to have made the change.
    pub builders: Vec<String>,
}

/// Returns the questions, and the code that they were minted from.
pub(crate) fn mint(
    api: &mut dyn Api,
    change: &Change,
    repository: Option<&Repository>,
    evidence: &Evidence,
    work: &Work,
) -> Result<(QuestionSet, Code)> {
    let requirements = evidence
        .spec
        .as_deref()
        .map(|it| Requirements::read(it, change, repository))
        .transpose()?;
    let flags = evidence.scan.as_deref().map(scan::read).transpose()?.unwrap_or_default();
    let builders = match Builders::find(api, &evidence.builders, work, change, repository) {
        // The other families need no store, and nobody has asked for these sessions by name.
        Err(cause) if evidence.builders.is_empty() && work.task.is_none() => {
            tracing::warn!(
                "no question comes from the builder's sessions, as they cannot be read: {cause}"
            );
            Builders::default()
        }
        found => found?,
    };

    let whole = Vec::from_iter(change.files.iter().filter(|file| file.is_whole));
    let old = Vec::from_iter(whole.iter().map(|file| {
        Source::parse(
            file.old_path
                .as_ref()
                .map(|old| if Language::of(old).is_some() { old } else { &file.path })?,
            &file.old_text(),
        )
    }));
    let mut code = Code::default();
    let new = whole
        .iter()
        .filter(|it| !it.is_deleted)
        .filter_map(|it| Source::parse(&it.path, &it.text()));
    new.for_each(|source| code.add_changed(source));
    let mut unsearched_files = 0;
    if let Some(repository) = repository {
        let wanted = analysis::wanted(change, &code, &edits_of(&whole, &old, &code));
        let picked = search::pick(repository, change, &wanted)?;
        unsearched_files = picked.left_out;
        code.add_unchanged(picked);
    }

    let analysis = Analysis::new(change, &code, edits_of(&whole, &old, &code));
    let drafts = [
        requirements.map(|requirements| requirements.mint(change)).unwrap_or_default(),
        trajectory::mint(&analysis, &builders),
        contract::mint(&analysis),
        enforcement::mint(&analysis),
        state::mint(&analysis),
        security::mint(&analysis, &flags),
        hunks::mint(&analysis),
    ];
    let (questions, families) =
        select::select(drafts.into_iter().flatten().collect(), change, &code);
    let mut unanalysed = change.unanalysed.clone();
    unanalysed.extend(change.files.iter().filter_map(|file| why_unparsed(file, &code)));
    let repeated = change.files.chunk_by(|a, b| a.path == b.path).filter(|same| same.len() > 1);
    unanalysed.extend(repeated.map(|same| Unanalysed {
        file: same[0].path.clone(),
        reason: "several commits of the patch change it, and only one is parsed".to_owned(),
    }));
    unanalysed.sort();
    unanalysed.dedup();
    let builders = builders.sessions;
    Ok((QuestionSet { questions, families, unanalysed, unsearched_files, builders }, code))
}

fn edits_of<'a>(
    files: &[&'a ChangedFile],
    old: &'a [Option<Source>],
    code: &'a Code,
) -> Vec<Edit<'a>> {
    let pairs = files.iter().zip(old);
    pairs
        .flat_map(|(file, old)| edits::of(file, old.as_ref(), code.sources.get(&file.path)))
        .collect()
}

fn why_unparsed(file: &ChangedFile, code: &Code) -> Option<Unanalysed> {
    file.changed().next().filter(|_| !file.is_deleted)?;
    let reason = match code.sources.get(&file.path) {
        Some(source) => format!("it does not parse from line {}", source.outline.error_line?),
        None if Language::of(&file.path).is_none() => "its language is not parsed".to_owned(),
        None => "only its hunks are known".to_owned(),
    };
    Some(Unanalysed { file: file.path.clone(), reason })
}
