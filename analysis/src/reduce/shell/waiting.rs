//! Tells the commands that wait for something, or ask how it is getting on.

use driftgate_model::fact::Pace;

use super::lexer::Word;

/// Programs, and the words of which one must be among the arguments. With none, any use counts.
const WAITERS: [(Pace, &[&str], &[&str]); 14] = [
    (
        Pace::Waits,
        &[
            "sleep",
            "start-sleep",
            "wait-process",
            "wait-job",
            "wait",
            "watch",
            "wait-on",
            "wait-for-it",
            "inotifywait",
            "pgrep",
            "pg_isready",
        ],
        &[],
    ),
    (Pace::Waits, &["gh", "glab"], &["checks", "watch"]),
    (Pace::Waits, &["kubectl", "oc", "docker", "podman", "aws", "az"], &["wait", "rollout"]),
    (Pace::Waits, &["systemctl"], &["is-active", "status"]),
    (Pace::Waits, &["kill"], &["-0"]),
    (Pace::Waits, &["curl"], &["--retry"]),
    (Pace::Steps, &["ps", "jobs", "squeue", "qstat", "tail", "journalctl"], &[]),
    (Pace::Steps, &["get-process", "get-job", "receive-job", "get-service", "tasklist"], &[]),
    (Pace::Steps, &["get-content", "gc"], &["-Tail", "-tail"]),
    (Pace::Steps, &["gh", "glab"], &["run", "view", "status", "ci"]),
    (Pace::Steps, &["kubectl", "oc"], &["get", "logs"]),
    (Pace::Steps, &["docker", "podman", "docker-compose"], &["ps", "logs", "inspect"]),
    (Pace::Steps, &["pm2", "helm"], &["status"]),
    (Pace::Steps, &["tmux"], &["capture-pane", "send-keys"]),
];
const PROBES: [&str; 5] = ["/health", "/healthz", "/ready", "/readyz", "/ping"];

/// `program` is a name in lower case. `is_piped` is true of a later stage of a pipeline, as `tail` is in `make | tail`.
pub(super) fn pace(program: &str, arguments: &[Word], is_piped: bool) -> Pace {
    if matches!(
        program,
        "curl" | "wget" | "invoke-webrequest" | "invoke-restmethod" | "iwr" | "irm"
    ) && arguments.iter().any(|word| PROBES.iter().any(|probe| word.text.ends_with(probe)))
    {
        return Pace::Waits;
    }
    let has = |wanted: &[&str]| arguments.iter().any(|word| wanted.contains(&word.text.as_str()));
    let known = WAITERS.iter().find(|(_, programs, words)| {
        !is_piped && programs.contains(&program) && (words.is_empty() || has(words))
    });
    known.map_or(Pace::Once, |(pace, ..)| *pace)
}

/// Whether inline code pauses.
pub(in crate::reduce) fn sleeps(code: &str) -> bool {
    code.contains("sleep(") || code.contains("setTimeout(")
}
