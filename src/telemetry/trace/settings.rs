//! What the standard `OTEL_*` variables say about traces.

use std::collections::BTreeMap;
use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue, Uri};
use percent_encoding::percent_decode_str;

use super::{TraceId, TraceParent};

const GRPC_METHOD: &str = "/opentelemetry.proto.collector.trace.v1.TraceService/Export";

/// Looks a variable up.
pub(in crate::telemetry) type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

pub(super) struct Settings {
    pub url: Uri,
    pub is_grpc: bool,
    pub headers: HeaderMap,
    pub timeout: Duration,
    /// How long a span may wait for others to share its request.
    pub delay: Duration,
    pub resource: BTreeMap<String, String>,
    pub sampler: Sampler,
}

/// A variable that is set. Errors name it, but never quote it: it may hold a secret.
struct Variable {
    name: String,
    value: String,
}

impl Settings {
    /// `None` unless an endpoint or the exporter is named.
    pub(super) fn read(environment: Environment) -> Result<Option<Self>, String> {
        let get = |name: &str| {
            let name = format!("OTEL_{name}");
            let value = environment(&name)?.trim().to_owned();
            (!value.is_empty()).then_some(Variable { name, value })
        };
        let otlp =
            |name| get(&format!("EXPORTER_OTLP_TRACES_{name}")).or(get(&format!("EXPORTER_OTLP_{name}")));
        let endpoint = otlp("ENDPOINT");
        let is_wanted =
            get("TRACES_EXPORTER").map_or(endpoint.is_some(), |exporters| exporters.lists("otlp"));
        if !is_wanted || get("SDK_DISABLED").is_some_and(|disabled| disabled.lists("true")) {
            return Ok(None);
        }
        let is_grpc = match otlp("PROTOCOL") {
            Some(protocol) if protocol.lists("grpc") => true,
            Some(other) if !other.lists("http/protobuf") => {
                return Err(other.must_be("grpc or http/protobuf"));
            }
            _ => false,
        };
        let mut resource = BTreeMap::from([
            ("service.name".to_owned(), env!("CARGO_PKG_NAME").to_owned()),
            ("service.version".to_owned(), env!("CARGO_PKG_VERSION").to_owned()),
        ]);
        resource.extend(get("RESOURCE_ATTRIBUTES").map_or(Ok(Vec::new()), |list| list.pairs())?);
        resource.extend(get("SERVICE_NAME").map(|name| ("service.name".to_owned(), name.value)));
        Ok(Some(Self {
            url: url(endpoint, is_grpc)?,
            is_grpc,
            headers: otlp("HEADERS").map_or(Ok(HeaderMap::new()), |list| list.headers())?,
            timeout: otlp("TIMEOUT").map_or(Ok(Duration::from_secs(10)), |it| it.duration())?,
            delay: get("BSP_SCHEDULE_DELAY").map_or(Ok(Duration::from_secs(5)), |it| it.duration())?,
            resource,
            sampler: Sampler::read(get("TRACES_SAMPLER"), get("TRACES_SAMPLER_ARG"))?,
        }))
    }
}

fn url(endpoint: Option<Variable>, is_grpc: bool) -> Result<Uri, String> {
    let endpoint = endpoint.unwrap_or_else(|| Variable {
        name: String::new(),
        value: format!("http://localhost:{}", if is_grpc { 4317 } else { 4318 }),
    });
    let base = endpoint.value.trim_end_matches('/');
    let url = match () {
        () if is_grpc => format!("{base}{GRPC_METHOD}"),
        // The variable for traces alone gives the whole URL.
        () if endpoint.name.contains("TRACES") => endpoint.value.clone(),
        () => format!("{base}/v1/traces"),
    };
    let url = url.parse().ok().filter(|url: &Uri| matches!(url.scheme_str(), Some("http" | "https")));
    url.ok_or_else(|| endpoint.must_be("a URL that starts with http:// or https://"))
}

impl Variable {
    fn must_be(&self, what: &str) -> String {
        format!("{} must be {what}", self.name)
    }

    fn lists(&self, word: &str) -> bool {
        self.value.split(',').any(|item| item.trim().eq_ignore_ascii_case(word))
    }

    fn duration(&self) -> Result<Duration, String> {
        let millis = self.value.parse::<std::num::NonZeroU32>();
        Ok(Duration::from_millis(millis.map_err(|_| self.must_be("milliseconds, above 0"))?.get().into()))
    }

    fn pairs(&self) -> Result<Vec<(String, String)>, String> {
        let decode = |text: &str| percent_decode_str(text.trim()).decode_utf8_lossy().into_owned();
        let pair = |item: &str| item.split_once('=').map(|(key, value)| (decode(key), decode(value)));
        let pairs: Option<_> =
            self.value.split(',').filter(|item| !item.trim().is_empty()).map(pair).collect();
        pairs.ok_or_else(|| self.must_be("a list such as key=value,key=value"))
    }

