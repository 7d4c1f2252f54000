//! URLs, and files that cannot be used.

use crate::support::*;

#[tokio::test]
async fn urls_name_the_files_that_people_mean() -> Verdict {
    let here = std::env::current_dir()?.canonicalize()?;
    for (url, name) in [
        ("sqlite://bus.db", "bus.db"),
        ("sqlite:bus.db", "bus.db"),
        ("SQLite://./Bus.db?mode=rwc", "Bus.db"),
        ("sqlite://my bus.db?synchronous=NORMAL", "my bus.db"),
        ("sqlite:my%20bus 100%.db", "my bus 100%.db"),
    ] {
        let store = SqliteStore::connect(url).await?;
        assert_eq!(
            format!("{store:?}"),
            format!("SqliteStore {{ database: {:?}, .. }}", here.join(name))
        );
    }
    let file = File::create().await?;
    let path = file.0.path().join("a büs #1.db");
    open(&format!("sqlite://{}", path.display())).await?;
    assert!(path.is_file());
    Ok(())
}

#[tokio::test]
async fn a_url_that_cannot_work_says_what_would() {
    for (url, words) in [
        ("sqlite::memory:", "`memory:`"),
        ("sqlite://:memory:", "`memory:`"),
        ("sqlite:bus?mode=memory&cache=shared", "`memory:`"),
        ("sqlite://", "sqlite://bus.db"),
        ("bus.db", "sqlite://bus.db"),
        ("sqlite:bus.db?synchronus=full", "`synchronus=full` is none of"),
        ("sqlite:bus.db?max_page_count=0", "max_page_count=NUMBER"),
    ] {
        assert_says(SqliteTransport::connect(url).await, words);
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_link_leads_to_the_same_database_and_a_copy_does_not() -> Verdict {
    let (file, link, copy) = (File::create().await?, File::create().await?, File::create().await?);
    std::os::unix::fs::symlink(file.path(), link.path())?;
    let id = async |of: &File| -> Verdict<_> {
        Ok(open(&of.url()).await?.prepare(Setup::Verify).await?.database)
    };
    assert_eq!(id(&link).await?, id(&file).await?);
    let backup = sqlx::query("VACUUM INTO ?").bind(copy.path().display().to_string());
    backup.execute(&mut file.sql().await?).await?;
    assert_ne!(id(&copy).await?, id(&file).await?);
    assert_eq!(number(&copy, "SELECT journal_mode = 'wal' FROM pragma_journal_mode").await?, 1);
    Ok(())
}

#[tokio::test]
async fn a_path_that_can_hold_no_file_is_explained() -> Verdict {
    let file = File::create().await?;
    let folder = format!("sqlite://{}", file.0.path().display());
    assert_says(open(&format!("{folder}/absent/bus.db")).await, "a folder that does not exist");
    assert_says(open(&folder).await, "is a folder");
    Ok(())
}

#[tokio::test]
async fn a_file_that_is_no_database_is_left_as_it_is() -> Verdict {
    let (file, text) = (File::create().await?, "Somebody's notes.\n".repeat(100));
    std::fs::write(file.path(), &text)?;
    assert_says(open(&file.url()).await, "bus.db` is not a SQLite database");
    assert_eq!(std::fs::read_to_string(file.path())?, text);
    Ok(())
}

#[tokio::test]
async fn a_newer_schema_is_refused_and_keeps_its_messages() -> Verdict {
    let file = File::create().await?;
    send(&open(&file.url()).await?, [1]).await?;
    file.sql().await?.execute("UPDATE busway_meta SET version = 99").await?;
    assert_says(open(&file.url()).await, "newer schema, version 99");
    assert_eq!(number(&file, "SELECT count(*) FROM busway_messages").await?, 1);
    Ok(())
}

#[tokio::test]
async fn verifying_creates_nothing_and_creating_touches_nothing_of_the_applications() -> Verdict {
    let file = File::create().await?;
    let store = SqliteStore::connect(&file.url()).await?;
    assert_says(store.prepare(Setup::Verify).await, "does not exist");
    assert_eq!(std::fs::read_dir(file.0.path())?.count(), 0);

    file.sql().await?.execute("CREATE TABLE orders (id); PRAGMA user_version = 7").await?;
    assert_says(store.prepare(Setup::Verify).await, "lacks Busway's tables");
    store.prepare(Setup::Create).await?;
    let others = "SELECT count(*) FROM sqlite_schema WHERE name NOT GLOB 'busway_*'";
    assert_eq!([number(&file, others).await?, number(&file, "PRAGMA user_version").await?], [1, 7]);
    Ok(())
}

#[tokio::test]
async fn a_full_file_refuses_sends_loses_nothing_and_drains() -> Verdict {
    let file = File::create().await?;
    let transport = open(&format!("{}?max_page_count=60", file.url())).await?;
    let (mut stored, mut last) = (Vec::new(), Ok(()));
    while last.is_ok() && stored.len() < 1000 {
        let batch = Vec::from_iter((0..10).map(|n| format!("{:900}", stored.len() + n)));
        last = send(&transport, &batch).await.map(|()| stored.extend(batch));
    }
    assert_eq!(last.clone().map_err(|error| error.kind()), Err(BrokerErrorKind::Unavailable));
    assert_says(last, "the disk is full");
    assert_eq!(drain(&transport).await?, stored);
    Ok(send(&transport, ["there is room again"]).await?)
}

#[tokio::test]
async fn a_foreign_row_is_delivered_whatever_its_headers() -> Verdict {
    let file = File::create().await?;
    let transport = open(&file.url()).await?;
    let rows = r#"INSERT INTO busway_messages (queue, headers, body) VALUES
        ('jobs', 'no JSON', 1), ('jobs', x'ff00', '2'), ('jobs', '{"n":1,"type":"t"}', x'33')"#;
    file.sql().await?.execute(rows).await?;
    let reader = reader(&transport, AN_HOUR).await?;
    let taken = reader.fetch(10).await?;
    assert_eq!(bodies(&taken), ["1", "2", "3"]);
    assert_eq!(taken[2].envelope.message_type(), Some("t"));

    let bury = taken.into_iter().map(|it| {
        let successors = vec![Successor::Dead { stamp: [("why", "odd")].into_iter().collect() }];
        Settlement::new(it.receipt, Outcome::Replace { original: it.envelope.into(), successors })
    });
    reader.settle(&Vec::from_iter(bury)).await?;
    let letters = transport.dead_letters(JOBS).await?.next(10).await?;
    let reasons = Vec::from_iter(letters.iter().map(|it| it.envelope.headers.get("why")));
    assert_eq!(reasons, [Some("odd"); 3]);
    Ok(())
}

#[tokio::test]
async fn messages_keep_their_order_after_the_clock_is_set_back() -> Verdict {
    let file = File::create().await?;
    let transport = open(&file.url()).await?;
    send(&transport, ["before"]).await?;
    let an_hour_ahead = "UPDATE busway_messages SET at = at + 3600000000, due = due + 3600000000";
    file.sql().await?.execute(an_hour_ahead).await?;
    send(&transport, ["after"]).await?;
    assert_eq!(drain(&transport).await?, ["before", "after"]);
    Ok(())
}
