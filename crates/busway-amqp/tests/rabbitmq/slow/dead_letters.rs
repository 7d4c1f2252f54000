use busway::transport::Admin;

use crate::dead_letters::list;
use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs RabbitMQ"]
async fn a_hundred_thousand_letters_are_listed_and_replayed_in_order() {
    let vhost = Vhost::new();
    let transport = vhost.transport().await;
    fill(&transport, "busway.dead.jobs", 0..100_000).await;

    for pages in [1, 200, 1, 200] {
        assert!(list(&transport, 500, pages).await.into_iter().eq(0..500 * pages as u64));
    }

    let replayed = vhost.bus().await.admin().dead_letters("jobs").replay().await.unwrap();
    let depth = transport.depth("jobs").await.unwrap();
    assert_eq!((replayed, depth.ready, depth.dead), (100_000, 100_000, 0));
}
