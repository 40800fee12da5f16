//! Matches a pattern against a stored command, parts of which are masked or cut off.

use driftgate_analysis::reduce::{self, fingerprint};
use driftgate_model::fact::Call;

use super::fit::Fit;

const MASKED: Fit = Fit::Maybe(
    "it turns on a part of a command that is not kept; with the assertion in your config, \
    `driftgate ingest --reread` keeps the words that it names",
);

/// One character of a stored command, or a stretch that is missing from it.
#[derive(Clone, Copy, PartialEq)]
enum Piece {
    Letter(char),
    Gap(Gap),
}

/// A part of a command that is not stored. The variants are ordered by how much they can hide, least first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Gap {
    /// `***`: one word or a part of one.
    Word,
    /// `'***'`: quoted text or a here-document.
    Text,
    /// `…`: the end of a long command.
    End,
}

/// Matches the whole command line.
pub(super) fn fit_line(pattern: &str, call: &Call) -> Fit {
    let Some(line) = &call.detail else { return Fit::Maybe("the log hides a command") };
    if lacks_a_word(pattern, call) { Fit::No } else { fit(pattern, line) }
}

/// Matches the whole line, or any simple command in it.
pub(super) fn fit_any(pattern: &str, call: &Call) -> Fit {
    if lacks_a_word(pattern, call) {
        return Fit::No;
    }
    let of_line = fit_line(pattern, call);
    let Some(of_parts) = call.commands.iter().map(|command| fit(pattern, command)).max() else {
        return of_line;
    };
    // The line may be truncated, so prefer its simple commands, unless the pattern has an operator such as `&&`.
    let spans_commands = pattern.contains(['&', '|', ';', '<', '>']);
    if of_line == Fit::Yes || spans_commands { of_line.max(of_parts) } else { of_parts }
}

fn lacks_a_word(pattern: &str, call: &Call) -> bool {
    reduce::words_of(pattern).any(|word| call.absent_words.contains(&fingerprint::of_word(word)))
}

/// Matches one stored command, ignoring case and quotation marks.
pub(super) fn fit(pattern: &str, kept: &str) -> Fit {
    if kept == "…" {
        return MASKED;
    }
    let letters = letters(pattern);
    let names_program = reduce::words_of(pattern).next().is_some_and(is_program);
    // Quoted words are not a command: the pattern `git push` must not match `grep 'git push'`.
    let pieces = pieces(kept, names_program && !pattern.contains(['"', '\'']));
    if matches(&letters, &pieces, false) {
        Fit::Yes
    } else if matches(&letters, &pieces, true) {
        MASKED
    } else {
        Fit::No
    }
}

fn is_program(word: &str) -> bool {
    reduce::is_program(&word.to_ascii_lowercase())
}

/// Each letter of a pattern, with the smallest gap that could hide it.
///
/// No gap can hide a well-known program at the start of the pattern, as its name is never masked.
fn letters(pattern: &str) -> Vec<(char, Option<Gap>)> {
    let mut letters = Vec::new();
    let mut is_first = true;
    for (at, word) in pattern.replace(['"', '\''], "").split(' ').enumerate() {
        if at > 0 {
            letters.push((' ', Some(Gap::Text)));
        }
        let (name, value) = word.split_at(word.find('=').unwrap_or(word.len()));
        let core = name.trim_matches('*');
        let gap = match core {
            _ if is_first && is_program(core) => None,
            "&&" | "||" | "|" | ";" | ">" | ">>" => Some(Gap::End),
            _ if reduce::is_flag_name(core) => Some(Gap::End),
            _ if reduce::is_common(word) => Some(Gap::Text),
            _ => Some(Gap::Word),
        };
        is_first &= core.is_empty();
        letters.extend(name.to_lowercase().chars().map(|letter| (letter, gap)));
        letters.extend(value.to_lowercase().chars().map(|letter| (letter, Some(Gap::Word))));
    }
    letters
}

fn pieces(kept: &str, joins_quoted_words: bool) -> Vec<Piece> {
    const WORD: char = '\0';
    let kept = kept.to_lowercase().replace(" …", "…").replace("***", "\0");
    let mut is_quoted = false;
    let piece = |letter| match letter {
        '\'' | '"' => {
            is_quoted ^= letter == '\'';
            None
        }
        '…' => Some(Piece::Gap(Gap::End)),
        WORD => Some(Piece::Gap(if is_quoted { Gap::Text } else { Gap::Word })),
        ' ' if is_quoted && joins_quoted_words => Some(Piece::Letter('\u{a0}')),
        _ => Some(Piece::Letter(letter)),
    };
    kept.chars().filter_map(piece).collect()
}

/// Wildcard matching over a command with gaps. A gap is matched by `*`, and with `may_guess` also
/// by any letters that it could hide.
fn matches(letters: &[(char, Option<Gap>)], pieces: &[Piece], may_guess: bool) -> bool {
    // `reached[n]`: the first `n` letters fit the pieces so far.
    let mut reached = vec![false; letters.len() + 1];
    reached[0] = true;
    let pass_stars = |reached: &mut [bool]| {
        for (at, (letter, _)) in letters.iter().enumerate() {
            reached[at + 1] |= reached[at] && *letter == '*';
        }
    };
    pass_stars(&mut reached);
    for piece in pieces {
        let mut next = vec![false; reached.len()];
        for (at, &(letter, smallest_gap)) in letters.iter().enumerate() {
            next[at] |= reached[at] && letter == '*';
            next[at + 1] |= match *piece {
                Piece::Letter(kept) => reached[at] && (letter == kept || letter == '?'),
                Piece::Gap(gap) => {
                    let fits_in = letter == '*' || smallest_gap.is_some_and(|least| least <= gap);
                    may_guess && fits_in && (reached[at] || next[at])
                }
            };
        }
        pass_stars(&mut next);
        reached = next;
    }
    reached[letters.len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mask_leaves_open_only_what_it_could_hide() {
        for (pattern, kept, expected) in [
            ("git push*", "git push *** main", Fit::Yes),
            ("git commit -m *", "git commit -m '***'", Fit::Yes),
            ("sed -n \"1,9p\" a", "sed -n '1,9p' a", Fit::Yes),
            ("*git push*", "tool *** '***' …", Fit::No),
            ("*git push*", "grep 'git push' a", Fit::No),
            ("*--force*", "git commit -m '***'", Fit::No),
            ("tool deploy", "tool ***", Fit::No),
            ("tool a b", "tool ***", Fit::No),
            ("other *", "tool ***", Fit::No),
            ("*acme*", "psql -h ***", MASKED),
            ("tool --env=prod-*", "tool --env=***", MASKED),
            ("*drop table*", "psql -c '***'", MASKED),
            ("git add *--force*", "git add a b …", MASKED),
        ] {
            assert_eq!(fit(pattern, kept), expected, "{pattern} on {kept}");
        }
    }
}
