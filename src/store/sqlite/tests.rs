use crate::store::Replaces;
use std::fs;
use std::path::PathBuf;

use futures_util::future::join_all;
use rusqlite::Connection;
use tempfile::TempDir;

use super::sql::{Sql, value};
use super::*;
use crate::protocol::TaskState;
use crate::store::contract::*;

suite!(fresh());

fn fresh() -> (TempDir, Sqlite) {
    let folder = TempDir::new().unwrap();
    let store = Sqlite::open(&file_in(&folder)).unwrap();
    (folder, store)
}

fn file_in(folder: &TempDir) -> PathBuf {
    folder.path().join("tasks.db")
}

async fn fill(store: &Sqlite, tasks: usize, updated: Millis) {
    let append = |_| {
        let claim = Some(Claim { key: uuid::Uuid::new_v4().into_bytes(), replaces: Replaces::Nothing });
        store.append(Append { claim, ..next(&mut ended_task(updated), [chunk("x".repeat(1000))]) })
    };
    join_all((0..tasks).map(append)).await.into_iter().for_each(Result::unwrap);
}

async fn pragma(store: &Sqlite, pragma: &'static str) -> i64 {
    store.writer.write(move |batch| batch.db.query_row(&format!("PRAGMA {pragma}"), [], value)).await.unwrap()
}

#[tokio::test]
async fn keeps_everything_when_it_is_opened_again() {
    let (folder, store) = fresh();
    let mut head = new_task();
    let webhook = Some(Box::new(webhook("w", "http://a")));
    store.append(Append { webhook, ..next(&mut head, [chunk("kept")]) }).await.unwrap();
    assert!(matches!(Sqlite::open(&file_in(&folder)), Err(SqliteOpenError::InUse)));
    drop(store);

    let store = Sqlite::open(&file_in(&folder)).unwrap();
    let other = add(&store, ended_task(1)).await;
    assert_eq!(events(&store, head.id, 0).await.unwrap(), [chunk("kept")]);
    assert_eq!(store.list(everything()).await.unwrap().heads, [head, other]);
    assert_eq!(store.receivers().await.unwrap(), ["http://a"]);
    assert_eq!(pragma(&store, "synchronous").await, 2, "FULL");
}

fn claiming(key: RetryKey, append: Append) -> Append {
    Append { claim: Some(Claim { key, replaces: Replaces::Nothing }), ..append }
}

#[tokio::test]
async fn the_backlog_fences_holds_keys_and_outlives_a_crash() {
    let (folder, store) = fresh();
    // Erasing the newest append must not make later ones look indexed.
    let erased = add(&store, new_task()).await;
    store.erase(Selection::Task(erased.id), 1).await.unwrap();
    let (mut head, key) = (new_task(), [1; 16]);
    let first = claiming(key, next(&mut head, [chunk("a")]));
    (head.state, head.active) = (TaskState::Completed, false);
    store.append(first).await.unwrap();
    store.append(next(&mut head, [chunk("b")])).await.unwrap();

    // As a crash or a backup leaves it, whether or not a lull has come meanwhile.
    let copy = folder.path().join("copy.db");
    Connection::open(file_in(&folder)).unwrap().execute("VACUUM INTO ?", [copy.to_str()]).unwrap();
    let unindex = "DELETE FROM tasks; DELETE FROM stretches; DELETE FROM retry_keys;
        UPDATE shelves SET tasks = 0; UPDATE indexed SET up_to = 1";
    Connection::open(&copy).unwrap().execute_batch(unindex).unwrap();
    let recovered = Sqlite::open(&copy).unwrap();
    assert_eq!(recovered.list(everything()).await.unwrap().heads, std::slice::from_ref(&head));
    assert_eq!(events(&recovered, head.id, 0).await, Ok(vec![chunk("a"), chunk("b")]));
    assert_eq!(recovered.claimed(key).await, Ok(Some(head.id)));

    let retry = claiming(key, next(&mut new_task(), [chunk("a")]));
    assert_eq!(store.append(retry).await, Err(StoreError::Claimed(head.id)));
    let stale = next(&mut head.clone(), [chunk("late")]);
    store.append(next(&mut head, [chunk("c")])).await.unwrap();
    assert_eq!(store.append(stale).await, Err(StoreError::Fenced));
}

async fn count(store: &Sqlite, table: &'static str) -> i64 {
    store
        .readers
        .read(move |db| db.query_row(&format!("SELECT count(*) FROM {table}"), [], value))
        .await
        .unwrap()
}

