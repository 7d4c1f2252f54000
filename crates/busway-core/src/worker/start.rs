use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::{Health, Worker, pause};
use crate::adoption;
use crate::backend::deadline::{self, within};
use crate::breaker::{Circuit, CircuitState};
use crate::consumer::{Consumer, Isolation, Settings, Status, Throttle};
use crate::endpoint::{self, Dispatcher, Endpoint, Surroundings};
use crate::error::Error;
use crate::message::{Clash, Kind};
use crate::order::{Ingester, Ordered};
use crate::packing::Unpacking;
use crate::relay::left_in_lines;
use crate::saga::SagaTurns;
use crate::send::Sender;
use crate::transaction::Shares;
use crate::transport::{Receiver, ReceiverOptions};

/// What the workers of one bus have in common.
pub(crate) struct Commons {
    isolation: Isolation,
    transactions: Shares,
    relays: Vec<Arc<Status>>,
}

impl Commons {
    pub(crate) fn new(sender: &Sender, relays: Vec<Arc<Status>>) -> Self {
        let capacity = sender.gateway.transactions().map_or(0, |of_store| of_store.capacity);
        Self { isolation: Isolation::default(), transactions: Shares::new(capacity), relays }
    }
}

/// A worker while it starts.
struct Starting<'a> {
    sender: &'a Arc<Sender>,
    commons: &'a Commons,
    stop: CancellationToken,
    /// The tasks beside the consumers, each of which ends once `stop` is cancelled.
    helpers: JoinSet<()>,
}

impl Worker {
    /// Everything that can fail comes first, so that either all endpoints consume or none does.
    ///
    /// `bus` is kept alive for as long as the endpoints consume.
    pub(crate) async fn start(
        mut endpoints: Vec<Endpoint>,
        sender: &Arc<Sender>,
        commons: &Commons,
        bus: impl Send + 'static,
    ) -> Result<Self, Error> {
        let problems = endpoint::problems(&endpoints, sender);
        if !problems.is_empty() {
            return Err(Error::Start(problems));
        }
        let mut starting =
            Starting { sender, commons, stop: CancellationToken::new(), helpers: JoinSet::new() };
        let mut receivers = Vec::new();
        for endpoint in &mut endpoints {
            receivers.push(starting.open(endpoint).await?);
        }
        for endpoint in &mut endpoints {
            starting.start_schedules(endpoint).await?;
        }
        let transport = Arc::clone(&sender.gateway.broker().transport);
        let paused = within(deadline::CALL, transport.paused(None)).await?;

        let consumers: Vec<_> = (endpoints.into_iter().zip(receivers))
            .map(|(endpoint, receiver)| starting.consumer(endpoint, receiver))
            .collect();
        let statuses: Vec<_> = consumers.iter().map(|consumer| consumer.status()).collect();
        statuses.iter().for_each(|status| sender.routes.note_started(status.name()));
        let health = Health::new(statuses, &commons.relays, sender);
        pause::apply(&paused, &consumers);
        starting.spawn(pause::follow(transport, paused, consumers.clone()));
        let own_sender = Arc::clone(sender);
        starting.spawn(async move {
            if let Some(store) = &own_sender.gateway.store {
                adoption::warn_of_orphans(store).await;
            }
        });

        let Starting { stop, helpers, .. } = starting;
        let consumers: JoinSet<_> = consumers.into_iter().map(Consumer::run).collect();
        let task = tokio::spawn(async move {
            let _relaying = bus;
            let results = consumers.join_all().await;
            helpers.join_all().await;
            results.into_iter().collect()
        });
        Ok(Self { task, health, stop, was_ended: false })
    }
}

