//! A store in memory with a folder of logs beside it.

use std::path::{Path, PathBuf};

use driftgate_engine::config::Config;
use driftgate_engine::ingest::{Inputs, Report, Request};
use driftgate_engine::{Engine, Filter};
use driftgate_model::Session;
use driftgate_model::batch::UserAttributes;
use tempfile::TempDir;

pub struct Bench {
    pub folder: TempDir,
    pub engine: Engine,
}

impl Bench {
    /// Stores telemetry as the daemon does.
    pub fn receive(&mut self, batches: Vec<driftgate_model::batch::Batch>) {
        let writes = batches.into_iter().map(|batch| (driftgate_engine::Sender::Agent, batch));
        self.engine.write(writes.collect(), jiff::Timestamp::now().into()).unwrap();
    }

    pub fn new() -> Self {
        Self {
            folder: tempfile::tempdir().unwrap(),
            engine: Engine::in_memory(Config::default()).unwrap(),
        }
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, bytes).unwrap();
        path
    }

    pub fn ingest(&mut self, path: &Path) -> Report {
        self.engine.ingest(&request(path), &mut |_, _| {}).unwrap()
    }

    pub fn ingest_folder(&mut self) -> Report {
        self.engine.ingest(&request(self.folder.path()), &mut |_, _| {}).unwrap()
    }

    pub fn add(&mut self, name: &str, bytes: impl AsRef<[u8]>) -> Report {
        let path = self.write(name, bytes);
        self.ingest(&path)
    }

    pub fn sessions(&mut self) -> Vec<Session> {
        self.engine.sessions(&Filter::default()).unwrap()
    }

    pub fn only(&mut self) -> Session {
        let [session] = self.sessions().try_into().unwrap();
        session
    }

    pub fn session(&mut self, id: &str) -> Session {
        self.engine.session(id, None).unwrap().0
    }
}

pub fn request(path: &Path) -> Request {
    Request {
        inputs: Inputs::Named(vec![path.to_owned()]),
        given: UserAttributes::default(),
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
