use futures_util::future::try_join_all;

use crate::support::*;

/// How many lines the ordered endpoint has, and how many sagas take a step in each round.
pub(super) const KEYS: u64 = 4;

const DELAY: Duration = Duration::from_millis(300);

/// What has been sent.
#[derive(Default)]
pub(super) struct Traffic {
    /// Each job that is to run, with its endpoint, in the order of the rounds.
    pub(super) jobs: Vec<(Kind, Post)>,
    rounds: usize,
}

impl Traffic {
    /// Sends a few jobs to each endpoint. The senders take turns, and both send each duplicate.
    pub(super) async fn send_round(
        &mut self,
        senders: &[Peer],
        endpoints: &[(String, Kind)],
    ) -> Result<()> {
        self.rounds += 1;
        let [sender, other] = [0, 1].map(|ahead| &senders[(self.rounds + ahead) % senders.len()]);
        let mut orders = Vec::new();
        for (name, kind) in endpoints {
            for post in self.draw(name, *kind) {
                if post.id.is_some() || post.idempotency_key.is_some() {
                    orders.push(other.tell(Order::Send(post.clone())));
                }
                orders.push(sender.tell(match kind {
                    Kind::Subscriber => Order::Publish(post.job.clone(), post.delay),
                    _ => Order::Send(post.clone()),
                }));
                if let Script::Forward(next) | Script::SetTimeout(_, next) = &post.job.script {
                    self.jobs.push((*kind, next.to(name)));
                }
                self.jobs.push((*kind, post));
            }
        }
        try_join_all(orders).await.map(drop)
    }

    fn draw(&self, endpoint: &str, kind: Kind) -> Vec<Post> {
        let round = self.rounds as u64;
        let usual = |lot: u64| {
            Job::that(if (round + lot).is_multiple_of(5) {
                Script::Stumble
            } else {
                Script::Succeed
            })
        };
        let post = |lot| usual(lot).to(endpoint);
        let under_each_key = || (0..KEYS).map(|key| usual(key).under(key).to(endpoint));
        let name = Some(format!("round-{round}"));
        match kind {
            Kind::Plain => vec![
                post(0),
                post(1).after(DELAY),
                Post { schedule_key: name, ..post(2).after(DELAY) },
                Job::that(Script::Forward(Box::new(usual(3)))).to(endpoint),
                Job::that(Script::Doomed).to(endpoint),
            ],
            Kind::Subscriber => vec![post(0), post(1).after(DELAY)],
            Kind::Idempotent | Kind::Transactional => {
                vec![
                    Post { id: name.clone(), ..post(0) },
                    Post { idempotency_key: name, ..post(1) },
                ]
            }
            Kind::Ordered => under_each_key().collect(),
            Kind::Saga => {
                let timeout = Box::new(usual(0).under(KEYS + round));
                let opening = Job::that(Script::SetTimeout(DELAY, timeout)).under(KEYS + round);
                under_each_key().chain([opening.to(endpoint)]).collect()
            }
        }
    }
}
