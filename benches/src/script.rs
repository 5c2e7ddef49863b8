//! How the driver tells the agent what to do: in the text of a message, which any server passes on.

use std::fmt;
use std::time::Duration;

/// The time between two tokens of a stream.
pub const PACE: Duration = Duration::from_millis(20);

/// The agent's route that lets the streams of [`Script::TokensOnGo`] begin.
pub const GO_PATH: &str = "/go";

/// What the agent does with a message.
#[derive(Clone, Copy, PartialEq)]
pub enum Script {
    /// Complete with the message's parts as one artifact.
    Echo,
    /// Complete with one artifact, appended in this many chunks.
    Burst(usize),
    /// Complete with one artifact, appended in this many tokens at a steady [`PACE`].
    Tokens(usize),
    /// The same, but only once the driver has called [`GO_PATH`].
    TokensOnGo(usize),
    /// Send this many tokens at that pace, each as the message of a WORKING status. Complete with no artifact.
    Statuses(usize),
    /// Stay WORKING until canceled.
    Hold,
    /// Ask for more input.
    Ask,
}

impl Script {
    /// Reads what `Display` writes. Any other text is echoed.
    pub fn from_text(text: &str) -> Self {
        let counted = |verb, script: fn(usize) -> Self| text.strip_prefix(verb)?.parse().ok().map(script);
        match text {
            "hold" => Self::Hold,
            "ask" => Self::Ask,
            _ => counted("burst ", Self::Burst)
                .or_else(|| counted("tokens ", Self::Tokens))
                .or_else(|| counted("tokens-on-go ", Self::TokensOnGo))
                .or_else(|| counted("statuses ", Self::Statuses))
                .unwrap_or(Self::Echo),
        }
    }
}

impl fmt::Display for Script {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Echo => f.write_str("echo"),
            Self::Burst(chunks) => write!(f, "burst {chunks}"),
            Self::Tokens(tokens) => write!(f, "tokens {tokens}"),
            Self::TokensOnGo(tokens) => write!(f, "tokens-on-go {tokens}"),
            Self::Statuses(tokens) => write!(f, "statuses {tokens}"),
            Self::Hold => f.write_str("hold"),
            Self::Ask => f.write_str("ask"),
        }
    }
}
