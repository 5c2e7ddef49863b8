//! On the real server that `scripts/test` starts and names in `A2A_TEST_POSTGRES`, with a database for each test.

use crate::store::Replaces;
use std::path::Path;

use futures_util::future::{join_all, try_join_all};

use super::statement::Statement;
use super::*;
use crate::store::contract::{
    self, add, chunk, ended_task, events, everything, extend, increment, new_task, next, stream, until,
    webhook,
};
use crate::task::Event;

contract::suite!(((), Postgres::open(&database().await).await.unwrap()));

async fn database() -> DatabaseUrl {
    let url = std::env::var("A2A_TEST_POSTGRES").expect("these tests need a server: run scripts/test");
    let mut address = DatabaseUrl::parse(url.split_once("://").unwrap().1, Path::new("")).unwrap();
    let name = format!("test_{}", Uuid::new_v4().simple());
    let server = DatabaseConnector::new(&address, 0).unwrap().connect(|_| {}).await.unwrap();
    server.client.batch_execute("SET statement_timeout = 0").await.unwrap();
    server.client.batch_execute(&format!("CREATE DATABASE {name}")).await.unwrap();
    address.hosts[0].dbname(name);
    address
}

/// Nodes that start together on an empty database.
async fn nodes<const N: usize>() -> [Postgres; N] {
    let address = database().await;
    let nodes = try_join_all([(); N].map(|()| Postgres::open(&address))).await.unwrap();
    nodes.try_into().ok().unwrap()
}

#[tokio::test]
async fn a_task_has_one_writer_until_it_is_released_or_parked() {
    let [a, b] = nodes().await;
    let mut head = add(&a, new_task()).await;
    assert_eq!((a.node.acquire(head.id).await, b.node.acquire(head.id).await), (Ok(true), Ok(false)));
    assert_eq!(b.append(next(&mut head.clone(), [chunk("b")])).await, Err(StoreError::Fenced));
    assert_eq!(b.node.adopt().await, Ok(vec![]));

    a.node.release(head.id).await.unwrap();
    assert_eq!(b.node.adopt().await, Ok(vec![head.id]));
    assert_eq!(a.append(next(&mut head.clone(), [chunk("a")])).await, Err(StoreError::Fenced));
    head.active = false;
    b.append(next(&mut head, [chunk("parked")])).await.unwrap();
    a.append(next(&mut head, [chunk("anyone's")])).await.unwrap();
}

async fn count(node: &Postgres, sql: &'static str) -> i64 {
    node.pool().one(sql, &[], Row::value).await.unwrap().unwrap()
}

#[tokio::test]
async fn another_node_reads_a_tail_and_ends_it_by_taking_the_task() {
    let [a, b] = nodes().await;
    let (mut taken, mut kept) = (add(&a, new_task()).await, add(&a, new_task()).await);
    let log = stream(&a, &mut taken, &["a", "b", "c"]).await;
    let mut kept_log = stream(&a, &mut kept, &["x", "y"]).await;
    assert_eq!(count(&b, "SELECT count(*) FROM appends").await, 4, "only each tail's first has a row");
    assert_eq!(
        (b.head(taken.id).await, events(&b, taken.id, 1).await),
        (Ok(Some(taken.clone())), Ok(log.clone()))
    );
    assert_eq!(b.node.positions(&[taken.id]).await, Ok(vec![(taken.id, 4)]));

    // As if `a` had been frozen for so long that it had lost this task, and does not know.
    b.pool().query("UPDATE tasks SET node = 0 WHERE id = $1", &[&taken.id.0]).await.unwrap();
    assert_eq!(b.node.acquire(taken.id).await, Ok(true));
    assert_eq!(extend(&a, increment(&mut taken.clone(), &[chunk("stale")])).await, Err(StoreError::Fenced));
    assert_eq!(events(&b, taken.id, 1).await, Ok(log));
    stream(&b, &mut taken, &["d", "e"]).await;
    kept_log.extend(stream(&a, &mut kept, &["z", "and", "more"]).await);
    assert_eq!(events(&b, kept.id, 1).await, Ok(kept_log));
}

#[tokio::test]
async fn an_increment_whose_answer_was_lost_can_be_repeated() {
    let [a] = nodes().await;
    let mut head = add(&a, new_task()).await;
    let mut log = stream(&a, &mut head, &["a", "b"]).await;
    let repeated = increment(&mut head, &[chunk("c")]);
    extend(&a, repeated.clone()).await.unwrap();
    a.node.forget_tail(head.id);
    extend(&a, repeated).await.unwrap();
    log.push(chunk("c"));
    log.extend(stream(&a, &mut head, &["d", "e"]).await);
    assert_eq!(events(&a, head.id, 1).await, Ok(log));
}

