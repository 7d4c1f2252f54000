use crate::transactions::prelude::*;

pub(crate) async fn run(OwnStore(bus): OwnStore) -> Verdict {
    let started = bus.start(Endpoint::new(INBOX).handle(write_and_tell)).await;

    let error = started.err().ok_or("it started")?.to_string();
    assert!(error.contains("`Tx` needs PostgreSQL or SQLite as the store"), "{error}");
    Ok(())
}
