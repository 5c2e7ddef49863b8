//! `a2a-gateway dead-letters`.

use std::collections::HashMap;
use std::time::Duration;

use http::Method;
use serde_json::{Value, json};

use super::admin::{AdminClient, cell, items};
use super::list::{Paging, show_page, time};
use super::{CommandError, ExitStatus, Result, output};
use crate::config;
use crate::protocol::Timestamp;

const EXAMPLES: &str = "Examples:
  a2a-gateway dead-letters groups --since 1d
  a2a-gateway dead-letters list --agent review --kind timed_out
  a2a-gateway dead-letters replay 7 8
  a2a-gateway dead-letters discard 9 --admin-url http://gateway:8081";

const PATH: &str = "dead-letters";

/// See why a gateway's tasks and webhooks failed, and replay or discard them
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(in crate::cli) struct DeadLetters {
    #[command(subcommand)]
    action: DeadLettersAction,

    #[command(flatten)]
    admin: AdminClient,

    /// Print the admin API's JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum DeadLettersAction {
    /// List dead letters, newest first
    List {
        #[command(flatten)]
        filter: LetterFlags,
        #[command(flatten)]
        paging: Paging,
    },
    /// Count them by time, agent and kind
    Groups {
        #[command(flatten)]
        filter: LetterFlags,
        /// The span of time that one group covers
        #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = config::nonzero_duration)]
        interval: Duration,
    },
    /// Run tasks again, oldest first, or resume webhooks, and print each task's id
    Replay(Letters),
    /// Remove dead letters, and leave their tasks as they are
    Discard(Letters),
}

#[derive(clap::Args)]
struct Letters {
    /// The letters' ids, as `list` shows them
    #[arg(required = true, value_name = "ID")]
    ids: Vec<u64>,
}

#[derive(clap::Args)]
struct LetterFlags {
    /// Only this agent's
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,

    /// Only this caller's
    #[arg(long, value_name = "NAME")]
    caller: Option<String>,

    /// Only those with this cause, such as timed_out
    #[arg(long)]
    kind: Option<String>,

    /// From this time on, such as 2h or 2027-01-31T09:00:00Z
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<Timestamp>,

    /// Before this time
    #[arg(long, value_name = "TIME", value_parser = time)]
    until: Option<Timestamp>,
}

