use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value as Json, json};

use super::*;
use crate::protocol::Role;

const PROSE: &str = "A gateway keeps every task. Dr. Lee likes tea.\nThe gateway stores each task before it \
                     answers. It rained. A task outlives the gateway that began the task. Nothing else happened.";

fn user(parts: Vec<Part>) -> Message {
    Message::new(Role::User, parts)
}

fn file(name: &str, bytes: impl Into<Vec<u8>>) -> Part {
    Part { filename: name.into(), ..Content::Raw(bytes.into().into()).into() }
}

fn data(json: &Json) -> Part {
    Content::Data(Value::new(json).unwrap()).into()
}

/// The last of `turns`, answered with the others as history.
fn converse(turns: &[&str]) -> Vec<Update> {
    let messages: Vec<_> = turns.iter().map(|text| user(vec![Part::text(*text)])).collect();
    let (last, history) = messages.split_last().unwrap();
    answer(last, history).unwrap()
}

fn artifacts(updates: &[Update]) -> Vec<&Artifact> {
    let artifacts = updates.iter().filter_map(|update| match update {
        Update::ArtifactUpdate(event) => event.artifact.as_ref(),
        _ => None,
    });
    artifacts.collect()
}

/// The artifact's name, or "ask".
fn outcome(updates: &[Update]) -> &str {
    match updates.last().unwrap().state().unwrap() {
        TaskState::InputRequired => "ask",
        TaskState::Completed => &artifacts(updates)[0].name,
        other => panic!("{other:?}"),
    }
}

fn report(updates: &[Update]) -> Json {
    let Some(Content::Data(data)) = &artifacts(updates)[0].parts[0].content else { panic!("no data") };
    let report = serde_json::from_str(data.as_str()).unwrap();
    jsonschema::validate(&Demo::artifact_schemas()[FINDINGS], &report).unwrap();
    report
}

