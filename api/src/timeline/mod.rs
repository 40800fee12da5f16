//! A session's steps, built once for `show`, the dashboard, the SQL views and the judges.

mod caption;
mod rows;
mod steps;

pub use self::rows::{Row, RowKind};
pub use self::steps::{FileTouch, Offences, Step, StepMark, Timeline, What};
