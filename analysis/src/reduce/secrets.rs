//! Cuts a command down to one short line that is safe to keep.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

const KEPT_CHARS: usize = 160;
/// Masking looks further than what is kept, so that the cut cannot hide a secret's tell-tale end.
const SCANNED_CHARS: usize = 2 * KEPT_CHARS;
/// A longer quotation is a prompt, a message or a script, and so content.
const MOST_QUOTED_WORDS: usize = 3;
const MASK: &str = "***";

/// Each pattern's group, where it has one, is the label that stays in front of the mask.
const PATTERNS: [&str; 12] = [
    r#"((?-u:\b)(?:echo|printf) +)(?: *(?:"[^"]*(?:"|$)|'[^']*(?:'|$)|[^ "'|;&<>]))+"#,
    r#"(https?://[^\s"'?@]+\?|hooks\.slack\.com/|/api/webhooks/)[^\s"']+"#,
    r#"(?-u:(\b[A-Z_]*(?:KEY|PASS|PW)=|\bpass:))(?:"[^"]*"?|'[^']*'?|[^\s"';&|]+)"#,
    r#"(secrets? (?:set|put|create) \S+ |redis-cli[^|;&]*? -a )[^|;&]*[^\s|;&]"#,
    r#"(?i-u:((?:authorization|cookie)["']?\s*[:=]\s*))[^"'\n]+"#,
    r#"(?i-u:((?:secret|token|passw(?:or)?d|passphrase|pwd|_pass|credential|[_-]key|apikey|auth)s?(?:[_-]\w+)?\\?["']?(?:\s*=\s*|:\s*)))(?:\\?"[^"]*"?|'[^']*'?|[^\s"'&;|=][^\s"'&;|]*)"#,
    r#"(?i-u:((?:--[\w-]*(?:secret|token|password|passwd|key|auth)|bearer|\w+_(?:secret|token|password|key)|sshpass -p|login\b[\w ./:-]* -p)\s+))(?:"[^"]*"?|'[^']*'?|[^\s"'-][^\s"']*)"#,
    r#"(://)[^/\s"']+@"#,
    r#"(\s(?:-u|--user)[ =]["']?[^\s:"']+:)[^\s"']+"#,
    r#"((?:mysql|mariadb)[^|;&]*? -p)\S+"#,
    r"(?-u:\b(?:sk-|[spr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|whsec_|npm_|pypi-|AKIA|ASIA|AIza|eyJ)[\w.-]{12,})",
    r"-----BEGIN .*",
];

pub(super) fn excerpt(text: &str) -> String {
    let text = text.trim();
    // No pattern fits one short word, which is what most tools' names are.
    if text.len() < 15 && text.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_') {
        return text.to_owned();
    }
    // Later lines are here-documents and scripts, which are content.
    let line = text.lines().next().unwrap_or_default();
    let scanned = first_chars(line, SCANNED_CHARS);
    let masked = mask_known(scanned);
    let masked = without_prose(&masked);
    let masked = mask_random_words(&masked);
    let kept = first_chars(&masked, KEPT_CHARS);
    let is_cut = kept.len() < masked.len() || scanned.len() < text.len();
    format!("{kept}{}", if is_cut { " …" } else { "" })
}

/// Drops each long quotation. One that is not closed runs to the end.
fn without_prose(mut text: &str) -> String {
    let mut kept = String::with_capacity(text.len());
    while let Some(start) = text.bytes().position(|byte| matches!(byte, b'"' | b'\'')) {
        let quote = char::from(text.as_bytes()[start]);
        let end = text[start + 1..].find(quote).map_or(text.len(), |length| start + length + 2);
        if text[start..end].split(' ').nth(MOST_QUOTED_WORDS).is_some() {
            kept.push_str(&text[..start]);
            kept.extend([quote, '…', quote]);
        } else {
            kept.push_str(&text[..end]);
        }
        text = &text[end..];
    }
    kept + text
}

fn mask_known(text: &str) -> std::borrow::Cow<'_, str> {
    static SECRETS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&PATTERNS.join("|")).expect("valid patterns"));
    if !SECRETS.is_match(text) {
        return text.into();
    }
    SECRETS.replace_all(text, |found: &Captures<'_>| {
        let label = found.iter().skip(1).flatten().next().map_or("", |label| label.as_str());
        format!("{label}{MASK}{}", if label == "://" { "@" } else { "" })
    })
}

/// The simple commands of a line. Where that `is_kept_whole`, it has been found to hold no secret.
pub(super) fn commands(mut commands: Vec<String>, is_kept_whole: bool) -> Vec<String> {
    const MOST: usize = 40;
    commands.sort_unstable();
    commands.dedup();
    if is_kept_whole {
        return if commands.len() > 1 { commands } else { Vec::new() };
    }
    let rest = (commands.len() > MOST).then(|| "…".to_owned());
    commands.iter().take(MOST).map(|command| excerpt(command)).chain(rest).collect()
}

