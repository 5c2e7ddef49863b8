//! One turn of a task, read as the pieces of a chat reply.

use std::collections::HashSet;
use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use base64_simd::STANDARD;
use futures_util::StreamExt;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::attempt::ChatAttempt;
use crate::bindings::bridge::text::{self, TurnText};
use crate::bindings::bridge::{Bridge, BridgedMessage};
use crate::budget::Reservation;
use crate::engine::{Answer, TaskStream};
use crate::protocol::{Content, Error, ErrorKind, Part, Result, TaskState, TaskStatus, Update};
use crate::store::{NoticeListener, Storage};
use crate::task::TaskId;

/// How long after a disconnect a retry may still take the turn over. The SDKs pause for 8 s at most.
const RETRY_GRACE: Duration = Duration::from_secs(10);

/// Text counts against the memory budget in steps of this size.
const RESERVATION_STEP: usize = 64 << 10;

pub(super) enum ReplyPiece {
    Answer(String),
    Progress(String),
}

/// Reads one turn of a task for a chat client. Dropping it before the end means that the client has left, and
/// cancels the task unless a retry takes the turn over.
pub(super) struct ChatTurn {
    pub task: TaskId,
    bridge: Arc<Bridge>,
    agent: Arc<str>,
    items: TaskStream,
    /// `None` once the turn has ended.
    unfinished: Option<Unfinished>,
    text: TurnText,
    reservation: (Reservation, usize),
    /// The ids of artifacts that have files. These are read from the task at the end, since a stream has only their
    /// chunks.
    artifacts_with_files: HashSet<String>,
    /// The files, as Markdown.
    attachments: String,
    /// The error to return after the last piece.
    failure: Option<Error>,
}

struct Unfinished {
    attempt: ChatAttempt,
    retry: NoticeListener,
    /// Tells other attempts that this one still has a client. Only requests with an `Idempotency-Key` need it,
    /// since only they can have several clients waiting at once.
    presence: Option<AbortOnDropHandle<()>>,
}

impl ChatTurn {
    pub(super) async fn start(
        bridge: Arc<Bridge>,
        agent: Arc<str>,
        attempt: ChatAttempt,
        outgoing: BridgedMessage,
    ) -> Result<Answer<Self>> {
        // Spawned, so that a `ChatTurn` is created, and then dropped, even if the client leaves while its message is
        // being stored.
        let start = tokio::spawn(async move {
            let (storage, stored_in) = (bridge.service.engine.storage(), outgoing.stored_in.clone());
            if attempt.may_be_retry {
                storage.announce(attempt.retry_notice()).await;
            }
            let retry = storage.notices.listen(attempt.retry_notice());
            let presence = attempt.has_key.then(|| answer_leaving_notices(storage.clone(), &attempt));
            let reservation = storage.budget.reservation(&bridge.admission().identity.name);
            let answer = bridge.stream(&agent, outgoing).await?;
            Ok(answer.map(|items| Self {
                task: *stored_in.get().expect("a message is stored before its stream starts"),
                bridge,
                agent,
                items,
                unfinished: Some(Unfinished { attempt, retry, presence }),
                text: TurnText::default(),
                reservation: (reservation, 0),
                artifacts_with_files: HashSet::new(),
                attachments: String::new(),
                failure: None,
            }))
        });
        start.await.map_err(|_| Error::unavailable("the gateway is shutting down").with_unknown_outcome())?
    }

    /// The answer, with only the last version of whatever the agent has replaced.
    pub(super) async fn whole(mut self) -> Result<String> {
        while self.next().await?.is_some() {}
        let text = std::mem::take(&mut self.text).into_whole() + &self.attachments;
        self.bridge.keep(self.reservation.0.clone());
        Ok(text)
    }

    /// The next piece, which may be empty. A task that ends badly gives an error after its pieces.
    pub(super) async fn next(&mut self) -> Result<Option<ReplyPiece>> {
        if self.unfinished.is_none() {
            return self.failure.take().map_or(Ok(None), Err);
        }
        let piece = self.read().await;
        // After an error in the gateway the task is not canceled, so that a retry can join it.
        piece.map(Some).map_err(|error| {
            self.unfinished = None;
            let message = format!(
                "{}; the task {} is kept, and a new request would run again",
                error.message, self.task
            );
            Error { message, ..error }
        })
    }

    async fn read(&mut self) -> Result<ReplyPiece> {
        let cut = || Error::unavailable("the task's stream ended early").with_unknown_outcome();
        let status = match self.items.next().await.ok_or_else(cut)??.update {
            // This is the task from before the message, so its artifacts belong to earlier turns.
            Update::Task(task) => task.status.filter(|status| status.state().is_terminal()),
            Update::StatusUpdate(event) => event.status,
            Update::Message(reply) => {
                Some(TaskStatus { message: Some(reply), ..TaskStatus::new(TaskState::Completed) })
            }
            Update::ArtifactUpdate(event) => {
                let artifact = event.artifact.unwrap_or_default();
                let piece = self.text.add_artifact(&artifact, event.append);
                if artifact.parts.iter().any(text::is_file) {
                    self.artifacts_with_files.insert(artifact.artifact_id);
                }
                return self.reserve_memory().await.map(|()| ReplyPiece::Answer(piece));
            }
        };
        let status = status.unwrap_or_default();
        if status.state().ends_turn() {
            return Box::pin(self.finish(status)).await.map(ReplyPiece::Answer);
        }
        let report = status.message.map(|report| self.text.add_report(&report).to_owned());
        self.reserve_memory().await.map(|()| ReplyPiece::Progress(report.unwrap_or_default()))
    }

