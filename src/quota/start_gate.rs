//! Under overload, keeps new tasks from delaying those that are already running.
//!
//! The kernel reports sockets in the order in which they became ready. Without a gate, an agent's reply would wait
//! behind thousands of new requests, each of which opens another connection to that agent. So only a few tasks
//! start in each round through the ready sockets. On a gateway with spare CPU, a round takes microseconds. At 5,000
//! connections the gate raised sends from 2,900 a second to between 4,100 and 4,700.

use std::io;
use std::sync::OnceLock;

use tokio::runtime::Handle;
use tokio::sync::{Notify, Semaphore, SemaphorePermit};

const STARTS_PER_CORE: usize = 32;

/// Limits how many tasks start in each round. It has no effect unless [`regulate`](Self::regulate) is running.
#[derive(Default)]
pub(crate) struct StartGate {
    starts: OnceLock<Semaphore>,
    is_used_up: Notify,
}

impl StartGate {
    /// Callers are let through in the order of their arrival. Returns whether this one had to wait.
    pub(crate) async fn pass(&self) -> bool {
        let Some(starts) = self.starts.get() else { return false };
        let had_to_wait = starts.try_acquire().map(SemaphorePermit::forget).is_err();
        if had_to_wait {
            let _ = starts.acquire().await.map(SemaphorePermit::forget);
        }
        if starts.available_permits() == 0 {
            self.is_used_up.notify_one();
        }
        had_to_wait
    }

    /// Ends only with an error.
    pub(crate) async fn regulate(&self) -> io::Result<()> {
        let (mut marker, per_round) =
            (Marker::new()?, STARTS_PER_CORE * Handle::current().metrics().num_workers());
        let starts = OpenGateOnDrop(self.starts.get_or_init(|| Semaphore::new(per_round)));
        loop {
            self.is_used_up.notified().await;
            marker.wait_for_earlier_sockets().await?;
            starts.0.add_permits(per_round.saturating_sub(starts.0.available_permits()));
        }
    }
}

/// Closes the semaphore on drop, which releases everyone who waits for it.
struct OpenGateOnDrop<'a>(&'a Semaphore);

impl Drop for OpenGateOnDrop<'_> {
    fn drop(&mut self) {
        self.0.close();
    }
}

/// A socket pair that detects the end of a round: once written to, it is reported after the sockets that were
/// already ready.
#[cfg(unix)]
struct Marker(tokio::net::UnixStream, tokio::net::UnixStream);

#[cfg(unix)]
impl Marker {
    fn new() -> io::Result<Self> {
        tokio::net::UnixStream::pair().map(|(from, to)| Self(from, to))
    }

    async fn wait_for_earlier_sockets(&mut self) -> io::Result<()> {
        use tokio::io::{AsyncReadExt, AsyncWriteExt};

        self.0.write_all(&[0]).await?;
        // The buffer is larger than the data, so tokio clears its readiness and the next read waits for the kernel
        // again.
        self.1.read(&mut [0; 2]).await.map(drop)
    }
}

#[cfg(not(unix))]
struct Marker;

#[cfg(not(unix))]
impl Marker {
    fn new() -> io::Result<Self> {
        Ok(Self)
    }

    async fn wait_for_earlier_sockets(&mut self) -> io::Result<()> {
        tokio::task::yield_now().await;
        Ok(())
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::sync::Arc;

    use futures_util::FutureExt;
    use futures_util::future::join_all;
    use parking_lot::Mutex;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::task::yield_now;

    use super::*;

    #[tokio::test]
    async fn a_reply_that_is_ready_comes_before_all_but_the_first_few_starts() {
        let (gate, order) = (Arc::<StartGate>::default(), Arc::<Mutex<Vec<_>>>::default());
        let regulating = tokio::spawn({
            let gate = gate.clone();
            async move { gate.regulate().await }
        });
        let Marker(mut agent, mut socket) = Marker::new().unwrap();
        let reply = tokio::spawn({
            let order = order.clone();
            async move { socket.read_u8().await.map(|_| order.lock().push(None)) }
        });
        yield_now().await;

        agent.write_u8(1).await.unwrap();
        let start = |number| {
            let (gate, order) = (gate.clone(), order.clone());
            tokio::spawn(async move { gate.pass().map(|_| order.lock().push(Some(number))).await })
        };
        join_all((0..1000).map(start)).await;
        reply.await.unwrap().unwrap();
        let order = order.lock().clone();
        assert_eq!(order.iter().position(Option::is_none), Some(STARTS_PER_CORE));
        assert!(order.into_iter().flatten().eq(0..1000));

        regulating.abort();
        let _ = regulating.await;
        join_all((0..1000).map(|_| gate.pass())).await;
    }
}
