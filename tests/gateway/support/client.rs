//! An A2A 1.0 client that speaks any binding, with params and results as JSON.

use futures_util::stream::{self, BoxStream, StreamExt};
use http::{HeaderMap, HeaderName, Method};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use tonic_types::StatusExt;

use super::http::{self as plain, Request, Response};
use super::{Binding, eventually, grpc, patiently, state, with};

#[derive(Clone, Debug)]
pub struct Client {
    pub binding: Binding,
    url: String,
    agent: String,
    headers: HeaderMap,
}

/// An A2A error, whichever binding brought it.
#[derive(Debug, PartialEq)]
pub struct Fault {
    pub reason: String,
    pub message: String,
}

/// A response's results: one, or a stream's. Each has its SSE id, where there is one.
pub struct Events {
    pub headers: HeaderMap,
    pub last_id: Option<u64>,
    results: BoxStream<'static, (Option<u64>, Result<Value, Fault>)>,
}

impl Client {
    pub fn new(url: &str, binding: Binding) -> Self {
        let client = Self { binding, url: url.to_owned(), agent: String::new(), headers: HeaderMap::new() };
        client.with_header("a2a-version", "1.0")
    }

    pub fn of_agent(&self, name: &str) -> Self {
        Self { agent: name.to_owned(), ..self.clone() }
    }

    pub fn with_header(&self, name: &'static str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.insert(HeaderName::from_static(name), value.parse().unwrap());
        client
    }

    /// Sends a message that must be answered with a task.
    pub async fn send(&self, params: Value) -> Value {
        self.call("SendMessage", params).await["task"].take()
    }

    pub async fn get(&self, task: &Value) -> Value {
        self.call("GetTask", json!({"id": task["id"]})).await
    }

    /// Polls until the task is in that state.
    pub async fn until(&self, task: &Value, wanted: &str) -> Value {
        eventually(async || Some(self.get(task).await).filter(|task| state(task) == wanted)).await
    }

    /// The first result of a call that must succeed.
    pub async fn call(&self, method: &str, params: Value) -> Value {
        self.open(method, params).await.next().await
    }

    /// The error of a call that must fail.
    pub async fn fault(&self, method: &str, params: Value) -> Fault {
        self.open(method, params).await.fault().await
    }

    pub async fn open(&self, method: &str, params: Value) -> Events {
        // Shown when a test fails, to tell which binding it was.
        println!("{method} over {:?} to {:?}", self.binding, self.agent);
        let base = format!("{}/{}", self.url, self.agent);
        match self.binding {
            Binding::Grpc => self.open_grpc(method, params).await,
            Binding::Rest => self.open_http(rest_request(base.trim_end_matches('/'), method, params)).await,
            Binding::JsonRpc => {
                let call = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
                self.open_http(plain::post(&base, call)).await
            }
        }
    }

    async fn open_grpc(&self, method: &str, params: Value) -> Events {
        let params = if self.agent.is_empty() { params } else { with(params, "tenant", &*self.agent) };
        let opened = patiently(grpc::call_a2a(&self.url, method, self.headers.clone(), params)).await;
        let (headers, results) = opened.unwrap_or_else(|status| {
            (status.metadata().clone().into_headers(), stream::iter([Err(status)]).boxed())
        });
        let results = results.map(|result| (None, result.map_err(|status| Fault::from(&status)))).boxed();
        Events { headers, last_id: None, results }
    }

    async fn open_http(&self, mut request: Request) -> Events {
        for (name, value) in &self.headers {
            request = request.header(name.as_str(), value.to_str().unwrap());
        }
        let response = request.header("content-type", "application/json").open().await;
        let (headers, binding) = (response.headers().clone(), self.binding);
        let result = move |mut body: Value| match body.get("error") {
            Some(error) => Err(Fault::from_json(error)),
            None if binding == Binding::JsonRpc => Ok(body["result"].take()),
            None => Ok(body),
        };
        let results = if headers["content-type"] == "text/event-stream" {
            let read = move |event: plain::Event| {
                let result = result(event.data);
                assert_eq!((event.name == "error", event.id.is_none()), (result.is_err(), result.is_err()));
                (event.id, result)
            };
            plain::events(response.into_body()).map(read).boxed()
        } else {
            stream::iter([(None, result(Response::read(response).await.json()))]).boxed()
        };
        Events { headers, last_id: None, results }
    }
}

