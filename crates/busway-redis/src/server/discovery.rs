//! Finding the primaries, from a plain server, a member of a cluster or a sentinel.

use std::collections::HashMap;

use busway_core::transport::BrokerError;
use futures_util::future::select_ok;
use redis::{Value, cmd};

use super::address::Address;
use super::connection::{Connection, Heard, Stale, within_timeout};
use super::reply::{parse, unexpected, unreachable};
use super::settings::{Sentinel, Settings};
use super::topology::Topology;

const PEERS_KEPT: usize = 6;

/// Asks all seeds and peers at once, so that a silent one costs no time.
pub(super) async fn discover(
    settings: &Settings,
    peers: &[Address],
) -> Result<Topology, BrokerError> {
    let peers = peers.iter().filter(|peer| !settings.seeds.contains(peer));
    let attempts = settings.seeds.iter().chain(peers).map(|address| {
        Box::pin(within_timeout(address, async move {
            match &settings.sentinel {
                Some(sentinel) => ask_sentinel(settings, sentinel, address).await,
                None => ask_server(settings, address).await,
            }
        }))
    });
    Ok(select_ok(attempts).await?.0)
}

async fn ask_server(settings: &Settings, address: &Address) -> Result<Topology, BrokerError> {
    let connection = settings.dialer.dial(address, Stale::default(), |_| {}).await?;
    let hello: HashMap<String, Value> = parse(connection.call(cmd("HELLO").arg(3)).await)?;
    let says = |field| hello.get(field).and_then(|value| parse::<String>(Ok(value.clone())).ok());

    if says("version").is_some_and(|version| version.starts_with("6.")) {
        return Err(unreachable(address, "it is Redis 6; Busway needs 7.0 or later"));
    }
    match (says("mode").as_deref(), says("role").as_deref()) {
        (Some("cluster"), _) => read_slots(&connection).await,
        (Some("sentinel"), _) => {
            Err(unreachable(address, "it is a sentinel; use redis+sentinel://"))
        }
        (_, Some("replica")) => Err(unreachable(address, "it is a replica; name its primary")),
        _ => Ok(Topology::single(address.clone())),
    }
}

async fn read_slots(connection: &Connection) -> Result<Topology, BrokerError> {
    let member = |value: &Value| match value.as_sequence() {
        Some([host, port, ..]) => {
            let host: Option<String> = parse(Ok(host.clone()))?;
            Ok(connection.address.peer(&host.unwrap_or_default(), parse(Ok(port.clone()))?))
        }
        _ => Err(unexpected()),
    };

    let mut topology = Topology::default();
    for range in parse::<Vec<Value>>(connection.call(cmd("CLUSTER").arg("SLOTS")).await)? {
        let Some([first, last, primary, replicas @ ..]) = range.as_sequence() else {
            return Err(unexpected());
        };
        topology.assign(parse(Ok(first.clone()))?..=parse(Ok(last.clone()))?, member(primary)?);
        for peer in replicas.iter().chain([primary]) {
            let peer = member(peer)?;
            if topology.peers.len() < PEERS_KEPT && !topology.peers.contains(&peer) {
                topology.peers.push(peer);
            }
        }
    }
    if topology.nodes.is_empty() {
        return Err(unreachable(&connection.address, "its cluster has no slots assigned"));
    }
    Ok(topology)
}

async fn ask_sentinel(
    settings: &Settings,
    Sentinel { service, dialer }: &Sentinel,
    address: &Address,
) -> Result<Topology, BrokerError> {
    // A replaced primary takes writes until it is demoted, and then forgets them.
    let stale = Stale::default();
    let (switched, watched) = (stale.clone(), service.clone());
    let on_switch = move |heard: Heard<'_>| {
        if let Heard::Message { text, .. } = heard
            && text.split(' ').next() == Some(&watched)
        {
            switched.raise();
        }
    };
    let sentinel = dialer.dial(address, Stale::default(), on_switch).await?;
    sentinel.call(cmd("SUBSCRIBE").arg("+switch-master")).await?;

    let primary = sentinel.call(cmd("SENTINEL").arg("GET-MASTER-ADDR-BY-NAME").arg(service)).await;
    let Some((host, port)) = parse::<Option<(String, u16)>>(primary)? else {
        return Err(unreachable(address, format_args!("it watches no primary named {service:?}")));
    };
    let mut topology = ask_server(settings, &address.peer(&host, port)).await?;
    (topology.sentinel, topology.stale) = (Some(sentinel), stale);
    Ok(topology)
}
