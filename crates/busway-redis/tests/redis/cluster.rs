use std::time::Duration;

use crate::backlogs;
use crate::fixture::{Job, STREAM, Seen, Tick, bus, until, until_async, working};
use crate::order::Attempts;
use crate::replies::{Fill, filler};
use crate::server::{Port, Server};

struct Cluster {
    nodes: Vec<Server>,
    gossip: Vec<Port>,
}

impl Cluster {
    /// Three primaries, of which the first has the queue `jobs`.
    async fn start() -> Self {
        let mut cluster = Self { nodes: Vec::new(), gossip: Vec::new() };
        for _ in 0..3 {
            cluster.add_node().await;
        }
        let mut ranges = [0..5000, 5000..11000, 11000..16384];
        let slot = cluster.slot_of_jobs();
        ranges.sort_by_key(|range| !range.contains(&slot));
        for (node, range) in cluster.nodes.iter().zip(ranges) {
            node.run(&format!("CLUSTER ADDSLOTSRANGE {} {}", range.start, range.end - 1));
        }
        cluster.settle().await;
        cluster
    }

    async fn add_node(&mut self) {
        let gossip = Port::reserve();
        let config = "cluster-enabled yes\ncluster-node-timeout 2000\ncluster-port";
        let node = Server::start(&format!("{config} {}", gossip.number)).await;
        node.run(&format!("CLUSTER SET-CONFIG-EPOCH {}", self.nodes.len() + 1));
        for other in &self.nodes {
            other.run(&format!("CLUSTER MEET 127.0.0.1 {} {}", node.port(), gossip.number));
        }
        self.nodes.push(node);
        self.gossip.push(gossip);
    }

    async fn settle(&self) {
        for node in &self.nodes {
            let is_up = || node.ask::<String>("CLUSTER INFO").contains("cluster_state:ok");
            until("the cluster is up", is_up).await;
        }
    }

    fn slot_of_jobs(&self) -> u16 {
        self.nodes[0].ask(&format!("CLUSTER KEYSLOT {STREAM}"))
    }

    fn id(&self, index: usize) -> String {
        self.nodes[index].ask("CLUSTER MYID")
    }
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn events_delays_keys_and_marks_work_across_a_cluster() {
    let cluster = Cluster::start().await;
    let bus = bus(&cluster.nodes[1].url()).await;
    let seen = ["a", "b", "c"].map(|name| (name, Seen::default()));
    let endpoints = seen.each_ref().map(|(name, seen)| seen.endpoint(name).idempotent());
    let _worker = bus.start(endpoints).await.unwrap();

    bus.publish_all((0..500).map(Tick)).await.unwrap();
    bus.publish(Tick(500)).schedule_key("k").after(Duration::from_millis(50)).await.unwrap();
    for (_, seen) in &seen {
        seen.all_of(0..501).await;
    }
    for node in &cluster.nodes {
        assert_eq!(node.ask::<Vec<String>>("KEYS busway:{[abc]}:queue").len(), 1);
        assert_eq!(node.info("errorstat_MOVED"), "");
    }
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn no_send_fails_while_its_queue_moves_to_another_primary() {
    let cluster = Cluster::start().await;
    let (bus, _worker, seen) = working(&cluster.nodes[0].url()).await;
    let (slot, from, to) = (cluster.slot_of_jobs(), &cluster.nodes[0], &cluster.nodes[1]);
    let steps = [
        (to, format!("CLUSTER SETSLOT {slot} IMPORTING {}", cluster.id(0))),
        (from, format!("CLUSTER SETSLOT {slot} MIGRATING {}", cluster.id(1))),
        (from, format!("MIGRATE 127.0.0.1 {} {STREAM} 0 5000", to.port())),
        (to, format!("CLUSTER SETSLOT {slot} NODE {}", cluster.id(1))),
        (from, format!("CLUSTER SETSLOT {slot} NODE {}", cluster.id(1))),
    ];
    for (number, (node, step)) in (0..).zip(steps) {
        node.run(&step);
        bus.send(Job(number)).await.unwrap();
    }
    seen.all_of(0..5).await;
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn requests_and_order_work_across_a_cluster() {
    let cluster = Cluster::start().await;
    let (url, attempts) = (cluster.nodes[1].url(), Attempts::default());
    let serving = bus(&url).await;
    let _worker = serving.start([attempts.endpoint(), filler()]).await.unwrap();

    Attempts::send(&serving, 100).await;
    attempts.are_in_order(&serving, 100).await;
    // Each bus has an inbox in a slot of its own.
    for size in 0..12 {
        assert_eq!(bus(&url).await.request(Fill(size)).await.unwrap().len(), size);
    }
    assert!(cluster.nodes.iter().all(|node| node.info("errorstat_MOVED").is_empty()));
}

#[tokio::test]
#[ignore = "needs REDIS_URL"]
async fn a_backlog_is_found_and_moved_across_a_cluster() {
    let cluster = Cluster::start().await;
    let forget = || {
        for node in &cluster.nodes {
            // The two that do not have the key answer with a redirection.
            let _ = node.try_call::<()>(redis::cmd("DEL").arg("busway:lists"));
        }
    };
    backlogs::everything_moves(&cluster.nodes[0].url(), forget).await;
}

mod slow {
    use super::*;

    #[tokio::test]
    #[ignore = "needs REDIS_URL"]
    async fn a_cluster_loses_the_only_seed_and_no_confirmed_send() {
        let mut cluster = Cluster::start().await;
        cluster.add_node().await;
        cluster.settle().await;
        let (primary, replica) = (cluster.id(0), &cluster.nodes[3]);
        replica.run(&format!("CLUSTER REPLICATE {primary}"));
        cluster.nodes[0].await_replica().await;
        for node in &cluster.nodes {
            let knows =
                || node.ask::<String>("CLUSTER NODES").contains(&format!("slave {primary}"));
            until("every node knows the replica", knows).await;
        }

        let url = format!("redis+cluster://127.0.0.1:{}", cluster.nodes[0].port());
        let (sender, _worker, seen) = working(&url).await;
        let careful = bus(&format!("{url}?replicas=1")).await;
        careful.send_all((0..100).map(Job)).after(Duration::from_secs(2)).await.unwrap();

        cluster.nodes[0].kill();
        until_async("a send succeeds", async || sender.send(Job(100)).await.is_ok()).await;
        seen.all_of(0..101).await;
    }
}
