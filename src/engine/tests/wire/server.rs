//! Replicas of the model agent on the simulated network. They share its tasks, and restart and fail on demand.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{self, BoxStream, StreamExt};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Incoming;
use hyper_util::rt::{TokioExecutor, TokioIo};
use parking_lot::Mutex;
use serde_json::json;
use tokio::io::DuplexStream;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::answers::{BadAnswer, Proxy};
use super::encoding::{self, HttpResponse};
use crate::agents::{Agent, AgentError, Call, Reply};
use crate::engine::tests::agent::Model;
use crate::engine::tests::seeds::one_in;
use crate::net::simulated;
use crate::protocol::send_message_response::Payload;
use crate::protocol::*;

#[derive(Clone)]
pub(super) struct Deployment {
    model: Model,
    binding: Binding,
    proxy: Option<Proxy>,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// Each replica's process. A canceled one is down.
    processes: Vec<CancellationToken>,
    fault_rate: f32,
    /// The id of a message, for each time that the agent ran it and then denied that.
    false_denials: Vec<String>,
    /// When each replica first took a message from this run of the gateway.
    first_success: Vec<Option<Instant>>,
}

impl Deployment {
    pub fn start(model: Model, binding: Binding, proxy: Option<Proxy>, replicas: usize) -> Self {
        let processes = (0..replicas).map(|_| CancellationToken::new()).collect();
        let deployment =
            Self { model, binding, proxy, state: Arc::new(State { processes, ..State::default() }.into()) };
        let listener = deployment.clone();
        simulated::take_over(move |uri| listener.accept(usize::from(uri.port_u16().unwrap()) - 1));
        deployment
    }

    pub fn urls(&self) -> Vec<String> {
        (1..=self.state.lock().processes.len()).map(|port| format!("http://127.0.0.1:{port}")).collect()
    }

    pub fn note_gateway_start(&self) {
        let mut state = self.state.lock();
        state.first_success = vec![None; state.processes.len()];
    }

    pub fn set_fault_rate(&self, rate: f32) {
        self.state.lock().fault_rate = rate;
    }

    pub async fn restart_replica(&self, downtime: Duration) {
        let replica = fastrand::usize(..self.urls().len());
        self.process(replica).cancel();
        sleep(downtime).await;
        self.state.lock().processes[replica] = CancellationToken::new();
    }

    /// The id of a message for each time that the agent worked on it, in order.
    pub fn runs(&self) -> Vec<String> {
        self.model.state.lock().arrivals.iter().map(|message| message.message_id.clone()).collect()
    }

    /// No gateway can see through these, so each allows one more run.
    pub fn false_denials(&self, id: &str) -> usize {
        self.state.lock().false_denials.iter().filter(|it| *it == id).count()
    }

    fn process(&self, replica: usize) -> CancellationToken {
        self.state.lock().processes[replica].clone()
    }

    fn is_faulty(&self) -> bool {
        fastrand::f32() < self.state.lock().fault_rate
    }

    fn accept(&self, replica: usize) -> io::Result<DuplexStream> {
        // A proxy's connections outlive the agent.
        let owner = if self.proxy.is_some() { CancellationToken::new() } else { self.process(replica) };
        if owner.is_cancelled() {
            return Err(io::ErrorKind::ConnectionRefused.into());
        }
        let ((theirs, ours), deployment) = (tokio::io::duplex(1 << 16), self.clone());
        let service = hyper::service::service_fn(move |request| {
            let deployment = deployment.clone();
            async move { Ok::<_, io::Error>(deployment.forward(replica, request).await?.map(StreamBody::new)) }
        });
        tokio::spawn(owner.run_until_cancelled_owned(async move {
            let server = hyper_util::server::conn::auto::Builder::new(TokioExecutor::new());
            server.serve_connection(TokioIo::new(ours), service).await.ok()
        }));
        Ok(theirs)
    }

    /// What the proxy does, or else the operating system.
    async fn forward(&self, replica: usize, request: http::Request<Incoming>) -> HttpResponse {
        let process = self.process(replica);
        let of_proxy = |answer: fn(Proxy) -> BadAnswer| {
            encoding::bad(self.binding, self.proxy.map_or(BadAnswer::Disconnect, answer))
        };
        if process.is_cancelled() {
            return of_proxy(Proxy::without_agent);
        }
        let Some(Ok(response)) = process.run_until_cancelled(self.serve(replica, request)).await else {
            return of_proxy(Proxy::after_a_break);
        };
        let is_cut = process.clone();
        let cut =
            stream::once(
                async move { is_cut.is_cancelled().then(|| Err(io::Error::other("the agent stopped"))) },
            );
        Ok(response.map(|body| {
            body.take_until(process.cancelled_owned()).chain(cut.filter_map(async |it| it)).boxed()
        }))
    }