#[tokio::test]
async fn the_tokens_of_a_commit_share_a_row_that_outlives_a_crash() {
    let (folder, store) = fresh();
    let mut heads = join_all((0..50).map(|_| add(&store, new_task()))).await;
    let logs = join_all(heads.iter_mut().map(|head| stream(&store, head, &["a", "b", "c"]))).await;
    // This one's entries are settled, but still in the journal.
    store.append(next(&mut heads[0], [chunk("d")])).await.unwrap();
    assert_eq!((count(&store, "journal").await, count(&store, "appends").await), (3, 52));

    let copy = folder.path().join("copy.db");
    snapshot(&file_in(&folder), &copy).unwrap();
    let recovered = Sqlite::open(&copy).unwrap();
    assert_eq!(events(&recovered, heads[0].id, 1).await.unwrap(), ["a", "b", "c", "d"].map(chunk));
    for (head, log) in heads.iter().zip(logs).skip(1) {
        assert_eq!(
            (recovered.head(head.id).await, events(&recovered, head.id, 1).await),
            (Ok(Some(head.clone())), Ok(log))
        );
    }
    assert_eq!(count(&recovered, "journal").await, 0);
}

#[tokio::test]
async fn a_failed_commit_loses_no_tail_and_the_journal_empties_by_itself() {
    let (_folder, store) = fresh();
    let mut head = add(&store, new_task()).await;
    let mut log = stream(&store, &mut head, &["a", "b"]).await;
    assert!(store.writer.write(|batch| batch.db.execute_batch("not SQL")).await.is_err());
    log.extend(stream(&store, &mut head, &["c", "d"]).await);
    until(async || count(&store, "journal").await == 0).await;
    assert_eq!(events(&store, head.id, 1).await, Ok(log));
}

#[cfg(unix)]
#[tokio::test]
async fn its_files_are_private() {
    use std::os::unix::fs::PermissionsExt;
    let (folder, store) = fresh();
    add(&store, new_task()).await;
    let mode =
        |file: std::io::Result<fs::DirEntry>| file.unwrap().metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(fs::read_dir(&folder).unwrap().map(mode).collect::<Vec<_>>(), [0o600; 4]);
}

#[tokio::test]
async fn refuses_files_that_it_cannot_use_and_leaves_them_untouched() {
    let (folder, store) = fresh();
    fill(&store, 100, 1).await;
    drop(store);
    let path = file_in(&folder);
    let sound = fs::read(&path).unwrap();
    let after = |start: &[u8], sql: &str| {
        fs::write(&path, start).unwrap();
        Connection::open(&path).unwrap().execute_batch(sql).unwrap();
        fs::read(&path).unwrap()
    };
    let overwritten_from = |start: usize| [&sound[..start], &vec![0xAB; sound.len() - start]].concat();
    for (content, cause) in [
        (b"These are somebody's notes.".to_vec(), "damaged"),
        (sound[..sound.len() / 2].to_vec(), "damaged"),
        (overwritten_from(100), "damaged"),
        (overwritten_from(sound.len() / 2), "damaged"),
        (after(&[], "CREATE TABLE invoices (id)"), "another program"),
        (after(&sound, "PRAGMA user_version = 99"), "newer version"),
    ] {
        fs::write(&path, &content).unwrap();
        let error =
            open(&Location::File(path.clone()), &Default::default()).await.err().expect(cause).to_string();
        assert!(error.contains(cause) && error.contains("tasks.db"), "{error}");
        assert!(fs::read(&path).unwrap() == content, "{error}");
    }
}

#[tokio::test]
async fn refuses_writes_while_the_disk_is_full_and_then_recovers() {
    let (_folder, store) = fresh();
    pragma(&store, "max_page_count = 1").await;
    let kept = add(&store, new_task()).await;
    let mut head = ended_task(1);
    let large = next(&mut head, [chunk("x".repeat(100_000))]);
    assert!(
        matches!(store.append(large.clone()).await, Err(StoreError::Unavailable(why)) if why.contains("full"))
    );
    assert_eq!(store.list(everything()).await.unwrap().heads, std::slice::from_ref(&kept));

    pragma(&store, "max_page_count = 100000").await;
    store.append(large).await.unwrap();
    let page = store.list(everything()).await.unwrap();
    assert_eq!((page.heads, page.total), (vec![kept, head], 2));
}

#[tokio::test]
async fn reads_the_backlog_while_no_commit_succeeds() {
    let (_folder, store) = fresh();
    // A deferred constraint fails at the commit, which is where a full disk shows.
    let trap = "CREATE TABLE parents (id INTEGER PRIMARY KEY);
        CREATE TABLE orphans (parent REFERENCES parents DEFERRABLE INITIALLY DEFERRED);
        CREATE TRIGGER trap AFTER INSERT ON tasks BEGIN INSERT INTO orphans VALUES (1); END";
    store.writer.write(|batch| batch.db.execute_batch(trap)).await.unwrap();
    let kept = add(&store, new_task()).await;
    assert!(matches!(store.delete_webhook(kept.id, "w").await, Err(StoreError::Unavailable(_))));

    assert_eq!(store.head(kept.id).await, Ok(Some(kept.clone())));
    let page = store.list(everything()).await.unwrap();
    assert_eq!((page.heads, page.total), (vec![kept], 1));
}

