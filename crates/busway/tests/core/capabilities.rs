//! What a bus does about a transport that lacks something.

use std::sync::Arc;

use busway::prelude::*;
use busway::store::Store;
use busway::transport::{Capabilities, Transport};
use busway::{BusBuilder, MemoryStore, MemoryTransport};
use busway_test::tap::{Tap, tapped};

use crate::support::*;

#[derive(Debug)]
struct Plain;

impl Tap for Plain {
    fn capabilities(&self, inner: &dyn Transport) -> Capabilities {
        let mut capabilities = Capabilities::new("acme");
        (capabilities.max_delay, capabilities.clock) = (secs(86_400), inner.capabilities().clock);
        capabilities
    }

    fn store(&self, _: &dyn Transport) -> Option<Arc<dyn Store>> {
        None
    }
}

fn plain() -> BusBuilder {
    Bus::builder(tapped(Arc::new(MemoryTransport::new()), Arc::new(Plain)))
}

#[tokio::test(start_paused = true)]
async fn a_delay_that_is_too_long_for_the_broker_waits_in_the_store() {
    let refused = plain().await.unwrap().send(Job(0)).after(secs(86_401)).await.unwrap_err();
    assert_says(refused, &["limit of 1.0 days", "give the bus a store"]);

    let (bus, handled) = (plain().store(MemoryStore::new()).await.unwrap(), Notes::<u32>::new());
    let note = async |Job(number), handled: State<Notes<u32>>| handled.push(number);
    let _worker = bus.start(jobs().state(handled.clone()).handle(note)).await.unwrap();
    bus.send(Job(1)).after(secs(100_000)).await.unwrap();

    sleep(secs(99_999)).await;
    assert_eq!((handled.take(), depth(&bus).await.delayed), (vec![], Some(0)));
    sleep(secs(2)).await;
    assert_eq!(handled.take(), [1]);
}

#[tokio::test(start_paused = true)]
async fn order_and_requests_are_refused_with_the_cause() {
    let bus = plain().store(MemoryStore::new()).await.unwrap();

    let problems = start_problems(&bus, jobs().ordered().handle(async |_: Job| {})).await;
    let asked = bus.request(Job(1)).await.unwrap_err();

    assert_says(problems.concat(), &["acme cannot give a queue one reader", "`.ordered()`"]);
    assert_says(asked, &["acme cannot carry replies"]);
    assert!(bus.admin().endpoints().await.unwrap().is_empty());
}
