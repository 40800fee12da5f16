//! A store in memory with a folder of logs beside it.

use driftgate_api::ReadApi;
use std::path::{Path, PathBuf};

use driftgate_api::writes::Batches;
use driftgate_api::{Api, Filter, IngestApi, Sender};
use driftgate_config::Config;
use driftgate_engine::hooks::Message;
use driftgate_engine::ingest::Reader;
use driftgate_engine::ingest::{IngestReport, IngestRequest, Inputs};
use driftgate_engine::{Local, Location};
use driftgate_model::Session;
use driftgate_model::batch::UserAttributes;
use driftgate_model::gate::Reply;
use driftgate_model::{Agent, Time};
use tempfile::TempDir;

pub struct Bench {
    pub folder: TempDir,
    pub engine: Local,
}

impl Bench {
    /// Stores telemetry as the daemon does.
    pub fn receive(&mut self, batches: Vec<driftgate_model::batch::Batch>) {
        self.engine.act_for(Sender::Agent.into());
        self.engine.write(Batches(batches)).unwrap();
        self.engine.act_for(Sender::Owner.into());
    }

    pub fn new() -> Self {
        Self {
            folder: tempfile::tempdir().unwrap(),
            engine: Local::in_memory(Config::default()).unwrap(),
        }
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, bytes).unwrap();
        path
    }

    pub fn ingest(&mut self, path: &Path) -> IngestReport {
        ingest(&mut self.engine, &request(path))
    }

    pub fn ingest_folder(&mut self) -> IngestReport {
        ingest(&mut self.engine, &request(self.folder.path()))
    }

    pub fn add(&mut self, name: &str, bytes: impl AsRef<[u8]>) -> IngestReport {
        let path = self.write(name, bytes);
        self.ingest(&path)
    }

    pub fn sessions(&mut self) -> Vec<Session> {
        self.engine.sessions(Filter::default()).unwrap()
    }

    pub fn only(&mut self) -> Session {
        let [session] = self.sessions().try_into().unwrap();
        session
    }

    pub fn session(&mut self, id: &str) -> Session {
        self.engine.session(id.to_owned(), None).unwrap()
    }
}

fn reader(engine: &Local) -> Reader {
    Reader::new(&Location::File(":memory:".into()), engine.config())
}

pub fn ingest(engine: &mut Local, request: &IngestRequest) -> IngestReport {
    reader(engine).ingest(engine, request, &mut |_, _| {}).unwrap()
}

/// Puts an agent's hook payload to the gate, or with no agent a request of the gate API.
pub fn ask_gate(engine: &mut Local, agent: Option<Agent>, body: &str, now: Time) -> Reply {
    let reader = reader(engine);
    let message = match agent {
        Some(agent) => Message::of_hook(&reader, agent, body.as_bytes(), now.timestamp()),
        None => Message::of_request(&reader, body.as_bytes(), now.timestamp()),
    };
    engine.clock = Some(now);
    message.unwrap().ask_gate(&reader, engine).unwrap()
}

pub fn request(path: &Path) -> IngestRequest {
    IngestRequest {
        inputs: Inputs::Named(vec![path.to_owned()]),
        user_attributes: UserAttributes::default(),
        reread: false,
    }
}

/// The one session in a log that has no broken line.
pub fn read(log: impl ToString) -> Session {
    let mut bench = Bench::new();
    assert_eq!(bench.add("log.jsonl", log.to_string()).problems, []);
    bench.only()
}

/// Checks figures that are written as `name=value`, with `?` for unknown.
#[track_caller]
pub fn expect(session: &Session, figures: &str) {
    let actual = |figure: &str| {
        let name = figure.split_once('=').unwrap().0;
        assert!(session.readings.get(name).is_some(), "there is no metric {name}");
        let value = session
            .readings
            .value(name)
            .map_or("?".to_owned(), |value| ((value * 1e6).round() / 1e6).to_string());
        format!("{name}={value}")
    };
    assert_eq!(figures.split(' ').map(actual).collect::<Vec<_>>().join(" "), figures);
}

pub fn basis(session: &Session, metric: &str) -> String {
    session
        .readings
        .measure(metric)
        .unwrap()
        .basis
        .as_ref()
        .map(ToString::to_string)
        .unwrap_or_default()
}

/// One of the files that tell the same short run in each format.
pub fn sample(name: &str) -> String {
    let path = format!("{}/../tests/samples/{name}", env!("CARGO_MANIFEST_DIR"));
    std::fs::read_to_string(path).unwrap()
}

pub fn sample_json(name: &str) -> serde_json::Value {
    serde_json::from_str(&sample(name)).unwrap()
}
