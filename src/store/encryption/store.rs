//! A store that encrypts what it passes to another, and decrypts what it gets back.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;

use crate::store::keys::Keys;
use crate::store::rows::frames;
use crate::store::*;
use crate::task::{Millis, Owner, Position, TaskId};

/// A node answers a request by its ticket, which the asking node does not know.
const MAIL: &[u8] = b"mail";

pub(super) struct Encrypted {
    inner: Arc<dyn Store>,
    keys: Keys,
}

impl Encrypted {
    pub(super) fn new(inner: Arc<dyn Store>, keys: Keys) -> Self {
        Self { inner, keys }
    }

    /// The others hold no content, and some are read before the keys are checked.
    fn encrypt_document(&self, kind: DocumentKind, name: &str, content: Vec<u8>) -> Vec<u8> {
        match kind {
            DocumentKind::Card | DocumentKind::Secret => self.keys.encrypt_bytes(name.as_bytes(), &content),
            DocumentKind::Retention
            | DocumentKind::Probe
            | DocumentKind::UnfinishedCopy
            | DocumentKind::Key => content,
        }
    }

    fn decrypt_cursor(&self, cursor: Cursor) -> Result<Cursor> {
        Ok(Cursor { webhook: self.keys.decrypt_webhook(cursor.task, cursor.webhook)?, ..cursor })
    }

    fn inner_cluster(&self) -> &dyn Cluster {
        self.inner.cluster().expect("this is given out as a cluster only if its store is one")
    }
}

#[async_trait]
impl Store for Encrypted {
    async fn append(&self, mut append: Append) -> Result<()> {
        let (keys, Append { head, row, webhook, failure, .. }) = (&self.keys, &mut append);
        row.bytes = frames::encrypt_row(keys, head.id, head.position, std::mem::take(&mut row.bytes))?;
        row.summary = row.summary.as_ref().map(|summary| keys.encrypt_bytes(head.id.0.as_bytes(), summary));
        *webhook = webhook.as_ref().map(|webhook| keys.encrypt_webhook(head.id, webhook).into());
        failure.iter_mut().for_each(|failure| keys.encrypt_reason(&mut failure.reason));
        keys.encrypt_session(&mut head.link);
        keys.encrypt_message_ids(head.id, &mut head.message_ids);
        self.inner.append(append).await
    }

    fn extend(&self, increment: Arc<Increment>, done: Completion) {
        let events = frames::encrypt_run(&self.keys, increment.task, &increment.events);
        self.inner.extend(Arc::new(Increment { events, ..*increment }), done);
    }

    async fn head(&self, task: TaskId) -> Result<Option<Head>> {
        self.inner.head(task).await?.map(|head| self.keys.decrypt_head(head)).transpose()
    }

    async fn read_many(&self, logs: Vec<(TaskId, Position)>, detail: Detail) -> Result<Vec<Vec<Row>>> {
        let mut read = self.inner.read_many(logs.clone(), detail).await?;
        for ((task, _), rows) in logs.into_iter().zip(&mut read) {
            for row in rows {
                row.bytes = frames::decrypt_row(&self.keys, task, std::mem::take(&mut row.bytes))?;
            }
        }
        Ok(read)
    }

    async fn summaries(&self, tasks: Vec<TaskId>) -> Result<Vec<Option<Vec<u8>>>> {
        let stored = self.inner.summaries(tasks.clone()).await?;
        let decrypt = |(task, summary): (TaskId, Option<_>)| {
            summary.map(|it| self.keys.decrypt_bytes(task.0.as_bytes(), it)).transpose()
        };
        tasks.into_iter().zip(stored).map(decrypt).collect()
    }

    async fn search(&self, query: SearchQuery) -> Result<Page> {
        self.keys.decrypt_page(self.inner.search(query).await?)
    }

    async fn list(&self, query: ListQuery) -> Result<Page> {
        self.keys.decrypt_page(self.inner.list(query).await?)
    }

    async fn context(
        &self,
        owner: &Owner,
        user: &str,
        context_id: &str,
        place: QueuePlace,
    ) -> Result<Option<Context>> {
        let mut context = self.inner.context(owner, user, context_id, place).await?;
        context
            .iter_mut()
            .flat_map(|it| &mut it.link)
            .try_for_each(|link| self.keys.decrypt_session(link))?;
        Ok(context)
    }

    async fn erase(&self, selection: Selection, limit: usize) -> Result<Vec<Head>> {
        self.keys.decrypt_heads(self.inner.erase(selection, limit).await?)
    }

    async fn put_webhook(&self, task: TaskId, webhook: Webhook, now: Millis) -> Result<()> {
        self.inner.put_webhook(task, self.keys.encrypt_webhook(task, &webhook), now).await
    }

    async fn webhooks(&self, task: TaskId) -> Result<Vec<Webhook>> {
        self.inner.webhooks(task).await?.into_iter().map(|it| self.keys.decrypt_webhook(task, it)).collect()
    }

    async fn document(&self, kind: DocumentKind, name: &str) -> Result<Option<Vec<u8>>> {
        self.inner
            .document(kind, name)
            .await?
            .map(|it| self.keys.decrypt_bytes(name.as_bytes(), it))
            .transpose()
    }

