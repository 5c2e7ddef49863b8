//! The store's file: retention, refusals, a full disk, and backups.

use std::fs;
use std::path::Path;

use rusqlite::Connection;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

const FILE: &str = "a2a-gateway.db";
const SERVE: [&str; 3] = ["serve", "--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0"];

/// What a gateway says when it cannot start in `folder`.
async fn refusal(folder: &Path) -> String {
    let output = patiently(command(folder).args(SERVE).output()).await.unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success() && said.contains(FILE), "{said}");
    said
}

async fn status_of(gateway: &Gateway, agent: &str, task: &Value) -> u16 {
    http::get(&gateway.at(&format!("/{agent}/tasks/{}", task["id"].as_str().unwrap()))).send().await.status
}

#[tokio::test]
async fn idle_tasks_expire_by_their_agents_retention_and_running_ones_stay() {
    let puppet = Puppet::start().await;
    for store in [FILE, "memory"] {
        let url = &puppet.url;
        let agents =
            format!("agents.brief = {{ url = '{url}', retention = '1s' }}\nagents.long.url = '{url}'");
        let gateway = Gateway::start(&format!("store = '{store}'\n{agents}")).await;
        let [brief, long] = ["brief", "long"].map(|agent| gateway.client(Binding::Rest).of_agent(agent));
        let (running, kept) = (brief.send(immediately(text("hold"))).await, long.send(text("echo")).await);
        for idle in [brief.send(text("ask")).await, brief.send(text("fail")).await] {
            eventually(async || (status_of(&gateway, "brief", &idle).await == 404).then_some(())).await;
        }
        assert!(gateway.dead_letters().await.is_empty());
        assert_eq!(status_of(&gateway, "brief", &running).await, 200);
        assert_eq!(status_of(&gateway, "long", &kept).await, 200);
    }
}

#[tokio::test]
async fn only_settings_that_name_an_agent_shorten_its_retention() {
    let puppet = Puppet::start().await;
    let agent = |name: &str| format!("agents.{name}.url = '{}'", puppet.url);
    let restart = async |gateway: Gateway, settings: String| {
        fs::write(gateway.folder().join("gateway.toml"), settings).unwrap();
        gateway.crash_and_restart().await
    };
    let gateway = Gateway::start(&format!("retention = '3650d'\n{}", agent("long"))).await;
    let kept = gateway.client(Binding::Rest).send(text("echo")).await;

    let gateway = restart(gateway, format!("retention = '1s'\n{}", agent("brief"))).await;
    let younger = gateway.client(Binding::Rest).send(text("echo")).await;
    eventually(async || (status_of(&gateway, "brief", &younger).await == 404).then_some(())).await;

    let gateway = restart(gateway, agent("long")).await;
    assert_eq!(status_of(&gateway, "long", &kept).await, 200);

    let gateway = restart(gateway, format!("retention = '1s'\n{}", agent("long"))).await;
    eventually(async || (status_of(&gateway, "long", &kept).await == 404).then_some(())).await;
}

#[tokio::test]
async fn a_follow_up_on_a_large_task_gets_the_whole_task() {
    let Rig { gateway, puppet: _puppet } = Rig::start().await;
    let (client, question) = (gateway.client(Binding::Rest), format!("ask {}", "x".repeat(200_000)));
    let asked = client.send(text(&question)).await;
    let task = client.send(with(text("done"), "message.taskId", asked["id"].clone())).await;
    assert_eq!((state(&task), &*answer(&task)), ("COMPLETED", "done"));
    assert!(text_of(&task["history"][0]) == question && client.get(&task).await == task);
}

#[tokio::test]
async fn a_second_gateway_on_the_file_is_refused_and_the_first_goes_on() {
    let gateway = Gateway::demo().await;
    assert!(refusal(gateway.folder()).await.contains("another gateway"));
    assert_eq!(state(&gateway.client(Binding::Rest).send(text("summarize")).await), "INPUT_REQUIRED");
}

#[tokio::test]
async fn a_newer_or_damaged_file_is_refused_and_left_untouched() {
    let mut gateway = Gateway::demo().await;
    gateway.stop("TERM").await;
    let file = gateway.folder().join(FILE);
    Connection::open(&file).unwrap().pragma_update(None, "user_version", 1000).unwrap();
    let newer = fs::read(&file).unwrap();
    for (content, cause) in [(&newer[..], "newer version"), (&newer[..5000], "damaged")] {
        fs::write(&file, content).unwrap();
        assert!(refusal(gateway.folder()).await.contains(cause));
        assert!(fs::read(&file).unwrap() == content);
    }
}

