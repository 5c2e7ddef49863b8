//! Reads a request's body, within bounds of size, time and memory.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http::{HeaderName, request::Parts};
use http_body_util::BodyExt;
use tokio::time::{Instant, timeout, timeout_at};

use super::budget::BodyBudgets;
use super::compression::Compression;
use crate::budget::RequestMemory;
use crate::protocol::{Error, ErrorKind, Result};

/// A body that takes longer than this also counts against the budget for slow bodies.
const SLOW_BODY_TIME: Duration = Duration::from_secs(5);

/// The slowest upload that is accepted: `PROGRESS_BYTES` in each `PROGRESS_TIMEOUT`. The worst mobile links are ten
/// times as fast.
const PROGRESS_BYTES: usize = 16 << 10;
const PROGRESS_TIMEOUT: Duration = Duration::from_secs(30);

/// How long the rest of a refused body is read and discarded.
const DISCARD_TIMEOUT: Duration = Duration::from_secs(10);

const GRPC_ENCODING: HeaderName = HeaderName::from_static("grpc-encoding");

/// The size of a gRPC frame header: a compression flag, then the length.
pub(super) const GRPC_PREFIX: usize = 5;

/// Reads request bodies within the limits. For a large body, it puts its [`RequestMemory`] into the
/// request's extensions.
#[derive(Clone, Copy)]
pub(super) struct BodyReader<'a> {
    pub budget: &'a BodyBudgets,
    pub caller: &'a Arc<str>,
    /// The most bytes in one message, and below it the size of the whole memory budget.
    pub message_size: usize,
    pub in_flight: usize,
}

impl BodyReader<'_> {
    pub(super) async fn json(self, head: &mut Parts, mut body: Body) -> Result<Bytes> {
        let mut memory = RequestMemory::default();
        let mut bytes = self.collect(&mut body, 0, &mut memory).await.inspect_err(|_| discard(body))?;
        if bytes.is_empty() {
            return Ok(bytes);
        }
        let name = head.headers.get(CONTENT_TYPE).map(|value| String::from_utf8_lossy(value.as_bytes()));
        if let Some(name) = name.filter(|name| !may_be_json(name)) {
            let message = format!("cannot read a body of type {name}: send application/json");
            return Err(Error::new(ErrorKind::ContentTypeNotSupported, message));
        }
        if let Some(compression) = Compression::named(head.headers.get(CONTENT_ENCODING))? {
            bytes = self.decompress(compression, bytes, 0, &mut memory).await?.into();
        }
        keep(head, memory);
        Ok(bytes)
    }

    /// Reads a gRPC call's one message, with its frame header. Anything after it is dropped.
    pub(super) async fn grpc(self, head: &mut Parts, mut body: Body) -> Result<Bytes> {
        let mut memory = RequestMemory::default();
        let mut bytes =
            self.collect(&mut body, GRPC_PREFIX, &mut memory).await.inspect_err(|_| discard(body))?;
        if let Some(length) = announced(&bytes) {
            // Check the announced length here, because tonic's decoder would allocate all of it.
            self.check(length - GRPC_PREFIX)?;
            if length > bytes.len() {
                return Err(incomplete("its message is shorter than it says"));
            }
            bytes.truncate(length);
        }
        // Any other coding is left for tonic to refuse, with the code that gRPC prescribes.
        if let Ok(Some(compression)) = Compression::named(head.headers.get(GRPC_ENCODING)) {
            head.headers.remove(GRPC_ENCODING);
            if let [1, _, _, _, _, ..] = *bytes {
                let mut plain = self.decompress(compression, bytes, GRPC_PREFIX, &mut memory).await?;
                let length = (plain.len() - GRPC_PREFIX) as u32;
                plain[1..GRPC_PREFIX].copy_from_slice(&length.to_be_bytes());
                bytes = plain.into();
            }
        }
        keep(head, memory);
        Ok(bytes)
    }

    /// Reads the whole body. Its first `prefix` bytes are framing, which does not count toward the limits.
    async fn collect(self, body: &mut Body, prefix: usize, memory: &mut RequestMemory) -> Result<Bytes> {
        let mut expected = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
        self.expect(expected.saturating_sub(prefix), memory)?;
        let (mut bytes, start) = (Vec::new(), Instant::now());
        let (mut due, mut goal, mut slow) = (start + PROGRESS_TIMEOUT, PROGRESS_BYTES, None);
        loop {
            if let Some(slow) = &mut slow {
                self.budget.slow.cover(slow, self.caller, bytes.len(), self.in_flight / 2)?;
            }
            let alarm = if slow.is_some() { due } else { start + SLOW_BODY_TIME };
            let chunk = match timeout_at(alarm, next_chunk(body)).await {
                Ok(chunk) => chunk?,
                Err(_) if slow.replace(RequestMemory::default()).is_none() => continue,
                Err(_) => return Err(too_slow()),
            };
            let Some(chunk) = chunk else { return Ok(bytes.into()) };
            if prefix > 0 && bytes.is_empty() {
                expected = announced(&chunk).unwrap_or(expected);
                self.expect(expected.saturating_sub(prefix), memory)?;
            }
            let length = bytes.len() + chunk.len();
            self.admit(length.saturating_sub(prefix), memory)?;
            if bytes.is_empty() && body.is_end_stream() {
                return Ok(chunk);
            }
            if length >= goal {
                (due, goal) = (Instant::now() + PROGRESS_TIMEOUT, length + PROGRESS_BYTES);
            }
            // Grow in a few steps as the data arrives, so that announcing a large size does not allocate it.
            if length > bytes.capacity() && length <= expected {
                bytes.reserve_exact(expected.min(length * 8) - bytes.len());
            }
            bytes.extend_from_slice(&chunk);
        }
    }

    /// Decompresses a message, and leaves `prefix` zeros before it. This runs on a blocking thread, since a small
    /// input can take long.
    async fn decompress(
        self,
        compression: Compression,
        bytes: Bytes,
        prefix: usize,
        memory: &mut RequestMemory,
    ) -> Result<Vec<u8>> {
        let (Self { message_size, in_flight, .. }, budget, caller) =
            (self, self.budget.clone(), self.caller.clone());
        let (compressed, mut grown) = (bytes.slice(prefix..), std::mem::take(memory));
        let work = tokio::task::spawn_blocking(move || {
            let (reader, mut plain) =
                (BodyReader { budget: &budget, caller: &caller, message_size, in_flight }, vec![0; prefix]);
            compression
                .decompress(&compressed, &mut plain, |length| reader.admit(length - prefix, &mut grown))?;
            Ok::<_, Error>((plain, grown))
        });
        let plain;
        (plain, *memory) =
            work.await.map_err(|error| Error::new(ErrorKind::Internal, error.to_string()))??;
        Ok(plain)
    }

    fn expect(self, size: usize, memory: &RequestMemory) -> Result<()> {
        self.check(size)?;
        self.budget.all.expect(memory, self.caller, size, self.in_flight)
    }

    fn admit(self, size: usize, memory: &mut RequestMemory) -> Result<()> {
        self.check(size)?;
        self.budget.all.cover(memory, self.caller, size, self.in_flight)
    }

    fn check(self, size: usize) -> Result<()> {
        if size > self.message_size { Err(too_large(self.message_size)) } else { Ok(()) }
    }
}

