//! SendMessage and its streaming form: once the message is admitted, read its turn from the log.

use std::time::Duration;

use futures_util::stream::{self, StreamExt, TryStreamExt};
use tokio::time::timeout;

use super::admit::Admitted;
use super::reader::Reader;
use super::{Answer, Caller, Engine, Step, Steps, steps};
use crate::protocol::send_message_response::Payload;
use crate::protocol::*;
use crate::task::{Event, Fold, Position};

/// How long a stream's headers wait for its first event, so that an early refusal is a plain error.
const PATIENCE: Duration = Duration::from_secs(1);

/// How the agent took a message.
enum Opening {
    /// As part of a task, which is folded up to that moment.
    Task(Box<Fold>, Reader),
    Reply(Position, Box<Message>),
}

impl Engine {
    pub(crate) async fn send(
        &self,
        caller: &Caller,
        request: SendMessageRequest,
    ) -> Result<Answer<SendMessageResponse>> {
        let history = history_length(&request)?;
        let detached = request.configuration.as_ref().is_some_and(|c| c.return_immediately);
        let mut admitted = self.admit(caller, request, detached).await?;
        let (attempt, replayed) = (admitted.attempt, admitted.replayed);

        // A follow-up waits for the agent even when detached, or its client would see the old question.
        let (payload, extensions) = if detached && attempt.turn == 1 {
            let head = if replayed { self.store().head(attempt.task).await? } else { None };
            let fold = admitted.reader.fold_to(head.map_or(1, |head| head.position)).await?;
            (Payload::Task(fold.into_task(history)), Vec::new())
        } else {
            match admitted.opening().await? {
                (Opening::Reply(_, message), extensions) => (Payload::Message(*message), extensions),
                (Opening::Task(mut fold, mut reader), extensions) => {
                    if !detached {
                        fold_to_end_of_turn(&mut fold, &mut reader).await?;
                    }
                    (Payload::Task(fold.into_task(history)), extensions)
                }
            }
        };
        Ok(Answer { value: SendMessageResponse { payload: Some(payload) }, replayed, extensions })
    }

    pub(crate) async fn send_streaming(
        &self,
        caller: &Caller,
        request: SendMessageRequest,
    ) -> Result<Answer<Steps>> {
        let history = history_length(&request)?;
        let permit = self.permit_stream(caller)?;
        let admitted = self.admit(caller, request, false).await?;
        let replayed = admitted.replayed;
        let into_steps = move |opening| match opening {
            Opening::Task(fold, reader) => steps::follow(*fold, reader, history, TaskState::ends_turn),
            Opening::Reply(position, message) => {
                stream::iter([Ok(Step { position, update: Update::Message(*message) })]).boxed()
            }
        };
        let mut opening = Box::pin(admitted.opening());
        let (value, extensions) = match timeout(PATIENCE, &mut opening).await {
            Ok(opened) => opened.map(|(opening, extensions)| (into_steps(opening), extensions))?,
            Err(_) => {
                let steps = stream::once(opening).map_ok(move |(opening, _)| into_steps(opening));
                (steps.try_flatten().boxed(), Vec::new())
            }
        };
        Ok(Answer { value: steps::counted(value, permit), replayed, extensions })
    }
}

impl Admitted {
    /// Waits until the agent has taken the message, and says how and with which extensions.
    async fn opening(self) -> Result<(Opening, Vec<String>)> {
        let (mut reader, ours) = (self.reader, self.attempt.turn);
        let mut fold = self.so_far.unwrap_or_default();
        loop {
            let event = reader.next().await?;
            match event {
                Event::Refused { turn, error } if *turn == ours => return Err(Error::clone(error)),
                Event::Replied { turn, message, extensions, .. } if *turn == ours => {
                    return Ok((Opening::Reply(fold.position() + 1, message.clone()), extensions.clone()));
                }
                Event::Accepted { turn, extensions } if *turn == ours => {
                    fold.apply(event);
                    let extensions = extensions.clone();
                    return Ok((Opening::Task(fold, reader), extensions));
                }
                _ => fold.apply(event),
            }
        }
    }
}

async fn fold_to_end_of_turn(fold: &mut Fold, reader: &mut Reader) -> Result<()> {
    loop {
        let event = reader.next().await?;
        fold.apply(event);
        if matches!(event, Event::Status(_)) && fold.state().ends_turn() {
            return Ok(());
        }
    }
}

fn history_length(request: &SendMessageRequest) -> Result<usize> {
    let length = request.configuration.as_ref().and_then(|configuration| configuration.history_length);
    validate::history_length("configuration.historyLength", length)
}
