//! Reports a turn: its progress on stderr, its answer on stdout, and its files on disk.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::answer::{self, Printer};
use super::files::{self, ArtifactFile, Folder};
use super::follower::Follower;
use super::output::{self, state_name, text_of};
use super::server_agent::Ids;
use super::{ExitStatus, Result};
use crate::config;
use crate::protocol::{Artifact, Message, Task, TaskState, TaskStatus, Update};

#[derive(clap::Args)]
pub(super) struct WaitFlags {
    /// Save every artifact in this folder, under a safe name that is not in use
    #[arg(long, value_name = "FOLDER", value_hint = clap::ValueHint::DirPath)]
    save: Option<PathBuf>,

    /// Stop waiting after this long, such as 90s or 5m; the task goes on
    #[arg(long, value_name = "DURATION", value_parser = config::nonzero_duration)]
    timeout: Option<Duration>,

    /// Print the result as A2A 1.0 JSON
    #[arg(long)]
    pub json: bool,

    /// Show no progress
    #[arg(short, long)]
    quiet: bool,
}

impl WaitFlags {
    /// Runs `work` until it is done, the time is up or the user presses Ctrl-C.
    pub(super) async fn limit<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        const GOES_ON: &str = "a task that has begun goes on, and `watch` or `cancel` takes its id";
        tokio::select! {
            outcome = tokio::time::timeout(self.timeout.unwrap_or(Duration::MAX), work) => {
                outcome.map_err(|_| ExitStatus::TimedOut.because(format_args!("timed out; {GOES_ON}")))?
            }
            Ok(()) = tokio::signal::ctrl_c() => Err(ExitStatus::Interrupted.because(format_args!("interrupted; {GOES_ON}"))),
        }
    }
}

pub(super) struct TurnReport<'a> {
    options: &'a WaitFlags,
    folder: Option<Folder>,
    /// The folder for files if there is no `--save`.
    fallback: Option<&'a Path>,
    printer: Printer,
    /// The artifacts that the turn has written to. `None` if nobody followed it, so that all of them count.
    written: Option<HashSet<String>>,
    last_progress: String,
}

/// What a turn ends with.
pub(super) enum TurnResult {
    Task(Task),
    Message(Message),
}

impl<'a> TurnReport<'a> {
    /// Fails before anything is sent if the folder cannot be made.
    pub(super) fn new(options: &'a WaitFlags, fallback: Option<&'a Path>) -> Result<Self> {
        let folder = options.save.as_deref().map(Folder::create).transpose()?;
        let fallback = fallback.filter(|_| !options.json);
        Ok(Self {
            options,
            folder,
            fallback,
            printer: Printer::default(),
            written: None,
            last_progress: String::new(),
        })
    }

    pub(super) async fn follow(&mut self, follower: &mut Follower) -> Result<TurnResult> {
        self.written = Some(HashSet::new());
        while let Some(update) = follower.next().await? {
            match update {
                Update::Message(message) => return Ok(TurnResult::Message(message)),
                Update::Task(_) => self.introduce(&follower.ids())?,
                Update::StatusUpdate(update) => {
                    if let Some(status) = update.status.filter(|status| !status.state().ends_turn()) {
                        self.progress(describe(&status))?;
                    }
                }
                Update::ArtifactUpdate(update) => {
                    self.on_chunk(&update.artifact.unwrap_or_default(), update.append)?;
                }
            }
        }
        follower.task().await.map(TurnResult::Task)
    }

    pub(super) fn introduce(&mut self, ids: &Ids) -> Result {
        let named =
            [("task", &ids.task), ("context", &ids.context)].into_iter().filter(|(_, id)| !id.is_empty());
        self.progress(named.map(|(label, id)| format!("{label} {id}")).collect::<Vec<_>>().join(", "))
    }

    pub(super) fn conclude(&mut self, outcome: &TurnResult) -> Result<ExitStatus> {
        match outcome {
            TurnResult::Task(task) => self.conclude_task(task),
            TurnResult::Message(message) => {
                self.introduce(&Ids { task: message.task_id.clone(), context: message.context_id.clone() })?;
                self.deliver(&[answer::as_artifact(message)], 0).map(|()| ExitStatus::Done)
            }
        }
    }

