//! Tells the changed files that a program wrote, which are not worth a review.

use super::ChangedFile;
use super::patch::Sign;

/// A file's part of a diff is left out if it is larger than this.
const MAX_BYTES: usize = 1 << 20;
/// Below this size, a file is reviewed whatever its new lines say of it. Else a change could hide itself.
const MIN_BYTES_TO_TRUST: usize = 100_000;
const LOCK_FILES: &str = "Cargo.lock package-lock.json npm-shrinkwrap.json pnpm-lock.yaml yarn.lock \
    bun.lock go.sum go.work.sum poetry.lock uv.lock Pipfile.lock Gemfile.lock composer.lock flake.lock";

/// Why the file is left out, if it is.
pub(super) fn reason(file: &ChangedFile) -> Option<&'static str> {
    let name = file.path.rsplit('/').next().unwrap_or_default();
    let is_large = file.patch.len() > MIN_BYTES_TO_TRUST;
    let header = file.rows.iter().take(10).filter(|row| is_large || row.sign == Sign::Kept);
    let has_marker = header.map(|row| row.text.to_lowercase()).any(|line| {
        line.trim_start_matches(['/', '*', '#', ' ']).starts_with("@generated")
            || (line.contains("generated") && line.contains("do not edit"))
    });
    if LOCK_FILES.split_whitespace().any(|lock| lock == name) {
        Some("it is a lock file")
    } else if has_marker || (is_large && file.patch.len() / file.rows.len().max(1) > 500) {
        Some("it is generated")
    } else {
        (file.patch.len() > MAX_BYTES).then_some("its diff is over 1 MiB")
    }
}
