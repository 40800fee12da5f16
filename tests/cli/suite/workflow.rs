//! The GitHub Action's steps, and the example workflow played through them.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::tasks;
use crate::support::{Done, Home};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn program(home: &Home, program: impl AsRef<std::ffi::OsStr>, folder: &str) -> Command {
    let binary = Path::new(env!("CARGO_BIN_EXE_driftgate")).parent().unwrap();
    let mut command = Command::new(program);
    command.current_dir(home.path(folder)).env_clear().env("HOME", home.path(""));
    command.env("PATH", format!("{}:{}", binary.display(), std::env::var("PATH").unwrap()));
    command
}

fn step(home: &Home, folder: &str, name: &str) -> Command {
    let mut step = program(home, format!("{ROOT}/action/step.sh"), folder);
    step.arg(name).env("RUNNER_TEMP", home.path("")).env("JUNIT", "r.xml");
    step.env("GITHUB_STEP_SUMMARY", home.path("summary")).env("GITHUB_OUTPUT", home.path("output"));
    step
}

#[test]
fn the_action_passes_on_the_arguments_the_reports_and_the_exit_code() {
    let home = Home::with_history(2, 0);
    for (allows, code) in [("false", 3), ("true", 0)] {
        let inputs = [
            ("ARGS", "check --project 'app' --model *"),
            ("ALLOW_UNDECIDED", allows),
            ("BASE", "1234abcd"),
        ];
        let done = home.finish(step(&home, "", "run").envs(inputs));
        assert!(done.code == code && done.out.starts_with("::warning"), "{done:?}");
    }
    for (file, text) in [("output", "exit-code=3"), ("summary", "undecided"), ("r.xml", "<skipped")]
    {
        assert!(std::fs::read_to_string(home.path(file)).unwrap().contains(text), "{file}");
    }
}

/// A repository whose agent copies its answer from AGENTS.md, with what GitHub does around the example's job.
struct Hosted(Home);

impl Hosted {
    fn new() -> Self {
        let hosted = Self(Home::new());
        let agent = r#"[ "$KEY" ] || { echo "Invalid API key · Please run /login"; exit 1; }; head -n 1 AGENTS.md > answer"#;
        let suite = "agent = ['sh', '{suite_dir}/agent.sh']\nworkspace = '..'\nexclude = ['.git']\nparallel = 2\n\
                     grader = 'sh $DRIFTGATE_SUITE_DIR/grade.sh'";
        hosted.0.write("origin/evals/suite.toml", suite.to_owned() + &tasks(["a", "b"]));
        hosted.0.write("origin/evals/agent.sh", agent);
        hosted.0.write("origin/evals/grade.sh", "grep -x right answer");
        hosted.0.write("origin/AGENTS.md", "right\n");
        hosted.shell(
            "git init -qb main && git config user.name a && git config user.email a@example.com",
        );
        hosted.shell("git add . && git commit -qm first");
        hosted
    }

    fn shell(&self, line: &str) -> String {
        let done = self.0.finish(program(&self.0, "sh", "origin").args(["-ec", line]));
        assert_eq!(done.code, 0, "{done:?}");
        done.out.trim().to_owned()
    }

