//! Tests what is kept of a command line, and that no secret is.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn masked(line: &str) -> Masked {
    command(line, Dialect::Posix, &[])
}

/// Commands with `§` where it is plain that a secret stands.
const KNOWN: [&str; 24] = [
    "API_KEY='§' make",
    "export PGPASSWORD='§'; psql",
    "env -i DB_PASS='§' ./run",
    "$env:DB_PASSWORD = '§'",
    "$env:TOKEN='§'; npm test",
    "set API_TOKEN=§&& run.bat",
    "Connect-Db -User ops -Password '§'",
    "az login -u ops@example.com -p '§'",
    "deploy --api-key § now",
    "deploy --client-secret=§",
    "gh auth login --with-token <<< '§'",
    "echo '§' | docker login -u ops --password-stdin",
    "printf %s '§' | sudo -S ls",
    "vault login - <<EOF\n§\nEOF",
    "mysql -u root -p§ app",
    "sshpass -p '§' ssh host",
    "redis-cli -a § ping",
    "curl -u ada:§ https://example.com",
    "curl -H 'Authorization: Bearer §' https://example.com",
    r#"curl -d '{"user": "ada", "password": "§"}' https://example.com"#,
    "curl 'https://example.com/a?page=2&token=§'",
    "git clone https://ada:§@example.com/app.git",
    "aws configure set aws_secret_access_key §",
    "bash -lc 'cd app && TOKEN=§ make'",
];

/// Commands in which nothing says that `§` is a secret.
const UNMARKED: [&str; 42] = [
    "tool -p§",
    "xcodebuild -p§ -scheme §",
    "pwsh -NoProfile -File a.ps1 -P§ §",
    "busybox tool -s§",
    "flock § make",
    "sudo -x § cat a.txt",
    "npm test -- §",
    "make deploy §",
    "pytest --db §",
    "pytest --dsn=§",
    "git log -S§ --grep=§",
    "gh pr comment 1 --body §",
    "jq --arg a § .b file",
    "sed -i .bak s,a,§, file",
    "Set-Content -Path:.env §",
    "curl http://db:80/a?b=c@§",
    "./deploy.sh production §",
    "deploy §",
    "§",
    "tool -x§",
    "tool --name=§ -k §",
    "python3 manage.py adduser ada §",
    "npm run deploy -- §",
    "cargo run -- §",
    "make deploy DB=§",
    "docker run -e X=§ image",
    "git commit -m §",
    "git config user.thing §",
    "X=§",
    "list=(one §)",
    "for x in §; do use $x; done",
    "echo § > file",
    "echo $(tool §)",
    "cat > .env <<EOF\nX=§\nEOF",
    "make # §",
    "sed -i s/old/§/ file",
    "find . -exec tool § \\;",
    "ssh host 'tool §'",
    "Set-Content -Path .env -Value '§'",
    "'§' | Out-File key.txt",
    "@'\n§\n'@ | Set-Content a",
    "$c = New-Object PSCredential('ada', (ConvertTo-SecureString § -AsPlainText))",
];

const SECRETS: [&str; 9] = [
    "swordfish",
    "hunter22",
    "Xy7pass",
    "84629173",
    "correct-horse-battery",
    "wJalr/K7MDENG/bPxRfiCY",
    "/Kq8z+Lm4n/Tt==",
    "hvs.CAESIJ.qwerty",
    "winter.is/coming",
];

#[test]
fn no_secret_is_kept_wherever_it_stands() {
    for (template, secret) in KNOWN.iter().chain(&UNMARKED).flat_map(|it| SECRETS.map(|s| (it, s)))
    {
        let Masked { line, commands, .. } = masked(&template.replace('§', secret));
        let kept = format!("{line} {commands:?}");
        let mut pieces = secret.split(['/', '.', '+', '-', '=']).filter(|piece| piece.len() > 3);
        assert!(!pieces.any(|piece| kept.contains(piece)), "{template} kept {kept}");
    }
}

#[test]
fn a_known_secret_leaves_no_trace_in_the_digest() {
    for template in KNOWN {
        let [first, second] =
            ["swordfish", "Xy7/k.9z"].map(|secret| masked(&template.replace('§', secret)).digest);
        assert!(first.is_some() && first == second, "{template}");
    }
}

