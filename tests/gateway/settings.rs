//! The settings file and the flags.

use std::fs;

use tempfile::TempDir;

use crate::support::*;

const SECRET: &str = "hunter2";

/// What a command that must fail says, in a folder with this `gateway.toml`.
async fn complaint(settings: &str, arguments: &[&str]) -> String {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("gateway.toml"), settings).unwrap();
    let output =
        patiently(command(folder.path()).args(arguments).env("TOKEN", SECRET).output()).await.unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(
        !output.status.success() && !said.contains(SECRET) && !said.contains("panicked"),
        "{settings}: {said}"
    );
    said
}

#[tokio::test]
async fn a_bad_file_is_refused_with_its_line_and_cause() {
    let agent = |key: &str| format!("[agents.a]\nurl = 'http://127.0.0.1:1'\n{key}");
    for (settings, line, words) in [
        ("\nlistne = ''".to_owned(), 2, "did you mean `listen`?"),
        ("[tls]".to_owned(), 1, "missing field `cert`"),
        ("[push]\nalow = []".to_owned(), 2, "did you mean `allow`?"),
        ("\n\nlisten = ".to_owned(), 3, ""),
        ("listen = '8080'".to_owned(), 1, "127.0.0.1:8080"),
        ("listen = '0.0.0.0:8080'".to_owned(), 1, "--allow-anonymous"),
        ("[admin]\nlisten = '[::]:8081'".to_owned(), 2, "set `token`"),
        ("store = 'mysql://u:${TOKEN}@db/a2a'".to_owned(), 1, "mysql is not a supported store"),
        ("store = 'postgres://u:${TOKEN}@db/a2a?sslmode=on'".to_owned(), 1, "sslmode must be"),
        ("retention = '7'".to_owned(), 1, "not a duration"),
        ("public_url = 'agents.example'".to_owned(), 1, "base URL"),
        ("default_agent = 'b'".to_owned(), 1, "one of: demo"),
        ("\nstore = '${NOT_SET_ANYWHERE}'".to_owned(), 2, "NOT_SET_ANYWHERE is not set"),
        ("\npublic_url = 'https://a.example'".to_owned(), 2, "[[auth.keys]]"),
        ("[[auth.keys]]\ncaller = 'a:b'\nkey = '${TOKEN}'".to_owned(), 2, "without `:`"),
        ("[[auth.keys]]\ncaller = 'a'\nkey = ''".to_owned(), 3, "cannot be empty"),
        ("[[auth.keys]]\ncaller = 'a'\nsha256 = 'hunter2'".to_owned(), 1, "64 hex digits"),
        ("[[auth.jwt]]\nissuer = 'http://a.example'\naudience = 'a'".to_owned(), 2, "loopback only"),
        ("[[auth.jwt]]\nissuer = 'https://a.example'".to_owned(), 1, "audience"),
        ("[limits]\nrequests_per_second = 0".to_owned(), 2, "above zero"),
        ("[limits]\nburst = '5'".to_owned(), 2, "without quotes"),
        ("[push]\nallow = '10.0.0.0/8'".to_owned(), 2, "a list in [brackets]"),
        ("[limits]\nmessage_size = '1 bit'".to_owned(), 2, "32MiB"),
        ("[cors]\norigins = ['*']".to_owned(), 2, "not an origin"),
        ("[signing]\nkey = '${TOKEN}'".to_owned(), 2, "cannot read"),
        ("[signing]\nkey = 'gateway.toml'".to_owned(), 2, "PKCS#8"),
        (agent("allow = ['ann']"), 1, "callers with names"),
        (agent("forward_headers = ['Host']"), 3, "cannot be forwarded"),
        ("[agents.a]".to_owned(), 1, "url"),
        ("[agents.a]\nurl = 'ftp://127.0.0.1'".to_owned(), 1, "agent a"),
        ("[agents.tasks]\nurl = 'http://127.0.0.1:1'".to_owned(), 1, "reserved"),
        (agent("retry_windows = '1h'"), 3, "did you mean `retry_window`?"),
        (agent("binding = 'soap'"), 3, "jsonrpc, rest or grpc"),
        (agent("offer = []"), 3, "at least one"),
        ("[agents.a]\nurl = []".into(), 2, "at least one replica"),
        (agent("cert = 'gateway.toml'"), 1, "both `cert` and `key`"),
        (agent("ca = 'gateway.toml'"), 1, "ca: the file holds no certificate"),
        (
            agent("oauth = { token_url = 'http://a.example', client_id = 'a', client_secret = 'b' }"),
            1,
            "loopback only",
        ),
        ("[push]\nencryption_keys = ['short']".into(), 2, "at least 32"),
        (agent("timeout = '0s'"), 3, "above zero"),
        (agent("headers = 'Bearer ${TOKEN}'"), 3, "${TOKEN}"),
        (agent("artifact_schemas = { x = 'missing.json' }"), 3, "missing.json"),
    ] {
        let said = complaint(&settings, &["check", "--config=gateway.toml"]).await;
        assert!(
            said.contains(&format!("gateway.toml, line {line}: ")) && said.contains(words),
            "{settings}: {said}"
        );
    }
}

#[tokio::test]
async fn bad_flags_and_a_port_in_use_are_named() {
    let occupant = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = occupant.local_addr().unwrap().to_string();
    for (flags, words) in [
        (vec!["--config=missing.toml"], "missing.toml"),
        (vec!["--agent=http://127.0.0.1:1"], "NAME=URL"),
        (vec!["--agent=a/b=http://127.0.0.1:1"], "letters, digits"),
        (vec!["--agent=a=http://127.0.0.1:1", "--agent=a=http://127.0.0.1:1/"], "twice"),
        (vec!["--listen", &taken], &taken),
        (vec!["--listen=127.0.0.1:0", "--admin-listen", &taken], &taken),
    ] {
        let said = complaint("", &[&["serve"], &flags[..]].concat()).await;
        assert!(said.contains(words), "{flags:?}: {said}");
    }
}

#[tokio::test]
async fn a_file_from_windows_works_with_variables_relative_paths_and_flags() {
    let (puppet, folder) = (Puppet::start().await, TempDir::new().unwrap());
    let settings = "\u{feff}listen = '192.0.2.1:80'\nstore = 'tasks.db'\n[agents.a]\nurl = '${AGENT}'\n\
                    binding = 'JSONRPC'\nartifact_schemas = { out = 'out.json' }\n";
    let etc = folder.path().join("etc");
    fs::create_dir(&etc).unwrap();
    fs::write(etc.join("gateway.toml"), settings.replace('\n', "\r\n")).unwrap();
    fs::write(etc.join("out.json"), "\u{feff}{\"required\": [\"score\"]}\r\n").unwrap();
    let mut serve = command(folder.path());
    serve.args(["serve", "--config=etc/gateway.toml", "--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0"]);
    serve.arg(format!("--agent=b={}", puppet.url)).env("AGENT", &puppet.url);
    let gateway = Gateway::run(serve, folder).await;

    let (client, data) = (gateway.client(Binding::Rest), || message(serde_json::json!([{"data": {}}])));
    assert_eq!(state(&client.of_agent("a").send(data()).await), "FAILED");
    assert_eq!(state(&client.of_agent("b").send(data()).await), "COMPLETED");
    assert!(etc.join("tasks.db").exists());
}
