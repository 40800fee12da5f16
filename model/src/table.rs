//! The columns of the tables that users query and export. A row is one JSON value for each.

/// One column of a table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Column {
    /// The name that queries use.
    pub name: &'static str,
    /// The type of its values.
    pub kind: Kind,
    /// What it holds, for the reference.
    pub meaning: &'static str,
}

/// The type of a column's values.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A string.
    Text,
    /// A whole number.
    Integer,
    /// A floating-point number.
    Real,
    /// True or false.
    Flag,
    /// RFC 3339 in UTC, where a format has no type for it.
    Time,
    /// A list or an object, which is JSON text where a format has no type for it.
    Json,
}

impl Kind {
    /// The type's name as users see it.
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
