//! Ends a turn of Codex: by a signal if it is headless, and otherwise through its background server.

use std::error::Error;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::process::Process;
use crate::reply::HookEvent;

const TIMEOUT: Duration = Duration::from_secs(2);
/// Enough for Codex to take in the hook's reply, and far less than a model takes to answer.
const TIME_TO_SHOW: Duration = Duration::from_millis(30);
/// The options that may stand before the subcommand and take a value.
const VALUED: [&str; 19] = [
    "-c",
    "--config",
    "-m",
    "--model",
    "-p",
    "--profile",
    "-s",
    "--sandbox",
    "-a",
    "--ask-for-approval",
    "-C",
    "--cd",
    "-i",
    "--image",
    "--enable",
    "--disable",
    "--add-dir",
    "--local-provider",
    "--remote",
];

pub(crate) fn end_turn(occasion: &HookEvent, message: &str) -> Result<(), String> {
    match Process::starter()
        .filter(|process| process.name().starts_with("codex") && is_headless(&process.arguments))
    {
        Some(codex) => {
            codex.interrupt(message).map_err(|cause| format!("cannot interrupt Codex: {cause}"))
        }
        // The server serves other sessions too, and must never be signalled.
        None => start_helper(occasion).map_err(|cause| {
            format!(
                "Codex is not headless, and its server cannot be asked to end the turn: {cause}"
            )
        }),
    }
}

/// Codex shows why a hook refused only if the turn outlives the hook, so another process ends it just after.
fn start_helper(occasion: &HookEvent) -> Result<(), Box<dyn Error>> {
    let thread = occasion.agent_id.as_ref().or(occasion.session_id.as_ref());
    let (thread, turn) =
        thread.zip(occasion.turn_id.as_ref()).ok_or("the payload names no turn")?;
    socket()?.metadata()?;
    let mut helper = Command::new(std::env::current_exe()?);
    helper.args(std::env::args_os().skip(1)).args(["--interrupt", thread, turn]).process_group(0);
    // Its input stays open until this process ends.
    std::mem::forget(
        helper.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?,
    );
    Ok(())
}

fn socket() -> crate::Result<PathBuf> {
    Ok(super::home()?.join("app-server-control/app-server-control.sock"))
}

fn is_headless(arguments: &[String]) -> bool {
    let mut words = arguments.iter().skip(1).map(String::as_str);
    while let Some(word) = words.next() {
        match word {
            "--" => break,
            _ if VALUED.contains(&word) => drop(words.next()),
            _ if word.starts_with('-') => {}
            subcommand => return matches!(subcommand, "exec" | "e" | "review"),
        }
    }
    false
}

/// Once standard input closes, asks Codex's server to end the turn: by JSON-RPC, in a WebSocket, on a Unix socket.
pub fn interrupt_turn(thread: &str, turn: &str) -> Result<(), Box<dyn Error>> {
    std::io::copy(&mut std::io::stdin(), &mut std::io::sink())?;
    std::thread::sleep(TIME_TO_SHOW);
    let stream = UnixStream::connect(socket()?)?;
    stream.set_read_timeout(Some(TIMEOUT))?;
    stream.set_write_timeout(Some(TIMEOUT))?;
    let (mut socket, _) = tungstenite::client("ws://localhost/", stream)?;
    let client = json!({"name": "driftgate", "version": env!("CARGO_PKG_VERSION")});
    for request in [
        json!({"id": 1, "method": "initialize", "params": {"clientInfo": client}}),
        json!({"method": "initialized"}),
        json!({"id": 2, "method": "turn/interrupt", "params": {"threadId": thread, "turnId": turn}}),
    ] {
        socket.send(request.to_string().into())?;
        while !request["id"].is_null() {
            let reply: Value =
                serde_json::from_slice(&socket.read()?.into_data()).unwrap_or_default();
            match reply["error"]["message"].as_str() {
                _ if reply["id"] != request["id"] => {}
                Some(error) => return Err(error.into()),
                None => break,
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_subcommand_makes_codex_headless() {
        for (line, expected) in [
            ("codex exec --json go", true),
            ("codex -c a=b --search e go", true),
            ("codex app-server --listen unix://", false),
            ("codex --profile exec", false),
            ("codex -- exec", false),
            ("codex resume exec", false),
        ] {
            assert_eq!(
                is_headless(&line.split(' ').map(str::to_owned).collect::<Vec<_>>()),
                expected,
                "{line}"
            );
        }
    }
}
