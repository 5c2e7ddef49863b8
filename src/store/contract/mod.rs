//! What every store must do. A new back end runs all of it with one call of [`suite!`].

pub(super) mod agreement;
pub(super) mod counts;
pub(super) mod files;
pub(super) mod increments;
pub(super) mod registry;
pub(super) mod tasks;
pub(super) mod trees;
pub(super) mod webhooks;

use std::sync::Arc;
use std::time::Duration;

use super::*;
use crate::protocol::{Artifact, Part, TaskPushNotificationConfig, TaskState, TaskStatus};
use crate::task::{
    Ancestor, ArtifactChange, Event, Failure, FailureKind, Fold, Lineage, Link, StatusChange, User,
};

/// Makes a test of each case. `$open` gives a new store, and whatever must outlive it.
macro_rules! suite {
    ($open:expr) => {
        $crate::store::contract::suite!(@each $open;
            tasks::reads_back_what_was_appended
            tasks::reads_a_long_log_in_pieces
            tasks::reads_interleaved_logs_from_any_position
            tasks::reads_many_logs_at_once
            tasks::replaces_a_streams_rows_with_one
            tasks::a_claim_can_replace_any_holder
            tasks::erases_a_large_log_in_steps
            increments::a_stream_reads_back_at_every_step
            increments::increments_are_fenced
            increments::a_status_moves_its_task_in_listings
            increments::a_webhook_set_during_a_stream_hears_the_rest
            files::an_object_lasts_as_long_as_one_of_its_tasks
            files::an_abandoned_object_is_given_to_no_task
            webhooks::cursors_and_letters_can_be_imported
            tasks::fences_a_stale_writer
            tasks::gives_a_retry_key_to_one_of_many
            tasks::erasing_frees_only_the_keys_that_a_task_holds
            tasks::lists_by_time_with_filters_and_totals
            tasks::knows_contexts_by_owner
            tasks::knows_which_message_is_queued_ahead
            tasks::keeps_documents
            counts::usage_adds_up_once_for_each_batch
            counts::a_counter_gives_out_its_limit_and_no_more
            registry::changes_come_once_and_in_order
            registry::one_of_many_conditional_writes_wins
            registry::open_tasks_are_counted_by_endpoint
            tasks::erases_a_caller_in_steps
            tasks::expires_only_idle_tasks
            webhooks::an_append_makes_its_webhooks_due
            webhooks::a_changed_webhook_keeps_its_place
            webhooks::giving_up_makes_a_letter_that_resumes
            webhooks::letters_are_filtered_and_grouped
            webhooks::a_message_has_one_letter
            trees::a_child_needs_a_place_in_its_tree
            trees::no_child_slips_past_a_cancel_or_the_limit
            trees::erasing_takes_descendants_first
            trees::users_do_not_share_a_context
            agreement::agrees_with_the_memory_store
        );
    };
    (@each $open:expr; $($file:ident::$case:ident)*) => {$(
        #[tokio::test]
        async fn $case() {
            let (_keep, store) = $open;
            $crate::store::contract::$file::$case(&store).await;
        }
    )*};
}
pub(super) use suite;

pub(crate) fn owner(agent: &str, caller: &str) -> Owner {
    Owner { agent: agent.into(), caller: caller.into() }
}

/// A running task with an empty log.
pub(crate) fn new_task() -> Head {
    let id = TaskId::new();
    Head {
        id,
        owner: owner("review", "billing"),
        context_id: id.to_string(),
        position: 0,
        state: TaskState::Working,
        updated: 1000,
        listed: true,
        active: true,
        link: Link::default(),
        queued_since: None,
        renewed: 0,
        lineage: None,
        delegation_closed: false,
        message_ids: "first\n".into(),
    }
}

/// `user` counts only if the parent has no lineage.
pub(crate) fn lineage_below(parent: &Head, user: &str) -> Arc<Lineage> {
    let of_root = Lineage {
        user: User {
            entitlements: crate::task::Entitlements { scopes: vec!["review".into()], ..Default::default() },
            ..User::named(user.into())
        },
        ancestors: Vec::new(),
    };
    let mut lineage = parent.lineage.as_deref().cloned().unwrap_or(of_root);
    lineage.ancestors.push(Ancestor {
        task: parent.id,
        agent: parent.owner.agent.clone(),
        called_as: "svc".into(),
    });
    lineage.into()
}