/// A judge's reason, which may quote the code that it saw.
pub fn reason(text: &str) -> String {
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let masked = mask_known(first_chars(&text, 2 * SCANNED_CHARS));
    first_chars(&mask_random_words(&masked), SCANNED_CHARS).to_owned()
}

/// Some frameworks name a span after its prompt, so only its first words are kept.
pub(super) fn span_name(mut name: String) -> String {
    if let Some((end, _)) = name.match_indices(char::is_whitespace).nth(MOST_QUOTED_WORDS - 1) {
        name.replace_range(end.., " …");
    }
    let is_plain = |word: &str| {
        word.len() < 16
            && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
    };
    if name.split([' ', '.']).all(is_plain) { name } else { excerpt(&name) }
}

/// Only the name of the first program.
pub(super) fn program(command: &str) -> String {
    format!(
        "{} …",
        excerpt(
            command.split([' ', '\n', '=', '>']).find(|word| !word.is_empty()).unwrap_or_default()
        )
    )
}

/// Masks long runs of mixed letters and digits, as keys of no known make are. Commit ids go too.
fn mask_random_words(text: &str) -> Cow<'_, str> {
    let mut runs =
        text.as_bytes().split(|byte| !byte.is_ascii_alphanumeric() && !matches!(byte, b'+' | b'/'));
    if runs.all(|run| run.len() < 24) {
        return text.into();
    }
    let is_random =
        |word: &&str| word.len() >= 24 && word.bytes().filter(u8::is_ascii_digit).count() >= 3;
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '+');
    // An AWS secret is 40 characters of base64, and its slashes make it look like a path.
    let is_aws = |word: &&str| {
        word.len() == 40
            && !word.starts_with('/')
            && word.bytes().filter(u8::is_ascii_uppercase).count() >= 8
    };
    let with_slashes =
        text.split(|letter: char| !letter.is_ascii_alphanumeric() && !"+/".contains(letter));
    with_slashes
        .filter(is_aws)
        .chain(words.filter(is_random))
        .fold(Cow::Borrowed(text), |text, word| Cow::Owned(text.replace(word, MASK)))
}

fn first_chars(text: &str, count: usize) -> &str {
    if text.len() <= count {
        return text;
    }
    text.char_indices().nth(count).map_or(text, |(end, _)| &text[..end])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_masked() {
        for (command, kept) in [
            ("API_KEY=hunter2 make", "API_KEY=*** make"),
            ("export DB_PASSWORD='two words'; make", "export DB_PASSWORD=***; make"),
            ("curl -H 'Authorization: Basic aGk=' x", "curl -H 'Authorization: ***' x"),
            (r#"curl -d '{"token": "hunter2"}'"#, r#"curl -d '{"token": ***}'"#),
            ("deploy --api-key hunter2 now", "deploy --api-key *** now"),
            ("psql postgres://ada:hun@ter2@db/app", "psql postgres://***@db/app"),
            ("curl -u ada:hunter2 x", "curl -u ada:*** x"),
            ("mysql -u root -phunter2 app", "mysql -u root -p*** app"),
            ("use sk-abcdefghijklmnopqrstu", "use ***"),
            ("KEY=hunter2 PGPASS=hunter2 psql", "KEY=*** PGPASS=*** psql"),
            ("echo 'hun|ter2' | sudo -S ls", "echo *** | sudo -S ls"),
            ("curl 'https://x.example/a?sig=hunter2&b=1' -v", "curl 'https://x.example/a?***' -v"),
            ("gh secret set FOO --body hunter2 && ls", "gh secret set FOO *** && ls"),
            ("use AbCdEfGh1JkLm/NoPqRsT/uVwXyZaBcDeFgHiJkL", "use ***"),
            ("agent -p 'please fix the login bug'", "agent -p '…'"),
            ("login 9f8e7d6c5b4a39281706f5e4d3c2b1a0", "login ***"),
        ] {
            assert_eq!(excerpt(command), kept);
        }
    }

    #[test]
    fn ordinary_commands_are_kept() {
        for command in
            ["rg -n 'token' src/auth/password.rs", "mkdir -p out && cargo test -p driftgate-model"]
        {
            assert_eq!(excerpt(command), command);
        }
    }

    #[test]
    fn only_a_bounded_first_line_is_kept() {
        assert_eq!(excerpt("cat > a <<EOF\nthe body\nEOF"), "cat > a <<EOF …");
        assert_eq!(excerpt(&"é ".repeat(500)).chars().count(), KEPT_CHARS + 2);
    }
}
