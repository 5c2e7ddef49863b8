//! The keys of an agent's table, in the settings file or in the registry.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use http::header::AUTHORIZATION;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, Deserializer, Visitor};

use super::document::{self, Document, Spanned, Text, value};
use super::values::{duration, nonzero_duration};
use super::{AgentConfig, ConfigError, OFFER, Source};
use crate::access::{self, AgentAccess, Allow, CallerName};
use crate::agents::{
    AwsSettings, AzureSettings, CallsAs, CredentialSettings, GoogleSettings, OAuthSettings, Policy,
    RemoteSettings, Schemas, ServedFiles,
};
use crate::bindings::forwardable;
use crate::protocol::{Binding, Dialect};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with a `url`")]
pub(super) struct AgentTable {
    /// The agent's base URL, below which its card is looked up, or the card's own URL. A list names replicas, each as a
    /// URL or as `{ url, weight }`.
    url: Spanned<Urls>,
    /// Where calls go: a URL, or `host:port`. Otherwise the host of `url`, with the card's path or gRPC port.
    endpoint: Option<String>,
    /// How the agent is called: `jsonrpc`, `rest` or `grpc`. Otherwise its card decides.
    #[schemars(with = "Option<String>", extend("examples" = ["jsonrpc", "rest", "grpc"]))]
    binding: Option<Binding>,
    /// Sent with every request to the agent, the card's included.
    #[serde(default)]
    headers: BTreeMap<String, String>,
    /// Gets a bearer token for the agent from an OAuth2 provider.
    oauth: Option<OAuthSettings>,
    /// Signs calls with AWS credentials.
    aws: Option<AwsSettings>,
    /// Sends a token of the gateway's Google identity.
    google: Option<GoogleSettings>,
    /// Sends a token of the gateway's managed or workload identity.
    azure: Option<AzureSettings>,
    /// A PEM file of the authorities to trust in place of the system's.
    ca: Option<String>,
    /// A PEM file with a client certificate and its chain.
    cert: Option<String>,
    /// A PEM file with that certificate's private key.
    key: Option<String>,
    /// Who may use it: callers' names, `prefix*` and `scope:NAME`. Otherwise every caller may.
    #[schemars(with = "Option<Vec<String>>")]
    allow: Option<Allow>,
    /// Like `allow`, for the user at the root of a delegation. A call that is not delegated has its caller as its user.
    #[schemars(with = "Option<Vec<String>>")]
    allow_users: Option<Allow>,
    /// The caller name under which this agent calls other agents through the gateway.
    #[schemars(with = "Option<String>")]
    calls_as: Option<CallerName>,
    /// Whether a message may be sent again when its outcome is unknown.
    #[serde(default)]
    idempotent: bool,
    /// Whether its messages are held back. A client that would wait gets `UNAVAILABLE`.
    #[serde(default)]
    paused: bool,
    /// The caller's own headers that are passed on.
    forward_headers: Option<Spanned<Vec<String>>>,
    /// JSON-RPC methods of the agent's extensions, which are passed on as they are.
    forward_methods: Option<Spanned<Vec<String>>>,
    /// A header to which the gateway gives one value for each context.
    session_header: Text,
    /// Whether text that is appended to an artifact chunk by chunk is one part in a task.
    #[schemars(extend("default" = Policy::default().join_chunks))]
    join_chunks: Option<bool>,
    /// The size past which a file reaches clients as a link, up to `128MiB`.
    inline_limit: Text,
    /// URLs below which the agent's files are fetched, stored, and served as links.
    serve_files: Option<Spanned<Vec<String>>>,
    /// How many turns it works on at once. Otherwise there is no limit.
    concurrency: Option<NonZeroUsize>,
    /// How many more turns may wait.
    #[schemars(extend("default" = Policy::default().queue))]
    queue: Option<usize>,
    /// How long one turn of a task may take.
    #[schemars(extend("default" = "24h"))]
    timeout: Text,
    /// How long after a turn a repeated message still joins it. With `0s`, only while it runs.
    #[schemars(extend("default" = "24h"))]
    retry_window: Text,
    /// Replaces the gateway's `retention` for this agent.
    retention: Text,
    /// The bindings that its card lists, in order. All three are served in any case.
    #[schemars(with = "Option<Vec<String>>", length(min = 1), extend("default" = ["jsonrpc", "rest", "grpc"]))]
    offer: Option<Spanned<Vec<Binding>>>,
    /// JSON Schema files by artifact name. A task fails if a data part breaks its schema.
    artifact_schemas: Option<Spanned<BTreeMap<String, String>>>,
}

/// One URL, or a list of replicas.
struct Urls(Vec<Replica>);

