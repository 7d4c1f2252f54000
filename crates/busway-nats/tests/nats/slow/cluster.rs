//! Three nodes on loopback.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::time::Duration;

use busway::BoxError;
use busway::transport::{
    Destination, Due, Outcome, QueueSpec, ReceiverOptions, Settlement, Setup, Transport,
};
use serde_json::json;
use tokio::time::{sleep, timeout};

use crate::fixture::{call, client};
use crate::own_server::{OwnServer, free_port};
use crate::support::{QUEUE, Verdict, addressed, declared, eventually, job};

const MESSAGES: usize = 3000;

async fn three_nodes() -> Result<Vec<OwnServer>, BoxError> {
    let ports = [free_port()?, free_port()?, free_port()?];
    let routes = ports.map(|port| format!("\"nats://127.0.0.1:{port}\"")).join(",");
    let mut nodes = Vec::new();
    for (number, port) in ports.iter().enumerate() {
        let cluster = format!("name: three, listen: \"127.0.0.1:{port}\", routes: [{routes}]");
        nodes.push(
            OwnServer::start(&format!("server_name: n{number}\ncluster {{ {cluster} }}")).await?,
        );
    }
    Ok(nodes)
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn a_cluster_that_loses_its_leader_under_traffic_loses_no_message() -> Verdict {
    let mut nodes = three_nodes().await?;
    let first = nodes[0].url();
    let setup = eventually(async || declared(&first).await).await?;
    setup.declare(&QueueSpec::new(QUEUE).subscribing(["job"]), Setup::Create).await?;
    let info = call(&client(&first).await?, "STREAM.INFO.busway_queue_jobs", json!({})).await?;
    assert_eq!(info["config"]["num_replicas"], 3);
    let leader = (0..3).find(|number| info["cluster"]["leader"] == format!("n{number}"));
    // With the leader first in the URL, the transport loses its connection too.
    nodes.swap(0, leader.ok_or("the stream has no leader")?);
    let url = Vec::from_iter(nodes.iter().map(OwnServer::url)).join(",");
    let transport = eventually(async || declared(&url).await).await?;
    let pinned = declared(&nodes[0].url()).await?;
    let options = ReceiverOptions::new(Duration::from_secs(5));
    let receiver = eventually(async || Ok(transport.receiver(QUEUE, options).await?)).await?;

    let seen = RefCell::new(BTreeSet::new());
    let outgoing = |number| match number % 3 {
        0 => addressed(Due::Now, job(number)),
        1 => addressed(Due::After(Duration::from_millis(200)), job(number)),
        _ => addressed(Due::Now, job(number)).to(Destination::Subscribers),
    };
    // Only what was refused is sent again, so a message that was accepted and lost never comes.
    let send = async {
        for start in (0..MESSAGES).step_by(30) {
            let mut unsent = Vec::from_iter((start..start + 30).map(outgoing));
            while !unsent.is_empty() {
                let mut results = transport.send(&unsent, None).await.into_iter();
                unsent.retain(|_| results.next().is_some_and(|result| result.is_err()));
                sleep(Duration::from_millis(10)).await;
            }
        }
    };
    let receive = async {
        while seen.borrow().len() < MESSAGES {
            let Ok(taken) = receiver.wait(50, Duration::from_secs(1)).await else {
                sleep(Duration::from_millis(100)).await;
                continue;
            };
            seen.borrow_mut().extend(taken.iter().map(|one| one.envelope.id().map(str::to_owned)));
            let done = taken.into_iter().map(|one| Settlement::new(one.receipt, Outcome::Done));
            // A message whose acknowledgement fails comes again, which is allowed.
            let _ = receiver.settle(&Vec::from_iter(done)).await;
        }
    };
    let kill = async {
        while seen.borrow().len() < MESSAGES / 5 {
            sleep(Duration::from_millis(1)).await;
        }
        nodes[0].kill();
    };
    let _ = timeout(Duration::from_secs(120), async { tokio::join!(send, receive, kill) }).await;
    let lost = (0..MESSAGES).filter(|number| !seen.borrow().contains(&Some(number.to_string())));
    assert_eq!(Vec::from_iter(lost), [0; 0], "these never came");

    // A host that the URL does not name could be a way around a proxy.
    assert!(pinned.send(&[outgoing(0)], None).await[0].is_err());
    Ok(())
}
