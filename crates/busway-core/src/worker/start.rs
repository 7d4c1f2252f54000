use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::{Health, Worker, pause};
use crate::adoption;
use crate::backend::deadline::{self, within};
use crate::breaker::{Circuit, CircuitState};
use crate::consumer::{Consumer, Isolation, Process, Settings, Status, Throttle};
use crate::endpoint::{self, Dispatcher, Endpoint, Surroundings};
use crate::error::Error;
use crate::history::Recorder;
use crate::limits::{Intake, Limited, Limiter};
use crate::message::{Clash, Kind};
use crate::order::{Ingester, Ordered};
use crate::packing::Unpacking;
use crate::priority::Prioritized;
use crate::relay::left_in_lines;
use crate::roster::{self, Served, Serving};
use crate::saga::SagaTurns;
use crate::send::Sender;
use crate::transaction::Shares;
use crate::transport::{QueueSpec, Receiver, ReceiverOptions};

/// How long a worker that has stopped waits for the store to take the last of its history.
const LAST_HISTORY: Duration = Duration::from_secs(2);

/// What the workers of one bus have in common.
pub(crate) struct Commons {
    isolation: Isolation,
    transactions: Shares,
    relays: Vec<Arc<Status>>,
    extras: Extras,
}

/// What a bus's settings have its workers tell operators.
pub(crate) struct Extras {
    pub(crate) history: Option<Arc<Recorder>>,
    pub(crate) version: Option<String>,
    pub(crate) store_url: Option<String>,
}

impl Commons {
    pub(crate) fn new(sender: &Sender, relays: Vec<Arc<Status>>, extras: Extras) -> Self {
        let capacity = sender.gateway.transactions().map_or(0, |of_store| of_store.capacity);
        Self {
            isolation: Isolation::default(),
            transactions: Shares::new(capacity),
            relays,
            extras,
        }
    }
}

/// A worker while it starts.
struct Starting<'a> {
    sender: &'a Arc<Sender>,
    commons: &'a Commons,
    stop: CancellationToken,
    /// The tasks beside the consumers, each of which ends once `stop` is cancelled.
    helpers: JoinSet<()>,
    consumers: JoinSet<Result<(), String>>,
    paused: watch::Sender<Vec<String>>,
    /// The statuses of the consumers that only move messages, as the bus's relays do.
    movers: Vec<Arc<Status>>,
    served: Vec<Served>,
}

/// Where an endpoint's messages come from.
struct Opened {
    /// What its handlers read: its queue, or its lines in the store.
    receiver: Box<dyn Receiver>,
    limiter: Option<Arc<Limiter>>,
    /// Its queue, if its limits have every worker move messages from there into the lines.
    intake: Option<Box<dyn Receiver>>,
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
        let mut starting = Starting {
            sender,
            commons,
            stop: CancellationToken::new(),
            helpers: JoinSet::new(),
            consumers: JoinSet::new(),
            paused: watch::Sender::default(),
            movers: commons.relays.clone(),
            served: Vec::new(),
        };
        let mut opened = Vec::new();
        for endpoint in &mut endpoints {
            opened.push(starting.open(endpoint).await?);
        }
        for endpoint in &mut endpoints {
            starting.start_schedules(endpoint).await?;
        }
        let transport = Arc::clone(&sender.gateway.broker().transport);
        starting.paused.send_replace(within(deadline::CALL, transport.paused(None)).await?);

        endpoints.iter().for_each(|endpoint| sender.routes.note_started(&endpoint.name));
        let statuses =
            endpoints.into_iter().zip(opened).map(|(it, opened)| starting.consume(it, opened));
        let health = Health::new(statuses.collect(), &starting.movers, sender);
        starting.spawn(pause::follow(transport, starting.paused.clone()));
        let own_sender = Arc::clone(sender);
        starting.spawn(async move {
            if let Some(store) = &own_sender.gateway.store {
                adoption::warn_of_orphans(store).await;
            }
        });

        let Starting { stop, mut helpers, consumers, served, .. } = starting;
        let (sender, history) = (Arc::clone(sender), commons.extras.history.clone());
        helpers.spawn(roster::announce(
            Arc::clone(&sender),
            (commons.extras.version.clone(), served),
            stop.clone(),
        ));
        let task = tokio::spawn(async move {
            let _relaying = bus;
            let results = consumers.join_all().await;
            helpers.join_all().await;
            if let Some(history) = history {
                let _ = tokio::time::timeout(LAST_HISTORY, history.flush(&sender.gateway)).await;
            }
            results.into_iter().collect()
        });
        Ok(Self { task, health, stop, was_ended: false })
    }
}

