-- All that is known of sessions. Of the rows with one kind, session and key, the highest version counts.
CREATE TABLE IF NOT EXISTS note (
    kind    UInt8,
    id      String,
    agent   String,
    key     UInt64,
    version UInt64,
    weight  UInt64,
    body    String,
    at      DateTime DEFAULT now()
) ENGINE = ReplacingMergeTree(version)
-- To partition by the time of arrival lets a search for new rows pass over old parts.
PARTITION BY toYear(at)
ORDER BY (kind, id, agent, key)
SETTINGS index_granularity = 64;

-- Finds sessions by something other than their id. It is sharded by the mark.
CREATE TABLE IF NOT EXISTS mark (
    kind    UInt8,
    mark    UInt64,
    id      String,
    agent   String,
    detail  String,
    version UInt64
) ENGINE = ReplacingMergeTree(version)
ORDER BY (kind, mark, id, agent, detail)
SETTINGS index_granularity = 256;

-- The summaries again, in the order in which they are listed and judged. No project is the empty string.
CREATE TABLE IF NOT EXISTS summary (
    project       String,
    agent         String,
    started_ms    Int64,
    id            String,
    version       UInt64,
    is_listed     UInt8,
    digest        UInt64,
    ended_ms      Int64,
    model         Nullable(String),
    agent_version Nullable(String),
    label_keys    Array(String),
    label_values  Array(String),
    tool_calls    Nullable(Float64),
    error_rate    Nullable(Float64),
    cost_usd      Nullable(Float64),
    is_cost_low   UInt8,
    metrics       Array(String),
    amounts       Array(Float64),
    pers          Array(Float64),
    flags         Array(UInt8),
    body          String
) ENGINE = ReplacingMergeTree(version)
ORDER BY (project, agent, started_ms, id)
SETTINGS index_granularity = 256;

-- The sessions whose events one prune deletes.
CREATE TABLE IF NOT EXISTS pruning (
    sweep UInt64,
    id    String,
    agent String
) ENGINE = MergeTree
ORDER BY (sweep, id);

-- The tables below are used on the first shard only.

-- Users' documents, bookmarks and checkpoints. An empty body is one that was taken away.
CREATE TABLE IF NOT EXISTS document (
    shelf   String,
    key     String,
    version UInt64,
    body    String
) ENGINE = ReplacingMergeTree(version)
ORDER BY (shelf, key)
SETTINGS index_granularity = 64;

CREATE TABLE IF NOT EXISTS decision (
    tick  UInt64,
    id    String,
    agent String,
    entry String
) ENGINE = ReplacingMergeTree
ORDER BY (tick, id, agent);

CREATE TABLE IF NOT EXISTS outcome (
    key        UInt64,
    version    UInt64,
    first      UInt64,
    arm        String,
    session_id String,
    passed     Nullable(UInt8),
    document   String
) ENGINE = ReplacingMergeTree(version)
ORDER BY key;

CREATE TABLE IF NOT EXISTS sighting (
    agent   String,
    route   String,
    second  Int64,
    records UInt64,
    used    UInt64,
    counted UInt64,
    seen    UInt64
) ENGINE = SummingMergeTree((records, used, counted, seen))
ORDER BY (agent, route, second);
