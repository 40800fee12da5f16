//! Recognises the commands that run tests, builds and linters, also through a task runner.

use driftgate_model::fact::Check;

use super::lexer::Word;
use super::programs::{self, skip_flags};
use crate::word_list::WordList;

static TEST_RUNNERS: WordList = WordList::new(
    "pytest py.test unittest nose2 nosetests trial tox nox behave jest vitest mocha ava jasmine karma tap \
    uvu rspec cucumber phpunit pest ctest bats prove busted gotestsum ginkgo invoke-pester",
);
static LINTERS: WordList = WordList::new(
    "ruff flake8 pylint black isort eslint prettier biome oxlint ultracite stylelint golangci-lint gofmt \
    staticcheck rustfmt shellcheck rubocop phpcs swiftlint pre-commit markdownlint actionlint",
);
static COMPILERS: WordList =
    WordList::new("tsc vue-tsc tsgo mypy pyright ty rustc gcc g++ clang javac ninja msbuild");
/// Programs whose first operand names the task, as in `cargo test`.
static TAKE_ONE_TASK: WordList = WordList::new(
    "cargo go npm pnpm yarn bun deno mise mix dotnet swift flutter dart bazel bazelisk composer rails \
    zig stack cabal lein meson hatch pdm poe dune forge ng playwright manage.py artisan",
);
/// Programs of which every operand may be a task.
static TAKE_MANY_TASKS: WordList = WordList::new(
    "make gmake just task rake turbo nx lerna mvn mvnw gradle gradlew sbt xcodebuild invoke",
);
/// Flags of task runners that take a value.
const VALUED: &[&str] =
    &["-C", "-F", "-f", "-w", "-x", "--filter", "--dir", "--cwd", "--prefix", "--workspace"];
/// With one of these, a test runner runs no test.
const DRY: [&str; 10] = [
    "--version",
    "--help",
    "-h",
    "--collect-only",
    "--co",
    "--list",
    "-list",
    "--listTests",
    "--no-run",
    "--dry-run",
];

/// The check that a program runs with these arguments. `program` is a [`programs::name`].
pub(super) fn of(program: &str, arguments: &[Word]) -> Option<Check> {
    let has = |flag: &str| arguments.iter().any(|word| word.text == flag);
    if DRY.into_iter().any(has) || (program == "go" && has("-c")) {
        return None;
    }
    let after_flags = skip_flags(arguments, VALUED);
    let first = after_flags.first().map_or("", |word| word.text.as_str());
    let rest = after_flags.get(1..).unwrap_or_default();
    let program = program.split('@').next().unwrap_or(program);
    match program {
        "node" | "tsx" if has("--test") => Some(Check::Tests),
        "cypress" if first == "run" => Some(Check::Tests),
        "gh" | "glab" if matches!(first, "run" | "ci") || has("checks") => Some(Check::Remote),
        "sh" | "bash" | "node" | "ruby" | "php" | "python" | "python3" | "py" => {
            of(&programs::name(first), rest).filter(|_| !first.is_empty() && !has("-c"))
        }
        _ if TEST_RUNNERS.contains(program) || is_test_script(program) => Some(Check::Tests),
        _ if LINTERS.contains(program) => Some(Check::Lint),
        _ if COMPILERS.contains(program) => Some(Check::Build),
        "go" | "cargo" | "dotnet" | "swift" | "dart" | "zig" if first == "run" => None,
        "cargo" if first == "check" => Some(Check::Build),
        "make" | "gradle" | "gradlew" | "mvn" | "mvnw" if has("check") || has("verify") => {
            Some(Check::Build)
        }
        _ if TAKE_ONE_TASK.contains(program) => match first {
            "run" | "run-script" | "task" | "-r" => of(program, rest),
            _ if first.starts_with('+') => of(program, rest),
            "workspace" => of(program, rest.get(1..)?),
            "t" if program == "npm" => Some(Check::Tests),
            "" => None,
            _ => of_task(first).or_else(|| of(first, rest)),
        },
        _ if TAKE_MANY_TASKS.contains(program) => {
            programs::operands(arguments, VALUED).iter().filter_map(|it| of_task(&it.text)).max()
        }
        _ => None,
    }
}

/// The check that a task runs, judged by the words of its name, such as `test:unit` or `lint-fix`.
fn of_task(name: &str) -> Option<Check> {
    if name.contains(['/', '=']) {
        return None;
    }
    let words = crate::reduce::identifier::words(name);
    let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(&word.as_str()));
    if has(&["build", "compile", "tsc", "typecheck", "types", "type", "assemble"]) {
        Some(Check::Build)
    } else if has(&["setup", "install", "clean", "seed", "generate", "db", "server"]) {
        None
    } else if has(&["lint", "fmt", "format", "clippy", "vet", "credo"]) {
        Some(Check::Lint)
    } else if has(&["test", "tests", "nextest", "spec", "e2e"]) {
        Some(Check::Tests)
    } else {
        has(&["check"]).then_some(Check::Lint)
    }
}

/// Whether a file's name is that of a test script, such as `run_tests.sh` or `test_cart.py`.
fn is_test_script(name: &str) -> bool {
    let Some((stem, extension)) = name.rsplit_once('.') else { return false };
    matches!(stem, "test" | "tests" | "runtests" | "run_tests" | "run-tests")
        && matches!(extension, "sh" | "py" | "ps1" | "bat")
        || (extension == "py" && stem.starts_with("test_"))
}
