//! One module for each page.

pub(crate) mod cohort;
pub(crate) mod diagnosis;
pub(crate) mod evaluations;
pub(crate) mod finding;
pub(crate) mod findings;
pub(crate) mod notices;
pub(crate) mod overview;
pub(crate) mod session;
pub(crate) mod sessions;
pub(crate) mod standing;
pub(crate) mod timeline;
