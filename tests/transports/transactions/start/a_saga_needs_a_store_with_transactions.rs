use crate::transactions::prelude::*;
use crate::transactions::support::counter::Counter;

pub(crate) async fn run(OwnStore(bus): OwnStore) -> Verdict {
    let handler = (async |_: Job, _: Saga<Counter>| {}).starts_saga(|job| job.0);
    let started = bus.start(Endpoint::new(INBOX).handle(handler)).await;

    let error = started.err().ok_or("it started")?.to_string();
    assert!(error.contains("a saga needs PostgreSQL or SQLite as the store"), "{error}");
    Ok(())
}
