//! An agent's question as an elicitation, and the reply as a follow-up.

use std::time::Duration;

use rmcp::model::*;
use rmcp::{RoleServer, service::RequestContext};
use serde::{Deserialize, Serialize};

use crate::bindings::bridge::text::{TurnText, of_parts};
use crate::bindings::bridge::{Bridge, BridgedMessage};
use crate::protocol::{Error, Message, Part, Result, Role, Task, TaskState};

/// The one field of the form.
const ANSWER: &str = "answer";

/// How long a client may take to answer a question. After that, `get_task` asks it again.
const STATE_LIFETIME: Duration = Duration::from_secs(24 * 3600);

#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct Question {
    pub task: String,
    /// How many user messages the task had when it asked, which identifies the question.
    number: usize,
}

pub(super) enum UserReply {
    Answer(String),
    /// The user will not answer.
    Declined,
    /// The user has closed the form.
    Dismissed,
    /// The client has sent nothing for this question.
    Missing,
}

/// Whether the client supports elicitation forms. Clients of older revisions are treated as not: they declare it
/// only in `initialize`, and their reply would have to reach the same node that asked.
pub(super) fn can_be_asked(request: &RequestContext<RoleServer>) -> bool {
    request.meta.client_capabilities().and_then(|it| it.elicitation).is_some_and(|it| it.supports_form())
}

impl Question {
    /// The task's open question. AUTH_REQUIRED does not count, since MCP forbids asking for credentials in a form.
    pub(super) fn of(task: &Task) -> Option<Self> {
        let number = || task.history.iter().filter(|message| message.role() == Role::User).count();
        (task.state() == TaskState::InputRequired).then(|| Self { task: task.id.clone(), number: number() })
    }

    /// The form. It includes all of the turn's text, since the client shows nothing else of the task.
    pub(super) fn requests(&self, task: &Task) -> InputRequests {
        let message = Some(TurnText::of_task(task)).filter(|text| !text.is_empty());
        let form = ElicitRequestParams::FormElicitationParams {
            meta: None,
            message: message.unwrap_or_else(|| "The agent needs more input.".to_owned()),
            requested_schema: ElicitationSchema::builder().required_string(ANSWER).build_unchecked(),
        };
        [(self.key(), InputRequest::Elicitation(ElicitRequest::new(form)))].into()
    }

    /// The result that makes a client ask its user, and then repeat its call.
    pub(super) async fn ask(&self, bridge: &Bridge, task: &Task) -> Result<InputRequiredResult> {
        let state = codec(bridge).await?.seal_json_with(self, &SealOptions::new().ttl(STATE_LIFETIME));
        Ok(InputRequiredResult::new(
            Some(self.requests(task)),
            Some(state.expect("a question is plain JSON")),
        ))
    }

    /// Reads the `requestState` that [`Self::ask`] gave this caller.
    pub(super) async fn open(bridge: &Bridge, state: &str) -> Result<Self> {
        let invalid = |_| Error::invalid("requestState", "has expired, or was not given to this caller");
        codec(bridge).await?.open_json(state).map_err(invalid)
    }

    pub(super) fn reply_in(&self, responses: &InputResponses) -> Result<UserReply> {
        let Some(response) = responses.get(&self.key()) else { return Ok(UserReply::Missing) };
        let invalid = |problem| Error::invalid(format!("inputResponses.{}", self.key()), problem);
        match (response["action"].as_str(), response["content"][ANSWER].as_str()) {
            (Some("accept"), Some(answer)) => Ok(UserReply::Answer(answer.to_owned())),
            (Some("accept"), None) => Err(invalid("needs text in `content.answer`")),
            (Some("decline"), _) => Ok(UserReply::Declined),
            (Some("cancel"), _) => Ok(UserReply::Dismissed),
            _ => Err(invalid("needs the `action` accept, decline or cancel")),
        }
    }

    /// Sends the reply if it is an answer, and if the task still asks this question and no later one.
    pub(super) async fn answer(&self, bridge: &Bridge, agent: &str, reply: UserReply) -> Result<()> {
        let UserReply::Answer(answer) = reply else { return Ok(()) };
        let task = bridge.get(agent, &self.task).await?;
        if Self::of(&task).as_ref() != Some(self) {
            let given = task.history.iter().filter(|message| message.role() == Role::User).nth(self.number);
            return match given.is_some_and(|given| of_parts(&given.parts) != answer) {
                true => Err(Error::invalid(
                    "inputResponses",
                    "was not sent, since the question has had another answer",
                )),
                false => Ok(()),
            };
        }
        // The id is derived from the question, so that a repeated reply is recognized as a retry.
        let mut id = [0; 16];
        bridge
            .hasher("mcp answer")
            .update(self.task.as_bytes())
            .update(self.key().as_bytes())
            .finalize_xof()
            .fill(&mut id);
        let (message_id, task_id) = (uuid::Uuid::new_v8(id).to_string(), self.task.clone());
        let message = Message { message_id, task_id, ..Message::new(Role::User, vec![Part::text(answer)]) };
        bridge
            .send(agent, BridgedMessage { message, task_name: None, stored_in: Default::default() }, true)
            .await
            .map(drop)
    }

    /// Never the same for two questions of a task.
    fn key(&self) -> String {
        format!("question-{}", self.number)
    }
}

/// Signs and checks `requestState`. Its key is the same on every node, and different for each caller.
async fn codec(bridge: &Bridge) -> Result<RequestStateCodec> {
    let key =
        blake3::derive_key("a2a-gateway MCP request state", bridge.service.engine.storage().secret().await?);
    Ok(RequestStateCodec::new_unchecked(
        blake3::keyed_hash(&key, bridge.admission().identity.name.as_bytes()).as_bytes(),
    ))
}