impl Starting<'_> {
    async fn open(&mut self, endpoint: &mut Endpoint) -> Result<Box<dyn Receiver>, Error> {
        let (sender, queue) = (self.sender, endpoint.name.clone());
        let broker = sender.gateway.broker();
        broker.declare(&endpoint.queue()).await?;
        for command in endpoint.handlers.iter().filter(|handler| handler.kind != Kind::Event) {
            let id = command.message_type.0;
            command.wire_names.iter().for_each(|name| sender.routes.note_handler(name, id, &queue));
            if let (Kind::Command { to }, None) = (command.kind, Clash::of(id))
                && let Ok(routed) = sender.routes.endpoint_for(command.message_name, to)
                && *routed != *queue
            {
                let command = command.message_name;
                tracing::warn!(
                    "`{queue}` handles `{command}`, which goes to `{}` unless a send names its endpoint",
                    &*routed
                );
            }
        }
        if endpoint.ordered {
            let store = sender.gateway.store("`.ordered()`")?;
            let lines = store.open_lines(&queue, endpoint.lease).await?;
            return Ok(Box::new(Ordered { lines, queue, sender: Arc::clone(sender) }));
        }
        let mut options = ReceiverOptions::new(endpoint.lease);
        // A handler has its timeout, and as long again for storing what it sent.
        options.longest_hold = endpoint.longest_timeout() * 2 + Duration::from_mins(1);
        let receiver = within(deadline::CALL, broker.transport.receiver(&queue, options)).await?;
        Ok(Box::new(Unpacking::new(receiver, &queue, sender)))
    }

    async fn start_schedules(&mut self, endpoint: &mut Endpoint) -> Result<(), Error> {
        for recurring in std::mem::take(&mut endpoint.recurring) {
            let handled_here = endpoint.handles(recurring.message_name());
            let ticking = recurring.start(&endpoint.name, handled_here, self.sender).await?;
            self.spawn(ticking);
        }
        Ok(())
    }

    fn consumer(
        &mut self,
        endpoint: Endpoint,
        receiver: Box<dyn Receiver>,
    ) -> Arc<Consumer<Arc<Dispatcher>>> {
        let (sender, limits) = (self.sender, &self.sender.gateway.capabilities);
        let mut settings = Settings {
            concurrency: endpoint.slots(),
            batch: endpoint.fetch_batch.unwrap_or(usize::MAX).min(limits.fetch_batch),
            fetches_in_flight: if endpoint.ordered { 1 } else { limits.fetches_in_flight },
            lease: endpoint.lease,
            poll: endpoint.poll.unwrap_or(limits.poll),
            shutdown_timeout: endpoint.shutdown_timeout,
            timeout: endpoint.longest_timeout(),
            isolation: Some(Arc::clone(&self.commons.isolation)),
        };
        let (status, own_poll) = (Arc::new(Status::new(&endpoint.name)), endpoint.poll);
        let circuit = endpoint.breaker.map(|it| Circuit::new(it, sender.gateway.clock.clone()));
        let ingested = endpoint.ordered.then(|| endpoint.queue());
        if !endpoint.ordered {
            self.spawn(left_in_lines::return_to_queue(Arc::clone(sender), Arc::clone(&status)));
        }
        if endpoint.has_transactions() {
            self.spawn(self.commons.transactions.set_one_aside());
        }
        let saga_turns = SagaTurns::new(endpoint.slots());
        let endpoint = endpoint.state(saga_turns).state(self.commons.transactions.share());
        let surroundings =
            Surroundings { sender, circuit: circuit.as_ref(), status: &status, stop: &self.stop };
        let dispatcher = Arc::new(Dispatcher::new(endpoint, surroundings));

        if let Some(queue) = ingested {
            let dispatcher = Arc::clone(&dispatcher);
            let ingester = Ingester {
                queue,
                sender: Arc::clone(sender),
                status: Arc::clone(&status),
                settings: settings.clone(),
                screen: move |envelope| dispatcher.screen(envelope),
            };
            self.helpers.spawn(ingester.run(self.stop.clone()));
            // An ordered endpoint's consumer reads the store, so it uses the store's poll interval.
            if let (None, Ok(store)) = (own_poll, sender.gateway.store("`.ordered()`")) {
                settings.poll = store.capabilities().poll;
            }
        }
        let consumer = Consumer::new(receiver, dispatcher, settings, status, self.stop.clone());
        if let Some(circuit) = circuit {
            let consumer = Arc::clone(&consumer);
            self.spawn(circuit.drive(move |state| {
                consumer.set_throttle(match state {
                    CircuitState::Closed => Throttle::None,
                    CircuitState::Opening => Throttle::SettingAside,
                    CircuitState::Trying => Throttle::OneAtATime,
                    CircuitState::Open => Throttle::Full,
                });
            }));
        }
        consumer
    }

    fn spawn(&mut self, task: impl Future<Output = ()> + Send + 'static) {
        let task = self.stop.clone().run_until_cancelled_owned(task);
        self.helpers.spawn(async { task.await.unwrap_or_default() });
    }
}
