//! Finds out whom a message is for, and whether that user may use its agent.

use std::sync::Arc;

use http::HeaderMap;

use super::Service;
use crate::access::Admission;
use crate::bindings::listing::Listing;
use crate::delegation::{child_lineage, linked_user};
use crate::engine::Caller;
use crate::protocol::{Error, Result, SendMessageRequest};
use crate::task::{Lineage, ParentReference};

impl Service {
    /// Sets `caller.lineage` for the task that `request` opens, and checks `allow_users`. `request` is `None` for a
    /// call of an extension's method.
    pub(super) async fn admit_user(
        &self,
        agent: &Listing,
        admission: &Admission,
        caller: &mut Caller,
        headers: &HeaderMap,
        request: Option<&SendMessageRequest>,
    ) -> Result<()> {
        // These paths are boxed, so that they do not add to the size of every call's future.
        if let Some(follow_up) =
            request.and_then(|it| it.message.as_ref()).filter(|it| !it.task_id.is_empty())
        {
            return Box::pin(self.admit_follow_up(agent, admission, caller, headers, &follow_up.task_id))
                .await;
        }
        if ParentReference::may_be_in(headers) {
            let depth_limit = admission.rules.limits.delegation_depth;
            caller.lineage =
                Box::pin(child_lineage(&self.engine, caller, headers, request, depth_limit)).await?;
        }
        if caller.lineage.is_none() && self.engine.policy(&agent.name).may_delegate() {
            caller.lineage =
                admission.identity.as_user().map(|user| Arc::new(Lineage { user, ancestors: Vec::new() }));
        }
        admission.authorize_user(&agent.name, &agent.access, caller.lineage.as_deref())
    }

    /// A follow-up is always on behalf of its task's user, whatever parent its headers name.
    async fn admit_follow_up(
        &self,
        agent: &Listing,
        admission: &Admission,
        caller: &Caller,
        headers: &HeaderMap,
        task: &str,
    ) -> Result<()> {
        // An A2A 0.1 client chooses its task ids, so an agent may reuse an id that it has already used for another
        // user.
        let is_named = caller.notification_format.task_alias.is_some() && ParentReference::may_be_in(headers);
        if !is_named && agent.access.allow_users.is_none() {
            return Ok(());
        }
        let head = self.engine.owned_task(caller, "message.taskId", task).await?;
        if is_named
            && linked_user(&self.engine, caller, headers).await?.is_some_and(|user| user != *head.user())
        {
            return Err(Error::invalid("id", "names a task for another user"));
        }
        admission.authorize_user(&agent.name, &agent.access, head.lineage.as_deref())
    }
}
