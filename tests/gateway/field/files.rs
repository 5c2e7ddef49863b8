//! Large parts are stored once, reach clients whole or as links, and go with their tasks.

use std::fs;
use std::path::Path;

use axum::response::{IntoResponse, Redirect};

use super::*;

const LINKS: &str = "inline_limit = '64KiB'";

/// Text in which no two lines are the same, so that a misplaced piece shows.
fn content(bytes: usize) -> String {
    (0..bytes / 8).map(|line| format!("{line:07}\n")).collect()
}

fn raw(content: &str, media_type: &str) -> Value {
    json!({"raw": base64_simd::STANDARD.encode_to_string(content), "filename": "report", "mediaType": media_type})
}

fn chunk_of(part: Value) -> Value {
    with(chunk(""), "artifactUpdate.artifact.parts", vec![part])
}

async fn returning(parts: impl IntoIterator<Item = Value>) -> Agent {
    let events = [opening()].into_iter().chain(parts.into_iter().map(chunk_of)).chain([status("COMPLETED")]);
    Agent::streaming(events.collect(), Value::Null).await
}

/// A gateway on SQLite. `settings` go before the agent's table, and `own` into it.
async fn gateway(agent: &Agent, settings: &str, own: &str) -> Gateway {
    Gateway::start(&format!("{settings}\n[agents.field]\nurl = '{}'\n{own}", agent.url)).await
}

fn parts(task: &Value) -> &[Value] {
    items(&task["artifacts"][0]["parts"])
}

fn link(task: &Value) -> &str {
    parts(task)[0]["url"].as_str().unwrap_or_else(|| panic!("no link: {:.300}", task.to_string()))
}

fn bytes_in(folder: &Path) -> u64 {
    fs::read_dir(folder).unwrap().filter_map(|entry| Some(entry.ok()?.metadata().ok()?.len())).sum()
}

async fn erase(gateway: &Gateway, task: &Value) {
    gateway.admin(&format!("DELETE /api/tasks/{}", task["id"].as_str().unwrap())).json().await;
}

#[tokio::test]
async fn by_default_a_file_arrives_as_the_agent_sent_it() {
    let part = raw(&content(600_000), "application/pdf");
    let agent = returning([part.clone()]).await;
    for settings in ["", "store = 'memory'", "files = 'files'"] {
        for client in gateway(&agent, settings, "").await.clients() {
            let task = client.send(text("hi")).await;
            assert!(parts(&task) == [part.clone()] && client.get(&task).await == task, "{settings}");
            let events = stream(&client, text("hi")).await;
            assert!(events.iter().any(|event| event["artifactUpdate"]["artifact"]["parts"][0] == part));
        }
    }
}

#[tokio::test]
async fn a_clients_file_reaches_the_agent_whole_even_where_clients_get_links() {
    let (agent, part) = (returning([]).await, raw(&content(600_000), "application/pdf"));
    for client in gateway(&agent, "", LINKS).await.clients() {
        client.send(message(json!([part]))).await;
        let heard = agent.heard("SendStreamingMessage").pop().unwrap();
        assert!(heard.params["message"]["parts"][0] == part);
    }
}

#[tokio::test]
async fn a_file_is_stored_once_and_goes_with_its_last_task() {
    let part = raw(&content(600_000), "application/pdf");
    let gateway = gateway(&returning([part.clone()]).await, "files = 'files'", "").await;
    let (client, folder) = (gateway.client(Binding::Rest), gateway.folder().join("files"));
    let (first, second) = tokio::join!(client.send(text("hi")), client.send(text("hi")));
    assert_eq!(bytes_in(&folder), 600_000);

    fs::write(folder.join("of another program"), "1").unwrap();
    erase(&gateway, &first).await;
    assert!(parts(&client.get(&second).await) == [part]);
    erase(&gateway, &second).await;
    eventually(async || (bytes_in(&folder) == 1).then_some(())).await;
}

#[tokio::test]
async fn a_file_whose_earlier_copy_is_lost_is_written_again() {
    let part = raw(&content(5_000_000), "application/pdf");
    let gateway = gateway(&returning([part.clone()]).await, "files = 'files'", "").await;
    let (client, folder) = (gateway.client(Binding::Rest), gateway.folder().join("files"));
    client.send(text("hi")).await;
    fs::read_dir(&folder).unwrap().for_each(|piece| fs::remove_file(piece.unwrap().path()).unwrap());
    for _ in 0..2 {
        assert!(parts(&client.send(text("hi")).await) == [part.clone()]);
        assert_eq!(bytes_in(&folder), 5_000_000);
    }
}

