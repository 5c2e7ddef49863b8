//! Logs, retry keys, queries and erasure.

use crate::store::Replaces;
use crate::task::Session;
use futures_util::future::join_all;

use super::*;

fn claiming(key: u8, replaces: Replaces, head: &mut Head) -> Append {
    Append { claim: Some(Claim { key: [key; 16], replaces }), ..next(head, [chunk("hello")]) }
}

pub(crate) async fn reads_back_what_was_appended(store: &dyn Store) {
    let metadata = serde_json::from_str(r#"{"z":1,"id":9007199254740993,"a":1.0}"#).unwrap();
    let events =
        [chunk("a\0\"é"), Event::Metadata(metadata), Event::Undelivered, status(TaskState::Completed)];
    let mut head = Head { context_id: "a\0b".into(), ..new_task() };
    store.append(next(&mut head, &events[..3])).await.unwrap();
    head.link = Link { task_id: "t".into(), context_id: "c".into(), endpoint: "e".into(), ..Link::default() };
    (head.state, head.active, head.updated) = (TaskState::Completed, false, 2000);
    store.append(next(&mut head, &events[3..])).await.unwrap();

    assert_eq!(store.head(head.id).await, Ok(Some(head.clone())));
    for after in 0..=4 {
        assert_eq!(super::events(store, head.id, after).await.unwrap(), events[after as usize..]);
    }
    assert_eq!(super::events(store, head.id, Position::MAX).await, Ok(vec![]));
    assert_eq!(store.head(TaskId::new()).await, Ok(None));
    assert_eq!(super::events(store, TaskId::new(), 0).await, Ok(vec![]));
}

pub(crate) async fn reads_a_long_log_in_pieces(store: &dyn Store) {
    let events = ["a", "b", "c"].map(|letter| chunk(letter.repeat(READ_SIZE * 2 / 3)));
    let mut head = new_task();
    for event in &events {
        store.append(next(&mut head, [event.clone()])).await.unwrap();
    }
    let ends = async |after| {
        store
            .read(head.id, after, Detail::Whole)
            .await
            .unwrap()
            .iter()
            .map(|row| row.position)
            .collect::<Vec<_>>()
    };
    assert_eq!((ends(0).await, ends(2).await), (vec![1, 2], vec![3]));
    assert!(super::events(store, head.id, 0).await.unwrap() == events);
}

pub(crate) async fn reads_interleaved_logs_from_any_position(store: &dyn Store) {
    let mut logs = [(new_task(), Vec::new()), (new_task(), Vec::new())];
    for size in [1, 62, 1, 1, 3, 200, 1, 50, 1, 1] {
        for (head, log) in &mut logs {
            let events: Vec<_> = (0..size).map(|n| chunk(format!("{} {}", head.id, log.len() + n))).collect();
            store.append(next(head, &events[..])).await.unwrap();
            log.extend(events);
        }
    }
    let [(erased, _), (kept, log)] = logs;
    store.erase(Selection::Task(erased.id), 1).await.unwrap();
    assert_eq!(super::events(store, erased.id, 0).await, Ok(vec![]));
    for after in 0..=log.len() {
        assert!(super::events(store, kept.id, after as Position).await.unwrap() == log[after..], "{after}");
    }
}

pub(crate) async fn reads_many_logs_at_once(store: &dyn Store) {
    let mut heads = [add(store, new_task()).await, new_task(), add(store, new_task()).await];
    store.append(next(&mut heads[0], [chunk("a"), chunk("b")])).await.unwrap();
    store.append(next(&mut heads[1], [chunk("x".repeat(READ_SIZE))])).await.unwrap();
    store.append(next(&mut heads[1], [chunk("y")])).await.unwrap();
    let logs = vec![(heads[0].id, 1), (TaskId::new(), 0), (heads[1].id, 0), (heads[2].id, 0)];
    let read = store.read_many(logs, Detail::Whole).await.unwrap();
    let ends: Vec<Vec<_>> = read.iter().map(|rows| rows.iter().map(|row| row.position).collect()).collect();
    assert_eq!(ends, [vec![3], vec![], vec![1]]);
}

pub(crate) async fn replaces_a_streams_rows_with_one(store: &dyn Store) {
    let mut logs = [(); 2].map(|()| (new_task(), RowEncoder::new(0), Vec::new()));
    for number in 0..300 {
        for (head, encoder, log) in &mut logs {
            (head.active, head.updated) = (number < 299, number / 100);
            log.push(chunk(format!("token {number:030}")));
            store.append(next_of(encoder, head, log[number as usize..].into())).await.unwrap();
            if number % 43 == 0 {
                assert!(
                    super::events(store, head.id, head.position / 2).await.unwrap() == log[log.len() / 2..]
                );
            }
        }
    }
    for (head, _, log) in &logs {
        assert_eq!(store.head(head.id).await.unwrap().as_ref(), Some(head));
        let rows = store.read(head.id, 0, Detail::Whole).await.unwrap();
        assert_eq!(rows.len(), 2, "the first row stays, and the rest are one");
        for after in [0, 1, 64, 129, 130, 299] {
            assert!(
                super::events(store, head.id, after as Position).await.unwrap() == log[after..],
                "{after}"
            );
        }
    }
}

pub(crate) async fn erases_a_large_log_in_steps(store: &dyn Store) {
    let mut head = new_task();
    store.append(claiming(1, Replaces::Nothing, &mut head)).await.unwrap();
    for _ in 0..90 {
        store.append(next(&mut head, [chunk("x".repeat(200_000))])).await.unwrap();
    }
    assert_eq!(store.erase(Selection::Task(head.id), 1).await, Ok(vec![head.clone()]));
    assert_eq!(store.read(head.id, 0, Detail::Whole).await, Ok(vec![]));
    while store.finish_erasing().await.unwrap() {}
    assert_eq!(store.claimed([1; 16]).await, Ok(None));
    assert_eq!(store.summaries(vec![head.id]).await, Ok(vec![None]));
}

pub(crate) async fn fences_a_stale_writer(store: &dyn Store) {
    let head = add(store, new_task()).await;
    for position in [0, 2] {
        let stale = claiming(1, Replaces::Nothing, &mut Head { position, ..head.clone() });
        assert_eq!(store.append(stale).await, Err(StoreError::Fenced));
    }
    assert_eq!(store.head(head.id).await, Ok(Some(head.clone())));
    assert_eq!(
        store.append(claiming(1, Replaces::Nothing, &mut new_task())).await,
        Ok(()),
        "the key was left free"
    );

    assert_eq!(store.erase(Selection::Task(head.id), 1).await, Ok(vec![head.clone()]));
    assert_eq!(store.append(next(&mut head.clone(), [chunk("late")])).await, Err(StoreError::Fenced));
    assert_eq!(store.put_webhook(head.id, webhook("w", "http://a"), 0).await, Err(StoreError::Fenced));
}

pub(crate) async fn gives_a_retry_key_to_one_of_many(store: &dyn Store) {
    let appends: Vec<_> = (0..50).map(|_| claiming(1, Replaces::Nothing, &mut new_task())).collect();
    let results = join_all(appends.iter().map(|append| store.append(append.clone()))).await;
    let winner = &appends[results.iter().position(Result::is_ok).unwrap()].head;
    let claimed = Err(StoreError::Claimed(winner.id));
    assert_eq!(results.iter().filter(|result| **result == claimed).count(), 49);
    assert_eq!(store.list(everything()).await.unwrap().heads, std::slice::from_ref(winner));
}

pub(crate) async fn a_claim_can_replace_any_holder(store: &dyn Store) {
    for _ in 0..2 {
        let mut head = new_task();
        store.append(claiming(1, Replaces::Anything, &mut head)).await.unwrap();
        assert_eq!(store.claimed([1; 16]).await, Ok(Some(head.id)));
    }
}

pub(crate) async fn erasing_frees_only_the_keys_that_a_task_holds(store: &dyn Store) {
    let (mut first, mut second, mut other) = (new_task(), new_task(), new_task());
    store.append(claiming(1, Replaces::Nothing, &mut first)).await.unwrap();
    store.append(claiming(2, Replaces::Nothing, &mut other)).await.unwrap();
    store.append(claiming(1, Replaces::Attempt(first.id), &mut second)).await.unwrap();
    assert_eq!(store.retry_key(first.id).await, Ok(Some([1; 16])), "it is remembered after it has passed on");
    store.erase(Selection::Task(other.id), 1).await.unwrap();
    store.erase(Selection::Task(first.id), 1).await.unwrap();

    let held = Err(StoreError::Claimed(second.id));
    assert_eq!(store.append(claiming(1, Replaces::Nothing, &mut new_task())).await, held);
    assert_eq!(store.append(claiming(2, Replaces::Nothing, &mut new_task())).await, Ok(()));
}

pub(crate) async fn lists_by_time_with_filters_and_totals(store: &dyn Store) {
    let shared = |head| Head { context_id: "shared".into(), ..head };
    let old = add(store, shared(ended_task(10))).await.id;
    let tied = add(store, ended_task(20)).await.id;
    let running = add(store, shared(Head { updated: 20, ..new_task() })).await.id;
    let unlisted = add(store, shared(Head { listed: false, ..ended_task(30) })).await.id;
    add(store, shared(Head { owner: owner("review", "other"), ..ended_task(30) })).await;

    for (query, ids, total) in [
        (everything(), vec![running, tied, old], 3),
        (ListQuery { limit: 1, below: Some((20, running)), ..everything() }, vec![tied], 3),
        (ListQuery { state: Some(TaskState::Completed), ..everything() }, vec![tied, old], 2),
        (ListQuery { updated_since: Some(20), ..everything() }, vec![running, tied], 2),
        (ListQuery { context_id: Some("shared".into()), ..everything() }, vec![running, old], 2),
        (ListQuery { context_id: Some(tied.to_string()), ..everything() }, vec![tied], 1),
        (ListQuery { with_unlisted: true, ..everything() }, vec![unlisted, running, tied, old], 4),
        (ListQuery { owner: owner("other", "billing"), ..everything() }, vec![], 0),
    ] {
        let page = store.list(query.clone()).await.unwrap();
        assert_eq!((page.heads.iter().map(|head| head.id).collect(), page.total), (ids, total), "{query:?}");
    }
    assert_eq!(store.active_tasks().await, Ok(vec![running]));
}

pub(crate) async fn knows_contexts_by_owner(store: &dyn Store) {
    let mut first = add(store, new_task()).await;
    let Head { owner: ours, context_id: context, .. } = first.clone();
    add(store, Head { context_id: context.clone(), updated: 5000, ..new_task() }).await;
    let unknown = ContextSummary { link: None, first_active: Some(first.id), queued_ahead: None };
    assert_eq!(store.context(&ours, &ours.caller, &context, END_OF_QUEUE).await, Ok(Some(unknown)));

    first.link = Link {
        task_id: "their task".into(),
        context_id: "their context".into(),
        endpoint: "there".into(),
        session: Session::from_column(Some(r#"{"cookies":{"route":"a"}}"#)),
    };
    store.append(next(&mut first, [chunk("linked")])).await.unwrap();
    let known = ContextSummary { link: Some(first.link.clone()), first_active: None, queued_ahead: None };
    assert_eq!(store.context(&ours, &ours.caller, &context, END_OF_QUEUE).await, Ok(Some(known)));
    assert_eq!(store.linked_task(&ours, &context, "their task").await, Ok(Some(first.id)));

    let stranger = owner("review", "other");
    assert_eq!(store.context(&stranger, &stranger.caller, &context, END_OF_QUEUE).await, Ok(None));
    assert_eq!(store.linked_task(&stranger, &context, "their task").await, Ok(None));
}

pub(crate) async fn knows_which_message_is_queued_ahead(store: &dyn Store) {
    let queued = |since| Head { context_id: "shared".into(), queued_since: Some(since), ..new_task() };
    let [mut first, second, third] =
        [add(store, queued(10)).await, add(store, queued(20)).await, add(store, queued(20)).await];
    add(store, Head { owner: owner("review", "other"), ..queued(15) }).await;
    let ahead_of = async |place| {
        store
            .context(&second.owner, &second.owner.caller, "shared", place)
            .await
            .unwrap()
            .unwrap()
            .queued_ahead
    };
    assert_eq!(ahead_of(END_OF_QUEUE).await, Some((20, third.id)));
    assert_eq!(ahead_of((20, third.id)).await, Some((20, second.id)));
    assert_eq!(ahead_of((20, second.id)).await, Some((10, first.id)));

    first.queued_since = None;
    store.append(next(&mut first, [Event::Dispatched])).await.unwrap();
    assert_eq!(ahead_of((20, second.id)).await, None);
}

pub(crate) async fn keeps_documents(store: &dyn Store) {
    for content in [b"old", b"new"] {
        store.put_document(DocumentKind::Card, "review", content.to_vec()).await.unwrap();
    }
    assert_eq!(store.document(DocumentKind::Card, "review").await, Ok(Some(b"new".to_vec())));
    assert_eq!(store.document(DocumentKind::Card, "other").await, Ok(None));
}

pub(crate) async fn erases_a_caller_in_steps(store: &dyn Store) {
    for agent in ["review", "review", "translate"] {
        add(store, Head { owner: owner(agent, "leaver"), ..new_task() }).await;
    }
    let kept = add(store, new_task()).await;
    assert_eq!(store.agents().await.unwrap(), ["review", "translate"]);
    let mut owners = store.owners().await.unwrap();
    owners.sort();
    assert_eq!(owners, [kept.owner.clone(), owner("review", "leaver"), owner("translate", "leaver")]);
    for erased in [2, 1, 0] {
        assert_eq!(store.erase(Selection::Caller("leaver".into()), 2).await.unwrap().len(), erased);
    }
    assert_eq!(store.agents().await.unwrap(), ["review"]);
    assert_eq!(store.owners().await, Ok(vec![kept.owner]));
    assert_eq!(store.active_tasks().await, Ok(vec![kept.id]));
}

pub(crate) async fn expires_only_idle_tasks(store: &dyn Store) {
    let expired = add(store, ended_task(99)).await;
    add(store, ended_task(100)).await;
    add(store, Head { state: TaskState::InputRequired, renewed: 200, ..ended_task(1) }).await;
    add(store, Head { updated: 1, ..new_task() }).await;
    add(store, Head { owner: owner("other", "billing"), ..ended_task(1) }).await;
    let mut notifying = ended_task(1);
    let hook = Some(Box::new(webhook("w", "http://a")));
    store.append(Append { webhook: hook, ..next(&mut notifying, [chunk("news")]) }).await.unwrap();
    assert_eq!(store.erase(idle(100), 10).await, Ok(vec![expired]));

    let (_, cursor) = store.outbox().queue("http://a", 1).await.unwrap()[0];
    store.outbox().advance(cursor, 0, Next::GiveUp { at: 100, reason: "gone".into() }).await.unwrap();
    assert_eq!(store.erase(idle(100), 10).await, Ok(vec![]), "its dead letter is new");
    assert!(store.erase(idle(101), 10).await.unwrap().contains(&notifying));
    assert_eq!(letters(store).await, []);
    assert_eq!(store.outbox().cursor(cursor).await, Ok(None));
}
