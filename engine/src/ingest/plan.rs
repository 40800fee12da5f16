//! Lists the files that an ingest will read.

use std::collections::HashMap;
use std::path::PathBuf;

use driftgate_api::{Api, Result};
use driftgate_collector::discover::{self, Candidates};
use driftgate_collector::file_offset;
use driftgate_config::Error;
use driftgate_model::SessionKey;
use driftgate_model::batch::FileOffset;

use super::report::{IngestReport, Problem, SkipReason};
use super::request::Inputs;

#[derive(Debug)]
pub(super) struct Job {
    /// The path as the user would write it, for messages.
    pub shown: PathBuf,
    pub origin: Origin,
    pub size: u64,
    /// Whether the user named this file itself, not just its folder. Failing to read it then fails the command.
    pub named: bool,
    /// The path under which the store keeps the file's offset. `None` for standard input or a pipe.
    pub stored_path: Option<String>,
    pub offset: Option<FileOffset>,
    /// The sessions that an earlier release found in it.
    pub former_sessions: Vec<SessionKey>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Origin {
    Stdin,
    Pipe(PathBuf),
    File(PathBuf),
}

/// Lists one job for each file to read. A named path that does not exist fails here, before anything is read.
pub(super) fn jobs(
    inputs: &Inputs,
    api: &mut dyn Api,
    own_files: &[PathBuf],
    machine: &str,
    report: &mut IngestReport,
) -> Result<Vec<Job>> {
    let is_named = matches!(inputs, Inputs::Named(_));
    let candidates = if is_named { Candidates::Every } else { Candidates::Logs };
    let (mut jobs, mut places) = (Vec::<Job>::new(), HashMap::<Origin, usize>::new());
    let mut add = |shown: PathBuf, origin: Origin, size: u64, named: bool| {
        let place = *places.entry(origin.clone()).or_insert(jobs.len());
        match jobs.get_mut(place) {
            Some(job) => job.named |= named,
            None => {
                let stored_path = match &origin {
                    Origin::File(path) => Some(format!("{machine}{}", path.display())),
                    Origin::Stdin | Origin::Pipe(_) => None,
                };
                let (offset, former_sessions) = Default::default();
                jobs.push(Job { shown, origin, size, named, stored_path, offset, former_sessions });
            }
        }
    };
    for root in inputs.paths() {
        if root.as_os_str() == "-" {
            add("standard input".into(), Origin::Stdin, 0, true);
            continue;
        }
        let unreadable = |cause| Error::Unreadable { path: root.clone(), cause };
        let metadata = match root.metadata() {
            Err(error) if !is_named && error.kind() == std::io::ErrorKind::NotFound => continue,
            metadata => metadata.map_err(unreadable)?,
        };
        if !metadata.is_file() && !metadata.is_dir() {
            if is_named {
                add(root.clone(), Origin::Pipe(root.clone()), 0, true);
            }
            continue;
        }
        // The file's offset is stored under this exact path, so any symlink in it is left unresolved.
        if let Inputs::ReadBefore(_) = inputs {
            add(root.clone(), Origin::File(root.clone()), metadata.len(), false);
            continue;
        }
        let real_root = root.canonicalize().map_err(unreadable)?;
        if metadata.is_file() && is_named {
            add(root.clone(), Origin::File(real_root), metadata.len(), true);
            continue;
        }
        for found in discover::files_below(root, candidates) {
            match found {
                Ok((path, size)) => {
                    let real =
                        real_root.iter().chain(path.strip_prefix(root).unwrap_or(&path)).collect();
                    add(path, Origin::File(real), size, false);
                }
                Err((path, cause)) => {
                    let named = is_named && path == *root;
                    report.note(Problem {
                        path,
                        line: None,
                        reason: SkipReason::UnreadableFile,
                        cause: cause.to_string(),
                        named,
                    });
                }
            }
        }
    }

    jobs.retain(|job| !matches!(&job.origin, Origin::File(path) if own_files.contains(path)));
    let paths: Vec<String> = jobs.iter().filter_map(|job| job.stored_path.clone()).collect();
    let files = jobs.iter_mut().filter(|job| job.stored_path.is_some());
    files.zip(api.file_offsets(paths)?).for_each(|(job, mark)| job.offset = mark);
    for job in
        jobs.iter_mut().filter(|job| job.offset.as_ref().is_some_and(file_offset::is_outdated))
    {
        job.former_sessions =
            api.sessions_in(Vec::from_iter(job.stored_path.clone()), Vec::new())?;
    }
    Ok(jobs)
}
