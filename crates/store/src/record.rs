//! How Rust values become parameters and columns. Both databases get the same five column types.

use jiff::Timestamp;
use sqlx::{Row as _, postgres::PgRow, sqlite::SqliteRow};
use tidemark_core::{Explanation, Mark, Sensitivity, State, Verdict, report, schema};

use crate::{Error, Result};

/// NULLs keep their type, because PostgreSQL checks it.
#[derive(Debug, Clone)]
pub(crate) enum Value {
    Int(Option<i64>),
    Float(Option<f64>),
    Bool(Option<bool>),
    Text(Option<String>),
    Bytes(Option<Vec<u8>>),
    /// Of one type, and for PostgreSQL alone.
    Array(Vec<Value>),
}

pub(crate) enum Row {
    Sqlite(SqliteRow),
    Postgres(PgRow),
}

/// A value that can be bound.
pub(crate) trait Param {
    const NULL: Value;
    fn value(&self) -> Value;
}

/// A value that can be read from a column that may be NULL.
pub(crate) trait Column: Sized + Send {
    fn column(row: &Row, index: usize) -> Result<Option<Self>>;
}

/// One or several neighbouring columns. `next` is the first one not read yet.
pub(crate) trait FromRow: Sized + Send {
    fn from_row(row: &Row, next: &mut usize) -> Result<Self>;
}

impl<T: Column> FromRow for Option<T> {
    fn from_row(row: &Row, next: &mut usize) -> Result<Self> {
        *next += 1;
        T::column(row, *next - 1)
    }
}

impl<T: Param> Param for Option<T> {
    const NULL: Value = T::NULL;
    fn value(&self) -> Value {
        self.as_ref().map_or(T::NULL, T::value)
    }
}

impl<T: Param + ?Sized> Param for &T {
    const NULL: Value = T::NULL;
    fn value(&self) -> Value {
        T::value(self)
    }
}

impl Param for str {
    const NULL: Value = Value::Text(None);
    fn value(&self) -> Value {
        // PostgreSQL cannot hold a NUL, and the two databases must behave alike.
        Value::Text(Some(self.replace('\0', "\u{fffd}")))
    }
}

macro_rules! not_null {
    ($type:ty) => {
        impl $crate::record::FromRow for $type {
            fn from_row(row: &$crate::record::Row, next: &mut usize) -> $crate::Result<Self> {
                <Option<Self> as $crate::record::FromRow>::from_row(row, next)?
                    .ok_or_else(|| $crate::Error::unreadable(concat!("NULL for ", stringify!($type))))
            }
        }
    };
}

macro_rules! native {
    ($($type:ty: $variant:ident, $write:expr;)+) => {$(
        impl Param for $type {
            const NULL: Value = Value::$variant(None);
            fn value(&self) -> Value {
                $write(self)
            }
        }
        impl Column for $type {
            fn column(row: &Row, index: usize) -> Result<Option<Self>> {
                Ok(match row {
                    Row::Sqlite(row) => row.try_get_unchecked(index)?,
                    Row::Postgres(row) => row.try_get(index)?,
                })
            }
        }
        not_null!($type);
    )+};
}

native! {
    i64: Int, |number: &i64| Value::Int(Some(*number));
    f64: Float, |number: &f64| Value::Float(Some(*number));
    bool: Bool, |flag: &bool| Value::Bool(Some(*flag));
    String: Text, str::value;
    Vec<u8>: Bytes, |bytes: &Vec<u8>| Value::Bytes(Some(bytes.clone()));
}

/// Stores `$type` as `$stored`.
macro_rules! stored_as {
    ($type:ty => $stored:ty, $write:expr, $read:expr) => {
        impl $crate::record::Param for $type {
            const NULL: $crate::record::Value = <$stored as $crate::record::Param>::NULL;
            fn value(&self) -> $crate::record::Value {
                <$stored as $crate::record::Param>::value(&$write(self))
            }
        }
        impl $crate::record::Column for $type {
            fn column(row: &$crate::record::Row, index: usize) -> $crate::Result<Option<Self>> {
                <$stored as $crate::record::Column>::column(row, index)?.map($read).transpose()
            }
        }
        not_null!($type);
    };
}

macro_rules! stored_by_name {
    ($($type:ty),+) => {$(
        stored_as!($type => String, <$type>::to_string, |name: String| name.parse().map_err($crate::Error::unreadable));
    )+};
}

macro_rules! stored_as_json {
    ($($type:ty),+) => {$(
        stored_as!(
            $type => String,
            |value| serde_json::to_string::<$type>(value).expect("stored types have only text keys"),
            |json: String| serde_json::from_str(&json).map_err($crate::Error::unreadable)
        );
    )+};
}

stored_as!(Timestamp => i64, |at: &Timestamp| at.as_millisecond(), |at| {
    Timestamp::from_millisecond(at).map_err(Error::unreadable)
});
stored_by_name!(Sensitivity, Verdict, Mark, report::SyncStatus);
stored_as_json!(Explanation, State, report::Schedule, report::SyncReport, schema::Watch, schema::Difference);

macro_rules! tuples {
    ($(($($name:ident),+))+) => {$(
        impl<$($name: FromRow),+> FromRow for ($($name,)+) {
            fn from_row(row: &Row, next: &mut usize) -> Result<Self> {
                Ok(($($name::from_row(row, next)?,)+))
            }
        }
    )+};
}

tuples!((A, B)(A, B, C)(A, B, C, D));

/// A struct that is a table's row, or part of one.
pub(crate) trait Record: FromRow {
    const FIELDS: &'static [&'static str];
    fn values(&self) -> Vec<Value>;

    /// The select list, with the table's alias before each column.
    fn columns(alias: &str) -> String {
        Self::FIELDS.iter().map(|field| format!("{alias}.{field}")).collect::<Vec<_>>().join(", ")
    }
}

/// Declares a struct whose fields are columns of the same names.
macro_rules! record {
    ($(#[$meta:meta])* pub struct $name:ident { $($(#[$doc:meta])* pub $field:ident: $type:ty),+ $(,)? }) => {
        #[derive(Debug, Clone, PartialEq)]
        $(#[$meta])*
        pub struct $name {
            $($(#[$doc])* pub $field: $type),+
        }

        impl $crate::record::FromRow for $name {
            fn from_row(row: &$crate::record::Row, next: &mut usize) -> $crate::Result<Self> {
                Ok(Self { $($field: $crate::record::FromRow::from_row(row, next)?),+ })
            }
        }

        impl $crate::record::Record for $name {
            const FIELDS: &'static [&'static str] = &[$(stringify!($field)),+];

            fn values(&self) -> Vec<$crate::record::Value> {
                params![$(self.$field),+]
            }
        }
    };
}

macro_rules! params {
    ($($param:expr),* $(,)?) => { vec![$($crate::record::Param::value(&$param)),*] };
}
