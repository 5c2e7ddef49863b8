//! `google.protobuf.Timestamp`, with the JSON form that A2A asks for.

use std::fmt;

use jiff::tz::Offset;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::json::fields::Text;

/// A point in time.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, prost::Message)]
pub struct Timestamp {
    /// Whole seconds since the Unix epoch.
    #[prost(int64, tag = "1")]
    pub seconds: i64,
    /// The rest, from 0 to 999,999,999.
    #[prost(int32, tag = "2")]
    pub nanos: i32,
}

impl Timestamp {
    /// The value for input that cannot be parsed. An agent's bad timestamp must not fail its task, and validation
    /// refuses a client's later.
    const UNREADABLE: Self = Self { seconds: 0, nanos: -1 };

    /// The time `millis` milliseconds after the Unix epoch.
    pub fn from_millis(millis: i64) -> Self {
        Self { seconds: millis.div_euclid(1000), nanos: millis.rem_euclid(1000) as i32 * 1_000_000 }
    }

    /// Milliseconds since the Unix epoch, rounded up.
    pub fn as_millis(self) -> i64 {
        self.seconds.saturating_mul(1000).saturating_add((i64::from(self.nanos) + 999_999) / 1_000_000)
    }

    pub(crate) fn is_valid(self) -> bool {
        self.instant().is_some()
    }

    fn instant(self) -> Option<jiff::Timestamp> {
        jiff::Timestamp::new(self.seconds, self.nanos).ok().filter(|_| self.nanos >= 0)
    }

    /// Reads RFC 3339. A time with no offset is taken as UTC.
    fn parse(text: &str) -> Option<Self> {
        let as_utc = || Offset::UTC.to_timestamp(text.parse().ok()?).ok();
        let nanos = text.parse::<jiff::Timestamp>().ok().or_else(as_utc)?.as_nanosecond();
        Some(Self {
            seconds: nanos.div_euclid(1_000_000_000) as i64,
            nanos: nanos.rem_euclid(1_000_000_000) as i32,
        })
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let digits = match self.nanos {
            nanos if nanos % 1_000_000 == 0 => 3,
            nanos if nanos % 1_000 == 0 => 6,
            _ => 9,
        };
        write!(f, "{:.digits$}", self.instant().unwrap_or_default())
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.collect_str(self)
        } else {
            (self.seconds, self.nanos).serialize(serializer)
        }
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if !deserializer.is_human_readable() {
            return Deserialize::deserialize(deserializer).map(|(seconds, nanos)| Self { seconds, nanos });
        }
        let json = Box::<serde_json::value::RawValue>::deserialize(deserializer)?;
        let text = serde_json::from_str(json.get()).ok();
        Ok(text.and_then(|Text(text)| Self::parse(&text)).unwrap_or(Self::UNREADABLE))
    }
}
