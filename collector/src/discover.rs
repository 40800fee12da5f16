//! Finds session files: in the agents' own folders, and below any folder that the user names.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::formats::{cline, openhands};

const OPENCODE: &str = "opencode";
/// The variable that names OpenCode's database. Its path may be relative to OpenCode's data folder.
const OPENCODE_DB: &str = "OPENCODE_DB";

/// The folders in which the agents keep their sessions, whether or not they exist.
///
/// OpenCode's database gets an entry of its own if it has been moved out of OpenCode's folder.
pub fn agent_folders(home: Option<&Path>, env: impl Fn(&str) -> Option<OsString>) -> Vec<PathBuf> {
    let expand = |path: PathBuf| match (path.strip_prefix("~"), home) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path,
    };
    let set =
        |name: &str| env(name).filter(|value| !value.is_empty()).map(PathBuf::from).map(expand);
    let or_home = |name: &str, default: &str| set(name).or_else(|| Some(home?.join(default)));

    let pi = or_home("PI_CODING_AGENT_DIR", ".pi/agent");
    let pi_sessions = set("PI_CODING_AGENT_SESSION_DIR")
        .or_else(|| pi_session_setting(pi.as_deref()?).map(expand))
        .or_else(|| Some(pi?.join("sessions")));
    let claude = or_home("CLAUDE_CONFIG_DIR", ".claude").map(|folder| folder.join("projects"));
    let codex = or_home("CODEX_HOME", ".codex");
    let codex = ["sessions", "archived_sessions"].map(|name| Some(codex.as_ref()?.join(name)));
    let gemini = or_home("GEMINI_CLI_HOME", "").map(|home| {
        // Gemini CLI writes to the second folder when it runs in its sandbox on macOS.
        [".gemini/tmp", ".cache/.gemini/tmp"].map(|folder| home.join(folder))
    });
    let opencode = or_home("XDG_DATA_HOME", ".local/share").map(|data| data.join(OPENCODE));
    let database = set(OPENCODE_DB)
        .filter(|name| name.as_os_str() != ":memory:")
        .and_then(|name| Some(opencode.as_ref()?.join(name)))
        .filter(|file| file.parent() != opencode.as_deref());
    let copilot = or_home("COPILOT_HOME", ".copilot").map(|folder| folder.join("session-state"));
    let qwen = set("QWEN_RUNTIME_DIR").or_else(|| or_home("QWEN_HOME", ".qwen"));
    let qwen = qwen.map(|folder| folder.join("projects"));
    let cursor = or_home("CURSOR_DATA_DIR", ".cursor").map(|folder| folder.join("projects"));
    let cline =
        set("CLINE_DATA_DIR").or_else(|| Some(or_home("CLINE_DIR", ".cline")?.join("data")));
    let cline = set("CLINE_SESSION_DATA_DIR").or_else(|| Some(cline?.join("sessions")));
    let openhands = set("OPENHANDS_CONVERSATIONS_DIR").or_else(|| {
        Some(or_home("OPENHANDS_PERSISTENCE_DIR", ".openhands")?.join("conversations"))
    });
    let canvas = or_home("OH_CANVAS_SAFE_STATE_DIR", ".openhands/agent-canvas");
    // OpenHands' Agent Canvas uses the first name in its container, and the second when installed from npm.
    let [canvas, npm_canvas] =
        ["conversations", "dev_conversations"].map(|name| Some(canvas.as_ref()?.join(name)));
    let folders = [pi_sessions, claude].into_iter().chain(codex).flatten();
    let others = [opencode, database, copilot, qwen, cursor, cline, openhands, canvas, npm_canvas]
        .into_iter()
        .flatten();
    folders.chain(gemini.into_iter().flatten()).chain(others).collect()
}

/// Whether only the top level of an agent's folder holds sessions. OpenCode keeps whole checkouts below its
/// own.
pub fn is_flat(folder: &Path) -> bool {
    folder.ends_with(OPENCODE)
}

/// The file to read when `changed` has changed: the database for a write-ahead log, the conversation's state
/// for an event of OpenHands, and otherwise the file itself.
pub fn owner(changed: PathBuf) -> PathBuf {
    changed
        .to_str()
        .and_then(|path| path.strip_suffix("-wal"))
        .map(PathBuf::from)
        .or_else(|| openhands::state_of(&changed))
        .unwrap_or(changed)
}

fn pi_session_setting(agent_folder: &Path) -> Option<PathBuf> {
    let settings = std::fs::read(agent_folder.join("settings.json")).ok()?;
    let settings: serde_json::Value = serde_json::from_slice(&settings).ok()?;
    settings["sessionDir"].as_str().map(PathBuf::from)
}

