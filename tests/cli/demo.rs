use crate::support::Home;

#[test]
fn the_demo_finds_its_incident_and_leaves_the_users_store_and_config_alone() {
    let home = Home::new();
    home.write("driftgate.toml", "not even TOML");
    let done = home.finish(home.command("demo").env("DRIFTGATE_DB", home.path("mine.db")));
    assert_eq!(done.code, 0, "{done:?}");
    for expected in
        ["synthetic", "DEGRADED  pi in demo-shop", "read_edit_ratio fell", "That check exits 1."]
    {
        assert!(done.out.contains(expected), "{}", done.out);
    }
    assert!(!home.path("mine.db").exists() && !home.path(".local").exists());

    home.write("driftgate.toml", "");
    let suggested = done.out.lines().find_map(|line| line.split_once("driftgate show")).unwrap().1;
    let shown = home.ok(&format!("show {}", suggested.replace('~', ".")));
    assert!(shown.contains("synthetic=true") && shown.contains("UNREAD EDIT"), "{shown}");
}