/// A URL, alone or in a table with its weight.
struct Replica {
    url: String,
    weight: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Weighted {
    url: String,
    weight: Option<u32>,
}

impl JsonSchema for Urls {
    fn schema_name() -> Cow<'static, str> {
        "Urls".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let replica = [generator.subschema_for::<String>(), generator.subschema_for::<Weighted>()];
        json_schema!({"type": ["string", "array"], "items": {"anyOf": replica}, "minItems": 1})
    }
}

impl<'de> Deserialize<'de> for Urls {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct OneOrMany;

        impl<'de> Visitor<'de> for OneOrMany {
            type Value = Vec<Replica>;

            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("a URL, or a list of the replicas' URLs")
            }

            fn visit_str<E>(self, url: &str) -> Result<Self::Value, E> {
                Ok(vec![Replica { url: url.to_owned(), weight: None }])
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(list))
            }
        }

        from.deserialize_any(OneOrMany).map(Self)
    }
}

/// Serde's untagged enums would not say what is wrong inside the table.
impl<'de> Deserialize<'de> for Replica {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct UrlOrTable;

        impl<'de> Visitor<'de> for UrlOrTable {
            type Value = Replica;

            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("a URL, or a table with a `url` and a `weight`")
            }

            fn visit_str<E>(self, url: &str) -> Result<Replica, E> {
                Ok(Replica { url: url.to_owned(), weight: None })
            }

            fn visit_map<A: de::MapAccess<'de>>(self, table: A) -> Result<Replica, A::Error> {
                let Weighted { url, weight } = Weighted::deserialize(MapAccessDeserializer::new(table))?;
                Ok(Replica { url, weight })
            }
        }

        from.deserialize_any(UrlOrTable)
    }
}

impl AgentTable {
    /// The first key that would lend the agent something of the gateway's own, with what that is.
    pub(super) fn key_with_gateways_powers(&self) -> Option<(&'static str, &'static str)> {
        const FILES: &str = "the gateway's files";
        const IDENTITY: &str = "the gateway's cloud identity";
        // Every key is named, so that nobody can add one without deciding this.
        #[rustfmt::skip]
        let Self {
            ca, cert, key, artifact_schemas, oauth, aws, google, azure, headers,
            url: _, endpoint: _, binding: _, allow: _, allow_users: _, calls_as: _, idempotent: _, paused: _,
            forward_headers: _, forward_methods: _, session_header: _, join_chunks: _, inline_limit: _, serve_files: _,
            concurrency: _, queue: _, timeout: _, retry_window: _, retention: _, offer: _,
        } = self;
        let in_oauth = |is_set: fn(&OAuthSettings) -> bool| oauth.as_ref().is_some_and(is_set);
        let keys = [
            ("ca", FILES, ca.is_some()),
            ("cert", FILES, cert.is_some()),
            ("key", FILES, key.is_some()),
            ("artifact_schemas", FILES, artifact_schemas.is_some()),
            ("oauth.ca", FILES, in_oauth(|it| it.ca.is_some())),
            ("oauth.client_assertion_file", FILES, in_oauth(|it| it.client_assertion_file.is_some())),
            // An ingress would send its calls, and its secrets, to any server behind it.
            (
                "headers.Host",
                "another host than its URL's",
                headers.keys().any(|name| name.eq_ignore_ascii_case("host")),
            ),
            ("aws", IDENTITY, aws.is_some()),
            ("google", IDENTITY, google.is_some()),
            ("azure", IDENTITY, azure.is_some()),
        ];
        keys.into_iter().find(|(.., is_set)| *is_set).map(|(key, power, _)| (key, power))
    }

