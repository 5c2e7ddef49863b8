use fastrand::Rng;

use super::*;
use crate::protocol::{Artifact, Message, Part, Role, TaskState, TaskStatus, Timestamp};
use crate::store::contract::chunk;
use crate::store::{Detail, Row};
use crate::task::{ArtifactChange, Event, Fold, Position, StatusChange};

/// A log's rows, as a store keeps them.
struct Log {
    encoder: RowEncoder,
    rows: Vec<Row>,
    events: Vec<Event>,
}

impl Log {
    fn new() -> Self {
        Self { encoder: RowEncoder::new(0), rows: Vec::new(), events: Vec::new() }
    }

    fn append(&mut self, mut events: Vec<Event>, is_idle: bool) {
        let (given, run) = (events.clone(), self.encoder.records(&mut events));
        let new = self.encoder.row(&run, &Fold::default(), is_idle);
        assert!(events == given);
        self.events.extend(events);
        self.rows.retain(|row| new.replaces_after.is_none_or(|after| row.position <= after));
        self.rows.push(Row { position: self.events.len() as Position, bytes: new.bytes, artifacts: None });
    }

    fn size(&self) -> usize {
        self.rows.iter().map(|row| row.bytes.len()).sum()
    }

    /// Also gives how many bytes of rows that took.
    fn read(&self, decoder: &mut RowDecoder, count: usize) -> (Vec<Event>, usize) {
        let (mut events, mut bytes) = (Vec::new(), 0);
        while events.len() < count {
            if let Some(event) = decoder.next().unwrap() {
                events.push(event);
                continue;
            }
            let Some(row) = self.rows.iter().find(|row| row.position > decoder.reads_after()) else { break };
            decoder.open(row, None).unwrap();
            bytes += row.bytes.len();
        }
        (events, bytes)
    }
}

fn report(text: &str, at: i64) -> Event {
    let message = Some(Message::new(Role::Agent, vec![Part::text(text)]));
    let status = TaskStatus {
        message,
        timestamp: Some(Timestamp::from_millis(at)),
        ..TaskStatus::new(TaskState::Working)
    };
    Event::Status(Box::new(StatusChange { status, ..Default::default() }))
}

fn replacement(id: &str, text: &str) -> Event {
    let artifact = Artifact::named(id, vec![Part::text(text)]);
    Event::Artifact(Box::new(ArtifactChange { artifact, ..Default::default() }))
}

#[test]
fn every_kind_of_event_reads_back_exactly_in_both_formats() {
    let json = r#"{"z":[1,1.0,null],"id":9007199254740993,"half":"\ud83d"}"#;
    let parts = r#"[{"text":"a\u0000é"},{"text":""},{"raw":"AP8="},{"url":"u","filename":"f"},{"data":null},
            {"data":JSON,"metadata":JSON}]"#;
    let message = r#"{"messageId":"m","role":"ROLE_USER","parts":PARTS,"referenceTaskIds":["r"]}"#;
    let log = r#"[
            {"received":{"at":1,"message":MESSAGE,"metadata":JSON,"outputModes":["o"],"detached":true}},
            "dispatched", "undelivered", {"linked":{"taskId":"t","contextId":"c","endpoint":"e"}},
            {"artifact":{"artifact":{"artifactId":"a","parts":PARTS},"append":true,"metadata":JSON}},
            {"accepted":{"turn":1,"extensions":["x"]}}, {"inDoubt":{"messageId":"m"}},
            {"replied":{"turn":2,"at":-1,"message":MESSAGE}},
            {"refused":{"turn":3,"error":ERROR}}, {"noted":MESSAGE}, {"metadata":JSON},
            {"status":{"status":{"state":"TASK_STATE_FAILED","message":MESSAGE,
                "timestamp":"2027-01-02T03:04:05.123456789Z"},"mark":18446744073709551615}},
            {"artifact":{"artifact":{"artifactId":"b","parts":[]}}},
            {"cancelRequested":{}}, "cancelAnswered", "parked", "repeated", "unanswered",
            {"acknowledged":{"turn":4}}, {"errored":{"turn":4,"at":5,"error":ERROR}},
            {"received":{"at":1,"message":MESSAGE,"forwarded":{"a":1,"b":null},
                "supersedes":"019c1355-5a18-7c30-9d2e-0b6f4f1c8a11"}}]"#;
    let error = crate::protocol::Error::task_not_found();
    let error = serde_json::to_string(&error).unwrap();
    let log = log.replace("MESSAGE", message).replace("PARTS", parts).replace("JSON", json);
    let events: Vec<Event> = serde_json::from_str(&log.replace("ERROR", &error)).unwrap();

    let mut log = Log::new();
    log.append(events.clone(), true);
    let artifact =
        |event: &Event| if let Event::Artifact(change) = event { Some(change.clone()) } else { None };
    let outline: Vec<_> = events.iter().map(|event| artifact(event).is_none().then_some(event)).collect();
    let artifacts = Some(cbor::encode(&events.iter().filter_map(artifact).collect::<Vec<_>>(), 0).into());
    let format_1 =
        Row { position: events.len() as Position, bytes: cbor::encode(&outline, 0).into(), artifacts };
    for row in [log.rows[0].clone(), format_1] {
        log.rows = vec![row.clone()];
        for seen in 0..events.len() {
            let (unread, _) = log.read(&mut RowDecoder::new(seen as Position, Detail::Whole), usize::MAX);
            assert_eq!(format!("{unread:?}"), format!("{:?}", &events[seen..]));
        }
        let (cut, mut decoder) =
            (Row { bytes: row.bytes.slice(..20), ..row }, RowDecoder::new(0, Detail::Whole));
        assert!(decoder.open(&cut, None).and_then(|_| decoder.next()).is_err());
    }
}

