//! Sorts tools into classes: the agents' own by a table, all others by their names and arguments.

use driftgate_model::fact::{Access, ToolClass};

use super::arguments::Fields;
use super::identifier::words;
use super::shell::Dialect;

pub(super) fn classify(tool: &str, fields: &Fields<'_>) -> ToolClass {
    built_in(tool, fields).unwrap_or_else(|| guess(tool, fields))
}

fn built_in(tool: &str, fields: &Fields<'_>) -> Option<ToolClass> {
    let has = |name| fields.value(name).is_some_and(|value| !value.is_null());
    Some(match tool {
        // Cline's `editor` creates a file when it is given neither old text nor a line to insert at.
        "editor" if has("new_text") && !has("old_text") && !has("insert_line") => ToolClass::Write,
        "terminal" if fields.value("is_input").is_some_and(|is| is == true) => ToolClass::Poll,
        "delegate" if fields.string(&["command"]) == Some("delegate") => ToolClass::Delegate,
        "exec" if has("source") => ToolClass::Script,
        // `ReadLints` names files, but returns only a linter's findings, so it is not a read.
        "ReadLints" => ToolClass::Other,
        _ if deletes(tool) => ToolClass::Edit,
        "read" | "Read" | "NotebookRead" | "view_image" | "read_many_files" => ToolClass::Read,
        "create" if !fields.paths().is_empty() => ToolClass::Write,
        "grep_search"
        | "search_file_content"
        | "list_directory"
        | "glob"
        | "list"
        | "grep"
        | "find"
        | "ls"
        | "Grep"
        | "Glob"
        | "LS"
        | "lsp"
        | "SemanticSearch"
        | "LSP" => ToolClass::Search,
        "replace" | "edit" | "Edit" | "MultiEdit" | "NotebookEdit" | "EditNotebook"
        | "notebook_edit" | "StrReplace" | "apply_patch" => ToolClass::Edit,
        "write" | "Write" => ToolClass::Write,
        "exec" | "codemode" if fields.script().is_some() => ToolClass::Script,
        "bash" | "Bash" | "PowerShell" | "powershell" | "shell" | "shell_command"
        | "exec_command" | "exec" | "local_shell" | "container.exec" => ToolClass::Shell,
        "read_bash" | "write_bash" | "read_powershell" | "read_agent" | "write_stdin" | "wait"
        | "wait_agent" | "BashOutput" | "TaskOutput" | "AgentOutputTool" | "Await"
        | "AwaitShell" | "team_await_runs" => ToolClass::Poll,
        "delegate_to_agent"
        | "invoke_agent"
        | "codebase_investigator"
        | "subagent"
        | "task"
        | "Task"
        | "Agent"
        | "agent"
        | "team_run_task"
        | "Workflow"
        | "spawn_agent" => ToolClass::Delegate,
        "WebFetch" | "WebSearch" | "web_search" => ToolClass::Web,
        "report_intent" | "stop_bash" | "list_bash" | "question" | "ask_user" | "submit"
        | "mark_task_complete" | "todowrite" | "todoread" | "skill" | "TodoWrite" | "TodoRead"
        | "TaskCreate" | "TaskUpdate" | "TaskList" | "TaskGet" | "ToolSearch" | "Skill"
        | "EnterPlanMode" | "ExitPlanMode" | "AskUserQuestion" | "update_plan" | "tool_search"
        | "ask_user_question" | "task_create" | "task_update" | "task_list" | "skills"
        | "ask_question" | "submit_and_exit" | "AskQuestion" | "SwitchMode" | "task_tracker"
        | "think" | "finish" | "request_user_input" => ToolClass::Bookkeeping,
        _ => return None,
    })
}