    pub(super) fn read(self, document: &Document) -> Result<AgentConfig, ConfigError> {
        let Self { endpoint, binding, headers, .. } = self;
        let Urls(all) = self.url.get_ref();
        let weights = all.iter().filter_map(|replica| Some((replica.url.clone(), replica.weight?))).collect();
        let mut urls = all.iter().map(|replica| replica.url.clone());
        let no_url = || document.error(&self.url.span(), "url must name at least one replica".into());
        let (url, replicas) = (urls.next().ok_or_else(no_url)?, urls.collect());
        // Platforms replace a file with a token every few minutes, which is no reason to reload.
        let oauth = self.oauth.map(|oauth| OAuthSettings {
            ca: oauth.ca.map(|file| document.named(file)),
            client_assertion_file: oauth.client_assertion_file.map(|file| document.folder().join(file)),
            ..oauth
        });
        let exchanged_issuer = oauth.as_ref().and_then(|oauth| oauth.issuer.clone());
        let google = self.google.map(|google| GoogleSettings {
            credentials_file: google.credentials_file.map(|file| document.folder().join(file)),
            ..google
        });
        let tables = [
            oauth.map(CredentialSettings::OAuth),
            self.aws.map(CredentialSettings::Aws),
            google.map(CredentialSettings::Google),
            self.azure.map(CredentialSettings::Azure),
        ];
        let mut tables = tables.into_iter().flatten();
        let credentials = tables.next();
        if let Some((first, second)) = credentials.as_ref().zip(tables.next()) {
            let problem =
                format!("this agent has both `{}` and `{}`; keep one", first.table(), second.table());
            return Err(document.error(&self.url.span(), problem));
        }
        let [ca, cert, key] = [self.ca, self.cert, self.key].map(|file| Some(document.named(file?)));
        let defaults = Policy::default();
        let schemas = self.artifact_schemas.map(|files| {
            schemas(files.get_ref(), document).map_err(|problem| document.error(&files.span(), problem))
        });
        let offer = self
            .offer
            .map(|list| offer(list.get_ref()).map_err(|problem| document.error(&list.span(), problem)));
        let forward_headers = self.forward_headers.map(|names| {
            forwardable(names.get_ref()).map_err(|problem| document.error(&names.span(), problem))
        });
        let forward_methods = self.forward_methods.map(|names| {
            extension_methods(names.get_ref()).map_err(|problem| document.error(&names.span(), problem))
        });
        let serve_files = self.serve_files.map(|prefixes| {
            ServedFiles::new(prefixes.get_ref()).map_err(|problem| document.error(&prefixes.span(), problem))
        });
        let session_header =
            value(document.read(self.session_header, |name| Ok(forwardable(&[name.to_owned()])?.remove(0)))?);
        let mut forward_headers = forward_headers.transpose()?.unwrap_or_default();
        let forwards_authorization = forward_headers.contains(&AUTHORIZATION);
        let exchanges_tokens = credentials.as_ref().is_some_and(CredentialSettings::exchanges_tokens);
        if exchanges_tokens && !forwards_authorization {
            forward_headers.push(AUTHORIZATION);
        }
        Ok(AgentConfig {
            access: AgentAccess { allow: self.allow, allow_users: self.allow_users },
            source: Source::Remote(Box::new(RemoteSettings {
                url,
                replicas,
                weights,
                endpoint,
                binding,
                headers,
                session_header,
                credentials,
                forwards_authorization,
                ca,
                cert,
                key,
                ..RemoteSettings::default()
            })),
            policy: Policy {
                has_filters: false,
                timeout: value(document.read(self.timeout, nonzero_duration)?).unwrap_or(defaults.timeout),
                retry_window: value(document.read(self.retry_window, duration)?)
                    .unwrap_or(defaults.retry_window),
                retention: value(document.read(self.retention, nonzero_duration)?),
                schemas: schemas.transpose()?.unwrap_or(defaults.schemas),
                concurrency: self.concurrency,
                queue: self.queue.unwrap_or(defaults.queue),
                idempotent: self.idempotent,
                paused: self.paused,
                forward_headers,
                exchanges_tokens,
                exchanged_issuer,
                forward_methods: forward_methods.transpose()?.unwrap_or_default(),
                session_header: None,
                join_chunks: self.join_chunks.unwrap_or(defaults.join_chunks),
                inline_limit: value(document.read(self.inline_limit, |text| access::read_size(text, 128))?),
                serve_files: serve_files.transpose()?.unwrap_or_default(),
                message_size: defaults.message_size,
                calls_as: self.calls_as.map_or(CallsAs::Nobody, |name| CallsAs::Caller(name.0)),
            },
            offer: offer.transpose()?.unwrap_or_else(|| OFFER.to_vec()),
        })
    }
}

/// A2A's own methods would reach the agent without the checks that keep callers apart.
fn extension_methods(names: &[String]) -> Result<Vec<String>, String> {
    match names.iter().find(|name| Dialect::of_method(name, "1.0").is_ok()) {
        Some(name) => {
            Err(format!("forward_methods is for the methods of extensions, and {name:?} is one of A2A's"))
        }
        None => Ok(names.to_vec()),
    }
}

fn offer(bindings: &[Binding]) -> Result<Vec<Binding>, String> {
    let repeats = |(index, binding)| bindings[..index].contains(binding);
    if bindings.is_empty() || bindings.iter().enumerate().any(repeats) {
        return Err("offer must name at least one binding, and none twice".to_owned());
    }
    Ok(bindings.to_vec())
}

fn schemas(files: &BTreeMap<String, String>, document: &Document) -> Result<Schemas, String> {
    let read = |(artifact, file): (&String, &String)| {
        let path = document.named(file);
        let text =
            document::read_text(&path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        let schema = serde_json::from_str(&text)
            .map_err(|error| format!("{} is not JSON: {error}", path.display()))?;
        Ok((artifact.clone(), schema))
    };
    Schemas::compile(files.iter().map(read).collect::<Result<_, String>>()?)
}
