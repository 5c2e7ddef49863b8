//! The dialects, and which one a client or an agent speaks.

use crate::protocol::{Binding, Error, ErrorKind, Operation, Result};
use serde::{Deserialize, Serialize};

/// A version of A2A together with its JSON form. The serde names are stored with webhooks, so they must not change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Dialect {
    /// 1.0, on every binding.
    #[default]
    #[serde(rename = "1.0")]
    V1,
    /// 0.3 and 0.2 on JSON-RPC: every object has a `kind`.
    #[serde(rename = "0.3")]
    V03,
    /// 0.3 on HTTP+JSON and gRPC: the messages of `a2a_v0_3.proto`.
    #[serde(rename = "0.3-proto")]
    V03Proto,
    /// 0.1: `tasks/send`, with task ids that the client chooses.
    #[serde(rename = "0.1")]
    V01,
    /// The simplified 0.3 that tutorials teach: no ids, and every answer has `parts`. Toward an agent it is `V03`.
    #[serde(rename = "plain")]
    Plain,
}

impl Dialect {
    /// The operation and dialect of a JSON-RPC call. `version` is its `A2A-Version`, or empty.
    ///
    /// A method of 1.0 needs that version, since a call with none is 0.3 (specification 3.6.2). An older method
    /// is served under any version: hand-written clients copy the header from elsewhere.
    pub(crate) fn of_method(method: &str, version: &str) -> Result<(Operation, Self)> {
        let asked = Self::of_version(version)?;
        let dialects = match asked {
            Self::V01 => [Self::V01, Self::V03, Self::V1],
            _ => [Self::V1, Self::V03, Self::V01],
        };
        let find = |dialect| {
            let operation = Operation::ALL.iter().find(|it| it.method_in(dialect) == Some(method))?;
            Some((*operation, dialect))
        };
        match dialects.into_iter().find_map(find) {
            Some((_, Self::V1)) if asked != Self::V1 => Err(Error::new(
                ErrorKind::VersionNotSupported,
                format!("{method} is a method of A2A 1.0: send the header `A2A-Version: 1.0`"),
            )),
            Some(found) => Ok(found),
            None => Err(Error::new(ErrorKind::MethodNotFound, format!("there is no method {method:?}"))),
        }
    }

    /// The JSON-RPC dialect of a version such as `0.2.5`. No version means 0.3.
    pub(crate) fn of_version(version: &str) -> Result<Self> {
        let mut numbers = version.trim().trim_start_matches(['v', 'V']).split(['.', '-']);
        match (numbers.next(), numbers.next()) {
            (Some("1"), None | Some("0")) => Ok(Self::V1),
            (Some(""), None) | (Some("0"), Some("2" | "3")) => Ok(Self::V03),
            (Some("0"), Some("1")) => Ok(Self::V01),
            _ => Err(Error::new(
                ErrorKind::VersionNotSupported,
                format!("A2A version {version:?} is not supported: use 1.0, 0.3, 0.2 or 0.1"),
            )),
        }
    }

    /// What an agent's interface may speak, likeliest first. Cards are often wrong about it.
    pub(crate) fn candidates(binding: Binding, version: &str) -> &'static [Self] {
        let unknown = if version.starts_with("0.") { Self::V03 } else { Self::V1 };
        match (binding, Self::of_version(version).unwrap_or(unknown)) {
            (Binding::JsonRpc, Self::V1) => &[Self::V1, Self::V03, Self::V01],
            (Binding::JsonRpc, Self::V01) => &[Self::V01, Self::V03, Self::V1],
            (Binding::JsonRpc, _) => &[Self::V03, Self::V01, Self::V1],
            (_, Self::V1) => &[Self::V1, Self::V03Proto],
            // The JavaScript SDK 0.3.7 has JSON-RPC's shapes on its HTTP+JSON routes.
            (Binding::Rest, _) => &[Self::V03Proto, Self::V03, Self::V1],
            (Binding::Grpc, _) => &[Self::V03Proto, Self::V1],
        }
    }

    /// The `A2A-Version` to send to an agent. Agents that check it accept only these two values, and older ones
    /// ignore it.
    pub(crate) fn version(self) -> &'static str {
        if self == Self::V1 { "1.0" } else { "0.3" }
    }
}
