//! Records, for the operator, what a call could not pass on.

use std::sync::Arc;

use http::HeaderMap;

use super::connections::Connections;
use crate::agents::credentials::Secrets;
use crate::agents::{Call, Notes};
use crate::task::Skipped;

/// The default one records nothing.
#[derive(Default)]
pub struct SkipLog {
    notes: Notes,
    /// These two hold the credentials that an agent may quote back.
    headers: HeaderMap,
    connections: Option<Arc<Connections>>,
}

impl SkipLog {
    pub fn new(connections: &Arc<Connections>, call: &Call) -> Self {
        Self {
            notes: call.notes.clone(),
            headers: call.headers.clone(),
            connections: Some(connections.clone()),
        }
    }

    pub fn record(&self, reason: impl Into<String>, content: &[u8]) {
        let Some(connections) = &self.connections else { return };
        let mut skipped = Skipped::new(reason, content);
        skipped.start =
            connections.fixed.secrets.scrub(&Secrets::of_headers(&self.headers).scrub(&skipped.start));
        self.notes.skip(skipped);
    }
}
