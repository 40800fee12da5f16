//! However the same logs arrive, the figures are the same.

use driftgate_model::Session;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use serde_json::json;

use crate::logs::{Claude, Codex, Log, Pi, claude, codex, codex_at, pi};
use crate::support::Bench;

/// One thing that an agent does: its kind, the file that it is done to, and whether it fails.
type Act = (u8, u8, bool);
type Files = Vec<(String, String)>;

fn act_claude(log: Log<Claude>, &(kind, file, fails): &Act) -> Log<Claude> {
    let (file, outcome) =
        (format!("f{file}"), if fails { Err("Exit code 1\nnö") } else { Ok("ök") });
    match kind {
        0 => log.user("go on"),
        1 => log.read(&file),
        2 => log.edit(&file, outcome),
        3 => log.bash("make", outcome),
        _ => {
            let id = format!("msg_in_two_lines_{}_{}", log.id, log.seconds);
            log.block(&id, json!({"type": "thinking", "thinking": file, "signature": ""}))
                .with(json!({"message": {"stop_reason": null, "usage": {"output_tokens": 1}}}))
                .block(&id, json!({"type": "text", "text": "The tests pass."}))
        }
    }
}

fn act_pi(log: Log<Pi>, &(kind, file, fails): &Act) -> Log<Pi> {
    match kind {
        0 => log.prompt(),
        1 => log.touch("read", &format!("f{file}")),
        2 => log.touch("edit", &format!("f{file}")),
        3 => log.call(
            "bash",
            json!({"command": "make"}),
            if fails { Err("Command exited with code 2") } else { Ok("") },
        ),
        _ => {
            let earlier = log.lines[log.lines.len() / 2]["id"].clone();
            log.prompt().with(json!({"parentId": earlier}))
        }
    }
}

fn act_codex(log: Log<Codex>, &(kind, file, fails): &Act) -> Log<Codex> {
    let code = i32::from(fails);
    match kind {
        0 => log.turn(),
        1 => log.exec(&format!("cat f{file}"), 0, "ök"),
        2 => log.exec(&format!("sed -i s/a/b/ f{file}"), code, ""),
        3 => log
            .call("exec_command", json!({"cmd": "make"}), "Process running with session ID 7")
            .call(
                "write_stdin",
                json!({"session_id": 7}),
                &format!("Process exited with code {code}"),
            ),
        _ => {
            let item = json!({"type": "CommandExecution", "id": log.id.clone() + &log.seconds.to_string(), "command": ["make"], "exit_code": code});
            log.custom("exec", "...", &[item], "Script completed")
        }
    }
}

/// For each agent: a session, an earlier copy of it, a fork, and where there are any, a subagent.
fn files([shared, rest, forked, delegated]: &[Vec<Act>; 4]) -> Files {
    let start = shared.iter().fold(claude("claude").user("go").read("f0"), act_claude);
    let claude = [
        rest.iter().fold(start.clone().say("on"), act_claude).to_string(),
        forked.iter().fold(start.fork("claude-fork").later(1000).say("or"), act_claude).to_string(),
        delegated
            .iter()
            .fold(start.subagent("a1").later(2000).user("look"), act_claude)
            .to_string(),
        start.to_string(),
    ];
    let start = shared.iter().fold(pi("pi").prompt().touch("read", "f0"), act_pi);
    let pi = [
        rest.iter().fold(start.clone(), act_pi).to_string(),
        forked.iter().fold(start.fork("pi-fork").later(1000).prompt(), act_pi).to_string(),
        start.to_string(),
    ];
    let start = shared.iter().fold(codex().exec("cat f0", 0, ""), act_codex);
    let copy = |seconds, header| codex_at(seconds, header).replay(&start).turn();
    let codex = [
        rest.iter().fold(start.clone(), act_codex).to_string(),
        forked.iter().fold(copy(1000, json!({"forked_from_id": start.id})), act_codex).to_string(),
        delegated
            .iter()
            .fold(copy(2000, json!({"parent_thread_id": start.id})), act_codex)
            .to_string(),
        start.to_string(),
    ];
    let texts = claude.into_iter().chain(pi).chain(codex);
    texts.enumerate().map(|(number, text)| (format!("{number}.jsonl"), text)).collect()
}

fn scripts() -> impl Strategy<Value = [Vec<Act>; 4]> {
    prop::array::uniform4(prop::collection::vec((0..5_u8, 0..3_u8, any::<bool>()), 0..10))
}

fn all_at_once(files: &Files) -> Vec<Session> {
    let mut bench = Bench::new();
    files.iter().for_each(|(name, text)| drop(bench.write(name, text)));
    assert_eq!(bench.ingest_folder().problems, []);
    let sessions = bench.sessions();
    assert_eq!(sessions.len(), 6);
    sessions
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_order_of_files_does_not_matter(shuffled in scripts().prop_flat_map(|scripts| Just(files(&scripts)).prop_shuffle())) {
        let mut bench = Bench::new();
        shuffled.iter().for_each(|(name, text)| drop(bench.add(name, text)));
        prop_assert_eq!(bench.sessions(), all_at_once(&shuffled));
    }

    #[test]
    fn reading_twice_does_not_matter(scripts in scripts()) {
        let (files, mut bench) = (files(&scripts), Bench::new());
        for (name, text) in &files {
            bench.add(name, text);
            bench.add(&format!("copy-of-{name}"), text);
        }
        let again = driftgate_engine::ingest::IngestRequest { reread: true, ..crate::support::request(bench.folder.path()) };
        prop_assert_eq!(crate::support::ingest(&mut bench.engine, &again).files_read, 2 * files.len() as u64);
        prop_assert_eq!(bench.sessions(), all_at_once(&files));
    }

    #[test]
    fn reading_growing_files_in_pieces_does_not_matter(scripts in scripts(), cuts in prop::collection::vec(any::<Index>(), 1..5)) {
        let (files, mut bench) = (files(&scripts), Bench::new());
        let mut cuts: Vec<usize> = cuts.iter().map(|cut| cut.index(1000)).chain([1000]).collect();
        cuts.sort_unstable();
        cuts.dedup();
        let mut lines_read = 0;
        for thousandths in cuts {
            for (name, text) in &files {
                lines_read += bench.add(name, &text.as_bytes()[..text.len() * thousandths / 1000]).lines_read;
            }
        }
        prop_assert_eq!(bench.sessions(), all_at_once(&files));
        prop_assert_eq!(lines_read as usize, files.iter().map(|(_, text)| text.lines().count()).sum::<usize>());
    }

    #[test]
    fn a_fork_adds_only_its_own_calls_to_the_total(scripts in scripts()) {
        let calls = |acts: &Vec<Act>| acts.iter().filter(|(kind, ..)| (1..=3).contains(kind)).count() as f64;
        let sessions = all_at_once(&files(&scripts));
        let total = |agent: &str| sessions.iter().filter(|session| session.key.agent == agent).map(Session::tool_calls).sum::<f64>();
        prop_assert_eq!(total("claude-code"), 1.0 + scripts.iter().map(calls).sum::<f64>());
        prop_assert_eq!(total("pi"), 1.0 + scripts[..3].iter().map(calls).sum::<f64>());
    }
}
