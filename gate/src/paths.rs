//! Patterns for paths, as in `.gitignore` but in any case: a name at any depth, a folder with all that is in it.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

pub struct Patterns<'a> {
    written: &'a [String],
    /// Two for each pattern: the path itself, and what is below it.
    globs: GlobSet,
}

impl<'a> Patterns<'a> {
    pub fn new(written: &'a [String]) -> Result<Self, String> {
        let mut globs = GlobSetBuilder::new();
        for pattern in written {
            if pattern.starts_with('!') {
                return Err(format!("`{pattern}`: a pattern cannot make an exception"));
            }
            let bare = pattern.trim_start_matches("./").trim_end_matches('/');
            let whole = bare.strip_prefix('/').map_or(format!("**/{bare}"), str::to_owned);
            for glob in [format!("{whole}/**"), whole] {
                let glob =
                    GlobBuilder::new(&glob).case_insensitive(true).literal_separator(true).build();
                globs.add(glob.map_err(|error| format!("`{pattern}`: {}", error.kind()))?);
            }
        }
        Ok(Self { written, globs: globs.build().map_err(|error| error.to_string())? })
    }

    /// The first pattern that a path fits.
    pub fn find(&self, path: &str) -> Option<&'a str> {
        self.globs.matches(path).first().map(|at| self.written[at / 2].as_str())
    }
}
