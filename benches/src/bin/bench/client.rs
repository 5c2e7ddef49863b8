//! Clients that repeat one blocking send, each time with a new id, and check every echo.

use std::fmt;

use a2a_gateway_bench::{Binding, grpc_path};
use a2a_pb::protojson::part::Content;
use a2a_pb::protojson::send_message_response::Payload;
use a2a_pb::protojson::{Message, Part, Role, SendMessageRequest, SendMessageResponse, TaskState};
use anyhow::{Result, bail, ensure};
use tonic::client::Grpc;
use tonic::metadata::MetadataValue;
use tonic::transport::{Channel, Endpoint};
use tonic_prost::ProstCodec;
use uuid::Uuid;

use crate::dialect::{Dialect, Template};
use crate::http::Connection;

const NOT_ECHOED: &str = "the artifact differs from what was sent";

/// What a client speaks.
#[derive(Clone, Copy, PartialEq)]
pub enum Wire {
    Json(Dialect),
    Grpc,
}

impl From<Binding> for Wire {
    fn from(binding: Binding) -> Self {
        match binding {
            Binding::Jsonrpc => Self::Json(Dialect::Jsonrpc),
            Binding::Rest => Self::Json(Dialect::Rest),
            Binding::Grpc => Self::Grpc,
        }
    }
}

impl fmt::Display for Wire {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Json(dialect) => dialect.fmt(f),
            Self::Grpc => f.write_str("gRPC"),
        }
    }
}

/// A part of seeded random letters and spaces.
pub fn text_part(bytes: usize) -> Part {
    let mut random = fastrand::Rng::with_seed(1);
    let text = (0..bytes).map(|_| if random.u8(..6) == 0 { ' ' } else { random.lowercase() }).collect();
    Part { content: Some(Content::Text(text)), ..Part::default() }
}

/// A part of seeded random bytes.
pub fn raw_part(bytes: usize) -> Part {
    let mut raw = vec![0; bytes];
    fastrand::Rng::with_seed(1).fill(&mut raw);
    Part { content: Some(Content::Raw(raw)), ..Part::default() }
}

/// One connection.
pub enum Client {
    Json(JsonClient),
    Grpc(Box<GrpcClient>),
}

impl Client {
    pub async fn connect(port: u16, wire: Wire, part: &Part) -> Result<Self> {
        Ok(match wire {
            Wire::Json(dialect) => Self::Json(JsonClient::connect(port, dialect, part).await?),
            Wire::Grpc => Self::Grpc(Box::new(GrpcClient::connect(port, part).await?)),
        })
    }

    pub async fn send(&mut self) -> Result<()> {
        match self {
            Self::Json(client) => client.send().await,
            Self::Grpc(client) => client.send().await,
        }
    }
}

pub struct JsonClient {
    connection: Connection,
    dialect: Dialect,
    request: Template,
    text: String,
    raw: String,
}

impl JsonClient {
    async fn connect(port: u16, dialect: Dialect, part: &Part) -> Result<Self> {
        let mut connection = Connection::open(port).await?;
        connection.versioned = dialect == dialect.modern();
        let part = serde_json::to_value(part)?;
        let [text, raw] = ["text", "raw"].map(|field| part[field].as_str().unwrap_or_default().to_owned());
        Ok(Self { connection, dialect, request: dialect.request(part), text, raw })
    }

    async fn send(&mut self) -> Result<()> {
        let reply = self.connection.post(self.dialect.path(), self.request.with_new_id()).await?;
        let parts = self.dialect.answer(&reply)?.parts;
        ensure!(matches!(&parts[..], [part] if part.text == self.text && part.raw == self.raw), NOT_ECHOED);
        Ok(())
    }
}

pub struct GrpcClient {
    channel: Grpc<Channel>,
    part: Part,
}

impl GrpcClient {
    async fn connect(port: u16, part: &Part) -> Result<Self> {
        let channel = Endpoint::from_shared(format!("http://127.0.0.1:{port}"))?.connect().await?;
        Ok(Self { channel: Grpc::new(channel), part: part.clone() })
    }

    async fn send(&mut self) -> Result<()> {
        let message = Message {
            message_id: Uuid::new_v4().to_string(),
            role: Role::User.into(),
            parts: vec![self.part.clone()],
            ..Message::default()
        };
        let mut request =
            tonic::Request::new(SendMessageRequest { message: Some(message), ..Default::default() });
        request.metadata_mut().insert("a2a-version", MetadataValue::from_static("1.0"));
        self.channel.ready().await?;
        let reply = self.channel.unary(request, grpc_path("SendMessage").try_into()?, ProstCodec::default());
        let SendMessageResponse { payload: Some(Payload::Task(task)) } = reply.await?.into_inner() else {
            bail!("the reply is not a task");
        };
        let status = task.status.unwrap_or_default();
        ensure!(status.state() == TaskState::Completed, "the task did not complete: {status:?}");
        let sent = std::slice::from_ref(&self.part);
        ensure!(matches!(&task.artifacts[..], [artifact] if artifact.parts == sent), NOT_ECHOED);
        Ok(())
    }
}
