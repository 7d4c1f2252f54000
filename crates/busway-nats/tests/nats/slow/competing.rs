//! Several workers that race for the messages of one queue.

use std::cell::RefCell;
use std::time::Duration;

use busway::BoxError;
use busway::transport::{Due, Outcome, Settlement, Transport};
use futures_util::future::try_join_all;

use crate::own_server::OwnServer;
use crate::support::{Verdict, addressed, declared, job, open};

const MESSAGES: usize = 30_000;

#[tokio::test]
#[ignore = "needs nats-server"]
async fn racing_workers_get_each_message_once_and_uncounted() -> Verdict {
    let server = OwnServer::start("").await?;
    let transport = declared(&server.url()).await?;
    let seen = RefCell::new(vec![0; MESSAGES]);
    let send = async {
        for start in (0..MESSAGES).step_by(100) {
            let due =
                if start % 500 == 0 { Due::After(Duration::from_millis(200)) } else { Due::Now };
            let batch = Vec::from_iter((start..start + 100).map(|n| addressed(due, job(n))));
            transport.send(&batch, None).await.into_iter().try_for_each(|sent| sent.map(drop))?;
        }
        Ok::<_, BoxError>(())
    };
    let work = async |_| {
        let receiver = open(&declared(&server.url()).await?).await?;
        while seen.borrow().contains(&0) {
            let mut done = Vec::new();
            for one in receiver.fetch(64).await? {
                assert_eq!(one.redeliveries, 0);
                seen.borrow_mut()[one.envelope.id().unwrap_or_default().parse::<usize>()?] += 1;
                done.push(Settlement::new(one.receipt, Outcome::Done));
            }
            receiver.settle(&done).await?;
        }
        Ok::<_, BoxError>(receiver.close().await?)
    };
    let all = async { tokio::try_join!(send, try_join_all((0..4).map(work))) };
    tokio::time::timeout(Duration::from_secs(120), all).await??;
    assert_eq!(seen.borrow().iter().filter(|times| **times != 1).count(), 0, "some came twice");
    Ok(())
}