    /// Runs the job on a shallow clone of a branch. Only `main` saves its store for later jobs.
    fn job(&self, branch: &str, more: &[(&str, &str)]) -> Done {
        let [base, sha] = ["main", branch].map(|it| self.shell(&format!("git rev-parse {it}")));
        self.shell(&format!(
            "rm -rf ../job ../store; git clone -q --depth 1 -b {branch} file://$PWD ../job; cp -r ../cache ../store || true"
        ));
        let workflow = std::fs::read_to_string(format!("{ROOT}/examples/ci/github.yml")).unwrap();
        let workflow: Value = serde_saphyr::from_str(&workflow).unwrap();
        let mut steps = workflow["jobs"]["suite"]["steps"].as_array().unwrap().iter();
        let arguments = steps.find_map(|step| step["with"]["args"].as_str()).unwrap();
        let (arm, base) = if branch == "main" { ("nightly", "") } else { (&*sha, &*base) };
        let arm_of_event = "${{ github.event_name == 'pull_request' && github.sha || 'nightly' }}";
        let arguments = arguments.replace(arm_of_event, arm);
        if !base.is_empty() {
            let fetched = self.0.finish(step(&self.0, "job", "fetch").env("BASE", base));
            assert_eq!(fetched.code, 0, "{fetched:?}");
        }
        let mut run = step(&self.0, "job", "run");
        run.envs([
            ("ARGS", &*arguments),
            ("BASE", base),
            ("ALLOW_UNDECIDED", "false"),
            ("KEY", "k"),
        ]);
        let done = self
            .0
            .finish(run.env("DRIFTGATE_DB", self.0.path("store/s.db")).envs(more.iter().copied()));
        if branch == "main" {
            self.shell("rm -rf ../cache; cp -r ../store ../cache");
        }
        done
    }

    #[track_caller]
    fn expect(&self, branch: &str, more: &[(&str, &str)], code: i32, words: &str) {
        let done = self.job(branch, more);
        assert!(done.code == code && done.out.contains(words), "{done:?}");
    }

    fn branch(&self, name: &str, edit: &str) {
        self.shell(&format!("git switch -qc {name} main; {edit}; git add .; git commit -qm {name}; git switch -q main"));
    }
}

#[test]
fn the_example_workflow_tells_a_harmless_change_from_a_bad_one_an_edited_grader_and_an_outage() {
    let hosted = Hosted::new();
    hosted.expect("main", &[("ACCEPT", "true")], 0, "Later runs will be held against this one");
    hosted.expect(
        "main",
        &[("KEY", "")],
        3,
        "6 of 6 attempts could not be graded: the API key was refused",
    );

    hosted.branch("harmless", "echo Be brief. >> AGENTS.md");
    hosted.expect("harmless", &[], 0, "held against 1 earlier run of nightly");
    hosted.expect("harmless", &[("KEY", "")], 3, "the API key was refused");

    hosted.branch("bad", "echo wrong > AGENTS.md");
    hosted.expect("bad", &[], 1, "fell from 100%25 to 0%25");
    let summary = std::fs::read_to_string(hosted.0.path("summary")).unwrap();
    assert!(summary.contains("| a | 100% of 3 | 0% of 3 | −100 |"), "{summary}");

    let any_answer = r#"sed -i "s/^grader.*/grader = 'true'/" evals/suite.toml"#;
    hosted.branch("hidden", &format!("echo wrong > AGENTS.md; {any_answer}"));
    hosted.expect("hidden", &[], 1, "another grader for a, b");

    hosted.branch("reworded", "echo 'grep -i right answer' > evals/grade.sh");
    hosted.expect("reworded", &[], 3, "other content in the grader's grade.sh");
    hosted.expect("reworded", &[("ACCEPT", "true")], 0, "Later runs");

    hosted.shell("rm -r ../cache");
    hosted.expect("harmless", &[], 0, "::warning title=driftgate::The store has no earlier result");
    hosted.expect("hidden", &[], 1, "is below 95%25");
}

#[test]
fn a_pull_request_cannot_take_a_rule_out_of_the_config() {
    let hosted = Hosted::new();
    hosted.0.write("origin/driftgate.toml", "assertions = [{ type = 'read-before-edit' }]");
    hosted.shell("git add . && git commit -qm rule");
    hosted.branch("lax", "rm driftgate.toml");
    // The gate sees nothing of this agent, so it passes only where there is no assertion to answer.
    hosted.expect("lax", &[], 3, "the gate saw no session");
    hosted.expect("lax", &[], 3, "a changed or removed assertion");
    hosted.expect("lax", &[("ACCEPT", "true")], 0, "the gate saw no session");
}
