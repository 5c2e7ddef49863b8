//! The limits on one request.

use axum::body::Body;
use futures_util::{StreamExt, stream};

use super::doors::*;
use super::*;

#[tokio::test]
async fn a_body_is_refused_before_its_end() {
    let rig = limited("message_size = '1MiB'").await;
    for door in DOORS {
        door.send(&rig.gateway, &[door.text(&"x".repeat(MIB - 200))]).await.is_echo("xxx");
        let over = door.framed(&door.message(&[door.text(&"x".repeat(MIB))]), false);
        let unfinished = |length: usize| {
            let start = stream::iter([Ok::<_, String>(over[..length].to_vec())]);
            door.request(&rig.gateway).body(Body::from_stream(start.chain(stream::pending())))
        };
        door.outcome(unfinished(over.len() - 1)).await.is_refusal("over the limit of 1 MiB");
        // gRPC announces the size in its first five bytes.
        let announced = unfinished(5);
        let length = over.len().to_string();
        let announced = if door.is_grpc() { announced } else { announced.header("content-length", &length) };
        door.outcome(announced).await.is_refusal("over the limit of 1 MiB");
    }
}

#[tokio::test]
async fn a_compressed_body_works_and_counts_as_it_expands() {
    let Rig { gateway, puppet: _puppet } = limited("message_size = '2MiB'").await;
    let bomb = gzip(&vec![b' '; 4 * MIB]);
    assert!(bomb.len() < 2 * MIB);
    for door in DOORS {
        let message = || door.message(&[door.text(&"squeezed ".repeat(10_000))]);
        door.send_as(&gateway, "gzip", &gzip(&message())).await.is_echo("squeezed");
        door.send_as(&gateway, "Deflate", &deflate(&message())).await.is_echo("squeezed");
        door.send_as(&gateway, "gzip", &gzip(b"{").repeat(2)).await.is_refusal("send only one");
        door.send_as(&gateway, "gzip", &bomb).await.is_refusal("over the limit of 2 MiB");
        door.send_as(&gateway, "zstd", &message()).await.is_refusal("zstd");
        for (coding, packed) in [("gzip", gzip(&message())), ("deflate", deflate(&message()))] {
            for broken in [&packed[..packed.len() / 2], &message()] {
                door.send_as(&gateway, coding, broken).await.is_refusal(&format!("not valid {coding}"));
            }
        }
    }
    assert!(peak(&gateway) < 128 * MIB);
}

#[tokio::test]
async fn nesting_parts_and_headers_are_bounded() {
    let Rig { gateway, puppet: _puppet } = limited("").await;
    for door in DOORS {
        door.send(&gateway, &[door.data(64, 1)]).await.is_echo("a");
        door.send(&gateway, &[door.data(65, 1)]).await.is_refusal("deeper than 64 levels");
        door.send(&gateway, &[door.data(5_000, 1)]).await.is_refusal("deeper than 64 levels");
        door.send(&gateway, &vec![door.text("a"); 10_001]).await.is_refusal("the limit is 10000");

        let with_header = |size| {
            let request = door.request(&gateway).header("cookie", &"a".repeat(size));
            door.outcome(request.body(door.framed(&door.message(&[door.text("hello")]), false)))
        };
        with_header(60 << 10).await.is_echo("hello");
        with_header(65 << 10).await.is_refusal("headers are over the limit of 64 KiB");
    }
    let batch = format!("[{}]", ["{}"; 100_000].join(","));
    Door::JsonRpc.outcome(Door::JsonRpc.request(&gateway).body(batch)).await.is_refusal("batches");
    let crowd = (0..101).fold(Door::Rest.request(&gateway), |request, _| request.header("x", "y"));
    assert_eq!(crowd.send().await.status, 431);
}

#[tokio::test]
async fn an_object_with_endless_members_is_refused() {
    let rig = limited("").await;
    let members: String = (0..10_001).map(|number| format!(r#""k{number}":0,"#)).collect();
    for door in DOORS.into_iter().filter(|door| !door.is_grpc()) {
        let part = format!(r#"{{{members}"text":"a"}}"#).into();
        door.send(&rig.gateway, &[part]).await.is_refusal("the limit is 10000");
    }
}
