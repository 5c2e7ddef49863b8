//! `a2a-gateway list`, and the paging flags that it shares with `dead-letters`.

use std::collections::HashSet;
use std::iter;

use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::connection::{ConnectionFlags, with_timeout};
use super::output::{self, state_name};
use super::{ExitStatus, Result};
use crate::config;
use crate::protocol::limits::PAGE_SIZE;
use crate::protocol::{ListTasksRequest, ListTasksResponse, Task, TaskState, Timestamp};

const EXAMPLES: &str = "Examples:
  a2a-gateway list $AGENT --state failed --since 2h
  a2a-gateway list $AGENT --context $CONTEXT
  a2a-gateway list $AGENT --all --json | jq -r '.tasks[].id'";

const STATES: [&str; 8] = [
    "submitted",
    "working",
    "input-required",
    "auth-required",
    "completed",
    "failed",
    "canceled",
    "rejected",
];

/// List an agent's tasks, latest first
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(in crate::cli) struct List {
    #[command(flatten)]
    connection: ConnectionFlags,

    /// Only tasks in this state
    #[arg(long, ignore_case = true, value_parser = PossibleValuesParser::new(STATES).map(|name| state(&name)))]
    state: Option<TaskState>,

    /// Only tasks of this conversation
    #[arg(short, long, value_name = "ID")]
    context: Option<String>,

    /// Only tasks updated since then, such as 2h or 2027-01-31T09:00:00Z
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<Timestamp>,

    #[command(flatten)]
    paging: Paging,

    /// Print the tasks, with their messages and artifacts, as A2A 1.0 JSON
    #[arg(long)]
    json: bool,
}

impl List {
    pub(super) async fn run(self) -> Result<ExitStatus> {
        let remote = self.connection.open().await?;
        let mut total_size = 0;
        let fetch = async |page_token, size: usize| {
            let query = ListTasksRequest {
                context_id: self.context.clone().unwrap_or_default(),
                status: self.state.unwrap_or_default().into(),
                status_timestamp_after: self.since,
                page_size: i32::try_from(size).ok(),
                page_token,
                history_length: (!self.json).then_some(0),
                include_artifacts: self.json.then_some(true),
                ..Default::default()
            };
            let page = with_timeout(remote.list_tasks(&query)).await?;
            total_size = page.total_size;
            Ok((page.tasks, page.next_page_token))
        };
        let (tasks, next_page_token) = self.paging.collect(fetch).await?;
        if self.json {
            let page_size = tasks.len().try_into().unwrap_or(i32::MAX);
            output::json(&ListTasksResponse { tasks, next_page_token, page_size, total_size })?;
        } else {
            let row = |task: &Task| {
                [task.id.clone(), state_name(task.state()), updated(task), task.context_id.clone()]
            };
            show_page(
                "tasks",
                ["TASK", "STATE", "UPDATED", "CONTEXT"],
                tasks.iter().map(row),
                &next_page_token,
            )?;
        }
        Ok(ExitStatus::Done)
    }
}

#[derive(clap::Args)]
pub(super) struct Paging {
    /// How many to show
    #[arg(short = 'n', long, value_name = "COUNT", default_value = "50")]
    limit: std::num::NonZeroUsize,

    /// Show them all
    #[arg(long, conflicts_with = "limit")]
    all: bool,

    /// Go on where an earlier list stopped
    #[arg(long, value_name = "TOKEN", allow_hyphen_values = true)]
    page_token: Option<String>,
}

impl Paging {
    /// Asks `fetch` for pages, by token and size, until there is enough. Also returns the token for the rest.
    pub(super) async fn collect<T>(
        &self,
        mut fetch: impl AsyncFnMut(String, usize) -> Result<(Vec<T>, String)>,
    ) -> Result<(Vec<T>, String)> {
        let limit = if self.all { usize::MAX } else { self.limit.get() };
        let (mut items, mut token) = (Vec::new(), self.page_token.clone().unwrap_or_default());
        let mut used = HashSet::new();
        while used.insert(token.clone()) {
            let page;
            (page, token) = fetch(token, (limit - items.len()).min(PAGE_SIZE as usize)).await?;
            items.extend(page);
            if token.is_empty() || items.len() >= limit {
                return Ok((items, token));
            }
        }
        Err(ExitStatus::Unreachable.because("the server's pages go round in a circle"))
    }
}

pub(super) fn show_page<const N: usize>(
    what: &str,
    heading: [&str; N],
    rows: impl ExactSizeIterator<Item = [String; N]>,
    next_page: &str,
) -> Result {
    match rows.len() {
        0 => output::note(format_args!("no {what}")),
        _ => output::table(iter::once(heading.map(str::to_owned)).chain(rows))?,
    }
    if !next_page.is_empty() {
        output::note(format_args!("there are more: add --all, or --page-token {next_page}"));
    }
    Ok(())
}

pub(super) fn updated(task: &Task) -> String {
    let time = task.status.as_ref().and_then(|status| status.timestamp).filter(|time| time.is_valid());
    time.map(|time| Timestamp { nanos: 0, ..time }.to_string().replace(".000", "")).unwrap_or_default()
}

/// A time or a date, in UTC unless it says otherwise, or how long ago.
pub(super) fn time(text: &str) -> Result<Timestamp, String> {
    let ago = || jiff::Timestamp::now().checked_sub(config::nonzero_duration(text).ok()?).ok();
    let stated = serde_json::from_value::<Timestamp>(text.into()).ok().filter(|time| time.is_valid());
    stated.or_else(|| Some(Timestamp::from_millis(ago()?.as_millisecond()))).ok_or_else(|| {
        "expected how long ago, such as 90m or 2d, or a time such as 2027-01-31T09:00:00Z".to_owned()
    })
}

fn state(name: &str) -> TaskState {
    TaskState::from_str_name(&format!("TASK_STATE_{}", name.to_uppercase().replace('-', "_")))
        .unwrap_or_default()
}
