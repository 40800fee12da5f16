//! Generates the OpenAPI document from the routes, the operations and their types.

use driftgate_api::{Client, operations};
use driftgate_model::gate::Reply;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, json_schema};
use serde_json::{Map, Value, json};

use super::{parameters, routes};

/// The bodies that are read leniently, field by field, and so have no type to describe them.
const BODIES: &str = include_str!("bodies.json");

/// Why a request was refused.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "it only describes the reply")]
struct Error {
    /// The gRPC status code.
    code: i32,
    /// The cause, and what to do.
    message: String,
}

pub(super) fn document() -> Value {
    let settings = SchemaSettings::draft2020_12()
        .with(|it| it.definitions_path = "/components/schemas".into());
    let mut schemas = settings.into_generator();
    let error = content(schemas.subschema_for::<Error>());
    let mut paths = json!({});
    let mut add = |method: &str,
                   path: &str,
                   id: &str,
                   summary: &str,
                   query: &[&str],
                   body: Option<Schema>,
                   reply| {
        let mut parameters = parameters::describe(query);
        for name in path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}')) {
            parameters.push(
                json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}}),
            );
        }
        let responses = json!({
            "200": {"description": "OK", "content": content(reply)},
            "default": {"description": "400, 401, 403, 404, or 503 when busy", "content": error},
        });
        let entry = &mut paths[path][method.to_lowercase()];
        *entry = json!({"operationId": id, "summary": summary, "parameters": parameters, "responses": responses});
        if let Some(body) = body {
            entry["requestBody"] = json!({"required": true, "content": content(body)});
        }
    };

    for route in routes::all() {
        let (body, reply) =
            (route.body.map(|body| body(&mut schemas)), (route.reply)(&mut schemas));
        let path = format!("/api/v1{}", route.path);
        add(route.method.as_str(), &path, route.id, route.summary, &route.parameters, body, reply);
    }
    let event = json_schema!({"$ref": "#/components/schemas/GateEvent"});
    let decision = schemas.subschema_for::<Reply>();
    let summary = "Tells the gate of one event in a run, and asks whether the run may go on";
    add("post", "/api/v1/gate", "askGate", summary, &[], Some(event), decision.clone());
    let summary = "Whether the session with exactly this id may go on";
    add(
        "get",
        "/api/v1/gate/{session_id}",
        "showGate",
        summary,
        &["agent", "project"],
        None,
        decision,
    );
    let summary = "503 for 30 seconds after a write to the store has failed. It needs no token";
    add("get", "/healthz", "health", summary, &[], None, json_schema!({"type": "object"}));
    for operation in operations::all() {
        let [body, reply] = (operation.schemas)(&mut schemas);
        let path = format!("{}{}", Client::PATH, operation.name);
        let summary =
            format!("{} It needs the scope {}.", operation.description.trim(), operation.scope);
        add("post", &path, &format!("call_{}", operation.name), &summary, &[], Some(body), reply);
    }

    let mut schemas = schemas.take_definitions(true);
    schemas.extend(serde_json::from_str::<Map<_, _>>(BODIES).unwrap_or_default());
    let token = "The gate needs the scope ingest, any other GET read, and any other POST admin. Each call names its own.";
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "driftgate",
            "version": "1",
            "description": "Later releases may add fields and enum values. The calls below /api/v1/call are those \
                that driftgate's own commands make, and may change with any release.",
            "license": {"name": "Apache-2.0", "identifier": "Apache-2.0"},
        },
        "security": [{}, {"token": []}],
        "paths": paths,
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer", "description": token}},
        },
    })
}

fn content(schema: Schema) -> Value {
    json!({"application/json": {"schema": schema}})
}
