//! `a2a-gateway get`, `watch` and `cancel`.

use std::path::PathBuf;
use std::slice;

use clap::builder::NonEmptyStringValueParser;

use super::answer::{self, Printer};
use super::connection::{ConnectionFlags, with_timeout};
use super::files::{self, Folder};
use super::follower::Follower;
use super::output::{self, state_name, text_of};
use super::report::{TurnReport, TurnResult, WaitFlags, artifact_name, save_or_name};
use super::server_agent::Ids;
use super::{ExitStatus, Result};
use crate::agents::{Agent, Call, Remote};
use crate::protocol::{Artifact, Role, Task, TaskState};

const GET_EXAMPLES: &str = "Examples:
  a2a-gateway get $AGENT $TASK --history
  a2a-gateway get $AGENT $TASK --save out
  a2a-gateway get $AGENT $TASK --json | jq -r .status.state";

const WATCH_EXAMPLES: &str = "Examples:
  a2a-gateway watch $AGENT $TASK
  a2a-gateway watch $AGENT $TASK --timeout 10m > answer.txt

Exit codes are those of `send`.";

const CANCEL_EXAMPLES: &str = "Example:
  a2a-gateway cancel $AGENT $TASK";

#[derive(clap::Args)]
struct TaskFlags {
    #[command(flatten)]
    connection: ConnectionFlags,

    /// The task's id
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    task: String,
}

impl TaskFlags {
    async fn read(&self) -> Result<(Remote, Task)> {
        let remote = self.connection.open().await?;
        let task = with_timeout(remote.get_task(self.task.clone(), Call::default())).await?;
        Ok((remote, task))
    }
}

/// Show a task as it is now
#[derive(clap::Args)]
#[command(after_help = GET_EXAMPLES)]
pub(in crate::cli) struct Get {
    #[command(flatten)]
    target: TaskFlags,

    /// Show its messages too
    #[arg(long)]
    history: bool,

    /// Save every artifact in this folder, under a safe name that is not in use
    #[arg(long, value_name = "FOLDER", value_hint = clap::ValueHint::DirPath)]
    save: Option<PathBuf>,

    /// Print the task as A2A 1.0 JSON
    #[arg(long)]
    json: bool,
}

impl Get {
    pub(super) async fn run(self) -> Result<ExitStatus> {
        let (_, task) = self.target.read().await?;
        if let Some(mut folder) = self.save.as_deref().map(Folder::create).transpose()? {
            for artifact_file in files::files_in(&task.artifacts) {
                output::note(save_or_name(Some(&mut folder), &artifact_file)?);
            }
        }
        if self.json {
            return output::json(&task).map(|()| ExitStatus::Done);
        }
        summarize(&task)?;
        for message in task.history.iter().filter(|_| self.history) {
            let speaker = if message.role() == Role::User { "user" } else { "agent" };
            section(speaker, &answer::as_artifact(message))?;
        }
        for artifact in &task.artifacts {
            section(&format!("artifact {}", artifact_name(artifact)), artifact)?;
        }
        Ok(ExitStatus::Done)
    }
}

/// Follow a task until it ends or needs input, and print its answer
#[derive(clap::Args)]
#[command(after_help = WATCH_EXAMPLES)]
pub(in crate::cli) struct Watch {
    #[command(flatten)]
    target: TaskFlags,

    #[command(flatten)]
    waiting: WaitFlags,
}

impl Watch {
    pub(super) async fn run(self) -> Result<ExitStatus> {
        let mut report = TurnReport::new(&self.waiting, None)?;
        let turn = async {
            let (remote, task) = self.target.read().await?;
            let ids = Ids { task: self.target.task.clone(), context: task.context_id.clone() };
            report.introduce(&ids)?;
            if task.state().ends_turn() {
                return Ok(TurnResult::Task(task));
            }
            let mut follower = Follower::new(remote, ids, Vec::new());
            follower.adopt(task).await?;
            report.follow(&mut follower).await
        };
        let outcome = self.waiting.limit(turn).await?;
        let exit = report.conclude(&outcome)?;
        if let (TurnResult::Task(task), true) = (outcome, self.waiting.json) {
            output::json(&task)?;
        }
        Ok(exit)
    }
}

/// Ask an agent to stop a task
#[derive(clap::Args)]
#[command(after_help = CANCEL_EXAMPLES)]
pub(in crate::cli) struct Cancel {
    #[command(flatten)]
    target: TaskFlags,

    /// Print the task as A2A 1.0 JSON
    #[arg(long)]
    json: bool,
}

impl Cancel {
    pub(super) async fn run(self) -> Result<ExitStatus> {
        let remote = self.target.connection.open().await?;
        let task = with_timeout(remote.cancel(self.target.task, None, Call::default())).await?;
        if self.json { output::json(&task) } else { summarize(&task) }?;
        match task.state() {
            TaskState::Canceled => {}
            state if state.is_terminal() => {
                return Err(
                    ExitStatus::Refused.because(format_args!("the task has ended as {}", state_name(state)))
                );
            }
            _ => output::note("the agent has yet to stop; `watch` waits for that"),
        }
        Ok(ExitStatus::Done)
    }
}

fn summarize(task: &Task) -> Result {
    let status = task.status.as_ref();
    output::fields([
        ("task", task.id.clone()),
        ("context", task.context_id.clone()),
        ("state", state_name(task.state())),
        ("updated", super::list::updated(task)),
        ("message", text_of(status.and_then(|status| status.message.as_ref()))),
    ])
}

fn section(title: &str, artifact: &Artifact) -> Result {
    output::write("\n")?;
    output::line(format_args!("--- {title}"))?;
    let mut printer = Printer::default();
    printer.print(artifact)?;
    printer.end_line()?;
    let mut files = files::files_in(slice::from_ref(artifact)).filter(files::ArtifactFile::is_file);
    files.try_for_each(|file| output::line(format_args!("file {} ({} bytes)", file.name(), file.size())))
}
