//! Seeded random operations, given to a store and to the memory store, must get the same answers.

use crate::store::Replaces;
use std::fmt::Debug;

use fastrand::Rng;
use uuid::Uuid;

use super::*;
use crate::store::memory::Memory;

const STATES: [TaskState; 3] = [TaskState::Working, TaskState::InputRequired, TaskState::Completed];
const USERS: [&str; 3] = ["", "billing", "ann"];
const RECEIVERS: [&str; 2] = ["http://a", "http://b"];

pub(crate) async fn agrees_with_the_memory_store(store: &dyn Store) {
    let mut run = Run { store, model: &Memory::new(), rng: Rng::with_seed(7), step: 0 };
    while run.step < 1500 {
        run.write().await;
        run.read().await;
        run.step += 1;
    }
}

struct Run<'a> {
    store: &'a dyn Store,
    model: &'a dyn Store,
    rng: Rng,
    step: usize,
}

fn sorted<T: Ord>(items: Result<Vec<T>>) -> Vec<T> {
    let mut items = items.unwrap();
    items.sort();
    items
}

impl Run<'_> {
    async fn both<T: PartialEq + Debug>(&self, operation: impl AsyncFn(&dyn Store) -> T) -> T {
        let expected = operation(self.model).await;
        assert_eq!(operation(self.store).await, expected, "at step {}", self.step);
        expected
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn maybe<T>(&mut self, make: impl FnOnce(&mut Self) -> T) -> Option<T> {
        (self.rng.u8(..3) == 0).then(|| make(self))
    }

    fn task(&mut self) -> TaskId {
        TaskId(Uuid::from_u128(self.rng.u128(..40)))
    }

    fn owner(&mut self) -> Owner {
        owner(self.pick(&["review", "translate"]), self.pick(&["", "billing"]))
    }

    /// One context is crowded, and the others seldom have a second task.
    fn context(&mut self) -> String {
        self.rng.i32(-20..20).max(0).to_string()
    }

    fn webhook(&mut self) -> Webhook {
        webhook(self.pick(&["v", "w"]), self.pick(&RECEIVERS))
    }

    fn time(&mut self) -> Millis {
        self.rng.i64(..).rem_euclid(20)
    }

    async fn write(&mut self) {
        let (task, hook, at) = (self.task(), self.webhook(), self.time());
        match self.rng.u8(..40) {
            0 | 1 => {
                drop(self.both(async |store| store.put_webhook(task, hook.clone(), at).await).await);
                if let Some(mut head) = self.model.head(task).await.unwrap().filter(|head| head.active) {
                    // As its runner does.
                    let watched = next(&mut head, [Event::Watched]);
                    self.both(async |store| store.append(watched.clone()).await).await.unwrap();
                }
            }
            2 | 3 => drop(self.both(async |store| store.delete_webhook(task, &hook.config.id).await).await),
            4..8 => {
                let rare = [Selection::Caller(self.pick(&USERS[1..]).into()), idle(at), idle(at)];
                let selection = self.maybe(|run| run.pick(&rare)).unwrap_or(Selection::Task(task));
                let ids = |heads: Vec<Head>| heads.iter().map(|head| head.id).collect();
                self.both(async |store| sorted(store.erase(selection.clone(), 100).await.map(ids))).await;
            }
            8..14 => {
                let Some((_, id)) = self.model.outbox().queue(&hook.receiver(), 1).await.unwrap().pop()
                else {
                    return;
                };
                let cursor = self.model.outbox().cursor(id).await.unwrap().unwrap();
                let log_end = self.model.head(cursor.task).await.unwrap().unwrap().position;
                let delivered = log_end.min(cursor.delivered + self.rng.u64(..2));
                let give_up = Next::GiveUp { at, reason: "gone".into() };
                let next = self.pick(&[Next::Continue(at), Next::Retry { at, failures: 2 }, give_up]);
                self.both(async |store| store.outbox().advance(id, delivered, next.clone()).await)
                    .await
                    .unwrap();
            }
            14..17 => {
                let id = letters(self.model).await.first().map_or(0, |letter| letter.id);
                let backlog = self.pick(&[Backlog::Deliver, Backlog::Skip]);
                self.both(async |store| store.dead_letters().remove(id, backlog).await).await.unwrap();
            }
            23 => {
                for cascade in self.model.trees().cascades().await.unwrap() {
                    self.both(async |store| store.trees().end_cascade(&cascade).await).await.unwrap();
                }
            }
            17..23 => self.extend(task).await,
            _ => self.append(task).await,
        }
    }

    async fn extend(&mut self, id: TaskId) {
        let Some(mut head) = self.model.head(id).await.unwrap().filter(|head| head.active) else { return };
        for _ in 0..self.rng.u8(1..5) {
            let more = Arc::unwrap_or_clone(increment(&mut head, &[chunk(self.step.to_string())]));
            let more = Arc::new(Increment { updated: self.maybe(Self::time), ..more });
            self.both(async |store| extend(store, more.clone()).await).await.unwrap();
        }
    }

    async fn append(&mut self, id: TaskId) {
        let (parent, user) = (self.task(), self.pick(&USERS));
        // An id comes up again after its task was erased, and must not become its own ancestor.
        let parent =
            self.model.head(parent).await.unwrap().filter(|parent| parent.id < id && self.rng.bool());
        let lineage = parent.map(|parent| lineage_below(&parent, user));
        let new = Head { id, owner: self.owner(), context_id: self.context(), lineage, ..new_task() };
        let mut head = self.model.head(id).await.unwrap().unwrap_or(new);
        if self.rng.bool() {
            (head.state, head.updated) = (self.pick(&STATES), self.time());
            (head.active, head.listed) = (self.rng.bool(), self.rng.u8(..4) > 0);
            head.queued_since = self.maybe(Self::time).filter(|_| head.active);
            head.delegation_closed = self.rng.u8(..6) == 0;
            head.message_ids = self.pick(&["", "first\n", "first\né\0\n"]).into();
            head.renewed = self.maybe(Self::time).unwrap_or(0);
        }
        if let Some(name) = self.maybe(|run| run.pick(&["", "x", "y"])) {
            head.link = Link {
                task_id: name.into(),
                context_id: name.into(),
                endpoint: name.into(),
                ..Link::default()
            };
        }
        head.position += Position::from(self.rng.u8(..20) == 0);
        let choices = [chunk(self.step.to_string()), Event::Undelivered];
        let events: Vec<_> = (0..self.rng.u8(1..3)).map(|_| self.pick(&choices)).collect();
        let mut append = Append {
            claim: self
                .maybe(|run| Claim { key: [run.rng.u8(..20); 16], replaces: Replaces::Nothing })
                .filter(|_| head.position == 0),
            supersedes: self.maybe(Self::task).filter(|other| *other != id && self.rng.u8(..4) == 0),
            webhook: self.maybe(Self::webhook).map(Box::new),
            failure: self.maybe(|run| failure(run.pick(&[FailureKind::InDoubt, FailureKind::Forgotten]))),
            tree_limit: self.maybe(|run| run.rng.usize(..4)).filter(|_| head.position == 0),
            cascades: self.rng.u8(..9) == 0,
            ..next(&mut head, events)
        };
        if let Err(StoreError::Claimed(holder)) =
            self.both(async |store| store.append(append.clone()).await).await
        {
            append.claim = append.claim.map(|claim| Claim { replaces: Replaces::Attempt(holder), ..claim });
            let again = self.both(async |store| store.append(append.clone()).await).await;
            assert!(matches!(again, Ok(()) | Err(StoreError::Tree(_))), "{again:?}");
        }
    }

    async fn path(&self, task: TaskId) -> TreePath {
        self.model.head(task).await.unwrap().map_or(TreePath::to(task, None), |head| head.path())
    }

    async fn read(&mut self) {
        let (task, owner, context, after) = (self.task(), self.owner(), self.context(), self.rng.u64(..4));
        let query = ListQuery {
            owner: owner.clone(),
            context_id: self.rng.bool().then(|| context.clone()),
            state: self.maybe(|run| run.pick(&STATES)),
            with_unlisted: self.rng.bool(),
            updated_since: self.maybe(Self::time),
            below: self.maybe(|run| (run.time(), run.task())),
            limit: self.rng.usize(..6),
        };
        let agent = self.maybe(|run| run.owner().agent.to_string());
        let search =
            SearchQuery { agent, state: query.state, below: query.upper_bound(), limit: query.limit };
        let (user, path) = (self.pick(&USERS), self.path(task).await);
        let of_user = UserQuery {
            user: user.to_owned(),
            caller: self.maybe(|run| run.owner().caller.to_string()),
            context_id: self.maybe(Self::context),
            search: search.clone(),
        };
        self.both(async |store| {
            let (trees, page) = (store.trees(), store.trees().of_user(of_user.clone()).await.unwrap());
            (
                trees.descendants(&path).await.unwrap(),
                (sorted(trees.cascades().await), trees.was_erased_unfinished(task).await.unwrap()),
                page.heads,
                page.total,
            )
        })
        .await;
        let ids = self.task()..self.task();
        self.both(async |store| store.search_keys(ids.clone(), query.limit).await).await.unwrap();
        let (receiver, place) = (self.pick(&RECEIVERS), (self.time(), self.task()));
        self.both(async |store| {
            let outbox = store.outbox();
            let queue = outbox.queue(receiver, 5).await.unwrap();
            let cursor = outbox.cursor(queue.last().map_or(0, |&(_, id)| id)).await;
            let groups = store.dead_letters().groups(LetterFilter::default(), 7).await;
            (
                (store.head(task).await, super::events(store, task, after).await, store.webhooks(task).await),
                store.list(query.clone()).await.map(|page| (page.heads, page.total)),
                (
                    store.context(&owner, user, &context, place).await,
                    store.linked_task(&owner, &context, "x").await,
                ),
                store.search(search.clone()).await.map(|page| (page.heads, page.total)),
                (sorted(store.active_tasks().await), store.agents().await, store.retry_key(task).await),
                (queue, cursor, outbox.receivers().await, letters(store).await, groups),
            )
        })
        .await
        .1
        .unwrap();
    }
}
