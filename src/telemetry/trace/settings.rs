//! The part of the `OTEL_*` variables that the OpenTelemetry crates leave to the program.
//!
//! The crates read the endpoint, the headers, the sampler and the batch delay. They do not decide whether to export at
//! all, they leave the time-out to the HTTP client, and they replace a value that they cannot read with a default.

use std::num::NonZeroU32;
use std::time::Duration;

use http::{HeaderName, HeaderValue, Uri};
use opentelemetry::KeyValue;
use opentelemetry_otlp::OTEL_EXPORTER_OTLP_TIMEOUT_DEFAULT;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::resource::{EnvResourceDetector, ResourceDetector};
use percent_encoding::percent_decode_str;

const GRPC_ENDPOINT: &str = "http://localhost:4317";
const GRPC_METHOD: &str = "/opentelemetry.proto.collector.trace.v1.TraceService/Export";

pub(super) struct Settings {
    /// `None` for `http/protobuf`, whose URL the exporter finds itself.
    pub grpc_url: Option<String>,
    pub timeout: Duration,
}

/// A variable that is set and not empty.
struct Variable {
    name: String,
    value: String,
}

impl Settings {
    /// `None` unless an endpoint or the exporter is named.
    pub(super) fn read(environment: &dyn Fn(&str) -> Option<String>) -> Result<Option<Self>, String> {
        let get = |name: &str| {
            let name = format!("OTEL_{name}");
            let value = environment(&name).filter(|value| !value.is_empty())?;
            Some(Variable { name, value })
        };
        let otlp =
            |name| get(&format!("EXPORTER_OTLP_TRACES_{name}")).or(get(&format!("EXPORTER_OTLP_{name}")));
        let is_wanted =
            get("TRACES_EXPORTER").map_or(otlp("ENDPOINT").is_some(), |exporters| exporters.lists("otlp"));
        if !is_wanted || get("SDK_DISABLED").is_some_and(|disabled| disabled.lists("true")) {
            return Ok(None);
        }

        // A mistyped sampler would otherwise export every trace, and a delay of 0 would keep a core busy.
        let has_ratio = get("TRACES_SAMPLER").is_some_and(|sampler| sampler.value.ends_with("traceidratio"));
        let samplers = "always_on, always_off or traceidratio, or one of them after parentbased_";
        check(get("TRACES_SAMPLER"), is_sampler, samplers)?;
        check(get("TRACES_SAMPLER_ARG").filter(|_| has_ratio), is_ratio, "a number from 0 to 1")?;
        check(get("BSP_SCHEDULE_DELAY"), |text| duration(text).is_some(), "milliseconds, above 0")?;
        check(get("RESOURCE_ATTRIBUTES"), |text| is_list_of(text, |_, _| true), "key=value,key=value")?;
        check(otlp("HEADERS"), |text| is_list_of(text, is_header), "HTTP headers, as key=value,key=value")?;
        check(otlp("PROTOCOL"), is_protocol, "grpc or http/protobuf")?;
        let endpoint = check(otlp("ENDPOINT"), is_url, "a URL that starts with http:// or https://")?;
        let timeout = check(otlp("TIMEOUT"), |text| duration(text).is_some(), "milliseconds, above 0")?;

        let is_grpc = otlp("PROTOCOL").is_some_and(|protocol| protocol.lists("grpc"));
        let base = endpoint.as_deref().unwrap_or(GRPC_ENDPOINT).trim_end_matches('/');
        Ok(Some(Self {
            grpc_url: is_grpc.then(|| format!("{base}{GRPC_METHOD}")),
            timeout: timeout.as_deref().and_then(duration).unwrap_or(OTEL_EXPORTER_OTLP_TIMEOUT_DEFAULT),
        }))
    }
}

/// What every span says of this process. Later attributes replace earlier ones.
pub(super) fn resource() -> Resource {
    // The standard has these percent-encoded, and the SDK does not decode them.
    let listed = EnvResourceDetector::new().detect();
    let listed =
        listed.iter().map(|(key, value)| KeyValue::new(decode(key.as_str()), decode(&value.as_str())));
    let name = std::env::var("OTEL_SERVICE_NAME").ok().filter(|name| !name.is_empty());
    Resource::builder_empty()
        .with_service_name(env!("CARGO_PKG_NAME"))
        .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")))
        .with_attributes(listed)
        .with_attributes(name.map(|name| KeyValue::new("service.name", name)))
        .build()
}

