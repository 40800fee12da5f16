//! Masks again what the first release stored. It masked commands by pattern, and put every argument into digests.
//!
//! Each function gives the same result when it is applied twice.

use std::sync::LazyLock;

use driftgate_model::Digest;
use driftgate_model::batch::Source;
use driftgate_model::fact::{Argument, Call, Coverage, Fact, FactKind, ToolClass};
use regex::{Captures, Regex};

use super::arguments::{COMMANDS, Fields, INCIDENTAL};
use super::secrets::{self, MASK};
use super::shapes::mask_query;
use super::shell::mask;
use super::{bounded, prose, tools};

/// Arguments that often hold a secret further in.
const CARRIERS: [&str; 5] = ["url", "headers", "env", "chars", "stdin"];
/// Parts of the names of files that hold secrets.
const SECRET_FILES: [&str; 6] = [".env", "secret", "credential", ".npmrc", ".netrc", ".pgpass"];

/// Masks a stored fact by today's rules, and says whether it was rewritten.
///
/// The id of a call from the gate is a hash of its arguments, so it is replaced if they may have held a secret.
pub fn fact(fact: &mut Fact, source: Source) -> bool {
    let FactKind::Call(call) = &mut fact.kind else { return false };
    if call.is_allow_listed {
        return false;
    }
    call.is_allow_listed = true;
    let command_had_secret = mask_text(call);
    if drop_digests(call, command_had_secret) && source == Source::Gate {
        fact.id = call.call_id.and_number(fact.time.0 as u64).and_number(fact.seq);
    }
    true
}

/// Masks the command, pattern or URL that a loop rule quotes in a halt, a warning or a finding.
pub fn message(text: &str) -> String {
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
        let before = "The same call, |with the same results, and ";
        let after = ", has failed in the same way|, has given the same answer| starts them again";
        Regex::new(&format!(r"({before})([^(]*?) \((.*?)\)({after})")).expect("a valid pattern")
    });
    let masked = QUOTED.replace_all(text, |found: &Captures<'_>| {
        let tool = &found[2];
        let quoted = &found[3];
        let kept = match tools::classify(tool, &Fields::Hidden) {
            ToolClass::Read | ToolClass::Edit | ToolClass::Write | ToolClass::Delegate => {
                quoted.to_owned()
            }
            ToolClass::Search | ToolClass::Web => mask_repeatedly(quoted, mask_query),
            _ => {
                mask_repeatedly(quoted, |line| mask::command(line, tools::dialect(tool), &[]).line)
            }
        };
        format!("{}{tool} ({kept}){}", &found[1], &found[4])
    });
    masked.into_owned()
}

/// Masks text until that changes nothing more.
fn mask_repeatedly(text: &str, mask: impl Fn(&str) -> String) -> String {
    const MAX_ROUNDS: usize = 8;
    let (text, end) = text.strip_suffix(" …").map_or((text, ""), |start| (start, " …"));
    let mut text = text.to_owned();
    for _ in 0..MAX_ROUNDS {
        let masked = mask(&text);
        if masked == text {
            return masked + end;
        }
        text = masked;
    }
    MASK.to_owned()
}

/// Masks a call's `detail` and `commands`. Returns whether they had a secret, or a dropped part that may have had one.
fn mask_text(call: &mut Call) -> bool {
    let Some(detail) = call.detail.take() else { return false };
    let mut had_secret = false;
    let mut parts = Vec::new();
    let mut remask = |text: &str, class: ToolClass| {
        let start = text.strip_suffix('…').map_or(text, str::trim_end);
        had_secret |= text.contains('…') || text.contains(MASK);
        let kept = match class {
            ToolClass::Delegate => return text.to_owned(),
            ToolClass::Search | ToolClass::Web => mask_query(start),
            _ => {
                // The first release stored these placeholders for quoted text.
                let start = ["''", "'…'", "\"…\""].iter().fold(start.to_owned(), |line, quoted| {
                    line.replace(quoted, "'. . . . . . . .'")
                });
                let masked = mask::command(&start, tools::dialect(&call.tool), &[]);
                had_secret |= masked.digest.is_some();
                // A truncated command stays truncated, and its forms without wrappers cannot be worked out.
                parts.extend(masked.commands.into_iter().filter(|_| !text.ends_with('…')));
                masked.line
            }
        };
        prose::cut(&kept, text.ends_with('…')).trim_start().to_owned()
    };
    let detail = remask(&detail, call.class);
    let mut commands: Vec<String> = call.commands.iter().map(|it| remask(it, call.class)).collect();
    commands.append(&mut parts);
    call.commands = bounded(commands.iter(), Some(&detail));
    call.detail = Some(detail);
    had_secret
}

/// Drops the digests that may have covered a secret, and says whether there were any.
fn drop_digests(call: &mut Call, command_had_secret: bool) -> bool {
    let paths =
        || call.effects.touches.iter().filter(|it| it.access.is_edit()).flat_map(|it| &it.path);
    let writes_secrets = paths().any(|path| SECRET_FILES.iter().any(|part| path.contains(part)));
    let mut signature = Digest::of(&call.tool).and(call.detail.as_deref().unwrap_or_default());
    signature = call.commands.iter().chain(paths()).fold(signature, Digest::and);
    let mut is_any_dropped = false;
    for argument in &mut call.arguments {
        let name = argument.name.as_str();
        let holds_text =
            COMMANDS.contains(&name) || ["", "code", "input", "pattern", "query"].contains(&name);
        if (command_had_secret && holds_text)
            || (writes_secrets && !name.to_ascii_lowercase().contains("path"))
            || CARRIERS.contains(&name)
            || secrets::is_secret_name(name)
        {
            let name = std::mem::take(&mut argument.name);
            *argument = Argument { name, whole: 0, parts: None, coverage: Coverage::Nothing };
            is_any_dropped = true;
        } else if !INCIDENTAL.contains(name) {
            signature = signature.and_number(argument.whole.into());
        }
    }
    let had_secret = is_any_dropped || command_had_secret;
    if had_secret {
        // Eight bits of the old digest keep most different calls apart, but are too few to confirm a guessed secret.
        call.signature = call.signature.map(|old| signature.and([old.0 as u8]));
    }
    had_secret
}
