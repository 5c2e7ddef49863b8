//! A long answer costs about its size, however it is cut into events.

use super::*;

async fn answering(events: impl IntoIterator<Item = Value>) -> Agent {
    let events = [opening()].into_iter().chain(events).chain([status("COMPLETED")]);
    Agent::streaming(events.collect(), Value::Null).await
}

/// The size of the store once `agent` has answered `tasks` times.
async fn stored_bytes(agent: &Agent, tasks: usize) -> u64 {
    let mut gateway = Gateway::fronting(&agent.url).await;
    for _ in 0..tasks {
        assert_eq!(state(&gateway.client(Binding::Rest).send(text("hi")).await), "COMPLETED");
    }
    gateway.stop("TERM").await;
    std::fs::metadata(gateway.folder().join("a2a-gateway.db")).unwrap().len()
}

#[tokio::test]
async fn tokens_take_at_most_four_times_their_text_on_disk() {
    let agent = answering((0..1000).map(|_| chunk("tok "))).await;
    let each = (stored_bytes(&agent, 30).await - stored_bytes(&agent, 10).await) / 20;
    assert!(each <= 4 * 4000, "{each} bytes");
}

#[tokio::test]
async fn a_status_that_repeats_the_text_so_far_is_stored_as_what_is_new() {
    let agent = answering((1..=1000).map(|tokens| progress(&"tok ".repeat(tokens)))).await;
    let (each, sent) = ((stored_bytes(&agent, 6).await - stored_bytes(&agent, 2).await) / 4, 2_002_000);
    assert!(each < sent / 10, "{each} bytes");
}

#[tokio::test]
async fn a_finished_stream_resumes_at_any_event_with_the_events_that_it_had() {
    let agent = answering((0..300).map(|number| chunk(&format!("{number} ")))).await;
    let gateway = Gateway::fronting(&agent.url).await;
    let live = http::post_v1(&gateway.at("/message:stream"), text("hi")).send().await;
    let id = live.events()[0]["task"]["id"].take();
    let blocks: Vec<_> = live.text.split_inclusive("\n\n").collect();

    let gateway = gateway.crash_and_restart().await;
    for seen in [5, 150, 299] {
        let last = blocks[seen].lines().find_map(|line| line.strip_prefix("id: ")).unwrap();
        let url = gateway.at(&format!("/tasks/{}:subscribe", id.as_str().unwrap()));
        let resumed = http::post_v1(&url, "").header("last-event-id", last).send().await;
        assert_eq!(streamed_answer(&resumed.events()), streamed_answer(&live.events()));
        let (_snapshot, later) = resumed.text.split_once("\n\n").unwrap();
        assert_eq!(later, blocks[seen + 1..].concat());
    }
}
