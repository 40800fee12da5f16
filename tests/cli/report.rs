//! `report`: one file, and what `--anonymize` leaves out of it.

use crate::support::{Home, Script};

#[test]
fn a_report_stands_alone_and_can_leave_out_every_name() {
    let home = Home::new();
    home.configure("cohort.labels = ['team']");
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
                .replace("model-", "/secrethome/model-")
                .replace("make test", "make secrettarget"),
        );
        home.ok(&format!(
            "ingest s.jsonl --label team=secretteam --label branch=secretbranch{}",
            number / 30
        ));
    }
    home.ok("halt secretproject-032 --reason secretreason");
    let [plain, anonymous] =
        ["", "--anonymize"].map(|option| home.ok(&format!("report --out - {option}")));
    for name in ["project", "folder", "target", "team", "branch", "reason"] {
        assert!(plain.contains(&format!("secret{name}")), "{name}");
    }
    assert!(!anonymous.contains("secret") && anonymous.contains("pi in project 1, team=value 2"));
    for report in [plain, anonymous] {
        assert!(
            ["Degraded", "id=\"metric-read_edit_ratio\"", "Unread edit", "model-a → "]
                .iter()
                .all(|text| report.contains(text))
        );
        assert!(["<script", "<link", " src=", " href="].iter().all(|text| !report.contains(text)));
    }
    assert!(
        home.error("report --out .local/share/driftgate/store.db").contains("is the store itself")
    );
    assert!(
        home.error("report --label branch=secretbranch0").contains("to split them by `branch`")
    );
    assert!(home.ok("report --out - --since all").contains("Degraded"));
    assert!(home.error("report --project other").contains("nothing to report"));
}