#[test]
fn many_guesses_fit_the_digest_of_what_looks_like_a_password() {
    let digest = |number| masked(&format!("./deploy.sh production Pw{number}x")).digest;
    let fitting = (1..5000).filter(|number| digest(*number) == digest(0)).count();
    assert!((5..50).contains(&fitting), "{fitting}");
}

#[test]
fn commands_that_differ_in_anything_else_have_different_digests() {
    for template in [
        "TOKEN=abcd ./check §",
        "echo abcd | gh secret set §",
        "echo §=1 >> .env",
        "curl -H 'Authorization: Bearer abcd' 'https://example.com/?q=§'",
        "TOKEN=abcd python3 <<EOF\nprint(§)\nEOF",
    ] {
        let [first, second] = ["ALPHA", "BETA"].map(|it| masked(&template.replace('§', it)).digest);
        assert_ne!(first, second, "{template}");
    }
}

#[test]
fn ordinary_commands_stay_whole() {
    for line in [
        "rg -n 'token' src/auth/password.rs",
        "mkdir -p out && cargo test -p driftgate-model 2>&1 | tail -20",
        "nl -ba src/a.rs | sed -n '1,80p'",
        "(cd web && npm run test:e2e); git push --force-with-lease origin fix/login",
        "CI=true uv run pytest tests/test_a.py::test_b -k slow",
        "git diff $(git merge-base HEAD main) -- docs",
        "curl -sf http://localhost:3000/api/health",
        "./deploy.sh production --dry-run --token $TOKEN",
        "kubectl get pods -o json",
        "busybox ls; stdbuf -oL make; flock /tmp/a.lock make; pixi run pytest",
        "somewrapper cat a.txt",
        "Xvfb -screen 0 -ac; Rscript a.txt; python3.12 a.py; MSBuild.exe a.sln",
        "powershell -NoProfile -NonInteractive -File a.ps1",
        "xcodebuild -scheme app -allowProvisioningUpdates build",
        "go test -race -count=1 -coverprofile c.out; terraform apply -auto-approve",
        "gh pr view 9406 --repo ada/shop --json title,body",
        "cd /home/Ada2x/shop && cat src/H2Console.java",
        r"$lines = Get-Content -Path src\a.ts -TotalCount 40",
    ] {
        assert_eq!(masked(line).line, line);
    }
}

#[test]
fn what_is_hidden_is_marked() {
    for (line, kept) in [
        ("API_TOKEN=abcd sh check.sh", "API_TOKEN=*** sh check.sh"),
        ("git commit -m 'fix the bug' # why\ngit push", "git commit -m '***'; git push"),
        ("cat > a <<EOF\nbody\nEOF", "cat > a <<'***'"),
        ("psql postgres://ada:a/b@c@db/app?x=1", "psql postgres://***@db/app?***"),
        ("curl https://hooks.example.com/T1/abc", "curl https://hooks.example.com/***"),
        ("grep -r Xy7pass .", "grep -r *** ."),
    ] {
        assert_eq!(masked(line).line, kept);
    }
}

#[test]
fn a_word_that_an_assertion_names_is_kept_unless_it_is_a_password() {
    let named = ["acme".to_owned()];
    let line = command("tool ACME db.acme.net other --password acme", Dialect::Posix, &named).line;
    assert_eq!(line, "tool ACME ***acme*** *** --password ***");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn no_syntax_lets_a_password_through(line in r#"([()<>|&;'"`\n #é={}@$-]|\$\(|<<|tool |sudo |bash -c |Get-Item |\$x = |Xy7pass){0,24}"#) {
        let Masked { line: kept, commands, .. } = masked(&line);
        prop_assert!(!format!("{kept}{commands:?}").contains("Xy7"), "{kept}");
    }
}

#[test]
fn a_password_that_looks_like_a_flag_is_masked() {
    for password in ["SECRET", "mypassword", "root", "dbToken"] {
        let masked = super::command(&format!("mysql -p{password}"), super::Dialect::Posix, &[]);
        assert_eq!(masked.line, "mysql -p***");
    }
}
