//! Registers, changes and removes agents.
//!
//! A change is checked against all that this node has read, and is stored only if no agent has changed since. So two
//! nodes cannot both make a change that each would have refused after the other's.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::follow::POLL_INTERVAL;
use super::secrets;
use super::state::{Refusal, Registration, Registry, Unusable};
use super::stored::{Removal, StoredAddress, StoredAgent};
use crate::access::{Operator, Role};
use crate::config::{Member, Table, connection_keys};
use crate::net::{self, PrivateAddress, Resolver};
use crate::store::{Page, SearchQuery, Selection, Version};
use crate::task::{Millis, TaskId, elapsed};

/// A name that cannot be looked up in this time is checked when it is first called.
const LOOK_UP_TIMEOUT: Duration = Duration::from_secs(2);

/// By then every node has stopped giving tasks to an agent that was removed.
const REMOVAL_DELAY: Duration = POLL_INTERVAL.saturating_mul(4);

/// What is to become of the tasks that another agent has left under the name.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum EarlierTasks {
    Keep,
    Erase,
}

/// What goes with a change besides the settings.
pub(crate) struct Terms {
    /// The version that the settings were read at, or 0 if the agent must be new.
    pub expected: Option<Version>,
    pub earlier_tasks: Option<EarlierTasks>,
    /// Who makes it.
    pub operator: Arc<Operator>,
}

pub(crate) struct AgentChange {
    pub version: Version,
    /// That of the settings which it replaced.
    pub replaced: Option<Version>,
    /// The keys of the secrets that were not kept, because the agent has a new address.
    pub cleared_secrets: Vec<String>,
}

/// Settings that have passed every check that needs no other agent.
struct Candidate {
    settings: Table,
    member: Member,
    cleared_secrets: Vec<String>,
}

impl Registry {
    pub(crate) async fn put_agent(
        &self,
        name: &str,
        settings: &Table,
        Terms { expected, earlier_tasks, operator }: Terms,
    ) -> Result<AgentChange, Refusal> {
        let _editing = self.editing.lock().await;
        loop {
            let (last_seen, earlier) = self.read_for_change(name, expected).await?;
            if self.state.read().in_file.contains_key(name) {
                return Err(in_file(name));
            }
            let Candidate { settings, member, cleared_secrets } =
                self.candidate(name, settings, earlier.as_ref())?;
            if !operator.has_role_for_all(Role::Operator) {
                self.check_restricted(&settings, &member, earlier.as_ref(), earlier_tasks)?;
                let before = earlier.as_ref().and_then(|it| self.as_last_called(name, it));
                self.check_addresses_are_free(&operator, &member, before.as_ref()).await?;
            }
            self.check_names_of_hosts(&member).await?;
            self.check_caller_is_free(name, &settings, earlier.as_ref()).await?;
            match &earlier {
                Some(Registration { member: Err(Unusable::NameWasTaken), .. }) | None => {
                    self.settle_earlier_tasks(&member, earlier_tasks).await?;
                }
                Some(earlier) => self.keep_former_addresses(earlier, &member).await?,
            }
            if let Some(version) =
                self.write(StoredAgent::Registered { settings }.entry(name), Some(last_seen)).await?
            {
                let (replaced, paused) = (earlier.map(|it| it.version), member.hosted.policy.paused);
                tracing::info!(agent = name, version, replaced, paused, "an agent was registered");
                return Ok(AgentChange { version, replaced, cleared_secrets });
            }
        }
    }

    /// Its tasks stay in the store for as long as its retention says.
    pub(crate) async fn remove_agent(&self, name: &str, expected: Option<Version>) -> Result<(), Refusal> {
        let _editing = self.editing.lock().await;
        loop {
            let (last_seen, earlier) = self.read_for_change(name, expected).await?;
            let Some(earlier) = earlier else {
                return Err(match self.state.read().in_file.contains_key(name) {
                    true => in_file(name),
                    false => Refusal::NotFound(format!("there is no registered agent {name:?}")),
                });
            };
            // One that has lost its name has no claim to the tasks under it.
            let called = self
                .as_last_called(name, &earlier)
                .filter(|_| !matches!(earlier.member, Err(Unusable::NameWasTaken)));
            let addresses =
                called.iter().flat_map(Member::addresses).map(|(url, _)| url.to_owned()).collect();
            let removal = Removal {
                at: self.engine.now(),
                addresses,
                calls_as: calls_as(&earlier.settings).map(str::to_owned),
            };
            if self.write(StoredAgent::Removed(removal).entry(name), Some(last_seen)).await?.is_some() {
                tracing::info!(agent = name, "a registered agent was removed");
                return Ok(());
            }
        }
    }

