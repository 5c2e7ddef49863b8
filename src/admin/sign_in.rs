//! Signing in with a browser at the company's OIDC provider.

use axum::Extension;
use axum::extract::State;
use axum::response::{IntoResponse, Redirect, Response};
use cookie::{Cookie, SameSite};
use http::StatusCode;
use http::header::{CACHE_CONTROL, COOKIE, SET_COOKIE};
use http::request::Parts;
use serde_json::json;

use super::Admin;
use super::guard::Permit;
use super::query::Query;
use super::reply::{Json, Problem};
use crate::access::{self, AccessRules, Login, generate_key, key_hash};

/// It holds the PKCE verifier. The `state` is a hash of that, so only the browser that began a sign-in can end it.
const VERIFIER_COOKIE: &str = "a2a-gateway-sign-in";

const TIME_TO_SIGN_IN: cookie::time::Duration = cookie::time::Duration::minutes(10);

pub(super) async fn me(Extension(permit): Extension<Permit>) -> Json {
    Json(json!(*permit.operator))
}

pub(super) async fn begin(State(admin): State<Admin>, head: Parts) -> Result<Response, Problem> {
    let (rules, verifier) = (admin.access.rules(), generate_key());
    let (login, back) = login(&rules, &head)?;
    let page =
        login.page(&back, &state_of(&verifier), &verifier).await.map_err(|why| unreachable_provider(&why))?;
    let cookie = Cookie::build((VERIFIER_COOKIE, verifier)).http_only(true).same_site(SameSite::Lax);
    Ok(redirect(page.as_str(), &cookie.secure(back.starts_with("https:")).max_age(TIME_TO_SIGN_IN).build()))
}

/// The token goes to the console in the URL's fragment, which no server sees.
pub(super) async fn end(
    State(admin): State<Admin>,
    mut query: Query,
    head: Parts,
) -> Result<Response, Problem> {
    let rules = admin.access.rules();
    let (login, back) = login(&rules, &head)?;
    let refused = |why: String| Problem::new(StatusCode::FORBIDDEN, why);
    let (state, code) = (query.take::<String>("state")?, query.take::<String>("code")?);
    let cookies =
        head.headers.get_all(COOKIE).iter().flat_map(|list| list.to_str()).flat_map(Cookie::split_parse);
    let ours =
        cookies.flatten().find(|it| it.name() == VERIFIER_COOKIE && Some(state_of(it.value())) == state);
    let verifier =
        ours.ok_or_else(|| refused("this browser has not begun that sign-in, or took too long".to_owned()))?;
    let Some(code) = code else {
        return Err(refused(format!(
            "the provider refused: {}",
            query.take::<String>("error")?.unwrap_or_default()
        )));
    };
    let token =
        login.redeem(&back, &code, verifier.value()).await.map_err(|why| unreachable_provider(&why))?;
    let operator = rules.admin.operator_with(token.as_bytes()).await?;
    if !operator.has_role_for_some(access::Role::Viewer) {
        tracing::info!(target: "audit", operator = &*operator.name, "not signed in, for lack of a role");
        return Err(refused(format!(
            "{} has no role here; no `allow` under [[admin.users]] admits it",
            operator.name
        )));
    }
    tracing::info!(target: "audit", operator = &*operator.name, "signed in");
    Ok(redirect(&format!("./#token={token}"), &Cookie::build(VERIFIER_COOKIE).removal().build()))
}

/// With the URL that people come back to. The provider checks that, so a forged `Host` gains nothing.
fn login<'a>(rules: &'a AccessRules, head: &Parts) -> Result<(&'a Login, String), Problem> {
    let login =
        rules.admin.login.as_ref().ok_or_else(|| Problem::not_found("the settings have no [admin.oidc]"))?;
    let scheme = if rules.admin.tls.is_some() { "https" } else { "http" };
    let as_asked = || format!("{scheme}://{}/login-callback", access::host(head).unwrap_or_default());
    Ok((login, login.redirect_url().map_or_else(as_asked, str::to_owned)))
}

/// It differs from PKCE's own hash, so neither tells anything of the other.
fn state_of(verifier: &str) -> String {
    key_hash(&format!("state of {verifier}"))
}

fn redirect(to: &str, cookie: &Cookie) -> Response {
    ([(SET_COOKIE, cookie.to_string()), (CACHE_CONTROL, "no-store".to_owned())], Redirect::to(to))
        .into_response()
}

fn unreachable_provider(why: &str) -> Problem {
    Problem::new(StatusCode::BAD_GATEWAY, format!("signing in failed at {why}; check [admin.oidc]"))
}
