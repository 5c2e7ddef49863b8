//! The three bindings of A2A.

/// A way to carry A2A calls.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Binding {
    Jsonrpc,
    Rest,
    Grpc,
}

impl Binding {
    /// The name on a command line.
    pub fn flag(self) -> &'static str {
        match self {
            Self::Jsonrpc => "jsonrpc",
            Self::Rest => "rest",
            Self::Grpc => "grpc",
        }
    }
}

/// The HTTP path of a gRPC method.
pub fn grpc_path(method: &str) -> String {
    format!("/lf.a2a.v1.A2AService/{method}")
}
