//! Bodies and files as people's tools really write them: each gives the clean result, or names the cause.

use std::fs;

use serde_json::json;
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::*;

const FORM: &str = "application/x-www-form-urlencoded";

fn from_notepad(text: &str) -> Vec<u8> {
    format!("\u{feff}{}\r\n", text.replace('\n', "\r\n")).into()
}

fn from_powershell(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn in_latin_1(text: &str) -> Vec<u8> {
    text.chars().map(|letter| letter as u8).collect()
}

/// The path and the body of a new message on each JSON binding.
fn sends() -> [(&'static str, String); 2] {
    let params = || text("summarize: Café.");
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": params()});
    [("/", format!("{call:#}")), ("/message:send", format!("{:#}", params()))]
}

#[tokio::test]
async fn a_body_in_utf_8_works_however_it_is_labelled_and_any_other_is_named() {
    let gateway = Gateway::demo().await;
    for (path, body) in sends() {
        let post = |name, bytes: Vec<u8>| {
            http::post_v1(&gateway.at(path), "").header("content-type", name).body(bytes)
        };
        for name in ["application/json; charset=utf-8", "APPLICATION/JSON;Charset=\"UTF-8\"", FORM] {
            let reply = post(name, from_notepad(&body)).json().await;
            assert_eq!(answer(&reply.get("result").unwrap_or(&reply)["task"]), "Café.");
        }
        for (bytes, words) in [
            (from_powershell(&body), "is UTF-16"),
            (from_powershell(&body).split_off(2), "is UTF-16"),
            (body.encode_utf16().flat_map(u16::to_be_bytes).collect(), "is UTF-16"),
            (in_latin_1(&body), "is not UTF-8 at line"),
        ] {
            Fault::from_json(&post(FORM, bytes).send().await.json()["error"]).is("PARSE_ERROR", words);
        }
        // A browser sends this type without asking first, but it always says where the page is from.
        let from_a_page = post(FORM, body.into()).header("origin", "https://other.example");
        assert_eq!(from_a_page.send().await.failure(), (403, "PERMISSION_DENIED".into()));
    }
}

#[tokio::test]
async fn a_client_may_wait_for_leave_to_send_and_then_send_chunks() {
    let gateway = Gateway::demo().await;
    let ask = async |path: &str, framing: &str| {
        let mut socket = TcpStream::connect(gateway.url.trim_start_matches("http://")).await.unwrap();
        let headers = "HOST: localhost\r\nA2a-VERSION: 1.0\r\nEXPECT: 100-Continue\r\nConnection: close";
        socket
            .write_all(format!("POST {path} HTTP/1.1\r\n{headers}\r\n{framing}\r\n\r\n").as_bytes())
            .await
            .unwrap();
        let mut status = [0; 12];
        patiently(socket.read_exact(&mut status)).await.unwrap();
        (socket, status)
    };
    for (path, body) in sends() {
        let (mut socket, status) = ask(path, "transfer-ENCODING: Chunked").await;
        assert_eq!(&status, b"HTTP/1.1 100");
        // One byte to a chunk, which splits a letter too.
        let chunks = body.bytes().flat_map(|byte| [b'1', b'\r', b'\n', byte, b'\r', b'\n']);
        socket.write_all(&chunks.chain(*b"0\r\n\r\n").collect::<Vec<_>>()).await.unwrap();
        let mut reply = String::new();
        patiently(socket.read_to_string(&mut reply)).await.unwrap();
        assert!(reply.contains("200 OK") && reply.contains(r#"{"text":"Café."}"#), "{reply}");

        assert_eq!(&ask(path, "Content-Length: 99999999").await.1, b"HTTP/1.1 413");
    }
}

#[tokio::test]
async fn each_file_of_the_settings_may_come_from_notepad_and_utf_16_is_named() {
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
    let cert = rcgen::CertificateParams::default().self_signed(&key).unwrap();
    let (cert, key) = (cert.pem(), key.serialize_pem());
    let settings = "tls = { cert = 'a.pem', key = 'a.key', client_ca = 'a.ca' }\nsigning.key = 'card.key'\n\
                    # Café\n[agents.a]\nurl = 'https://127.0.0.1:1'\ncert = 'b.pem'\nkey = 'b.key'\n\
                    ca = 'b.ca'\nartifact_schemas = { out = 'out.json' }";
    let mut files = vec![("gateway.toml", settings), ("out.json", "{\n}")];
    files.extend(["a.pem", "a.ca", "b.pem", "b.ca"].map(|name| (name, &*cert)));
    files.extend(["a.key", "b.key", "card.key"].map(|name| (name, &*key)));

    let check = async |odd_one: &str, save: fn(&str) -> Vec<u8>| {
        let folder = TempDir::new().unwrap();
        for (name, text) in &files {
            fs::write(
                folder.path().join(name),
                if *name == odd_one { save(text) } else { from_notepad(text) },
            )
            .unwrap();
        }
        let output = command(folder.path()).args(["check", "--config=gateway.toml"]).output();
        let output = patiently(output).await.unwrap();
        (output.status.success(), String::from_utf8(output.stderr).unwrap())
    };
    assert_eq!(check("", from_notepad).await, (true, String::new()));
    for (name, _) in &files {
        let (is_valid, said) = check(name, from_powershell).await;
        assert!(!is_valid && said.contains("is UTF-16"), "{name}: {said}");
    }
    assert!(check("gateway.toml", in_latin_1).await.1.contains("is not UTF-8 at line 3"));
}

#[tokio::test]
async fn the_command_line_reads_text_and_data_likewise() {
    let (puppet, folder) = (Puppet::start().await, TempDir::new().unwrap());
    let (path, data) = (folder.path().join("in.json"), "{\n\"drink\": \"Café\"}");
    for (bytes, words) in [
        (from_notepad(data), "Café"),
        (from_powershell(data), "is UTF-16"),
        (in_latin_1(data), "is not UTF-8 at line 2"),
    ] {
        fs::write(&path, bytes).unwrap();
        for source in ["--data=@in.json", "-"] {
            let mut send = command(folder.path());
            send.args(["send", &puppet.url, source]).stdin(fs::File::open(&path).unwrap());
            let output = patiently(send.output()).await.unwrap();
            assert_eq!(output.status.success(), words == "Café");
            let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
            assert!(said.contains(words) && !said.contains('\u{feff}'), "{source}: {said}");
        }
    }
}
