//! The outbox and dead letters.

use super::*;

const RECEIVER: &str = "http://receiver:81";

/// A task of two events, whose webhook has yet to deliver the second.
async fn behind(store: &dyn Store) -> (Head, CursorId) {
    let mut head = add(store, new_task()).await;
    store.put_webhook(head.id, webhook("w", "http://receiver:81/secret"), 0).await.unwrap();
    store.append(next(&mut head, [chunk("news")])).await.unwrap();
    (head, queue(store).await[0].1)
}

async fn queue(store: &dyn Store) -> Vec<(Millis, CursorId)> {
    store.outbox().queue(RECEIVER, 10).await.unwrap()
}

async fn delivered(store: &dyn Store, id: CursorId) -> Option<Position> {
    store.outbox().cursor(id).await.unwrap().map(|cursor| cursor.delivered)
}

pub(crate) async fn an_append_makes_its_webhooks_due(store: &dyn Store) {
    let (outbox, (mut head, id)) = (store.outbox(), behind(store).await);
    assert_eq!(outbox.woken().await, [RECEIVER.to_owned()].into());
    assert_eq!(outbox.receivers().await.unwrap(), [RECEIVER]);
    assert_eq!(delivered(store, id).await, Some(1));

    outbox.advance(id, 1, Next::Retry { at: 77, failures: 3 }).await.unwrap();
    store.append(next(&mut head, [chunk("more")])).await.unwrap();
    assert_eq!(queue(store).await, [(77, id)], "news does not cut a backoff short");
    assert_eq!(outbox.cursor(id).await.unwrap().unwrap().failures, 3);
    outbox.advance(id, 2, Next::Continue(88)).await.unwrap();
    assert_eq!(queue(store).await, [(88, id)]);
    outbox.advance(id, 3, Next::Continue(99)).await.unwrap();
    store.append(next(&mut head, [Event::Undelivered])).await.unwrap();
    assert_eq!(queue(store).await, [], "that event is not for webhooks");
    assert!(outbox.receivers().await.unwrap().is_empty());
}

pub(crate) async fn a_changed_webhook_keeps_its_place(store: &dyn Store) {
    let (head, old) = behind(store).await;
    let same = store.webhooks(head.id).await.unwrap().remove(0);
    store.put_webhook(head.id, same, 0).await.unwrap();
    assert_eq!(queue(store).await, [(DUE_NOW, old)]);

    let hooks = [webhook("a", RECEIVER), webhook("w", "http://receiver:81/moved")];
    for hook in hooks.iter().rev() {
        store.put_webhook(head.id, hook.clone(), 0).await.unwrap();
    }
    assert_eq!(store.webhooks(head.id).await.unwrap(), hooks);
    store.outbox().advance(old, 2, Next::Continue(0)).await.unwrap();
    let [(_, new)] = queue(store).await[..] else { panic!("only the changed webhook is behind") };
    assert_eq!((delivered(store, old).await, delivered(store, new).await), (None, Some(1)));

    store.delete_webhook(head.id, "w").await.unwrap();
    assert_eq!((queue(store).await, delivered(store, new).await), (vec![], None));
}

pub(crate) async fn giving_up_makes_a_letter_that_resumes(store: &dyn Store) {
    let (mut head, id) = behind(store).await;
    let give_up = async || {
        store.outbox().advance(id, 1, Next::GiveUp { at: 5, reason: "no answer".into() }).await.unwrap();
        letters(store).await.remove(0)
    };
    let letter = give_up().await;
    let failure = Failure { kind: FailureKind::WebhookUndeliverable, reason: "no answer".into() };
    let (task, owner, webhook) = (head.id, head.owner.clone(), Some("w".into()));
    assert_eq!(letter, DeadLetter { id: letter.id, at: 5, task, owner, failure, webhook });
    store.append(next(&mut head, [chunk("unheard")])).await.unwrap();
    assert_eq!(queue(store).await, []);

    assert_eq!(store.dead_letters().remove(letter.id, Backlog::Deliver).await, Ok(true));
    assert_eq!(store.dead_letters().remove(letter.id, Backlog::Deliver).await, Ok(false));
    assert_eq!((queue(store).await, delivered(store, id).await), (vec![(DUE_NOW, id)], Some(1)));

    store.dead_letters().remove(give_up().await.id, Backlog::Skip).await.unwrap();
    assert_eq!((queue(store).await, delivered(store, id).await), (vec![], Some(3)));

    let letter = give_up().await;
    store.delete_webhook(head.id, "w").await.unwrap();
    assert_eq!(store.dead_letters().letter(letter.id).await, Ok(None));
}

