use busway::transport::{ReceiverOptions, Transport};

use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs RabbitMQ"]
async fn growing_and_closing_on_a_backlog_reorder_repeat_and_count_nothing() {
    let vhost = Vhost::new();
    let transport = vhost.transport().await;
    fill(&transport, "jobs", 0..12_000).await;
    let receiver = transport.receiver("jobs", ReceiverOptions::new(LEASE)).await.unwrap();

    let mut seen = Vec::new();
    while seen.len() < 6000 {
        receiver.set_window(10 + seen.len().min(2000));
        let batch = take(&*receiver, 10).await;
        finish(&*receiver, &batch[1..]).await;
        finish(&*receiver, &batch[..1]).await;
        seen.extend(batch);
    }
    receiver.set_window(0);
    receiver.close().await.unwrap();

    assert!(seen.iter().map(number).eq(0..6000));
    until(async || vhost.ready("jobs").await >= 6000).await;
    let receiver = transport.receiver("jobs", ReceiverOptions::new(LEASE)).await.unwrap();
    receiver.set_window(10_000);
    seen.extend(take(&*receiver, 6000).await);
    seen.sort_by_key(number);
    assert!(seen.iter().map(number).eq(0..12_000));
    assert!(seen.iter().all(|delivery| delivery.redeliveries == 0));
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_window_that_shrinks_gives_the_surplus_to_other_workers() {
    let vhost = Vhost::new();
    let transport = vhost.transport().await;
    fill(&transport, "jobs", 0..1000).await;
    let slowed = transport.receiver("jobs", ReceiverOptions::new(LEASE)).await.unwrap();
    slowed.set_window(2000);
    take(&*slowed, 1).await;
    until(async || vhost.ready("jobs").await == 0).await;

    slowed.set_window(10);

    let other = transport.receiver("jobs", ReceiverOptions::new(LEASE)).await.unwrap();
    other.set_window(2000);
    assert!(take(&*other, 979).await.iter().all(|delivery| delivery.redeliveries == 0));
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn acks_pass_a_held_message_without_covering_it() {
    let vhost = Vhost::new();
    let transport = vhost.transport().await;
    fill(&transport, "jobs", 0..2000).await;
    let receiver = transport.receiver("jobs", ReceiverOptions::new(LEASE)).await.unwrap();
    receiver.set_window(256);

    take(&*receiver, 1).await;
    for _ in 1..2000 {
        finish(&*receiver, &take(&*receiver, 1).await).await;
    }
    receiver.close().await.unwrap();

    until(async || vhost.ready("jobs").await > 0).await;
    assert_eq!(vhost.ready("jobs").await, 1);
    let receiver = transport.receiver("jobs", ReceiverOptions::new(LEASE)).await.unwrap();
    assert_eq!(number(&take(&*receiver, 1).await[0]), 0);
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_window_of_zero_hands_back_what_was_pushed_until_it_opens_again() {
    let vhost = Vhost::new();
    let transport = vhost.transport().await;
    fill(&transport, "jobs", 0..20).await;
    let receiver = transport.receiver("jobs", ReceiverOptions::new(LEASE)).await.unwrap();
    take(&*receiver, 1).await;

    receiver.set_window(0);
    until(async || vhost.ready("jobs").await == 19).await;
    receiver.set_window(64);

    assert!(take(&*receiver, 19).await.iter().all(|delivery| delivery.redeliveries == 0));
}
