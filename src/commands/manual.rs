//! `driftgate completions` and `driftgate manual`: the command line, for shells and for `man`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use clap::{Args, Command};
use clap_complete::Shell;

use crate::Exit;

#[derive(Debug, Args)]
pub struct Completions {
    /// The shell
    shell: Shell,
}

#[derive(Debug, Args)]
pub struct Manual {
    /// Where to write them, such as ~/.local/share/man/man1
    folder: PathBuf,
}

pub fn completions(
    Completions { shell }: &Completions,
    mut cli: Command,
    out: &mut dyn Write,
) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(*shell, &mut cli, "driftgate", &mut script);
    out.write_all(&script)?;
    Ok(Exit::Success)
}

pub fn manual(Manual { folder }: &Manual, cli: Command) -> Result<Exit> {
    std::fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(cli, folder))
        .with_context(|| format!("cannot write to {}", folder.display()))?;
    Ok(Exit::Success)
}
