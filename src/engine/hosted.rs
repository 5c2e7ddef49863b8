//! An agent as the engine knows it: by name, with the operator's rules for it.

use std::sync::Arc;

use super::policy::Policy;
use crate::agents::Agent;

pub(crate) struct HostedAgent {
    pub name: Arc<str>,
    pub agent: Arc<dyn Agent>,
    pub policy: Arc<Policy>,
}
