use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::{Health, Worker, pause};
use crate::consumer::{Consumer, Isolation, Settings, Status};
use crate::endpoint::{self, Dispatcher, Endpoint};
use crate::error::Error;
use crate::message::Kind;
use crate::send::Sender;
use crate::transport::Limits;
use crate::transport::deadline::{self, within};

impl Worker {
    /// Everything that can fail comes first, so that either all endpoints consume or none does.
    ///
    /// `bus` is kept for as long as any of them does.
    pub(crate) async fn start(
        mut endpoints: Vec<Endpoint>,
        sender: &Arc<Sender>,
        isolation: &Isolation,
        bus: impl Clone + Send + 'static,
    ) -> Result<Self, Error> {
        let problems = endpoint::problems(&endpoints, &sender.gateway);
        if !problems.is_empty() {
            return Err(Error::Start(problems));
        }

        let (broker, mut receivers) = (sender.gateway.broker(), Vec::new());
        for endpoint in &mut endpoints {
            broker.declare(&endpoint.queue()).await?;
            let receiver = broker.transport.receiver(&endpoint.name, endpoint.lease);
            receivers.push(within(deadline::CALL, receiver).await?);
            for command in endpoint.handlers.iter().filter(|handler| handler.kind != Kind::Event) {
                sender.routes.note_handler(command.message_name, &endpoint.name);
            }
        }
        let mut tickers = Vec::new();
        for endpoint in &mut endpoints {
            for recurring in std::mem::take(&mut endpoint.recurring) {
                let handled_here =
                    endpoint.handlers.iter().any(|h| h.message_name == recurring.message_name());
                tickers.push(recurring.start(&endpoint.name, handled_here, sender).await?);
            }
        }

        let paused = within(deadline::CALL, broker.transport.paused()).await?;

        let stop = CancellationToken::new();
        for ticker in tickers {
            tokio::spawn(stop.clone().run_until_cancelled_owned(ticker));
        }
        let (mut statuses, mut consumers, mut pausable) = (Vec::new(), Vec::new(), Vec::new());
        for (endpoint, receiver) in endpoints.into_iter().zip(receivers) {
            let name = endpoint.name.clone();
            let status = Arc::new(Status::new(&name));
            statuses.push(Arc::clone(&status));
            let settings = settings(&endpoint, &sender.gateway.limits, isolation);
            let dispatcher = Dispatcher::new(endpoint, sender, &stop);
            let consumer = Consumer::new(receiver, dispatcher, settings, status, stop.clone());
            consumer.set_paused(paused.contains(&name));
            pausable.push((name, Arc::clone(&consumer)));
            let bus = bus.clone();
            consumers.push(tokio::spawn(async move {
                let _relaying = bus;
                consumer.run().await
            }));
        }
        let following = pause::follow(Arc::clone(&broker.transport), paused, pausable);
        tokio::spawn(stop.clone().run_until_cancelled_owned(following));
        Ok(Self { consumers, health: Health::new(statuses, sender), stop: stop.drop_guard() })
    }
}

fn settings(endpoint: &Endpoint, limits: &Limits, isolation: &Isolation) -> Settings {
    Settings {
        concurrency: endpoint.concurrency,
        batch: endpoint.batch.map_or(limits.fetch_batch, |batch| batch.min(limits.fetch_batch)),
        fetches_in_flight: limits.fetches_in_flight,
        lease: endpoint.lease,
        poll: endpoint.poll.unwrap_or(limits.poll),
        shutdown_timeout: endpoint.shutdown_timeout,
        isolation: Some(Arc::clone(isolation)),
    }
}