impl LetterFlags {
    fn query<const N: usize>(&self, more: [(&'static str, String); N]) -> Vec<(&'static str, String)> {
        let filters = [
            ("agent", self.agent.clone()),
            ("caller", self.caller.clone()),
            ("kind", self.kind.as_ref().map(|kind| kind.to_lowercase().replace('-', "_"))),
            ("since", self.since.map(|time| time.to_string())),
            ("until", self.until.map(|time| time.to_string())),
        ];
        filters.into_iter().filter_map(|(name, value)| Some((name, value?))).chain(more).collect()
    }
}

impl DeadLetters {
    pub(super) async fn run(self) -> Result<ExitStatus> {
        match &self.action {
            DeadLettersAction::List { filter, paging } => {
                self.list(filter, paging).await.map(|()| ExitStatus::Done)
            }
            DeadLettersAction::Groups { filter, interval } => {
                self.groups(filter, *interval).await.map(|()| ExitStatus::Done)
            }
            DeadLettersAction::Replay(letters) => self.replay(letters).await,
            DeadLettersAction::Discard(letters) => self.discard(letters).await,
        }
    }

    async fn list(&self, filter: &LetterFlags, paging: &Paging) -> Result {
        let fetch = async |token, size: usize| {
            let query = filter.query([("pageToken", token), ("pageSize", size.to_string())]);
            let page = self.admin.call(Method::GET, &[PATH], &query).await?;
            Ok((items(&page["deadLetters"]).to_vec(), cell(&page["nextPageToken"])))
        };
        let (letters, next_page) = paging.collect(fetch).await?;
        if self.json {
            return output::json(&json!({"deadLetters": letters, "nextPageToken": next_page}));
        }
        let row = |letter: &Value| {
            ["id", "time", "agent", "kind", "taskId", "reason"].map(|key| cell(&letter[key]))
        };
        let heading = ["ID", "TIME", "AGENT", "KIND", "TASK", "REASON"];
        show_page("dead letters", heading, letters.iter().map(row), &next_page)
    }

    async fn groups(&self, filter: &LetterFlags, interval: Duration) -> Result {
        let query = filter.query([("intervalSeconds", interval.as_secs().to_string())]);
        let answer = self.admin.call(Method::GET, &[PATH, "groups"], &query).await?;
        if self.json {
            return output::json(&answer);
        }
        let row = |group: &Value| ["start", "agent", "kind", "count"].map(|key| cell(&group[key]));
        show_page(
            "dead letters",
            ["FROM", "AGENT", "KIND", "COUNT"],
            items(&answer["groups"]).iter().map(row),
            "",
        )
    }

    /// Replays the oldest message first. After a failure, the later letters of the same context are skipped.
    async fn replay(&self, Letters { ids }: &Letters) -> Result<ExitStatus> {
        let (mut exit, mut letters) = (ExitStatus::Done, Vec::new());
        for id in ids {
            letters.extend(unless_refused(*id, self.replay_order_of(*id).await, &mut exit)?);
        }
        letters.sort();
        let mut failed_contexts = HashMap::new();
        for ReplayOrder { letter: id, context, .. } in letters {
            let answer = match failed_contexts.get(&context).filter(|_| context.is_some()) {
                Some(earlier) => Err(ExitStatus::Refused.because(format_args!(
                    "not replayed, since the earlier letter {earlier} of its context was not"
                ))),
                None => self.admin.call(Method::POST, &[PATH, &format!("{id}:replay")], &[]).await,
            };
            match unless_refused(id, answer, &mut exit)? {
                Some(answer) if self.json => print_json(id, answer)?,
                Some(answer) => {
                    output::line(cell(&answer["taskId"]))?;
                    if answer["accepted"] == false {
                        output::note(format_args!(
                            "letter {id} stays until the agent has accepted its message"
                        ));
                    }
                }
                None => _ = failed_contexts.entry(context).or_insert(id),
            }
        }
        Ok(exit)
    }

    async fn discard(&self, Letters { ids }: &Letters) -> Result<ExitStatus> {
        let mut exit = ExitStatus::Done;
        for &id in ids {
            let answer = self.admin.call(Method::DELETE, &[PATH, &id.to_string()], &[]).await;
            match unless_refused(id, answer, &mut exit)? {
                Some(answer) if self.json => print_json(id, answer)?,
                Some(_) => output::note(format_args!("discarded {id}")),
                None => {}
            }
        }
        Ok(exit)
    }

    async fn replay_order_of(&self, id: u64) -> Result<ReplayOrder> {
        let letter = self.admin.call(Method::GET, &[PATH, &id.to_string()], &[]).await?;
        let context = letter["webhookId"]
            .is_null()
            .then(|| ["agent", "caller", "contextId"].map(|key| cell(&letter[key])));
        Ok(ReplayOrder { first_task: cell(&letter["firstTaskId"]), letter: id, context })
    }
}

/// The order in which a letter is replayed. Task ids sort by time of arrival.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ReplayOrder {
    first_task: String,
    letter: u64,
    /// `None` for a webhook's letter.
    context: Option<[String; 3]>,
}

/// Reports a refusal that concerns one letter alone, so that the command can go on with the others.
fn unless_refused<T>(id: u64, result: Result<T>, exit: &mut ExitStatus) -> Result<Option<T>> {
    match result {
        Err(CommandError { exit: ExitStatus::Refused, reason }) => {
            *exit = ExitStatus::Refused.because(format_args!("{id}: {reason}")).report();
            Ok(None)
        }
        result => result.map(Some),
    }
}

fn print_json(id: u64, mut answer: Value) -> Result {
    answer["id"] = id.to_string().into();
    output::json(&answer)
}