/// Guesses an unknown tool's class from its name and arguments. A verb alone is not enough: `read_email` reads no file,
/// and `search_issues` searches no code.
fn guess(tool: &str, fields: &Fields<'_>) -> ToolClass {
    let words = words(tool.rsplit("__").next().unwrap_or(tool));
    let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(&word.as_str()));
    let names_files = has(&["file", "files"]);
    let takes_path = matches!(fields, Fields::Object(_)) && !fields.paths().is_empty();
    let on_files = names_files || takes_path;
    if has(&["web", "webfetch", "websearch", "browser", "url"]) {
        ToolClass::Web
    } else if has(&["todo", "todos", "plan"]) {
        ToolClass::Bookkeeping
    } else if has(&["shell", "bash", "terminal"])
        || (has(&["run", "exec", "execute"])
            && (has(&["command", "cmd"]) || fields.command().is_some()))
    {
        ToolClass::Shell
    } else if has(&["grep", "glob", "rg", "ripgrep"])
        || (has(&["search", "find", "list", "ls"])
            && (on_files
                || words.len() == 1
                || has(&["code", "codebase", "dir", "directory", "repo", "symbol"])))
    {
        ToolClass::Search
    } else if fields.patch().is_some()
        || (on_files && has(&["edit", "editor", "replace", "patch", "insert", "modify"]))
    {
        // Anthropic's editor tool views, creates and edits files, and its `command` argument says which.
        match fields.string(&["command"]) {
            Some("view") => ToolClass::Read,
            Some("create") => ToolClass::Write,
            _ => ToolClass::Edit,
        }
    } else if (on_files && has(&["write", "save"])) || (names_files && has(&["create"])) {
        ToolClass::Write
    } else if (on_files && has(&["read", "view", "cat"])) || (names_files && has(&["get", "open"]))
    {
        ToolClass::Read
    } else {
        ToolClass::Other
    }
}

/// Whether the tool removes the file that it names.
pub(super) fn deletes(tool: &str) -> bool {
    tool == "Delete"
}

/// The shell syntax that a tool's name implies.
pub(super) fn dialect(tool: &str) -> Dialect {
    let name = tool.to_ascii_lowercase();
    let is_powershell = name.contains("powershell") || name.contains("pwsh");
    if is_powershell { Dialect::PowerShell } else { Dialect::Posix }
}

/// The access that an edit tool makes. An empty old text creates the file, so that is a write and needs no earlier
/// read.
pub(super) fn edit_access(fields: &Fields<'_>) -> Access {
    match fields.string(&["old_string", "oldString"]) {
        Some("") => Access::Write,
        _ => Access::Edit,
    }
}

#[cfg(test)]
mod tests {
    use driftgate_model::event::Arguments;

    use super::*;

    #[test]
    fn unknown_tools_are_classed_by_name_and_arguments() {
        for (tool, arguments, class) in [
            ("read_file", r#"{"path":"a"}"#, ToolClass::Read),
            ("mcp__fs__readTextFile", r#"{"path":"a"}"#, ToolClass::Read),
            ("run_shell", r#"{"command":"make"}"#, ToolClass::Shell),
            ("search_code", r#"{"query":"x"}"#, ToolClass::Search),
            ("str_replace_editor", r#"{"command":"view","path":"a"}"#, ToolClass::Read),
            ("str_replace_editor", r#"{"command":"str_replace","path":"a"}"#, ToolClass::Edit),
            ("create_file", r#"{"filename":"a"}"#, ToolClass::Write),
            ("mcp__mail__read_email", r#"{"id":"1"}"#, ToolClass::Other),
            ("mcp__tracker__search_issues", r#"{"query":"x"}"#, ToolClass::Other),
            ("editor", r#"{"path":"a","new_text":"x"}"#, ToolClass::Write),
            ("editor", r#"{"path":"a","new_text":"x","insert_line":1}"#, ToolClass::Edit),
            ("terminal", r#"{"command":"C-c","is_input":true}"#, ToolClass::Poll),
            ("ReadLints", r#"{"paths":["a"]}"#, ToolClass::Other),
            ("write_todos", "{}", ToolClass::Bookkeeping),
        ] {
            assert_eq!(classify(tool, &Fields::parse(Arguments::Json(arguments))), class, "{tool}");
        }
    }
}
