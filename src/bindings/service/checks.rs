//! The checks on a request once its caller is known: request rates, and input filters.

use super::Service;
use crate::engine::Caller;
use crate::protocol::{Request, Result};
use crate::quota::Account;

impl Service {
    /// Counts a request against the caller's rates. It returns the accounts that it charged, for
    /// [`Self::count_users_request`].
    pub(super) fn count_request(&self, caller: &Caller) -> Result<Vec<Account>> {
        let held = caller.entitlements.as_deref();
        let accounts = self
            .engine
            .settings()
            .quotas
            .of_caller(&caller.owner.caller, held.unwrap_or(&Default::default()));
        self.engine.quotas.count_request(&[], &accounts, self.engine.nodes()).map(|()| accounts)
    }

    /// A delegated call counts against its user too.
    pub(super) fn count_users_request(&self, caller: &Caller, counted: &[Account]) -> Result<()> {
        let Some(lineage) = &caller.lineage else { return Ok(()) };
        self.engine.quotas.count_request(
            counted,
            &self.engine.settings().quotas.of_user(Some(lineage), counted),
            self.engine.nodes(),
        )
    }

    pub(crate) async fn filter(&self, caller: &mut Caller, request: &mut Request) -> Result<()> {
        if let Some(screen) = self.input_screen(&caller.owner.agent) {
            // Boxed, so that it does not add to the size of every call's future.
            caller.before_rewriting = Box::pin(screen.request(&caller.owner.caller, request)).await?;
        }
        Ok(())
    }
}
