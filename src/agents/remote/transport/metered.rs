//! Counts a reply against the memory budget as it arrives, and stops reading while the budget is full.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http_body::{Body, Frame};

use crate::agents::Notes;

pub(super) struct Metered<B> {
    body: B,
    notes: Notes,
    /// Gives the frame that has been read, once the budget covers it.
    waiting: Option<BoxFuture<'static, Frame<Bytes>>>,
}

impl<B> Metered<B> {
    pub(super) fn new(body: B, notes: Notes) -> Self {
        Self { body, notes, waiting: None }
    }
}

impl<B: Body<Data = Bytes> + Unpin> Body for Metered<B> {
    type Data = Bytes;
    type Error = B::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, B::Error>>> {
        loop {
            if let Some(waiting) = &mut self.waiting {
                let frame = ready!(waiting.poll_unpin(context));
                self.waiting = None;
                return Poll::Ready(Some(Ok(frame)));
            }
            let Some(frame) = ready!(Pin::new(&mut self.body).poll_frame(context)?) else {
                return Poll::Ready(None);
            };
            let size = frame.data_ref().map_or(0, Bytes::len);
            if self.notes.try_receive(size) {
                return Poll::Ready(Some(Ok(frame)));
            }
            self.waiting = Some(self.notes.clone().receive(size).map(|()| frame).boxed());
        }
    }

    fn is_end_stream(&self) -> bool {
        self.waiting.is_none() && self.body.is_end_stream()
    }
}