fn findings(name: &str, code: &str) -> Vec<String> {
    let report = report(&answer(&user(vec![file(name, code)]), &[]).unwrap());
    let line = |finding: &Json| format!("{} {}", finding["line"], finding["rule"].as_str().unwrap());
    report["findings"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn python_rules_see_code_but_not_strings_or_comments() {
    let code = r#"from os import *
def run(item, seen=[], size=len([1]), *, options: dict = {}):
    """eval(x) and \""" except: stay
    inside the string"""
    rows = []  # eval(x) == None
    try: model.eval(); eval(item)
    except: call('eval(x) \' == None', shell=True)
    API_KEY = "abc"; password = ""
    return item == None
"#;
    let expected = [
        "1 wildcard-import",
        "2 mutable-default",
        "2 mutable-default",
        "6 eval",
        "7 bare-except",
        "7 shell-true",
        "8 hard-coded-secret",
        "9 none-comparison",
    ];
    assert_eq!(findings("a.py", code), expected);
    assert_eq!(findings("A.PY", &format!("\u{feff}{}", code.replace('\n', "\r\n"))), expected);
}

#[test]
fn typescript_rules_see_into_templates_but_not_strings_comments_or_patterns() {
    let code = r#"var a: any = 1; // var b == 2
/* eval(x)
   debugger */ const quote = /["/]==/.test(s) || a / 2 == 1;
const text = `var ${ {k: eval(a)}.k } == ${`any`}`;
if (a === 1 || a != null || "a == b") debugger
"#;
    assert_eq!(
        findings("a.ts", code),
        ["1 var", "1 explicit-any", "3 loose-equality", "4 eval", "5 debugger"]
    );
}

#[test]
fn the_skill_follows_from_the_words() {
    for (text, expected) in [
        ("review: def f(a=[]): pass", FINDINGS),
        ("Please review this Python code:\nx = eval(y)", FINDINGS),
        ("What is wrong here?\n```ts\neval(x)\n```", FINDINGS),
        ("review ```python\neval(x)\n```", FINDINGS),
        ("import os\nprint(os.name)", FINDINGS),
        ("const a = 1;", FINDINGS),
        ("SUMMARISE hello there", SUMMARY),
        (PROSE, SUMMARY),
        ("hello", "ask"),
        ("reviewers wanted", "ask"),
        ("review", "ask"),
        ("summarize this", "ask"),
        ("```rust\nfn main() {}\n```", "ask"),
        (" ", "ask"),
    ] {
        assert_eq!(outcome(&converse(&[text])), expected, "{text}");
    }
    for example in Demo::new().card.skills.iter().flat_map(|skill| &skill.examples) {
        assert_ne!(outcome(&converse(&[example])), "ask", "{example}");
    }
}

#[test]
fn the_skill_follows_from_the_parts() {
    let typed = Part { media_type: "Text/X-Python; charset=utf-8".into(), ..Part::text("x = 1") };
    for (parts, expected) in [
        (vec![typed], FINDINGS),
        (vec![Part::text("have a look"), file("a.ts", "x")], FINDINGS),
        (vec![data(&json!({"code": "x", "language": "python"}))], FINDINGS),
        (vec![data(&json!({"skill": "summarize", "text": "One."}))], SUMMARY),
        (vec![file("notes.txt", PROSE)], SUMMARY),
        (vec![Part::text("summarize"), file("a.py", "x = 1")], SUMMARY),
    ] {
        assert_eq!(outcome(&answer(&user(parts.clone()), &[]).unwrap()), expected, "{parts:?}");
    }
}

#[test]
fn a_follow_up_supplies_what_was_missing() {
    assert_eq!(outcome(&converse(&["eval(x)", "review"])), "ask");
    assert_eq!(report(&converse(&["eval(x)", "review", "It's Python."]))["total"], 1);
    assert_eq!(report(&converse(&["review", "var x = 1"]))["total"], 1);
    assert_eq!(artifacts(&converse(&["hello", "summarize it, please"]))[0].parts, [Part::text("hello")]);
}

#[test]
fn a_summary_streams_the_central_sentences_in_order() {
    let chunk = |text: &str, append, last| {
        Update::chunk(Artifact::named(SUMMARY, vec![Part::text(text)]), append, last)
    };
    let expected = [
        chunk("A gateway keeps every task. ", false, false),
        chunk("A task outlives the gateway that began the task.", true, true),
    ];
    assert_eq!(converse(&[PROSE])[1..3], expected);
    assert_eq!(converse(&[&PROSE.replace('\n', "\r\n")])[1..3], expected);
}

#[test]
fn parts_that_cannot_be_read_are_named() {
    let url: Part = Content::Url("https://example.com/a.py".into()).into();
    for (part, why) in
        [(url, "fetches no URLs"), (file("a.png", [0x89, 0]), "UTF-8"), (data(&json!([1])), "\"code\"")]
    {
        let error = answer(&user(vec![Part::text("review"), part.clone()]), &[]).unwrap_err();
        assert!(error.kind == ErrorKind::ContentTypeNotSupported && error.message.contains(why), "{error}");
        let updates = answer(&user(vec![file("a.py", "x"), part]), &[]).unwrap();
        assert!(format!("{:?}", updates.last()).contains("Part 2 was not read"));
    }
}

#[test]
fn findings_past_the_limit_are_counted() {
    let report = report(&answer(&user(vec![file("a.py", "eval(x)\n".repeat(1500))]), &[]).unwrap());
    assert_eq!((&report["total"], report["findings"].as_array().unwrap().len()), (&json!(1500), 1000));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_text_gets_an_answer(
        pieces in prop::collection::vec(
            prop::sample::select(vec![
                "\"", "'''", "`", "```", "${", "{", "}", "/", "/*", "[", "]", "\\", "\n", " ", "é", "。", "=", "def f(", "a.",
            ]),
            0..30,
        ),
    ) {
        for request in ["review python:", "review typescript:", "summarize:", ""] {
            let updates = converse(&[&format!("{request}{}", pieces.concat())]);
            prop_assert!([FINDINGS, SUMMARY, "ask"].contains(&outcome(&updates)));
        }
    }
}