#[tokio::test]
async fn a_backup_of_a_running_gateway_restores() {
    let Rig { mut gateway, puppet } = Rig::start().await;
    let (client, params) = (gateway.client(Binding::Rest), text("echo"));
    let (finished, open) = (client.send(params.clone()).await, client.send(immediately(text("hold"))).await);
    eventually(async || (answer(&client.get(&open).await) == "one ").then_some(())).await;
    let [file, backup] = [FILE, "backup.db"].map(|name| gateway.folder().join(name));
    let copy = command(gateway.folder()).args(["store", "copy", FILE, "backup.db"]).output().await.unwrap();
    assert!(copy.status.success(), "{copy:?}");
    let later = client.send(text("echo")).await;

    gateway.stop("KILL").await;
    for suffix in ["", "-wal", "-shm"] {
        fs::remove_file(gateway.folder().join(format!("{FILE}{suffix}"))).unwrap();
    }
    fs::copy(backup, file).unwrap();
    let gateway = gateway.crash_and_restart().await;

    let client = gateway.client(Binding::Rest);
    assert_eq!(client.send(params).await, finished, "its retry joins it");
    client.fault("GetTask", json!({"id": later["id"]})).await.is("TASK_NOT_FOUND", "");
    puppet.release();
    assert_eq!(answer(&client.until(&open, "COMPLETED").await), "one two");
}

/// A limit on the size of the gateway's files stands in for the disk.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_full_disk_refuses_new_work_loses_none_and_needs_no_restart() {
    use tokio::process::Command;

    let (puppet, folder) = (Puppet::start().await, TempDir::new().unwrap());
    let serve = async |folder: TempDir, blocks: &str| {
        // Unless this signal is ignored, it kills the process instead of failing the write.
        let script = format!(r#"trap '' XFSZ; ulimit -Sf {blocks}; exec "$0" "$@""#);
        let mut serve = Command::new("sh");
        serve.args(["-c", &script, env!("CARGO_BIN_EXE_a2a-gateway")]).args(SERVE);
        serve.arg(format!("--agent=puppet={}", puppet.url));
        serve.current_dir(&folder).env("RUST_LOG", "off").kill_on_drop(true);
        Gateway::run(serve, folder).await
    };
    let gateway = serve(folder, "unlimited").await;
    let limit_files_to = async |size: &str| {
        let limit = [format!("--pid={}", gateway.pid()), format!("--fsize={size}:")];
        assert!(Command::new("prlimit").args(limit).status().await.unwrap().success());
    };
    let client = gateway.client(Binding::Rest);
    let (finished, open) = (client.send(text("echo")).await, client.send(immediately(text("hold"))).await);
    eventually(async || (answer(&client.get(&open).await) == "one ").then_some(())).await;

    limit_files_to("0").await;
    puppet.release();
    for client in gateway.clients() {
        client.fault("SendMessage", text("echo")).await.is("UNAVAILABLE", "store");
        assert_eq!(client.get(&finished).await, finished);
        assert_eq!(state(&client.get(&open).await), "WORKING", "its end is not stored yet");
    }

    let readiness = async || http::get(&gateway.at("/readyz")).send().await.status;
    assert_eq!(readiness().await, 503);

    limit_files_to("unlimited").await;
    eventually(async || (readiness().await == 200).then_some(())).await;
    assert_eq!(answer(&client.until(&open, "COMPLETED").await), "one two");
    let last = client.send(text("echo")).await;
    assert_eq!(state(&last), "COMPLETED");

    let restarted = serve(gateway.crash().await, "64").await;
    assert_eq!(restarted.client(Binding::Rest).get(&last).await, last, "it starts, too, with no room");
}

#[tokio::test]
async fn a_damaged_event_is_a_permanent_error_for_its_own_task_alone() {
    let gateway = Gateway::demo().await;
    let damaged = gateway.client(Binding::Rest).send(text("summarize: One.")).await;
    let file = Connection::open(gateway.folder().join(FILE)).unwrap();
    file.execute("UPDATE appends SET outline = x'ff00'", []).unwrap();
    let client = gateway.client(Binding::Rest);
    client.fault("GetTask", json!({"id": damaged["id"]})).await.is("INTERNAL_ERROR", "damaged");
    assert_eq!(state(&client.send(text("summarize: Two.")).await), "COMPLETED");
}
