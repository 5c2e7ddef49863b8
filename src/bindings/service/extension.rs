//! Calls whose method is one of an agent's `forward_methods`.

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use futures_util::StreamExt;
use http::HeaderMap;
use tokio::time::sleep;

use super::Service;
use crate::access::{Admission, Audit};
use crate::agents::{AgentError, Call, Notes};
use crate::bindings::forwarded;
use crate::engine::Caller;
use crate::protocol::{Error, ErrorKind, Result, headers};
use crate::task::{Owner, Session};

impl Service {
    /// Whether the agent's settings pass this JSON-RPC method on.
    pub(in crate::bindings) fn forwards(&self, agent: Option<&str>, method: &str) -> bool {
        let hosted = self.agent(agent).and_then(|agent| self.engine.hosted(&agent.name));
        hosted.is_ok_and(|hosted| hosted.policy.forward_methods.iter().any(|it| it == method))
    }

    pub(in crate::bindings) async fn forward(
        &self,
        admission: &Admission,
        agent: Option<&str>,
        method: &str,
        headers: &HeaderMap,
        request: Bytes,
    ) -> Result<Response> {
        let agent = self.agent(agent)?;
        let hosted = self.engine.hosted(&agent.name)?;
        let mut audit = Audit::begin(admission, &hosted.name, method, "");
        let response = async {
            self.authorize(admission, &agent)?;
            let owner = Owner { agent: hosted.name.clone(), caller: admission.identity.name.clone() };
            let (address, entitlements) =
                (admission.identity.address.clone(), admission.identity.shared_entitlements());
            let mut caller = Caller { address, entitlements, ..Caller::new(owner) };
            let accounts = self.count_request(&caller)?;
            let admitted = self.admit_user(&agent, admission, &mut caller, headers, None).await;
            if let Some(audit) = &mut audit {
                audit.note_trace(headers);
                audit.note_tree(caller.tree());
            }
            admitted?;
            self.count_users_request(&caller, &accounts)?;
            let request = match self.input_screen(&hosted.name) {
                Some(screen) => screen.document(&caller.owner.caller, request).await?,
                None => request,
            };
            // The method may start work, so a paused agent must not get it.
            hosted.policy.check_not_paused().map_err(AgentError::into_error)?;
            let permit = self.engine.permit_stream(&caller)?;
            let mut session = Session::default();
            if let Some(name) = &hosted.policy.session_header {
                session.fill(name, caller.namespace().uuid_for("session of extensions", &[]));
            }
            let picked = forwarded::for_agent(headers, &hosted.policy, admission);
            let call = Call {
                extensions: headers::extensions(headers),
                notes: Notes::new(session, Default::default()),
                lineage: caller.lineage,
                ..Call::new(&admission.identity.name, picked, &hosted.policy)
            };
            let mut deadline = Box::pin(sleep(hosted.policy.timeout));
            let response = tokio::select! {
                response = hosted.agent.forward(request, call) => response.map_err(AgentError::into_error)?,
                () = &mut deadline => {
                    return Err(Error::new(ErrorKind::DeadlineExceeded, "the agent did not answer within its timeout"));
                }
            };
            let counted = move |_: &_| _ = &permit;
            Ok(response
                .map(|body| Body::from_stream(body.into_data_stream().take_until(deadline).inspect(counted))))
        };
        let response = response.await;
        audit.into_iter().for_each(|audit| audit.end(response.as_ref().map(|_| "")));
        response
    }
}
