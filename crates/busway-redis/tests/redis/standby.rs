//! Renewing leases while the application's runtime is blocked.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use busway::store::{GroupedEntry, TimedChange, TimedEntry};
use busway::transport::{
    Access, Due, Receiver, ReceiverOptions, Runtime, Transport, standby_runtime,
};
use busway_redis::RedisStore;
use busway_test::conformance::StoreExt;

use crate::fixture::{LONG, declared, finish, outgoing};
use crate::server::Server;

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn every_receiver_renews_while_the_only_thread_is_blocked() {
    let server = Server::start("").await;
    let transport = declared(&server.url()).await;
    let store = RedisStore::connect(&server.url()).await.unwrap();
    let batch = [0, 1, 2, 3].map(|number| outgoing(number, &[]));
    transport.send(&batch, None).await;
    for (key, message) in ["a", "b"].into_iter().zip(batch) {
        let envelope = message.envelope;
        let add = TimedChange::Add(TimedEntry::new(None, Due::Now, envelope.clone()));
        store.change_timed("bus", &[add]).await.unwrap();
        store.append("l", &[GroupedEntry::new(key.into(), envelope)]).await.unwrap();
    }

    for receiver in [
        transport.receiver("jobs", ReceiverOptions::new(LONG).with_access(Access::Exclusive)).await,
        transport.receiver("jobs", ReceiverOptions::new(LONG)).await,
        store.open_timed("bus", LONG).await,
        store.open_grouped("l", LONG).await,
    ] {
        let receiver: Arc<dyn Receiver> = receiver.unwrap().into();
        let held = receiver.fetch(2).await.unwrap();
        finish(&*receiver, &held[1..]).await;
        server.run("CONFIG RESETSTAT");

        let (receipts, (answer, answered)) =
            ([0, 1].map(|n| held[n].receipt.clone()), mpsc::channel());
        let renew = async move { answer.send(receiver.renew(&receipts, Runtime::Standby).await) };
        standby_runtime().unwrap().spawn(renew);
        let lost = answered.recv_timeout(Duration::from_secs(60)).unwrap().unwrap();
        assert_eq!(lost.lost, [held[1].receipt.clone()]);
        assert!(server.info("cmdstat_xclaim").starts_with("calls=1,"));
    }
}
