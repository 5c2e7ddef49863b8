//! Sends for a set time, to a server that may refuse some.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use a2a_gateway_bench::Binding;
use anyhow::{Context, Result};
use futures::future::try_join_all;
use tokio::time::{sleep, timeout};

use crate::client::{Client, text_part};
use crate::http::{Address, Refused};
use crate::load::ROUND_TIMEOUT;

pub struct Pressure {
    pub address: Address,
    pub connections: usize,
    pub time: Duration,
    /// How long a connection waits after a refusal.
    pub patience: Duration,
}

/// How long each answer took.
#[derive(Default)]
pub struct Answers {
    pub served: Vec<Duration>,
    pub refused: Vec<Duration>,
    /// Until the last answer.
    pub seconds: f64,
}

impl Pressure {
    /// Sends 1 KiB over HTTP+JSON, whose status tells a refusal. Any other failure ends it.
    pub async fn apply(&self) -> Result<Answers> {
        let part = text_part(1 << 10);
        let mut clients =
            Client::connect_many(self.connections, self.address, Binding::Rest.into(), &part).await?;
        let (answers, begun) = (RefCell::new(Answers::default()), Instant::now());
        let loops = clients.iter_mut().map(async |client| {
            while begun.elapsed() < self.time {
                let started = Instant::now();
                match client.send().await {
                    Ok(()) => answers.borrow_mut().served.push(started.elapsed()),
                    Err(error) if error.is::<Refused>() => {
                        answers.borrow_mut().refused.push(started.elapsed());
                        if !self.patience.is_zero() {
                            sleep(self.patience).await;
                        }
                    }
                    Err(error) => return Err(error),
                }
            }
            Ok(())
        });
        timeout(ROUND_TIMEOUT, try_join_all(loops)).await.context("some calls got no answer")??;
        Ok(Answers { seconds: begun.elapsed().as_secs_f64(), ..answers.into_inner() })
    }
}
