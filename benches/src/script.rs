//! How the driver tells the agent what to do: in the text of a message, which any server passes on.

/// What the agent does with a message.
#[derive(Clone, Copy, PartialEq)]
pub enum Script {
    /// Complete with the message's parts as one artifact.
    Echo,
    /// Complete with one artifact, appended in this many chunks.
    Burst(usize),
    /// Stay WORKING for good.
    Hold,
}

impl Script {
    /// Reads `hold` and `burst N`. Any other text is echoed.
    pub fn from_text(text: &str) -> Self {
        match text.strip_prefix("burst ").map(str::parse) {
            Some(Ok(chunks)) => Self::Burst(chunks),
            _ if text == "hold" => Self::Hold,
            _ => Self::Echo,
        }
    }
}

/// The 64 bytes of a burst's chunk. They name its position, so a lost or doubled chunk shows.
pub fn chunk_text(position: usize) -> String {
    format!("{position:064}")
}
