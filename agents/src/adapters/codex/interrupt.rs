//! Ends a Codex turn: by a signal if Codex is headless, and otherwise through its background server.

use std::error::Error;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use super::config::user_folder;
use crate::common::HookEvent;
use crate::common::process::Process;

/// The socket of Codex's background server, in the user's folder.
const SOCKET: &str = "app-server-control/app-server-control.sock";
const TIMEOUT: Duration = Duration::from_secs(2);
/// How long Codex gets to read the hook's reply before its turn is ended. A model takes far longer
/// to answer, so no further call is made meanwhile.
const TIME_TO_SHOW: Duration = Duration::from_millis(30);
/// The options that may stand before the subcommand and take a value.
const OPTIONS_WITH_VALUE: &str = "-c --config -m --model -p --profile -s --sandbox -C --cd -i --image \
    -a --ask-for-approval --enable --disable --add-dir --local-provider --remote";

/// Ends the turn that sent `event`, or says why it cannot.
pub(super) fn end_turn(event: &HookEvent, message: &str) -> Result<(), String> {
    if let Some(codex) = Process::agent()
        && codex.name().starts_with("codex")
        && is_headless(&codex.arguments)
    {
        return codex
            .interrupt(message)
            .map_err(|cause| format!("cannot interrupt Codex: {cause}"));
    }
    // Codex's background server serves other sessions too, so it must never be sent a signal.
    start_helper(event).map_err(|cause| {
        format!("Codex is not headless, and its server cannot be asked to end the turn: {cause}")
    })
}

/// Starts a second driftgate, which runs [`interrupt_turn`] once this hook has exited. If the turn
/// ended any sooner, Codex would not show why the hook refused the call.
fn start_helper(event: &HookEvent) -> Result<(), Box<dyn Error>> {
    let thread = event.agent_id.as_ref().or(event.session_id.as_ref());
    let (thread, turn) = thread.zip(event.turn_id.as_ref()).ok_or("the payload names no turn")?;
    user_folder()?.join(SOCKET).metadata()?;
    let mut helper = Command::new(std::env::current_exe()?);
    helper.args(std::env::args_os().skip(1)).args(["--interrupt", thread, turn]).process_group(0);
    helper.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    // The handle is leaked so that the helper's input stays open until this process exits.
    std::mem::forget(helper.spawn()?);
    Ok(())
}

/// Whether the subcommand in Codex's arguments is one that runs without a person.
fn is_headless(arguments: &[String]) -> bool {
    let mut words = arguments.iter().skip(1).map(String::as_str);
    while let Some(word) = words.next() {
        if word == "--" {
            break;
        } else if OPTIONS_WITH_VALUE.split(' ').any(|option| option == word) {
            words.next();
        } else if !word.starts_with('-') {
            return matches!(word, "exec" | "e" | "review");
        }
    }
    false
}

/// Waits for standard input to close, and then asks Codex's background server to end a turn.
///
/// The server speaks JSON-RPC over a WebSocket on a Unix socket.
pub fn interrupt_turn(thread: &str, turn: &str) -> Result<(), Box<dyn Error>> {
    std::io::copy(&mut std::io::stdin(), &mut std::io::sink())?;
    std::thread::sleep(TIME_TO_SHOW);
    let stream = UnixStream::connect(user_folder()?.join(SOCKET))?;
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
        // A notification has no id, and gets no reply.
        let Some(id) = request.get("id") else { continue };
        let mut reply = Value::Null;
        while reply["id"] != *id {
            reply = serde_json::from_slice(&socket.read()?.into_data()).unwrap_or_default();
        }
        if let Some(error) = reply["error"]["message"].as_str() {
            return Err(error.into());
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
            let arguments: Vec<String> = line.split(' ').map(str::to_owned).collect();
            assert_eq!(is_headless(&arguments), expected, "{line}");
        }
    }
}
