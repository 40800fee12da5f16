//! Tests what command lines are found to read, edit and run.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn effects(line: &str, dialect: Dialect, cwd: Option<&str>) -> Effects {
    super::effects(line, dialect, cwd, &mut CheckWalk::default())
}

/// The touches of a command run in `/app`, as `Access path`.
fn touches(line: &str) -> String {
    let describe = |touch: &Touch| {
        let path = touch.path.as_deref().unwrap_or("?");
        format!("{:?} {}", touch.access, path.trim_start_matches("/app/"))
    };
    effects(line, Dialect::Posix, Some("/app"))
        .touches
        .iter()
        .map(describe)
        .collect::<Vec<_>>()
        .join(", ")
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
fn a_wrapper_hides_nothing() {
    for wrapper in [
        "rtk",
        "rtk -v proxy",
        "/usr/bin/env -u X A=1",
        "sudo -u app -E nice -n 5 stdbuf -oL",
        "timeout -s KILL 5",
        "flock -w 3 /tmp/lock",
        "uv run --project api",
        "mise exec node@22 --",
        "direnv exec .",
        "nix develop .#ci --command",
        "conda run -n py3",
        "op run --env-file=.env --",
        "wsl -d Ubuntu -e",
        "cmd /c",
        "busybox",
        "never-heard-of-it",
        "never-heard-of-it run --",
    ] {
        assert_eq!(touches(&format!("{wrapper} sed -n 1,9p a.rs")), "Read a.rs", "{wrapper}");
        assert_eq!(touches(&format!("{wrapper} sed -i s/x/y/ a.rs")), "Edit a.rs", "{wrapper}");
        let search = effects(&format!("{wrapper} rg -n x src"), Dialect::Posix, None);
        assert_eq!((search.searches, search.runs), (1, false), "{wrapper}");
    }
    assert_eq!(touches("rtk read a.rs -l aggressive"), "Read a.rs");
    for line in ["read a.rs", "gsutil cat gs://b/a.rs", "man cat a.rs", "ssh host cat a.rs"] {
        assert_eq!(touches(line), "", "{line}");
    }
}

#[test]
fn powershell_and_cmd() {
    for (line, expected) in [
        ("$lines = Get-Content a; $lines[10..60]", "Read a"),
        ("$c=Get-Content -Path a; $c[0..40]", "Read a"),
        ("(gc -literalpath 'a b' -Encoding UTF8)[1..3] -join \"`n\"", "Read a b"),
        (r#"$p = "src\a"; $i = 0; Get-Content $p | % { $i++; "$i $_" }"#, "Read src/a"),
        ("foreach ($f in 'a','b') { Get-Content $f -Raw }", "Read a, Read b"),
        ("Get-Content a,b | Select-Object -Skip 3", "Read a, Read b"),
        ("Get-Content a.py, b.py -Raw", "Read a.py, Read b.py"),
        ("Get-Content -Path 'a' , \"b\" ,c -Tail 5", "Read a, Read b, Read c"),
        ("Get-Content -Path:a.py; gc -LiteralPath:'b c'", "Read a.py, Read b c"),
        ("Set-Content -Path:a, b -Value:'x'", "Write a, Write b"),
        ("Set-Content a 'x', 'y'", "Write a"),
        (r"Get-Content Env:PATH; gc env:\HOME, a; Set-Content Variable:b 1", "Read a"),
        ("if (Test-Path a) { cat a -TotalCount 5 }", "Read a"),
        ("Get-Content (Join-Path $root a)", "Read ?"),
        ("[System.IO.File]::ReadAllText('a')", "Read a"),
        (r#"Set-Location "src\"; Get-Content a"#, "Read src/a"),
        (r#"powershell.exe -NoProfile -ExecutionPolicy Bypass -command "gc a""#, "Read a"),
        (r#"cmd.exe /d /c "cd /d src && type a.txt""#, "Read src/a.txt"),
        ("type cargo", ""),
        ("Set-Content -Value x -Path a -Encoding utf8", "Write a"),
        ("Set-Content -NoNewline a 'x y'", "Write a"),
        ("'x' | Add-Content a", "Append a"),
        ("'x' | Out-File -Append -FilePath a", "Append a"),
        ("'x' > a", "Write a"),
        ("Write-Output x >> a", "Append a"),
        ("@'\nit's; cat b\n'@ | Set-Content a", "Write a"),
        ("New-Item -ItemType File -Path a -Value x", "Write a"),
        ("[IO.File]::WriteAllText(\"a\", $text)", "Write a"),
        ("(Get-Content a) -replace 'x','y' | Set-Content a", "Edit a"),
        ("$t = Get-Content a -Raw; Set-Content a $t.Replace('x','y')", "Read a, Write a"),
        ("@'\n*** Begin Patch\n*** Update File: a\n'@ | apply_patch", "Edit a"),
        ("Move-Item -Destination b -Path a", "CopyFrom a, CopyTo b"),
        ("npm test | Select-Object -Last 9 | Out-File log", ""),
        ("New-Item -ItemType Directory a > $null", ""),
    ] {
        assert_eq!(touches(line), expected, "{line}");
    }
    let of = |line| effects(line, Dialect::PowerShell, None);
    assert!(!of("$l = gc a; for ($i=1; $i -le 9; $i++) { '{0}' -f $l[$i] }").runs);
    assert!(of(r#"& "C:\Program Files\nodejs\npm.cmd" test"#).runs);
    assert_eq!(of("gci -Recurse | sls x; Select-String x a; findstr x a").searches, 3);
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
fn pauses_and_tests_of_readiness_are_waits() {
    let pace = |line| effects(line, Dialect::Posix, None).pace;
    for line in [
        "nc -z localhost 3000",
        "timeout 2 ncat -vz db 5432 && echo up",
        "timeout /t 5",
        "cmd /c timeout /T 5 /nobreak",
        "timeout 5 > nul",
        "Test-NetConnection localhost -Port 3000",
        "(Test-NetConnection localhost -Port 3000).TcpTestSucceeded",
        "[System.Threading.Thread]::Sleep(500)",
        "ping -n 6 localhost",
        "redis-cli PING",
        "lsof -ti:3000",
        "ss -ltn | grep 3000",
        "bash -c '</dev/tcp/localhost/3000'",
    ] {
        assert_eq!(pace(line), Pace::Waits, "{line}");
    }
    for line in ["nc localhost 3000", "timeout 5 make", "redis-cli get a", "lsof a.txt"] {
        assert_eq!(pace(line), Pace::Once, "{line}");
    }
}

#[test]
fn a_filter_is_no_search() {
    assert_eq!(
        effects("rg x src && ls; git grep y; make | grep error", Dialect::Posix, None).searches,
        3
    );
}

#[test]
fn powershell_s_other_drives_hold_no_files() {
    let effects = effects(r"Get-ChildItem Env:; Remove-Item HKCU:\a", Dialect::PowerShell, None);
    assert_eq!((effects.searches, effects.changes_files), (0, false));
}

#[test]
fn an_edit_is_named_after_the_program_that_makes_it() {
    for (line, program) in [
        ("cd src && sed -i *** a.rs", Some("sed")),
        ("mkdir -p a; X=*** cat > a/b <<'***'", Some("cat")),
        ("cat a; make > log; echo *** | sudo tee b", Some("tee")),
        ("bash -c \"cd a && perl -pi -e *** b\"", Some("perl")),
        ("cd a && make …", None),
    ] {
        assert_eq!(editing_program(line).as_deref(), program, "{line}");
    }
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
        assert_eq!(effects(line, Dialect::Posix, None).no_match, expected, "{line}");
    }
}

#[test]
fn a_command_runs_something_only_after_its_last_edit() {
    assert!(effects("sed -i s/a/b/ a && make test", Dialect::Posix, None).runs);
    assert!(!effects("make test; sed -i s/a/b/ a", Dialect::Posix, None).runs);
    assert!(!effects("cat a | wc -l; git status", Dialect::Posix, None).runs);
}

#[test]
fn a_list_of_words_becomes_a_line() {
    assert_eq!(join(&["/bin/zsh", "-lc", "cat a"]), "cat a");
    assert_eq!(
        touches(&join(&["apply_patch", "*** Begin Patch\n*** Update File: it's\n"])),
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

fn checking(line: &str) -> driftgate_model::fact::Checking {
    let mut checks = CheckWalk::default();
    super::effects(line, Dialect::Posix, None, &mut checks);
    checks.finish(|_| true)
}

#[test]
fn test_commands_are_known_also_behind_wrappers_and_task_runners() {
    let runs_tests = |line: &str| checking(line).check == Some(driftgate_model::fact::Check::Tests);
    let tests = "uv run pytest -x|python -m unittest|cd web && npm test|pnpm --filter web test:unit|\
        pnpm vitest run|mise run test:ci|make -C api lint test|./gradlew testDebugUnitTest|\
        cargo +nightly nextest run|go test ./...|node --test|bash scripts/run_tests.sh|\
        python manage.py test|bash -lc 'bun test'|npx playwright test";
    for line in tests.split('|') {
        assert!(runs_tests(line), "{line}");
    }
    let others = "test -f a|pytest --version|go test -c|cargo run test|npm install jest|grep pytest a|\
        npm run test:setup|git add test_a.py|cargo test --no-run|python -c 'import pytest'";
    for line in others.split('|') {
        assert!(!runs_tests(line), "{line}");
    }
}

#[test]
fn the_exit_code_is_the_tests_only_if_nothing_drops_it() {
    use driftgate_model::fact::ExitMeans::{Nothing, Pass, PassOrFailure};
    for (line, means) in [
        ("cd api && pytest 2>&1", PassOrFailure),
        ("set -o pipefail; pytest | tail", PassOrFailure),
        ("ruff check && pytest", Pass),
        ("pytest | tail", Nothing),
        ("pytest || true", Nothing),
        ("pytest; echo done", Nothing),
        ("pytest a | tail; pytest b", Nothing),
        ("pytest &", Nothing),
    ] {
        assert_eq!(checking(line).exit, means, "{line}");
    }
}
