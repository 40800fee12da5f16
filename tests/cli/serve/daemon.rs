//! Starts the daemon, talks to it, and ends it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use reqwest::blocking::{Client, RequestBuilder, Response};
use serde_json::Value;

use crate::support::Home;

pub const SERVE: &str = "serve --http 0 --grpc 0";
pub const JSON: &str = "application/json";
pub const PROTOBUF: &str = "application/x-protobuf";

pub struct Daemon {
    process: Child,
    client: Client,
    log: Arc<Mutex<String>>,
    /// As `host:port`.
    pub http: String,
    pub grpc: String,
}

impl Daemon {
    pub fn start(home: &Home) -> Self {
        Self::spawn(&mut home.command(SERVE))
    }

    #[expect(clippy::print_stderr, reason = "a test that fails shows what the daemon logged")]
    pub fn spawn(command: &mut Command) -> Self {
        let mut process = command.stderr(Stdio::piped()).spawn().unwrap();
        let mut log = BufReader::new(process.stderr.take().unwrap()).lines().map_while(Result::ok);
        let mut addresses = log.by_ref().inspect(|line| eprintln!("{line}")).filter_map(|line| {
            Some(
                line.split_once("listening on http")?
                    .1
                    .split_once("://")?
                    .1
                    .split(' ')
                    .next()?
                    .to_owned(),
            )
        });
        let (http, grpc) = (addresses.next().unwrap(), addresses.next().unwrap());
        let kept = Arc::<Mutex<String>>::default();
        let daemon = Self { process, client: client(), log: kept.clone(), http, grpc };
        let lines = log.inspect(|line| eprintln!("{line}"));
        std::thread::spawn(move || lines.for_each(|line| kept.lock().unwrap().push_str(&line)));
        daemon
    }

    /// Since it began to listen.
    pub fn has_logged(&self, text: &str) -> bool {
        self.log.lock().unwrap().contains(text)
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.http)
    }

    pub fn get(&self, path: &str) -> RequestBuilder {
        self.client.get(format!("http://{}{path}", self.http))
    }

    pub fn post(&self, path: &str, content_type: &str, body: impl Into<Vec<u8>>) -> RequestBuilder {
        let request = self.client.post(format!("http://{}{path}", self.http));
        request.header("content-type", content_type).body(body.into())
    }

    #[track_caller]
    pub fn api(&self, route: &str) -> Value {
        let (status, body) = answer(self.get(&format!("/api/v1/{route}")));
        assert_eq!(status, 200, "{body}");
        body
    }

    /// A metric's sum over all sessions.
    pub fn total(&self, metric: &str) -> f64 {
        let sessions = self.api("sessions");
        let value = |session: &Value| session["metrics"][metric].as_f64();
        sessions.as_array().unwrap().iter().filter_map(value).sum()
    }

    pub fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(&self.http).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        stream
    }

    /// Opens a request for traces, and returns once the daemon is waiting for its body.
    pub fn begin_request(&self, body_bytes: usize) -> TcpStream {
        let mut stream = self.connect();
        write!(
            stream,
            "POST /v1/traces HTTP/1.1\r\nhost: localhost\r\ncontent-type: {PROTOBUF}\r\n\
             content-length: {body_bytes}\r\nexpect: 100-continue\r\nconnection: close\r\n\r\n"
        )
        .unwrap();
        let mut go_on = [0; 25];
        stream.read_exact(&mut go_on).unwrap();
        assert_eq!(&go_on, b"HTTP/1.1 100 Continue\r\n\r\n");
        stream
    }

    pub fn terminate(&self) {
        let kill = format!("kill -TERM {}", self.process.id());
        assert!(Command::new("/bin/sh").args(["-c", &kill]).status().unwrap().success());
    }

    pub fn exit_code(mut self) -> Option<i32> {
        self.process.wait().unwrap().code()
    }
}

/// Ends it with SIGKILL.
impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

pub fn client() -> Client {
    #[expect(deprecated, reason = "it is the provider that the daemon uses")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Client::builder().no_proxy().timeout(Duration::from_secs(60)).build().unwrap()
}

pub fn status(request: RequestBuilder) -> u16 {
    request.send().unwrap().status().as_u16()
}

pub fn answer(request: RequestBuilder) -> (u16, Value) {
    let response: Response = request.send().unwrap();
    (response.status().as_u16(), serde_json::from_slice(&response.bytes().unwrap()).unwrap())
}

/// Takes one request, answers it with `status`, and returns its head and body.
pub fn take(endpoint: &TcpListener, status: u16) -> (String, Vec<u8>) {
    take_with(endpoint, status, "", &[])
}

/// As [`take`], with further lines of headers and a body in the reply.
pub fn take_with(
    endpoint: &TcpListener,
    status: u16,
    headers: &str,
    reply: &[u8],
) -> (String, Vec<u8>) {
    let (mut stream, mut head) = (BufReader::new(endpoint.accept().unwrap().0), String::new());
    while stream.read_line(&mut head).unwrap() > 2 {}
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
    let mut body = vec![0; length.unwrap().parse().unwrap()];
    stream.read_exact(&mut body).unwrap();
    let length = reply.len();
    let start = format!(
        "HTTP/1.1 {status} \r\n{headers}content-length: {length}\r\nconnection: close\r\n\r\n"
    );
    stream.get_mut().write_all(&[start.as_bytes(), reply].concat()).unwrap();
    (head, body)
}

/// Everything up to the end of the connection.
pub fn rest(mut stream: TcpStream) -> String {
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes).unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}

#[track_caller]
pub fn eventually<T: PartialEq + std::fmt::Debug>(expected: T, mut actual: impl FnMut() -> T) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while actual() != expected && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(50));
    }
    assert_eq!(actual(), expected);
}
