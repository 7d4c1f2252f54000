use busway::transport::{Admin, Remedy, Transport};

use crate::support::*;

pub(crate) async fn list(transport: &dyn Transport, page: usize, pages: usize) -> Vec<u64> {
    let mut cursor = transport.dead_letters("jobs").await.unwrap();
    let mut numbers = Vec::new();
    for _ in 0..pages {
        numbers.extend(cursor.next(page).await.unwrap().iter().map(number));
    }
    cursor.close().await.unwrap();
    numbers
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn listing_any_part_any_number_of_times_drops_and_reorders_nothing() {
    let vhost = Vhost::new();
    let transport = vhost.transport().await;
    fill(&transport, "busway.dead.jobs", 0..600).await;

    for round in 0..30 {
        let (page, pages) = (1 + round * 37 % 90, 1 + round % 4);
        let expected = Vec::from_iter(0..(page * pages) as u64);
        assert_eq!(list(&transport, page, pages).await, expected, "round {round}");
    }

    assert_eq!(list(&transport, 100, 7).await, Vec::from_iter(0..600));
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_dropped_cursor_leaves_what_it_did_not_remove_in_order() {
    let vhost = Vhost::new();
    let transport = vhost.transport().await;
    fill(&transport, "busway.dead.jobs", 0..600).await;
    list(&transport, 600, 1).await;

    let mut cursor = transport.dead_letters("jobs").await.unwrap();
    let page = cursor.next(200).await.unwrap();
    let even = Vec::from_iter(page.iter().step_by(2).map(|letter| letter.receipt.clone()));
    cursor.settle(&even, Remedy::Remove).await.unwrap();
    drop(cursor);

    let left = (1..200).step_by(2).chain(200..600);
    assert_eq!(list(&transport, 600, 1).await, Vec::from_iter(left));
}
