//! A process of its own, so that no other test adds to the memory that it measures.

#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used, reason = "the helpers are test code too")]

#[allow(dead_code, unused_imports, reason = "the other tests use the rest")]
#[path = "rabbitmq/support/mod.rs"]
mod support;

mod slow {
    use busway::transport::{Access, FETCH_BYTES, ReceiverOptions, Transport};

    use super::support::*;

    const LARGE: usize = 2 << 20;
    const SMALL_ONES: u64 = 100;
    const ALL: u64 = SMALL_ONES + 150;

    fn peak_memory() -> usize {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let line = status.lines().find(|line| line.starts_with("VmHWM:")).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap() << 10
    }

    fn large_body(number: u64) -> Vec<u8> {
        vec![number as u8; LARGE]
    }

    #[tokio::test]
    #[ignore = "needs RabbitMQ"]
    async fn large_messages_behind_small_ones_arrive_whole_and_in_order_in_bounded_memory() {
        let vhost = Vhost::new();
        let transport = vhost.transport().await;
        let before = peak_memory();

        for is_sole in [false, true] {
            fill(&transport, "jobs", 0..SMALL_ONES).await;
            for number in SMALL_ONES..ALL {
                let mut job = job_for("jobs", number);
                job.envelope.body = large_body(number).into();
                transport.send(&[job], None).await.remove(0).unwrap();
            }
            let receiver = match is_sole {
                true => transport
                    .receiver("jobs", ReceiverOptions::new(LEASE).with_access(Access::Exclusive))
                    .await
                    .unwrap(),
                false => transport.receiver("jobs", ReceiverOptions::new(LEASE)).await.unwrap(),
            };
            receiver.set_window(2000);
            let mut batch = take(&*receiver, 1).await;
            // The answer to this comes behind all that the broker has pushed.
            until(async || vhost.ready("jobs").await == 0).await;
            receiver.flush().await.unwrap();

            let mut next = 0;
            loop {
                for delivery in &batch {
                    assert_eq!((number(delivery), delivery.redeliveries), (next, 0));
                    assert!(next < SMALL_ONES || delivery.envelope.body == large_body(next));
                    next += 1;
                }
                finish(&*receiver, &batch).await;
                if next == ALL {
                    break;
                }
                batch = in_time(receiver.wait(512, PATIENCE * 2)).await.unwrap();
                let bytes: usize = batch.iter().map(|one| one.envelope.body.len()).sum();
                assert!(bytes < FETCH_BYTES + LARGE, "one fetch brought {bytes} bytes");
            }
            receiver.close().await.unwrap();
            until(async || vhost.consumers("jobs").await == 0).await;
            vhost.foreign().await.queue_purge("jobs".into(), Default::default()).await.unwrap();

            let grown = (peak_memory() - before) >> 20;
            println!("300 MiB of messages took {grown} MiB");
            assert!(grown < 150);
        }
    }
}
