//! The console's files, as they are in this folder. They hold no data: the pages ask the API for that.

use axum::Router;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use http::header::{CONTENT_SECURITY_POLICY, REFERRER_POLICY};
use include_dir::{Dir, include_dir};

use super::{Admin, reply};

/// Only these files run, nothing is fetched from elsewhere, and no string can be turned into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
    img-src 'self' data: blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

/// `build.rs` has it embedded again when a file changes.
static FOLDER: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/admin/console");

/// These need no token, or the page that asks for the token could not load.
pub(super) fn routes() -> Router<Admin> {
    add_files(Router::new(), &FOLDER)
}

fn add_files(mut router: Router<Admin>, folder: &'static Dir) -> Router<Admin> {
    for file in folder.files() {
        let name = file.path().to_string_lossy();
        let (path, media_type) = match name.rsplit('.').next() {
            Some("html") => ("/".to_owned(), "text/html; charset=utf-8"),
            Some("js") => (format!("/console/{name}"), "text/javascript; charset=utf-8"),
            Some("css") => (format!("/console/{name}"), "text/css; charset=utf-8"),
            Some("svg") => (format!("/console/{name}"), "image/svg+xml; charset=utf-8"),
            _ => continue,
        };
        router = router.route(&path, get(async move || serve(media_type, file.contents())));
    }
    folder.dirs().fold(router, add_files)
}

fn serve(media_type: &'static str, content: &'static [u8]) -> Response {
    let headers = [(CONTENT_SECURITY_POLICY, POLICY), (REFERRER_POLICY, "no-referrer")];
    (headers, reply::typed(media_type, content)).into_response()
}
