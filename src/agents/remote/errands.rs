//! What a replica can be asked about messages and tasks, and about itself.

use std::sync::Arc;

use super::credentials::Secrets;
use super::directory::Directory;
use super::miss::Setback;
use super::replicas::Errand;
use super::route::Answer;
use crate::agents::{AgentError, Call};
use crate::protocol::{AgentCard, Operation, Request};

impl Errand for Request {
    type Output = Answer;

    async fn run(&mut self, directory: &Arc<Directory>, call: &Call) -> Result<Answer, Setback> {
        let link = directory.link().await?;
        if self.operation() == Operation::SubscribeToTask && !link.takes_subscribers() {
            return Err(AgentError::unsupported("subscribing to a task").into());
        }
        let mut miss = match link.call(self, call).await {
            Ok(answer) => return Ok(answer),
            Err(miss) => miss,
        };
        // An agent that no longer knows how to take a message has been replaced, and its card says by what.
        if miss.is_unknown_send()
            && let Ok(changed) = directory.refresh().await
            && !Arc::ptr_eq(&changed, &link)
        {
            miss = match changed.call(self, call).await {
                Ok(answer) => return Ok(answer),
                Err(miss) => miss,
            };
        }
        if miss.suggests_change() {
            directory.refresh_soon();
        }
        if let Some(complaint) = miss.complaint() {
            directory.complain(|| Secrets::of_headers(&call.headers).scrub(&complaint));
        }
        Err(miss.into())
    }

    fn context(&self) -> &str {
        match self {
            Self::SendMessage(send) => send.message.as_ref().map_or("", |message| &message.context_id),
            _ => "",
        }
    }
}

/// Reads the public card.
pub(super) struct ReadCard;

impl Errand for ReadCard {
    type Output = Arc<AgentCard>;

    async fn run(&mut self, directory: &Arc<Directory>, _: &Call) -> Result<Self::Output, Setback> {
        Ok(directory.link().await?.card.clone())
    }
}

/// Opens a connection where a message would go.
pub(super) struct Probe;

impl Errand for Probe {
    type Output = ();

    async fn run(&mut self, directory: &Arc<Directory>, _: &Call) -> Result<(), Setback> {
        Ok(directory.link().await?.probe().await.inspect_err(|_| directory.refresh_soon())?)
    }
}
