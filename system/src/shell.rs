//! Finds the shell for a user's command lines, and writes command lines for shells on Windows.

/// The POSIX shell. On Windows it is that of Git for Windows, or else `sh.exe` on `PATH`.
pub fn program() -> String {
    #[cfg(windows)]
    return gix_path::env::shell().to_string_lossy().into_owned();
    #[cfg(not(windows))]
    "/bin/sh".to_owned()
}

/// Joins paths, URLs and options into a line that PowerShell and Git Bash read alike. Backslashes
/// become slashes.
///
/// PowerShell prints a command that starts with a quote instead of running it, so each word's quotes
/// open as late as they can: `C:\Users\Ann Lee\a.exe` becomes `C:/Users/Ann' Lee/a.exe'`. A line that
/// needs no quotes also works in `cmd`.
pub fn windows_line<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let words = words.into_iter().map(|word| quote_late(&word.replace('\\', "/")));
    words.collect::<Vec<_>>().join(" ")
}

fn quote_late(word: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "/:._-".contains(letter);
    let Some(start) = word.find(|letter| !is_plain(letter)) else { return word.to_owned() };
    let mut quoted = format!("{}'", &word[..start]);
    for letter in word[start..].chars() {
        match letter {
            // PowerShell also treats typographic quotes, such as ‘ and ’, as single quotes.
            '\'' | '\u{2018}'..='\u{201b}' => quoted += &format!(r#"'"{letter}"'"#),
            _ => quoted.push(letter),
        }
    }
    quoted + "'"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_word_starts_with_a_quote() {
        for (word, expected) in [
            (r"C:\bin\driftgate.exe", "C:/bin/driftgate.exe"),
            ("http://127.0.0.1:4318", "http://127.0.0.1:4318"),
            (r"C:\Users\Ann Lee\$a&b.exe", "C:/Users/Ann' Lee/$a&b.exe'"),
            (r"C:\O'Neil\a.exe", r#"C:/O''"'"'Neil/a.exe'"#),
            (r"\\host\Zoë’s\a.db", r#"//host/Zo'ë'"’"'s/a.db'"#),
        ] {
            assert_eq!(windows_line([word, "hook"]), format!("{expected} hook"));
        }
    }
}
