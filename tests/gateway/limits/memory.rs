//! Large requests, together and one by one, stay within their memory.

use futures_util::future::join_all;

use super::doors::*;
use super::*;

#[tokio::test]
async fn a_large_request_holds_its_room_until_its_turn_ends() {
    let Rig { gateway, puppet } = limited("in_flight = '1MiB'").await;
    let client = gateway.client(Binding::Rest);
    let task = client.send(immediately(text(&format!("hold {}", "x".repeat(MIB - 1000))))).await;
    for door in DOORS {
        let large = [door.text(&"x".repeat(100_000))];
        for outcome in [
            door.send(&gateway, &large).await,
            door.send_as(&gateway, "gzip", &gzip(&door.message(&large))).await,
            door.send(&gateway, &vec![door.text("a"); 1000]).await,
        ] {
            outcome.is_refusal("limits.in_flight");
            assert!(outcome.may_retry, "{door:?}");
        }
        door.send(&gateway, &[door.text("small")]).await.is_echo("small");
    }
    let metrics = gateway.admin("GET /metrics").send().await.text;
    assert!(metrics.contains(r#"a2a_refused_requests_total{code="UNAVAILABLE"} 16"#), "{metrics}");
    puppet.release();
    client.until(&task, "COMPLETED").await;
    // Alone, a request fits whatever its size.
    for door in [Door::Rest, Door::Grpc] {
        let parts = vec![door.text("a"); 10_000];
        eventually(async || Some(door.send(&gateway, &parts).await).filter(|it| !it.may_retry))
            .await
            .is_echo("a");
    }
}

#[tokio::test]
async fn a_crowd_of_large_requests_is_served_or_told_to_retry() {
    let Rig { gateway, puppet: _puppet } = limited("in_flight = '4MiB'").await;
    let words = "x".repeat(MIB);
    let crowd =
        DOORS.iter().cycle().take(200).map(async |door| door.send(&gateway, &[door.text(&words)]).await);
    let (refused, served): (Vec<_>, Vec<_>) = join_all(crowd).await.into_iter().partition(|it| it.may_retry);
    assert!(!refused.is_empty() && !served.is_empty());
    served.iter().for_each(|outcome| outcome.is_echo("xxx"));
    assert!(peak(&gateway) < 256 * MIB, "{} MiB", peak(&gateway) / MIB);
}

/// As a tree, each of these objects would take over 600 bytes.
#[tokio::test]
async fn tiny_values_take_no_more_memory_than_text() {
    let Rig { gateway, puppet: _puppet } = limited("").await;
    for door in [Door::JsonRpc, Door::Grpc] {
        door.send(&gateway, &[door.data(3, 200_000)]).await.is_echo("a");
    }
    assert!(peak(&gateway) < 160 * MIB, "{} MiB", peak(&gateway) / MIB);
}
