//! The formats of the commands that give a build its verdict, and the files that one run can write besides.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use clap::{Args, ValueEnum};

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum VerdictFormat {
    #[default]
    Table,
    Json,
    Csv,
    /// JUnit XML
    Junit,
    /// For a job's summary
    Markdown,
    /// Annotations for GitHub Actions
    Github,
}

/// The formats that a command takes.
pub trait Formats: ValueEnum + Copy + Send + Sync + 'static {}

impl<F: ValueEnum + Copy + Send + Sync + 'static> Formats for F {}

#[derive(Debug, Default, Args)]
pub struct VerdictOptions<F: Formats = VerdictFormat> {
    /// How to print the verdict
    #[arg(long, value_enum, default_value = "table")]
    format: F,
    /// Also write it to a file, such as junit=results.xml; may be repeated
    #[arg(long = "write", value_name = "FORMAT=FILE", value_parser = destination::<F>)]
    files: Vec<(F, PathBuf)>,
}

fn destination<F: Formats>(text: &str) -> Result<(F, PathBuf), String> {
    let (format, path) = text
        .split_once('=')
        .filter(|(_, path)| !path.is_empty())
        .ok_or("write it as FORMAT=FILE, such as junit=results.xml")?;
    Ok((F::from_str(format, true)?, path.into()))
}

impl<F: Formats> VerdictOptions<F> {
    /// Whether any of the formats to write passes the test.
    pub fn has(&self, test: impl Fn(F) -> bool) -> bool {
        test(self.format) || self.files.iter().any(|(format, _)| test(*format))
    }

    pub fn write(
        &self,
        out: &mut dyn Write,
        render: impl Fn(F, &mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        render(self.format, out)?;
        for (format, path) in &self.files {
            let mut plain = anstream::StripStream::new(Vec::new());
            render(*format, &mut plain)?;
            let written = path
                .parent()
                .map_or(Ok(()), std::fs::create_dir_all)
                .and_then(|()| std::fs::write(path, plain.into_inner()));
            written.with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(())
    }
}
