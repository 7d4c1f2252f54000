//! The file stays level, and statements do not slow down as it fills.

use crate::support::*;

#[tokio::test]
async fn expired_records_and_old_replies_are_deleted() -> Verdict {
    let file = File::create().await?;
    let store = open(&file.url()).await?.store().ok_or("no store")?;
    let writes = Vec::from_iter((0..3000).map(|n| {
        let life = if n == 0 { AN_HOUR } else { Duration::from_millis(1) };
        RecordChange::write(busway::Uuid::from_u128(n), Record::new(1, "")).expiring_in(life)
    }));
    let answers = store.apply(Changes::Records(&writes), None).await;
    assert!(answers.iter().all(|answer| matches!(answer, Ok(Answer::Made))));
    let rows = "INSERT INTO busway_messages (queue, body, at) VALUES
        ('reply:old', 1, 0), ('reply:new', 2, unixepoch() * 1000000), ('reply', 4, 0)";
    file.sql().await?.execute(rows).await?;

    until(&file, "SELECT count(*) FROM busway_records", 1).await?;
    until(&file, "SELECT sum(body) FROM busway_messages", 2 + 4).await
}

/// SQLite's plans do not depend on the number of rows until somebody runs `ANALYZE`.
#[tokio::test]
async fn no_statement_scans_or_sorts_the_messages_or_the_records() -> Verdict {
    let file = File::create().await?;
    let _transport = open(&file.url()).await?;
    let (mut connection, mut plans) = (file.sql().await?, 0);
    let current = include_str!("../../src/messages/current.sql");
    for folder in ["messages", "records", "database"] {
        for entry in std::fs::read_dir(format!("{}/src/{folder}", env!("CARGO_MANIFEST_DIR")))? {
            let (name, text) = entry.and_then(|it| {
                Ok((it.file_name().display().to_string(), std::fs::read_to_string(it.path())?))
            })?;
            if name.ends_with(".rs")
                || ["schema.sql", "renewals.sql", "current.sql"].contains(&&*name)
            {
                continue;
            }
            for statement in text.split(";\n").filter(|it| !it.trim().is_empty()) {
                let with = if statement.contains("FROM current") { current } else { "" };
                let explain = sqlx::AssertSqlSafe(format!("EXPLAIN QUERY PLAN {with} {statement}"));
                let steps: Vec<(i64, i64, i64, String)> =
                    sqlx::query_as(explain).fetch_all(&mut connection).await?;
                for (.., step) in steps {
                    let bad = ["SCAN busway_messages", "SCAN busway_records", "SCAN m ", "SCAN r "];
                    let scans = bad.iter().any(|it| format!("{step} ").starts_with(it));
                    let reads_a_whole_queue = step.ends_with("(queue=?)") || step.contains("key>?");
                    let sorts = step.contains("TEMP B-TREE");
                    assert!(!scans && !reads_a_whole_queue && !sorts, "{name}: {step}");
                }
                plans += 1;
            }
        }
    }
    assert!(plans > 15, "only {plans} statements were found");
    Ok(())
}

mod slow {
    use super::*;

    #[tokio::test]
    async fn the_file_and_its_log_stay_level_under_steady_traffic() -> Verdict {
        let file = File::create().await?;
        let (transport, mut pages) = (open(&file.url()).await?, Vec::new());
        for _ in 0..100 {
            send(&transport, (0..500).map(|n| format!("{n:1000}"))).await?;
            assert_eq!(drain(&transport).await?.len(), 500);
            pages.push(number(&file, "PRAGMA page_count").await?);
        }
        assert!(pages[99] <= pages[1] * 11 / 10, "{pages:?}");
        assert!(std::fs::metadata(file.0.path().join("bus.db-wal"))?.len() <= 32 << 20);
        Ok(())
    }
}
