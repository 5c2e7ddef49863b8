//! What an operator can ask for in a search of tasks.

use std::ops::Range;

use regex_automata::meta::Regex;
use regex_automata::util::syntax;
use uuid::Uuid;

use crate::admin::query::{Query, time};
use crate::admin::reply::Problem;
use crate::protocol::TaskState;
use crate::store::SearchKeys;
use crate::task::TaskId;

/// In bytes.
const LONGEST_TEXT: usize = 1024;

/// The conditions for which stores have indexes. Each is an exact match.
#[derive(Clone, Default)]
pub(super) struct Filter {
    pub root: Option<TaskId>,
    pub user: Option<String>,
    pub agent: Option<String>,
    pub caller: Option<String>,
    pub context_id: Option<String>,
    pub state: Option<TaskState>,
}

/// The conditions that only a look at each task can check.
pub(super) struct ScanFilter {
    /// Ids begin with the time of creation, so a span of time is a range of ids.
    pub ids: Range<TaskId>,
    message_id: Option<String>,
    pub text: Option<Text>,
}

/// Part of an id or a name, in any letter case.
pub(super) struct Text {
    pattern: Regex,
    /// If it is a whole UUID.
    pub as_task_id: Option<TaskId>,
}

impl Filter {
    pub(super) fn take_from(query: &mut Query) -> Result<Self, Problem> {
        Ok(Self {
            root: query.read("root", |id| TaskId::parse(id).ok_or("must be a task's id"))?,
            user: query.take("user")?,
            agent: query.take("agent")?,
            caller: query.take("caller")?,
            context_id: query.take("contextId")?,
            state: query.read("state", state)?,
        })
    }

    /// Whether the task meets every condition but `root`.
    pub(super) fn admits(&self, task: &SearchKeys) -> bool {
        fits(&self.user, task.user())
            && fits(&self.agent, &task.owner.agent)
            && fits(&self.caller, &task.owner.caller)
            && fits(&self.context_id, &task.context_id)
            && self.state.is_none_or(|state| state == task.state)
    }
}

impl ScanFilter {
    /// `None` if the query has none of its conditions.
    pub(super) fn take_from(query: &mut Query) -> Result<Option<Self>, Problem> {
        let (since, until) = (query.read("since", time)?, query.read("until", time)?);
        let (message_id, text) = (query.take("messageId")?, query.read("q", Text::new)?.flatten());
        let is_needed = since.is_some() || until.is_some() || message_id.is_some() || text.is_some();
        let ids = TaskId::first_at(since.unwrap_or(0))..until.map_or(TaskId(Uuid::max()), TaskId::first_at);
        Ok(is_needed.then_some(Self { ids, message_id, text }))
    }

    /// Whether a task with one of `ids` meets the other conditions.
    pub(super) fn admits(&self, task: &SearchKeys) -> bool {
        self.message_id.as_ref().is_none_or(|id| task.message_ids.contains(id))
            && self.text.as_ref().is_none_or(|text| text.is_in(task))
    }
}

impl Text {
    /// `None` if it is blank. Lists show an id as "…" and its end, and people copy all of that.
    fn new(text: &str) -> Result<Option<Self>, String> {
        let text = text.trim().trim_start_matches('…').trim_start();
        if text.len() > LONGEST_TEXT {
            return Err(format!("must be at most {LONGEST_TEXT} bytes"));
        }
        let mut builder = Regex::builder();
        let pattern = builder.syntax(syntax::Config::new().case_insensitive(true));
        let pattern = pattern.build(&regex_syntax::escape(text)).map_err(|error| error.to_string())?;
        Ok((!text.is_empty()).then(|| Self { pattern, as_task_id: TaskId::parse(text) }))
    }

    fn is_in(&self, task: &SearchKeys) -> bool {
        let mut buffer = Uuid::encode_buffer();
        let texts = [
            &*task.id.0.hyphenated().encode_lower(&mut buffer),
            &task.context_id,
            &task.agent_task_id,
            &task.agent_context_id,
            task.message_ids.as_column(),
            &task.owner.agent,
            &task.owner.caller,
            task.delegating_user.as_deref().unwrap_or_default(),
        ];
        self.as_task_id == Some(task.id) || texts.into_iter().any(|text| self.pattern.is_match(text))
    }
}

pub(super) fn fits(wanted: &Option<String>, name: &str) -> bool {
    wanted.as_ref().is_none_or(|wanted| wanted == name)
}

/// `TASK_STATE_INPUT_REQUIRED`, or `input-required` for short.
fn state(name: &str) -> Result<TaskState, &'static str> {
    let name = name.to_ascii_uppercase().replace('-', "_");
    let state = TaskState::from_str_name(&format!("TASK_STATE_{}", name.trim_start_matches("TASK_STATE_")));
    state.ok_or("must be a task's state, such as working or failed")
}