#[tokio::test]
async fn the_chunks_of_a_file_have_one_link_that_serves_ranges() {
    let whole = content(1_200_000);
    let chunks = [&whole[..400_000], &whole[400_000..800_000], &whole[800_000..]];
    let gateway = gateway(&returning(chunks.map(|it| raw(it, "text/plain"))).await, "", LINKS).await;
    for client in gateway.clients() {
        let task = client.send(text("hi")).await;
        assert_eq!((parts(&task).len(), &parts(&task)[0]["filename"]), (1, &json!("report")));
        assert!(http::get(link(&task)).send().await.text == whole);

        let across = http::get(link(&task)).header("range", "bytes=399990-400009").send().await;
        assert_eq!((across.status, &*across.text), (206, &whole[399_990..400_010]));
        assert_eq!(across.header("content-range"), "bytes 399990-400009/1200000");
        assert_eq!(http::get(link(&task)).header("range", "bytes=-8").send().await.text, "0149999\n");
        assert_eq!(http::get(link(&task)).header("range", "bytes=1200000-").send().await.status, 416);
    }
}

#[tokio::test]
async fn a_download_is_never_active_content() {
    for (media_type, served_as) in [
        ("text/html", "application/octet-stream"),
        ("image/svg+xml", "application/octet-stream"),
        ("image/png", "image/png"),
    ] {
        let gateway = gateway(&returning([raw(&content(80_000), media_type)]).await, "", LINKS).await;
        let task = gateway.client(Binding::Rest).send(text("hi")).await;
        let download = http::get(link(&task)).send().await;
        assert_eq!(download.header("content-type"), served_as);
        assert_eq!(download.header("x-content-type-options"), "nosniff");
        assert!(download.header("content-disposition").starts_with("attachment"));
    }
}

#[tokio::test]
async fn a_link_outlives_a_restart_and_a_bad_one_answers_as_a_missing_file_does() {
    let gateway = gateway(&returning([raw(&content(80_000), "text/plain")]).await, "", LINKS).await;
    let task = gateway.client(Binding::Rest).send(text("hi")).await;
    let target = link(&task).strip_prefix(&gateway.url).unwrap().to_owned();
    let gateway = gateway.crash_and_restart().await;
    let get = async |target: &str| {
        let response = http::get(&gateway.at(target)).send().await;
        (response.status, response.text)
    };
    assert_eq!(get(&target).await, (200, content(80_000)));

    let extended = get(&target.replace("expires=", "expires=9")).await;
    let forged = get(&target.replace("signature=", "signature=A")).await;
    erase(&gateway, &task).await;
    let missing = get(&target).await;
    assert_eq!(missing.0, 404);
    assert_eq!((&extended, &forged), (&missing, &missing));
}

/// It answers with the URL of the path that a message begins with, or that its file's name holds.
async fn with_private_files() -> Agent {
    Agent::start(card(), |heard| match &*heard.call {
        "SendStreamingMessage" => {
            let words = heard.words();
            let url = format!("http://{}/{}", heard.header("host"), words.split(' ').next().unwrap());
            sse(&[opening(), chunk_of(json!({"url": url})), status("COMPLETED")])
        }
        "GET /files/report" => body("text/plain", "the report"),
        "GET /files/moved" => Redirect::to("/files/report").into_response(),
        "GET /files/elsewhere" => Redirect::to("/admin").into_response(),
        "GET /admin" => body("text/plain", "a secret"),
        _ => http_status(404),
    })
    .await
}

async fn serving_files_of(agent: &Agent) -> Gateway {
    gateway(agent, "", &format!("serve_files = ['{}/files/']", agent.url)).await
}

#[tokio::test]
async fn an_agents_private_file_is_fetched_once_and_served_from_the_store() {
    let agent = with_private_files().await;
    let gateway = serving_files_of(&agent).await;
    for path in ["files/report", "files/moved"] {
        let task = gateway.client(Binding::Grpc).send(text(path)).await;
        let fetches = agent.heard("GET /files/report").len();
        assert!(link(&task).starts_with(&gateway.url), "{task}");
        assert_eq!(http::get(link(&task)).send().await.text, "the report");
        assert_eq!(agent.heard("GET /files/report").len(), fetches);
    }
}

#[tokio::test]
async fn nothing_outside_the_prefix_is_fetched() {
    let agent = with_private_files().await;
    let gateway = serving_files_of(&agent).await;
    for path in ["admin", "files/../admin", "files/%2e%2e/admin", "files/..%2fadmin", "files/elsewhere"] {
        let task = gateway.client(Binding::Rest).send(text(path)).await;
        assert_eq!(link(&task), format!("{}/{path}", agent.url));
    }
    assert_eq!(skipped(&gateway).await.len(), 1, "the operator is told of the redirect");
    assert!(agent.heard("GET").iter().all(|heard| !heard.target.contains("admin")));
}

#[tokio::test]
async fn a_url_that_a_client_has_named_in_the_context_is_not_fetched() {
    let agent = with_private_files().await;
    let (gateway, url) = (serving_files_of(&agent).await, format!("{}/files/report", agent.url));
    let client = gateway.client(Binding::Rest);
    for mention in
        [json!({"url": url}), json!({"text": format!(" See {url}.")}), json!({"data": {"a": [{"b": url}]}})]
    {
        let first = client.send(message(json!([{"text": "files/report "}, mention]))).await;
        let later = client.send(with(text("files/report"), "message.contextId", first["contextId"].clone()));
        assert_eq!((link(&first), link(&later.await)), (&*url, &*url), "{mention}");
    }
    assert!(agent.heard("GET /files").is_empty());
}
