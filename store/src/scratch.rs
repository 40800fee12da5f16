//! Runs a user's SQL on copies of the public views, so that it can neither change nor depend on the store.

use driftgate_model::table::{Column, Kind};
use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::types::{Value as Sql, ValueRef};
use rusqlite::{Batch, Connection, ErrorCode, params_from_iter};
use serde_json::Value;

/// Why a user's query could not be run.
#[derive(Debug, thiserror::Error)]
#[error("{0}; `driftgate sql` with no query lists the views")]
pub struct QueryError(String);

impl From<rusqlite::Error> for QueryError {
    fn from(error: rusqlite::Error) -> Self {
        match error {
            rusqlite::Error::SqlInputError { error, .. }
            | rusqlite::Error::SqliteFailure(error, _)
                if error.code == ErrorCode::AuthorizationForStatementDenied =>
            {
                not_a_query()
            }
            rusqlite::Error::SqlInputError { msg, .. } => Self(msg),
            other => Self(other.to_string()),
        }
    }
}

fn not_a_query() -> QueryError {
    QueryError("only one SELECT statement can be run".to_owned())
}

/// A private database that spills to a temporary file, and is gone when dropped.
pub struct Scratch(Connection);

impl Scratch {
    /// Creates an empty database.
    pub fn new() -> Result<Self, QueryError> {
        let connection = Connection::open("")?;
        connection.execute_batch("PRAGMA journal_mode = OFF; BEGIN")?;
        Ok(Self(connection))
    }

    /// Creates a table. Its name and its columns' names are not escaped, so they must not come from
    /// a user.
    pub fn create(&self, table: &str, columns: &[Column]) -> Result<(), QueryError> {
        let declare = |column: &Column| match column.kind {
            Kind::Integer | Kind::Flag => format!("\"{}\" INTEGER", column.name),
            Kind::Real => format!("\"{}\" REAL", column.name),
            Kind::Text | Kind::Time | Kind::Json => format!("\"{}\" TEXT", column.name),
        };
        let columns: Vec<String> = columns.iter().map(declare).collect();
        Ok(self.0.execute_batch(&format!("CREATE TABLE {table} ({})", columns.join(", ")))?)
    }

    /// Adds a row, which has one value for each of the table's columns.
    pub fn insert(&self, table: &str, row: Vec<Value>) -> Result<(), QueryError> {
        let sql = format!("INSERT INTO {table} VALUES (?{})", ",?".repeat(row.len() - 1));
        self.0.prepare_cached(&sql)?.execute(params_from_iter(row.into_iter().map(to_sql)))?;
        Ok(())
    }

    /// Refuses any text other than a single `SELECT` statement.
    pub fn check(&mut self, query: &str) -> Result<(), QueryError> {
        self.0.authorizer(Some(|context: AuthContext<'_>| match context.action {
            AuthAction::Select
            | AuthAction::Read { .. }
            | AuthAction::Function { .. }
            | AuthAction::Recursive => Authorization::Allow,
            // A table-valued function such as `json_each` declares itself in the schema.
            AuthAction::Update { table_name: "sqlite_master", .. } => Authorization::Allow,
            _ => Authorization::Deny,
        }))?;
        let is_query = |statement: rusqlite::Statement<'_>| {
            Ok(statement.readonly() && statement.column_count() > 0)
        };
        let statements: Vec<bool> = Batch::new(&self.0, query).map(is_query).collect()?;
        self.0.authorizer(None::<fn(AuthContext<'_>) -> Authorization>)?;
        if statements == [true] { Ok(()) } else { Err(not_a_query()) }
    }

    /// Runs a query that [`Self::check`] has accepted, and returns its column names and rows.
    pub fn run(&self, query: &str) -> Result<(Vec<String>, Vec<Vec<Value>>), QueryError> {
        let mut statement = Batch::new(&self.0, query).next()?.ok_or_else(not_a_query)?;
        let names: Vec<String> = statement.column_names().map(str::to_owned).collect();
        let rows = statement.query([])?;
        let rows =
            rows.map(|row| (0..names.len()).map(|at| row.get_ref(at).map(to_json)).collect());
        let rows = rows.collect()?;
        Ok((names, rows))
    }
}

fn to_sql(cell: Value) -> Sql {
    match cell {
        Value::Null => Sql::Null,
        Value::Bool(flag) => Sql::Integer(flag.into()),
        Value::Number(number) => number
            .as_i64()
            .map(Sql::Integer)
            .or(number.as_f64().map(Sql::Real))
            .unwrap_or(Sql::Null),
        Value::String(text) => Sql::Text(text),
        json => Sql::Text(json.to_string()),
    }
}

fn to_json(cell: ValueRef<'_>) -> Value {
    match cell {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => number.into(),
        ValueRef::Real(number) => number.into(),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => String::from_utf8_lossy(bytes).into(),
    }
}
