//! A server's version, and the settings under which it can lose what it has accepted.

use std::collections::HashMap;

use busway_core::transport::Finding;
use redis::{InfoDict, cmd};

use super::connection::Connection;
use super::reply::parse;

/// Hosted servers often hide their settings, and a hidden setting is not reported as a risk.
pub(super) async fn findings(connection: &Connection) -> Vec<Finding> {
    let address = &connection.address;
    let info: InfoDict = match parse(connection.call(&cmd("INFO")).await) {
        Ok(info) => info,
        Err(error) => return vec![Finding::Fact(format!("settings are unchecked: {error}"))],
    };
    let config = connection.call(cmd("CONFIG").arg("GET").arg("appendfsync")).await;
    let config: HashMap<String, String> = parse(config).unwrap_or_default();

    // Valkey gives a Redis version too, which never changes.
    let (name, field) = match info.contains_key(&"valkey_version") {
        true => ("Valkey", "valkey_version"),
        false => ("Redis", "redis_version"),
    };
    let version: String = info.get(field).unwrap_or_default();
    let risks = risks(&info, config.get("appendfsync").map(String::as_str));
    let risks = risks.map(|risk| Finding::Risk(format!("{name} at {address} {risk}")));
    [Finding::Fact(format!("{name} {version} at {address}"))].into_iter().chain(risks).collect()
}

fn risks(info: &InfoDict, fsync: Option<&str>) -> impl Iterator<Item = &'static str> {
    let is_capped = info.get::<u64>("maxmemory").is_some_and(|bytes| bytes > 0);
    let policy = info.get::<String>("maxmemory_policy").filter(|_| is_capped).unwrap_or_default();
    let eviction = match policy.split('-').next() {
        Some("allkeys") => Some("evicts whole queues when full; set maxmemory-policy noeviction"),
        Some("volatile") => {
            Some("evicts idempotency marks when full; set maxmemory-policy noeviction")
        }
        _ => None,
    };
    let persistence = match (info.get::<u8>("aof_enabled"), fsync) {
        (Some(0), _) => Some(
            "loses all messages since its last snapshot if it crashes; \
             set appendonly yes and appendfsync always",
        ),
        (_, Some("everysec" | "no")) => {
            Some("can lose its latest messages if it crashes; set appendfsync always")
        }
        _ => None,
    };
    eviction.into_iter().chain(persistence)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_settings_that_can_lose_something_are_risks() {
        for (bytes, policy, aof, fsync, expected) in [
            (9, "noeviction", 1, Some("always"), &[][..]),
            (0, "allkeys-lru", 1, None, &[]),
            (9, "allkeys-lru", 0, Some("always"), &["whole queues", "appendonly yes"]),
            (9, "volatile-ttl", 1, Some("everysec"), &["marks", "latest messages"]),
        ] {
            let info = format!("maxmemory:{bytes}\nmaxmemory_policy:{policy}\naof_enabled:{aof}");
            let found: Vec<_> = risks(&InfoDict::new(&info), fsync).collect();
            assert_eq!(found.len(), expected.len(), "{info}");
            assert!(found.iter().zip(expected).all(|(risk, words)| risk.contains(words)), "{info}");
        }
    }
}
