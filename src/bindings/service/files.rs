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
        let pass = match is_link {
            true => None,
            false => match self.admit(request).await {
                Err(error)
                    if error.kind == ErrorKind::Unauthenticated
                        && !request.headers.contains_key(AUTHORIZATION) =>
                {
                    return Ok(None);
                }
                pass => Some(pass?),
            },
        };
        let key = LinkKey::of(storage).await?;
        let is_allowed = match &pass {
            None => key.is_valid(
                id,
                &expires.unwrap_or_default(),
                &signature.unwrap_or_default(),
                self.engine.now(),
            ),
            // All anonymous callers share one name, so they cannot prove ownership and need a link.
            Some(pass) => {
                pass.identity.address.is_none()
                    && self.agent(Some(agent)).is_ok_and(|agent| self.may_use(pass, &agent))
            }
        };
        let Some(file) = key.read_id(id).filter(|_| is_allowed) else { return Ok(None) };
        let head = storage.store.head(file.task).await?.filter(|head| {
            *head.owner.agent == *agent
                && pass.as_ref().is_none_or(|pass| pass.identity.name == head.owner.caller)
        });
        let Some(head) = head else { return Ok(None) };
        let task = head.id.to_string();
        if let Some(audit) = pass.and_then(|pass| Audit::begin(&pass, &head.owner.agent, "GetFile", &task)) {
            audit.end(Ok(&task));
        }
        Ok(Download::find(storage, file, storage.budget.room(&head.owner.caller)).await?)
    }
}
