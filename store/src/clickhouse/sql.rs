//! Builds statements in which every value is escaped, and only text from this program's source is
//! not.

use std::fmt::Write;

#[derive(Debug, Clone)]
pub(super) struct Sql(String);

/// Puts each value in place of one `?`.
macro_rules! sql {
    ($template:literal $(, $value:expr)* $(,)?) => {
        $crate::clickhouse::sql::Sql::of($template, &[$(&$value),*])
    };
}
pub(super) use sql;

/// Something that can be written into a statement safely.
pub(super) trait Value {
    fn write(&self, sql: &mut String);
}

impl Sql {
    pub fn of(template: &'static str, values: &[&dyn Value]) -> Self {
        debug_assert_eq!(template.matches('?').count(), values.len(), "{template}");
        let mut sql = String::new();
        let mut values = values.iter();
        for piece in template.split('?') {
            sql += piece;
            if let Some(value) = values.next() {
                value.write(&mut sql);
            }
        }
        Self(sql)
    }

    /// Text that holds nothing from outside this program but names that have been checked.
    pub fn trusted(text: String) -> Self {
        Self(text)
    }

    pub fn text(&self) -> &str {
        &self.0
    }
}

impl super::address::Address {
    /// The database's name, quoted. Parsing has checked that it is a plain word.
    pub(super) fn identifier(&self) -> Sql {
        Sql(format!("`{}`", self.database))
    }
}

impl Value for Sql {
    fn write(&self, sql: &mut String) {
        *sql += &self.0;
    }
}

impl Value for str {
    fn write(&self, sql: &mut String) {
        sql.push('\'');
        for byte in self.bytes() {
            if byte.is_ascii_alphanumeric() || b"-_./ ".contains(&byte) {
                sql.push(byte.into());
            } else {
                let _ = write!(sql, "\\x{byte:02x}");
            }
        }
        sql.push('\'');
    }
}

impl Value for String {
    fn write(&self, sql: &mut String) {
        self.as_str().write(sql);
    }
}

impl<T: Value + ?Sized> Value for &T {
    fn write(&self, sql: &mut String) {
        (**self).write(sql);
    }
}

/// The right side of `IN`, which must not be empty.
impl<T: Value> Value for [T] {
    fn write(&self, sql: &mut String) {
        for (at, value) in self.iter().enumerate() {
            sql.push(if at == 0 { '(' } else { ',' });
            value.write(sql);
        }
        sql.push(')');
    }
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Value for $number {
            fn write(&self, sql: &mut String) {
                let _ = write!(sql, "{self}");
            }
        }
    )*};
}
numbers!(u8, u32, u64, usize, i64, f64);

#[cfg(test)]
mod tests {
    #[test]
    fn no_text_can_end_its_quotes_or_take_a_value_s_place() {
        let statement = sql!("a = ? AND b IN ?", "x'\\?\n é", &[1_u8, 2][..]);
        assert_eq!(statement.text(), r"a = 'x\x27\x5c\x3f\x0a \xc3\xa9' AND b IN (1,2)");
    }
}
