//! What an operator should know about a broker.

use std::time::Duration;

use busway_core::transport::Finding;
use tokio::time::{sleep, timeout};

use crate::Delays;
use crate::connection::{Dialer, Server};
use crate::topology::Topology;

/// The first series whose queues can dead-letter without loss, as delays need.
const OLDEST: [u32; 2] = [3, 10];

/// The longest that a start waits for the canary messages (see `topology::canaries`).
const GLANCE: Duration = Duration::from_secs(3);

/// How long `examine` watches a fresh canary. A longer `message-ttl` shows on a later run.
const WATCH: Duration = Duration::from_millis(5500);

/// The core allows ten seconds.
const EXAMINATION: Duration = Duration::from_secs(9);

/// The harmful policies that the canaries already show. Errors, such as no access, are ignored.
pub(crate) async fn glance(topology: &Topology) -> Vec<Finding> {
    let risks = timeout(GLANCE, topology.harmful_policies()).await;
    if risks.is_ok() {
        let _ = timeout(GLANCE, topology.refresh_canary()).await;
    }
    risks.into_iter().flatten().flatten().map(Finding::Risk).collect()
}

/// Harmful policies, and queues that have no leader.
pub(crate) async fn examine(topology: &Topology, dialer: &Dialer) -> Vec<Finding> {
    let policies = async {
        if topology.refresh_canary().await.is_ok() {
            sleep(WATCH).await;
        }
        topology.harmful_policies().await
    };
    let leaders = async {
        let explain = |queue| {
            format!(
                "queue '{queue}' on RabbitMQ has no leader, so it takes and gives no messages: start \
                 the nodes that are down, or if none is, delete the queue and run `busway setup`"
            )
        };
        topology.leaderless(dialer).await.map(|queues| queues.into_iter().map(explain).collect())
    };
    let (policies, leaders) =
        tokio::join!(timeout(EXAMINATION, policies), timeout(EXAMINATION, leaders));
    let mut findings = Vec::new();
    for (subject, risks) in [("policies", policies), ("queues' leaders", leaders)] {
        let unchecked = |cause| Finding::Fact(format!("the {subject} were not checked: {cause}"));
        match risks {
            Ok(Ok(risks)) => findings.extend(risks.into_iter().map(Finding::Risk)),
            Ok(Err(error)) => findings.push(unchecked(error.to_string())),
            Err(_) => findings.push(unchecked("RabbitMQ was too slow to answer".into())),
        }
    }
    findings
}

/// What can be said without asking the broker anything.
pub(crate) fn findings(server: Option<&Server>, delays: Delays, hosts: usize) -> Vec<Finding> {
    let name = server.map_or("a server that gives no version".into(), |server| {
        format!("{} {}", server.product, server.version)
    });
    let mut findings = vec![
        Finding::Fact(name.clone()),
        Finding::Fact(match delays {
            Delays::Cascade => "delayed messages wait in the cascade of quorum queues".into(),
            Delays::Plugin => "delayed messages wait in the delayed-message plugin".into(),
        }),
    ];
    if !server.is_some_and(is_supported) {
        findings.push(Finding::Risk(format!(
            "{name} may lose delayed messages and retries: use RabbitMQ 3.10 or later"
        )));
    }
    if delays == Delays::Plugin && hosts > 1 {
        findings.push(Finding::Risk(
            "the delayed-message plugin keeps each waiting message on one node of the cluster, \
             and loses it with that node: leave out `delays=plugin`"
                .into(),
        ));
    }
    findings
}

fn is_supported(server: &Server) -> bool {
    let numbers = server.version.split('.').map_while(|number| number.parse::<u32>().ok());
    server.product.contains("RabbitMQ") && numbers.ge(OLDEST)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn risks(product: &str, version: &str, delays: Delays, hosts: usize) -> usize {
        let server = Server { product: product.into(), version: version.into() };
        let findings = findings(Some(&server), delays, hosts);
        findings.iter().filter(|finding| matches!(finding, Finding::Risk(_))).count()
    }

    #[test]
    fn old_servers_other_products_and_the_plugin_in_a_cluster_are_risks() {
        assert_eq!(risks("RabbitMQ", "3.10.0", Delays::Cascade, 3), 0);
        assert_eq!(risks("RabbitMQ", "4.2.0-rc.1", Delays::Plugin, 1), 0);
        assert_eq!(risks("RabbitMQ", "3.9.29", Delays::Cascade, 1), 1);
        assert_eq!(risks("Other", "5.0.0", Delays::Cascade, 1), 1);
        assert_eq!(risks("RabbitMQ", "4.2.0", Delays::Plugin, 2), 1);
    }
}