#[test]
fn any_log_reads_back_from_any_position_while_it_grows() {
    for seed in 0..40 {
        let (mut rng, mut log, mut texts) = (Rng::with_seed(seed), Log::new(), vec![String::new(); 9]);
        let (mut follower, mut followed) = (RowDecoder::new(0, Detail::Whole), Vec::new());
        for step in 0..300 {
            let event = |rng: &mut Rng, texts: &mut [String]| {
                let index = rng.usize(..=seed as usize % texts.len());
                let text = &mut texts[index];
                if rng.u8(..10) == 0 {
                    text.truncate(text.floor_char_boundary(rng.usize(..=text.len())));
                }
                text.push_str(&["é", "è", "word ", "🙂"][rng.usize(..4)].repeat(if rng.u8(..99) == 0 {
                    9000
                } else {
                    3
                }));
                match rng.u8(..8) {
                    0 => Event::Dispatched,
                    1 | 2 => chunk(rng.u32(..).to_string()),
                    _ if index == 0 => report(text, step),
                    _ => replacement(&index.to_string(), text),
                }
            };
            log.append((0..rng.u8(1..4)).map(|_| event(&mut rng, &mut texts)).collect(), rng.u8(..60) == 0);
            if rng.u8(..50) == 0 {
                log.encoder = RowEncoder::new(log.events.len() as Position);
            }
            followed.extend(log.read(&mut follower, rng.usize(..5)).0);
        }
        assert!(followed[..] == log.events[..followed.len()], "seed {seed}");
        for _ in 0..5 {
            let seen = rng.usize(..log.events.len());
            let read = |detail| log.read(&mut RowDecoder::new(seen as Position, detail), usize::MAX).0;
            assert!(read(Detail::Whole) == log.events[seen..], "seed {seed}");
            let outline = log.events[seen..].iter().map(|event| match event {
                Event::Artifact(_) => Event::Artifact(Box::default()),
                event => event.clone(),
            });
            assert!(read(Detail::Outline).into_iter().eq(outline), "seed {seed}");
        }
    }
}

#[test]
fn tokens_take_about_their_text_in_few_rows() {
    let mut log = Log::new();
    (0..1000).for_each(|number| log.append(vec![chunk("tok ")], number == 999));
    assert!(log.size() < 6300 && log.rows.len() < 10, "{} bytes in {} rows", log.size(), log.rows.len());
}

#[test]
fn a_growing_text_takes_what_is_new_and_is_read_from_nearby() {
    let mut log = Log::new();
    (0..3000).for_each(|number| log.append(vec![report(&"tok ".repeat(number), number as i64)], false));
    assert!(log.size() < 3000 * 45, "{} bytes", log.size());
    assert!(log.read(&mut RowDecoder::new(2999, Detail::Whole), 1).1 < 100_000);
}

#[test]
fn a_very_long_text_that_grows_takes_what_is_new() {
    let (mut log, long) = (Log::new(), "é".repeat(200_000));
    for text in
        [long.clone(), format!("{long} and"), format!("{long} and more"), format!("Not {long} at all")]
    {
        log.append(vec![replacement("a", &text)], false);
    }
    assert!(log.size() < 2 * long.len() + 500, "{} bytes", log.size());
    assert!(log.read(&mut RowDecoder::new(0, Detail::Whole), usize::MAX).0 == log.events);
}

#[test]
fn a_runners_first_write_is_never_an_increment() {
    let mut encoder = RowEncoder::new(7);
    let first = encoder.records(&mut [chunk("a")]);
    assert!(!encoder.take_as_increment(&first));
    encoder.row(&first, &Fold::default(), false);
    let second = encoder.records(&mut [chunk("b")]);
    assert!(encoder.take_as_increment(&second));
}
