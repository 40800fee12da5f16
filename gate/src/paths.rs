//! Matches paths against patterns in the style of `.gitignore`, ignoring case.
//!
//! A bare name matches at any depth, and a folder matches everything in it.

use globset::{Glob, GlobBuilder, GlobSet, GlobSetBuilder};

/// A compiled list of path patterns.
pub struct Patterns<'a> {
    written: &'a [String],
    /// Two globs for each pattern: one matches the path itself, and the other everything below it.
    globs: GlobSet,
}

impl<'a> Patterns<'a> {
    /// Compiles the patterns. The error names the first that is invalid.
    pub fn new(written: &'a [String]) -> Result<Self, String> {
        let mut globs = GlobSetBuilder::new();
        for pattern in written {
            for glob in globs_of(pattern)? {
                globs.add(glob);
            }
        }
        Ok(Self { written, globs: globs.build().map_err(|error| error.to_string())? })
    }

    /// The first pattern that a path fits.
    pub fn find(&self, path: &str) -> Option<&'a str> {
        self.globs.matches(path).first().map(|at| self.written[at / 2].as_str())
    }
}

/// Reports the first invalid pattern. It is much quicker than [`Patterns::new`].
pub fn check(written: &[String]) -> Result<(), String> {
    written.iter().try_for_each(|pattern| globs_of(pattern).map(drop))
}

fn globs_of(pattern: &str) -> Result<[Glob; 2], String> {
    if pattern.starts_with('!') {
        return Err(format!("`{pattern}`: a pattern cannot make an exception"));
    }
    let bare = pattern.trim_start_matches("./").trim_end_matches('/');
    let whole = bare.strip_prefix('/').map_or(format!("**/{bare}"), str::to_owned);
    let glob = |glob: &str| {
        let glob = GlobBuilder::new(glob).case_insensitive(true).literal_separator(true).build();
        glob.map_err(|error| format!("`{pattern}`: {}", error.kind()))
    };
    Ok([glob(&format!("{whole}/**"))?, glob(&whole)?])
}
