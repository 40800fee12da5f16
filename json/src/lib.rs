//! Parses JSON of which most is long strings that nobody needs.
//!
//! An agent's log is mostly source code in strings, with an escape on every line of it. serde_json stops at
//! each escape even in a string that it skips, and this parser does not. It gives what serde_json
//! would, but lets pass control characters, halves of surrogate pairs, and bad escapes in strings that it skips, and
//! takes `100.0` and `"100"` for 100 where a number is wanted. It reports nothing:
//! whatever it cannot parse goes to serde_json, which says why.

mod parser;
mod raw;
mod strings;

use serde::Deserialize;

pub use self::raw::Raw;
pub use self::strings::string_end;

pub fn from_str<'a, T: Deserialize<'a>>(text: &'a str) -> serde_json::Result<T> {
    parser::parse(text).or_else(|_| serde_json::from_str(text))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use proptest::sample::Index;
    use proptest::test_runner::RngSeed;
    use serde::de::IgnoredAny;
    use serde_json::Value;

    use super::Raw;
    use super::parser::parse;

    fn values() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            any::<Option<bool>>().prop_map(Value::from),
            any::<i64>().prop_map(Value::from),
            any::<u64>().prop_map(Value::from),
            any::<f64>().prop_map(Value::from),
            r#"[a\\"\n\x01é😀{]{0,4}[ -~]{0,90}\\{0,3}[b\\"\té]{0,40}"#.prop_map(Value::from),
        ];
        leaf.prop_recursive(4, 24, 4, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::vec((r#"[a"]{0,2}"#, inner), 0..4).prop_map(Value::from_iter),
            ]
        })
    }

    #[test]
    fn escapes_give_what_they_do_in_serde_json() {
        for text in (0..140).map(|spaces| format!(r#""{:spaces$}\ud83d\uDE00\\\n\u00e9x""#, "")) {
            assert_eq!(parse::<String>(&text).ok(), serde_json::from_str(&text).ok(), "{text}");
        }
        for text in [r#""\ud83d\uDE00 \u00e9\/\b\f\r\t""#, r#""\u+123""#, r#""\é""#] {
            assert_eq!(parse::<String>(text).ok(), serde_json::from_str(text).ok(), "{text}");
        }
    }

    #[test]
    fn a_count_may_be_written_with_a_point_or_in_quotes() {
        assert_eq!(parse::<Vec<u64>>(r#"[100, 100.0, 1e2, "100", "100.0"]"#).unwrap(), [100; 5]);
        assert_eq!(parse::<Vec<f64>>(r#"["0.5", -2]"#).unwrap(), [0.5, -2.0]);
        for text in ["100.5", "-1", r#""1,000""#, r#""""#, r#"""#, "1e30"] {
            assert!(super::from_str::<u64>(text).is_err(), "{text}");
        }
    }

    #[test]
    fn half_a_surrogate_pair_is_replaced() {
        assert_eq!(parse::<String>(r#""\ud83d\u00e9 \ude00""#).unwrap(), "\u{fffd}é \u{fffd}");
    }

    #[test]
    fn what_is_too_deep_for_the_stack_is_left_to_serde_json() {
        let deep = "[".repeat(100_000) + &"]".repeat(100_000);
        assert!(
            parse::<IgnoredAny>(&deep).is_err() && super::from_str::<IgnoredAny>(&deep).is_ok()
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(9), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_value_is_parsed_skipped_and_kept_raw_without_help(value in values(), is_indented: bool) {
            let text = if is_indented { format!("{value:#}") } else { value.to_string() };
            prop_assert_eq!(parse::<Value>(&text).ok(), Some(value));
            prop_assert!(parse::<IgnoredAny>(&text).is_ok());
            let object = format!("{{\"a\": {text} }}");
            prop_assert_eq!(parse::<BTreeMap<&str, Raw<'_>>>(&object).ok().map(|it| it["a"].get()), Some(&*text));
        }

        #[test]
        fn nothing_is_parsed_that_serde_json_reads_otherwise(value in values(), at: Index, put in r#"[,:"\\{}\[\]0e.+ -]?"#) {
            let mut text = value.to_string();
            let at = text.floor_char_boundary(at.index(text.len()));
            text.replace_range(at..text.ceil_char_boundary(at + 1), &put);
            if let Ok(parsed) = parse::<Value>(&text) {
                prop_assert_eq!(Some(parsed), serde_json::from_str(&text).ok());
            }
            if !text.contains('\\') {
                prop_assert_eq!(parse::<IgnoredAny>(&text).is_ok(), serde_json::from_str::<IgnoredAny>(&text).is_ok());
            }
        }
    }
}
