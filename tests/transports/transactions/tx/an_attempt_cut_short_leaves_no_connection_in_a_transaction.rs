use crate::transactions::prelude::*;

const STALL: &str = "CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS \
    'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NEW; END'";

/// Where to stall the beginning, the handler's query and the commit.
const STALLS: [(&str, &str, &str); 3] = [
    ("TRIGGER", "busway.marks", ""),
    ("TRIGGER", "effects", ""),
    ("CONSTRAINT TRIGGER", "effects", "INITIALLY DEFERRED"),
];

const SESSIONS: &str = "pg_stat_activity WHERE datname = current_database()";

pub(crate) async fn run(rig: Rig) -> Verdict {
    let pool = rig.pool(1)?;
    let bus = rig.bus_on_pool(&pool).await?;
    let inbox = || rig.inbox().shutdown_timeout(millis(200)).lease(secs(2)).handle(write_and_tell);
    rig.run(STALL).await?;

    for (job, (trigger, table, when)) in (0..).zip(STALLS) {
        let action = "FOR EACH ROW EXECUTE FUNCTION stall()";
        rig.run(&format!("CREATE {trigger} stall AFTER INSERT ON {table} {when} {action}")).await?;
        let mut blocker = rig.begin().await?;
        sqlx::query("SELECT pg_advisory_xact_lock(1)").execute(&mut *blocker).await?;
        let worker = bus.start(inbox()).await?;
        bus.send(Job(job)).await?;
        let stalled = format!("{SESSIONS} AND wait_event = 'advisory'");
        eventually("the stall", async || rig.count(&stalled).await, |&count| count > 0).await?;

        worker.shutdown().await?;
        blocker.rollback().await?;

        let is_fresh = sqlx::raw_sql("SELECT now() = statement_timestamp()").fetch_one(&pool);
        assert!(sqlx::Row::get::<bool, _>(&is_fresh.await?, 0), "{trigger} on {table}");
        let open = format!("{SESSIONS} AND state LIKE 'idle in transaction%'");
        eventually("the rollback", async || rig.count(&open).await, |&count| count == 0).await?;

        rig.run(&format!("DROP TRIGGER stall ON {table}")).await?;
        let worker = bus.start(inbox()).await?;
        assert_eq!(rig.told(job as usize + 1).await?, numbers(0..job + 1));
        worker.shutdown().await?;
    }

    assert_eq!(rig.effects().await?, [0, 1, 2]);
    Ok(())
}
