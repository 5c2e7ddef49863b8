//! Encryption at rest, on SQLite and in a folder. PostgreSQL and a bucket are in `tests/interop/stores`.

use base64_simd::STANDARD as BASE64;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

const MARKER: &str = "confidential";

fn settings(puppet: &Puppet, keys: &str, more: &str) -> String {
    let keys = keys.chars().map(|letter| letter.to_string().repeat(32));
    format!(
        "encryption_keys = {:?}\nagents.a.url = '{}'\n{more}\n{ALLOW_LOOPBACK}",
        Vec::from_iter(keys),
        puppet.url
    )
}

/// Every kind of part, with a file that has several pieces and a text that is stored as a file.
fn marked_parts() -> Value {
    let file = |times| json!({"raw": BASE64.encode_to_string(MARKER.repeat(times)), "filename": MARKER});
    json!([
        {"text": MARKER, "metadata": {MARKER: 1}}, {"data": {"a": MARKER}}, {"url": format!("https://example.com/{MARKER}")},
        file(1), file(450_000), {"text": MARKER.repeat(30_000)},
    ])
}

async fn parts_of(gateway: &Gateway, task: &Value) -> Value {
    gateway.client(Binding::Rest).get(task).await["artifacts"][0]["parts"].take()
}

async fn failure_of(folder: &TempDir, arguments: &[&str], settings: &str) -> String {
    std::fs::write(folder.path().join("gateway.toml"), settings).unwrap();
    let output = patiently(command(folder.path()).args(arguments).arg("--config=gateway.toml").output())
        .await
        .unwrap();
    if output.status.success() { String::new() } else { String::from_utf8(output.stderr).unwrap() }
}

#[tokio::test]
async fn no_file_holds_content_and_all_of_it_is_read_after_a_crash() {
    let (puppet, mut receiver) = (Puppet::start().await, Receiver::start().await);
    for files in ["", "files = 'files'"] {
        let gateway = Gateway::start(&settings(&puppet, "a", files)).await;
        let client = gateway.client(Binding::Rest);
        let task = client.send(with(message(marked_parts()), "metadata.note", MARKER)).await;
        let failed = client.send(with(text("fail"), "message.messageId", MARKER)).await;
        let found = gateway.admin(&format!("GET /api/tasks?messageId={MARKER}")).json().await;
        assert_eq!(found["tasks"][0]["id"], failed["id"]);
        let hooked = with(
            notifying(&format!("{}/{MARKER}", receiver.url), "hold"),
            "configuration.taskPushNotificationConfig.token",
            MARKER,
        );
        let hooked = client.send(hooked).await;
        receiver.until("working").await;
        let registration = json!({"url": puppet.url, "headers": {"X-Key": MARKER}});
        gateway.admin("PUT /api/agents/b").body(registration.to_string()).json().await;
        for content in [MARKER, "as told"] {
            assert_eq!(gateway.files_with(content), Vec::<std::path::PathBuf>::new(), "{content}");
        }

        let gateway = gateway.crash_and_restart().await;
        assert!(parts_of(&gateway, &task).await == marked_parts());
        assert_eq!(gateway.dead_letter().await.0["reason"], "as told");
        assert_eq!(state(&gateway.client(Binding::Rest).of_agent("b").send(text("hi")).await), "COMPLETED");
        puppet.release();
        let notification = receiver.next().await;
        assert_eq!(
            (notification.uri.path(), &notification.headers["a2a-notification-token"]),
            (&*format!("/{MARKER}"), &MARKER.parse().unwrap())
        );
        drop(notification);
        receiver.until("completed").await;
        assert_eq!(answer(&gateway.client(Binding::Rest).get(&hooked).await), "one two");
    }
}

#[tokio::test]
async fn any_range_of_an_encrypted_file_can_be_downloaded() {
    let (puppet, content) =
        (Puppet::start().await, (0..700_000).map(|number| format!("{number:07}")).collect::<String>());
    for files in ["", "files = 'files'"] {
        let gateway =
            Gateway::start(&settings(&puppet, "a", &format!("agents.a.inline_limit = '1MiB'\n{files}")))
                .await;
        let task = gateway
            .client(Binding::Rest)
            .send(message(json!([{"raw": BASE64.encode_to_string(&content)}])))
            .await;
        let url = task["artifacts"][0]["parts"][0]["url"].as_str().unwrap();
        for (first, last) in [(0, 0), (262_143, 262_144), (1_048_570, 4_194_310), (4_899_999, 4_899_999)] {
            let part = http::get(url).header("range", &format!("bytes={first}-{last}")).send().await;
            assert!(part.text == content[first..=last], "{first}-{last}");
        }
    }
}

#[tokio::test]
async fn keys_rotate_and_a_copy_encrypts_what_was_there_before() {
    let (puppet, mut folder, mut tasks) = (Puppet::start().await, TempDir::new().unwrap(), Vec::new());
    for keys in ["", "a", "ba"] {
        let gateway = serve_logged(folder, &settings(&puppet, keys, ""), "error").await;
        tasks.push(gateway.client(Binding::Rest).send(message(marked_parts())).await);
        assert!(
            parts_of(&gateway, &tasks[0]).await == marked_parts() && !gateway.files_with(MARKER).is_empty()
        );
        folder = gateway.crash().await;
    }
    let (serve, copy) = (["serve", "--listen=127.0.0.1:0"], ["store", "copy", "a2a-gateway.db", "copy.db"]);
    for keys in ["", "b", "ca"] {
        for arguments in [&serve[..], &copy] {
            let said = failure_of(&folder, arguments, &settings(&puppet, keys, "")).await;
            assert!(said.contains("encrypted with a key that is not in `encryption_keys`"), "{keys}: {said}");
        }
    }
    assert_eq!(failure_of(&folder, &copy, &settings(&puppet, "ba", "")).await, "");
    for ending in ["", "-wal", "-shm"] {
        _ = std::fs::remove_file(folder.path().join(format!("a2a-gateway.db{ending}")));
    }

    let gateway = serve_logged(folder, &settings(&puppet, "b", "store = 'copy.db'"), "error").await;
    assert!(gateway.files_with(MARKER).is_empty());
    for task in &tasks {
        assert!(parts_of(&gateway, task).await == marked_parts());
    }
}

#[tokio::test]
async fn a_start_that_finds_its_port_in_use_leaves_a_store_without_a_key() {
    let (puppet, folder) = (Puppet::start().await, TempDir::new().unwrap());
    let listen = format!("--listen={}", &puppet.url["http://".len()..]);
    let said = failure_of(&folder, &["serve", &listen], &settings(&puppet, "a", "")).await;
    assert!(said.contains("in use"), "{said}");
    let gateway = serve_logged(folder, &settings(&puppet, "", ""), "error").await;
    assert_eq!(state(&gateway.client(Binding::Rest).send(text("hi")).await), "COMPLETED");
}
