//! The columns of the tables that users query and export. A row is one JSON value for each.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Column {
    pub name: &'static str,
    pub kind: Kind,
    pub meaning: &'static str,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Text,
    Integer,
    Real,
    Flag,
    /// RFC 3339 in UTC, where a format has no type for it.
    Time,
    /// A list or an object, which is JSON text where a format has no type for it.
    Json,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Integer => "integer",
            Self::Real => "real",
            Self::Flag => "boolean",
            Self::Time => "time",
            Self::Json => "JSON",
        }
    }
}
