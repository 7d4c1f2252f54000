use std::time::Duration;

use busway::transport::{BrokerErrorKind, Due, ReceiverOptions, Transport};

use crate::support::*;

#[tokio::test]
#[ignore = "needs AMQP_PLUGIN_URL"]
async fn the_longest_delay_waits_and_a_longer_one_is_refused() {
    let mut vhost = Vhost::on(&std::env::var("AMQP_PLUGIN_URL").unwrap());
    vhost.url.set_query(Some("delays=plugin"));
    let transport = vhost.transport().await;
    let longest = transport.capabilities().max_delay;
    let after = |delay, number| job_for("jobs", number).with_due(Due::After(delay));

    let too_long = longest + Duration::from_millis(1);
    let batch = [after(longest, 0), after(too_long, 1), after(Duration::from_millis(200), 2)];
    let results = transport.send(&batch, None).await;

    assert_eq!(longest.as_secs() / 86_400, 49);
    let kinds = results.iter().map(|result| result.as_ref().err().map(|error| error.kind()));
    assert_eq!(Vec::from_iter(kinds), [None, Some(BrokerErrorKind::Refused), None]);
    let receiver = transport.receiver("jobs", ReceiverOptions::new(LEASE)).await.unwrap();
    assert_eq!(number(&take(&*receiver, 1).await[0]), 2);
}
