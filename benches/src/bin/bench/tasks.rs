//! Puts tasks into a gateway through its HTTP+JSON API, remembers them, and checks reads against them.

use std::cell::RefCell;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use serde::Deserialize;
use serde_json::json;

use crate::dialect::{Dialect, Template, send_params};
use crate::http::{Address, Connection};
use crate::load::{ROUND_TIMEOUT, drive, many};
use crate::reply::{COMPLETED, Sent, Task, WORKING, parse};

const CONNECTIONS: usize = 64;
const FILL_TIMEOUT: Duration = Duration::from_secs(3600);
const TEXT: &str = "A small task, one of very many that a busy gateway has finished.";
pub const PAGE: usize = 50;

/// The context of the oldest page of tasks, the last that a scan would reach. The others have one each.
const CONTEXT: &str = "oldest";

#[derive(Clone, Copy, Debug)]
pub enum Read {
    /// A finished task, picked at random.
    Get,
    List,
    ListCompleted,
    ListWorking,
    ListContext,
}

/// The ids of the tasks in the store.
#[derive(Default)]
pub struct Tasks {
    finished: Vec<String>,
    open: Vec<String>,
}

impl Tasks {
    pub fn finished(&self) -> usize {
        self.finished.len()
    }

    /// The id of a finished task, picked at random.
    pub fn any(&self) -> &str {
        &self.finished[fastrand::usize(..self.finished())]
    }

    /// Takes the id of a task that is open.
    pub fn take_open(&mut self) -> Option<String> {
        self.open.pop()
    }

    /// Adds `count` finished tasks.
    pub async fn finish(&mut self, address: Address, count: usize) -> Result<()> {
        let mut params = send_params(json!({"text": TEXT}));
        let alone = Template::new(&params);
        params["message"]["contextId"] = CONTEXT.into();
        let in_context = Template::new(&params);

        let oldest = PAGE.saturating_sub(self.finished()).min(count);
        self.finished.extend(create(address, &in_context, oldest, check_echo).await?);
        self.finished.extend(create(address, &alone, count - oldest, check_echo).await?);
        Ok(())
    }

    /// Adds `count` tasks that the agent keeps WORKING.
    pub async fn hold(&mut self, address: Address, count: usize) -> Result<()> {
        let mut params = send_params(json!({"text": "hold"}));
        params["configuration"] = json!({"returnImmediately": true});
        self.open.extend(create(address, &Template::new(&params), count, is_working).await?);
        self.await_working(address).await
    }

    /// Waits until every open task is WORKING, and fails if one has ended.
    pub async fn await_working(&self, address: Address) -> Result<()> {
        let wait = async |connection: &mut Connection, number: usize| {
            let path = format!("/tasks/{}", self.open[number]);
            while !is_working(&parse(&connection.get(&path).await?)?)? {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
            Ok(())
        };
        drive(&mut connect(address).await?, self.open.len(), ROUND_TIMEOUT, &wait).await.map(drop)
    }

    pub async fn read_once(&self, address: Address, read: Read) -> Result<()> {
        let once = async { self.read(&mut Connection::open(address).await?, read).await };
        tokio::time::timeout(ROUND_TIMEOUT, once).await?
    }

    pub async fn read(&self, connection: &mut Connection, read: Read) -> Result<()> {
        #[derive(Deserialize)]
        struct Page<'a> {
            #[serde(borrow, default)]
            tasks: Vec<Task<'a>>,
        }

        let (filter, matching, fits): (_, _, fn(&Task) -> bool) = match read {
            Read::Get => return self.get(connection).await,
            Read::List => (String::new(), self.finished() + self.open.len(), |_| true),
            Read::ListCompleted => {
                (format!("&status={COMPLETED}"), self.finished(), |task| task.status.state == COMPLETED)
            }
            Read::ListWorking => {
                (format!("&status={WORKING}"), self.open.len(), |task| task.status.state == WORKING)
            }
            Read::ListContext => {
                (format!("&contextId={CONTEXT}"), self.finished(), |task| task.context_id == CONTEXT)
            }
        };
        let path = format!("/tasks?pageSize={PAGE}{filter}");
        let reply = connection.get(&path).await?;
        let Page { tasks } = parse(&reply)?;
        let expected = matching.min(PAGE);
        ensure!(tasks.len() == expected, "{path} gave {} tasks, not {expected}", tasks.len());
        ensure!(tasks.iter().all(fits), "{path} gave a task that does not fit its filter");
        Ok(())
    }

    async fn get(&self, connection: &mut Connection) -> Result<()> {
        let id = self.any();
        let reply = connection.get(&format!("/tasks/{id}")).await?;
        let task: Task = parse(&reply)?;
        ensure!(task.id == id, "asked for task {id}, got {}", task.id);
        check_echo(&task)
    }
}

/// Sends `request` `count` times, and gives the ids of the new tasks.
async fn create<T>(
    address: Address,
    request: &Template,
    count: usize,
    check: fn(&Task) -> Result<T>,
) -> Result<Vec<String>> {
    let ids = RefCell::new(Vec::with_capacity(count));
    let send = async |connection: &mut Connection, _| {
        let reply = connection.post(Dialect::Rest.path(), request.with_new_id()).await?;
        let Sent { task } = parse(&reply)?;
        check(&task)?;
        ids.borrow_mut().push(task.id.to_owned());
        Ok(())
    };
    drive(&mut connect(address).await?, count, FILL_TIMEOUT, &send).await?;
    Ok(ids.into_inner())
}

async fn connect(address: Address) -> Result<Vec<Connection>> {
    many(CONNECTIONS, async || Connection::open(address).await).await
}

fn check_echo(task: &Task) -> Result<()> {
    ensure!(task.status.state == COMPLETED, "task {} is {}", task.id, task.status.state);
    let texts = task.artifacts.iter().flat_map(|artifact| &artifact.parts).map(|part| &part.text);
    ensure!(texts.eq([TEXT]), "the artifact of task {} differs from what was sent", task.id);
    Ok(())
}

/// Whether an open task has reached the agent.
fn is_working(task: &Task) -> Result<bool> {
    match task.status.state {
        WORKING => Ok(true),
        "TASK_STATE_SUBMITTED" => Ok(false),
        state => bail!("task {} should be open, but is {state}", task.id),
    }
}