#[tokio::test]
async fn a_statement_that_runs_long_after_its_retry_leaves_a_later_tail_alone() {
    let [a] = nodes().await;
    let (mut head, stamp) = (add(&a, new_task()).await, a.node.journal.lock().next_id());
    let (append, first) = (next(&mut head, [chunk("a")]), increment(&mut head, &[chunk("b")]));
    a.append(append.clone()).await.unwrap();
    extend(&a, first.clone()).await.unwrap();
    let mut log = vec![chunk("a"), chunk("b")];
    for text in ["c", "d"] {
        let late =
            Statement { stamp, appends: vec![&append], increments: vec![(1, &first)], ..Default::default() };
        assert!(late.run(a.pool(), &a.node).await.is_ok());
        a.pool()
            .query("SELECT settle_own_task($1, $2, $3)", &[&a.node.id, &stamp, &head.id.0])
            .await
            .unwrap();
        log.extend(stream(&a, &mut head, &[text]).await);
    }
    assert_eq!(events(&a, head.id, 1).await, Ok(log));
}

#[tokio::test]
async fn erasing_on_another_node_takes_a_tasks_tokens_out_of_the_journal_and_lets_no_more_in() {
    let [a, b] = nodes().await;
    let (mut erased, mut kept) = (add(&a, new_task()).await, add(&a, new_task()).await);
    let (_, log) =
        tokio::join!(stream(&a, &mut erased, &["secret"; 3]), stream(&a, &mut kept, &["x", "y", "z"]));
    b.erase(Selection::Task(erased.id), 1).await.unwrap();
    assert_eq!(extend(&a, increment(&mut erased, &[chunk("secret")])).await, Err(StoreError::Fenced));
    let copies =
        "SELECT count(*) FROM journal_entries, unnest(contents) c WHERE position('secret'::bytea IN c) > 0";
    assert_eq!((count(&b, copies).await, events(&b, kept.id, 1).await), (0, Ok(log)));
}

#[tokio::test]
async fn journals_empty_by_themselves_and_lose_nothing() {
    let [a, b] = nodes().await;
    let mut heads = [add(&a, new_task()).await, add(&a, new_task()).await, add(&b, new_task()).await];
    for (node, head) in [&a, &a, &b].into_iter().zip(&mut heads) {
        stream(node, head, &["a", "b", "c"]).await;
    }
    a.node.forget_tail(heads[1].id);
    b.node.leave().await.unwrap();
    drop(b);
    assert_eq!(a.node.acquire(heads[2].id).await, Ok(true));
    until(async || count(&a, "SELECT count(*) FROM journal_entries").await == 0).await;
    for head in heads {
        assert_eq!(events(&a, head.id, 1).await.unwrap(), ["a", "b", "c"].map(chunk));
    }
}