impl Variable {
    fn lists(&self, word: &str) -> bool {
        self.value.split(',').any(|item| item.trim().eq_ignore_ascii_case(word))
    }
}

/// The variable's value, if it is valid. The error does not quote it, since it may hold a secret.
fn check(
    variable: Option<Variable>,
    is_valid: fn(&str) -> bool,
    form: &str,
) -> Result<Option<String>, String> {
    match variable {
        Some(Variable { name, value }) if !is_valid(&value) => Err(format!("{name} must be {form}")),
        valid => Ok(valid.map(|variable| variable.value)),
    }
}

fn duration(millis: &str) -> Option<Duration> {
    millis.parse::<NonZeroU32>().ok().map(|millis| Duration::from_millis(millis.get().into()))
}

fn is_sampler(text: &str) -> bool {
    matches!(text.strip_prefix("parentbased_").unwrap_or(text), "always_on" | "always_off" | "traceidratio")
}

fn is_ratio(text: &str) -> bool {
    text.parse().is_ok_and(|ratio| (0.0..=1.0).contains(&ratio))
}

fn is_protocol(text: &str) -> bool {
    ["grpc", "http/protobuf"].iter().any(|protocol| text.trim().eq_ignore_ascii_case(protocol))
}

fn is_url(text: &str) -> bool {
    text.parse().is_ok_and(|url: Uri| matches!(url.scheme_str(), Some("http" | "https")))
}

fn is_list_of(text: &str, is_pair: fn(&str, &str) -> bool) -> bool {
    let mut items = text.split(',').filter(|item| !item.trim().is_empty());
    items.all(|item| item.split_once('=').is_some_and(|(key, value)| is_pair(key.trim(), value.trim())))
}

fn is_header(name: &str, value: &str) -> bool {
    HeaderName::try_from(name).is_ok() && HeaderValue::try_from(decode(value)).is_ok()
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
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
    fn the_variables_say_whether_spans_are_exported() {
        for (variables, is_exported) in [
            ("SERVICE_NAME=edge EXPORTER_OTLP_ENDPOINT=", false),
            ("EXPORTER_OTLP_ENDPOINT=http://c SDK_DISABLED=TRUE", false),
            ("EXPORTER_OTLP_ENDPOINT=http://c TRACES_EXPORTER=none", false),
            ("TRACES_EXPORTER=console,otlp", true),
            ("EXPORTER_OTLP_TRACES_ENDPOINT=http://c/t", true),
        ] {
            assert_eq!(read(variables).unwrap().is_some(), is_exported, "{variables}");
        }
    }

    #[test]
    fn grpc_goes_to_its_method_at_the_endpoint() {
        for (variables, base) in [
            ("", "http://localhost:4317"),
            ("EXPORTER_OTLP_ENDPOINT=http://c EXPORTER_OTLP_TRACES_ENDPOINT=https://d/", "https://d"),
        ] {
            let settings = read(&format!("TRACES_EXPORTER=otlp EXPORTER_OTLP_PROTOCOL=GRPC {variables}"));
            assert_eq!(settings.unwrap().unwrap().grpc_url, Some(format!("{base}{GRPC_METHOD}")));
        }
    }

    #[test]
    fn a_mistake_names_its_variable_and_not_its_value() {
        for mistake in [
            "EXPORTER_OTLP_ENDPOINT=secret",
            "EXPORTER_OTLP_HEADERS=secret",
            "EXPORTER_OTLP_TRACES_HEADERS=key=secret%0A",
            "EXPORTER_OTLP_PROTOCOL=secret",
            "EXPORTER_OTLP_TIMEOUT=secret",
            "RESOURCE_ATTRIBUTES=secret",
            "BSP_SCHEDULE_DELAY=0",
            "TRACES_SAMPLER=secret",
            "TRACES_SAMPLER_ARG=25 TRACES_SAMPLER=parentbased_traceidratio",
        ] {
            let problem = read(&format!("TRACES_EXPORTER=otlp {mistake}")).err().expect(mistake);
            let name = mistake.split_once('=').unwrap().0;
            assert!(
                problem.starts_with(&format!("OTEL_{name} ")) && !problem.contains("secret"),
                "{problem}"
            );
        }
    }
}
