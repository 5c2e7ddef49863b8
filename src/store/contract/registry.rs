//! The registry's entries, and the counts by which an address is retired.

use futures_util::future::join_all;

use super::*;

fn entry(kind: EntryKind, name: &str, content: &str) -> RegistryEntry {
    RegistryEntry { kind, name: name.into(), content: content.into() }
}

pub(crate) async fn changes_come_once_and_in_order(store: &dyn Store) {
    let entries = store.entries();
    let [old, key, new] = [
        entry(EntryKind::Agent, "a", "old"),
        entry(EntryKind::Key, "a", "key"),
        entry(EntryKind::Agent, "a", "new"),
    ];
    for (version, entry) in (1..).zip([&old, &key, &new, &new]) {
        assert_eq!(entries.put(entry.clone(), None).await, Ok(Some(version)));
    }
    assert_eq!(entries.changes(0, 10).await, Ok(vec![(2, key.clone()), (4, new.clone())]));
    assert_eq!(entries.changes(0, 1).await, Ok(vec![(2, key)]));
    assert_eq!(entries.changes(2, 10).await, Ok(vec![(4, new)]));
    assert_eq!(entries.changes(4, 10).await, Ok(Vec::new()));
}

pub(crate) async fn one_of_many_conditional_writes_wins(store: &dyn Store) {
    let entries = store.entries();
    entries.put(entry(EntryKind::Key, "another kind", ""), None).await.unwrap();
    let put = |number: u8| entries.put(entry(EntryKind::Agent, &number.to_string(), ""), Some(0));
    let versions: Vec<_> = join_all((0..20).map(put)).await.into_iter().filter_map(Result::unwrap).collect();
    assert_eq!(versions, [2]);
    assert_eq!(entries.changes(1, 100).await.unwrap().len(), 1);
}

pub(crate) async fn open_tasks_are_counted_by_endpoint(store: &dyn Store) {
    for (agent, endpoint, state) in [
        ("review", "v1", TaskState::Working),
        ("review", "v1", TaskState::InputRequired),
        ("review", "v1", TaskState::Completed),
        ("review", "v2", TaskState::AuthRequired),
        ("other", "v1", TaskState::Working),
    ] {
        let link = Link { endpoint: endpoint.into(), ..Link::default() };
        let active = state == TaskState::Working;
        add(store, Head { owner: owner(agent, "ann"), link, state, active, ..new_task() }).await;
    }
    let mut counts = store.open_tasks(vec!["review".into(), "none".into()]).await.unwrap();
    counts.sort();
    let at = |endpoint: &str, count| OpenTasks { agent: "review".into(), endpoint: endpoint.into(), count };
    assert_eq!(counts, [at("v1", 2), at("v2", 1)]);
}
