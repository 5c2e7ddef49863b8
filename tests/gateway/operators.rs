//! Who may use the admin listener, and what each of them gets.

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

const MANUAL: &str = include_str!("../../docs/admin.md");
const ROLES: [&str; 3] = ["viewer", "support", "operator"];
const MARKER: &str = "confidential";

/// Each role has a token of its name for all agents, and one that ends in `-ours` for the agent `ours`.
async fn with_users(url: &str) -> Gateway {
    let user = |role, name: &str, more| {
        format!("[[admin.users]]\nname = '{name}'\ntoken = '{name}'\nrole = '{role}'\n{more}\n")
    };
    let users = ROLES
        .map(|role| user(role, role, "") + &user(role, &format!("{role}-ours"), "agents = ['ours*']"))
        .concat();
    let agents = format!(
        "agents.ours.url = '{url}'\nagents.theirs.url = '{url}'\nauth.keys = [{{ caller = 'ann', key = 'k' }}]\n"
    );
    serve_logged(TempDir::new().unwrap(), &(agents + &users), "info").await
}

async fn failed_task(gateway: &Gateway, agent: &str) -> String {
    let client = gateway.client(Binding::Rest).of_agent(agent).with_header("x-api-key", "k");
    let task = client.send(with(text(&format!("fail {MARKER}")), "metadata.note", MARKER)).await;
    task["id"].as_str().unwrap().to_owned()
}

/// Each request of the manual's table, with its rule. A unit test holds that table to the routes.
fn routes() -> Vec<(&'static str, &'static str)> {
    let row = |line: &'static str| {
        let (request, rest) = line.strip_prefix("| `")?.split_once("` | ")?;
        request.contains(" /").then(|| (request, rest.split(" | ").next().unwrap()))
    };
    MANUAL.lines().filter_map(row).collect()
}

fn log(gateway: &Gateway) -> String {
    std::fs::read_to_string(gateway.folder().join("log")).unwrap()
}

#[tokio::test]
async fn every_route_admits_the_roles_that_the_manual_states() {
    let puppet = Puppet::start().await;
    let gateway = with_users(&puppet.url).await;
    assert!(routes().len() > 25);
    for (request, rule) in routes() {
        let line = request.replace("{id}", "1").replace("{name}", "ours-new");
        let status = async |token: &str| gateway.admin_as(token, &line).body("{}").send().await.status;
        let needed = ROLES.iter().position(|role| rule.starts_with(role));
        assert_eq!(gateway.admin_without_token(&line).send().await.status == 401, needed.is_some(), "{line}");
        assert_eq!(status("k").await == 401, needed.is_some(), "{line} with a caller's key");
        let Some(needed) = needed else { continue };
        for (rank, role) in ROLES.into_iter().enumerate() {
            let found = [status(role).await, status(&format!("{role}-ours")).await];
            assert_eq!(
                found.map(|it| it == 403),
                [rank < needed, rank < needed || rule.ends_with("all agents")],
                "{line} as {role}"
            );
            assert!(!found.contains(&401));
        }
    }
    for line in ["GET /api/nothing", "PATCH /api/tasks"] {
        assert_eq!(gateway.admin_without_token(line).send().await.status, 401);
    }
}

#[tokio::test]
async fn a_viewer_finds_no_content_and_a_team_nothing_of_another() {
    let puppet = Puppet::start().await;
    let gateway = with_users(&puppet.url).await;
    let (ours, theirs) = (failed_task(&gateway, "ours").await, failed_task(&gateway, "theirs").await);
    let all_that_it_reads = async |token| {
        let mut read = String::new();
        for (request, _) in routes().into_iter().filter(|(request, _)| request.starts_with("GET")) {
            for (id, name) in [(&*ours, "ours"), (&theirs, "ours"), ("1", "ours"), ("2", "ours")] {
                read += &gateway
                    .admin_as(token, &request.replace("{id}", id).replace("{name}", name))
                    .send()
                    .await
                    .text;
            }
        }
        read
    };
    let [viewer, support, team] = [
        all_that_it_reads("viewer").await,
        all_that_it_reads("support").await,
        all_that_it_reads("operator-ours").await,
    ];
    for content in [MARKER, "as told"] {
        assert!(!viewer.contains(content) && support.contains(content), "{content}");
    }
    assert!(
        viewer.contains(&theirs)
            && team.contains(&ours)
            && !team.contains(&theirs)
            && !team.contains("theirs")
    );

    for line in [
        format!("DELETE /api/tasks/{theirs}"),
        format!("POST /api/tasks/{theirs}:fail"),
        "POST /api/dead-letters/2:replay".into(),
    ] {
        assert_eq!(gateway.admin_as("operator-ours", &line).send().await.status, 404, "{line}");
    }
    let erase = || gateway.admin_as("operator-ours", "DELETE /api/tasks?caller=ann").json();
    assert_eq!(erase().await, json!({"erased": 1}));
    assert!(erase().await["note"].as_str().unwrap().contains("nothing was erased"));
    assert_eq!(gateway.admin_as("viewer", "GET /api/tasks").json().await["tasks"][0]["id"], theirs);
}

