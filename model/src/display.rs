//! Implements `Display` for enums by the names that their variants have in JSON.

/// Displays each variant under its name in JSON. Some of these names are part of stored ids.
macro_rules! display_as_serialized {
    ($($name:ty),*) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }
    )*};
}

pub(crate) use display_as_serialized;
