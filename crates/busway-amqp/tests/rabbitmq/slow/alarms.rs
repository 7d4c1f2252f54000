use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs RabbitMQ's programs"]
async fn under_a_memory_alarm_draining_goes_on_and_sends_say_why_they_fail() {
    let node = Node::reserve();
    let vhost = Vhost::on(node.start("").as_str());
    let bus = vhost.bus().await;
    bus.start(recording("jobs").0).await.unwrap().shutdown().await.unwrap();
    bus.send_all((0..10_000).map(Job)).await.unwrap();

    node.control(&["set_vm_memory_high_watermark", "0.00001"]);
    until(async || bus.send(Job(0)).await.is_err()).await;

    let (endpoint, mut handled) = recording("jobs");
    let worker = bus.start(endpoint).await.unwrap();
    handled.all_of(0..10_000).await;
    let error = bus.send(Job(0)).await.unwrap_err().to_string();
    assert!(error.contains("blocked"), "{error}");
    assert!(worker.health().to_string().contains("blocked"), "{}", worker.health());

    node.control(&["set_vm_memory_high_watermark", "0.6"]);
    bus.send(Job(10_000)).await.unwrap();
    handled.all_of(10_000..10_001).await;
}
