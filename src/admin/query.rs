//! What a request's URL says.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;

use axum::extract::{FromRequestParts, Path};
use http::request::Parts;
use jiff::Timestamp;

use super::reply::Problem;
use crate::task::Millis;

/// The query's parameters. A handler takes those that it knows, and then calls [`Query::finish`].
pub(super) struct Query(BTreeMap<String, String>);

impl<S: Sync> FromRequestParts<S> for Query {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Problem> {
        let mut parameters = BTreeMap::new();
        for (name, value) in form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes()) {
            if parameters.insert(name.to_string(), value.into_owned()).is_some() {
                return Err(Problem::invalid(&name, "is given twice"));
            }
        }
        Ok(Self(parameters))
    }
}

impl Query {
    #[cfg(test)]
    pub(super) fn of<const N: usize>(parameters: [(&str, &str); N]) -> Self {
        Self(parameters.map(|(name, value)| (name.to_owned(), value.to_owned())).into())
    }

    /// An empty value counts as none.
    pub(super) fn read<T, E: Display>(
        &mut self,
        name: &str,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<Option<T>, Problem> {
        let text = self.0.remove(name).filter(|text| !text.is_empty());
        text.map(|text| parse(&text).map_err(|error| Problem::invalid(name, error))).transpose()
    }

    pub(super) fn take<T: FromStr<Err: Display>>(&mut self, name: &str) -> Result<Option<T>, Problem> {
        self.read(name, str::parse)
    }

    pub(super) fn number(&mut self, name: &str, range: RangeInclusive<u32>) -> Result<Option<u32>, Problem> {
        self.read(name, |text| {
            let number = text.parse().ok().filter(|number| range.contains(number));
            number.ok_or_else(|| format!("must be a whole number from {} to {}", range.start(), range.end()))
        })
    }

    /// Refuses what is left: a misspelled filter must not select everything.
    pub(super) fn finish(self) -> Result<(), Problem> {
        self.0
            .keys()
            .next()
            .map_or(Ok(()), |name| Err(Problem::invalid(name, "is not a parameter of this path")))
    }
}

/// Reads a parameter that is a time, or a date in UTC.
pub(super) fn time(text: &str) -> Result<Millis, &'static str> {
    let time = text.parse::<Timestamp>().or_else(|_| format!("{text}T00:00Z").parse());
    time.map(Timestamp::as_millisecond).map_err(|_| "must be a time such as 2026-01-31T09:00:00Z, or a date")
}

/// The `{id}` of a path.
pub(super) struct Id(pub String);

impl<S: Send + Sync> FromRequestParts<S> for Id {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Result<Self, Problem> {
        let path = Path::from_request_parts(request, state).await;
        path.map(|Path(id)| Self(id)).map_err(|_| Problem::invalid("id", "is not UTF-8"))
    }
}