    async fn finish(&mut self, status: TaskStatus) -> Result<String> {
        self.unfinished = None;
        self.items = futures_util::stream::empty().boxed();
        let own_parts = status.message.as_ref().map_or(&[][..], |message| &message.parts);
        if !self.artifacts_with_files.is_empty() {
            let task = self
                .bridge
                .get(&self.agent, &self.task.to_string())
                .await
                .map_err(Error::with_unknown_outcome)?;
            for artifact in
                task.artifacts.iter().filter(|it| self.artifacts_with_files.contains(&it.artifact_id))
            {
                write_files(&mut self.attachments, &artifact.parts);
            }
        }
        write_files(&mut self.attachments, own_parts);
        let how = match status.state() {
            TaskState::Failed => "has failed",
            TaskState::Rejected => "was rejected",
            TaskState::Canceled => "was canceled",
            _ => {
                let piece = self.text.close(&status);
                write_files(&mut self.attachments, self.text.parts_of_reports());
                return Ok(piece + &self.attachments);
            }
        };
        let why = Some(text::of_parts(own_parts)).filter(|why| !why.is_empty()).map(|why| format!(": {why}"));
        let message = format!("task {} {how}{}", self.task, why.unwrap_or_default());
        self.failure = Some(Error::of_agent(ErrorKind::Internal, &message, None).with_unknown_outcome());
        Ok(self.attachments.clone())
    }

    async fn reserve_memory(&mut self) -> Result<()> {
        let (reservation, held) = &mut self.reservation;
        if self.text.size() > *held + RESERVATION_STEP {
            *held = self.text.size();
            reservation.resize(*held).await.map_err(|error| Error::from(error).with_unknown_outcome())?;
        }
        Ok(())
    }
}

impl Drop for ChatTurn {
    fn drop(&mut self) {
        let Some(Unfinished { attempt, mut retry, presence }) = self.unfinished.take() else { return };
        let (bridge, agent, task) = (self.bridge.clone(), self.agent.clone(), self.task);
        let items = std::mem::replace(&mut self.items, futures_util::stream::empty().boxed());
        tokio::spawn(async move {
            if let Some(presence) = presence {
                presence.abort();
                _ = presence.await;
                let storage = bridge.service.engine.storage();
                retry = storage.notices.listen(attempt.retry_notice());
                storage.announce(attempt.leaving_notice()).await;
            }
            // Check the last message too. By now the user may have answered a question, and that turn belongs to
            // another request.
            if !is_taken_over(&retry, items).await
                && let Ok(Some((head, messages))) = bridge.service.engine.read_messages(task).await
                && !head.state.is_terminal()
                && messages.all().last().is_some_and(|last| attempt.has_sent(&last.sent.message.message_id))
            {
                bridge.cancel_abandoned(&agent, task).await;
            }
        });
    }
}

/// Waits to see whether a retry takes the turn over. The wait ends early if the agent asks a question: nobody has
/// seen it, and the user's next message must not be taken for its answer.
async fn is_taken_over(retry: &NoticeListener, mut items: TaskStream) -> bool {
    let question = async {
        while let Some(Ok(item)) = items.next().await {
            if matches!(&item.update, Update::StatusUpdate(_))
                && item.update.state().is_some_and(TaskState::is_interrupted)
            {
                return;
            }
        }
        drop(items);
        std::future::pending::<()>().await;
    };
    tokio::select! {
        biased;
        () = retry.heard() => true,
        _ = timeout(RETRY_GRACE, question) => false,
    }
}

/// Answers each leaving notice, to say that this attempt still has a client. It stops when the handle is dropped.
fn answer_leaving_notices(storage: Storage, attempt: &ChatAttempt) -> AbortOnDropHandle<()> {
    let (leaving, retry) = (attempt.leaving_notice(), attempt.retry_notice());
    let mut listener = storage.notices.listen(leaving);
    AbortOnDropHandle::new(tokio::spawn(async move {
        loop {
            listener.heard().await;
            listener = storage.notices.listen(leaving);
            storage.announce(retry).await;
        }
    }))
}

/// Appends files as Markdown links. The agent chose their names and URLs, so both are escaped.
fn write_files(markdown: &mut String, parts: &[Part]) {
    for file in parts {
        let url = match &file.content {
            Some(Content::Url(url)) => url.clone(),
            Some(Content::Raw(bytes)) => {
                format!("data:{};base64,{}", file.media_type, STANDARD.encode_to_string(bytes))
            }
            _ => continue,
        };
        const ESCAPED: &percent_encoding::AsciiSet =
            &percent_encoding::CONTROLS.add(b' ').add(b'(').add(b')').add(b'<').add(b'>');
        let mark = if file.media_type.starts_with("image/") { "!" } else { "" };
        let name = text::file_name(file)
            .replace(|letter: char| letter.is_control() || "[]<>\\`".contains(letter), "_");
        _ = write!(markdown, "\n\n{mark}[{name}]({})", percent_encoding::utf8_percent_encode(&url, ESCAPED));
    }
}
