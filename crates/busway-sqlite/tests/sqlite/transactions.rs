//! Handlers' transactions, the application's own, and sagas.

use crate::support::*;

#[derive(Serialize, Deserialize, Command)]
#[message(name = "job", to = "jobs")]
struct Job(i64);

#[derive(Serialize, Deserialize, Command)]
#[message(name = "note", to = "notes")]
struct Note(i64);

const EFFECTS: &str = "SELECT count(*) FROM effects";
const NOTES: &str = "SELECT count(*) FROM busway_messages WHERE queue = 'notes'";
const UNFINISHED: &str = "SELECT count(*) FROM busway_messages WHERE queue = 'jobs' AND state < 4";

async fn shop() -> Verdict<(File, Bus)> {
    let file = File::create().await?;
    file.sql().await?.execute("CREATE TABLE effects (n INTEGER CHECK (n >= 0))").await?;
    let bus = Bus::builder(SqliteTransport::connect(&file.url()).await?).await?;
    Ok((file, bus))
}

async fn write(connection: &mut SqliteConnection, n: i64) -> sqlx::Result<()> {
    sqlx::query("INSERT INTO effects VALUES (?)").bind(n).execute(connection).await.map(drop)
}

fn jobs() -> Endpoint {
    Endpoint::new(JOBS).retry(Ladder::none())
}

#[tokio::test]
async fn a_handlers_writes_and_sends_stand_only_if_it_succeeds() -> Verdict {
    async fn handle(Job(n): Job, ctx: Context, mut tx: Tx) -> Verdict {
        write(&mut tx, n).await?;
        let mut savepoint = tx.begin().await?;
        write(&mut savepoint, 1000).await?;
        savepoint.rollback().await?;
        ctx.send(Note(n)).await?;
        if n % 2 == 0 { Ok(()) } else { Err("odd".into()) }
    }
    let (file, bus) = shop().await?;
    let _worker = bus.start([jobs().handle(handle)]).await?;
    bus.send_all((0..10).map(Job)).await?;
    until(&file, UNFINISHED, 0).await?;
    assert_eq!(number(&file, "SELECT sum(n) FROM effects").await?, 2 + 4 + 6 + 8);
    assert_eq!([number(&file, NOTES).await?, bus.admin().depth(JOBS).await?.dead as i64], [5, 5]);
    Ok(())
}

#[tokio::test]
async fn nothing_commits_after_a_statement_has_rolled_the_transaction_back() -> Verdict {
    async fn handle(_: Job, mut tx: Tx) {
        let _ = tx.execute("INSERT OR ROLLBACK INTO effects VALUES (-1)").await;
        let _ = write(&mut tx, 1).await;
    }
    let (file, bus) = shop().await?;
    let _worker = bus.start([jobs().handle(handle)]).await?;
    bus.send(Job(0)).await?;
    until(&file, UNFINISHED, 0).await?;
    assert_eq!([number(&file, EFFECTS).await?, bus.admin().depth(JOBS).await?.dead as i64], [0, 1]);
    Ok(())
}

#[tokio::test]
async fn a_dropped_transaction_frees_the_lock_even_from_an_endless_statement() -> Verdict {
    let (file, bus) = shop().await?;
    let (mut transaction, _) = SqliteStore::connect(&file.url()).await?.begin(&[]).await?;
    let connection = transaction.connection().downcast_mut().ok_or("not SQLite")?;
    write(connection, 1).await?;
    let endless =
        "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n FROM r) SELECT max(n) FROM r";
    assert!(timeout(Duration::from_millis(50), connection.execute(endless)).await.is_err());
    drop(transaction);
    bus.send(Note(1)).await?;
    assert_eq!([number(&file, EFFECTS).await?, number(&file, NOTES).await?], [0, 1]);
    Ok(())
}

#[tokio::test]
async fn the_applications_transaction_sends_and_schedules_only_if_it_commits() -> Verdict {
    let (file, bus) = shop().await?;
    let pool = sqlx::SqlitePool::connect(&file.url()).await?;
    for commits in [false, true] {
        let mut tx = pool.begin().await?;
        // This takes the lock before the queue `notes` has been declared.
        write(&mut tx, 1).await?;
        bus.send(Note(1)).in_tx(&mut tx).await?;
        bus.send(Note(2)).after(AN_HOUR).schedule_key("later").in_tx(&mut tx).await?;
        if commits {
            tx.commit().await?
        } else {
            tx.rollback().await?
        }
        let scheduled = bus.admin().scheduled(9).await?.len() as i64;
        let found = [number(&file, EFFECTS).await?, number(&file, NOTES).await?, scheduled];
        assert_eq!(found, [i64::from(commits); 3]);
    }
    until(&file, "SELECT count(*) FROM busway_queues WHERE name = 'notes'", 1).await
}

#[tokio::test]
async fn a_transaction_on_another_file_or_of_another_type_is_refused() -> Verdict {
    let ((_file, bus), (other, _)) = (shop().await?, shop().await?);
    let mut connection = other.sql().await?;
    let mut tx = connection.begin().await?;
    assert_says(bus.send(Note(1)).in_tx(&mut tx).await, "it is on another database");
    tx.commit().await?;
    assert_eq!(number(&other, NOTES).await?, 0);
    assert_says(bus.send(Note(1)).in_tx(&mut Box::new(0)).await, "not one of sqlx");
    Ok(())
}

#[tokio::test]
async fn as_another_brokers_store_the_file_is_an_outbox() -> Verdict {
    let (file, _) = shop().await?;
    let store = SqliteStore::connect(&file.url()).await?;
    let bus = Bus::builder(busway::MemoryTransport::new()).store(store).await?;
    let record = async |Job(n): Job, mut tx: Tx| write(&mut tx, n).await;
    let _worker = bus.start([jobs().handle(record)]).await?;
    let mut connection = file.sql().await?;
    let mut tx = connection.begin().await?;
    bus.send(Job(1)).in_tx(&mut tx).await?;
    bus.send(Job(2)).partition_key("a").in_tx(&mut tx).await?;
    tx.commit().await?;
    until(&file, EFFECTS, 2).await
}

#[tokio::test]
async fn a_saga_on_two_workers_loses_no_update() -> Verdict {
    #[derive(Default, Serialize, Deserialize)]
    struct Total(i64, u32);

    impl SagaState for Total {
        const NAME: &str = "total";
    }

    async fn add(Job(n): Job, mut total: Saga<Total>, mut tx: Tx) -> Verdict {
        *total = Total(total.0 + n, total.1 + 1);
        if total.1 == 20 {
            write(&mut tx, total.0).await?;
            total.finish();
        }
        Ok(())
    }
    let (file, bus) = shop().await?;
    let second = Bus::builder(SqliteTransport::connect(&file.url()).await?).await?;
    let totals = || [jobs().handle(add.starts_saga(|_| "all"))];
    let _workers = (bus.start(totals()).await?, second.start(totals()).await?);
    for n in 1..=20 {
        bus.send(Job(n)).await?;
    }
    until(&file, "SELECT coalesce(sum(n), 0) FROM effects", 210).await
}
