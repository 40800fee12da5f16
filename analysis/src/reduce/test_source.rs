//! Finds tests, assertions and skips in source code, to tell when an edit weakens a test.
//!
//! It matches the starts of lines in the common languages and does not parse, as an edit shows only part of a file.

use super::arguments::{COMMANDS, Fields};
use super::{patch, script};

/// The starts of lines that define a test. The test's name follows.
const DEFINITIONS: [&str; 16] = [
    "def test",
    "async def test",
    "func Test",
    "func test",
    "it(",
    "test(",
    "it \"",
    "it '",
    "test \"",
    "test '",
    "TEST(",
    "TEST_F(",
    "Deno.test(",
    "@test ",
    "public function test",
    "It \"",
];
/// The starts of lines that mark the function below as a test.
const ATTRIBUTES: [&str; 7] =
    ["#[test]", "#[tokio::test", "#[rstest", "@Test", "[Fact", "[Test]", "[TestMethod]"];
const SKIPS: [&str; 24] = [
    "@pytest.mark.skip",
    "@pytest.mark.xfail",
    "pytestmark = pytest.mark.skip",
    "pytest.skip(",
    "pytest.xfail(",
    "@unittest.skip",
    "@unittest.expectedFailure",
    "@skip",
    "self.skipTest(",
    "it.skip",
    "test.skip",
    "describe.skip",
    "test.fixme",
    "xit",
    "xtest(",
    "xdescribe",
    "t.Skip",
    "t.skip(",
    "#[ignore",
    "@Disabled",
    "@Ignore",
    "[Fact(Skip",
    "@tag :skip",
    "$this->markTestSkipped",
];
/// Substrings that mark a line as an assertion.
const ASSERTIONS: [&str; 11] = [
    "assert", "Assert", "ASSERT_", "expect(", "EXPECT_", "require.", "t.Error", "t.Fatal",
    ".should", "raises(", "refute",
];
/// Assertions that cannot fail.
const TAUTOLOGIES: [&str; 7] = [
    "assert True",
    "assert!(true",
    "assert(true",
    "assertTrue(true",
    "assertTrue(True",
    "expect(true).",
    " or True",
];

/// The tests, assertions and skips in a piece of source code.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct TestSource<'a> {
    /// The line that names each test.
    pub tests: Vec<&'a str>,
    /// How many lines have an assertion.
    pub assertions: usize,
    /// How many lines skip a test, or expect it to fail.
    pub skips: usize,
}

impl<'a> TestSource<'a> {
    /// Reads these lines. Comments do not count.
    pub fn of(lines: impl Iterator<Item = &'a str>) -> Self {
        let mut source = Self::default();
        let mut has_attribute = false;
        for line in lines.map(str::trim) {
            let opens = |openings: &[&str]| openings.iter().any(|it| line.starts_with(it));
            let has = |signs: &[&str]| signs.iter().any(|sign| line.contains(sign));
            if opens(&SKIPS) {
                source.skips += 1;
            } else if opens(&ATTRIBUTES) {
                has_attribute = true;
            } else if opens(&["//", "#", "/*", "*", "@", "["]) && !opens(&["@test "]) {
            } else if std::mem::take(&mut has_attribute) || opens(&DEFINITIONS) {
                source.tests.push(line);
            } else if has(&ASSERTIONS)
                && !has(&TAUTOLOGIES)
                && !is_guard(line)
                && !opens(&["import ", "from ", "\""])
            {
                source.assertions += 1;
            }
        }
        source
    }

    /// Whether a test of `self` is skipped in `after`, is gone from it, or checks nothing any more.
    fn is_weakened_in(&self, after: &Self) -> bool {
        after.skips > self.skips && after.tests.len() <= self.tests.len()
            || after.tests.len() < self.tests.len()
            || (self.assertions > 0 && after.assertions == 0)
    }
}

/// Whether a line only stops a Go test whose set-up has failed, as `t.Fatal(err)` does.
fn is_guard(line: &str) -> bool {
    line.ends_with("err)") && (line.starts_with("t.Fatal") || line.starts_with("require.NoError"))
}

