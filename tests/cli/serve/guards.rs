//! Where the daemon listens, and whom it answers.

use std::net::TcpListener;

use serde_json::json;
use tonic::Code;

use super::daemon::{Daemon, JSON, SERVE, status};
use super::spans::{model_calls, over_grpc};
use crate::support::Home;

#[test]
fn an_address_beyond_loopback_needs_a_token() {
    for addresses in ["--http 0.0.0.0:0 --grpc 0", "--grpc [::]:0 --http 0"] {
        let message = Home::new().error(&format!("serve {addresses}"));
        assert!(message.contains(&addresses[..12]), "{message}");
        assert!(message.contains("DRIFTGATE_TOKEN"), "{message}");
    }
}

#[test]
fn a_port_in_use_names_the_flag_to_change() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    for (flag, other) in [("--http", "--grpc"), ("--grpc", "--http")] {
        let message = Home::new().error(&format!("serve {flag} {port} {other} 0"));
        assert!(message.contains(&format!("127.0.0.1:{port}")), "{message}");
        assert!(message.contains(flag) && !message.contains(other), "{message}");
    }
}

#[test]
fn with_a_token_only_its_holders_get_more_than_the_health() {
    let home = Home::new();
    let daemon = Daemon::spawn(home.command(SERVE).env("DRIFTGATE_TOKEN", "sesame"));
    let requests = || {
        [
            daemon.get("/api/v1/sessions"),
            daemon.get("/metrics"),
            daemon.post("/v1/logs", JSON, "{}"),
        ]
    };
    assert_eq!(requests().map(status), [401; 3]);
    assert_eq!(requests().map(|request| status(request.bearer_auth("sesam"))), [401; 3]);
    assert_eq!(requests().map(|request| status(request.bearer_auth("sesame"))), [200; 3]);
    assert_eq!(status(daemon.get("/healthz")), 200);

    let refusal = over_grpc(&daemon, model_calls(1, 1), false).unwrap_err();
    assert_eq!(refusal.code(), Code::Unauthenticated);
    assert_eq!(home.json("sessions"), json!([]));
    let mut request = tonic::Request::new(model_calls(1, 1));
    request.metadata_mut().insert("authorization", "Bearer sesame".parse().unwrap());
    over_grpc(&daemon, request, false).unwrap();
}

#[test]
fn a_web_page_can_neither_read_nor_write() {
    let home = Home::new();
    let daemon = Daemon::start(&home);
    for (name, value) in [
        ("origin", "https://example.com"),
        ("origin", "http://localhost:3000"),
        ("origin", "null"),
        ("sec-fetch-site", "cross-site"),
        ("host", "example.com"),
        ("host", "localhost.example.com:4318"),
    ] {
        for request in [daemon.get("/api/v1/sessions"), daemon.post("/v1/traces", JSON, "{}")] {
            let response = request.header(name, value).send().unwrap();
            assert_eq!(response.status(), 403, "{name}: {value}");
            assert!(!response.headers().contains_key("access-control-allow-origin"));
        }
    }
    for form in ["text/plain", "application/x-www-form-urlencoded", "multipart/form-data"] {
        assert_eq!(status(daemon.post("/v1/traces", form, "{}")), 415);
    }
    for host in ["localhost:4318", "[::1]:4318"] {
        assert_eq!(status(daemon.get("/api/v1/sessions").header("host", host)), 200);
    }
}
