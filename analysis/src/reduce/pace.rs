//! Recognises tool calls that are meant to be repeated, such as polls. For shell commands, see `shell::waiting`.

use driftgate_model::fact::{Effects, Pace, ToolClass};

use super::arguments::Fields;
use super::identifier;
use crate::word_list::WordList;

/// Commands that move a debugger on, in gdb, lldb, pdb, delve and the like.
static STEPS: WordList = WordList::new(
    "n next s step c cont continue ni nexti si stepi finish fin until unt up down \
    stepout step-over step-in step-out step_over step_in step_into step_out stepover stepin \
    reverse-next reverse-step -exec-next -exec-step -exec-continue",
);
const DEBUGGERS: [&str; 9] =
    ["gdb", "lldb", "pdb", "dlv", "delve", "dap", "dbg", "debug", "debugger"];

pub(super) fn of(tool: &str, class: ToolClass, fields: &Fields<'_>, effects: &Effects) -> Pace {
    match class {
        ToolClass::Poll => Pace::Waits,
        // Claude Code follows a background task by reading the file that it writes to.
        ToolClass::Read => {
            let mut paths = effects.touches.iter().flat_map(|touch| &touch.path);
            if paths.any(|path| path.ends_with(".output")) { Pace::Waits } else { Pace::Once }
        }
        ToolClass::Shell if is_empty_command(class, fields) || is_step(fields) => Pace::Steps,
        ToolClass::Web | ToolClass::Bookkeeping | ToolClass::Other => by_name(tool, fields),
        _ => Pace::Once,
    }
}

/// Whether this is an empty shell command, which asks a terminal for more of the previous command's output.
pub(super) fn is_empty_command(class: ToolClass, fields: &Fields<'_>) -> bool {
    class == ToolClass::Shell && fields.command().is_some_and(|command| command.trim().is_empty())
}

fn by_name(tool: &str, fields: &Fields<'_>) -> Pace {
    let words = identifier::words(tool.rsplit("__").next().unwrap_or(tool));
    let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(&word.as_str()));
    let is_debugger =
        || identifier::words(tool).iter().any(|word| DEBUGGERS.contains(&word.as_str()));
    let keeps_tasks = has(&["todo", "todos", "todowrite", "todoread", "plan", "checklist"])
        || (has(&["task", "tasks"]) && has(&["update", "write", "set", "manage", "tracker"]));
    if keeps_tasks && !has(&["wait", "poll"]) && (!has(&["status"]) || has(&["update", "set"])) {
        Pace::Notes
    } else if has(&["wait", "await", "sleep", "poll", "watch", "monitor", "wakeup", "status"]) {
        Pace::Waits
    } else if has(&["scroll", "press", "click", "swipe", "step", "computer"])
        || is_step(fields)
        || (has(&["next", "continue", "resume", "finish"]) && is_debugger())
    {
        Pace::Steps
    } else {
        Pace::Once
    }
}

/// Whether the call sends a debugger one of its [`STEPS`], with or without a count.
fn is_step(fields: &Fields<'_>) -> bool {
    let sent = fields
        .command()
        .or_else(|| fields.string(&["action", "input", "text", "operation"]).map(Into::into));
    sent.is_some_and(|sent| {
        let step = sent.trim_end_matches(|it: char| it.is_ascii_digit() || it.is_whitespace());
        STEPS.contains_any_case(step)
    })
}