#[tokio::test]
async fn a_team_cannot_give_its_agent_what_reaches_beyond_it() {
    let ((_port, url), (_other_port, theirs)) = (closed_port(), closed_port());
    let gateway = with_users(&theirs).await;
    let put = async |token, name: &str, settings: Value| {
        gateway
            .admin_as(token, &format!("PUT /api/agents/{name}"))
            .body(settings.to_string())
            .send()
            .await
            .status
    };
    let plain = json!({"url": url, "forward_headers": ["X-Tenant"]});
    assert_eq!(
        [
            put("operator-ours", "ours-2", plain.clone()).await,
            put("operator-ours", "other", plain.clone()).await
        ],
        [200, 403]
    );
    let exchange =
        json!({"grant": "token_exchange", "token_url": url, "client_id": "a", "client_secret": "b"});
    for (key, value) in
        [("calls_as", json!("svc")), ("forward_headers", json!(["X-API-Key"])), ("oauth", exchange.clone())]
    {
        let settings = with(plain.clone(), key, value);
        assert_eq!(put("operator-ours", "ours-2", settings.clone()).await, 403, "{key}");
        assert_eq!(put("operator", "ours-2", settings.clone()).await, 200, "{key}");
        assert_eq!(
            put("operator-ours", "ours-2", with(settings.clone(), "paused", true)).await,
            200,
            "{key}"
        );
        assert_eq!(
            put("operator-ours", "ours-2", with(settings, "url", format!("{url}/moved"))).await,
            403,
            "{key}"
        );
    }
    let wider = with(with(plain, "oauth", exchange), "oauth.scopes", json!(["admin"]));
    assert_eq!(put("operator-ours", "ours-2", wider).await, 403);
}

#[tokio::test]
async fn a_team_cannot_register_the_address_of_another_teams_agent() {
    let ((_port, theirs), (_other_port, shared)) = (closed_port(), closed_port());
    let gateway = with_users(&theirs).await;
    let put = async |token, name: &str, settings: &Value| {
        gateway.admin_as(token, &format!("PUT /api/agents/{name}")).body(settings.to_string()).send().await
    };
    assert_eq!(put("operator", "registered", &json!({"url": format!("{shared}/review")})).await.status, 200);
    let own = json!({"url": format!("{shared}/reviews")});
    for (key, value) in [
        ("url", json!(theirs)),
        ("url", json!(format!("{theirs}/.well-known/agent-card.json?x=1"))),
        ("url", json!(theirs.replace("127.0.0.1", "localhost"))),
        ("url", json!([own["url"], theirs])),
        ("url", json!(shared)),
        ("url", json!(format!("{shared}//%52eview/rpc"))),
        ("url", json!(format!("{shared}/x/..%2freview"))),
        ("endpoint", json!(theirs)),
        ("serve_files", json!([format!("{shared}/review/tasks/")])),
    ] {
        let refusal = put("operator-ours", "ours-2", &with(own.clone(), key, value.clone())).await;
        assert_eq!(refusal.status, 403, "{value}: {}", refusal.text);
        assert!(refusal.text.contains(&format!("{key}: ")) && refusal.text.contains("another team's agent"));
    }
    for name in ["ours-2", "ours-3"] {
        assert_eq!(put("operator-ours", name, &own).await.status, 200);
    }
    // What an operator of all agents has set stays through the team's edits.
    assert_eq!(put("operator", "ours-2", &json!({"url": theirs})).await.status, 200);
    assert_eq!(put("operator-ours", "ours-2", &json!({"url": theirs, "paused": true})).await.status, 200);
}

