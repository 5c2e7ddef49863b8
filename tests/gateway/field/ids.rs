//! Each side sees its own ids, however the agent makes them.

use super::*;

fn follow_up(task: &Value, words: &str) -> Value {
    with(text(words), "message.taskId", task["id"].clone())
}

/// An agent that opens a task for every message, named after its text, in a context of its own choosing.
async fn naming_tasks() -> Agent {
    Agent::start(without_streaming(card()), |heard| {
        let name = heard.params["id"].as_str().map_or_else(|| heard.words(), str::to_owned);
        let task = match &*heard.call {
            "SendMessage" => task("SUBMITTED"),
            _ if name == "ask" => task("INPUT_REQUIRED"),
            _ => task_with("COMPLETED", &name),
        };
        result(&with(task, "id", name))
    })
    .await
}

#[tokio::test]
async fn any_task_id_works_between_any_bindings() {
    let rest = Agent::start(without_streaming(card_of("HTTP+JSON", "1.0")), |heard| {
        match heard.target.strip_prefix("/tasks/").filter(|id| !id.contains(['/', '?', ':'])) {
            Some(id) => {
                plain(&task_with("COMPLETED", &percent_encoding::percent_decode_str(id).decode_utf8_lossy()))
            }
            None => plain(&json!({"task": with(task("WORKING"), "id", heard.words())})),
        }
    });
    for agent in [naming_tasks().await, rest.await] {
        let gateway = agent.gateway().await;
        for client in gateway.clients() {
            for id in ["thread:run", "a/b", "100%", "a%2Fb", "é ?#"] {
                let task = client.send(text(id)).await;
                assert_eq!(answer(&client.get(&task).await), id);
            }
        }
    }
}

#[tokio::test]
async fn a_clients_context_is_echoed_though_the_agent_picks_its_own() {
    let agent = naming_tasks().await;
    let gateway = agent.gateway().await;
    for client in gateway.clients() {
        let events = stream(&client, with(text("hi"), "message.contextId", "session 1")).await;
        for event in events.iter().flat_map(|event| event.as_object().unwrap().values()) {
            assert_eq!(event["contextId"], "session 1");
        }
    }
    let contexts: Vec<_> =
        agent.heard("Send").iter().map(|it| it.params["message"]["contextId"].clone()).collect();
    assert_eq!(contexts, ["session 1", "c", "c"]);
}

#[tokio::test]
async fn a_referenced_task_reaches_the_agent_under_the_agents_id() {
    let agent = naming_tasks().await;
    let gateway = agent.gateway().await;
    for client in gateway.clients() {
        let ours = json!([client.send(text("earlier")).await["id"]]);
        let later = client.send(with(text("later"), "message.referenceTaskIds", ours.clone())).await;
        assert_eq!(later["history"][0]["referenceTaskIds"], ours);
        assert_eq!(
            agent.heard("Send").pop().unwrap().params["message"]["referenceTaskIds"],
            json!(["earlier"])
        );
    }
}

#[tokio::test]
async fn a_task_follows_the_new_one_that_the_agent_opens_for_a_follow_up() {
    let gateway = naming_tasks().await.gateway().await;
    for client in gateway.clients() {
        let asked = client.send(text("ask")).await;
        assert_eq!(state(&asked), "INPUT_REQUIRED");
        let done = client.send(follow_up(&asked, "Oslo")).await;
        assert_eq!((&done["id"], state(&done), &*answer(&done)), (&asked["id"], "COMPLETED", "Oslo"));
    }
}
