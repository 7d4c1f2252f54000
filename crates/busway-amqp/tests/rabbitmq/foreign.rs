use std::time::Duration;

use busway::prelude::*;
use busway::transport::{Admin, ReceiverOptions, Transport};
use futures_util::StreamExt;
use lapin::options::QueueDeclareOptions;
use lapin::types::{AMQPValue, FieldTable};
use lapin::{BasicProperties, Channel};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::support::*;

async fn publish(channel: &Channel, exchange: &str, key: &str, properties: BasicProperties) {
    let sent =
        channel.basic_publish(exchange.into(), key.into(), Default::default(), b"7", properties);
    assert!(sent.await.unwrap().await.unwrap().is_ack());
}

async fn consume_one(channel: &Channel, queue: &str) -> lapin::message::Delivery {
    let consumer =
        channel.basic_consume(queue.into(), "".into(), Default::default(), Default::default());
    in_time(consumer.await.unwrap().next()).await.unwrap().unwrap()
}

fn typed(message_type: &str) -> BasicProperties {
    BasicProperties::default().with_type(message_type.into())
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_stranger_publishes_and_subscribes_through_the_events_exchange() {
    let vhost = Vhost::new();
    let (bus, foreign) = (vhost.bus().await, vhost.foreign().await);
    let (endpoint, mut handled) = recording("jobs");
    let _worker = bus.start(endpoint).await.unwrap();

    publish(&foreign, "busway.events", "Notice", typed("Notice")).await;
    assert_eq!(handled.next().await, 7);

    let durable = QueueDeclareOptions::durable();
    foreign.queue_declare("theirs".into(), durable, Default::default()).await.unwrap();
    let (exchange, key) = ("busway.events".into(), "Notice".into());
    foreign
        .queue_bind("theirs".into(), exchange, key, Default::default(), Default::default())
        .await
        .unwrap();
    bus.publish(Notice(8)).after(Duration::from_millis(30)).await.unwrap();

    let delivery = consume_one(&foreign, "theirs").await;
    assert_eq!((&*delivery.data, delivery.properties.kind()), (&b"8"[..], &Some("Notice".into())));
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn headers_and_properties_survive_retries_dead_lettering_and_replay() {
    let vhost = Vhost::new();
    let (bus, foreign) = (vhost.bus().await, vhost.foreign().await);
    let failing = Endpoint::new("jobs")
        .retry(Ladder::new([Duration::from_millis(30); 2]))
        .handle(async |_: Job| Err::<(), _>("no"));
    let worker = bus.start(failing).await.unwrap();
    let mut headers = FieldTable::default();
    headers.insert("ratio".into(), AMQPValue::Double(0.5));
    headers.insert("raw".into(), AMQPValue::ByteArray(vec![0, 255].into()));
    headers.insert("nested".into(), AMQPValue::FieldTable(headers.clone()));
    let others = AMQPValue::FieldArray(vec![AMQPValue::LongString("other".into())].into());
    let properties = typed("Job")
        .with_reply_to("replies".into())
        .with_priority(3)
        .with_timestamp(1_700_000_000)
        .with_user_id(vhost.url.username().into())
        .with_expiration("600000".into())
        .with_headers(headers.clone().insert("CC".into(), others.clone()).clone());

    publish(&foreign, "", "jobs", properties).await;
    until(async || vhost.ready("busway.dead.jobs").await == 1).await;
    worker.shutdown().await.unwrap();
    assert_eq!(bus.admin().dead_letters("jobs").replay().await.unwrap(), 1);

    headers.insert("busway-header-CC".into(), others);
    headers.insert("busway-expiration".into(), AMQPValue::LongString("600000".into()));
    headers.insert("busway-user-id".into(), AMQPValue::LongString(vhost.url.username().into()));
    let replayed = consume_one(&foreign, "jobs").await.properties;
    for (name, value) in &headers {
        assert_eq!(replayed.headers().as_ref().unwrap().inner().get(name), Some(value), "{name}");
    }
    assert_eq!(replayed.reply_to(), &Some("replies".into()));
    assert_eq!((*replayed.priority(), *replayed.timestamp()), (Some(3), Some(1_700_000_000)));
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_message_that_the_broker_expires_becomes_a_dead_letter() {
    let vhost = Vhost::new();
    let transport = vhost.transport().await;

    publish(&vhost.foreign().await, "", "jobs", typed("Job").with_expiration("1".into())).await;

    until(async || transport.depth("jobs").await.unwrap().dead == 1).await;
    let letters = vhost.bus().await.admin().dead_letters("jobs").list().await.unwrap();
    assert!(letters[0].error().ends_with("expired"), "{}", letters[0].error());
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_binary_id_is_delivered_percent_encoded() {
    let mut vhost = Vhost::new();
    let transport = vhost.transport().await;
    let receiver = transport.receiver("jobs", ReceiverOptions::new(LEASE)).await.unwrap();
    let broker = vhost.url.clone();

    // lapin cannot write such an id, so a relay turns its tilde into a byte that is not UTF-8.
    let relay = TcpListener::bind("127.0.0.1:0").await.unwrap();
    vhost.url.set_port(Some(relay.local_addr().unwrap().port())).unwrap();
    let upstream = TcpStream::connect(&*broker.socket_addrs(|| None).unwrap()).await.unwrap();
    tokio::spawn(async move {
        let (mut from_client, mut to_client) = relay.accept().await.unwrap().0.into_split();
        let (mut from_broker, mut to_broker) = upstream.into_split();
        tokio::spawn(async move { tokio::io::copy(&mut from_broker, &mut to_client).await });
        let mut previous = 0;
        while let Ok(byte) = from_client.read_u8().await {
            let is_marked = (previous, byte) == (b'd', b'~');
            to_broker.write_u8(if is_marked { 0xff } else { byte }).await.unwrap();
            previous = byte;
        }
    });
    let foreign = vhost.foreign().await;
    vhost.url = broker;
    publish(&foreign, "", "jobs", typed("Job").with_message_id("id~".into())).await;

    assert_eq!(take(&*receiver, 1).await[0].envelope.id(), Some("id%FF"));
}
