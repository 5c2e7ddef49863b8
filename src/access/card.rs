//! What a card says about access: the schemes that the settings allow, and the gateway's signature.

use std::fmt::Display;

use serde_json::{Map, Value, json};

use super::rules::WithoutCredentials;
use super::settings::KeyPlace;
use super::{AccessRules, AgentAccess, Allow};
use crate::protocol::security_scheme::Scheme;
use crate::protocol::*;

impl AccessRules {
    /// Adds the gateway's security schemes to a card, each as a separate alternative.
    pub(crate) fn declare(&self, access: &AgentAccess, card: &mut AgentCard) {
        let lists = || access.lists().map(|(_, list)| list);
        // Use the scopes of `allow`, since that is about the caller's own credential. Those of `allow_users` are
        // used only if there is no `allow`.
        let scopes: Vec<_> = lists().take(1).flat_map(Allow::scopes).map(str::to_owned).collect();
        for (name, scheme) in self.schemes(&scopes) {
            let mut names = std::iter::once(name.clone()).chain((2..).map(|count| format!("{name}{count}")));
            let name = names.find(|name| !card.security_schemes.contains_key(name)).unwrap_or_default();
            let requirement =
                |list| SecurityRequirement { schemes: [(name.clone(), StringList { list })].into() };
            match scheme {
                // Any one of the scopes is enough.
                Scheme::Oauth2SecurityScheme(_) | Scheme::OpenIdConnectSecurityScheme(_)
                    if !scopes.is_empty() =>
                {
                    card.security_requirements.extend(scopes.iter().map(|it| requirement(vec![it.clone()])));
                }
                _ => card.security_requirements.push(requirement(Vec::new())),
            }
            card.security_schemes.insert(name, SecurityScheme { scheme: Some(scheme) });
        }
        let is_optional = matches!(self.without_credentials, WithoutCredentials::Anonymous)
            && lists().all(Allow::admits_anonymous);
        if is_optional && self.authenticates() {
            card.security_requirements.push(SecurityRequirement::default());
        }
    }

    fn schemes(&self, scopes: &[String]) -> Vec<(String, Scheme)> {
        let credentials = &self.credentials;
        let mut all = Vec::new();
        for source in credentials.tokens.sources() {
            let name = |kind: &str| source.name.map_or(kind.to_owned(), |name| format!("{name}-{kind}"));
            all.extend(
                source.token_url.map(|url| (name("oauth2"), client_credentials(url.as_str(), scopes))),
            );
            all.extend(source.discovery_url.clone().map(|open_id_connect_url| {
                let scheme = OpenIdConnectSecurityScheme { open_id_connect_url, ..Default::default() };
                (name("oidc"), Scheme::OpenIdConnectSecurityScheme(scheme))
            }));
        }
        if credentials.takes_bearer() {
            let scheme = HttpAuthSecurityScheme { scheme: "bearer".to_owned(), ..Default::default() };
            all.push(("bearer".to_owned(), Scheme::HttpAuthSecurityScheme(scheme)));
        }
        all.extend(credentials.key_places.iter().map(api_key));
        if credentials.takes_certificates {
            all.push(("mtls".to_owned(), Scheme::MtlsSecurityScheme(Default::default())));
        }
        all
    }

    /// The security schemes by name, in OpenAPI's form. OAuth2 and OIDC are left out, since `bearer` covers their
    /// tokens.
    pub(crate) fn openapi_schemes(&self) -> Map<String, Value> {
        let write = |scheme| match scheme {
            Scheme::HttpAuthSecurityScheme(http) => Some(json!({"type": "http", "scheme": http.scheme})),
            Scheme::ApiKeySecurityScheme(key) => {
                Some(json!({"type": "apiKey", "in": key.location, "name": key.name}))
            }
            Scheme::MtlsSecurityScheme(_) => Some(json!({"type": "mutualTLS"})),
            Scheme::Oauth2SecurityScheme(_) | Scheme::OpenIdConnectSecurityScheme(_) => None,
        };
        self.schemes(&[]).into_iter().filter_map(|(name, scheme)| Some((name, write(scheme)?))).collect()
    }

    pub(crate) fn signs_cards(&self) -> bool {
        self.signer.is_some()
    }

    /// The public keys that signatures can be checked with.
    pub(crate) fn jwks(&self) -> Option<Value> {
        self.signer.as_ref().map(|it| json!({"keys": [it.signer.jwk()]}))
    }

    /// Signs a finished card that the gateway at `base_url` will serve in `form`.
    ///
    /// Verifiers disagree on which bytes are signed, and each needs only one valid signature. So up to three
    /// versions are signed: the card as served, only its 1.0 members, and those without any empty value, which is
    /// what the official SDKs check.
    pub(crate) fn sign(&self, card: &mut AgentCard, form: CardForm, base_url: &impl Display) {
        let Some(signer) = &self.signer else { return };
        let pure = card.clone().without_extras().to_json(CardForm::V1);
        let mut readings = vec![card.to_json(form), pure.clone(), without_empties(pure).unwrap_or_default()];
        readings.dedup();
        card.signatures = readings.iter().filter_map(|reading| signer.sign(reading, base_url)).collect();
    }
}

fn api_key(place: &KeyPlace) -> (String, Scheme) {
    let (scheme_name, location, name) = match place {
        KeyPlace::Header(_, name) => ("apiKey", "header", name),
        KeyPlace::Query(name) => ("apiKeyQuery", "query", name),
        KeyPlace::Cookie(name) => ("apiKeyCookie", "cookie", name),
    };
    let scheme =
        ApiKeySecurityScheme { location: location.to_owned(), name: name.clone(), ..Default::default() };
    (scheme_name.to_owned(), Scheme::ApiKeySecurityScheme(scheme))
}

fn client_credentials(token_url: &str, scopes: &[String]) -> Scheme {
    let scopes = scopes.iter().map(|scope| (scope.clone(), "Use this agent".to_owned())).collect();
    let flow = ClientCredentialsOAuthFlow { token_url: token_url.to_owned(), scopes, ..Default::default() };
    let flows = Some(OAuthFlows { flow: Some(o_auth_flows::Flow::ClientCredentials(flow)) });
    Scheme::Oauth2SecurityScheme(OAuth2SecurityScheme { flows, ..Default::default() })
}

fn without_empties(value: Value) -> Option<Value> {
    let value = match value {
        Value::Array(items) => items.into_iter().filter_map(without_empties).collect(),
        Value::Object(members) => {
            members.into_iter().filter_map(|(name, member)| Some((name, without_empties(member)?))).collect()
        }
        scalar => scalar,
    };
    Some(value).filter(|value| ![json!(null), json!(""), json!([]), json!({})].contains(value))
}
