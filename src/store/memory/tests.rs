use super::Memory;
use crate::protocol::TaskState;
use crate::store::contract::*;
use crate::store::*;

suite!(((), Memory::new()));

/// Holds three of the tasks that [`put`] adds.
fn small() -> Memory {
    Memory::with_capacity(350_000)
}

async fn put(store: &Memory, head: &mut Head) -> Result<()> {
    store.append(next(head, [chunk("x".repeat(100_000))])).await
}

#[tokio::test]
async fn evicts_the_oldest_finished_tasks_and_then_those_that_wait() {
    let store = small();
    let waiting = Head { state: TaskState::InputRequired, ..ended_task(1) };
    let mut in_order = [ended_task(2), ended_task(3), waiting];
    for head in in_order.iter_mut().rev() {
        put(&store, head).await.unwrap();
    }
    for head in &in_order {
        assert!(store.head(head.id).await.unwrap().is_some());
        put(&store, &mut new_task()).await.unwrap();
        assert_eq!(store.head(head.id).await, Ok(None));
    }
}

#[tokio::test]
async fn refuses_new_tasks_while_running_ones_fill_it_and_lets_those_end() {
    let store = small();
    let mut running = new_task();
    for _ in 0..4 {
        put(&store, &mut running).await.unwrap();
    }
    for mut refused in [new_task(), running.clone()] {
        assert!(matches!(put(&store, &mut refused).await, Err(StoreError::Unavailable(_))));
    }
    put(&store, &mut Head { state: TaskState::Completed, active: false, ..running }).await.unwrap();
    assert_eq!(put(&store, &mut new_task()).await, Ok(()));
}

#[tokio::test]
async fn webhooks_take_room_and_give_it_back() {
    let store = small();
    let task = add(&store, new_task()).await.id;
    let large = |id| webhook(id, &"x".repeat(200_000));
    store.put_webhook(task, large("a"), 0).await.unwrap();
    assert!(matches!(store.put_webhook(task, large("b"), 0).await, Err(StoreError::Unavailable(_))));
    store.erase(Selection::Task(task), 1).await.unwrap();
    assert_eq!(store.state.lock().weight, 0);
}
