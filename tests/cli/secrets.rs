//! Each sample has secrets in its prompt, thinking, answer, commands, arguments, files and output.

use std::path::Path;

use crate::support::{Home, SAMPLES};

fn holds_secret(bytes: &[u8]) -> bool {
    String::from_utf8_lossy(bytes).contains("PLANTED")
}

/// A sample's text, or for a folder each file's, with its path below the sample.
fn files_of(path: &Path) -> Vec<(String, String)> {
    let Ok(entries) = path.read_dir() else {
        return vec![(String::new(), std::fs::read_to_string(path).unwrap())];
    };
    let mut files = Vec::new();
    for entry in entries.map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        let below = files_of(&entry.path()).into_iter();
        files.extend(below.map(|(rest, text)| (format!("/{name}{rest}"), text)));
    }
    files
}

#[test]
fn no_secret_reaches_the_store_an_export_a_report_or_a_message() {
    for file in std::fs::read_dir(SAMPLES).unwrap() {
        let (home, path) = (Home::new(), file.unwrap().path());
        let files = files_of(&path);
        let has = |secret: &str| files.iter().any(|(_, log)| log.contains(secret));
        // Cursor's transcript holds no tool output.
        assert!(
            has("PLANTED-command") && (has("PLANTED-output") || path.ends_with("cursor.jsonl"))
        );
        for (name, log) in &files {
            home.write(&format!("logs/whole{name}"), log);
            // Errors quote what they met, unless care is taken.
            let torn = log.replace("PLANTED-output", "\" PLANTED-output");
            home.write(&format!("logs/torn{name}"), torn);
            let misplaced = log
                .replace("\":10", "\":\"PLANTED-number\",\"x\":10")
                .replace("\": 10", "\": \"PLANTED-number\",\"x\":10");
            home.write(&format!("logs/misplaced{name}"), misplaced);
        }

        let mut commands =
            vec!["ingest logs".to_owned(), "ingest logs --reread --format json".to_owned()];
        commands.extend(
            ["sessions", "metrics", "events"].map(|view| format!("export {view} --format csv")),
        );
        commands.extend(
            [
                "export events",
                "report --out -",
                "doctor",
                "sessions",
                "check --format json",
                "diagnose",
                "diagnose --format json",
                "diagnose --format csv",
                "changes",
            ]
            .map(str::to_owned),
        );
        let mut said: String =
            commands.iter().map(|command| format!("{:?}", home.run(command))).collect();
        let id = home.json("sessions")[0]["id"].as_str().unwrap().to_owned();
        said += &home.ok(&format!("show {id}"));
        assert!(said.contains("API_TOKEN=*** sh check.sh") && said.contains("<html"), "{path:?}");
        assert!(!holds_secret(said.as_bytes()), "{path:?}: {said}");
        for stored in home.path(".local/share/driftgate").read_dir().unwrap() {
            assert!(!holds_secret(&std::fs::read(stored.unwrap().path()).unwrap()), "{path:?}");
        }
    }
}