    async fn serve(&self, replica: usize, request: http::Request<Incoming>) -> HttpResponse {
        let (binding, (head, body)) = (self.binding, request.into_parts());
        let body = body.collect().await.map_err(io::Error::other)?.to_bytes();
        sleep(Duration::from_millis(fastrand::u64(0..10))).await;
        if head.uri.path().ends_with("agent-card.json") {
            let url = if binding == Binding::Grpc { "0.0.0.0" } else { "http://0.0.0.0/" };
            let interface =
                json!({"url": url, "protocolBinding": binding.card_name(), "protocolVersion": "1.0"});
            let capabilities = json!({"streaming": !self.model.habits.cannot_stream});
            let card =
                json!({"name": "model", "supportedInterfaces": [interface], "capabilities": capabilities});
            return Ok(encoding::whole(200, card.to_string()));
        }
        let Some(request) = encoding::decode(binding, head.uri.path(), &body) else {
            return encoding::bad(binding, BadAnswer::status(404, ""));
        };
        let (is_streaming, call) = (request.operation().is_streaming(), Call::default());
        let response = match request {
            Request::SendMessage(send) | Request::SendStreamingMessage(send) if send.message.is_some() => {
                self.take_message(replica, send, is_streaming).await
            }
            _ if self.is_faulty() => Err(BadAnswer::any_temporary()),
            Request::GetTask(get) => self
                .model
                .get_task(get.id, call)
                .await
                .map(|it| encoding::one(binding, &it))
                .map_err(as_answer),
            Request::CancelTask(cancel) => self
                .model
                .cancel(cancel.id, None, call)
                .await
                .map(|it| encoding::one(binding, &it))
                .map_err(as_answer),
            Request::SubscribeToTask(task) => self
                .model
                .subscribe(task.id, call)
                .await
                .map(|it| encoding::many(binding, self.items(it)))
                .map_err(as_answer),
            _ => Err(BadAnswer::A2a(Error::invalid("message", "is required"))),
        };
        response.unwrap_or_else(|answer| encoding::bad(binding, answer))
    }

    async fn take_message(
        &self,
        replica: usize,
        send: SendMessageRequest,
        is_streaming: bool,
    ) -> Result<HttpResponse, BadAnswer> {
        let Message { message_id, task_id, .. } = send.message.clone().unwrap();
        // The gateway takes "unsupported" at its word on a route that it has not seen work, and if the task has ended.
        let is_proven = self.state.lock().first_success[replica].is_some_and(|at| at.elapsed().as_secs() > 1);
        let method_may_be_missing = !(is_streaming || is_proven) || !task_id.is_empty();
        let fault = self.is_faulty().then(|| BadAnswer::any(self.binding));
        if let Some(before_the_work) = fault.clone().filter(|_| one_in(2)) {
            return Err(before_the_work);
        }
        let reply = self.model.send(send, Call::default()).await.map_err(as_answer)?;
        sleep(Duration::from_millis(fastrand::u64(0..30))).await;
        if let Some(after_the_work) = fault {
            let denies_work = after_the_work.denies_work(self.binding, method_may_be_missing);
            tracing::debug!(
                message_id,
                ?after_the_work,
                denies_work,
                "the agent ran a message, and answers badly"
            );
            self.state.lock().false_denials.extend(denies_work.then_some(message_id));
            return Err(after_the_work);
        }
        self.state.lock().first_success[replica].get_or_insert_with(Instant::now);
        let mut items = self.items(reply);
        if is_streaming {
            return Ok(encoding::many(self.binding, items));
        }
        let payload = match items.next().await.unwrap()? {
            Update::Task(task) => Payload::Task(task),
            Update::Message(message) => Payload::Message(message),
            other => unreachable!("a reply began with {other:?}"),
        };
        Ok(encoding::one(self.binding, &SendMessageResponse { payload: Some(payload) }))
    }

    /// Any answer at all may take the place of an event after the first.
    fn items(&self, reply: Reply) -> BoxStream<'static, Result<Update, BadAnswer>> {
        let deployment = self.clone();
        let item = move |(index, update): (usize, Result<Update, AgentError>)| match index > 0
            && deployment.is_faulty()
        {
            true => Err(BadAnswer::any(deployment.binding)),
            false => update.map_err(as_answer),
        };
        reply.updates.enumerate().map(item).boxed()
    }
}

fn as_answer(error: AgentError) -> BadAnswer {
    BadAnswer::A2a(error.into_error())
}
