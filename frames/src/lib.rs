//! Sums rows by key, and writes Parquet. This is the only crate that uses polars.

#![warn(missing_docs)]

mod error;
mod parquet;
mod sums;

pub use self::error::Error;
pub use self::parquet::ParquetWriter;
pub use self::sums::{Row, sum_by_key};