#[tokio::test]
async fn the_file_stops_growing_when_tasks_expire() {
    let (_folder, store) = fresh();
    let mut pages = Vec::new();
    for round in 0..10 {
        fill(&store, 300, round).await;
        while !store.erase(idle(round), 100).await.unwrap().is_empty() {}
        pages.push(pragma(&store, "page_count").await);
    }
    assert!(pages[9] <= pages[2] * 11 / 10, "{pages:?}");
}

#[tokio::test]
async fn long_logs_are_erased_a_few_at_a_time() {
    let (_folder, store) = fresh();
    for _ in 0..3 {
        store.append(next(&mut ended_task(1), [chunk("x".repeat(600_000))])).await.unwrap();
    }
    for erased in [2, 1, 0] {
        assert_eq!(store.erase(idle(2), 100).await.unwrap().len(), erased);
    }
}

#[tokio::test]
async fn erased_words_leave_the_disk() {
    let (folder, store) = fresh();
    let mut head =
        Head { owner: owner("review", "confidential"), context_id: "confidential".into(), ..new_task() };
    for words in [1, 2000] {
        head.active ^= true;
        store.append(next(&mut head, [chunk("confidential".repeat(words))])).await.unwrap();
    }
    stream(&store, &mut head, &["confidential", "more confidential"]).await;
    let on_disk = || {
        let mut files = fs::read_dir(&folder).unwrap().map(|file| fs::read(file.unwrap().path()).unwrap());
        files.any(|bytes| memchr::memmem::find(&bytes, b"confidential").is_some())
    };
    assert!(on_disk());
    store.erase(Selection::Task(head.id), 1).await.unwrap();
    store.drop_old_copies().await;
    assert!(!on_disk());
}

/// Only `shelves`, which has a few rows for each owner, may be scanned.
#[tokio::test]
async fn queries_seek_in_their_indexes_and_never_sort() {
    let (folder, _store) = fresh();
    let db = Connection::open(file_in(&folder)).unwrap();
    for (sql, seek) in [
        (queries::HEAD, "t USING PRIMARY KEY (id=?)"),
        (log::END, "PRIMARY KEY (task=?)"),
        (log::SEGMENTS, "PRIMARY KEY (task=? AND number>?)"),
        (queries::ACTIVE, "COVERING INDEX tasks_by_shelf (shelf=?)"),
        (queries::LISTED_CLASSES, "(agent=? AND caller=?)"),
        (queries::NEWEST, "COVERING INDEX tasks_by_shelf (shelf=? AND updated>? AND (updated,id)<(?,?))"),
        (queries::NEWEST_IN_CONTEXT, "(context=? AND shelf=? AND updated>? AND (updated,id)<(?,?))"),
        (queries::NEWEST_IN_TIMELINE, "PRIMARY KEY (timeline=? AND (updated,task)<(?,?))"),
        (queries::COUNT_SINCE, "COVERING INDEX tasks_by_shelf (shelf=? AND updated>?)"),
        (queries::COUNT_IN_CONTEXT_SINCE, "(context=? AND shelf=? AND updated>?)"),
        (queries::LATEST_IN_CONTEXT, "INDEX tasks_by_context (context=? AND shelf=?)"),
        (queries::FIRST_ACTIVE_IN_CONTEXT, "INDEX tasks_by_context (context=? AND shelf=?)"),
        (queries::LINKED, "tasks_by_context (context=? AND shelf=?)"),
        (index::OTHER_IN_CONTEXT, "COVERING INDEX tasks_by_context (context=?)"),
        (erase::OF_CALLER, "COVERING INDEX tasks_by_shelf (shelf=?)"),
        (erase::IDLE, "INDEX tasks_by_shelf (shelf=? AND updated<?)"),
        (super::webhooks::QUEUE, "COVERING INDEX webhooks_due (receiver=?"),
        (queries::LATEST_LINKED_FOR_USER, "INDEX tasks_by_user (user=? AND context=?)"),
        (queries::FIRST_ACTIVE_FOR_USER, "INDEX tasks_by_user (user=? AND context=?)"),
        (super::trees::BELOW, "INDEX tasks_by_path (path>? AND path<?)"),
        (super::erase::OF_CALLER, "INDEX tasks_by_user (user=?)"),
        (super::webhooks::MARK_DUE, "(task=?)"),
    ] {
        let sql = format!("EXPLAIN QUERY PLAN {sql}");
        let params = rusqlite::params_from_iter(vec![1; db.prepare(&sql).unwrap().parameter_count()]);
        let plan: Vec<String> = db.all(&sql, params, |row| row.get(3)).unwrap();
        let scans = |step: &String| step.starts_with("SCAN") && step.split(' ').nth(1) != Some("s");
        assert!(plan.iter().any(|step| step.contains(seek)), "{sql}\n{plan:#?}");
        assert!(!plan.iter().any(|step| scans(step) || step.contains("TEMP B-TREE")), "{sql}\n{plan:#?}");
    }
}
