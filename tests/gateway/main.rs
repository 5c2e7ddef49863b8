//! Black-box tests: the built binary, on loopback sockets. One file a subject, on the harness in `support`.

mod access;
mod admin;
mod as_saved;
mod bad_input;
mod bridges;
mod cards;
mod conformance;
mod console_api;
mod deadlines;
mod delegation;
mod encryption;
mod field;
mod http_json;
mod json_rpc;
mod layers;
mod legacy_clients;
#[cfg(target_os = "linux")]
mod limits;
mod listing;
mod operating;
mod operators;
mod process;
mod quotas;
mod registry;
mod restarts;
mod settings;
mod storage;
mod support;
mod tasks;
mod webhooks;
