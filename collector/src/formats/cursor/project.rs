//! Finds the folder that a Cursor session ran in. The session's file is stored under a slug of that folder, such as
//! `work-my-app` for `/work/my.app`.

use std::path::Path;

use driftgate_model::path;
use serde_json::Value;

use crate::json::Raw;

const MAX_PATH_BYTES: usize = 1024;

/// The session's folder, if a path among a call's arguments is inside a folder that matches the slug.
pub(super) fn among(arguments: Raw<'_>, file: &Path) -> Option<String> {
    let transcripts = file.ancestors().find(|folder| folder.ends_with("agent-transcripts"))?;
    let name = transcripts.parent()?.file_name()?.to_str()?;
    let arguments: Value = crate::json::embedded(arguments.get())?;
    let texts = arguments.as_object()?.values().filter_map(Value::as_str);
    texts.filter(|text| text.len() <= MAX_PATH_BYTES).find_map(|path| {
        let ends = path.match_indices(['/', '\\']).map(|(at, _)| at).chain([path.len()]);
        let mut folders = ends.map(|end| &path[..end]);
        folders
            .find(|folder| is_absolute(folder) && slug(folder).eq_ignore_ascii_case(name))
            .map(str::to_owned)
    })
}

fn slug(folder: &str) -> String {
    let words = folder.split(|it: char| !it.is_ascii_alphanumeric());
    Vec::from_iter(words.filter(|word| !word.is_empty())).join("-")
}

fn is_absolute(folder: &str) -> bool {
    path::is_absolute(&path::resolve(folder, None))
}
