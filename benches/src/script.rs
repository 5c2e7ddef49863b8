//! How the driver tells the agent what to do: in the text of a message, which any server passes on.

use std::fmt;
use std::time::{Duration, SystemTime};

/// The time between two chunks of a paced stream.
pub const PACE: Duration = Duration::from_millis(20);

/// The agent's route that lets paced streams begin.
pub const GO_PATH: &str = "/go";

/// What the agent does with a message.
#[derive(Clone, Copy, PartialEq)]
pub enum Script {
    /// Complete with the message's parts as one artifact.
    Echo,
    /// Complete with one artifact, appended in this many chunks.
    Burst(usize),
    /// The same at a steady pace, once the driver has called [`GO_PATH`].
    Paced(usize),
    /// Stay WORKING until canceled.
    Hold,
    /// Ask for more input.
    Ask,
}

impl Script {
    /// Reads what `Display` writes. Any other text is echoed.
    pub fn from_text(text: &str) -> Self {
        let chunks = |verb| text.strip_prefix(verb)?.parse().ok();
        match (text, chunks("burst "), chunks("paced ")) {
            ("hold", ..) => Self::Hold,
            ("ask", ..) => Self::Ask,
            (_, Some(chunks), _) => Self::Burst(chunks),
            (_, _, Some(chunks)) => Self::Paced(chunks),
            _ => Self::Echo,
        }
    }
}

impl fmt::Display for Script {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Echo => f.write_str("echo"),
            Self::Burst(chunks) => write!(f, "burst {chunks}"),
            Self::Paced(chunks) => write!(f, "paced {chunks}"),
            Self::Hold => f.write_str("hold"),
            Self::Ask => f.write_str("ask"),
        }
    }
}

/// What the 64 digits of a chunk say.
pub struct Chunk {
    /// When the agent made it, in microseconds since 1970. Zero in a burst.
    made: u64,
    /// Shows a chunk that was lost or doubled.
    pub position: usize,
}

impl Chunk {
    pub fn at(position: usize) -> Self {
        Self { made: 0, position }
    }

    pub fn stamped(position: usize) -> Self {
        Self { made: now().as_micros() as u64, position }
    }

    pub fn from_text(text: &str) -> Option<Self> {
        let (made, position) = text.split_at_checked(32).filter(|(_, position)| position.len() == 32)?;
        Some(Self { made: made.parse().ok()?, position: position.parse().ok()? })
    }

    pub fn text(&self) -> String {
        format!("{:032}{:032}", self.made, self.position)
    }

    /// How long ago a stamped chunk was made.
    pub fn age(&self) -> Option<Duration> {
        (self.made > 0).then(|| now().saturating_sub(Duration::from_micros(self.made)))
    }
}

fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}
