-- Format 2, as it is created on one server. `schema.rs` makes the statements for a cluster from these.
-- Of the rows with the same sorting key, the one with the highest version counts.

-- Facts, as many to a row as arrived together. The `event_` arrays repeat them for SQL.
CREATE TABLE chunks (
    session_id               String,
    agent                    String,
    key                      UInt64,
    version                  UInt64,
    source                   String,
    file                     UInt64,
    reading                  UInt64,
    facts                    String,
    event_id                 Array(UInt64),
    event_time_ms            Array(Int64),
    event_type               Array(String),
    event_subagent           Array(String),
    event_name               Array(String),
    event_class              Array(String),
    event_detail             Array(String),
    event_call_id            Array(Nullable(UInt64)),
    event_exit_code          Array(Nullable(Int32)),
    event_input_tokens       Array(Nullable(UInt64)),
    event_cache_read_tokens  Array(Nullable(UInt64)),
    event_cache_write_tokens Array(Nullable(UInt64)),
    event_output_tokens      Array(Nullable(UInt64)),
    stored_on                Date DEFAULT today()
) ENGINE = ReplacingMergeTree(version)
PARTITION BY toYYYYMM(stored_on)
ORDER BY (session_id, agent, key)
SETTINGS index_granularity = 128;

-- Finds sessions by something other than their id. Only lineage marks, topics 1 and 2, are ever dropped.
CREATE TABLE marks (
    topic      UInt8,
    mark       UInt64,
    session_id String,
    agent      String,
    detail     String,
    version    UInt64,
    stored_on  Date DEFAULT today()
) ENGINE = ReplacingMergeTree(version)
PARTITION BY toYYYYMM(stored_on) * (topic <= 2)
ORDER BY (topic, mark, session_id, agent, detail)
SETTINGS index_granularity = 256;

-- All else that is known of a session. It has one partition, so that an insert is atomic. That
-- partition is computed from `stored_at`, so that a search for new rows passes over old parts.
CREATE TABLE properties (
    session_id String,
    agent      String,
    kind       String,
    name       String,
    value      String,
    version    UInt64,
    revision   UInt64,
    analysis   UInt64,
    writer     UInt64,
    stored_at  DateTime DEFAULT now()
) ENGINE = ReplacingMergeTree(version)
PARTITION BY intDiv(toYear(stored_at), 1000)
ORDER BY (session_id, agent, kind, name)
SETTINGS index_granularity = 128;

-- The summaries, in the order in which they are listed and judged. No project is the empty string.
CREATE TABLE summaries (
    project       String,
    agent         String,
    started_ms    Int64,
    session_id    String,
    version       UInt64,
    is_listed     UInt8,
    digest        UInt64,
    ended_ms      Int64,
    model         Nullable(String),
    agent_version Nullable(String),
    effort        Nullable(String),
    sources       Array(String),
    label_keys    Array(String),
    label_values  Array(String),
    tool_calls    Nullable(Float64),
    error_rate    Nullable(Float64),
    cost_usd      Nullable(Float64),
    is_cost_low   UInt8,
    names         Array(String),
    amounts       Array(Float64),
    pers          Array(Float64),
    flags         Array(UInt8),
    body          String
) ENGINE = ReplacingMergeTree(version)
ORDER BY (project, agent, started_ms, session_id)
SETTINGS index_granularity = 256;

-- Users' documents, file offsets and checkpoints. An empty body is one that was deleted.
CREATE TABLE documents (
    collection String,
    key        String,
    version    UInt64,
    body       String
) ENGINE = ReplacingMergeTree(version)
ORDER BY (collection, key)
SETTINGS index_granularity = 64;

CREATE TABLE decisions (
    timestamp  UInt64,
    session_id String,
    agent      String,
    entry      String
) ENGINE = ReplacingMergeTree()
ORDER BY (timestamp, session_id, agent);

CREATE TABLE outcomes (
    key        UInt64,
    version    UInt64,
    first      UInt64,
    arm        String,
    session_id String,
    passed     Nullable(UInt8),
    document   String
) ENGINE = ReplacingMergeTree(version)
ORDER BY key;

CREATE TABLE activity (
    agent    String,
    route    String,
    first_ms AggregateFunction(min, Int64),
    last_ms  AggregateFunction(max, Int64),
    records  AggregateFunction(sum, UInt64),
    used     AggregateFunction(sum, UInt64),
    has_used AggregateFunction(max, UInt8)
) ENGINE = AggregatingMergeTree()
ORDER BY (agent, route);

-- The views are for users, and their columns are promised. driftgate does not read them.

CREATE VIEW sessions AS
SELECT session_id AS id, agent, agent_version, nullIf(project_name, '') AS project, model, effort,
       toDateTime(intDiv(started_ms, 1000)) AS started_at, toDateTime(intDiv(ended_ms, 1000)) AS ended_at,
       label_keys, label_values, sources, tool_calls, error_rate, cost_usd
FROM (
    SELECT session_id, agent, agent_version, project AS project_name, model, effort, started_ms, ended_ms,
           label_keys, label_values, sources, tool_calls, error_rate, cost_usd
    FROM {database}.summaries FINAL WHERE is_listed
);

CREATE VIEW metrics AS
SELECT session_id, agent, nullIf(project_name, '') AS project, model,
       toDateTime(intDiv(started_ms, 1000)) AS started_at, metric,
       if(bitAnd(flag, 2) > 0, if(per > 0, amount / per, NULL), if(bitAnd(flag, 1) > 0, amount, NULL)) AS value,
       if(bitAnd(flag, 2) > 0, amount, NULL) AS numerator,
       if(bitAnd(flag, 2) > 0, per, NULL) AS denominator
FROM (
    SELECT session_id, agent, project AS project_name, model, started_ms, names, amounts, pers, flags
    FROM {database}.summaries FINAL WHERE is_listed
)
ARRAY JOIN names AS metric, amounts AS amount, pers AS per, flags AS flag;

CREATE VIEW events AS
SELECT session_id, agent, source, type, toDateTime(intDiv(min(ms), 1000)) AS time, min(ms) AS time_ms,
       nullIf(max(thread), '') AS subagent,
       if(type = 'model_call', nullIf(max(name), ''), NULL) AS model,
       max(input) AS input_tokens, max(cache_read) AS cache_read_tokens,
       max(cache_write) AS cache_write_tokens, max(output) AS output_tokens,
       max(call) AS call_id,
       if(type = 'tool_call', max(name), NULL) AS tool,
       nullIf(max(sort), '') AS class, nullIf(max(text), '') AS detail,
       if(type = 'tool_result', max(name), NULL) AS outcome,
       max(code) AS exit_code
FROM (
    SELECT session_id, agent, source, event_id, event_time_ms, event_type, event_subagent, event_name, event_class,
           event_detail, event_call_id, event_exit_code, event_input_tokens, event_cache_read_tokens,
           event_cache_write_tokens, event_output_tokens
    FROM {database}.chunks FINAL
)
ARRAY JOIN event_id AS id, event_time_ms AS ms, event_type AS type, event_subagent AS thread, event_name AS name,
           event_class AS sort, event_detail AS text, event_call_id AS call, event_exit_code AS code,
           event_input_tokens AS input, event_cache_read_tokens AS cache_read,
           event_cache_write_tokens AS cache_write, event_output_tokens AS output
GROUP BY session_id, agent, source, type, id;

-- This comes last, so a store that has it is complete.
CREATE TABLE driftgate_format (version UInt32, shard UInt32, shards UInt32) ENGINE = MergeTree()
ORDER BY version;