    async fn put_document(&self, kind: DocumentKind, name: &str, content: Vec<u8>) -> Result<()> {
        self.inner.put_document(kind, name, self.encrypt_document(kind, name, content)).await
    }

    async fn add_document(&self, kind: DocumentKind, name: &str, content: Vec<u8>) -> Result<Vec<u8>> {
        let stored = self.inner.add_document(kind, name, self.encrypt_document(kind, name, content)).await?;
        self.keys.decrypt_bytes(name.as_bytes(), stored)
    }

    async fn documents(&self, kind: DocumentKind) -> Result<Vec<(String, Vec<u8>)>> {
        let decrypt = |(name, content): (String, _)| {
            self.keys.decrypt_bytes(name.as_bytes(), content).map(|it| (name, it))
        };
        self.inner.documents(kind).await?.into_iter().map(decrypt).collect()
    }

    async fn search_keys(&self, ids: Range<TaskId>, limit: usize) -> Result<Vec<SearchKeys>> {
        let mut tasks = self.inner.search_keys(ids, limit).await?;
        tasks.iter_mut().for_each(|task| self.keys.decrypt_message_ids(task.id, &mut task.message_ids));
        Ok(tasks)
    }

    async fn task_ids(&self, after: TaskId, limit: usize) -> Result<Vec<TaskId>> {
        self.inner.task_ids(after, limit).await
    }

    async fn linked_task(
        &self,
        owner: &Owner,
        context_id: &str,
        agent_task_id: &str,
    ) -> Result<Option<TaskId>> {
        self.inner.linked_task(owner, context_id, agent_task_id).await
    }

    async fn claimed(&self, key: RetryKey) -> Result<Option<TaskId>> {
        self.inner.claimed(key).await
    }

    async fn retry_key(&self, task: TaskId) -> Result<Option<RetryKey>> {
        self.inner.retry_key(task).await
    }

    async fn active_tasks(&self) -> Result<Vec<TaskId>> {
        self.inner.active_tasks().await
    }

    async fn finish_erasing(&self) -> Result<bool> {
        self.inner.finish_erasing().await
    }

    async fn agents(&self) -> Result<Vec<String>> {
        self.inner.agents().await
    }

    async fn open_tasks(&self, agents: Vec<String>) -> Result<Vec<OpenTasks>> {
        self.inner.open_tasks(agents).await
    }

    async fn owners(&self) -> Result<Vec<Owner>> {
        self.inner.owners().await
    }

    async fn delete_webhook(&self, task: TaskId, id: &str) -> Result<()> {
        self.inner.delete_webhook(task, id).await
    }

    async fn drop_old_copies(&self) {
        self.inner.drop_old_copies().await;
    }

    fn entries(&self) -> &dyn Entries {
        self
    }

    fn objects(&self) -> &dyn Objects {
        self.inner.objects()
    }

    fn outbox(&self) -> &dyn Outbox {
        self
    }

    fn dead_letters(&self) -> &dyn DeadLetters {
        self
    }

    fn trees(&self) -> &dyn Trees {
        self
    }

    fn counts(&self) -> &dyn Counts {
        self.inner.counts()
    }

    fn cluster(&self) -> Option<&dyn Cluster> {
        self.inner.cluster().map(|_| self as &dyn Cluster)
    }

    fn keys(&self) -> Option<&Keys> {
        Some(&self.keys)
    }
}

#[async_trait]
impl Entries for Encrypted {
    async fn changes(&self, after: Version, limit: usize) -> Result<Vec<(Version, Entry)>> {
        let decrypt = |(version, entry): (_, Entry)| {
            Ok((
                version,
                Entry { content: self.keys.decrypt_bytes(entry.name.as_bytes(), entry.content)?, ..entry },
            ))
        };
        self.inner.entries().changes(after, limit).await?.into_iter().map(decrypt).collect()
    }

    async fn put(&self, mut entry: Entry, last_seen: Option<Version>) -> Result<Option<Version>> {
        // A key is stored as its hash, and a node that is yet to get the encryption key must still let its caller in.
        if entry.kind != EntryKind::Key {
            entry.content = self.keys.encrypt_bytes(entry.name.as_bytes(), &entry.content);
        }
        self.inner.entries().put(entry, last_seen).await
    }
}

#[async_trait]
impl Outbox for Encrypted {
    async fn woken(&self) -> HashSet<String> {
        self.inner.outbox().woken().await
    }

    async fn receivers(&self) -> Result<Vec<String>> {
        self.inner.outbox().receivers().await
    }

    async fn queue(&self, receiver: &str, limit: usize) -> Result<Vec<(Millis, CursorId)>> {
        self.inner.outbox().queue(receiver, limit).await
    }

    async fn cursor(&self, id: CursorId) -> Result<Option<Cursor>> {
        self.inner.outbox().cursor(id).await?.map(|cursor| self.decrypt_cursor(cursor)).transpose()
    }