#[tokio::test]
async fn a_host_that_is_frozen_or_gone_is_passed_over() {
    let frozen = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let gone = tokio::net::TcpSocket::new_v4().unwrap();
    gone.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let others = format!("me@{},{}/x", frozen.local_addr().unwrap(), gone.local_addr().unwrap());
    let mut address = DatabaseUrl::parse(&others, Path::new("")).unwrap();
    address.hosts.extend(database().await.hosts);
    let connection = DatabaseConnector::new(&address, 1).unwrap().connect(|_| {}).await.unwrap();
    assert_eq!(connection.query("SELECT 1", &[]).await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_session_that_is_shared_is_noticed() {
    let connector = DatabaseConnector::new(&database().await, 1).unwrap();
    assert!(connector.has_own_sessions().await.unwrap());
    let shared = connector.connect(|_| {}).await.unwrap();
    assert!(!shared.keeps_session_from(&shared).await.unwrap());
}

#[tokio::test]
async fn only_its_writer_may_repeat_an_append() {
    let [a, b] = nodes().await;
    let append = next(&mut add(&a, ended_task(1)).await, [Event::Dispatched]);
    assert_eq!((a.append(append.clone()).await, a.append(append.clone()).await), (Ok(()), Ok(())));
    assert_eq!(b.append(append.clone()).await, Err(StoreError::Fenced));
    assert_eq!(events(&a, append.head.id, 1).await.unwrap(), [Event::Dispatched]);
}

#[tokio::test]
async fn a_webhook_has_one_sender() {
    let [a, b] = nodes().await;
    let hook = Some(Box::new(webhook("w\0", "http://r")));
    a.append(Append { webhook: hook, ..next(&mut ended_task(1), [chunk("news")]) }).await.unwrap();
    let queue = a.outbox().queue("http://r", 9).await.unwrap();
    b.node.adopt().await.unwrap();
    assert_eq!((queue.len(), b.outbox().queue("http://r", 9).await), (1, Ok(vec![])));

    a.node.leave().await.unwrap();
    b.node.adopt().await.unwrap();
    assert_eq!(b.outbox().woken().await, ["http://r".to_owned()].into());
    assert_eq!(a.outbox().cursor(queue[0].1).await, Ok(None));
    a.outbox().advance(queue[0].1, 1, Next::Continue(0)).await.unwrap();
    assert_eq!(b.outbox().queue("http://r", 9).await, Ok(queue));
}

#[tokio::test]
async fn nodes_that_race_for_ids_and_keys_agree_on_the_winners() {
    let nodes: [_; 3] = nodes().await;
    let context_id: String = std::iter::repeat_with(fastrand::alphanumeric).take(20_000).collect();
    let task = || Head { context_id: context_id.clone(), ..new_task() };
    let (chosen, mut appends): (Vec<_>, _) = ((0..50).map(|_| task()).collect(), Vec::new());
    for node in &nodes {
        let mut order: Vec<u8> = (0..50).collect();
        fastrand::Rng::with_seed(appends.len() as u64).shuffle(&mut order);
        for index in order {
            let claim = Some(Claim { key: [index; 16], replaces: Replaces::Nothing });
            appends.push(node.append(Append { claim, ..next(&mut task(), [chunk("keyed")]) }));
            appends.push(node.append(next(&mut chosen[usize::from(index)].clone(), [chunk("named")])));
        }
    }
    let outcomes = join_all(appends).await;
    assert!(
        !outcomes.iter().any(|outcome| matches!(outcome, Err(StoreError::Unavailable(_)))),
        "{outcomes:?}"
    );
    assert_eq!(outcomes.iter().flatten().count(), 100);
    for context_id in [None, Some(context_id.clone())] {
        assert_eq!(nodes[0].list(ListQuery { context_id, ..everything() }).await.unwrap().total, 100);
    }

    let erasing = nodes.iter().map(|node| node.erase(Selection::Caller("billing".into()), 100));
    assert_eq!(try_join_all(erasing).await.unwrap().concat().len(), 100);
    assert!(nodes[0].pool().query("SELECT FROM counts", &[]).await.unwrap().is_empty());
}

#[tokio::test]
async fn erasures_of_one_tree_take_turns() {
    let address = database().await;
    let (store, other) =
        (Postgres::open(&address).await.unwrap(), DatabaseConnector::new(&address, 1).unwrap());
    // The caller has a root, its grandchild and one more task. The child between is another's.
    let root = add(&store, new_task()).await;
    let below = |parent: &Head| Head { lineage: Some(contract::lineage_below(parent, "ann")), ..new_task() };
    let child = add(&store, Head { owner: contract::owner("search", "svc"), ..below(&root) }).await;
    let (_grandchild, last) = (add(&store, below(&child)).await, add(&store, new_task()).await);
    let other = other.connect(|_| {}).await.unwrap();
    let lock = |task: &Head| format!("SELECT FROM tasks WHERE id = '{}' FOR UPDATE NOWAIT", task.id);
    other.client.batch_execute(&format!("BEGIN; {}", lock(&last))).await.unwrap();
    let until_waiting = async |erasures| {
        let waiting = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
        while count(&store, waiting).await < erasures {
            tokio::task::yield_now().await;
        }
    };

    let (of_caller, of_child, ()) = tokio::join!(
        store.erase(Selection::Caller(root.owner.caller.to_string()), 100),
        async {
            until_waiting(1).await;
            store.erase(Selection::Task(child.id), 100).await
        },
        async {
            until_waiting(2).await;
            let is_free = other.client.batch_execute(&lock(&child)).await;
            is_free.expect("the second erasure holds a task that the first one needs");
            other.client.batch_execute("ROLLBACK").await.unwrap();
        },
    );
    assert_eq!((of_caller.unwrap().len(), of_child.unwrap().len()), (2, 0));
}

#[tokio::test]
async fn a_locked_or_poisoned_task_holds_up_no_other() {
    let address = database().await;
    let (store, other) =
        (Postgres::open(&address).await.unwrap(), DatabaseConnector::new(&address, 1).unwrap());
    let (mut locked, mut healthy) = (add(&store, new_task()).await, add(&store, new_task()).await);
    let other = other.connect(|_| {}).await.unwrap();
    other.client.batch_execute("ALTER TABLE tasks ADD CHECK (context_id <> 'poison')").await.unwrap();
    other
        .client
        .batch_execute(&format!("BEGIN; SELECT FROM tasks WHERE id = '{}' FOR UPDATE", locked.id))
        .await
        .unwrap();

    let mut waiting = store.append(next(&mut locked, [chunk("waits")]));
    let poisoned = store.append(next(&mut Head { context_id: "poison".into(), ..new_task() }, [chunk("a")]));
    let (poisoned, stored) = tokio::select! {
        biased;
        early = &mut waiting => panic!("it did not wait for the lock: {early:?}"),
        both = futures_util::future::join(poisoned, store.append(next(&mut healthy, [chunk("b")]))) => both,
    };
    assert!(matches!((poisoned, stored), (Err(StoreError::Unavailable(_)), Ok(()))));
    other.client.batch_execute("ROLLBACK").await.unwrap();
    assert_eq!(waiting.await, Ok(()));
}

#[tokio::test]
async fn an_unfinished_object_is_another_nodes_to_abandon_only_once_its_writer_is_gone() {
    let [a, b] = nodes().await;
    let object = Object { id: Uuid::now_v7(), bucket: None, pieces: 1, is_encrypted: false };
    a.objects().record(object.clone()).await.unwrap();
    assert_eq!(b.objects().unfinished().await, Ok(vec![]));
    a.node.leave().await.unwrap();
    assert_eq!(b.objects().unfinished().await, Ok(vec![object.id]));
}
