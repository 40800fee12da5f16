//! Review of a change: deterministic checks first, then model judges, and a person for whatever is uncertain.
//!
//! The checks and judges run on this machine. What they find is kept through the API.

#![warn(missing_docs)]

mod change;
pub mod judges;
mod paths;
pub mod preflight;
pub mod questions;
pub mod route;
mod syntax;
mod words;
mod work;

pub use self::work::Work;