pub(crate) async fn letters_are_filtered_and_grouped(store: &dyn Store) {
    use FailureKind::{AgentFailed, TimedOut};
    for (at, agent, kind) in
        [(10, "a", TimedOut), (20, "a", TimedOut), (30, "b", AgentFailed), (110, "a", TimedOut)]
    {
        let mut head = Head { owner: owner(agent, &format!("caller of {agent}")), ..ended_task(at) };
        let append = Append { failure: Some(failure(kind)), ..next(&mut head, [status(TaskState::Failed)]) };
        store.append(append).await.unwrap();
    }
    let (any, second) = (LetterFilter::default, letters(store).await[1].id);
    for (filter, below, times) in [
        (any(), LetterId::MAX, &[110, 30][..]),
        (any(), second, &[20, 10]),
        (LetterFilter { agent: Some("a".into()), ..any() }, LetterId::MAX, &[110, 20]),
        (LetterFilter { caller: Some("caller of b".into()), ..any() }, LetterId::MAX, &[30]),
        (LetterFilter { kind: Some(AgentFailed), ..any() }, LetterId::MAX, &[30]),
        (LetterFilter { since: Some(20), until: Some(30), ..any() }, LetterId::MAX, &[20]),
    ] {
        let page = store.dead_letters().page(filter, below, 2).await.unwrap();
        assert_eq!(page.iter().map(|letter| letter.at).collect::<Vec<_>>(), times);
    }
    let group = |start, agent: &str, kind, count| LetterGroup { start, agent: agent.into(), kind, count };
    assert_eq!(
        store.dead_letters().groups(any(), 100).await.unwrap(),
        [group(0, "a", TimedOut, 2), group(0, "b", AgentFailed, 1), group(100, "a", TimedOut, 1)]
    );
}

pub(crate) async fn a_message_has_one_letter(store: &dyn Store) {
    let (mut first, mut second) = (new_task(), new_task());
    let failing = |head: &mut Head, kind| Append { failure: Some(failure(kind)), ..next(head, [chunk("a")]) };
    let kinds = async || letters(store).await.iter().map(|it| (it.task, it.failure.kind)).collect::<Vec<_>>();
    store.append(failing(&mut first, FailureKind::InDoubt)).await.unwrap();
    store.append(failing(&mut first, FailureKind::TimedOut)).await.unwrap();
    assert_eq!(kinds().await, [(first.id, FailureKind::TimedOut)]);

    let retry = Append { supersedes: Some(first.id), ..failing(&mut second, FailureKind::AgentFailed) };
    store.append(retry).await.unwrap();
    assert_eq!(kinds().await, [(second.id, FailureKind::AgentFailed)]);
    assert_eq!(store.dead_letters().exists_for(first.id).await, Ok(false));
    assert_eq!(store.dead_letters().exists_for(second.id).await, Ok(true));

    store
        .append(Append { supersedes: Some(second.id), ..next(&mut new_task(), [chunk("a")]) })
        .await
        .unwrap();
    assert_eq!(kinds().await, []);
}

pub(crate) async fn cursors_and_letters_can_be_imported(store: &dyn Store) {
    let mut head = add(store, new_task()).await;
    let cursor = |id, failures| WebhookCursor {
        task: head.id,
        webhook: webhook(id, "http://a"),
        delivered: 1,
        failures,
    };
    let cursors = [
        (cursor("a", 0), CursorStatus::CaughtUp),
        (cursor("b", 3), CursorStatus::Due(7)),
        (cursor("c", 0), CursorStatus::GivenUp),
    ];
    for (cursor, status) in cursors.clone() {
        store.outbox().import(cursor, status).await.unwrap();
    }
    let (failure, owner) = (failure(FailureKind::WebhookUndeliverable), head.owner.clone());
    let letter = DeadLetter {
        id: 40,
        at: 5,
        task: head.id,
        owner,
        failure: failure.clone(),
        webhook: Some("c".into()),
    };
    store.dead_letters().import(letter.clone()).await.unwrap();
    assert_eq!(store.outbox().export(head.id).await.unwrap(), cursors);

    store.append(Append { failure: Some(failure), ..next(&mut head, [chunk("news")]) }).await.unwrap();
    assert_eq!(store.outbox().queue("http://a", 9).await.unwrap().len(), 2);
    let all = letters(store).await;
    assert_eq!((all[0].id, &all[1]), (41, &letter));
}
