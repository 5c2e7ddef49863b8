//! Trees of delegated tasks.

use crate::store::Replaces;
use futures_util::future::join_all;

use super::*;

fn child_of(parent: &Head) -> Head {
    let lineage = Some(lineage_below(parent, &parent.owner.caller));
    Head { owner: owner("search", "svc"), lineage, ..new_task() }
}

fn opening(head: &mut Head, limit: usize) -> Append {
    Append { tree_limit: Some(limit), ..next(head, [Event::Dispatched]) }
}

async fn open(store: &dyn Store, mut head: Head, limit: usize) -> Result<Head> {
    store.append(opening(&mut head, limit)).await.map(|()| head)
}

async fn cancel(store: &dyn Store, head: &mut Head) {
    head.delegation_closed = true;
    store.append(Append { cascades: true, ..next(head, [Event::CancelAnswered]) }).await.unwrap();
}

async fn erase(store: &dyn Store, selection: Selection) -> Vec<TaskId> {
    let mut ids: Vec<_> = store.erase(selection, 100).await.unwrap().iter().map(|head| head.id).collect();
    ids.sort();
    ids
}

pub(crate) async fn a_child_needs_a_place_in_its_tree(store: &dyn Store) {
    let refused = |why| Err(StoreError::Tree(why));
    assert_eq!(open(store, child_of(&new_task()), 9).await, refused(TreeRefusal::ParentGone));

    let (mut root, mut lone) = (add(store, new_task()).await, add(store, new_task()).await);
    let (mut child, claim) = (child_of(&root), Some(Claim { key: [7; 16], replaces: Replaces::Nothing }));
    store.append(Append { claim, ..opening(&mut child, 2) }).await.unwrap();
    let grandchild = open(store, child_of(&child), 2).await.unwrap();
    assert_eq!(open(store, child_of(&root), 2).await, refused(TreeRefusal::Full));
    assert_eq!(store.trees().descendants(&root.path()).await, Ok(vec![child.clone(), grandchild.clone()]));
    assert_eq!(store.trees().descendants(&child.path()).await, Ok(vec![grandchild.clone()]));

    cancel(store, &mut lone).await;
    cancel(store, &mut root).await;
    assert_eq!(open(store, child_of(&grandchild), 9).await, refused(TreeRefusal::Closed));
    let retry = Append { claim, ..opening(&mut child_of(&root), 9) };
    assert_eq!(store.append(retry).await, Err(StoreError::Claimed(child.id)));

    let cascade = Cascade { path: root.path(), position: root.position };
    assert_eq!(store.trees().cascades().await, Ok(vec![cascade.clone()]));
    store.trees().end_cascade(&cascade).await.unwrap();
    assert_eq!(store.trees().cascades().await, Ok(Vec::new()));
    store.trees().import_cascade(&cascade).await.unwrap();
    assert_eq!(store.trees().cascades().await, Ok(vec![cascade]));
}

pub(crate) async fn no_child_slips_past_a_cancel_or_the_limit(store: &dyn Store) {
    let root = add(store, new_task()).await;
    let opened = join_all((0..40).map(|_| open(store, child_of(&root), 25))).await;
    assert_eq!(opened.iter().flatten().count(), 25);

    for round in 0..10 {
        let mut root = add(store, new_task()).await;
        let before = root.clone();
        let keep_opening = async {
            let mut opened = Vec::new();
            while let Ok(child) = open(store, child_of(&before), 1000).await {
                opened.push(child);
                tokio::task::yield_now().await;
            }
            opened
        };
        let cancel_and_list = async {
            tokio::time::sleep(Duration::from_millis(round)).await;
            cancel(store, &mut root).await;
            store.trees().descendants(&before.path()).await.unwrap()
        };
        let (opened, listed) = tokio::join!(keep_opening, cancel_and_list);
        assert_eq!(opened, listed);
    }
}

pub(crate) async fn erasing_takes_descendants_first(store: &dyn Store) {
    let mut line = vec![add(store, new_task()).await];
    for depth in 0..3 {
        let child = child_of(&line[depth]);
        // The second has ended long ago.
        let child = if depth == 1 { Head { active: false, updated: 1, ..child } } else { child };
        line.push(open(store, child, 9).await.unwrap());
    }
    let sibling = open(store, child_of(&line[0]), 9).await.unwrap();
    assert_eq!(erase(store, Selection::Idle { agent: "search".into(), before: 2 }).await, [line[2].id]);
    for expected in [vec![line[3].id], vec![line[1].id], vec![]] {
        assert_eq!(erase(store, Selection::Task(line[1].id)).await, expected);
    }

    let stranger = add(store, Head { owner: owner("review", "ann"), active: false, ..new_task() }).await;
    let orphan = open(store, child_of(&stranger), 9).await.unwrap();
    assert_eq!(erase(store, idle(Millis::MAX)).await, [stranger.id]);
    assert_eq!(erase(store, Selection::Caller("ann".into())).await, [orphan.id]);
    for expected in [vec![sibling.id], vec![line[0].id], vec![]] {
        assert_eq!(erase(store, Selection::Caller("billing".into())).await, expected);
    }
}

pub(crate) async fn users_do_not_share_a_context(store: &dyn Store) {
    let mut children = Vec::new();
    for user in ["ann", "bob"] {
        let root = add(store, Head { owner: owner("review", user), ..new_task() }).await;
        let link = Link { context_id: format!("of {user}"), ..Link::default() };
        let child = Head { context_id: "same".into(), link, queued_since: Some(5), ..child_of(&root) };
        children.push(open(store, child, 9).await.unwrap());
    }
    for child in &children {
        let own = ContextSummary {
            link: Some(child.link.clone()),
            first_active: None,
            queued_ahead: Some((5, child.id)),
        };
        assert_eq!(store.context(&child.owner, child.user(), "same", END_OF_QUEUE).await, Ok(Some(own)));
    }
    assert_eq!(store.context(&children[0].owner, "svc", "same", END_OF_QUEUE).await, Ok(None));
}
