//! Counts what callers use, and refuses what is over their limits and quotas.
//!
//! | module | its job |
//! |---|---|
//! | [`rules`] | the quotas of the settings |
//! | [`open`] | open tasks and streams |
//! | [`messages`] | messages a day or a month |
//! | [`attempts`] | lets the copies of a message be counted in turn |
//! | [`limiter`] | rates |
//! | [`start_gate`] | holds new tasks back under overload |
//! | [`uses`] | how much of each quota is used, for operators |

mod attempts;
pub(crate) mod limiter;
mod messages;
mod open;
mod rules;
mod start_gate;
mod uses;

use std::sync::{Arc, OnceLock};

use attempts::AttemptLocks;
use limiter::{Limiter, Rate};
use messages::MessageCounts;
pub(crate) use messages::digest_of_counts;
use open::OpenCounts;
pub(crate) use open::{OpenPermit, TurnPermit, share};
pub(crate) use rules::{Account, QuotaRules, QuotaSettings};
pub(crate) use start_gate::StartGate;
pub(crate) use uses::QuotaUse;

use crate::protocol::Result;

/// The counts, which outlast a reload of the rules.
#[derive(Default)]
pub(crate) struct Quotas {
    pub open: OpenCounts,
    pub messages: MessageCounts,
    pub attempts: AttemptLocks,
    /// Made for the first quota that has a rate.
    requests: OnceLock<Limiter>,
}

impl Quotas {
    /// Counts a request against `accounts`. `counted` has those that it was already counted against. If one account
    /// refuses it, it counts against none, so one caller's refused requests cannot use up its group's rate.
    pub(crate) fn count_request(
        &self,
        counted: &[Account],
        accounts: &[Account],
        nodes: usize,
    ) -> Result<()> {
        for (index, account) in accounts.iter().enumerate() {
            let Some((limit, name, rate)) = rate_of(account, nodes) else { continue };
            let requests = self.requests.get_or_init(Limiter::new);
            if let Err(wait) = requests.take(&name, rate) {
                let taken = counted.iter().chain(&accounts[..index]).filter_map(|it| rate_of(it, nodes));
                taken.for_each(|(_, name, rate)| requests.give_back(&name, rate));
                return Err(limiter::refusal(&account.used_up(limit, "requests per second"), wait));
            }
        }
        Ok(())
    }
}

/// The account's limit, its name in the limiter, and this node's share.
fn rate_of(account: &Account, nodes: usize) -> Option<(f64, Arc<str>, Rate)> {
    let limit = account.quota.settings.requests_per_second?;
    // The name includes the rate, since the limiter's state is a time that is meaningful only at that rate.
    let name = format!("{} {}", limit.to_bits(), account.name).into();
    Some((limit, name, Rate::per_second(limit).shared_by(nodes)))
}
