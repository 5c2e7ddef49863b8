//! An agent's HTTP body gives the same updates, and the same failure, however it is cut into chunks.

use std::hash::{DefaultHasher, Hash, Hasher};

use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, stream};
use http_body::Frame;
use http_body_util::StreamBody;

use super::replies::{Reading, ReplyDecoder, results};
use super::route::Target;
use crate::protocol::{Binding, Dialect, GetTaskRequest, Message, Request, SendMessageRequest, Update};

pub(crate) fn check(body: &[u8]) -> bool {
    // With a context of its own, or a 0.1 call would be given a random one.
    let message = Some(Message { context_id: "c".into(), ..Message::default() });
    let send = Request::SendStreamingMessage(SendMessageRequest { message, ..SendMessageRequest::default() });
    let get = Request::GetTask(GetTaskRequest::default());

    let mut hasher = DefaultHasher::new();
    body.hash(&mut hasher);
    let mut random = fastrand::Rng::with_seed(hasher.finish());
    let url: url::Url = "http://agent.invalid".parse().expect("a URL");
    let mut has_update = false;
    for (binding, dialect, request, longest_chunk) in [
        (Binding::JsonRpc, Dialect::V1, &send, 1),
        (Binding::JsonRpc, Dialect::V01, &get, 4),
        (Binding::JsonRpc, Dialect::V01, &send, 16),
        (Binding::Rest, Dialect::V03Proto, &send, 64),
        (Binding::Rest, Dialect::V1, &get, 256),
    ] {
        let target = Target { binding, dialect, url: url.clone(), tenant: String::new() };
        let whole = read(&target, request, body, || usize::MAX);
        assert_eq!(read(&target, request, body, || random.usize(0..=longest_chunk)), whole);
        has_update |= whole.iter().any(Result::is_ok);
    }
    has_update
}

fn read(
    target: &Target,
    request: &Request,
    body: &[u8],
    mut chunk_size: impl FnMut() -> usize,
) -> Vec<Result<Update, String>> {
    let (mut rest, mut chunks) = (Bytes::copy_from_slice(body), Vec::new());
    while !rest.is_empty() {
        chunks.push(Ok(Frame::data(rest.split_to(chunk_size().min(rest.len())))));
    }
    let reading = Reading { size_limit: usize::MAX, content_type: None, skips: Default::default() };
    let results = results(
        StreamBody::new(stream::iter(chunks)),
        ReplyDecoder::new(target, &mut request.clone()),
        reading,
    );
    let all = results.map(|result| result.map_err(|failure| format!("{failure:?}"))).collect();
    all.now_or_never().expect("every chunk is ready")
}
