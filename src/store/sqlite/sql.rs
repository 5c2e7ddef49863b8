//! Short forms for prepared statements, and the columns that our types are kept in.

use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, Error, ErrorCode, OptionalExtension, Params, Result, Row, ToSql};
use serde::Serialize;
use serde::de::{DeserializeOwned, IntoDeserializer};
use uuid::Uuid;

use crate::store::StoreError;
use crate::task::{FailureKind, TaskId};

pub(super) trait Sql {
    /// Returns how many rows changed.
    fn run(&self, sql: &str, params: impl Params) -> Result<usize>;

    fn one<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> Result<T>,
    ) -> Result<Option<T>>;

    fn all<T>(&self, sql: &str, params: impl Params, read: impl FnMut(&Row) -> Result<T>) -> Result<Vec<T>>;
}

impl Sql for Connection {
    fn run(&self, sql: &str, params: impl Params) -> Result<usize> {
        self.prepare_cached(sql)?.execute(params)
    }

    fn one<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> Result<T>,
    ) -> Result<Option<T>> {
        self.prepare_cached(sql)?.query_row(params, read).optional()
    }

    fn all<T>(&self, sql: &str, params: impl Params, read: impl FnMut(&Row) -> Result<T>) -> Result<Vec<T>> {
        self.prepare_cached(sql)?.query_map(params, read)?.collect()
    }
}

/// Reads a row's first column.
pub(super) fn value<T: FromSql>(row: &Row) -> Result<T> {
    row.get(0)
}

/// Reads a row's first two columns.
pub(super) fn pair<A: FromSql, B: FromSql>(row: &Row) -> Result<(A, B)> {
    Ok((row.get(0)?, row.get(1)?))
}

impl From<Error> for StoreError {
    fn from(error: Error) -> Self {
        match error {
            Error::FromSqlConversionFailure(..) | Error::InvalidColumnType(..) => {
                Self::Damaged("a row cannot be decoded".into())
            }
            _ if error.sqlite_error_code() == Some(ErrorCode::DatabaseCorrupt) => {
                Self::Damaged(error.to_string())
            }
            _ => Self::Unavailable(error.to_string()),
        }
    }
}

impl ToSql for TaskId {
    fn to_sql(&self, column: Assign) -> Result<()> {
        self.0.as_bytes().to_sql(column)
    }
}

impl FromSql for TaskId {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        FromSql::column_result(value).map(|bytes| Self(Uuid::from_bytes(bytes)))
    }
}

impl ToSql for FailureKind {
    fn to_sql(&self, column: Assign) -> Result<()> {
        to_json(self)?.trim_matches('"').to_sql(column)
    }
}

impl FromSql for FailureKind {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        serde::Deserialize::deserialize(value.as_str()?.into_deserializer())
            .map_err(|error: serde::de::value::Error| FromSqlError::other(error))
    }
}

pub(super) fn to_json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|error| Error::ToSqlConversionFailure(error.into()))
}

/// A column that holds JSON.
pub(super) struct JsonColumn<T>(pub T);

impl<T: DeserializeOwned> FromSql for JsonColumn<T> {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        // This error is logged, so it leaves out the parser's message, which may quote a user's text.
        let damaged = |error: serde_json::Error| {
            FromSqlError::Other(format!("a stored row is damaged at byte {}", error.column()).into())
        };
        serde_json::from_str(value.as_str()?).map(Self).map_err(damaged)
    }
}
