//! `report`: one file, and what `--anonymize` leaves out of it.

use crate::support::{Home, Script};

#[test]
fn a_report_stands_alone_and_can_leave_out_every_name() {
    let home = Home::new();
    home.configure("cohort.labels = ['secretkey']\nmetrics.'score.secretscore'.watch = true");
    for number in 0..34 {
        let text = Script {
            project: "secretproject",
            number,
            careless: number >= 30,
            ..Script::default()
        }
        .text();
        home.write(
            "s.jsonl",
            text.replace("src/", "secretfolder/")
                .replace("model-", "/secrethome/secretmodel-")
                .replace("/secrethome/secretmodel-a", "secretvendor/gpt-5")
                .replace(r#""total":0.02"#, r#""total":0"#)
                .replace("make test", "make secrettarget"),
        );
        home.ok(&format!(
            "ingest s.jsonl --label secretkey=secretteam --label secretlabel=secretbranch{}",
            number / 30
        ));
    }
    home.ok("halt secretproject-032 --reason secretreason");
    let [plain, anonymous] =
        ["", "--anonymize"].map(|option| home.ok(&format!("report --out - {option}")));
    for name in ["project", "folder", "target", "team", "branch", "reason", "model", "score"] {
        assert!(plain.contains(&format!("secret{name}")), "{name}");
    }
    assert!(
        !anonymous.contains("secret") && anonymous.contains("pi in project 1, label 1=value 1")
    );
    for report in [plain, anonymous] {
        assert!(
            ["Degraded", "id=\"metric-read_edit_ratio\"", "Unread edit", "gpt-5 → "]
                .iter()
                .all(|text| report.contains(text))
        );
        assert!(["<script", "<link", " src=", " href="].iter().all(|text| !report.contains(text)));
    }
    assert!(
        home.error("report --out .local/share/driftgate/store.db").contains("is the store itself")
    );
    assert!(
        home.error("report --label secretlabel=secretbranch0")
            .contains("to split them by `secretlabel`")
    );
    assert!(home.ok("report --out - --since all").contains("Degraded"));
    assert!(home.error("report --project other").contains("nothing to report"));
}
