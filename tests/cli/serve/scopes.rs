//! Every route, with no token and with each scope.

use std::collections::BTreeSet;

use driftgate_config::Scope;

use super::daemon::{Daemon, JSON, status};
use super::spans::{model_calls, over_grpc};
use crate::support::{Home, token};

const FORM: &str = "application/x-www-form-urlencoded";
const SCOPES: [&str; 3] = ["ingest", "read", "admin"];

/// The method, the path as the source spells it, and the scope that it needs.
const ROUTES: &str = "
    GET /healthz none, GET /assets/app.css none, GET /assets/app.js none, GET /assets/icon.svg none,
    POST /v1/traces ingest, POST /v1/logs ingest, POST /v1/metrics ingest,
    POST /api/v1/gate ingest, GET /api/v1/gate/{session_id} ingest,
    GET /metrics read, GET /api/v1/openapi.json read, GET /api/v1/sessions read, GET /api/v1/sessions/{id} read,
    GET /api/v1/metrics read, GET /api/v1/findings read, GET /api/v1/findings/{id} read, GET /api/v1/calibration read,
    GET /api/v1/hygiene read, GET /api/v1/route read, GET /api/v1/changes read, GET /api/v1/outcomes read,
    GET /api/v1/decisions read, GET /api/v1/check read, GET /api/v1/explain read, GET /api/v1/explain/{name} read,
    GET /api/v1/doctor read, GET /api/v1/diagnosis read, GET /diagnosis read,
    POST /api/v1/findings admin, POST /api/v1/findings/{id}/ruling admin, POST /api/v1/findings/{id}/account admin,
    POST /api/v1/route admin, POST /api/v1/outcomes admin";

struct Guarded {
    daemon: Daemon,
    tokens: [String; 3],
    home: Home,
}

impl Guarded {
    fn new() -> Self {
        let (home, made) = (Home::with_history(3, 0), SCOPES.map(token));
        home.configure(&made.iter().map(|(_, entry)| entry.as_str()).collect::<String>());
        Self { daemon: Daemon::start(&home), tokens: made.map(|(token, _)| token), home }
    }

    /// `send` is given each token in turn, and a wrong one and none. It says whether that was let in.
    #[track_caller]
    fn admits(&self, what: &str, scope: &str, send: impl Fn(Option<&str>) -> bool) {
        let own = self.tokens.iter().map(|token| Some(token.as_str()));
        let actual: Vec<bool> = [None, Some("dg_wrong")].into_iter().chain(own).map(send).collect();
        let holders = SCOPES.map(|own| scope == "none" || own == "admin" || scope.contains(own));
        assert_eq!(actual, [&[scope == "none"; 2][..], &holders].concat(), "{what}");
    }
}

fn is_let_in(request: reqwest::blocking::RequestBuilder, token: Option<&str>) -> bool {
    ![401, 403]
        .contains(&status(token.into_iter().fold(request, |it, token| it.bearer_auth(token))))
}

fn routes() -> impl Iterator<Item = Vec<&'static str>> {
    ROUTES.split(',').map(|route| route.split_whitespace().collect())
}

#[test]
fn the_list_here_has_every_route_in_the_source_and_the_document() {
    let known: BTreeSet<&str> =
        routes().map(|route| route[1]).chain(["/actions/{name}", "/api/v1/call/{name}"]).collect();
    let home = Home::new();
    let document = Daemon::start(&home).api("openapi.json");
    for (path, methods) in document["paths"].as_object().unwrap() {
        for method in methods.as_object().unwrap().keys() {
            let is_listed = routes().any(|it| it[0].eq_ignore_ascii_case(method) && it[1] == path);
            assert!(is_listed || path.starts_with("/api/v1/call/"), "{method} {path}");
        }
    }
    let (mut folders, mut found) =
        (vec![concat!(env!("CARGO_MANIFEST_DIR"), "/server/src").into()], 0);
    while let Some(folder) = folders.pop() {
        for path in
            std::fs::read_dir::<std::path::PathBuf>(folder).unwrap().map(|it| it.unwrap().path())
        {
            let text = std::fs::read_to_string(&path).unwrap_or_else(|_| {
                folders.push(path);
                String::new()
            });
            for route in
                text.split(".route(").filter_map(|rest| rest.trim_start().strip_prefix('"'))
            {
                let route = route.split('"').next().unwrap();
                assert!(known.contains(route), "{route}");
                found += 1;
            }
        }
    }
    assert!(found > 5, "{found}");
}

#[test]
fn each_route_takes_only_its_scope_and_admin() {
    let guarded = Guarded::new();
    let daemon = &guarded.daemon;
    let pages = driftgate_dashboards::PAGES.map(|(path, _)| vec!["GET", path, "read"]);
    for route in routes().chain(pages) {
        let path = route[1].replace(['{', '}'], "");
        guarded.admits(&path, route[2], |token| {
            is_let_in(
                if route[0] == "GET" { daemon.get(&path) } else { daemon.post(&path, JSON, "{}") },
                token,
            )
        });
    }
    for service in ["trace.v1.TraceService", "logs.v1.LogsService", "metrics.v1.MetricsService"] {
        let url = format!("http://{}/opentelemetry.proto.collector.{service}/Export", daemon.grpc);
        guarded.admits(service, "ingest", |token| {
            is_let_in(super::daemon::client().post(&url), token)
        });
    }
    guarded.admits("gRPC", "ingest", |token| {
        let mut request = tonic::Request::new(model_calls(1, 1));
        if let Some(token) = token {
            request
                .metadata_mut()
                .insert("authorization", format!("Bearer {token}").parse().unwrap());
        }
        over_grpc(daemon, request, false).is_ok()
    });
    for (action, scope) in [
        ("login", "read"),
        ("halt", "admin"),
        ("resume", "admin"),
        ("accept", "admin"),
        ("rule", "admin"),
    ] {
        guarded.admits(action, scope, |token| {
            let form = format!("id=app-000&back=/assets&token={}", token.unwrap_or_default());
            let request = daemon.post(&format!("/actions/{action}"), FORM, form);
            // A success leads on to a page, which needs the token again.
            is_let_in(request.header("origin", daemon.url()), Some(&guarded.tokens[1]))
        });
    }
    assert_eq!(guarded.home.decisions(), ["halt:manual", "resume:"]);
}

#[test]
fn each_operation_takes_only_its_scope_and_admin() {
    let guarded = Guarded::new();
    let mut of_agents = Vec::new();
    for operation in driftgate_api::operations::all() {
        let path = format!("/api/v1/call/{}", operation.name);
        guarded.admits(&path, &operation.scope.to_string(), |token| {
            is_let_in(guarded.daemon.post(&path, JSON, "{}"), token)
        });
        of_agents.extend((operation.scope == Scope::Ingest).then_some(operation.name));
    }
    // An agent holds such a token, so to add to this list takes a second thought.
    assert_eq!(
        of_agents.join(" "),
        "file_offsets outdated_files mark_reread sessions_in write annotate finish summarize end_ingest ask_gate \
         ask_to_stop gate_standing review_run stored_halt"
    );
    let admin = |kind, body: &'static str| {
        status(guarded.daemon.post("/api/v1/call/arms", kind, body).bearer_auth(&guarded.tokens[2]))
    };
    let call = r#"{"request": {}}"#;
    assert_eq!([admin(JSON, call), admin("text/plain", call), admin(JSON, "?")], [200, 415, 400]);
}
