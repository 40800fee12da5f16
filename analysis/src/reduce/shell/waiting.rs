//! Recognises commands that wait for something or check on its progress.

use driftgate_model::fact::Pace;

use super::lexer::{Command, Word};
use crate::word_list::WordList;

/// Each row has a pace, some programs, and words of which one must be among the arguments. With no words, any use
/// matches.
///
/// `timeout` reaches this table only when it wraps no command, in which case it is Windows's `sleep`.
static WAITERS: [(Pace, WordList, &[&str]); 18] = [
    (
        Pace::Waits,
        WordList::new(
            "sleep start-sleep wait-process wait-job wait watch wait-on wait-for-it inotifywait pgrep \
            pidof pg_isready wait-for-it.sh wait-for wait-port wait4x waitfor wait-event timeout",
        ),
        &[],
    ),
    (
        Pace::Waits,
        WordList::new(
            "ping ping6 test-netconnection tnc test-connection get-nettcpconnection netstat ss",
        ),
        &[],
    ),
    (Pace::Waits, WordList::new("redis-cli valkey-cli mysqladmin mariadb-admin"), &["ping"]),
    (Pace::Waits, WordList::new("adb dockerize"), &["wait-for-device", "-wait"]),
    (Pace::Waits, WordList::new("choice"), &["/t"]),
    (Pace::Waits, WordList::new("gh glab"), &["checks", "watch"]),
    (Pace::Waits, WordList::new("kubectl oc docker podman aws az"), &["wait", "rollout"]),
    (Pace::Waits, WordList::new("systemctl"), &["is-active", "status"]),
    (Pace::Waits, WordList::new("kill"), &["-0"]),
    (Pace::Waits, WordList::new("curl wget"), &["--retry", "--retry-connrefused", "--spider"]),
    (Pace::Steps, WordList::new("ps jobs squeue qstat tail journalctl"), &[]),
    (Pace::Steps, WordList::new("get-process get-job receive-job get-service tasklist"), &[]),
    (Pace::Steps, WordList::new("get-content gc"), &["-tail"]),
    (Pace::Steps, WordList::new("gh glab"), &["run", "view", "status", "ci"]),
    (Pace::Steps, WordList::new("kubectl oc"), &["get", "logs"]),
    (Pace::Steps, WordList::new("docker podman docker-compose"), &["ps", "logs", "inspect"]),
    (Pace::Steps, WordList::new("pm2 helm"), &["status"]),
    (Pace::Steps, WordList::new("tmux"), &["capture-pane", "send-keys"]),
];
const PROBES: [&str; 8] =
    ["/health", "/healthz", "/healthcheck", "/ready", "/readyz", "/readiness", "/livez", "/ping"];

/// Whether a command waits, checks on progress or runs once. `program` is in lower case. `is_piped` is true for a later
/// stage of a pipeline, such as `tail` in `make | tail`.
pub(super) fn pace(program: &str, arguments: &[Word], is_piped: bool) -> Pace {
    if is_probe(program, arguments) || program.contains("thread]::sleep") {
        return Pace::Waits;
    }
    let has = |wanted: &[&str]| {
        arguments.iter().any(|word| wanted.iter().any(|it| it.eq_ignore_ascii_case(&word.text)))
    };
    let known = WAITERS.iter().find(|(_, programs, words)| {
        !is_piped && programs.contains(program) && (words.is_empty() || has(words))
    });
    known.map_or(Pace::Once, |(pace, ..)| *pace)
}

/// Whether a command only tests that a server is up, or that a port is open.
fn is_probe(program: &str, arguments: &[Word]) -> bool {
    let texts = || arguments.iter().map(|word| word.text.as_str());
    let has_flag = |letter: char| {
        texts()
            .any(|text| text.starts_with('-') && !text.starts_with("--") && text.contains(letter))
    };
    match program {
        "curl" | "wget" | "invoke-webrequest" | "invoke-restmethod" | "iwr" | "irm" => {
            texts().any(|url| PROBES.iter().any(|probe| url.trim_end_matches('/').ends_with(probe)))
        }
        "nc" | "ncat" | "netcat" => has_flag('z'),
        "lsof" => has_flag('i'),
        _ => false,
    }
}

/// Whether a command opens a port through bash's `/dev/tcp` and sends nothing of its own, as `echo > /dev/tcp/db/5432` does.
pub(super) fn opens_port(command: &Command<'_>) -> bool {
    command.words.len() <= 1
        && command.redirections.iter().any(|(_, target)| target.text.starts_with("/dev/tcp/"))
}

/// Whether inline code pauses.
pub(in crate::reduce) fn sleeps(code: &str) -> bool {
    code.contains("sleep(") || code.contains("setTimeout(")
}
