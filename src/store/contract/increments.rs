//! Increments, which a store may keep in a journal for a while. No reader may notice that.

use futures_util::future::join_all;

use super::*;

/// Several tasks stream at once, with increments and appends as a runner makes them.
pub(crate) async fn a_stream_reads_back_at_every_step(store: &dyn Store) {
    let stream = async |reads_every: usize| {
        let (mut head, mut encoder, mut log) = (new_task(), RowEncoder::new(0), Vec::new());
        for number in 0..300 {
            log.push(chunk(format!("token {number}")));
            let run = encoder.records(&mut log[number..]);
            (head.position, head.active) = (run.end, number < 299);
            if head.active && encoder.take_as_increment(&run) {
                extend(store, Increment { task: head.id, events: run, updated: None }.into()).await.unwrap();
            } else {
                let row = encoder.row(&run, &Fold::default(), !head.active);
                store.append(Append::new(head.clone(), log[number..].into(), row)).await.unwrap();
            }
            if number % reads_every == 0 {
                assert_eq!(store.head(head.id).await.unwrap().as_ref(), Some(&head));
                for after in [0, number / 2, number] {
                    assert!(
                        events(store, head.id, after as Position).await.unwrap() == log[after..],
                        "{number}"
                    );
                }
            }
        }
        assert!(events(store, head.id, 0).await.unwrap() == log);
        assert_eq!(
            store.read(head.id, 0, Detail::Whole).await.unwrap().len(),
            2,
            "all but the first are merged"
        );
    };
    join_all([7, 43, 129, 1000].map(stream)).await;
}

pub(crate) async fn increments_are_fenced(store: &dyn Store) {
    let fenced = Err(StoreError::Fenced);
    assert_eq!(extend(store, increment(&mut new_task(), &[chunk("no task")])).await, fenced);
    let mut head = add(store, new_task()).await;
    let mut log = Vec::new();
    for position in [1, 3, 9] {
        log.extend(stream(store, &mut head, &["a", "b"]).await);
        let stale = || Head { position, ..head.clone() };
        assert_eq!(extend(store, increment(&mut stale(), &[chunk("stale")])).await, fenced);
        assert_eq!(store.append(next(&mut stale(), [chunk("stale")])).await, fenced);
    }
    let twins = ["one", "other"].map(|text| extend(store, increment(&mut head.clone(), &[chunk(text)])));
    assert_eq!(join_all(twins).await, [Ok(()), fenced.clone()]);
    log.push(chunk("one"));
    assert_eq!(events(store, head.id, 1).await, Ok(log));

    head.position += 1;
    stream(store, &mut head, &["c", "d"]).await;
    assert_eq!(store.erase(Selection::Task(head.id), 1).await, Ok(vec![head.clone()]));
    assert_eq!(extend(store, increment(&mut head, &[chunk("late")])).await, fenced);
    assert_eq!(events(store, head.id, 0).await, Ok(vec![]));
}

pub(crate) async fn a_status_moves_its_task_in_listings(store: &dyn Store) {
    let mut first = add(store, new_task()).await;
    let mut second = add(store, Head { updated: 2000, ..new_task() }).await;
    stream(store, &mut first, &["a", "b"]).await;
    stream(store, &mut second, &["c", "d"]).await;
    first.updated = 3000;
    let report = Arc::unwrap_or_clone(increment(&mut first, &[status(TaskState::Working)]));
    extend(store, Increment { updated: Some(3000), ..report }.into()).await.unwrap();
    stream(store, &mut first, &["e", "f"]).await;
    assert_eq!(store.list(everything()).await.unwrap().heads, [first, second]);
}

pub(crate) async fn a_webhook_set_during_a_stream_hears_the_rest(store: &dyn Store) {
    let mut head = add(store, new_task()).await;
    stream(store, &mut head, &["a", "b", "c"]).await;
    store.put_webhook(head.id, webhook("w", "http://a"), 0).await.unwrap();
    stream(store, &mut head, &["d"]).await;
    // The runner records this as soon as the webhook is stored.
    store.append(next(&mut head, [Event::Watched])).await.unwrap();
    let due = async || store.outbox().queue("http://a", 1).await.unwrap().pop().map(|(_, cursor)| cursor);
    let cursor = due().await.unwrap();
    assert_eq!(store.outbox().cursor(cursor).await.unwrap().unwrap().delivered, 4);
    for text in ["e", "f", "g"] {
        store.outbox().advance(cursor, head.position, Next::Continue(0)).await.unwrap();
        assert_eq!(due().await, None);
        stream(store, &mut head, &[text]).await;
        assert_eq!(due().await, Some(cursor), "{text}");
    }
}