    /// The last change that has been read, and the agent as it is after that.
    async fn read_for_change(
        &self,
        name: &str,
        expected: Option<Version>,
    ) -> Result<(Version, Option<Registration>), Refusal> {
        self.catch_up().await?;
        let state = self.state.read();
        let earlier = state.registered.get(name).cloned();
        let problem = match (expected, earlier.as_ref().map_or(0, |it| it.version)) {
            (None, _) => return Ok((state.version, earlier)),
            (Some(expected), now) if expected == now => return Ok((state.version, earlier)),
            (Some(0), _) => "is registered already".to_owned(),
            (Some(expected), 0) => format!("has been removed since version {expected}"),
            (Some(expected), now) => format!("has changed from version {expected} to {now}; read it again"),
        };
        Err(Refusal::Outdated(format!("the agent {name} {problem}")))
    }

    fn candidate(
        &self,
        name: &str,
        written: &Table,
        earlier: Option<&Registration>,
    ) -> Result<Candidate, Refusal> {
        let (config, rules) = (self.config(), self.access.rules());
        let read = |settings: &Table| {
            config.registered_member(name, settings, &rules, None).map_err(|it| it.to_string())
        };
        let stored = earlier.map_or_else(Arc::default, |earlier| earlier.settings.clone());
        let settings = secrets::restored(written, &stored).map_err(|key| {
            Refusal::Invalid(format!(
                "{key}: no secret is stored for it; write the value in place of {}",
                secrets::HIDDEN
            ))
        })?;
        let mut candidate = Candidate {
            member: read(&settings).map_err(Refusal::Invalid)?,
            settings,
            cleared_secrets: Vec::new(),
        };
        // Whoever may change the address must not so learn the secrets.
        let known = earlier
            .and_then(|it| self.as_last_called(name, it))
            .as_ref()
            .map(secret_holders)
            .unwrap_or_default();
        if !secret_holders(&candidate.member).iter().all(|url| known.contains(url)) {
            let (settings, cleared_secrets) = secrets::cleared(written);
            let lacks = |problem| {
                let keys = cleared_secrets.join(", ");
                Refusal::Invalid(format!(
                    "{keys}: a new address clears the secrets, so write them again ({problem})"
                ))
            };
            candidate = Candidate { member: read(&settings).map_err(lacks)?, settings, cleared_secrets };
        }
        match rules.useless_entries(&candidate.member.access, true).pop() {
            Some(problem) => Err(Refusal::Invalid(problem)),
            None => Ok(candidate),
        }
    }

    /// A disabled agent keeps its addresses and secrets through the change that corrects it.
    fn as_last_called(&self, name: &str, registration: &Registration) -> Option<Member> {
        let from_settings =
            || self.config().connection_of(name, &registration.settings, &self.access.rules());
        registration.member.clone().ok().or_else(from_settings)
    }

    /// An operator of some agents may keep what reaches beyond them, but may neither add it nor move it to a new address.
    fn check_restricted(
        &self,
        settings: &Table,
        member: &Member,
        earlier: Option<&Registration>,
        earlier_tasks: Option<EarlierTasks>,
    ) -> Result<(), Refusal> {
        let rules = self.access.rules();
        let powers = |settings: &Table, Member { hosted, .. }: &Member| {
            let credentials =
                hosted.policy.passed_on().into_iter().filter(|name| rules.may_hold_credential(name));
            // Each with the settings that say how far it reaches.
            let mut powers: Vec<_> = credentials.map(|name| (format!("forwarding {name}"), None)).collect();
            powers.extend(calls_as(settings).map(|caller| (format!("`calls_as` {caller:?}"), None)));
            let exchange =
                || ("setting or changing the exchange of tokens".to_owned(), settings.get("oauth").cloned());
            powers.extend(hosted.policy.exchanges_tokens.then(exchange));
            powers
        };
        let had = earlier.and_then(|earlier| {
            let old = earlier.member.as_ref().ok()?;
            let known = secret_holders(old);
            secret_holders(member)
                .iter()
                .all(|url| known.contains(url))
                .then(|| powers(&earlier.settings, old))
        });
        let new = powers(settings, member)
            .into_iter()
            .find(|power| had.as_ref().is_none_or(|had| !had.contains(power)))
            .map(|(power, _)| power);
        // An erasure reaches the tasks of other agents below these.
        let erasing = (earlier_tasks == Some(EarlierTasks::Erase))
            .then(|| "erasing an earlier agent's tasks".to_owned());
        new.or(erasing).map_or(Ok(()), |power| {
            Err(Refusal::Forbidden(format!(
                "{power} needs an operator of all agents, also when its agent gets a new address"
            )))
        })
    }

    /// Only so that the mistake shows now. Every connection is checked again, by the addresses that it dials.
    async fn check_names_of_hosts(&self, member: &Member) -> Result<(), Refusal> {
        let resolver = self.config().registry_guard().around(Resolver::default());
        for (key, url) in member.destinations() {
            if let Some(host) = url.domain()
                && let Ok(Err(error)) = timeout(LOOK_UP_TIMEOUT, resolver.look_up(host)).await
                && let Ok(refusal) = error.downcast::<PrivateAddress>()
            {
                return Err(Refusal::Invalid(format!("{key}: {refusal}")));
            }
        }
        Ok(())
    }

