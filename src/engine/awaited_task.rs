//! The task of a client that waits for its answer, folded as the events come.
//!
//! A large task is not held for long, since its agent may take hours. It is read again at the end.

use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::reader::LogReader;
use crate::budget::UNCOUNTED_SIZE;
use crate::protocol::Result;
use crate::task::{Event, Fold};

/// How long a task is held once it is no longer [`UNCOUNTED_SIZE`].
const LARGE_TASK_WAIT: Duration = Duration::from_secs(1);

pub(super) struct AwaitedTask {
    /// `None` once it has been let go.
    fold: Option<Box<Fold>>,
    /// Up to this size it is held without being counted.
    largest_uncounted: usize,
    let_go_at: Option<Instant>,
}

impl AwaitedTask {
    /// `fold` is the task up to the position of the reader that goes with it.
    pub(super) fn new(fold: Box<Fold>) -> Self {
        Self { fold: Some(fold), largest_uncounted: UNCOUNTED_SIZE, let_go_at: None }
    }

    /// For a task that has only its first message, which is in the memory budget as a request.
    pub(super) fn counted_as_request(fold: Box<Fold>) -> Self {
        Self { largest_uncounted: usize::MAX, ..Self::new(fold) }
    }

    /// Takes the reader's next event.
    pub(super) async fn next<'a>(&mut self, reader: &'a mut LogReader) -> Result<&'a Event> {
        let large_size =
            self.fold.as_ref().map(|fold| fold.size().memory).filter(|size| *size > self.largest_uncounted);
        match large_size {
            None => reader.advance().await?,
            // Boxed, so that this rare path does not add to the size of every call's future.
            Some(size) => Box::pin(self.advance_while_large(reader, size)).await?,
        }
        let event = reader.current();
        self.fold.iter_mut().for_each(|fold| fold.apply(event));
        Ok(event)
    }

    /// The task up to the reader's position.
    pub(super) async fn into_fold(self, reader: &mut LogReader) -> Result<Box<Fold>> {
        match self.fold {
            Some(fold) => Ok(fold),
            None => reader.fold_again().await,
        }
    }

    async fn advance_while_large(&mut self, reader: &mut LogReader, size: usize) -> Result<()> {
        let deadline = *self.let_go_at.get_or_insert_with(|| Instant::now() + LARGE_TASK_WAIT);
        if reader.try_keep(size)
            && let Ok(advanced) = timeout_at(deadline, reader.advance()).await
        {
            return advanced;
        }
        self.fold = None;
        reader.let_go();
        reader.advance().await
    }
}
