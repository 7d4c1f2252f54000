use std::fmt::Display;

use busway_core::transport::{BrokerError, TlsFiles};
use lapin::uri::AMQPUri;

use crate::Delays;

/// The options that lapin reads from the URL itself.
const LAPIN_OPTIONS: &[&str] =
    &["auth_mechanism", "channel_max", "connection_timeout", "frame_max", "heartbeat"];

/// All that a URL says.
#[derive(Debug, Default)]
pub(crate) struct Address {
    /// At least one. They differ only in host and port.
    pub(super) nodes: Vec<AMQPUri>,
    pub(super) tls: TlsFiles,
    pub(crate) delays: Delays,
}

impl Address {
    pub(crate) fn parse(url: &str) -> Result<Self, BrokerError> {
        let (scheme, rest) = url
            .trim()
            .split_once("://")
            .ok_or_else(|| invalid("it must start with amqp:// or amqps://"))?;
        let (authority, tail) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        // Otherwise part of a password could pass for a host or an option, and be quoted as one.
        if tail.contains('@') {
            return Err(invalid("percent-encode any / ? # in the password, and any @ after it"));
        }
        let (login, hosts) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));

        let mut address = Self::default();
        for host in hosts.split(',') {
            if host.is_empty() && !hosts.is_empty() {
                return Err(invalid("its list of hosts has a stray comma"));
            }
            let node = format!("{scheme}://{login}{host}{tail}");
            let mut node: AMQPUri = node.parse().map_err(invalid)?;
            if node.vhost.is_empty() {
                node.vhost = "/".into();
            }
            address.nodes.push(node);
        }
        let query = tail.split_once('?').map_or("", |(_, query)| query);
        for (name, value) in url::form_urlencoded::parse(query.as_bytes()) {
            address.set(&name, &value)?;
        }
        Ok(address)
    }

    fn set(&mut self, option: &str, value: &str) -> Result<(), BrokerError> {
        match (option, value) {
            ("delays", "cascade") => self.delays = Delays::Cascade,
            ("delays", "plugin") => self.delays = Delays::Plugin,
            ("delays", _) => return Err(invalid("`delays` must be `cascade` or `plugin`")),
            ("cacertfile", path) => self.tls.authorities = Some(path.into()),
            ("certfile", path) => self.tls.certificate = Some(path.into()),
            ("keyfile", path) => self.tls.key = Some(path.into()),
            _ if LAPIN_OPTIONS.contains(&option) => {}
            _ => {
                return Err(invalid(format_args!(
                    "`{option}` is not among its options: {}, cacertfile, certfile, keyfile, delays",
                    LAPIN_OPTIONS.join(", "),
                )));
            }
        }
        Ok(())
    }
}

pub(super) fn invalid(problem: impl Display) -> BrokerError {
    BrokerError::refused(format_args!("the RabbitMQ URL is not valid: {problem}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_path_and_an_empty_one_mean_the_default_virtual_host() {
        for url in ["amqp://mq", "amqp://mq/", "amqp://mq/%2f", "amqp://mq/?heartbeat=5"] {
            assert_eq!(Address::parse(url).unwrap().nodes[0].vhost, "/", "{url}");
        }
    }

    #[test]
    fn several_hosts_share_the_rest_of_the_url() {
        let address = Address::parse("amqps://me:a,b@one,two:7,[::1]/shop?delays=plugin").unwrap();

        let hosts = address.nodes.iter().map(|node| (&*node.authority.host, node.authority.port));
        assert_eq!(Vec::from_iter(hosts), [("one", 5671), ("two", 7), ("::1", 5671)]);
        assert!(address.nodes.iter().all(|node| node.authority.userinfo.password == "a,b"));
        assert!(address.nodes.iter().all(|node| node.vhost == "shop"));
        assert_eq!(address.delays, Delays::Plugin);
    }

    #[test]
    fn a_bad_url_is_refused_without_its_password() {
        for url in [
            "me:hunter2@mq",
            "http://me:hunter2@mq",
            "amqp://me:hunter2@mq:port",
            "amqp://me:hunter2@mq,",
            "amqp://me:1/hunter2@mq",
            "amqp://me:1?hunter2@mq",
            "amqp://me:hunter2@mq?delays=soon",
            "amqp://me:hunter2@mq?verify=verify_none",
        ] {
            let error = Address::parse(url).unwrap_err().to_string();
            assert!(!error.contains("hunter2"), "{error}");
        }
    }
}
