//! Turns a list of operations into a trait, its HTTP client, and the table that the daemon serves.

/// For each `fn name(Request { arguments }) -> Reply`, it makes the struct `Request`, a method that
/// takes its fields, that method on [`Client`](crate::Client), and an entry of the table.
macro_rules! interface {
    (
        $(#[doc = $about:literal])*
        trait $interface:ident, table $table:ident, scope $scope:ident;
        $(
            $(#[doc = $doc:literal])+
            fn $name:ident($request:ident { $($field:ident: $type:ty),* }) -> $reply:ty;
        )*
    ) => {
        $(
            #[doc = concat!("The arguments of `", stringify!($name), "`.")]
            #[derive(Debug, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
            #[serde(deny_unknown_fields)]
            #[allow(missing_docs, reason = "the operation's comment explains its arguments")]
            pub struct $request { $(pub $field: $type),* }
        )*

        $(#[doc = $about])*
        pub trait $interface {
            $(
                $(#[doc = $doc])+
                fn $name(&mut self, $($field: $type),*) -> Result<$reply>;
            )*
        }

        impl $interface for Client {
            $(
                fn $name(&mut self, $($field: $type),*) -> Result<$reply> {
                    self.call(stringify!($name), Scope::$scope, $request { $($field),* })
                }
            )*
        }

        static $table: &[Operation] = &[$(
            Operation {
                name: stringify!($name),
                scope: Scope::$scope,
                description: concat!($($doc),+),
                schemas: |all| [all.subschema_for::<Call<$request>>(), all.subschema_for::<$reply>()],
                perform: |api, caller, body| {
                    let $request { $($field),* } = open(api, caller, body)?;
                    encode(&api.$name($($field),*)?)
                },
            }
        ),*];
    };
}

pub(super) use interface;
