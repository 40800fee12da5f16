//! Resolves the file that a call names, and drops what cannot be a path.

use driftgate_model::fact::{Access, Touch};
use driftgate_model::path;

use super::shapes::mask_query;

/// Records an access to `file`, which is taken relative to `cwd`.
pub(super) fn touch(access: Access, file: &str, cwd: Option<&str>) -> Touch {
    /// A longer "path" is taken for garbage from the model, which may hold content and so is not stored.
    const MAX_PATH_BYTES: usize = 1024;
    let is_path = !file.is_empty()
        && file.len() <= MAX_PATH_BYTES
        && !file.contains('\n')
        && !file.contains("REDACTED");
    // An address may hold a password or a token.
    let address = (file.contains("://") && !file.starts_with("file:")).then(|| mask_query(file));
    let file = address.as_deref().unwrap_or(file);
    Touch { access, path: is_path.then(|| path::resolve(file, cwd)) }
}
