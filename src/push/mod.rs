//! Webhook delivery from the store's outbox: at least once, and in order for each webhook.
//!
//! [`dispatch`] starts a [`worker`] for each receiver that has work, and the worker runs a [`delivery`] for each
//! webhook that is due. The store wakes the dispatcher when a webhook becomes due, so nothing is polled. The queues
//! stay in the store, so a backlog costs no memory.

mod context;
mod delivery;
mod dispatch;
mod guard;
mod notification;
mod pacing;
mod permits;
mod post;
mod settings;
#[cfg(test)]
mod tests;
mod worker;

pub(crate) use dispatch::run;
pub(crate) use guard::WebhookGuard;
pub(crate) use settings::Settings;
