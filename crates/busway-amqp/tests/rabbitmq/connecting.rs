use std::net::TcpListener;

use busway::transport::{Admin, Setup, Transport};
use busway_amqp::AmqpTransport;

use crate::support::Vhost;

#[tokio::test]
async fn a_silent_port_gives_an_error_that_names_it() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let host = silent.local_addr().unwrap();

    let url = format!("amqp://me:hunter2@{host}?connection_timeout=100");
    let error = AmqpTransport::connect(url).await.unwrap_err().to_string();

    assert_eq!(error, format!("could not connect to RabbitMQ at {host}: no answer within 100ms"));
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_wrong_password_or_virtual_host_is_named_as_the_cause() {
    let vhost = Vhost::new();
    let (mut wrong_password, mut wrong_vhost) = (vhost.url.clone(), vhost.url.clone());
    wrong_password.set_password(Some("hunter2")).unwrap();
    wrong_vhost.set_path("nowhere");

    for (url, cause) in [(wrong_password, "Login was refused"), (wrong_vhost, "vhost nowhere")] {
        let error = AmqpTransport::connect(url.clone()).await.unwrap_err().to_string();

        assert!(error.contains(cause) && error.contains(url.host_str().unwrap()), "{error}");
        assert!(!error.contains(url.password().unwrap()));
    }
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_host_that_does_not_answer_is_passed_over() {
    let vhost = Vhost::new();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let hosts = vhost.url.as_str().replace('@', &format!("@{},", silent.local_addr().unwrap()));

    let transport =
        AmqpTransport::connect(format!("{hosts}?connection_timeout=2000")).await.unwrap();

    assert_eq!(transport.queues().await.unwrap(), []);
    assert!(!format!("{transport:?}").contains(vhost.url.password().unwrap()));
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn delays_that_the_broker_cannot_do_name_what_it_lacks() {
    let vhost = Vhost::new();
    let transport = AmqpTransport::connect(format!("{}?delays=plugin", vhost.url)).await.unwrap();

    let error = transport.prepare(Setup::Create).await.unwrap_err().to_string();

    assert!(error.contains("rabbitmq_delayed_message_exchange"), "{error}");
}
