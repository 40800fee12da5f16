use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// The touches of a command run in `/app`, as `Access path`.
fn touches(line: &str) -> String {
    let describe = |touch: &Touch| {
        let path = touch.path.as_deref().unwrap_or("?");
        format!("{:?} {}", touch.access, path.trim_start_matches("/app/"))
    };
    effects(line, Some("/app")).touches.iter().map(describe).collect::<Vec<_>>().join(", ")
}

#[test]
fn reads() {
    for (line, expected) in [
        ("cat a b", "Read a, Read b"),
        ("sed -n '1,20p' a && head -n 5 b; tail -3 c", "Read a, Read b, Read c"),
        ("nl -ba a | sed -n '4,9p'", "Read a"),
        ("sed -n -e 1p -e 5p a", "Read a"),
        ("awk -F: 'NR>3 {print $1}' a", "Read a"),
        ("cat 'two words' \"it's\" a\\ b 2>/dev/null", "Read two words, Read it's, Read a b"),
        ("FOO=1 timeout 5 cat <a", "Read a"),
        ("bash -lc 'cat a'", "Read a"),
        ("cat src/*.rs", "Read src/*.rs"),
        ("for f in a b; do cat \"src/${f}.rs\"; done", "Read src/a.rs, Read src/b.rs"),
        ("f=c; cat {a,b}.rs \"$PWD/$f\"", "Read a.rs, Read b.rs, Read c"),
        ("for f in $(ls); do cat \"$f\"; done", "Read ?"),
        ("git show HEAD~1:a", "Read a"),
        (r"Get-Content -Path src\a.rs -TotalCount 9", "Read src/a.rs"),
        ("git log | head -5", ""),
        ("echo 'cat a' # cat b", ""),
        ("cat a > b", ""),
    ] {
        assert_eq!(touches(line), expected, "{line}");
    }
}

#[test]
fn edits() {
    for (line, expected) in [
        ("sed -i 's/a/b/' a b", "Edit a, Edit b"),
        ("sed -i '' -e 's/a/b/' a", "Edit a"),
        ("sed -Ei.bak 's/a/b/' a", "Edit a"),
        ("perl -0pi -e 's/a/b/' a", "Edit a"),
        ("find . -exec sed -i s/x/y/ {} +", "Edit ?"),
        ("rg -l x | xargs sed -i s/x/y/", "Edit ?"),
        ("cat > a <<'EOF'\ncat secret\nEOF\ncat b", "Write a, Read b"),
        ("cat <<EOF | sudo tee a >/dev/null\nx\nEOF", "Write a"),
        ("echo x >> a", "Append a"),
        ("git apply <<EOF\n--- a/x\n+++ b/x\n--- /dev/null\n+++ b/y\nEOF", "Edit x, Write y"),
        ("mv a b", "CopyFrom a, CopyTo b"),
        ("make > log 2>&1 && make | tee log", ""),
        ("echo oops >&2", ""),
    ] {
        assert_eq!(touches(line), expected, "{line}");
    }
}

#[test]
fn one_patch_touches_many_files_even_when_its_delimiter_is_missing() {
    let patch = "apply_patch <<'P'\n*** Begin Patch\n*** Add File: n\n+x\n*** Update File: a\n*** Move to: b\n\
                 *** Delete File: d\n*** End Patch";
    assert_eq!(touches(patch), "Write n, Edit a, CopyFrom a, CopyTo b, Delete d");
}

#[test]
fn paths_follow_cd_until_its_subshell_ends() {
    assert_eq!(
        touches("cd src && cat a; (cd deep && cat b); cat c"),
        "Read src/a, Read src/deep/b, Read src/c"
    );
    assert_eq!(touches("cd \"$dir\" && sed -i s/a/b/ a"), "Edit ?");
}

#[test]
fn a_commit_message_is_not_a_command() {
    assert_eq!(
        touches("git commit -m \"$(cat <<'EOF'\nDon't (ever\ncat a\nEOF\n)\" && cat b"),
        "Read b"
    );
}

#[test]
fn a_filter_is_no_search() {
    assert_eq!(effects("rg x src && ls; git grep y; make | grep error", None).searches, 3);
}

#[test]
fn knows_when_exit_1_means_no_match() {
    for (line, expected) in [
        ("rg x", NoMatch::IfFilesExist),
        ("cd src && rg x && cat a", NoMatch::IfFilesExist),
        ("make | grep error", NoMatch::IfFilesExist),
        ("make && rg x", NoMatch::IfSilent),
        ("rg x; make", NoMatch::Never),
        ("rg x | make", NoMatch::Never),
    ] {
        assert_eq!(effects(line, None).no_match, expected, "{line}");
    }
}

#[test]
fn a_command_runs_something_only_after_its_last_edit() {
    assert!(effects("sed -i s/a/b/ a && make test", None).runs);
    assert!(!effects("make test; sed -i s/a/b/ a", None).runs);
    assert!(!effects("cat a | wc -l; git status", None).runs);
}

#[test]
fn a_list_of_words_becomes_a_line() {
    let words =
        |words: &[&str]| join(&words.iter().map(|word| word.to_string()).collect::<Vec<_>>());
    assert_eq!(words(&["/bin/zsh", "-lc", "cat a"]), "cat a");
    assert_eq!(
        touches(&words(&["apply_patch", "*** Begin Patch\n*** Update File: it's\n"])),
        "Edit it's"
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn garbage_after_a_read_does_not_hide_it(rest in r#"([()<>|&;'"`\\\n #é1]|\$\(|<<|cat|sed -i|for f in|f=|\$f|[{,}]|bash -c|cd){0,40}"#) {
        let found = touches(&format!("cat a\n{rest}"));
        prop_assert!(found.starts_with("Read a"), "{found}");
    }
}