/// Which files below a folder are worth opening.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Candidates {
    /// All files, for a folder that the user named.
    Every,
    /// Only files that are named like agents' logs, since agents' folders also hold tool output and notes.
    Logs,
}

/// The files below a folder with their sizes, in a stable order, and what could not be listed.
pub fn files_below(
    folder: &Path,
    candidates: Candidates,
) -> impl Iterator<Item = Result<(PathBuf, u64), (PathBuf, io::Error)>> {
    let database = std::env::var_os(OPENCODE_DB).map(PathBuf::from);
    let is_wanted = move |path: &Path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_log = name.contains(".jsonl")
            || (name.starts_with("session-") && name.contains(".json"))
            || name.ends_with(cline::MESSAGES)
            || name == openhands::STATE
            || (name.starts_with(OPENCODE) && name.ends_with(".db"))
            || database.as_ref().is_some_and(|moved| moved.file_name() == path.file_name());
        (candidates == Candidates::Every || is_log) && !is_companion(path, &name)
    };
    let is_flat = candidates == Candidates::Logs && is_flat(folder);
    WalkDir::new(folder)
        .max_depth(if is_flat { 1 } else { usize::MAX })
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| {
            entry.depth() == 0
                || !matches!(entry.file_name().to_str(), Some(".git" | "node_modules"))
        })
        .filter_map(move |entry| match entry {
            Ok(entry) if entry.file_type().is_file() && is_wanted(entry.path()) => {
                let size = entry.metadata().map_or(0, |metadata| metadata.len());
                Some(Ok((entry.into_path(), size)))
            }
            Ok(_) => None,
            // Only a symlink loop gives an error with no I/O cause, and such a loop is skipped in silence.
            Err(error) => {
                let path = error.path().unwrap_or(folder).to_owned();
                error.into_io_error().map(|error| Err((path, error)))
            }
        })
}

/// Whether the file only accompanies another: a database's side file, a `.zst` that Codex is still writing
/// beside the plain file, Qwen Code's unfinished text, Cline's manifest or an event of OpenHands.
fn is_companion(path: &Path, name: &str) -> bool {
    let main =
        [".zst", "-wal", "-shm", ".stream"].iter().find_map(|ending| name.strip_suffix(ending));
    let messages = name.strip_suffix(".json").map(|stem| format!("{stem}{}", cline::MESSAGES));
    main.or(messages.as_deref()).is_some_and(|main| path.with_file_name(main).is_file())
        || openhands::state_of(path).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_agents_variables_move_their_folders() {
        let env = |name: &str| match name {
            "CLAUDE_CONFIG_DIR" => Some("~/work-claude".into()),
            "PI_CODING_AGENT_DIR" => Some("/no/such/pi".into()),
            "CODEX_HOME" => Some("".into()),
            "GEMINI_CLI_HOME" => Some("/g".into()),
            "OPENCODE_DB" => Some("/data/work.db".into()),
            "QWEN_HOME" => Some("~/q".into()),
            "CLINE_DIR" => Some("/c".into()),
            "OPENHANDS_PERSISTENCE_DIR" => Some("/o".into()),
            _ => None,
        };
        let expected = [
            "/no/such/pi/sessions",
            "/h/work-claude/projects",
            "/h/.codex/sessions",
            "/h/.codex/archived_sessions",
            "/g/.gemini/tmp",
            "/g/.cache/.gemini/tmp",
            "/h/.local/share/opencode",
            "/data/work.db",
            "/h/.copilot/session-state",
            "/h/q/projects",
            "/h/.cursor/projects",
            "/c/data/sessions",
            "/o/conversations",
            "/h/.openhands/agent-canvas/conversations",
            "/h/.openhands/agent-canvas/dev_conversations",
        ];
        assert_eq!(agent_folders(Some(Path::new("/h")), env), expected.map(PathBuf::from));
    }

    #[test]
    fn pi_can_name_its_folder_in_its_settings() {
        let home = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(home.path().join(".pi/agent")).unwrap();
        std::fs::write(home.path().join(".pi/agent/settings.json"), r#"{"sessionDir":"~/s"}"#)
            .unwrap();
        assert_eq!(agent_folders(Some(home.path()), |_| None)[0], home.path().join("s"));
    }

    #[cfg(unix)]
    #[test]
    fn a_walk_survives_link_cycles_and_prefers_plain_files() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["a.jsonl", "a.jsonl.zst", "b.jsonl.zst", "notes.md"] {
            std::fs::write(folder.path().join(name), "").unwrap();
        }
        std::os::unix::fs::symlink(folder.path(), folder.path().join("loop")).unwrap();
        let found: Vec<_> =
            files_below(folder.path(), Candidates::Logs).map(|file| file.unwrap().0).collect();
        assert_eq!(found, ["a.jsonl", "b.jsonl.zst"].map(|name| folder.path().join(name)));
    }
}
