//! What can come back where a stream was asked for.

use bytes::Bytes;
use futures_util::stream;

use super::*;
use crate::protocol::Artifact;
use crate::protocol::limits::MESSAGE_SIZE;

const EVENT: &str = r#"{"task":{"id":"t","contextId":"c","status":{"state":"TASK_STATE_COMPLETED"}}}"#;

/// What a send gives on both JSON bindings when the body is `template`, with an event for each `@`.
async fn read(template: &str) -> [Vec<Result<Update, AgentError>>; 2] {
    let in_envelope = format!(r#"{{"jsonrpc":"2.0","id":null,"error":null,"result":{EVENT}}}"#);
    let on = async |binding, event: &str| {
        let body = template.replace('@', event);
        let (_server, remote) = agent(card(binding, true), move |_| text(200, body.clone())).await;
        outcomes(&remote).await
    };
    [on(Binding::JsonRpc, &in_envelope).await, on(Binding::Rest, EVENT).await]
}

#[tokio::test]
async fn every_shape_of_body_gives_its_events() {
    for template in [
        "data: @\r\n\r\ndata:@",
        "\u{feff}: hello\rid: 1\rdata:\rdata: @\r\r",
        "@\n@\n",
        "\n  @",
        "event: ping\ndata: 12:00\n\ndata: {\"alive\":true}\n\ndata: @\n\ndata: [DONE]\n\n",
    ] {
        let expected = vec![Ok(done()); template.matches('@').count()];
        assert_eq!(read(template).await, [expected.clone(), expected], "{template:?}");
    }
}

#[tokio::test]
async fn an_error_or_garbage_ends_a_stream_and_keeps_what_came_before() {
    for (template, expected, words) in [
        (
            "data: @\n\ndata: {\"error\":{\"code\":-32001,\"message\":\"gone\"}}\n\ndata: @\n\n",
            "Failed TaskNotFound",
            "gone",
        ),
        (
            "data: @\n\nevent: error\ndata: {\"error\":{\"code\":500,\"message\":\"oops\"}}\n\n",
            "Failed Internal",
            "oops",
        ),
        (
            "data: @\n\nevent: error\ndata: {\"code\":-32004,\"message\":\"no\"}\n\n",
            "Failed UnsupportedOperation",
            "no",
        ),
        ("data: @\n\nevent: error\ndata: it broke\n\n", "Failed Internal", "it broke"),
        ("@\n{\"error\":\"it broke\"}\n", "Failed Internal", "it broke"),
        ("data: @\n\ndata: {oops}\n\n", "Invalid", "not A2A"),
        ("data: @\n\ndata: {\"task\":{\"id\":[]}}\n\n", "Invalid", "id"),
        ("data: @\n\ndata: {\"task\":{\"i", "Broken", "middle of an event"),
    ] {
        for outcomes in read(template).await {
            let [Ok(_), Err(error)] = &outcomes[..] else { panic!("{template:?}: {outcomes:?}") };
            assert_error(error, expected, words);
        }
    }
}

#[tokio::test]
async fn a_body_without_a_result_is_an_error() {
    for (body, expected) in
        [("<html>Hi</html>", "Invalid"), ("{\"ok\":true}", "Invalid"), ("[1]", "Invalid"), ("", "Broken")]
    {
        for outcomes in read(body).await {
            assert_error(outcomes[0].as_ref().unwrap_err(), expected, "");
        }
    }
}

#[tokio::test]
async fn an_event_of_12_mb_passes() {
    let update = Update::from(Artifact::named("big", vec![Part::text("x".repeat(12 << 20))]));
    for binding in BINDINGS {
        let sent = [update.clone()];
        let (_server, remote) = agent(card(binding, true), move |seen| seen.updates(&sent)).await;
        assert!(outcomes(&remote).await == [Ok(update.clone())], "{binding}");
    }
}

#[tokio::test]
async fn an_endless_event_stops_at_the_limit() {
    let length = [&[0][..], &u32::try_from(MESSAGE_SIZE + 1).unwrap().to_be_bytes()].concat();
    for (binding, start) in
        [(Binding::JsonRpc, &b"data: "[..]), (Binding::Rest, b"{\""), (Binding::Grpc, &length)]
    {
        let (start, filler) = (Bytes::copy_from_slice(start), Bytes::from(vec![b'x'; 1 << 20]));
        let endless = move |_: &Seen| {
            chunks(200, stream::iter([start.clone()]).chain(stream::repeat(filler.clone())).map(Ok))
        };
        let (_server, remote) = agent(card(binding, true), endless).await;
        let call = Call { size_limit: Some(MESSAGE_SIZE), ..Call::default() };
        assert_error(&remote.send(hello(), call).await.err().unwrap(), "Invalid", "limit of 32 MiB");
    }
}

#[tokio::test]
async fn more_streams_stay_open_than_one_connection_takes() {
    let endless = |_: &Seen| {
        let first =
            grpc_frame(&crate::protocol::StreamResponse::from(Update::Task(task(TaskState::Working))));
        chunks(200, stream::iter([Ok(first)]).chain(stream::pending()))
    };
    let (server, remote) = agent(card(Binding::Grpc, true), endless).await;
    // The second round finds the first one's places free again.
    for _ in 0..2 {
        let mut open = Vec::new();
        for _ in 0..250 {
            let send = tokio::time::timeout(Duration::from_secs(60), remote.send(hello(), Call::default()));
            open.push(send.await.unwrap().unwrap());
        }
        // One was for the card.
        assert_eq!(server.connections(), 1 + 3);
    }
}