/// The routes are spelled out again here, so that a slip in the gateway's table shows.
fn rest_request(base: &str, method: &str, mut params: Value) -> Request {
    let (verb, template) = match method {
        "SendMessage" => (Method::POST, "/message:send"),
        "SendStreamingMessage" => (Method::POST, "/message:stream"),
        "GetTask" => (Method::GET, "/tasks/{id}"),
        "ListTasks" => (Method::GET, "/tasks"),
        "CancelTask" => (Method::POST, "/tasks/{id}:cancel"),
        "SubscribeToTask" => (Method::POST, "/tasks/{id}:subscribe"),
        "CreateTaskPushNotificationConfig" => (Method::POST, "/tasks/{taskId}/pushNotificationConfigs"),
        "GetTaskPushNotificationConfig" => (Method::GET, "/tasks/{taskId}/pushNotificationConfigs/{id}"),
        "ListTaskPushNotificationConfigs" => (Method::GET, "/tasks/{taskId}/pushNotificationConfigs"),
        "DeleteTaskPushNotificationConfig" => {
            (Method::DELETE, "/tasks/{taskId}/pushNotificationConfigs/{id}")
        }
        "GetExtendedAgentCard" => (Method::GET, "/extendedAgentCard"),
        _ => panic!("no method {method}"),
    };
    let encode = |value: &Value| {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        utf8_percent_encode(&text, NON_ALPHANUMERIC).to_string()
    };
    let (mut url, fields) = (format!("{base}{template}"), params.as_object_mut().unwrap());
    for (field, placeholder) in [("id", "{id}"), ("taskId", "{taskId}")] {
        if url.contains(placeholder) {
            url = url.replace(placeholder, &encode(&fields.remove(field).unwrap()));
        }
    }
    if verb == Method::POST {
        return plain::post(&url, params);
    }
    let query: Vec<_> = fields.iter().map(|(name, value)| format!("{name}={}", encode(value))).collect();
    plain::request(verb, &format!("{url}?{}", query.join("&")))
}

impl Events {
    async fn try_next(&mut self) -> Option<Result<Value, Fault>> {
        let (id, result) = patiently(self.results.next()).await?;
        self.last_id = id.or(self.last_id);
        Some(result)
    }

    pub async fn next(&mut self) -> Value {
        self.try_next().await.expect("the stream ended").unwrap()
    }

    /// Every result up to a clean end.
    pub async fn rest(mut self) -> Vec<Value> {
        let mut results = Vec::new();
        while let Some(result) = self.try_next().await {
            results.push(result.unwrap());
        }
        results
    }

    /// Skips to the error that must end the results.
    pub async fn fault(mut self) -> Fault {
        loop {
            if let Err(fault) = self.try_next().await.expect("there was no error") {
                return fault;
            }
        }
    }
}

impl Fault {
    pub fn from_json(error: &Value) -> Self {
        let details = error.get("details").unwrap_or(&error["data"]);
        let text =
            |value: &Value| value.as_str().unwrap_or_else(|| panic!("not an A2A error: {error}")).to_owned();
        Self { reason: text(&details[0]["reason"]), message: text(&error["message"]) }
    }

    /// Checks the reason, and that the message names the cause.
    #[track_caller]
    pub fn is(&self, reason: &str, words: &str) {
        assert!(
            self.reason == reason && self.message.contains(words),
            "expected {reason} and {words:?}: {self:?}"
        );
    }
}

impl From<&tonic::Status> for Fault {
    fn from(status: &tonic::Status) -> Self {
        let info = status.get_details_error_info().unwrap_or_else(|| panic!("not an A2A error: {status:?}"));
        Self { reason: info.reason, message: status.message().to_owned() }
    }
}