    fn conclude_task(&mut self, task: &Task) -> Result<ExitStatus> {
        let is_new = |artifact: &&Artifact| {
            self.written.as_ref().is_none_or(|ids| ids.contains(&artifact.artifact_id))
        };
        let mut artifacts: Vec<_> = task.artifacts.iter().filter(is_new).cloned().collect();
        let shown = if self.is_live() && self.written.is_some() { artifacts.len() } else { 0 };
        let (state, mut status) = (task.state(), task.status.clone().unwrap_or_default());
        match answer::spoken(task) {
            Some(message) if artifacts.is_empty() || state.is_interrupted() => {
                artifacts.push(answer::as_artifact(message));
                status.message = None;
            }
            // The turn completed without new output, so its answer is the artifacts of earlier turns.
            None if artifacts.is_empty() && state == TaskState::Completed => {
                artifacts.clone_from(&task.artifacts);
            }
            _ => {}
        }
        self.deliver(&artifacts, shown)?;
        match ExitStatus::from(state) {
            ExitStatus::Done => self.progress(describe(&status))?,
            ExitStatus::NeedsInput if !task.id.is_empty() => {
                output::note(format_args!("{}: go on with `send --task {}`", describe(&status), task.id));
            }
            _ => output::note(describe(&status)),
        }
        Ok(state.into())
    }

    /// Saves first, so that a closed pipe loses no file. The first `shown` artifacts are on the screen already.
    fn deliver(&mut self, artifacts: &[Artifact], shown: usize) -> Result {
        let saved = self.save(artifacts);
        if !self.options.json {
            artifacts[shown..].iter().try_for_each(|artifact| self.printer.print(artifact))?;
        }
        self.printer.pause().and(saved)
    }

    fn save(&mut self, artifacts: &[Artifact]) -> Result {
        self.printer.pause()?;
        for artifact_file in files::files_in(artifacts)
            .filter(|artifact_file| self.options.save.is_some() || artifact_file.is_file())
        {
            if let (None, Some(fallback)) = (&self.folder, self.fallback) {
                self.folder = Some(Folder::create(fallback)?);
            }
            if self.folder.is_some() || !self.options.json {
                output::note(save_or_name(self.folder.as_mut(), &artifact_file)?);
            }
        }
        Ok(())
    }

    /// Whether to print chunks as they arrive. Only a terminal gets them, because an agent may replace what it
    /// wrote and a pipe cannot take that back.
    fn is_live(&self) -> bool {
        output::is_terminal() && !self.options.json
    }

    fn on_chunk(&mut self, chunk: &Artifact, append: bool) -> Result {
        let is_first = self.written.get_or_insert_default().insert(chunk.artifact_id.clone());
        if self.is_live() {
            if !append {
                self.printer.end_line()?;
            }
            self.printer.print(chunk)
        } else if is_first {
            self.progress(format!("receiving {}", artifact_name(chunk)))
        } else {
            Ok(())
        }
    }

    fn progress(&mut self, line: String) -> Result {
        if !self.options.quiet && !line.is_empty() && line != self.last_progress {
            self.printer.pause()?;
            output::note(&line);
            self.last_progress = line;
        }
        Ok(())
    }
}

/// Ends the answer's line, so that an error does not start in the middle of it.
impl Drop for TurnReport<'_> {
    fn drop(&mut self) {
        _ = self.printer.pause();
    }
}

/// Saves the file if there is a folder, and returns the line that reports it.
pub(super) fn save_or_name(folder: Option<&mut Folder>, artifact_file: &ArtifactFile) -> Result<String> {
    Ok(match folder {
        Some(folder) => {
            format!("saved {} ({} bytes)", folder.save(artifact_file)?.display(), artifact_file.size())
        }
        None => {
            format!("file {} ({} bytes): --save FOLDER keeps it", artifact_file.name(), artifact_file.size())
        }
    })
}

pub(super) fn artifact_name(artifact: &Artifact) -> &str {
    if artifact.name.is_empty() { &artifact.artifact_id } else { &artifact.name }
}

pub(super) fn describe(status: &TaskStatus) -> String {
    match (state_name(status.state()), text_of(status.message.as_ref())) {
        (state, text) if text.is_empty() => state,
        (state, text) => format!("{state}: {text}"),
    }
}
