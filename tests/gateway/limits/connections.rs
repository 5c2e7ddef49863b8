//! The limits on connections. Those that take minutes are tested on a paused clock, beside their code.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::doors::*;
use super::*;

async fn connect(gateway: &Gateway) -> TcpStream {
    TcpStream::connect(gateway.url.trim_start_matches("http://")).await.unwrap()
}

#[tokio::test]
async fn connections_past_half_of_the_open_files_are_told_so() {
    let gateway = capped("", 128).await;
    let mut idle = Vec::new();
    for _ in 0..64 {
        idle.push(connect(&gateway).await);
    }
    for door in DOORS {
        let outcome = door.send(&gateway, &[door.text("hi")]).await;
        outcome.is_refusal("limit of 64 connections");
        assert!(outcome.may_retry, "{door:?}");
    }
    assert_eq!(http::get(&gateway.at("/healthz")).send().await.status, 200);
    assert_eq!(patiently(connect(&gateway).await.read(&mut [0])).await.unwrap(), 0, "a silent one is closed");
    drop(idle);
    eventually(async || (http::get(&gateway.at("/tasks")).send().await.status == 200).then_some(())).await;
}

/// As when a gRPC client's calls all pass their deadline while the gateway is busy.
#[tokio::test]
async fn many_calls_canceled_at_once_leave_their_connection_open() {
    let frame = |kind: u8, flags: u8, stream: u32, payload: &[u8]| {
        [&(payload.len() as u32).to_be_bytes()[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
    };
    let get = |stream| frame(1, 5, stream, b"\x82\x86\x04\x08/healthz\x01\x09localhost");
    let canceled =
        (0..200).flat_map(|call| [get(2 * call + 1), frame(3, 0, 2 * call + 1, &[0, 0, 0, 8])].concat());
    let opening =
        [b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".to_vec(), frame(4, 0, 0, &[]), canceled.collect(), get(401)];

    let gateway = capped("", 128).await;
    let (mut socket, mut heard) = (connect(&gateway).await, Vec::new());
    socket.write_all(&opening.concat()).await.unwrap();
    while memchr::memmem::find(&heard, &frame(0, 1, 401, b"ok\n")).is_none() {
        assert_ne!(patiently(socket.read_buf(&mut heard)).await.unwrap(), 0, "the connection was closed");
    }
}
