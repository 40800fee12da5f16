//! The session folders are followed through everything that happens to a file.

use std::fs;
use std::io::Write;

use super::daemon::{Daemon, SERVE, eventually};
use super::spans::gzip;
use crate::support::{Home, Script};

const FOLDER: &str = ".pi/agent/sessions/app";

/// A session of 20 tool calls.
fn session(number: u32) -> String {
    Script { project: "app", number: 2 + 3 * number, ..Script::default() }.text()
}

fn lines_read(daemon: &Daemon) -> usize {
    let text = daemon.get("/metrics").send().unwrap().text().unwrap();
    let count = text.lines().find_map(|line| line.strip_prefix("driftgate_file_lines_total "));
    count.unwrap().parse().unwrap()
}

#[test]
fn a_file_in_a_new_folder_is_read_as_it_grows_and_each_line_once() {
    let home = Home::new();
    let daemon = Daemon::start(&home);
    let text = session(0);
    let (start, end) = text.split_at(text.match_indices('\n').nth(11).unwrap().0 + 20);
    let path = home.write(&format!("{FOLDER}/a.jsonl"), start);
    eventually(5.0, || daemon.total("tool_calls"));

    fs::File::options().append(true).open(path).unwrap().write_all(end.as_bytes()).unwrap();
    eventually(20.0, || daemon.total("tool_calls"));
    eventually(text.lines().count(), || lines_read(&daemon));
}

#[test]
fn rewriting_compressing_and_deleting_lose_and_repeat_nothing() {
    let home = Home::new();
    let path = home.write(&format!("{FOLDER}/a.jsonl"), session(0));
    let daemon = Daemon::start(&home);
    eventually(20.0, || daemon.total("tool_calls"));

    fs::write(&path, session(1)).unwrap();
    eventually(40.0, || daemon.total("tool_calls"));

    let before = lines_read(&daemon);
    let packed = home.write(&format!("{FOLDER}/a.jsonl.gz"), gzip(session(1).as_bytes()));
    fs::remove_file(&path).unwrap();
    eventually(true, || lines_read(&daemon) > before);
    assert_eq!(daemon.total("tool_calls"), 40.0);

    fs::remove_dir_all(packed.ancestors().nth(2).unwrap()).unwrap();
    home.write(&format!("{FOLDER}/b.jsonl"), session(2));
    eventually(60.0, || daemon.total("tool_calls"));
}

#[test]
fn a_restart_reads_only_what_came_meanwhile() {
    let home = Home::new();
    home.write(&format!("{FOLDER}/a.jsonl"), session(0));
    home.ok("ingest");
    home.write(&format!("{FOLDER}/b.jsonl"), session(1));
    let unwatched = Daemon::spawn(&mut home.command(&format!("{SERVE} --no-watch")));
    assert_eq!(unwatched.total("tool_calls"), 20.0);

    let daemon = Daemon::start(&home);
    eventually(session(1).lines().count(), || lines_read(&daemon));
    assert_eq!((daemon.total("tool_calls"), lines_read(&unwatched)), (40.0, 0));
}

#[cfg(unix)]
#[test]
fn a_folder_that_is_replaced_or_linked_in_is_followed() {
    let home = Home::new();
    home.write(&format!("{FOLDER}/a.jsonl"), session(0));
    let daemon = Daemon::start(&home);
    eventually(20.0, || daemon.total("tool_calls"));

    fs::rename(home.path(".pi"), home.path("old")).unwrap();
    home.write(&format!("{FOLDER}/b.jsonl"), session(1));
    eventually(40.0, || daemon.total("tool_calls"));

    home.write("elsewhere/c.jsonl", session(2));
    std::os::unix::fs::symlink(home.path("elsewhere"), home.path(&format!("{FOLDER}/link")))
        .unwrap();
    eventually(60.0, || daemon.total("tool_calls"));
    home.write("elsewhere/d.jsonl", session(3));
    eventually(80.0, || daemon.total("tool_calls"));
}
