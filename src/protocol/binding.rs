//! The three ways to carry A2A.

use std::{fmt, str::FromStr};

use serde::Deserialize;

/// A protocol binding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) enum Binding {
    /// JSON-RPC 2.0 over HTTP.
    JsonRpc,
    /// HTTP+JSON.
    Rest,
    /// gRPC.
    Grpc,
}

impl Binding {
    /// The binding's name in a card.
    pub(crate) fn card_name(self) -> &'static str {
        match self {
            Self::JsonRpc => "JSONRPC",
            Self::Rest => "HTTP+JSON",
            Self::Grpc => "GRPC",
        }
    }
}

impl fmt::Display for Binding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::JsonRpc => "JSON-RPC",
            Self::Rest => "HTTP+JSON",
            Self::Grpc => "gRPC",
        })
    }
}

/// Reads a setting or a card's name for a binding, whatever its case and punctuation.
impl FromStr for Binding {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let letters: String = name.chars().filter(char::is_ascii_alphabetic).collect();
        match letters.to_ascii_lowercase().as_str() {
            "jsonrpc" => Ok(Self::JsonRpc),
            "rest" | "httpjson" => Ok(Self::Rest),
            "grpc" => Ok(Self::Grpc),
            _ => Err(format!("unknown binding {name:?}: use jsonrpc, rest or grpc")),
        }
    }
}

impl TryFrom<String> for Binding {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}
