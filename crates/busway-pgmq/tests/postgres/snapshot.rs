//! While a session holds a snapshot, the server keeps every row that is deleted.

use std::time::Duration;

use busway::Clock;
use busway::store::{Changes, GroupedEntry, List, Record, RecordChange};
use busway::transport::{Admin, Finding, Outcome};
use busway_postgres::sqlx::{self, AssertSqlSafe, Postgres, Transaction};
use busway_test::conformance::StoreExt;

use crate::receivers::{Rig, Source};
use crate::support::*;

/// So many that even a quick machine finds it costly to step over them.
const DEAD: u64 = 150_000;
const ROUNDS: u64 = 60;
/// Times of messages that were handled. In no order, so that even a quick machine finds them slow.
const PAST: &str = "now() - random() * interval '1 hour'";
/// Those, and the ends of their leases.
const AROUND: &str = "now() + (random() + 1) * interval '20 minutes' * sign(random() - 0.5)";

async fn hold_snapshot(database: &TestDatabase) -> Transaction<'static, Postgres> {
    let mut holder = database.pool.begin().await.unwrap();
    let hold = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1";
    sqlx::raw_sql(hold).execute(&mut *holder).await.unwrap();
    holder
}

/// Leaves in a table what many messages would have.
async fn litter(database: &TestDatabase, table: &str, vt: &str) {
    let (columns, values) = match table {
        "pgmq.q_jobs" => ("vt", vt.to_owned()),
        "busway.waiting" => ("vt, bus, headers, message", format!("{vt}, 'bus', '{{}}', ''")),
        "busway.heads" => {
            ("vt, place, bus, key, headers, message", format!("{vt}, 0, 'bus/jobs', -n, '', ''"))
        }
        "busway.marks" => ("expires_at, key", format!("{vt}, gen_random_uuid()")),
        "busway.behind" => {
            ("place, bus, key, headers, message", "-n, 'bus/jobs', 0, '', ''".into())
        }
        _ => ("bus, key, headers, message", "'bus/jobs', 0, repeat('x', 900), ''".into()),
    };
    let rows = format!("SELECT {values} FROM generate_series(1, {DEAD}) AS n");
    database.run(&format!("INSERT INTO {table} ({columns}) {rows}; DELETE FROM {table}")).await;
    // Statistics that say "empty" tempt the planner to read any index through.
    database.run(&format!("ANALYZE {table}")).await;
}

/// How many rows and index entries have been read. A backend reports that no later than when it ends.
async fn entries_read(database: &TestDatabase) -> u64 {
    let end = "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity \
               WHERE datname = current_database() AND application_name = 'busway'";
    database.run(end).await;
    // After this long Busway checks a connection before it uses it.
    tokio::time::sleep(Duration::from_millis(1100)).await;
    // A scan of a table counts only live rows, so each is taken to have read all the dead ones.
    let read = format!(
        "SELECT (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes) \
         + (SELECT coalesce(sum(seq_scan), 0) * {DEAD} FROM pg_stat_user_tables \
            WHERE pg_relation_size(relid) > 1e6)"
    );
    database.ask(&read).await.parse().unwrap()
}

/// Gives Busway the time to notice the dead rows.
async fn warm_up(round: impl AsyncFn()) {
    for _ in 0..8 {
        round().await;
        tokio::time::sleep(Duration::from_millis(350)).await;
    }
}

async fn assert_level(database: &TestDatabase, round: impl AsyncFn()) {
    warm_up(&round).await;
    let before = entries_read(database).await;
    for _ in 0..ROUNDS {
        round().await;
    }
    // A full scan is still due now and then.
    let read = entries_read(database).await - before;
    assert!(read < DEAD * ROUNDS / 4, "{ROUNDS} rounds read {read} entries, of {DEAD} dead ones");
}

/// Passes one message through, and then polls.
async fn pass_one(rig: &Rig) {
    rig.send(0, "1").await;
    settle(&*rig.receiver, &take(&*rig.receiver).await[0], Outcome::Done).await;
    for _ in 0..2 {
        assert!(rig.receiver.fetch(10).await.unwrap().is_empty());
    }
}

async fn a_message_costs_no_more(source: Source, tables: &[&str], vt: &str) {
    let database = TestDatabase::new().await;
    let rig = Rig::open(&database, source).await;
    let _holder = hold_snapshot(&database).await;
    for table in tables {
        litter(&database, table, vt).await;
    }
    assert_level(&database, async || pass_one(&rig).await).await;
}

