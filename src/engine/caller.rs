//! Who asks, and what that entitles them to.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use http::{HeaderMap, HeaderName};
use tokio::sync::SetOnce;

use crate::budget::Reservation;
use crate::files::InlineFiles;
use crate::protocol::{Message, NotificationFormat};
use crate::store::{Claim, Head, Replaces};
use crate::task::{Entitlements, Lineage, Owner, Position, TaskId, User, retry};

/// Who asks, and the service parameters of the request.
#[derive(Clone)]
pub(crate) struct Caller {
    pub owner: Owner,
    /// Set for an anonymous caller. All of those share one owner, so whoever holds an id that the gateway made
    /// may use it. Ids that a client makes up itself, and its limits, go by this address instead.
    pub address: Option<Arc<str>>,
    /// What its credential shows besides its name.
    pub entitlements: Option<Arc<Entitlements>>,
    /// The request's message as it was before a service could rewrite it. A retry is recognized by this.
    pub before_rewriting: Option<Box<Message>>,
    /// That of the task which this request's message opens.
    pub lineage: Option<Arc<Lineage>>,
    /// The engine leaves here the user and the root of the stored task that the request turns out to be about.
    pub found_tree: OnceLock<(Arc<str>, TaskId)>,
    /// How a webhook that this request registers is notified.
    pub notification_format: NotificationFormat,
    /// See [`ClientMessage::has_rpc_shapes`](crate::task::ClientMessage::has_rpc_shapes).
    pub has_rpc_shapes: bool,
    pub extensions: Vec<String>,
    /// The last event that a subscriber has seen.
    pub resume_after: Option<Position>,
    /// A name for the task that this request's message opens.
    pub task_name: Option<TaskName>,
    /// Headers that go on to the agent and are never stored: trace context, and those that its policy forwards.
    pub headers: HeaderMap,
    /// The header that authenticated this caller, if one did.
    pub login_header: Option<HeaderName>,
    /// A large request's share of the memory budget. The task keeps it for the turn.
    pub memory: Option<Arc<dyn Send + Sync>>,
    /// What the answer takes of that budget. It is held until the answer has been sent.
    pub reservation: Reservation,
    /// The agent's address on the gateway, if its files may reach this caller as links.
    pub base_url: Option<Arc<str>>,
    /// For a client that cannot take every file as bytes.
    pub inline_files: Option<InlineFiles>,
    /// The engine leaves here the task that the request's message went to, as soon as the message is stored.
    pub stored_in: Option<StoredIn>,
}

/// Names a message's task long before its send is answered.
pub(crate) type StoredIn = Arc<SetOnce<TaskId>>;

/// A name that a client chose for a task. Messages that open a task under the same name are retries of each other.
#[derive(Clone)]
pub(crate) struct TaskName {
    pub name: String,
    /// The task that had the name so far, if the name is to pass to a new one.
    pub replaces: Replaces,
}

impl Caller {
    pub(crate) fn new(owner: Owner) -> Self {
        Self {
            owner,
            address: None,
            entitlements: None,
            before_rewriting: None,
            lineage: None,
            found_tree: OnceLock::new(),
            notification_format: NotificationFormat::default(),
            has_rpc_shapes: false,
            extensions: Vec::new(),
            resume_after: None,
            task_name: None,
            headers: HeaderMap::new(),
            login_header: None,
            memory: None,
            reservation: Reservation::default(),
            base_url: None,
            inline_files: None,
            stored_in: None,
        }
    }

    /// Whom the request is for: the caller, or the user at the root of its delegation.
    pub(crate) fn user(&self) -> &Arc<str> {
        self.lineage.as_ref().map_or(&self.owner.caller, |lineage| &lineage.user.name)
    }

    /// Keeps the message ids and context ids that this caller makes up apart from other callers', and from those that
    /// it makes up for other users.
    pub(crate) fn namespace(&self) -> Cow<'_, Owner> {
        let own = self.own_namespace();
        let Some(User { name, address, .. }) = self.delegating_user() else { return own };
        // No name has a line break.
        let caller = format!("{}\n{name}\n{}", own.caller, address.unwrap_or(0)).into();
        Cow::Owned(Owner { agent: self.owner.agent.clone(), caller })
    }

    /// Whether the caller or its user has no credentials, and so is known only by an address.
    pub(super) fn is_anonymous(&self) -> bool {
        self.address.is_some() || self.delegating_user().is_some_and(|user| user.address.is_some())
    }

    /// The user, if that may be someone else than the caller.
    fn delegating_user(&self) -> Option<&User> {
        let user = &self.lineage.as_ref()?.as_child()?.user;
        (user.name != self.owner.caller || user.address.is_some()).then_some(user)
    }

    /// The same for all of its users. Task names are in this one, since a task is read without naming its user.
    pub(super) fn own_namespace(&self) -> Cow<'_, Owner> {
        match &self.address {
            Some(address) => {
                let caller = format!("{}@{address}", self.owner.caller).into();
                Cow::Owned(Owner { agent: self.owner.agent.clone(), caller })
            }
            None => Cow::Borrowed(&self.owner),
        }
    }

    /// What the first append of the task that `message` opens has to claim.
    pub(super) fn claim(&self, message: &Message) -> Claim {
        let message = self.before_rewriting.as_deref().unwrap_or(message);
        match &self.task_name {
            Some(named) => {
                Claim { key: retry::name_key(&self.own_namespace(), &named.name), replaces: named.replaces }
            }
            None => Claim { key: retry::key(&self.namespace(), message), replaces: Replaces::Nothing },
        }
    }

    pub(super) fn note_stored(&self, task: TaskId) {
        self.stored_in.iter().for_each(|stored_in| _ = stored_in.set(task));
    }

    pub(super) fn note_found(&self, task: &Head) {
        self.found_tree.get_or_init(|| (task.user().clone(), task.root()));
    }

    /// The user and the root of the request's task, as far as they are known so far.
    pub(crate) fn tree(&self) -> (Arc<str>, Option<TaskId>) {
        match self.found_tree.get() {
            Some((user, root)) => (user.clone(), Some(*root)),
            None => (self.user().clone(), self.lineage.as_ref().and_then(|lineage| lineage.root())),
        }
    }

    /// Whose limits the request counts against.
    pub(super) fn account(&self) -> &Arc<str> {
        self.address.as_ref().unwrap_or(&self.owner.caller)
    }

    pub(crate) fn is_authenticated(&self) -> bool {
        self.address.is_none() && !self.owner.caller.is_empty()
    }
}
