//! Spans, which the OpenTelemetry SDK samples, batches and exports over OTLP.
//!
//! Unless the `OTEL_*` variables ask for spans there is no [`Tracer`], and so no queue and no thread. The headers are
//! read and written by [`TraceParent`], which delegation and the logs need without a tracer too.

mod client;
mod settings;

use std::fmt::Display;
use std::sync::Arc;
use std::time::SystemTime;

use http::HeaderMap;
use opentelemetry::trace::{
    Span as _, SpanBuilder, SpanContext, Status, TraceContextExt, TraceFlags, TraceState, Tracer as _,
    TracerProvider,
};
use opentelemetry::{Context, InstrumentationScope, KeyValue};
use opentelemetry_otlp::{Protocol, RetryPolicy, SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::trace::{
    BatchConfigBuilder, BatchSpanProcessor, SdkTracer, SdkTracerProvider, SpanData, SpanLimits, SpanProcessor,
};

pub(super) use opentelemetry::trace::SpanKind;

use crate::net::Proxy;
use crate::protocol::trace_context::{TRACE_STATE, TraceId, TraceParent};
use crate::task::Owner;
use client::CollectorClient;
use settings::Settings;

/// Spans in one request.
const BATCH_SIZE: usize = 512;

/// Spans that may wait for a collector that is slow or away. Later ones are dropped.
const QUEUE_SIZE: usize = 16 * BATCH_SIZE;

pub(super) struct Tracer {
    /// Makes ids and samples. It has no processor, because the SDK would export every span that it starts, and a
    /// [`Span`] can be discarded.
    sdk: SdkTracer,
    /// Takes the spans that have ended, and exports them from a thread of its own.
    processor: BatchSpanProcessor,
}

impl Tracer {
    /// `None` unless the environment asks for spans. The error names a variable with a mistake.
    pub(super) fn from_env(proxy: Proxy) -> Result<Option<Self>, String> {
        let Some(settings) = Settings::read(&|name| std::env::var(name).ok())? else { return Ok(None) };
        let mut exporter = SpanExporter::builder()
            .with_http()
            .with_protocol(Protocol::HttpBinary)
            .with_http_client(CollectorClient::new(&settings, proxy))
            .with_retry_policy(RetryPolicy::disabled());
        if let Some(url) = settings.grpc_url {
            exporter = exporter.with_endpoint(url);
        }
        // The library's error quotes the URL, which may hold a secret.
        let exporter = exporter.build().or(Err("the collector's URL cannot be used"))?;
        let batches = BatchConfigBuilder::default()
            .with_max_queue_size(QUEUE_SIZE)
            .with_max_export_batch_size(BATCH_SIZE);
        let mut processor = BatchSpanProcessor::new(exporter, batches.build());
        processor.set_resource(&settings::resource());

        let scope =
            InstrumentationScope::builder(env!("CARGO_PKG_NAME")).with_version(env!("CARGO_PKG_VERSION"));
        let provider = SdkTracerProvider::builder().with_span_limits(SpanLimits::default()).build();
        Ok(Some(Self { sdk: provider.tracer_with_scope(scope.build()), processor }))
    }

    /// Starts a child of the span that `headers` name, or a new trace, and puts it in their place.
    /// `None` if the trace is not sampled, which `headers` then tell those who come after.
    pub(super) fn start(
        self: &Arc<Self>,
        name: impl Into<String>,
        kind: SpanKind,
        headers: &mut HeaderMap,
    ) -> Option<Box<Span>> {
        let parent = TraceParent::read(headers);
        let context = parent.map_or_else(Context::new, context_of);
        let started =
            self.sdk.build_with_context(SpanBuilder::from_name(name.into()).with_kind(kind), &context);
        let own = header_of(started.span_context());
        // A span that is never exported must not stand between two that are.
        if own.is_sampled || parent.is_none() {
            own.write(headers);
        }
        if parent.is_none() {
            headers.remove(TRACE_STATE);
        }
        let data = started.exported_data()?;
        Some(Box::new(Span { tracer: self.clone(), data: Some(data) }))
    }

    /// Exports the spans that still wait.
    pub(super) async fn flush(self: Arc<Self>) {
        // The client has logged any failure.
        _ = tokio::task::spawn_blocking(move || self.processor.force_flush()).await;
    }
}

fn context_of(parent: TraceParent) -> Context {
    let flags = TraceFlags::default().with_sampled(parent.is_sampled);
    let span = SpanContext::new(parent.trace.0.into(), parent.span.into(), flags, true, TraceState::NONE);
    Context::new().with_remote_span_context(span)
}

fn header_of(span: &SpanContext) -> TraceParent {
    TraceParent {
        trace: TraceId(u128::from_be_bytes(span.trace_id().to_bytes())),
        span: u64::from_be_bytes(span.span_id().to_bytes()),
        is_sampled: span.is_sampled(),
    }
}

/// A sampled span. It ends when it is dropped.
pub(super) struct Span {
    tracer: Arc<Tracer>,
    /// `None` once it is discarded.
    data: Option<SpanData>,
}

impl Span {
    /// An empty value is left out.
    pub(super) fn set(&mut self, key: &'static str, value: impl Display) {
        let value = value.to_string();
        if let Some(data) = self.data.as_mut().filter(|_| !value.is_empty()) {
            data.attributes.push(KeyValue::new(key, value));
        }
    }

    pub(super) fn set_owner(&mut self, owner: &Owner) {
        self.set("gen_ai.agent.name", &owner.agent);
        self.set("a2a.caller", &owner.caller);
    }

    /// Keeps the span from being exported, because what it was started for did not happen.
    pub(super) fn discard(&mut self) {
        self.data = None;
    }

    pub(super) fn fail(&mut self, cause: &str) {
        self.set("error.type", cause);
        if let Some(data) = &mut self.data {
            data.status = Status::error(cause.to_owned());
        }
    }
}

impl Drop for Span {
    fn drop(&mut self) {
        if let Some(data) = self.data.take() {
            self.tracer.processor.on_end(SpanData { end_time: SystemTime::now(), ..data });
        }
    }
}
