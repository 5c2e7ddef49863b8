//! Writing, checking and changing the settings, and stopping in good order.

mod commands;
mod reference;
#[cfg(unix)]
mod reload;
#[cfg(unix)]
mod shutdown;

use std::fs::{self, File};
use std::path::Path;

use tempfile::TempDir;
use tokio::process::Command;

use crate::support::*;

/// Whether a command succeeds, and all that it says.
async fn run(command: &mut Command) -> (bool, String) {
    let output = patiently(command.output()).await.unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn folder_with(settings: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    replace(&folder.path().join("gateway.toml"), settings);
    folder
}

fn replace(path: &Path, text: &str) {
    fs::write(path.with_extension("new"), text).unwrap();
    fs::rename(path.with_extension("new"), path).unwrap();
}

/// A gateway whose log can be waited for.
async fn logged(folder: TempDir, flags: &[&str]) -> Gateway {
    let mut serve = command(folder.path());
    serve.args(["serve", "--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0"]).args(flags);
    serve.env("RUST_LOG", "info").stderr(File::create(folder.path().join("log")).unwrap());
    Gateway::run(serve, folder).await
}

/// Does something, and waits until the log says `words` once more.
async fn until_logged(gateway: &Gateway, words: &str, act: impl FnOnce()) {
    let count = || fs::read_to_string(gateway.folder().join("log")).unwrap().matches(words).count();
    let before = count();
    act();
    eventually(async || (count() > before).then_some(())).await;
}

fn signal(gateway: &Gateway, name: &str) {
    let kill = format!("kill -s {name} {}", gateway.pid());
    assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
}
