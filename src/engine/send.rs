//! SendMessage and its streaming form: once the message is admitted, its turn is read from the log.

use std::time::Duration;

use futures_util::{FutureExt, StreamExt, TryFutureExt, TryStreamExt};
use tokio::time::timeout;

use super::admit::Admitted;
use super::awaited_task::AwaitedTask;
use super::caller::Caller;
use super::handle::Engine;
use super::reader::LogReader;
use super::stream::{self, TaskStream, Until};
use crate::budget::Reservation;
use crate::files::Presenter;
use crate::protocol::send_message_response::Payload;
use crate::protocol::*;
use crate::task::{Event, FIRST_MESSAGE, Fold, Position, Size};

/// How long a stream's headers wait for its first event, so that an early refusal is a plain error.
const FIRST_EVENT_WAIT: Duration = Duration::from_secs(1);

/// The answer to a send, with what its headers say.
pub(crate) struct Answer<T> {
    pub value: T,
    /// The message was a retry, and joined its first attempt.
    pub is_retry: bool,
    /// The extensions that the agent activated.
    pub extensions: Vec<String>,
    /// See [`Caller::reservation`].
    pub reservation: Reservation,
}

impl<T> Answer<T> {
    pub(crate) fn map<U>(self, change: impl FnOnce(T) -> U) -> Answer<U> {
        let Self { value, is_retry, extensions, reservation } = self;
        Answer { value: change(value), is_retry, extensions, reservation }
    }
}

/// How the agent took a message.
#[expect(clippy::large_enum_variant, reason = "the large variant is the usual one, and lives briefly")]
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
        let admitted = self.admit(caller, self.submission(caller, request, returns_immediately)?).await?;
        let (is_retry, files) = (admitted.is_retry, self.presenter(caller, admitted.task));
        let (acceptance, extensions) = if returns_immediately && admitted.position == FIRST_MESSAGE {
            (self.task_so_far(admitted).await.map_err(Error::with_unknown_outcome)?, Vec::new())
        } else {
            admitted.acceptance(returns_immediately).await?
        };
        let answer = async {
            Ok(match acceptance {
                Acceptance::Reply(position, message) => {
                    Payload::Message(present_reply(&files, position, message).await?)
                }
                Acceptance::Task(mut fold, mut reader) => {
                    if !returns_immediately {
                        fold = fold_to_end_of_turn(fold, &mut reader).await?;
                    }
                    let (position, size, mut task) =
                        (fold.position(), fold.size().memory, fold.into_task(history));
                    reader.keep(size).await?;
                    files.present(&mut task, position, size).await?;
                    Payload::Task(task)
                }
            })
        };
        let payload = Some(answer.await.map_err(Error::with_unknown_outcome)?);
        Ok(Answer {
            value: SendMessageResponse { payload },
            is_retry,
            extensions,
            reservation: caller.reservation.clone(),
        })
    }

    pub(crate) async fn send_streaming(
        &self,
        caller: &Caller,
        request: SendMessageRequest,
    ) -> Result<Answer<TaskStream>> {
        let history = history_length(&request)?;
        let permit = self.permit_stream(caller)?;
        let admitted = self.admit(caller, self.submission(caller, request, false)?).await?;
        let (is_retry, files) = (admitted.is_retry, self.presenter(caller, admitted.task));
        let into_stream = move |acceptance| match acceptance {
            Acceptance::Task(task, reader) => {
                let items = stream::follow(task, reader, files, history, Until::TurnEnds);
                stream::holding(items.map_err(Error::with_unknown_outcome), permit)
            }
            Acceptance::Reply(position, message) => {
                let item = async move {
                    let message = present_reply(&files, position, message).await;
                    Ok(StreamItem::new(
                        position,
                        Update::Message(message.map_err(Error::with_unknown_outcome)?),
                    ))
                };
                stream::holding(item.into_stream(), permit)
            }
        };
        let mut acceptance = Box::pin(admitted.acceptance(false));
        let (value, extensions) = match timeout(FIRST_EVENT_WAIT, &mut acceptance).await {
            Ok(accepted) => accepted.map(|(acceptance, extensions)| (into_stream(acceptance), extensions))?,
            Err(_) => {
                (acceptance.map_ok(move |(it, _)| into_stream(it)).try_flatten_stream().boxed(), Vec::new())
            }
        };
        Ok(Answer { value, is_retry, extensions, reservation: caller.reservation.clone() })
    }

    async fn task_so_far(&self, Admitted { task, is_retry, mut reader, .. }: Admitted) -> Result<Acceptance> {
        let head = if is_retry { self.store().head(task).await? } else { None };
        let fold = reader.fold_to(head.map_or(FIRST_MESSAGE, |head| head.position)).await?;
        Ok(Acceptance::Task(fold.into(), reader))
    }
}

async fn fold_to_end_of_turn(so_far: Box<Fold>, reader: &mut LogReader) -> Result<Box<Fold>> {
    let mut task = AwaitedTask::new(so_far);
    while !ends_turn(task.next(reader).await?) {}
    task.into_fold(reader).await
}

impl Admitted {
    /// Waits until the agent has taken the message, and says how and with which extensions. A follow-up that
    /// `returns_immediately` waits only until it is acknowledged.
    pub(super) async fn acceptance(self, returns_immediately: bool) -> Result<(Acceptance, Vec<String>)> {
        let Self { position: ours, is_retry, so_far, mut reader, .. } = self;
        let mut task = if ours == FIRST_MESSAGE && !is_retry {
            AwaitedTask::counted_as_request(so_far)
        } else {
            AwaitedTask::new(so_far)
        };
        loop {
            let position = reader.position() + 1;
            let event = task.next(&mut reader).await.map_err(Error::with_unknown_outcome)?;
            let extensions = match event {
                Event::Refused { received, error } | Event::Errored { received, error, .. }
                    if *received == ours =>
                {
                    return Err(Error::clone(error));
                }
                Event::Replied { received, message, extensions, .. } if *received == ours => {
                    return Ok((Acceptance::Reply(position, message.clone()), extensions.clone()));
                }
                Event::Accepted { received, extensions } if *received == ours => Some(extensions.clone()),
                Event::Abandoned { .. } if ours == FIRST_MESSAGE => Some(Vec::new()),
                Event::Acknowledged { received } if *received == ours && returns_immediately => {
                    Some(Vec::new())
                }
                _ => None,
            };
            let is_acknowledgement = matches!(event, Event::Acknowledged { .. });
            if let Some(extensions) = extensions {
                let mut task = task.into_fold(&mut reader).await.map_err(Error::with_unknown_outcome)?;
                if is_acknowledgement && task.state().is_interrupted() {
                    // The status that shows the task as working comes next.
                    task.apply(reader.next().await.map_err(Error::with_unknown_outcome)?);
                }
                return Ok((Acceptance::Task(task, reader), extensions));
            }
        }
    }
}

fn ends_turn(event: &Event) -> bool {
    matches!(event, Event::Status(change) if change.status.state().ends_turn())
}

async fn present_reply(files: &Presenter, position: Position, mut message: Box<Message>) -> Result<Message> {
    let size = Size::of_message(&message).memory;
    files.present(&mut *message, position, size).await?;
    Ok(*message)
}

fn history_length(request: &SendMessageRequest) -> Result<usize> {
    let length = request.configuration.as_ref().and_then(|configuration| configuration.history_length);
    validate::history_length("configuration.historyLength", length)
}