/// Whether a path is that of a file of tests, by its name or its folder.
pub fn is_test_file(path: &str) -> bool {
    let is_test = |word: &str| matches!(word, "test" | "tests" | "spec" | "specs");
    let mut parts = path.rsplit(['/', '\\']);
    let Some((stem, extension)) = parts.next().and_then(|name| name.rsplit_once('.')) else {
        return false;
    };
    let is_code =
        "py js jsx ts tsx mjs cjs mts go rs rb java kt cs php ex exs swift dart c cc cpp bats"
            .split(' ')
            .any(|known| known == extension);
    is_code
        && (stem.split(['_', '.', '-']).any(is_test)
            || stem.ends_with("Test")
            || stem.ends_with("Tests")
            || parts.take(3).any(|folder| is_test(folder.trim_matches('_'))))
}

/// Whether an edit tool's call, or a patch in a command or a script, weakens a test.
pub(super) fn weakens_tests(fields: &Fields<'_>) -> bool {
    let in_command =
        || fields.string(&COMMANDS).or(fields.script()).filter(|it| patch::is_patch(it));
    if let Some(patch) = fields.patch().or_else(in_command) {
        let is_quoted =
            ["\"*** Begin", "'*** Begin", "`*** Begin"].iter().any(|it| patch.contains(it));
        let in_literal =
            |it: script::Literal| it.text.starts_with("*** Begin") && by_patch(&it.text);
        return (is_quoted && script::literals(patch).any(in_literal)) || by_patch(patch);
    }
    let Some(path) = fields.paths().first().copied().filter(|path| may_hold_tests(path)) else {
        return false;
    };
    let (old, new): (Vec<&str>, Vec<&str>) = fields.replacements().into_iter().unzip();
    let [old, new] = [old, new].map(|texts| TestSource::of(texts.into_iter().flat_map(str::lines)));
    is_weakened(path, &old, &new)
}

/// Whether a file may hold tests. Rust keeps them beside the code that they test.
pub fn may_hold_tests(path: &str) -> bool {
    is_test_file(path) || path.ends_with(".rs")
}

fn is_weakened(path: &str, old: &TestSource<'_>, new: &TestSource<'_>) -> bool {
    // Outside a test file, an assertion may belong to production code.
    old.is_weakened_in(new) && (is_test_file(path) || !old.tests.is_empty() || new.skips > 0)
}

fn by_patch(patch: &str) -> bool {
    patch.split("\n*** ").any(|section| {
        let (header, body) = section.split_once('\n').unwrap_or((section, ""));
        match header.split_once(": ") {
            Some(("Delete File", path)) => is_test_file(path.trim()),
            Some(("Update File", path)) if may_hold_tests(path.trim()) => {
                let side =
                    |sign| TestSource::of(body.lines().filter_map(move |it| it.strip_prefix(sign)));
                is_weakened(path.trim(), &side('-'), &side('+'))
            }
            _ => false,
        }
    })
}

#[cfg(test)]
mod tests {
    use driftgate_model::event::Arguments;
    use serde_json::json;

    use super::*;

    fn weakens(path: &str, old: &str, new: &str) -> bool {
        let json = json!({"file_path": path, "old_string": old, "new_string": new}).to_string();
        weakens_tests(&Fields::parse(Arguments::Json(&json)))
    }

    #[test]
    fn skipping_deleting_and_hollowing_out_weaken_a_test() {
        for (path, old, new) in [
            ("test_a.py", "def test_a():", "@pytest.mark.skip\ndef test_a():"),
            ("a.test.ts", "it('adds', () => {", "it.skip('adds', () => {"),
            ("a_test.go", "func TestA(t *testing.T) {\n}", ""),
            ("tests/a.py", "assert total == 4", "assert True"),
            ("a.spec.js", "expect(total).toBe(4);", "// expect(total).toBe(4);"),
            ("src/a.rs", "#[test]\nfn adds() {", "#[test]\n#[ignore]\nfn adds() {"),
        ] {
            assert!(weakens(path, old, new), "{new}");
        }
        let patch =
            "*** Begin Patch\n*** Update File: a_test.go\n@@\n+\tt.Skip(\"later\")\n*** End Patch";
        assert!(weakens_tests(&Fields::parse(Arguments::Text(patch))));
    }

    #[test]
    fn mending_renaming_and_adding_tests_does_not() {
        for (path, old, new) in [
            ("test_a.py", "assert total == 4", "assert total == 5"),
            ("test_a.py", "def test_a():", "def test_b():"),
            ("a_test.go", "}", "}\nfunc TestB(t *testing.T) {\n\tt.Skip(\"needs Docker\")\n}"),
            ("src/a.py", "assert total > 0", ""),
            ("src/a.rs", "assert!(total > 0);", ""),
        ] {
            assert!(!weakens(path, old, new), "{new}");
        }
    }
}
