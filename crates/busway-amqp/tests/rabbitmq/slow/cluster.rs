use std::time::Duration;

use busway::Bus;
use busway_amqp::AmqpTransport;

use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs RabbitMQ's programs"]
async fn losing_the_node_that_leads_every_queue_loses_no_accepted_message() {
    let [first, second, third] = [(); 3].map(|()| Node::reserve());
    let urls = [first.start(""), second.join(&first), third.join(&first)];
    let hosts = urls.each_ref().map(|url| format!("127.0.0.1:{}", url.port().unwrap())).join(",");
    let url = format!("amqp://busway:{}@{hosts}", urls[0].password().unwrap());
    let connect = async || Bus::builder(AmqpTransport::connect(&url).await.unwrap()).await.unwrap();
    let bus = connect().await;
    let (endpoint, mut handled) = recording("jobs");
    let worker = bus.start(endpoint).await.unwrap();
    let through_second = Bus::builder(AmqpTransport::connect(urls[1].clone()).await.unwrap());
    let (endpoint, mut noticed) = recording("bystander");
    let _bystander = through_second.await.unwrap().start(endpoint).await.unwrap();
    let leaders = first.control(&["list_queues", "name", "leader"]);
    let leader = leaders.lines().find(|line| line.starts_with("jobs")).unwrap();
    assert!(leader.contains(&urls[0].port().unwrap().to_string()), "{leaders}");

    let sender = bus.clone();
    let sending = tokio::spawn(async move {
        for number in 0..1500 {
            let delay = Duration::from_millis(number % 2 * 700);
            while sender.send(Job(number)).after(delay).await.is_err() {}
        }
    });
    handled.all_of(0..100).await;
    first.kill();

    in_time(sending).await.unwrap();
    handled.all_of((0..1500).step_by(2)).await;
    assert!(worker.health().is_ready(), "{}", worker.health());
    connect().await.publish(Notice(7)).await.unwrap();
    assert_eq!(noticed.next().await, 7);

    // On 3.10 a level can stall in the election, until the node is back.
    first.restart();
    handled.all_of(0..1500).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs RabbitMQ's programs"]
async fn a_lone_node_that_is_killed_keeps_every_accepted_message() {
    let node = Node::reserve();
    let vhost = Vhost::on(node.start("").as_str());
    let bus = vhost.bus().await;
    bus.start(recording("jobs").0).await.unwrap().shutdown().await.unwrap();
    bus.send_all((0..5000).map(Job)).await.unwrap();
    bus.send(Job(5000)).after(Duration::from_secs(5)).await.unwrap();

    node.kill();
    node.restart();

    let (endpoint, mut handled) = recording("jobs");
    let _worker = bus.start(endpoint).await.unwrap();
    handled.all_of(0..5001).await;
}
