//! What can be said of a broker without asking it anything. AMQP shows no policy or setting.

use busway_core::transport::Finding;

use crate::Delays;
use crate::connection::Server;

/// The first series whose queues can dead-letter without loss, as delays need.
const OLDEST: [u32; 2] = [3, 10];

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
