//! Security schemes and requirements: OpenAPI's form in the legacy cards, and ProtoJSON's in 1.0.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::lenient::Lenient;
use crate::protocol::security_scheme::Scheme;
use crate::protocol::*;

/// Each legacy `type`, and the member that holds such a scheme in 1.0.
const SCHEME_TYPES: [(&str, &str); 5] = [
    ("apiKey", "apiKeySecurityScheme"),
    ("http", "httpAuthSecurityScheme"),
    ("oauth2", "oauth2SecurityScheme"),
    ("openIdConnect", "openIdConnectSecurityScheme"),
    ("mutualTLS", "mtlsSecurityScheme"),
];

pub(super) fn schemes(card: Lenient) -> BTreeMap<String, SecurityScheme> {
    let named =
        card.get("securitySchemes").members().filter_map(|(name, it)| Some((name.clone(), scheme(it)?)));
    // 0.1 has only the names of HTTP schemes.
    let oldest = card.get("authentication").get("schemes").strings().into_iter();
    let oldest = oldest.filter(|_| !card.get("securitySchemes").exists()).filter_map(|scheme| {
        let name = scheme.to_ascii_lowercase();
        let http = HttpAuthSecurityScheme { scheme, ..Default::default() };
        matches!(&*name, "bearer" | "basic").then_some((name, Scheme::HttpAuthSecurityScheme(http)))
    });
    named.chain(oldest).map(|(name, scheme)| (name, SecurityScheme { scheme: Some(scheme) })).collect()
}

fn scheme(given: Lenient) -> Option<Scheme> {
    let wrapped = SCHEME_TYPES.iter().find(|(_, member)| given.get(member).exists());
    let tagged = || SCHEME_TYPES.iter().find(|(tag, _)| given.get("type").string().eq_ignore_ascii_case(tag));
    let (tag, member) = wrapped.or_else(tagged)?;
    let fields = if wrapped.is_some() { given.get(member) } else { given };
    let (description, text) = (fields.get("description").string(), |name| fields.get(name).string());
    Some(match *tag {
        "apiKey" => {
            let location = fields.any(&["location", "in"]).string();
            Scheme::ApiKeySecurityScheme(ApiKeySecurityScheme { description, location, name: text("name") })
        }
        "http" => {
            let (scheme, bearer_format) = (text("scheme"), text("bearerFormat"));
            Scheme::HttpAuthSecurityScheme(HttpAuthSecurityScheme { description, scheme, bearer_format })
        }
        "oauth2" => {
            let (flows, oauth2_metadata_url) = (first_flow(fields.get("flows")), text("oauth2MetadataUrl"));
            Scheme::Oauth2SecurityScheme(OAuth2SecurityScheme { description, flows, oauth2_metadata_url })
        }
        "openIdConnect" => {
            let open_id_connect_url = text("openIdConnectUrl");
            Scheme::OpenIdConnectSecurityScheme(OpenIdConnectSecurityScheme {
                description,
                open_id_connect_url,
            })
        }
        _ => Scheme::MtlsSecurityScheme(MutualTlsSecurityScheme { description }),
    })
}

/// The first OAuth flow, since 1.0 allows only one in a scheme.
fn first_flow(flows: Lenient) -> Option<OAuthFlows> {
    let read = |(name, flow): (&String, Lenient)| serde_json::from_value(json!({name: flow.0})).ok();
    let first = flows.members().filter_map(read).find(|flows: &OAuthFlows| flows.flow.is_some());
    Some(first.unwrap_or_default())
}

/// The requirements of a card or a skill.
pub(super) fn requirements(owner: Lenient) -> Vec<SecurityRequirement> {
    let requirement = |given: Lenient| {
        let schemes = if given.get("schemes").0.is_object() { given.get("schemes") } else { given };
        let scopes =
            |it: Lenient| StringList { list: if it.0.is_object() { it.get("list") } else { it }.strings() };
        SecurityRequirement {
            schemes: schemes.members().map(|(name, it)| (name.clone(), scopes(it))).collect(),
        }
    };
    owner.any(&["securityRequirements", "security"]).items().map(requirement).collect()
}

/// Adds the legacy members to a scheme in 1.0 JSON. With `keep`, the 1.0 member stays beside them.
pub(super) fn add_legacy_members(scheme: &mut Value, keep: bool) {
    let Some(scheme) = scheme.as_object_mut() else { return };
    let Some((tag, member)) = SCHEME_TYPES.into_iter().find(|(_, member)| scheme.contains_key(*member))
    else {
        return;
    };
    let Some(Value::Object(mut fields)) =
        (if keep { scheme.get(member).cloned() } else { scheme.remove(member) })
    else {
        return;
    };
    if let Some(location) = fields.remove("location") {
        fields.insert("in".to_owned(), location);
    }
    let flows = fields.get_mut("flows").and_then(Value::as_object_mut).into_iter().flatten();
    for flow in flows.filter_map(|(_, flow)| flow.as_object_mut()) {
        flow.entry("scopes").or_insert_with(|| json!({}));
    }
    scheme.insert("type".to_owned(), tag.into());
    scheme.extend(fields);
}

pub(super) fn legacy_requirements(requirements: &[SecurityRequirement]) -> Value {
    let scopes = |requirement: &SecurityRequirement| -> Value {
        requirement.schemes.iter().map(|(name, scopes)| (name.clone(), json!(scopes.list))).collect()
    };
    requirements.iter().map(scopes).collect()
}

/// The `authentication.schemes` of a 0.1 card.
pub(super) fn oldest_names(card: &AgentCard) -> Vec<&str> {
    let names =
        card.security_schemes.values().filter_map(|it| it.scheme.as_ref()).map(|scheme| match scheme {
            Scheme::ApiKeySecurityScheme(_) => "ApiKey",
            Scheme::HttpAuthSecurityScheme(http) if !http.scheme.eq_ignore_ascii_case("bearer") => {
                &http.scheme
            }
            Scheme::MtlsSecurityScheme(_) => "MutualTLS",
            _ => "Bearer",
        });
    names.collect::<indexmap::IndexSet<_>>().into_iter().collect()
}

impl AgentCard {
    /// Leaves out mutual TLS, and the requirements that need it. 0.2 clients refuse a card that has it.
    pub(crate) fn without_mutual_tls(mut self) -> Self {
        self.security_schemes.retain(|_, it| !matches!(it.scheme, Some(Scheme::MtlsSecurityScheme(_))));
        let skills = self.skills.iter_mut().map(|skill| &mut skill.security_requirements);
        for requirements in skills.chain([&mut self.security_requirements]) {
            requirements.retain(|it| it.schemes.keys().all(|name| self.security_schemes.contains_key(name)));
        }
        self
    }
}
