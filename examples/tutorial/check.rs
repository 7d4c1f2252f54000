//! Follows the tutorial, and compares what each step prints with what the book shows.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{env, fs, thread};

use busway::sqlx::{self, AssertSqlSafe, Connection, PgConnection};
use url::Url;

use crate::{KillOnDrop, example};

#[test]
fn the_steps_in_memory_print_what_the_book_shows() {
    Running::start(&mut example("first_message")).assert_prints("first-message");
    for name in ["events", "retries", "reminder"] {
        Running::start(example("tutorial").arg(name)).assert_prints(name);
    }
}

#[test]
#[ignore = "needs AMQP_URL and DATABASE_URL"]
fn the_later_steps_print_what_the_book_shows_on_rabbitmq() {
    let (mut url, name) = (url_in("AMQP_URL"), unique_name("amqp"));
    let (host, port) = (url.host_str().unwrap(), url.port().unwrap_or(5672) + 10_000);
    let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let vhost = format!("http://{login}@{host}:{port}/api/vhosts/{name}");
    ureq::put(&vhost).send_empty().unwrap();
    url.set_path(&name);
    with_database(&name, |store| follow_later_steps(&url, store));
    ureq::delete(&vhost).call().unwrap();
}

#[test]
#[ignore = "needs REDIS_URL and DATABASE_URL"]
fn the_later_steps_print_what_the_book_shows_on_redis() {
    let (mut url, name) = (url_in("REDIS_URL"), unique_name("redis"));
    url.query_pairs_mut().append_pair("prefix", &name);
    with_database(&name, |store| follow_later_steps(&url, store));
}

#[test]
#[ignore = "needs DATABASE_URL"]
fn the_later_steps_print_what_the_book_shows_on_postgres() {
    with_database(&unique_name("pgmq"), |store| follow_later_steps(store, store));
}

fn follow_later_steps(broker: &Url, store: &Url) {
    let settings = [
        ("BUSWAY_URL", broker.as_str()),
        ("BUSWAY_STORE", store.as_str()),
        ("LISTEN", "127.0.0.1:0"),
    ];
    let start =
        |arguments: &[&str]| Running::start(example("tutorial").args(arguments).envs(settings));

    start(&["broker", "send"]).assert_prints("broker-send");
    for name in ["broker", "transaction", "saga"] {
        start(&[name]).assert_prints(name);
    }

    let service = start(&["production"]);
    let address = service.next_line().replace("listening on ", "");
    for _ in 0..2 {
        let post = ureq::post(format!("{address}/orders")).content_type("application/json");
        post.send(r#"{"order": 4, "customer": "Bob", "cents": 2500}"#).unwrap();
    }
    ureq::get(format!("{address}/healthz")).call().unwrap();
    service.assert_prints("production");
}

struct Running {
    process: KillOnDrop,
    lines: Receiver<String>,
}

impl Running {
    fn start(step: &mut Command) -> Self {
        let mut process = KillOnDrop(step.stdout(Stdio::piped()).spawn().unwrap());
        let output = BufReader::new(process.0.stdout.take().unwrap());
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            output.lines().map_while(Result::ok).try_for_each(|l| sender.send(l))
        });
        Self { process, lines }
    }

    fn next_line(&self) -> String {
        self.lines.recv_timeout(Duration::from_secs(120)).expect("a line is missing")
    }

    /// Handlers run side by side, so the lines may come in any order.
    fn assert_prints(self, name: &str) {
        let shown = fs::read_to_string(format!("examples/tutorial/output/{name}.txt")).unwrap();
        let mut shown: Vec<_> = shown.lines().collect();
        let mut printed: Vec<_> = shown.iter().map(|_| self.next_line()).collect();
        self.process.terminate();
        printed.extend(self.lines.iter());

        shown.sort_unstable();
        printed.sort_unstable();
        assert_eq!(printed, shown, "in the step `{name}`");
    }
}

fn url_in(variable: &str) -> Url {
    env::var(variable).expect(variable).parse().unwrap()
}

fn unique_name(broker: &str) -> String {
    format!(
        "tutorial_{broker}_{}",
        SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_micros()
    )
}

fn with_database(name: &str, test: impl FnOnce(&Url)) {
    let mut url = url_in("DATABASE_URL");
    url.set_path(name);
    administer(format!("CREATE DATABASE {name}"));
    test(&url);
    administer(format!("DROP DATABASE {name} WITH (FORCE)"));
}

#[tokio::main(flavor = "current_thread")]
async fn administer(statement: String) {
    let mut connection = PgConnection::connect(url_in("DATABASE_URL").as_str()).await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut connection).await.unwrap();
}
