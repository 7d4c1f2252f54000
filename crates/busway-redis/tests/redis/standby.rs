//! Renewing leases while the application's runtime is blocked.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use busway::store::{Keyed, Lines, Store, WaitingChange};
use busway::transport::{Due, Receiver, Transport, standby_runtime};
use busway_redis::RedisStore;

use crate::fixture::{LONG, declared, finish, outgoing};
use crate::server::Server;

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn every_receiver_renews_while_the_only_thread_is_blocked() {
    let server = Server::start("").await;
    let transport = declared(&server.url()).await;
    let store = RedisStore::connect(&server.url()).await.unwrap();
    let batch = [0, 1, 2, 3].map(|number| outgoing(number, &[]));
    transport.send(&batch).await;
    for (key, message) in ["a", "b"].into_iter().zip(batch) {
        let envelope = message.envelope;
        let add = WaitingChange::Add { key: None, due: Due::Now, envelope: envelope.clone() };
        store.change_waiting("bus", &[add]).await.unwrap();
        store.append("l", &[Keyed { key: key.into(), envelope }]).await.unwrap();
    }

    for receiver in [
        transport.sole_receiver("jobs", LONG).await,
        transport.receiver("jobs", LONG).await,
        store.waiting("bus", LONG).await,
        store.receiver("l", LONG).await,
    ] {
        let receiver: Arc<dyn Receiver> = receiver.unwrap().into();
        let held = receiver.fetch(2).await.unwrap();
        finish(&*receiver, &held[1..]).await;
        server.run("CONFIG RESETSTAT");

        let (receipts, (answer, answered)) = ([held[0].receipt, held[1].receipt], mpsc::channel());
        let renew = async move { answer.send(receiver.renew_on_standby(&receipts).await) };
        standby_runtime().unwrap().spawn(renew);
        let lost = answered.recv_timeout(Duration::from_secs(60)).unwrap().unwrap();
        assert_eq!(lost, receipts[1..]);
        assert!(server.info("cmdstat_xclaim").starts_with("calls=1,"));
    }
}
