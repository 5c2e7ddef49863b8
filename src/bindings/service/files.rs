//! Who may download a file: whoever holds its signed link, and its owner.

use http::header::AUTHORIZATION;
use http::request::Parts;

use super::Service;
use crate::access::Audit;
use crate::bindings::context;
use crate::files::{Download, LinkKey};
use crate::protocol::{ErrorKind, Result};

impl Service {
    /// Finds a file for a download. `None` both if it is missing and if the requester may not see it.
    pub(in crate::bindings) async fn download(
        &self,
        request: &Parts,
        agent: &str,
        id: &str,
    ) -> Result<Option<Download>> {
        let query = || form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes());
        let [expires, signature] =
            ["expires", "signature"].map(|name| query().find(|pair| pair.0 == name).map(|pair| pair.1));
        let (storage, is_link) = (self.engine.storage(), expires.is_some() || signature.is_some());
        context::check_limits(request)?;
        let admission = match is_link {
            true => None,
            false => match self.admit(request).await {
                Err(error)
                    if error.kind == ErrorKind::Unauthenticated
                        && !request.headers.contains_key(AUTHORIZATION) =>
                {
                    return Ok(None);
                }
                admission => Some(admission?),
            },
        };
        let key = LinkKey::of(storage).await?;
        let is_allowed = match &admission {
            None => key.is_valid(
                id,
                &expires.unwrap_or_default(),
                &signature.unwrap_or_default(),
                self.engine.now(),
            ),
            // All anonymous callers share one name, so they cannot prove ownership and need a link.
            Some(admission) => {
                admission.identity.address.is_none()
                    && self.agent(Some(agent)).is_ok_and(|agent| self.may_use(admission, &agent))
            }
        };
        let Some(file) = key.read_id(id).filter(|_| is_allowed) else { return Ok(None) };
        let head = storage.store.head(file.task).await?.filter(|head| {
            *head.owner.agent == *agent
                && admission.as_ref().is_none_or(|admission| admission.identity.name == head.owner.caller)
        });
        let Some(head) = head else { return Ok(None) };
        let task = head.id.to_string();
        if let Some(audit) =
            admission.and_then(|admission| Audit::begin(&admission, &head.owner.agent, "GetFile", &task))
        {
            audit.end(Ok(&task));
        }
        Ok(Download::find(storage, file, storage.budget.reservation(&head.owner.caller)).await?)
    }
}
