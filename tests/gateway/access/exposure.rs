//! Web pages, and the admin listener.

use ::http::Method;

use super::*;

const APP: &str = "https://app.example";

#[tokio::test]
async fn only_pages_that_are_named_may_call() {
    let gateway = Gateway::start(&format!("cors.origins = ['HTTPS://App.Example/']\n{KEYS}")).await;
    let from = |origin, method| http::request(method, &gateway.at("/tasks")).header("origin", origin);

    let asking = from(APP, Method::OPTIONS).header("access-control-request-headers", "x-api-key");
    let preflight = asking.send().await;
    assert_eq!((preflight.status, preflight.header("access-control-allow-headers")), (204, "x-api-key"));
    for (key, status) in [("key-of-ann", 200), ("guess", 401)] {
        let response = from(APP, Method::GET).header("x-api-key", key).send().await;
        assert_eq!((response.status, response.header("access-control-allow-origin")), (status, APP));
    }
    for method in [Method::OPTIONS, Method::GET] {
        let response = from("https://other.example", method).header("x-api-key", "key-of-ann").send().await;
        assert_eq!((response.status, response.header("access-control-allow-origin")), (403, ""));
    }
    assert_eq!(gateway.admin("GET /api/dead-letters").header("origin", APP).send().await.status, 403);
}

#[tokio::test]
async fn the_admin_token_is_the_only_way_to_the_admin_api() {
    let gateway = Gateway::start(&format!("admin.token = 'a:b'\n{KEYS}")).await;
    let as_password = format!("Basic {}", base64_simd::STANDARD.encode_to_string("anyone:a:b"));
    for (authorization, status) in
        [("", 401), ("Bearer key-of-ann", 401), ("Bearer a:b", 200), (&as_password, 200)]
    {
        let response =
            gateway.admin("GET /api/dead-letters").header("authorization", authorization).send().await;
        assert_eq!(
            (response.status, response.headers.contains_key("www-authenticate")),
            (status, status == 401)
        );
    }
    assert_eq!(get_with_token(&gateway, "a:b").await.status, 401);
}
