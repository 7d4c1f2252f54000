//! Which primary serves which key.

use std::ops::RangeInclusive;

use busway_core::transport::BrokerError;
use redis::{Arg, Cmd};
use tokio::sync::OnceCell;

use super::Lane;
use super::address::Address;
use super::connection::{Connection, Dialer, Stale};
use super::news::Subscriber;

const SLOTS: u16 = 16384;

/// The primaries as they were last found, with the connections to them. It is replaced whole.
#[derive(Default)]
pub(super) struct Topology {
    pub(super) nodes: Vec<Node>,
    /// Each range of slots, with the index of its node.
    slots: Vec<(RangeInclusive<u16>, usize)>,
    /// Other members of the cluster, to ask when the seeds are gone.
    pub(super) peers: Vec<Address>,
    /// The sentinel that raises `stale` at a failover.
    pub(super) sentinel: Option<Connection>,
    pub(super) stale: Stale,
}

impl Topology {
    pub(super) fn single(address: Address) -> Self {
        let mut topology = Self::default();
        topology.assign(0..=SLOTS - 1, address);
        topology
    }

    pub(super) fn assign(&mut self, slots: RangeInclusive<u16>, address: Address) {
        let index = self.nodes.iter().position(|node| node.address == address);
        self.slots.push((slots, index.unwrap_or(self.nodes.len())));
        if index.is_none() {
            self.nodes.push(Node::new(address));
        }
    }

    /// The index of the node that serves `key`. The first node answers for a slot that has none.
    pub(super) fn index_for(&self, key: &[u8]) -> usize {
        let slot = slot(key);
        self.slots.iter().find(|(slots, _)| slots.contains(&slot)).map_or(0, |(_, index)| *index)
    }
}

pub(super) struct Node {
    pub(super) address: Address,
    lanes: [OnceCell<Connection>; 3],
    subscriber: OnceCell<Subscriber>,
}

impl Node {
    pub(super) fn new(address: Address) -> Self {
        Self { address, lanes: Default::default(), subscriber: OnceCell::new() }
    }

    pub(super) async fn connection(
        &self,
        lane: Lane,
        dialer: &Dialer,
        stale: &Stale,
    ) -> Result<&Connection, BrokerError> {
        let dial = || Box::pin(dialer.dial(&self.address, stale.clone(), |_| {}));
        self.lanes[lane as usize].get_or_try_init(dial).await.inspect_err(|_| stale.raise())
    }

    pub(super) async fn subscriber(
        &self,
        dialer: &Dialer,
        stale: &Stale,
    ) -> Result<&Subscriber, BrokerError> {
        let open = || Box::pin(Subscriber::open(dialer, &self.address, stale.clone()));
        self.subscriber.get_or_try_init(open).await
    }
}

/// The first key of one of the commands that this crate sends.
pub(super) fn key_of(command: &Cmd) -> &[u8] {
    let argument = |index| match command.args_iter().nth(index) {
        Some(Arg::Simple(bytes)) => bytes,
        _ => &[],
    };
    argument(match argument(0) {
        b"EVAL" => 3,
        b"XREADGROUP" => command.args_iter().len() - 2,
        _ => 1,
    })
}

fn slot(key: &[u8]) -> u16 {
    let tag = key.iter().position(|&byte| byte == b'{').and_then(|open| {
        let rest = &key[open + 1..];
        rest.iter().position(|&byte| byte == b'}').filter(|&end| end > 0).map(|end| &rest[..end])
    });
    crc16::State::<crc16::XMODEM>::calculate(tag.unwrap_or(key)) % SLOTS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slot_follows_the_first_tag_that_is_not_empty() {
        assert_eq!(slot(b"123456789"), 0x31C3);
        assert_eq!(slot(b"busway:{123456789}:{queue}"), 0x31C3);
        assert_ne!(slot(b"a{}{123456789}"), 0x31C3);
    }
}
