//! What all queues share: the broker's identity, and the queues' names, subscriptions and pauses.
//!
//! A full server takes every change to these, so that a worker can start and drain it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use busway_core::transport::{BrokerError, BrokerErrorKind, QueueSpec, Setup};
use redis::{Cmd, cmd};

use crate::server::{Lane, Server, even_if_full, parse};

const PAUSE: &str = include_str!("pause.lua");

/// How soon to look at the pauses again when their channel cannot be reached.
const AFTER_A_FAILURE: Duration = Duration::from_millis(500);

/// The queues that subscribe to each of some events.
pub(super) type Subscribers<'a> = HashMap<&'a str, Result<Vec<String>, BrokerError>>;

pub(super) struct Registry<'a>(pub(super) &'a Server);

/// A member that a set should, or should not, contain.
struct Membership<'a> {
    set: String,
    member: &'a str,
    wanted: bool,
}

impl Membership<'_> {
    fn command(&self, name: &str) -> Cmd {
        cmd(name).arg(&self.set).arg(self.member).take()
    }
}

impl Registry<'_> {
    pub(super) async fn identity(&self) -> Result<String, BrokerError> {
        let key = self.key("identity");
        let identity: Option<_> = self.0.query(Lane::Control, cmd("GET").arg(&key).take()).await?;
        identity.ok_or_else(|| self.lacks(format_args!("the key {key}")))
    }

    pub(super) async fn prepare(&self, setup: Setup) -> Result<(), BrokerError> {
        match self.identity().await {
            Err(error) if error.kind() == BrokerErrorKind::Missing && setup == Setup::Create => {
                let set = even_if_full("SET", &self.key("identity"))
                    .arg(self.0.to_string())
                    .arg("NX")
                    .take();
                self.0.query(Lane::Send, set).await
            }
            found => found.map(drop),
        }
    }

    pub(super) async fn declare(&self, queue: &QueueSpec, setup: Setup) -> Result<(), BrokerError> {
        let member = queue.name.as_str();
        let mut memberships = vec![Membership { set: self.key("queues"), member, wanted: true }];
        for event in &queue.subscribe {
            memberships.push(Membership { set: self.subscribers_key(event), member, wanted: true });
            memberships.push(Membership { set: self.key("events"), member: event, wanted: true });
        }
        for event in &queue.unsubscribe {
            memberships.push(Membership {
                set: self.subscribers_key(event),
                member,
                wanted: false,
            });
        }

        let looks: Vec<_> = memberships.iter().map(|it| it.command("SISMEMBER")).collect();
        let found: Vec<bool> = self.0.query_all(Lane::Control, looks).await?;
        let mut changes = Vec::new();
        for (change, _) in memberships.iter().zip(found).filter(|(it, found)| it.wanted != *found) {
            let Membership { set, member, wanted } = change;
            match (setup, wanted) {
                (Setup::Create, true) => changes.push(even_if_full("SADD", set).arg(member).take()),
                (Setup::Create, false) => changes.push(change.command("SREM")),
                (Setup::Verify, true) => return Err(self.lacks(format_args!("{member} in {set}"))),
                (Setup::Verify, false) => {
                    return Err(self.lacks(format_args!("the removal of {member} from {set}")));
                }
            }
        }
        self.0.query_all::<()>(Lane::Send, changes).await.map(drop)
    }

    pub(super) async fn queues(&self) -> Result<Vec<QueueSpec>, BrokerError> {
        let members = ["queues", "events"].map(|set| cmd("SMEMBERS").arg(self.key(set)).take());
        let [names, events] =
            self.0.run_each(Lane::Control, members).await.map(parse::<Vec<String>>);
        let (names, events) = (names?, events?);

        let mut queues: BTreeMap<_, _> = names.into_iter().map(|name| (name, Vec::new())).collect();
        for (event, names) in self.subscribers(events.iter().map(String::as_str).collect()).await {
            for name in names? {
                queues.entry(name).or_default().push(event.to_owned());
            }
        }
        let spec = |(name, mut subscribe): (String, Vec<String>)| {
            subscribe.sort();
            QueueSpec::new(name).subscribing(subscribe)
        };
        Ok(queues.into_iter().map(spec).collect())
    }

    pub(super) async fn paused(&self) -> Result<Vec<String>, BrokerError> {
        let members = cmd("SMEMBERS").arg(self.key("paused")).take();
        let mut paused: Vec<String> = self.0.query(Lane::Control, members).await?;
        paused.sort();
        Ok(paused)
    }

    pub(super) async fn set_paused(&self, queue: &str, paused: bool) -> Result<(), BrokerError> {
        let change = if paused { "SADD" } else { "SREM" };
        let call = cmd("EVAL").arg((PAUSE, 1, self.key("paused"), change, queue)).take();
        self.0.query(Lane::Send, call).await
    }

    pub(super) async fn pauses_may_change(&self, known: &[String]) {
        let Ok(mut news) = self.0.subscribe(&self.key("paused")).await else {
            return tokio::time::sleep(AFTER_A_FAILURE).await;
        };
        // A change may have come before the subscription did.
        if self.paused().await.is_ok_and(|paused| paused == known) {
            let _ = news.recv().await;
        }
    }

    /// Always asks the server: a cached answer would miss an endpoint that has just started.
    pub(super) async fn subscribers<'e>(&self, events: BTreeSet<&'e str>) -> Subscribers<'e> {
        let reads =
            events.iter().map(|event| cmd("SMEMBERS").arg(self.subscribers_key(event)).take());
        let replies = self.0.run(Lane::Control, reads.collect()).await;
        events.into_iter().zip(replies.into_iter().map(parse)).collect()
    }

    fn key(&self, name: &str) -> String {
        format!("{}:{name}", self.0.prefix())
    }

    fn subscribers_key(&self, event: &str) -> String {
        format!("{}:subscribers:{event}", self.0.prefix())
    }

    fn lacks(&self, what: std::fmt::Arguments<'_>) -> BrokerError {
        BrokerError::missing(format_args!(
            "{} lacks {what}; start once with a bus that may create what it needs",
            self.0
        ))
    }
}