    fn headers(&self) -> Result<HeaderMap, String> {
        let header = |(name, value): (String, String)| {
            Some((HeaderName::try_from(name).ok()?, HeaderValue::try_from(value).ok()?))
        };
        let headers: Option<_> = self.pairs()?.into_iter().map(header).collect();
        headers.ok_or_else(|| self.must_be("a list of HTTP headers"))
    }
}

/// Decides which traces are recorded.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Sampler {
    follows_parent: bool,
    share: f64,
}

impl Sampler {
    fn read(name: Option<Variable>, argument: Option<Variable>) -> Result<Self, String> {
        let Some(name) = name else { return Ok(Self { follows_parent: true, share: 1.0 }) };
        let rule = name.value.to_ascii_lowercase();
        let own_rule = rule.strip_prefix("parentbased_");
        let share = match (own_rule.unwrap_or(&rule), argument) {
            ("always_on", _) | ("traceidratio", None) => 1.0,
            ("always_off", _) => 0.0,
            ("traceidratio", Some(share)) => (share.value.parse().ok())
                .filter(|share| (0.0..=1.0).contains(share))
                .ok_or_else(|| share.must_be("a number from 0 to 1"))?,
            _ => {
                return Err(
                    name.must_be("always_on, always_off or traceidratio, or one of them after parentbased_")
                );
            }
        };
        Ok(Self { follows_parent: own_rule.is_some(), share })
    }

    /// The trace's id decides, so that all of its spans fare alike.
    pub(super) fn takes(self, trace: TraceId, parent: Option<TraceParent>) -> bool {
        match parent {
            Some(parent) if self.follows_parent => parent.is_sampled,
            _ => u128::from(trace.0 as u64) < (self.share * 2f64.powi(64)) as u128,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(variables: &str) -> Result<Option<Settings>, String> {
        Settings::read(&|name| {
            let value = |line: &str| Some(line.strip_prefix(&format!("{}=", &name[5..]))?.to_owned());
            variables.split(' ').find_map(value)
        })
    }

    #[test]
    fn the_variables_say_whether_and_where_spans_go() {
        for (variables, url) in [
            ("SERVICE_NAME=edge EXPORTER_OTLP_ENDPOINT=", None),
            ("EXPORTER_OTLP_ENDPOINT=http://c SDK_DISABLED=TRUE", None),
            ("EXPORTER_OTLP_ENDPOINT=http://c TRACES_EXPORTER=none", None),
            ("TRACES_EXPORTER=console,otlp", Some("http://localhost:4318/v1/traces".to_owned())),
            ("EXPORTER_OTLP_ENDPOINT=https://c/otlp/", Some("https://c/otlp/v1/traces".to_owned())),
            (
                "EXPORTER_OTLP_ENDPOINT=http://c EXPORTER_OTLP_TRACES_ENDPOINT=http://d/t",
                Some("http://d/t".into()),
            ),
            (
                "TRACES_EXPORTER=otlp EXPORTER_OTLP_PROTOCOL=GRPC",
                Some(format!("http://localhost:4317{GRPC_METHOD}")),
            ),
        ] {
            assert_eq!(read(variables).unwrap().map(|settings| settings.url.to_string()), url, "{variables}");
        }
    }

    #[test]
    fn a_mistake_names_its_variable_and_not_its_value() {
        for name in
            ["EXPORTER_OTLP_ENDPOINT", "EXPORTER_OTLP_HEADERS", "EXPORTER_OTLP_PROTOCOL", "TRACES_SAMPLER"]
        {
            let problem = read(&format!("TRACES_EXPORTER=otlp {name}=secret")).err().unwrap();
            assert!(problem.contains(name) && !problem.contains("secret"), "{problem}");
        }
    }

    #[test]
    fn a_sampler_follows_the_parent_or_the_id() {
        let sampler = |name| {
            let variables = format!("TRACES_EXPORTER=otlp TRACES_SAMPLER={name} TRACES_SAMPLER_ARG=0.25");
            read(&variables).unwrap().unwrap().sampler
        };
        let (low, high) = (TraceId(1 << 61), TraceId(u128::MAX));
        let sampled = Some(TraceParent { trace: high, span: 1, is_sampled: true });
        let verdicts =
            |name| [(low, None), (high, None), (high, sampled)].map(|(id, up)| sampler(name).takes(id, up));
        assert_eq!(verdicts("always_on"), [true, true, true]);
        assert_eq!(verdicts("traceidratio"), [true, false, false]);
        assert_eq!(verdicts("parentbased_traceidratio"), [true, false, true]);
        assert_eq!(verdicts("parentbased_always_off"), [false, false, true]);
    }
}