    async fn advance(&self, id: CursorId, delivered: Position, mut next: Next) -> Result<()> {
        if let Next::GiveUp { reason, .. } = &mut next {
            self.keys.encrypt_reason(reason);
        }
        self.inner.outbox().advance(id, delivered, next).await
    }

    async fn export(&self, task: TaskId) -> Result<Vec<(Cursor, Standing)>> {
        let decrypt = |(cursor, standing)| Ok((self.decrypt_cursor(cursor)?, standing));
        self.inner.outbox().export(task).await?.into_iter().map(decrypt).collect()
    }

    async fn import(&self, cursor: Cursor, standing: Standing) -> Result<()> {
        let webhook = self.keys.encrypt_webhook(cursor.task, &cursor.webhook);
        self.inner.outbox().import(Cursor { webhook, ..cursor }, standing).await
    }
}

#[async_trait]
impl DeadLetters for Encrypted {
    async fn page(&self, filter: LetterFilter, below: LetterId, limit: usize) -> Result<Vec<DeadLetter>> {
        let letters = self.inner.dead_letters().page(filter, below, limit).await?;
        Ok(letters.into_iter().map(|letter| self.keys.decrypt_letter(letter)).collect())
    }

    async fn letter(&self, id: LetterId) -> Result<Option<DeadLetter>> {
        Ok(self.inner.dead_letters().letter(id).await?.map(|letter| self.keys.decrypt_letter(letter)))
    }

    async fn import(&self, mut letter: DeadLetter) -> Result<()> {
        self.keys.encrypt_reason(&mut letter.failure.reason);
        self.inner.dead_letters().import(letter).await
    }

    async fn groups(&self, filter: LetterFilter, span: Millis) -> Result<Vec<LetterGroup>> {
        self.inner.dead_letters().groups(filter, span).await
    }

    async fn exists_for(&self, task: TaskId) -> Result<bool> {
        self.inner.dead_letters().exists_for(task).await
    }

    async fn remove(&self, id: LetterId, backlog: Backlog) -> Result<bool> {
        self.inner.dead_letters().remove(id, backlog).await
    }
}

#[async_trait]
impl Trees for Encrypted {
    async fn descendants(&self, path: &TreePath) -> Result<Vec<Head>> {
        self.keys.decrypt_heads(self.inner.trees().descendants(path).await?)
    }

    async fn of_user(&self, query: UserQuery) -> Result<Page> {
        self.keys.decrypt_page(self.inner.trees().of_user(query).await?)
    }

    async fn was_erased_unfinished(&self, task: TaskId) -> Result<bool> {
        self.inner.trees().was_erased_unfinished(task).await
    }

    async fn cascades(&self) -> Result<Vec<Cascade>> {
        self.inner.trees().cascades().await
    }

    async fn end_cascade(&self, cascade: &Cascade) -> Result<()> {
        self.inner.trees().end_cascade(cascade).await
    }

    async fn import_cascade(&self, cascade: &Cascade) -> Result<()> {
        self.inner.trees().import_cascade(cascade).await
    }
}

#[async_trait]
impl Cluster for Encrypted {
    async fn forward(&self, task: TaskId, request: Vec<u8>) -> Result<Option<Vec<u8>>> {
        let answer = self.inner_cluster().forward(task, self.keys.encrypt_bytes(MAIL, &request)).await?;
        answer.map(|answer| self.keys.decrypt_bytes(MAIL, answer)).transpose()
    }

    async fn answer(&self, ticket: Ticket, answer: Vec<u8>) -> Result<()> {
        self.inner_cluster().answer(ticket, self.keys.encrypt_bytes(MAIL, &answer)).await
    }

    /// A request that no key opens is answered as any other that cannot be read.
    async fn signal(&self) -> Signal {
        let mut signal = self.inner_cluster().signal().await;
        if let Signal::Asked { request, .. } = &mut signal {
            *request = self.keys.decrypt_bytes(MAIL, std::mem::take(request)).unwrap_or_default();
        }
        signal
    }

    async fn broadcast(&self, notice: Notice) {
        self.inner_cluster().broadcast(notice).await;
    }

    async fn acquire(&self, task: TaskId) -> Result<bool> {
        self.inner_cluster().acquire(task).await
    }

    async fn adopt(&self) -> Result<Vec<TaskId>> {
        self.inner_cluster().adopt().await
    }

    async fn release(&self, task: TaskId) -> Result<()> {
        self.inner_cluster().release(task).await
    }

    async fn leave(&self) -> Result<()> {
        self.inner_cluster().leave().await
    }

    async fn positions(&self, tasks: &[TaskId]) -> Result<Vec<(TaskId, Position)>> {
        self.inner_cluster().positions(tasks).await
    }

    async fn share_figures(&self, figures: &[Figures]) -> Result<()> {
        self.inner_cluster().share_figures(figures).await
    }

    async fn figures_of_others(&self, series: &[String], since: Millis) -> Result<Vec<SharedFigures>> {
        self.inner_cluster().figures_of_others(series, since).await
    }

    async fn forget_old_figures(&self) -> Result<()> {
        self.inner_cluster().forget_old_figures().await
    }

    fn nodes(&self) -> usize {
        self.inner.nodes()
    }
}