/// Reads and drops the rest of a body. Closing with unread data resets the connection, and the client might then
/// never see why it was refused.
pub(super) fn discard(mut body: Body) {
    if !body.is_end_stream() {
        tokio::spawn(timeout(DISCARD_TIMEOUT, async move { while let Some(Ok(_)) = body.frame().await {} }));
    }
}

fn keep(head: &mut Parts, memory: RequestMemory) {
    if !memory.is_empty() {
        head.extensions.insert(memory);
    }
}

/// The length of the gRPC message at the start of `bytes`, including its frame header.
fn announced(bytes: &[u8]) -> Option<usize> {
    let &[_, length @ ..] = bytes.first_chunk::<GRPC_PREFIX>()?;
    Some(GRPC_PREFIX.saturating_add(u32::from_be_bytes(length) as usize))
}

async fn next_chunk(body: &mut Body) -> Result<Option<Bytes>> {
    let frame = body.frame().await.transpose().map_err(incomplete)?;
    Ok(frame.and_then(|frame| frame.into_data().ok()))
}

fn too_large(limit: usize) -> Error {
    let limit =
        if limit.is_multiple_of(1 << 20) { format!("{} MiB", limit >> 20) } else { format!("{limit} bytes") };
    Error::new(ErrorKind::TooLarge, format!("the request is over the limit of {limit}"))
}

fn too_slow() -> Error {
    incomplete(format_args!(
        "less than {} KiB came in {} s",
        PROGRESS_BYTES >> 10,
        PROGRESS_TIMEOUT.as_secs()
    ))
}

fn incomplete(why: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidRequest, format!("the body is incomplete: {why}"))
}

/// Accepts the JSON media types, no type, and the form type that `curl -d` sends by default.
fn may_be_json(content_type: &str) -> bool {
    let name = content_type.split(';').next().unwrap_or_default().trim();
    let subtype = name.rsplit(['/', '+']).next().unwrap_or_default();
    ["json", "json-rpc", "x-www-form-urlencoded", ""].iter().any(|known| subtype.eq_ignore_ascii_case(known))
}

