//! How the events of one append are kept in a database: as CBOR, which holds text and bytes as they are.
//!
//! Artifacts stand apart, so that a reader who does not want them never loads them.

use serde::{Deserialize, Serialize};

use super::{Result, StoreError};
use crate::task::{ArtifactChange, Event, Position};

pub(super) struct Packed<B = Vec<u8>> {
    /// An array of the events, with null in place of each artifact.
    pub outline: B,
    /// An array of those artifacts. `None` if there are none, or if they were not asked for.
    pub artifacts: Option<B>,
}

impl Packed {
    pub(super) fn new(events: &[Event]) -> Self {
        let (mut outline, mut artifacts) = (Vec::with_capacity(events.len()), Vec::new());
        let (mut outline_size, mut artifacts_size) = (0, 0);
        for event in events {
            if let Event::Artifact(change) = event {
                outline.push(None);
                artifacts.push(change);
                artifacts_size += event.weight();
            } else {
                outline.push(Some(event));
                outline_size += event.weight();
            }
        }
        Self {
            outline: encode(&outline, outline_size + 2 * events.len() + 128),
            artifacts: (!artifacts.is_empty()).then(|| encode(&artifacts, artifacts_size)),
        }
    }

    pub(super) fn size(&self) -> usize {
        self.outline.len() + self.artifacts.as_ref().map_or(0, Vec::len)
    }
}

impl Packed<&[u8]> {
    /// The events that are new to a reader who is `behind` the append's end by so many.
    pub(super) fn unread(&self, behind: Position) -> Result<impl Iterator<Item = Event> + use<>> {
        let outline: Vec<Option<Event>> = decode(self.outline)?;
        let artifacts: Option<Vec<Box<ArtifactChange>>> = self.artifacts.map(decode).transpose()?;
        let mut artifacts = artifacts.into_iter().flatten();
        let read = outline.len().saturating_sub(behind as usize);
        let fill = move |event: Option<Event>| {
            event.unwrap_or_else(|| Event::Artifact(artifacts.next().unwrap_or_default()))
        };
        Ok(outline.into_iter().map(fill).skip(read))
    }
}

pub(super) fn encode(value: &impl Serialize, capacity: usize) -> Vec<u8> {
    cbor4ii::serde::to_vec(Vec::with_capacity(capacity), value).expect("a Vec takes any write")
}

pub(super) fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T> {
    // The parser's own message may quote a user's words, and this one is logged.
    cbor4ii::serde::from_slice(bytes).map_err(|_| StoreError::Damaged("a row cannot be decoded".into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_event_reads_back_exactly() {
        let json = r#"{"z":[1,1.0,null],"id":9007199254740993,"half":"\ud83d"}"#;
        let parts = r#"[{"text":"a\u0000é"},{"text":""},{"raw":"AP8="},{"url":"u","filename":"f"},{"data":null},
            {"data":JSON,"metadata":JSON}]"#;
        let message = r#"{"messageId":"m","role":"ROLE_USER","parts":PARTS,"referenceTaskIds":["r"]}"#;
        let log = r#"[
            {"received":{"at":1,"message":MESSAGE,"metadata":JSON,"outputModes":["o"],"detached":true}},
            "dispatched", "undelivered", {"linked":{"taskId":"t","contextId":"c","endpoint":"e"}},
            {"artifact":{"artifact":{"artifactId":"a","parts":PARTS},"append":true,"metadata":JSON}},
            {"accepted":{"turn":1,"extensions":["x"]}}, {"inDoubt":{"messageId":"m"}},
            {"replied":{"turn":2,"at":-1,"message":MESSAGE}},
            {"refused":{"turn":3,"error":ERROR}}, {"noted":MESSAGE}, {"metadata":JSON},
            {"status":{"status":{"state":"TASK_STATE_FAILED","message":MESSAGE,
                "timestamp":"2027-01-02T03:04:05.123456789Z"},"mark":18446744073709551615}},
            {"artifact":{"artifact":{"artifactId":"b","parts":[]}}},
            {"cancelRequested":{}}, "cancelAnswered", "parked", "repeated", "unanswered",
            {"acknowledged":{"turn":4}}, {"errored":{"turn":4,"at":5,"error":ERROR}},
            {"received":{"at":1,"message":MESSAGE,"forwarded":{"a":1,"b":null},
                "supersedes":"019c1355-5a18-7c30-9d2e-0b6f4f1c8a11"}}]"#;
        let error = crate::protocol::Error::from(StoreError::Fenced);
        let error = serde_json::to_string(&error).unwrap();
        let log = log.replace("MESSAGE", message).replace("PARTS", parts).replace("JSON", json);
        let events: Vec<Event> = serde_json::from_str(&log.replace("ERROR", &error)).unwrap();

        let Packed { outline, artifacts } = Packed::new(&events);
        let packed = Packed { outline: &outline[..], artifacts: artifacts.as_deref() };
        for read in 0..events.len() {
            let unread: Vec<_> = packed.unread((events.len() - read) as Position).unwrap().collect();
            assert_eq!(format!("{unread:?}"), format!("{:?}", &events[read..]));
        }
        assert!(Packed { outline: &outline[..outline.len() / 2], artifacts: None }.unread(1).is_err());
    }
}
