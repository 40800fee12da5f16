//! Each sample has secrets in its prompt, thinking, answer, commands, arguments, files and output.

use crate::support::{Home, SAMPLES};

fn holds_secret(bytes: &[u8]) -> bool {
    String::from_utf8_lossy(bytes).contains("PLANTED")
}

#[test]
fn no_secret_reaches_the_store_an_export_a_report_or_a_message() {
    for file in std::fs::read_dir(SAMPLES).unwrap() {
        let (home, path) = (Home::new(), file.unwrap().path());
        let log = std::fs::read_to_string(&path).unwrap();
        assert!(["command", "output"].iter().all(|it| log.contains(&format!("PLANTED-{it}"))));
        home.write("logs/whole", &log);
        // Errors quote what they met, unless care is taken.
        home.write("logs/torn", log.replace("PLANTED-output", "\" PLANTED-output"));
        let misplaced = log
            .replace("\":10", "\":\"PLANTED-number\",\"x\":10")
            .replace("\": 10", "\": \"PLANTED-number\",\"x\":10");
        home.write("logs/misplaced", misplaced);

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
