//! Tells the commands that wait for something, or ask how it is getting on.

use super::lexer::Word;

/// Programs, and the words of which one must be among the arguments. With none, any use counts.
const WAITERS: [(&[&str], &[&str]); 10] = [
    (&["sleep", "start-sleep", "wait", "watch", "wait-on", "wait-for-it", "inotifywait"], &[]),
    (&["ps", "pgrep", "jobs", "squeue", "qstat", "tail", "journalctl", "pg_isready"], &[]),
    (&["gh", "glab"], &["run", "checks", "status", "ci", "statusCheckRollup"]),
    (&["kubectl", "oc"], &["get", "wait", "rollout", "logs"]),
    (&["docker", "podman", "docker-compose"], &["ps", "logs", "inspect", "wait"]),
    (&["systemctl", "pm2", "helm"], &["status", "is-active"]),
    (&["aws", "az"], &["wait"]),
    (&["tmux"], &["capture-pane"]),
    (&["kill"], &["-0"]),
    (&["curl"], &["--retry"]),
];

/// `is_piped` is true of a later stage of a pipeline, as `tail` is in `make | tail`.
pub(super) fn waits(program: &str, arguments: &[Word], is_piped: bool) -> bool {
    let program = program.rsplit(['/', '\\']).next().unwrap_or(program);
    let has = |wanted: &[&str]| arguments.iter().any(|word| wanted.contains(&word.text.as_str()));
    !is_piped
        && WAITERS.iter().any(|(programs, words)| {
            programs.iter().any(|name| name.eq_ignore_ascii_case(program))
                && (words.is_empty() || has(words))
        })
}

/// Whether inline code pauses.
pub(in crate::reduce) fn sleeps(code: &str) -> bool {
    code.contains("sleep(") || code.contains("setTimeout(")
}