#[tokio::test]
async fn reading_content_changing_and_refusals_are_audited() {
    let puppet = Puppet::start().await;
    let gateway = with_users(&puppet.url).await;
    let task = failed_task(&gateway, "ours").await;
    let (events, which) = (format!("GET /api/tasks/{task}/events"), format!(" task={task:?}"));
    let whose = format!(r#" agent="ours" caller="ann"{which}"#);
    let requests = [
        ("viewer", "GET /api/tasks".to_owned(), None),
        ("viewer", events.clone(), Some((String::new(), 403))),
        ("support", events, Some((whose.clone(), 200))),
        ("support", "GET /api/dead-letters".to_owned(), Some((which, 200))),
        ("operator", format!("DELETE /api/tasks/{task}?/api/keys/a2a_"), Some((whose + " erased=1", 200))),
        (
            "operator",
            "DELETE /api/tasks?caller=%61nn".to_owned(),
            Some((r#" caller="ann" erased=0"#.to_owned(), 200)),
        ),
    ];
    let mut expected = Vec::new();
    for (token, line, audited) in requests {
        gateway.admin_as(token, &line).send().await;
        expected.extend(audited.map(|(whose, status)| {
            format!("operator={token:?} address=127.0.0.1 request={line:?}{whose} outcome={status}")
        }));
    }
    gateway.admin_as("a wrong token", "GET /api/tasks").send().await;
    expected.push(r#"address=127.0.0.1 request="GET /api/tasks" outcome=401"#.to_owned());
    gateway.admin_as("viewer", "GET /api/agents").header("origin", "https://example.com").send().await;
    expected.push(r#"address=127.0.0.1 request="GET /api/agents" outcome=403"#.to_owned());
    let audited = || {
        log(&gateway)
            .lines()
            .filter(|it| it.contains("request="))
            .map(|it| it.split_once("audit: ").unwrap().1.to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(eventually(async || Some(audited()).filter(|it| it.len() >= expected.len())).await, expected);
}

#[tokio::test]
async fn operators_need_a_token_once_callers_do() {
    let gateway = Gateway::demo().await;
    let file = gateway.folder().join("a2a-gateway.admin-token");
    assert!(gateway.admin_without_token("GET /api/tasks").send().await.status == 200 && !file.exists());
    gateway.admin("POST /api/keys").body(r#"{"caller": "ann"}"#).json().await;
    let token = std::fs::read_to_string(&file).unwrap();
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&file.metadata().unwrap()) & 0o777, 0o600);

    let mut gateway = gateway.crash_and_restart().await;
    assert!(gateway.printed("admin token in ").await.ends_with("a2a-gateway.admin-token"));
    for line in ["GET /api/tasks", "GET /metrics"] {
        assert_eq!(gateway.admin_without_token(line).send().await.status, 401);
        assert_eq!(gateway.admin_as(token.trim(), line).send().await.status, 200);
    }
    let elsewhere = TempDir::new().unwrap();
    let listed = command(elsewhere.path())
        .args(["keys", "list", "--admin-url", &gateway.admin_url])
        .output()
        .await
        .unwrap();
    assert!(String::from_utf8(listed.stdout).unwrap().contains("ann"));

    // A server on another port passes the gateway's refusal on, in the hope of getting the token.
    let (relay, asked) =
        (tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap(), gateway.admin_url.clone());
    let relay_url = format!("http://{}", relay.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((mut client, _)) = relay.accept().await {
            let mut gateway = tokio::net::TcpStream::connect(&asked["http://".len()..]).await.unwrap();
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut gateway).await });
        }
    });
    let relayed = command(elsewhere.path()).args(["keys", "list", "--admin-url", &relay_url]).output().await;
    assert!(String::from_utf8(relayed.unwrap().stderr).unwrap().contains("access denied"));
}

#[tokio::test]
async fn the_console_works_at_its_redirect_url() {
    let (_port, issuer) = closed_port();
    let settings = format!(
        "admin.users = [{{ name = 'a', role = 'viewer', token = 't' }}, {{ name = 'b', role = 'viewer', allow = ['*'] }}]
        admin.oidc = {{ issuer = '{issuer}', client_id = 'c', redirect_url = 'https://console.example/login-callback' }}"
    );
    let gateway = serve_logged(TempDir::new().unwrap(), &settings, "error").await;
    for (header, value, status) in [
        ("host", "console.example", 200),
        ("origin", "https://console.example", 200),
        ("host", "other.example", 403),
    ] {
        assert_eq!(
            gateway.admin_as("t", "GET /api/tasks").header(header, value).send().await.status,
            status,
            "{value}"
        );
    }
}

#[tokio::test]
async fn the_admin_listener_can_use_tls() {
    let (folder, made) =
        (TempDir::new().unwrap(), rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap());
    std::fs::write(folder.path().join("cert.pem"), made.cert.pem()).unwrap();
    std::fs::write(folder.path().join("key.pem"), made.signing_key.serialize_pem()).unwrap();
    let gateway = serve_logged(folder, "admin.tls = { cert = 'cert.pem', key = 'key.pem' }", "error").await;
    assert!(gateway.admin_url.starts_with("https:") && gateway.url.starts_with("http:"));
    let listed = command(gateway.folder())
        .args(["agents", "list", "--ca=cert.pem", "--admin-url", &gateway.admin_url])
        .output()
        .await;
    assert!(String::from_utf8(listed.unwrap().stdout).unwrap().contains("demo"));
}

#[tokio::test]
async fn json_logs_hold_plain_values_and_a_repeated_warning_is_summed_up() {
    let (puppet, folder) = (Puppet::start().await, TempDir::new().unwrap());
    let mut serve = command(folder.path());
    serve.args([
        "serve",
        "--listen=127.0.0.1:0",
        "--admin-listen=127.0.0.1:0",
        "--log-format=json",
        "--allow-anonymous",
    ]);
    serve
        .arg(format!("--agent=a={}", puppet.url))
        .env("RUST_LOG", "info")
        .stderr(std::fs::File::create(folder.path().join("log")).unwrap());
    let gateway = Gateway::run(serve, folder).await;
    let client = gateway.client(Binding::Rest);
    futures_util::future::join_all((0..50).map(|_| client.send(text("fail")))).await;
    eventually(async || log(&gateway).contains("similar lines were left out").then_some(())).await;
    let lines: Vec<Value> = log(&gateway).lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let count = |key: &str, value: Value| lines.iter().filter(|line| line[key] == value).count();
    assert_eq!(
        [
            count("caller", json!("anonymous")),
            count("kind", json!("agent_failed")),
            count("lines", json!(30))
        ],
        [50, 20, 1]
    );
}

#[tokio::test]
async fn check_gives_the_line_of_a_bad_role_quota_or_filter() {
    let folder = TempDir::new().unwrap();
    for (settings, line, words) in [
        ("[[admin.users]]\nname = 'a'\nrole = 'root'\ntoken = 't'", 4, "viewer"),
        ("[[admin.users]]\nname = 'a'\nrole = 'viewer'", 2, "one of `token`"),
        (
            "[[admin.users]]\nname = 'a'\nrole = 'viewer'\ntoken = 't'\nagents = ['a*b']",
            6,
            "not an agent's name",
        ),
        ("[[quotas]]\nfor = '*'", 2, "needs `messages_per_day`"),
        ("[[quotas]]\nfor = '*'\nmessages_per_day = -1", 4, "invalid value"),
        ("[[quotas]]\nfor = 'group:nobody'\nopen_tasks = 1", 2, "can never match"),
        ("[[quotas]]\nfor = '*'\nopen_tasks = 1\n[[quotas]]\nfor = '*'\nopen_tasks = 2", 5, "already"),
        ("[[filters]]\npattern = '(?=a)'", 3, "look-around"),
        ("[[filters]]\npattern = 'a*'", 3, "empty text"),
        ("[[filters]]\npattern = '((a{999}){999}){999}'", 3, "too large"),
        ("[[filters]]\ndetect = 'iban'", 3, "card_number"),
        ("[[filters]]\ndetect = 'card_number'\npattern = 'a'", 2, "exactly one"),
        ("[[filters]]\nurl = 'guard'", 2, "http://"),
        (
            "[[filters]]\npattern = 'a'\nagents = ['de*', 'dmeo']",
            2,
            "\"dmeo\" in this filter's `agents` matches no",
        ),
        ("encryption_keys = ['short']", 2, "32 random characters"),
    ] {
        std::fs::write(folder.path().join("a.toml"), format!("store = 'memory'\n{settings}")).unwrap();
        let output = command(folder.path()).args(["check", "--config=a.toml"]).output().await.unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(
            !output.status.success() && said.contains(&format!("line {line}:")) && said.contains(words),
            "{settings}: {said}"
        );
    }
}

#[tokio::test]
async fn a_filter_for_an_agent_that_may_be_registered_is_warned_of_until_it_is() {
    let (_port, url) = closed_port();
    let settings = "[registry]\n[[filters]]\npattern = 'a'\nagents = ['later-*']";
    let gateway = serve_logged(TempDir::new().unwrap(), settings, "warn").await;
    let warning = "line 2: \"later-*\" in this filter's `agents` matches no agent";
    let output = command(gateway.folder()).args(["check", "--config=gateway.toml"]).output().await.unwrap();
    assert!(output.status.success() && String::from_utf8(output.stdout).unwrap().contains(warning));
    assert!(log(&gateway).contains(warning), "{}", log(&gateway));

    gateway.admin("PUT /api/agents/later-1").body(json!({"url": url}).to_string()).send().await;
    let gateway = serve_logged(gateway.crash().await, settings, "warn").await;
    assert!(!log(&gateway).contains(warning), "{}", log(&gateway));
}
