//! Tests the errors that are read from the output of compilers, linters and test runners.

use super::*;

fn read(output: &str, has_failed: bool) -> Vec<String> {
    let line = |it: Diagnostic| {
        format!("{}|{}|{}", it.file.unwrap_or_default(), it.line.unwrap_or(0), it.message)
    };
    errors(output, has_failed, &|path| path == "my notes").into_iter().map(line).collect()
}

#[test]
fn each_tools_output() {
    for (output, expected) in [
        (
            "t.py:4: AssertionError\n= short test summary info =\nFAILED t.py::test[a - b] - assert 0",
            &["|0|the test t.py::test[a - b] failed"][..],
        ),
        (
            "  process didn't exit successfully: `/p/target/debug/deps/it-0123456789abcdef` (signal: 6, SIGABRT)",
            &["|0|the test it failed"],
        ),
        ("a b.ts(1,7): error TS2322: No.\n  More.\n", &[][..]),
        (
            "a.ts(1,7): error TS2322: No.\n  More.\nerror TS5058: No path.",
            &["|0|error TS5058: No path.", "a.ts|1|error TS2322: No."],
        ),
        (
            "a.ts:1:7 - error TS2304: No.\n\n1 foo()\n\nFound 1 error in a.ts:1\n",
            &["a.ts|1|error TS2304: No."],
        ),
        (
            "warning: unused\n --> a.rs:1:1\nerror[E0308]: mismatched\n  --> a.rs:12:5\n   |\nnote: defined here\n --> b.rs:1:1\nerror: could not compile `a`",
            &["a.rs|12|error[E0308]: mismatched"],
        ),
        (
            "a.rs:2:5: error: bad\na.rs:2:5: error: bad\na.rs:2:9: error: bad\nwarning: build failed",
            &["a.rs|2|error: bad"; 2],
        ),
        (
            "test a::b ... FAILED\ntest a.rs - c (line 3) ... FAILED\nthread 'a::b' (7) panicked at a.rs:3:5:\nerror: test failed, to rerun pass `--lib`",
            &["|0|the test a.rs - c failed", "|0|the test a::b failed"],
        ),
        (
            r#"{"reason":"compiler-message","message":{"level":"error","code":{"code":"E1"},"message":"bad","spans":[{"is_primary":true,"file_name":"a.rs","line_start":4}]}}"#,
            &["a.rs|4|E1: bad"],
        ),
        (
            "F401 [*] `os` unused\n --> a.py:1:8\n  |\nhelp: Remove\n\nFound 1 error.",
            &["a.py|1|F401 `os` unused"],
        ),
        ("a.py:1:8: F401 [*] `os` unused", &["a.py|1|F401 `os` unused"]),
        (
            "[\n  {\"filename\": \"a.py\", \"code\": \"F1\", \"message\": \"bad\", \"location\": {\"row\": 2}}\n]",
            &["a.py|2|F1: bad"],
        ),
        (
            "\n/p/a.js\n  1:5   warning  unused   no-unused-vars\n  1:12  error    no foo   no-undef\n\n✖ 2 problems",
            &["/p/a.js|1|error no foo no-undef"],
        ),
        (
            r#"[{"filePath":"a.js","messages":[{"ruleId":"r","severity":1,"message":"hm","line":3}]}]"#,
            &["a.js|3|r: hm"],
        ),
        (
            "ran\n<testsuite name='s'><testcase name='a'/><testcase name='b'><failure>a.py:3: x</failure></testcase></testsuite>\ndone",
            &["|0|the test s.b failed"],
        ),
        ("FAILED t/a.py::test_b - assert 1 == 2", &["|0|the test t/a.py::test_b failed"]),
        (
            "my notes:3: bad\nx/y:4:worse\n12:30:45 started\n2026-03-01T12:30:45.1 up\nhttp://a.b:80: refused",
            &["my notes|3|bad", "x/y|4|worse"],
        ),
    ] {
        assert_eq!(read(output, true), expected, "{output}");
    }
}

#[test]
fn a_command_that_passed_has_only_the_errors_that_it_calls_so() {
    assert_eq!(
        read("a.c:1: warning: hm\na.c:2: hello\na.c:3: error: bad", false),
        ["a.c|3|error: bad"]
    );
}

/// The files hold what the real tools printed for small failing suites, without colours.
#[test]
fn each_test_runners_failures_are_read_by_name_and_nothing_else() {
    let in_node = &["a.test.js > adds up", "a.test.js > top #1", "b.test.js"][..];
    let in_jest = &[
        "j/a.test.js > cart › empty › adds up",
        "j/a.test.js > cart › empty › each 1",
        "j/a.test.js > cart › empty › each 2",
        "j/a.test.js > top",
        "j/b.test.js",
        "j/c.test.js > top",
    ];
    let in_vitest = &[
        "run (an unhandled error)",
        "v/a.test.mjs > cart > empty > adds up",
        "v/a.test.mjs > cart > empty > each 1",
        "v/a.test.mjs > cart > empty > each 2",
        "v/a.test.mjs > top",
        "v/b.test.mjs",
    ];
    let in_unittest = &[
        "test_a.T.test_a",
        "test_a.T.test_b",
        "test_a.T.test_c (i=1)",
        "test_a.T.test_c (i=2)",
        "test_a.T.test_d",
        "test_a.U.setUpClass",
        "unittest.loader._FailedTest.test_b",
    ];
    for (output, tests) in [
        (include_str!("outputs/node-20-tap.txt"), in_node),
        (include_str!("outputs/node-20-spec.txt"), in_node),
        (include_str!("outputs/node-24-spec.txt"), in_node),
        (include_str!("outputs/jest-30.txt"), in_jest),
        (include_str!("outputs/vitest-4.txt"), in_vitest),
        (include_str!("outputs/unittest-3.11.txt"), in_unittest),
    ] {
        let expected =
            Vec::from_iter(tests.iter().map(|test| format!("|0|the test {test} failed")));
        assert_eq!(read(output, true), expected);
        assert_eq!(read(&output.replace('\n', "\r\n"), true), expected);
        assert!(early_stop(output).is_none() && !ran_no_test(output));
    }
}

#[test]
fn two_failed_tests_of_one_name_are_two_and_a_linter_beside_them_is_still_read() {
    let output = "a.js:3: no semicolon\nnot ok 1 - works\nnot ok 2 - works\n";
    let test = "|0|the test works failed";
    assert_eq!(read(output, true), [test, test, "a.js|3|no semicolon"]);
}

#[test]
fn a_run_that_left_tests_out_is_known() {
    for stopped in [
        "error: test failed, to rerun pass `--lib`",
        "!!!!! Interrupted: 1 error during collection !!!!!",
        "!!!!! stopping after 1 failures !!!!!",
        "Test Suites: 1 failed, 1 of 3 total",
    ] {
        assert!(early_stop(stopped).is_some(), "{stopped}");
    }
    assert_eq!(
        early_stop("error: test failed, to rerun pass `--lib`\nerror: 1 target failed:"),
        None
    );
    let outputs = ["Ran 0 tests in 0.000s", "ℹ tests 0", "# tests 0\n# tests 2", "ok"];
    assert_eq!(outputs.map(ran_no_test), [true, true, false, false]);
}
