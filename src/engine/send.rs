//! SendMessage and its streaming form: once the message is admitted, its turn is read from the log.

use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt};
use tokio::time::timeout;

use super::admit::Admitted;
use super::caller::Caller;
use super::handle::Engine;
use super::reader::LogReader;
use super::stream::{self, TaskStream, Until};
use crate::protocol::send_message_response::Payload;
use crate::protocol::*;
use crate::task::{Event, FIRST_MESSAGE, Fold, Position};

/// How long a stream's headers wait for its first event, so that an early refusal is a plain error.
const FIRST_EVENT_WAIT: Duration = Duration::from_secs(1);

/// The answer to a send, with what its headers say.
pub(crate) struct Answer<T> {
    pub value: T,
    /// The message was a retry, and joined its first attempt.
    pub is_retry: bool,
    /// The extensions that the agent activated.
    pub extensions: Vec<String>,
}

/// How the agent took a message.
pub(super) enum Acceptance {
    /// As part of a task, which is folded up to that moment.
    Task(Box<Fold>, LogReader),
    Reply(Position, Box<Message>),
}

impl Engine {
    pub(crate) async fn send(
        &self,
        caller: &Caller,
        request: SendMessageRequest,
    ) -> Result<Answer<SendMessageResponse>> {
        let history = history_length(&request)?;
        let returns_immediately = request.configuration.as_ref().is_some_and(|it| it.return_immediately);
        let admitted = self.admit(caller, request, returns_immediately).await?;
        let is_retry = admitted.is_retry;
        let (payload, extensions) = if returns_immediately && admitted.position == FIRST_MESSAGE {
            let task = self.task_so_far(admitted).await.map_err(Error::with_unknown_outcome)?;
            (Payload::Task(task.into_task(history)), Vec::new())
        } else {
            match admitted.acceptance(returns_immediately).await? {
                (Acceptance::Reply(_, message), extensions) => (Payload::Message(*message), extensions),
                (Acceptance::Task(mut task, mut reader), extensions) => {
                    if !returns_immediately {
                        fold_to_end_of_turn(&mut task, &mut reader)
                            .await
                            .map_err(Error::with_unknown_outcome)?;
                    }
                    (Payload::Task(task.into_task(history)), extensions)
                }
            }
        };
        Ok(Answer { value: SendMessageResponse { payload: Some(payload) }, is_retry, extensions })
    }

    pub(crate) async fn send_streaming(
        &self,
        caller: &Caller,
        request: SendMessageRequest,
    ) -> Result<Answer<TaskStream>> {
        let history = history_length(&request)?;
        let permit = self.permit_stream(caller)?;
        let admitted = self.admit(caller, request, false).await?;
        let is_retry = admitted.is_retry;
        let into_stream = move |acceptance| match acceptance {
            Acceptance::Task(task, reader) => stream::follow(*task, reader, history, Until::TurnEnds)
                .map_err(Error::with_unknown_outcome)
                .boxed(),
            Acceptance::Reply(position, message) => {
                futures_util::stream::iter([Ok(StreamItem::new(position, Update::Message(*message)))]).boxed()
            }
        };
        let mut acceptance = Box::pin(admitted.acceptance(false));
        let (value, extensions) = match timeout(FIRST_EVENT_WAIT, &mut acceptance).await {
            Ok(accepted) => accepted.map(|(acceptance, extensions)| (into_stream(acceptance), extensions))?,
            Err(_) => {
                let later = futures_util::stream::once(acceptance).map_ok(move |(it, _)| into_stream(it));
                (later.try_flatten().boxed(), Vec::new())
            }
        };
        Ok(Answer { value: stream::holding(value, permit), is_retry, extensions })
    }

    async fn task_so_far(&self, mut admitted: Admitted) -> Result<Fold> {
        let head = if admitted.is_retry { self.store().head(admitted.task).await? } else { None };
        admitted.reader.fold_to(head.map_or(FIRST_MESSAGE, |head| head.position)).await
    }
}

impl Admitted {
    /// Waits until the agent has taken the message, and says how and with which extensions. A follow-up that
    /// `returns_immediately` waits only until it is acknowledged.
    pub(super) async fn acceptance(self, returns_immediately: bool) -> Result<(Acceptance, Vec<String>)> {
        let Self { position: ours, so_far: mut task, mut reader, .. } = self;
        loop {
            let event = reader.next().await.map_err(Error::with_unknown_outcome)?;
            let extensions = match event {
                Event::Refused { received, error } | Event::Errored { received, error, .. }
                    if *received == ours =>
                {
                    return Err(Error::clone(error));
                }
                Event::Replied { received, message, extensions, .. } if *received == ours => {
                    return Ok((Acceptance::Reply(task.position() + 1, message.clone()), extensions.clone()));
                }
                Event::Accepted { received, extensions } if *received == ours => Some(extensions.clone()),
                Event::Abandoned { .. } if ours == FIRST_MESSAGE => Some(Vec::new()),
                Event::Acknowledged { received } if *received == ours && returns_immediately => {
                    Some(Vec::new())
                }
                _ => None,
            };
            let is_acknowledgement = matches!(event, Event::Acknowledged { .. });
            task.apply(event);
            if let Some(extensions) = extensions {
                if is_acknowledgement && task.state().is_interrupted() {
                    // The status that shows the task as working comes next.
                    task.apply(reader.next().await.map_err(Error::with_unknown_outcome)?);
                }
                return Ok((Acceptance::Task(task, reader), extensions));
            }
        }
    }
}

async fn fold_to_end_of_turn(task: &mut Fold, reader: &mut LogReader) -> Result<()> {
    loop {
        let event = reader.next().await?;
        task.apply(event);
        if matches!(event, Event::Status(_)) && task.state().ends_turn() {
            return Ok(());
        }
    }
}

fn history_length(request: &SendMessageRequest) -> Result<usize> {
    let length = request.configuration.as_ref().and_then(|configuration| configuration.history_length);
    validate::history_length("configuration.historyLength", length)
}
