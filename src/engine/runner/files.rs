//! The machine knows large files only by reference, so they are exchanged on their way from and to the agent.

use tokio::time::sleep;

use super::state::Runner;
use crate::agents::{AgentError, Call};
use crate::engine::machine::Input;
use crate::files::{FetchContext, load_files};
use crate::protocol::{Error, HasParts, Message, Part, Role, SendMessageRequest, Update};
use crate::store::{Storage, StoreError};
use crate::task::{Skipped, TaskId, TaskRecord};

/// An agent's task repeats the client's messages, of which the machine needs only the ids.
pub(super) fn drop_echoed_parts(input: &mut Input, record: &TaskRecord) {
    let (update, task) = input.content_mut();
    let in_update = update.and_then(|update| if let Update::Task(task) = update { Some(task) } else { None });
    let is_echo =
        |it: &&mut Message| it.role() == Role::User && record.known_messages.contains(&it.message_id);
    for echo in in_update.into_iter().chain(task).flat_map(|task| &mut task.history).filter(is_echo) {
        echo.parts = Vec::new();
    }
}

pub(super) fn set_aside(input: &mut Input) {
    parts_of(input).for_each(Part::set_file_aside);
}

pub(super) async fn load_for_agent(
    storage: &Storage,
    task: TaskId,
    request: &mut SendMessageRequest,
    call: &mut Call,
) -> Result<(), AgentError> {
    let parts = request.message.iter_mut().chain(&mut call.history).flat_map(|message| &mut message.parts);
    let files: Vec<_> = parts.filter(|part| part.as_stored_file().is_some()).collect();
    if files.is_empty() {
        return Ok(());
    }
    Box::pin(load_files(storage, task, files)).await.map_err(|error| match error {
        StoreError::Damaged(_) => AgentError::Refused(error.into()),
        error => AgentError::undelivered(Error::from(error)),
    })
}

impl Runner {
    /// The task does nothing else meanwhile, which keeps its updates in order.
    pub(super) async fn fetch_files(&mut self, input: &mut Input, mut call: Call) {
        if let Input::Answered(Ok(answer)) = input {
            call.endpoint.clone_from(&answer.endpoint);
        }
        let is_update =
            matches!(input, Input::Streamed(Some(Ok(update))) if !matches!(update, Update::Task(_)));
        let fetch = FetchContext {
            storage: self.engine.storage(),
            hosted: &self.hosted,
            record: self.machine.record(),
            call: &call,
        };
        let skipped = tokio::select! {
            skipped = self.fetcher.fetch(fetch, parts_of(input).collect(), is_update) => Some(skipped),
            () = sleep(self.hosted.policy.timeout) => None,
            () = self.engine.stages.drain_over.cancelled() => None,
        };
        let skipped = skipped.unwrap_or_else(|| {
            vec![Skipped::new("files that stay URLs: there was no time to fetch them", b"")]
        });
        for skipped in skipped {
            self.machine.handle(self.engine.both_clocks(), Input::Skipped(skipped));
        }
    }
}

fn parts_of(input: &mut Input) -> impl Iterator<Item = &mut Part> {
    let (update, task) = input.content_mut();
    update.into_iter().flat_map(HasParts::all_parts).chain(task.into_iter().flat_map(HasParts::all_parts))
}
