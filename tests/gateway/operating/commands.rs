//! `init`, `check --agents`, and settings from the environment.

use super::*;

#[tokio::test]
async fn the_starter_file_works_and_replaces_nothing() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("gateway.toml");
    assert!(run(command(folder.path()).arg("init")).await.0);
    let edited = fs::read_to_string(&path).unwrap().replace("# [agents", "[agents").replace("# url", "url");
    let gateway = logged(folder, &["--config=gateway.toml"]).await;
    assert_eq!(state(&gateway.client(Binding::Rest).send(text("summarize: Hi.")).await), "COMPLETED");

    let other = folder_with(&edited);
    let (is_done, said) = run(command(other.path()).arg("init")).await;
    assert!(!is_done && said.contains("exists already"), "{said}");
    let (_, said) = run(command(other.path()).args(["check", "--config=gateway.toml"])).await;
    assert_eq!(said, "gateway.toml is valid; agents: review\n");
}

#[tokio::test]
async fn check_says_what_it_found_at_each_agent() {
    let (puppet, (_socket, down)) = (Puppet::start().await, closed_port());
    let locked = Gateway::start("auth.keys = [{ caller = 'a', key = 'right' }]").await;
    let with_key = |key| format!("agents.b = {{ url = '{}', headers.x-api-key = '{key}' }}", locked.url);
    let good = format!("agents.a = {{ url = '{}', binding = 'gRPC' }}\n", puppet.url);
    for (more, is_usable) in [
        (with_key("right"), true),
        (with_key("wrong"), false),
        (format!("agents.b.url = ['{}', '{down}']", puppet.url), true),
        (format!("agents.b.url = '{down}'"), false),
        (format!("agents.b = {{ url = '{}', endpoint = '{down}' }}", puppet.url), false),
    ] {
        let folder = folder_with(&format!("{good}{more}"));
        let (passed, said) =
            run(command(folder.path()).args(["check", "--config=gateway.toml", "--agents"])).await;
        assert!(["a: ready", "puppet 1", "gRPC 1.0"].iter().all(|words| said.contains(words)), "{said}");
        assert_eq!((passed, said.contains("b: cannot be used")), (is_usable, !is_usable), "{said}");
        assert_eq!(said.contains(down.trim_start_matches("http://")), more.contains(&down), "{said}");
    }
}

#[tokio::test]
async fn variables_stand_between_flags_and_the_file() {
    let puppet = Puppet::start().await;
    let folder = folder_with("store = 'file.db'\ndefault_agent = 'none'\nretention = '1d'");
    let mut serve = command(folder.path());
    serve.args(["serve", "--store=flag.db"]);
    for (name, value) in [
        ("CONFIG", "gateway.toml"),
        ("LISTEN", "127.0.0.1:0"),
        ("ADMIN_LISTEN", "127.0.0.1:0"),
        ("ADMIN_TOKEN", "secret\n"),
        ("STORE", "variable.db"),
        ("AGENTS", &format!("a={0}, b={0}", puppet.url)),
        ("DEFAULT_AGENT", "b"),
        ("PUBLIC_URL", "https://agents.example"),
        ("ALLOW_ANONYMOUS", "TRUE"),
        ("RETENTION", ""),
        ("LOG_FORMAT", ""),
        // Kubernetes sets these by itself.
        ("PORT", "tcp://127.0.0.1:1"),
        ("ADMIN_PORT", "tcp://127.0.0.1:1"),
    ] {
        serve.env(format!("A2A_GATEWAY_{name}"), value);
    }
    let gateway = Gateway::run(serve, folder).await;
    let card = http::get(&gateway.url).json().await;
    assert_eq!(card["supportedInterfaces"][0]["url"], "https://agents.example/b");
    assert_eq!(
        ["flag.db", "variable.db", "file.db"].map(|it| gateway.folder().join(it).exists()),
        [true, false, false]
    );
    assert_eq!(gateway.admin("GET /api/dead-letters").send().await.status, 401);
    gateway.admin("GET /api/dead-letters").header("authorization", "Bearer secret").json().await;
}

#[tokio::test]
async fn secrets_in_variables_are_not_shown() {
    let folder = TempDir::new().unwrap();
    let secrets =
        ["ADMIN_TOKEN", "STORE", "AGENTS"].map(|name| (format!("A2A_GATEWAY_{name}"), "x://u:hunter2@h"));
    for arguments in [&["serve", "--help"][..], &["check", "--help"], &["check"]] {
        let (_, said) = run(command(folder.path()).args(arguments).envs(secrets.clone())).await;
        assert!(said.contains("A2A_GATEWAY_STORE") && !said.contains("hunter2"), "{said}");
    }
}

#[tokio::test]
async fn a_blank_variable_is_not_set() {
    let gateway = Gateway::start("").await;
    let names = ["A2A_CA", "A2A_CERT", "A2A_CERT_KEY", "A2A_TOKEN", "A2A_GATEWAY_CONFIG"];
    for blank in ["", " "] {
        for arguments in [["card", &gateway.url], ["check", "--agent=a=http://127.0.0.1:1"]] {
            let (is_done, said) =
                run(command(gateway.folder()).args(arguments).envs(names.map(|name| (name, blank)))).await;
            assert!(is_done, "{said}");
        }
    }
}

#[tokio::test]
async fn keygen_refuses_a_caller_that_the_settings_would() {
    let folder = TempDir::new().unwrap();
    for caller in ["", "corp#ann", "anonymous"] {
        let (is_done, said) = run(command(folder.path()).args(["keygen", "--caller", caller])).await;
        assert!(!is_done && said.contains("the name") && !said.contains("a2a_"), "{said}");
    }
}

#[tokio::test]
async fn a_mistyped_name_is_not_taken_for_the_default_agent() {
    let gateway = Gateway::start("").await;
    let url = gateway.at("/deno");
    let agent = format!("--agent=a={url}");
    for arguments in
        [&["card", &url][..], &["send", &url, "Hi", "--binding=grpc"], &["check", &agent, "--agents"]]
    {
        let (is_done, said) = run(command(gateway.folder()).args(arguments)).await;
        assert!(!is_done && said.contains(r#"no agent named "deno""#), "{said}");
    }
}

#[tokio::test]
async fn a_command_that_is_denied_gives_the_servers_reason() {
    let puppet = Puppet::start().await;
    let keys = "auth.keys = [{ caller = 'ann', key = 'of-ann' }, { caller = 'bob', key = 'of-bob' }]";
    let gateway =
        Gateway::start(&format!("{keys}\nagents.a = {{ url = '{}', allow = ['ann'] }}", puppet.url)).await;
    let refusal =
        http::post_v1(&gateway.at("/a/message:send"), text("hi")).header("x-api-key", "of-bob").send().await;
    assert_eq!(refusal.status, 403);
    let reason = refusal.json()["error"]["message"].take();
    for arguments in [["send", "hi"], ["get", "1"]] {
        let mut denied = command(gateway.folder());
        let (is_done, said) =
            run(denied.args([arguments[0], &gateway.at("/a"), arguments[1], "--api-key=of-bob"])).await;
        assert!(
            !is_done && said.contains("access denied") && said.contains(reason.as_str().unwrap()),
            "{said}"
        );
    }
}
