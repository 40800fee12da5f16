//! One module for each page, and for each part that is large or that several pages show.

pub(crate) mod account;
pub(crate) mod cohort;
pub(crate) mod diagnosis;
pub(crate) mod error;
pub(crate) mod evaluations;
pub(crate) mod finding;
pub(crate) mod findings;
pub(crate) mod halting;
pub(crate) mod overview;
pub(crate) mod rules;
pub(crate) mod session;
pub(crate) mod sessions;
pub(crate) mod spend;
pub(crate) mod spending;
pub(crate) mod standing;
pub(crate) mod timeline;
pub(crate) mod welcome;
