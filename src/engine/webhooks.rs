//! The four operations on a task's webhooks. Delivery is `push`'s job.

use std::borrow::Cow;

use super::caller::Caller;
use super::command::{Requester, TaskRequest};
use super::handle::Engine;
use crate::protocol::*;
use crate::store::{Head, StoreError, Webhook};
use crate::task::TaskId;

/// Webhooks on one task. Each multiplies the requests that its events cause.
const WEBHOOKS_PER_TASK: usize = 20;

impl Engine {
    pub(crate) async fn create_webhook(
        &self,
        caller: &Caller,
        config: TaskPushNotificationConfig,
    ) -> Result<TaskPushNotificationConfig> {
        let head = self.owned_task(caller, "taskId", &config.task_id).await?;
        self.put_webhook(caller, &head, self.checked_webhook(caller, "url", config)?).await
    }

    /// With no id, the task's first webhook: older versions knew only one.
    pub(crate) async fn get_webhook(
        &self,
        caller: &Caller,
        request: GetTaskPushNotificationConfigRequest,
    ) -> Result<TaskPushNotificationConfig> {
        let mut webhooks = self.webhooks(caller, &request.task_id).await?.into_iter();
        let found = webhooks.find(|webhook| request.id.is_empty() || webhook.config.id == request.id);
        let missing = || Error::new(ErrorKind::TaskNotFound, "the task has no such push notification config");
        self.config(&found.ok_or_else(missing)?)
    }

    /// A page token is the id that the page starts at.
    pub(crate) async fn list_webhooks(
        &self,
        caller: &Caller,
        request: ListTaskPushNotificationConfigsRequest,
    ) -> Result<ListTaskPushNotificationConfigsResponse> {
        let page_size = match usize::try_from(request.page_size) {
            Ok(0) => WEBHOOKS_PER_TASK,
            Ok(size) => size,
            Err(_) => return Err(Error::invalid("pageSize", "must not be negative")),
        };
        let webhooks = self.webhooks(caller, &request.task_id).await?;
        let mut rest = webhooks.iter().filter(|webhook| webhook.config.id >= request.page_token);
        let configs =
            rest.by_ref().take(page_size).map(|webhook| self.config(webhook)).collect::<Result<_>>()?;
        let next_page_token = rest.next().map(|webhook| webhook.config.id.clone()).unwrap_or_default();
        Ok(ListTaskPushNotificationConfigsResponse { configs, next_page_token })
    }

    pub(crate) async fn delete_webhook(
        &self,
        caller: &Caller,
        request: DeleteTaskPushNotificationConfigRequest,
    ) -> Result<()> {
        let head = self.owned_task(caller, "taskId", &request.task_id).await?;
        validate::required_id("id", &request.id)?;
        Ok(self.store().delete_webhook(head.id, &request.id).await?)
    }

    /// Checks a client's config, which stands at `field` in its request, and makes it fit to be stored.
    pub(super) fn checked_webhook(
        &self,
        caller: &Caller,
        field: &str,
        mut config: TaskPushNotificationConfig,
    ) -> Result<Webhook> {
        validate::id("id", &config.id)?;
        (self.settings().check_webhook)(&config).map_err(|problem| Error::invalid(field, problem))?;
        config.tenant.clear();
        if config.id.is_empty() {
            // Named after its URL, so that a repeated request registers it once.
            config.id = caller.owner.uuid_for("webhook", config.url.as_bytes()).to_string();
        }
        Ok(self.settings().vault.seal(Webhook {
            config,
            format: caller.notification_format.clone(),
            sealed: None,
            base_url: caller.base_url.as_deref().map(str::to_owned),
        }))
    }

    pub(super) async fn put_webhook(
        &self,
        caller: &Caller,
        head: &Head,
        webhook: Webhook,
    ) -> Result<TaskPushNotificationConfig> {
        let (task, webhook) = (head.id, for_task(webhook, head.id));
        let config = self.config(&webhook)?;
        let others =
            self.store().webhooks(task).await?.into_iter().filter(|other| other.config.id != config.id);
        if others.count() >= WEBHOOKS_PER_TASK {
            return Err(Error::invalid(
                "id",
                format_args!("a task can have {WEBHOOKS_PER_TASK} webhooks; delete one first"),
            ));
        }
        self.store().put_webhook(task, webhook, self.now()).await.map_err(|error| match error {
            StoreError::Fenced => Error::task_not_found(),
            error => error.into(),
        })?;
        if !head.state.is_terminal() {
            self.request(head, TaskRequest::Watch, Requester::local(caller.headers.clone())).await?;
        }
        Ok(config)
    }

    async fn webhooks(&self, caller: &Caller, task_id: &str) -> Result<Vec<Webhook>> {
        let head = self.owned_task(caller, "taskId", task_id).await?;
        Ok(self.store().webhooks(head.id).await?)
    }

    fn config(&self, webhook: &Webhook) -> Result<TaskPushNotificationConfig> {
        self.settings().vault.open(webhook).map(Cow::into_owned).map_err(|why| {
            let id = &webhook.config.id;
            Error::new(
                ErrorKind::Internal,
                format!("the webhook {id:?} must be set again, or deleted: {why}"),
            )
        })
    }
}

pub(super) fn for_task(mut webhook: Webhook, task: TaskId) -> Webhook {
    webhook.config.task_id = task.to_string();
    webhook
}