impl Starting<'_> {
    async fn open(&mut self, endpoint: &mut Endpoint) -> Result<Opened, Error> {
        let (sender, queue) = (self.sender, endpoint.name.clone());
        let store = self.commons.extras.store_url.clone();
        sender.gateway.broker().declare(&endpoint.queue().with_store(store)).await?;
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
        if !endpoint.ordered && !endpoint.has_limits() {
            return Ok(Opened {
                receiver: self.open_queue(endpoint).await?,
                limiter: None,
                intake: None,
            });
        }
        let lines = sender.gateway.store("lines")?.open_lines(&queue, endpoint.lease).await?;
        let ordered = endpoint.ordered.then(|| endpoint.slots());
        let (limiter, sender) =
            (Limiter::new(sender, &queue, endpoint.lease, ordered), Arc::clone(sender));
        let (receiver, intake): (Box<dyn Receiver>, _) = if endpoint.ordered {
            (Box::new(Ordered { lines, queue, sender }), None)
        } else {
            let limited = Limited { lines, limiter: Arc::clone(&limiter), queue, sender };
            (Box::new(limited), Some(self.open_queue(endpoint).await?))
        };
        Ok(Opened { receiver, limiter: Some(limiter), intake })
    }

    fn open_queue(
        &self,
        endpoint: &Endpoint,
    ) -> impl Future<Output = Result<Box<dyn Receiver>, Error>> + use<> {
        let mut options = ReceiverOptions::new(endpoint.lease);
        // A handler has its timeout, and as long again for storing what it sent.
        options.longest_hold = endpoint.longest_timeout() * 2 + Duration::from_mins(1);
        let options = (options, endpoint.poll.unwrap_or(self.sender.gateway.capabilities.poll));
        let (sender, name, paused) =
            (Arc::clone(self.sender), endpoint.name.clone(), self.paused.subscribe());
        async move {
            let receiver = Prioritized::open(&sender, &name, options, paused).await?;
            Ok(Box::new(Unpacking::new(receiver, &name, &sender)) as _)
        }
    }

    async fn start_schedules(&mut self, endpoint: &mut Endpoint) -> Result<(), Error> {
        for recurring in std::mem::take(&mut endpoint.recurring) {
            let handled_here = endpoint.handles(recurring.message_name());
            let ticking = recurring.start(&endpoint.name, handled_here, self.sender).await?;
            self.spawn(ticking);
        }
        Ok(())
    }

    /// Starts an endpoint's consumer and its helpers, and gives its status.
    fn consume(
        &mut self,
        endpoint: Endpoint,
        Opened { receiver, limiter, intake }: Opened,
    ) -> Arc<Status> {
        let (sender, limits) = (self.sender, &self.sender.gateway.capabilities);
        let mut settings = Settings {
            concurrency: endpoint.slots(),
            batch: endpoint.fetch_batch.unwrap_or(usize::MAX).min(limits.fetch_batch),
            fetches_in_flight: limits.fetches_in_flight,
            lease: endpoint.lease,
            poll: endpoint.poll.unwrap_or(limits.poll),
            shutdown_timeout: endpoint.shutdown_timeout,
            timeout: endpoint.longest_timeout(),
            isolation: Some(Arc::clone(&self.commons.isolation)),
            buffers_briefly: false,
        };
        let (status, own_poll) = (Arc::new(Status::new(&endpoint.name)), endpoint.poll);
        let circuit = endpoint.breaker.map(|it| Circuit::new(it, sender.gateway.clock.clone()));
        let (queue, is_ordered) = (endpoint.queue(), endpoint.ordered);
        if limiter.is_none() {
            self.spawn(left_in_lines::return_to_queue(Arc::clone(sender), Arc::clone(&status)));
        }
        if endpoint.has_transactions() {
            self.spawn(self.commons.transactions.set_one_aside());
        }
        let types = endpoint.handlers.iter().flat_map(|handler| &handler.wire_names);
        let serving = Serving {
            name: endpoint.name.clone(),
            types: types.map(ToString::to_string).collect(),
            concurrency: endpoint.slots(),
            ..Serving::default()
        };
        let saga_turns = SagaTurns::new(endpoint.slots());
        let endpoint = endpoint.state(saga_turns).state(self.commons.transactions.share());
        let surroundings = Surroundings {
            sender,
            circuit: circuit.as_ref(),
            limiter: limiter.as_ref(),
            status: &status,
            stop: &self.stop,
        };
        let dispatcher = Arc::new(Dispatcher::new(endpoint, surroundings));

        if let Some(receiver) = intake {
            self.take_in(queue, receiver, &settings, Arc::clone(&dispatcher));
            settings.buffers_briefly = true;
        } else if is_ordered {
            let dispatcher = Arc::clone(&dispatcher);
            let ingester = Ingester {
                queue,
                sender: Arc::clone(sender),
                status: Arc::clone(&status),
                settings: settings.clone(),
                paused: self.paused.subscribe(),
                screen: move |envelope| dispatcher.screen(envelope),
            };
            self.helpers.spawn(ingester.run(self.stop.clone()));
        }
        if let (Some(_), Some(store)) = (&limiter, &sender.gateway.store) {
            // This consumer reads the store, and not the broker.
            settings.fetches_in_flight = 1;
            settings.poll = own_poll.unwrap_or(store.capabilities().poll);
        }
        let consumer =
            Consumer::new(receiver, dispatcher, settings, Arc::clone(&status), self.stop.clone());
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
        let counted = Arc::clone(&consumer);
        self.served.push((serving, Box::new(move || counted.totals())));
        self.run(consumer);
        status
    }

    fn take_in(
        &mut self,
        queue: QueueSpec,
        receiver: Box<dyn Receiver>,
        of_endpoint: &Settings,
        dispatcher: Arc<Dispatcher>,
    ) {
        let status = Arc::new(Status::new(&queue.name));
        self.movers.push(Arc::clone(&status));
        let sort =
            move |envelope| dispatcher.screen(envelope).map(|it| (dispatcher.line_of(&it), it));
        let intake = Intake::new(self.sender, queue, Arc::clone(&status), self.stop.clone(), sort);
        let settings = Settings {
            concurrency: Intake::<()>::CONCURRENCY,
            isolation: None,
            ..of_endpoint.clone()
        };
        self.run(Consumer::new(receiver, intake, settings, status, self.stop.clone()));
    }

    fn run(&mut self, consumer: Arc<Consumer<impl Process>>) {
        self.spawn(pause::obey(self.paused.subscribe(), Arc::clone(&consumer)));
        self.consumers.spawn(consumer.run());
    }

    fn spawn(&mut self, task: impl Future<Output = ()> + Send + 'static) {
        let task = self.stop.clone().run_until_cancelled_owned(task);
        self.helpers.spawn(async { task.await.unwrap_or_default() });
    }
}