pub(crate) fn ended_task(updated: Millis) -> Head {
    Head { state: TaskState::Completed, active: false, updated, ..new_task() }
}

pub(crate) fn status(state: TaskState) -> Event {
    Event::Status(Box::new(StatusChange { status: TaskStatus::new(state), ..Default::default() }))
}

pub(crate) fn chunk(text: impl Into<String>) -> Event {
    let artifact = Artifact::named("answer", vec![Part::text(text)]);
    Event::Artifact(Box::new(ArtifactChange { artifact, append: true, ..Default::default() }))
}

pub(crate) fn webhook(id: &str, url: &str) -> Webhook {
    let config = TaskPushNotificationConfig { id: id.into(), url: url.into(), ..Default::default() };
    Webhook { config, format: Default::default(), sealed: None, base_url: None }
}

pub(crate) fn failure(kind: FailureKind) -> Failure {
    Failure { kind, reason: format!("it was {kind:?}") }
}

/// The append of `events`. It moves `head` past them.
pub(crate) fn next(head: &mut Head, events: impl Into<Arc<[Event]>>) -> Append {
    let events = events.into();
    next_of(&mut Encoder::new(head.position), head, events)
}

/// The same, where rows may depend on earlier ones and replace them.
pub(crate) fn next_of(encoder: &mut Encoder, head: &mut Head, events: Arc<[Event]>) -> Append {
    let run = encoder.records(&mut events.to_vec());
    let row = encoder.row(&run, &Fold::default(), !head.active);
    head.position += events.len() as Position;
    Append::new(head.clone(), events, row)
}

/// The increment of `events`. It moves `head` past them.
pub(crate) fn increment(head: &mut Head, events: &[Event]) -> Arc<Increment> {
    let events = Encoder::new(head.position).records(&mut events.to_vec());
    head.position = events.end;
    Increment { task: head.id, events, updated: None }.into()
}

pub(crate) async fn extend(store: &dyn Store, increment: Arc<Increment>) -> Result<()> {
    Completion::wait_for(|done| store.extend(increment, done)).await
}

/// Stores each text as an increment of its own, and gives their events.
pub(crate) async fn stream(store: &dyn Store, head: &mut Head, texts: &[&str]) -> Vec<Event> {
    for text in texts {
        extend(store, increment(head, &[chunk(*text)])).await.unwrap();
    }
    texts.iter().copied().map(chunk).collect()
}

/// All of a log's events after `after`.
pub(crate) async fn events(store: &dyn Store, task: TaskId, after: Position) -> Result<Vec<Event>> {
    let (mut decoder, mut events) = (rows::Decoder::new(after, Detail::Whole), Vec::new());
    while let Some(row) = store.read(task, decoder.reads_after(), Detail::Whole).await?.first() {
        decoder.open(row, None)?;
        while let Some(event) = decoder.next()? {
            events.push(event);
        }
    }
    Ok(events)
}

/// Stores a task with one event.
pub(crate) async fn add(store: &dyn Store, mut head: Head) -> Head {
    let event = status(head.state);
    store.append(next(&mut head, [event])).await.unwrap();
    head
}

/// Waits for what a store does in the background.
pub(crate) async fn until(condition: impl AsyncFn() -> bool) {
    let wait = async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), wait).await.expect("it did not happen within a minute");
}

pub(crate) fn everything() -> ListQuery {
    let owner = new_task().owner;
    ListQuery {
        owner,
        context_id: None,
        state: None,
        with_unlisted: false,
        updated_since: None,
        below: None,
        limit: 100,
    }
}

pub(crate) fn idle(before: Millis) -> Selection {
    Selection::Idle { agent: "review".into(), before }
}

pub(crate) async fn letters(store: &dyn Store) -> Vec<DeadLetter> {
    store.dead_letters().page(LetterFilter::default(), LetterId::MAX, 1000).await.unwrap()
}