    /// The caller in `calls_as` may act for the agent's users, so it must be nobody else's.
    async fn check_caller_is_free(
        &self,
        name: &str,
        settings: &Table,
        earlier: Option<&Registration>,
    ) -> Result<(), Refusal> {
        let Some(caller) = calls_as(settings) else { return Ok(()) };
        let refuse = |why: String| Err(Refusal::Invalid(format!("calls_as: {caller:?} {why}")));
        let is_settled = {
            let state = self.state.read();
            let mut others = state.registered.iter().filter(|(other, _)| ***other != *name);
            if let Some((other, _)) = others.find(|(_, it)| calls_as(&it.settings) == Some(caller)) {
                return refuse(format!("is the caller of the agent {other}"));
            }
            let had = earlier
                .map_or_else(|| state.removed.get(name)?.1.calls_as.as_deref(), |it| calls_as(&it.settings));
            had == Some(caller) || state.config.offers_caller(caller)
        };
        if !is_settled && self.engine.store().owners().await?.iter().any(|owner| *owner.caller == *caller) {
            return refuse(
                "has tasks already, so it may be someone else's caller; name a new one, or have the gateway's operator put it in `[registry] calls_as`".to_owned(),
            );
        }
        Ok(())
    }

    /// Tasks go by their agent's name. Another agent of that name would get their follow-ups, their queued messages and
    /// the headers that are forwarded with those.
    async fn settle_earlier_tasks(
        &self,
        member: &Member,
        choice: Option<EarlierTasks>,
    ) -> Result<(), Refusal> {
        let name = &*member.hosted.name;
        let (removed_at, is_same_agent) = {
            let state = self.state.read();
            let removal = state.removed.get(name);
            // The addresses of whoever had the name last.
            let mut known: Vec<_> = state.addresses_in_files(name, state.last_registered(name)).collect();
            if known.is_empty() {
                known.extend(removal.iter().flat_map(|(_, it)| &it.addresses).map(String::as_str));
            }
            (removal.map(|(_, it)| it.at), member.addresses().all(|(address, _)| known.contains(&address)))
        };
        if choice == Some(EarlierTasks::Keep) || (choice.is_none() && is_same_agent) {
            return Ok(());
        }
        if let Some(at) = removed_at.filter(|_| self.engine.nodes() > 1) {
            sleep(REMOVAL_DELAY.saturating_sub(elapsed(at, self.engine.now()))).await;
        }
        let count = self.tasks_of(name, 0).await?.total;
        if choice.is_none() && count > 0 {
            return Err(Refusal::Conflict(format!(
                "the store has {count} tasks of an earlier agent named {name}, at another address; choose another name, or say what becomes of them with earlierTasks=erase or earlierTasks=keep"
            )));
        }
        if count > 0 {
            self.engine.erase(Selection::Idle { agent: name.to_owned(), before: Millis::MAX }).await?;
            while let Some(task) = self.tasks_of(name, 1).await?.heads.pop() {
                self.engine.erase(Selection::Task(task.id)).await?;
            }
            tracing::info!(agent = name, tasks = count, "erased the tasks of an earlier agent of this name");
        }
        Ok(())
    }

    async fn tasks_of(&self, agent: &str, limit: usize) -> Result<Page, Refusal> {
        let below = (Millis::MAX, TaskId(uuid::Uuid::max()));
        Ok(self
            .engine
            .store()
            .search(SearchQuery { agent: Some(agent.to_owned()), state: None, below, limit })
            .await?)
    }

    /// Before the change, so that no node ever finds a task at an address that it knows nothing of.
    async fn keep_former_addresses(&self, earlier: &Registration, new: &Member) -> Result<(), Refusal> {
        let Some(old) = self.as_last_called(&new.hosted.name, earlier) else { return Ok(()) };
        let timeout = old.hosted.policy.timeout.as_millis().try_into().unwrap_or(Millis::MAX);
        let stored = StoredAddress::Registered {
            settings: connection_keys(&earlier.settings),
            keep_until: self.engine.now().saturating_add(timeout),
        };
        let has_left = |address: &&str| new.addresses().all(|(kept, _)| kept != *address);
        let entries: Vec<_> = old
            .addresses()
            .map(|(it, _)| it)
            .filter(has_left)
            .map(|it| stored.entry(&old.hosted.name, it))
            .collect();
        for entry in entries {
            self.write(entry, None).await?;
        }
        Ok(())
    }
}

/// As it is written, since a disabled agent keeps its claim to its caller.
fn calls_as(settings: &Table) -> Option<&str> {
    settings.get("calls_as")?.as_str()
}

/// The URLs that the agent's secrets are sent to. Its files get them only on the agent's own origin.
fn secret_holders(member: &Member) -> Vec<String> {
    let destinations = member.destinations().into_iter().filter(|(key, _)| *key != "serve_files");
    // With its kind, or the client secret could be sent to the agent by making that the provider.
    // With its query, which may choose the server behind a host.
    destinations
        .map(|(key, url)| format!("{key} {}?{}", net::without_secrets(&url), url.query().unwrap_or_default()))
        .collect()
}

fn in_file(name: &str) -> Refusal {
    Refusal::Conflict(format!(
        "the agent {name} is in the gateway's settings file, and can be changed only there"
    ))
}