#[cfg(test)]
mod tests {
    use std::sync::LazyLock;

    use futures_util::future::join_all;
    use futures_util::{StreamExt, stream};
    use tokio::time::sleep;

    use super::*;

    const MIB: usize = 1 << 20;

    fn reader(budget: &BodyBudgets) -> BodyReader<'_> {
        static NOBODY: LazyLock<Arc<str>> = LazyLock::new(Arc::default);
        BodyReader { budget, caller: &NOBODY, message_size: 4 * MIB, in_flight: 8 * MIB }
    }

    fn head() -> Parts {
        http::Request::new(()).into_parts().0
    }

    /// A first chunk, and then `count` more of `size`, ten seconds apart.
    fn paced(first: usize, count: usize, size: usize) -> Body {
        let rest = stream::iter(0..count).then(move |_| async move {
            sleep(Duration::from_secs(10)).await;
            size
        });
        Body::from_stream(stream::iter([first]).chain(rest).map(|size| Ok::<_, Error>(vec![0; size])))
    }

    #[tokio::test(start_paused = true)]
    async fn a_body_may_be_slow_but_not_trickle() {
        let budget = BodyBudgets::default();
        assert_eq!(reader(&budget).json(&mut head(), paced(0, 64, PROGRESS_BYTES)).await.unwrap().len(), MIB);
        let start = Instant::now();
        let json = reader(&budget).json(&mut head(), paced(MIB, 1000, 1)).await;
        let grpc = reader(&budget).grpc(&mut head(), paced(2, 1000, 1)).await;
        for outcome in [json, grpc] {
            assert!(outcome.unwrap_err().message.contains("less than 16 KiB came in 30 s"));
        }
        assert_eq!(start.elapsed(), 2 * PROGRESS_TIMEOUT);
    }

    #[tokio::test(start_paused = true)]
    async fn slow_senders_leave_half_of_the_budget_to_prompt_ones() {
        let budget = BodyBudgets::default();
        let read = async |body| reader(&budget).json(&mut head(), body).await.map(|_| ());
        let slow = join_all((0..8).map(|_| read(paced(MIB - PROGRESS_BYTES, 1, PROGRESS_BYTES))));
        let prompt = async {
            sleep(SLOW_BODY_TIME / 2).await;
            let (large, small) = (read(vec![0; MIB].into()).await, read(vec![0; 64 << 10].into()).await);
            assert_eq!((large.unwrap_err().kind, small), (ErrorKind::Unavailable, Ok(())));
            sleep(SLOW_BODY_TIME).await;
            read(vec![0; 4 * MIB].into()).await
        };
        let (slow, prompt) = tokio::join!(slow, prompt);
        assert_eq!((slow.into_iter().flatten().count(), prompt), (4, Ok(())));
        assert_eq!(
            budget.all.expect(&RequestMemory::default(), "", 9 * MIB, 0),
            Ok(()),
            "all was given back"
        );
    }

    #[tokio::test]
    async fn one_caller_leaves_half_of_the_budget_to_the_others() {
        let budget = BodyBudgets::default();
        let hold = async |caller: &str| {
            let mut head = head();
            let reader = BodyReader { caller: &caller.into(), ..reader(&budget) };
            reader.json(&mut head, vec![0; 2 * MIB].into()).await.ok().map(|_| head)
        };
        let held = join_all(["greedy", "greedy", "greedy", "other", "third", "fourth"].map(hold)).await;
        assert_eq!(
            held.iter().map(Option::is_some).collect::<Vec<_>>(),
            [true, true, false, true, true, false]
        );
        drop(held);
        assert!(hold("greedy").await.is_some());
    }

    #[tokio::test]
    async fn a_grpc_length_is_checked_however_it_is_split() {
        for (length, cause) in [(u32::MAX, "over the limit"), (1 << 20, "shorter than it says")] {
            let chunks = [vec![0], length.to_be_bytes().to_vec()].map(Ok::<_, Error>);
            let read = reader(&BodyBudgets::default())
                .grpc(&mut head(), Body::from_stream(stream::iter(chunks)))
                .await;
            assert!(read.unwrap_err().message.contains(cause));
        }
    }

    #[tokio::test]
    async fn only_the_first_grpc_message_reaches_the_decoder() {
        let two = Body::from(&b"\0\0\0\0\x01a\0\0\0\0\x01b"[..]);
        assert_eq!(
            reader(&BodyBudgets::default()).grpc(&mut head(), two).await.unwrap(),
            &b"\0\0\0\0\x01a"[..]
        );
    }
}