/// Two rows are sent in turn, and the first commits long after its time and id were drawn.
async fn a_late_commit_is_found_first(source: Source, table: &str, [first, second]: [&str; 2]) {
    let database = TestDatabase::new().await;
    let rig = Rig::open(&database, source).await;
    let _holder = hold_snapshot(&database).await;
    litter(&database, table, PAST).await;
    warm_up(async || pass_one(&rig).await).await;

    let quietly = |sql| format!("SET LOCAL busway.quiet = on; {sql}");
    let mut late = database.pool.begin().await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(quietly(first))).execute(&mut *late).await.unwrap();
    warm_up(async || pass_one(&rig).await).await;
    late.commit().await.unwrap();
    database.run(&quietly(second)).await;

    for expected in ["2", "3"] {
        let delivery = rig.receiver.fetch(1).await.unwrap().remove(0);
        assert_eq!(delivery.envelope.body, expected);
        settle(&*rig.receiver, &delivery, Outcome::Done).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn a_message_in_a_queue_costs_no_more_for_the_dead_rows() {
    a_message_costs_no_more(Source::Queue, &["pgmq.q_jobs"; 2], AROUND).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at DATABASE_URL"]
async fn a_diagnosis_names_the_session_that_holds_the_snapshot() {
    let database = TestDatabase::new().await;
    let transport = database.transport().await;
    let mut holder = hold_snapshot(&database).await;
    let pid = sqlx::query_scalar("SELECT pg_backend_pid()").fetch_one(&mut *holder);
    let pid: i32 = pid.await.unwrap();
    database.run("CREATE TABLE traffic ()").await;
    // Each block with a handler is a transaction of its own.
    let pass = "DO $$ BEGIN FOR n IN 1..1000 LOOP \
                BEGIN INSERT INTO traffic SELECT; EXCEPTION WHEN OTHERS THEN END; END LOOP; END $$";
    database.run(pass).await;

    // Another test's transaction may be older, and is rightly named for as long as it lasts.
    let remedy = format!("pg_terminate_backend({pid})");
    let names_it = |finding: &Finding| matches!(finding, Finding::Fact(it) if it.contains(&remedy));
    in_time(async {
        while !transport.diagnose().await.unwrap().iter().any(names_it) {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    })
    .await;
}

mod slow {
    use super::*;

    #[tokio::test(flavor = "multi_thread")]
    #[ignore = "needs PostgreSQL at DATABASE_URL"]
    async fn a_message_for_the_sole_receiver_costs_no_more_for_the_dead_rows() {
        a_message_costs_no_more(Source::Sole, &["pgmq.q_jobs"], PAST).await;
    }

    #[tokio::test(flavor = "multi_thread")]
    #[ignore = "needs PostgreSQL at DATABASE_URL"]
    async fn a_waiting_message_costs_no_more_for_the_dead_rows() {
        a_message_costs_no_more(Source::Waiting, &["busway.waiting"; 2], AROUND).await;
    }

    #[tokio::test(flavor = "multi_thread")]
    #[ignore = "needs PostgreSQL at DATABASE_URL"]
    async fn a_message_in_a_line_costs_no_more_for_the_dead_rows() {
        a_message_costs_no_more(Source::Lines, &["busway.heads", "busway.behind"], PAST).await;
    }

    #[tokio::test(flavor = "multi_thread")]
    #[ignore = "needs PostgreSQL at DATABASE_URL"]
    async fn a_message_from_a_transaction_costs_no_more_for_the_dead_rows() {
        a_message_costs_no_more(Source::Outbox, &["busway.arrivals"], PAST).await;
    }

    #[tokio::test(flavor = "multi_thread")]
    #[ignore = "needs PostgreSQL at DATABASE_URL"]
    async fn a_busy_line_keeps_its_order_and_costs_no_more_for_its_own_dead_rows() {
        const MESSAGES: u64 = 1500;
        let database = TestDatabase::new().await;
        let rig = Rig::open(&database, Source::Lines).await;
        let store = &rig.store;
        database.run("UPDATE busway.migrations SET applied_at = now() - interval '1 day'").await;
        let _holder = hold_snapshot(&database).await;
        litter(&database, "busway.heads", PAST).await;
        warm_up(async || pass_one(&rig).await).await;
        rig.send(1, "held").await;
        let held = take(&*rig.receiver).await.remove(0);

        for first in (0..MESSAGES).step_by(100) {
            let keyed = |n: u64| GroupedEntry::new("0".into(), job(&n.to_string()).envelope);
            let more = Vec::from_iter((first..first + 100).map(keyed));
            store.append("bus/jobs", &more[..50]).await.unwrap();
            for number in first..first + 100 {
                if number == first + 40 {
                    store.append("bus/jobs", &more[50..]).await.unwrap();
                    assert_eq!(store.depth_of_grouped("bus/jobs").await.unwrap().ready, 60);
                }
                let [head] = &take(&*rig.receiver).await[..] else { panic!("two heads of a line") };
                assert_eq!(head.envelope.body, number.to_string());
                settle(&*rig.receiver, head, Outcome::Done).await;
            }
        }

        rig.send(1, "behind").await;
        assert!(rig.receiver.fetch(9).await.unwrap().is_empty());
        settle(&*rig.receiver, &held, Outcome::Done).await;
        assert_eq!(take(&*rig.receiver).await[0].envelope.body, "behind");
        let [from, to] = ["bus/jobs", "other/jobs"].map(|name| List::Grouped(name.into()));
        assert_eq!(store.move_messages(&from, &to, 9).await.unwrap(), 1);
        assert_eq!(database.ask("SELECT key FROM busway.heads").await, "1");

        // A check for a duplicate key counts as no scan, but it does visit the table's pages.
        entries_read(&database).await;
        let visits = "SELECT heap_blks_hit + heap_blks_read FROM pg_statio_user_tables \
                      WHERE relname = 'heads'";
        let scans = "SELECT sum(idx_tup_read) FROM pg_stat_user_indexes WHERE relname = 'heads'";
        let checks = database.ask(&format!("SELECT ({visits}) - ({scans})")).await;
        assert!(checks.parse::<i64>().unwrap() < (MESSAGES * MESSAGES / 2) as i64, "{checks}");
    }

    #[tokio::test(flavor = "multi_thread")]
    #[ignore = "needs PostgreSQL at DATABASE_URL"]
    async fn a_purge_costs_no_more_for_the_dead_marks() {
        let database = TestDatabase::new().await;
        let store = Rig::open(&database, Source::Queue).await.store;
        let _holder = hold_snapshot(&database).await;
        litter(&database, "busway.marks", PAST).await;
        assert_level(&database, async || {
            let key = Clock::system().new_id();
            let brief =
                RecordChange::write(key, Record::default()).expiring_in(Duration::from_millis(1));
            store.apply(Changes::Records(&[brief]), None).await.remove(0).unwrap();
            database
                .until(&format!("SELECT count(*) = 0 FROM busway.marks WHERE key = '{key}'"))
                .await;
        })
        .await;
    }

    #[tokio::test(flavor = "multi_thread")]
    #[ignore = "needs PostgreSQL at DATABASE_URL"]
    async fn a_count_costs_no_more_for_the_dead_rows_and_misses_nothing() {
        let database = TestDatabase::new().await;
        let (rig, lined) =
            (Rig::open(&database, Source::Queue).await, Rig::open(&database, Source::Lines).await);
        let _holder = hold_snapshot(&database).await;
        for table in ["pgmq.q_jobs", "busway.heads", "busway.behind"] {
            litter(&database, table, PAST).await;
        }
        for _ in 0..3 {
            lined.send(0, "1").await;
        }
        let ready = async || {
            let in_lines = lined.store.depth_of_grouped("bus/jobs").await.unwrap();
            (rig.transport.depth("jobs").await.unwrap().ready, in_lines.ready)
        };

        assert_level(&database, async || assert_eq!(ready().await, (0, 3))).await;

        database.run("INSERT INTO pgmq.q_jobs (vt) VALUES (now() - interval '1 day')").await;
        assert_eq!(ready().await, (1, 3));
    }

    #[tokio::test(flavor = "multi_thread")]
    #[ignore = "needs PostgreSQL at DATABASE_URL"]
    async fn a_late_commit_that_nothing_announces_keeps_its_place_in_a_queue() {
        let sends =
            ["SELECT pgmq.send('jobs', '2'::jsonb)", "SELECT pgmq.send('jobs', '3'::jsonb)"];
        for source in [Source::Queue, Source::Sole] {
            a_late_commit_is_found_first(source, "pgmq.q_jobs", sends).await;
        }
    }

    #[tokio::test(flavor = "multi_thread")]
    #[ignore = "needs PostgreSQL at DATABASE_URL"]
    async fn a_late_commit_that_nothing_announces_keeps_its_place_in_a_line() {
        let sends = [
            "SELECT busway.arrive('bus/jobs', '{late}', '{2}', ARRAY['{}'])",
            "SELECT busway.arrive('bus/jobs', '{late}', '{3}', ARRAY['{}'])",
        ];
        a_late_commit_is_found_first(Source::Outbox, "busway.arrivals", sends).await;
    }
}
