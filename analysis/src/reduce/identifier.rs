//! Splits the name of a tool, a flag or a key into words.

use super::limits;

/// Splits `snake_case`, `kebab-case` and `camelCase` into lower-case words. Of a huge name, only the end is split.
pub(super) fn words(name: &str) -> Vec<String> {
    let name = limits::tail(name, limits::SEARCHED_BYTES);
    let mut spaced = String::with_capacity(name.len() + 8);
    let mut after_lower = false;
    for letter in name.chars() {
        if letter.is_uppercase() && after_lower {
            spaced.push(' ');
        }
        after_lower = letter.is_lowercase();
        spaced.push(if letter.is_alphanumeric() { letter.to_ascii_lowercase() } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}
