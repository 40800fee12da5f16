//! Tells whether a ruling points at anything that another person could look up.

use std::sync::LazyLock;

use regex::Regex;

const FORMS: [&str; 7] = [
    r"`[^`]*[^`\s][^`]*`",
    // A file and a line, such as `src/a.rs:12`, but not a time (`12:30`) or a URL's port (`http://a.com:80`).
    r#"(?:^|[\s("'\[*])(?:(?:[A-Z]:)?[\w.@~$+()\[\]\\/-]*(?:\w\.[A-Za-z]\w*|[A-Za-z][\\/][\w.-]+|[a-z]file)|\.[a-z]+)(?::|#L|,? (?:at )?lines? |\()[1-9]"#,
    r"\w#L[1-9]",
    r"(?i)\blines? [\d–-]+ (?:of|in) \S+[./]\w",
    r"(?i)\bcall (?:#|no\. ?|id )?[a-z_-]*\d|\b(?:toolu|call)_[a-z]*\d",
    r"(?i)\bsession:? (?:id )?[a-z_#-]*\d",
    r"(?i)\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b",
];

pub(super) fn cites(text: &str) -> bool {
    static ANY: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&FORMS.map(|form| format!("(?:{form})")).join("|")).expect("valid patterns")
    });
    ANY.is_match(text)
}

#[cfg(test)]
mod tests {
    use super::cites;

    #[test]
    fn a_citation_is_a_place_a_call_a_session_or_code() {
        for text in [
            "see src/a.rs:12",
            "(a.py:3)",
            "app/[id]/(auth)/$a.tsx:12",
            "**src/c++/a.cpp:3**",
            "https://example.com/blob/main/a.rs#L12",
            "Makefile:7 has it",
            "bin/run line 4",
            "line 9 of a.ts",
            r"C:\a\b.cs(12,3)",
            "call #14 read it",
            "toolu_01Ab",
            "in session 43e9ef7a",
            "0696ef34-1111-2222-3333-444455556666",
            "`x?` returns early",
        ] {
            assert!(cites(text), "{text}");
        }
        for text in [
            "looks fine",
            "at 12:30",
            "a.rs",
            "` `",
            "`open",
            "a close call",
            "this session was fine",
            "http://a.com:80",
            "ratio:3",
            "v1.2:3",
        ] {
            assert!(!cites(text), "{text}");
        }
    }
}
