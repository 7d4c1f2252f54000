use crate::support::*;

#[test]
#[ignore = "needs brokers"]
fn rabbitmq() -> Result<()> {
    soak(Broker::RabbitMq, "brokers filled")
}

#[test]
#[ignore = "needs brokers"]
fn redis() -> Result<()> {
    soak(Broker::Redis, "brokers filled")
}

#[test]
#[ignore = "needs brokers"]
fn pgmq() -> Result<()> {
    soak(Broker::Pgmq, "connections limited")
}

#[test]
#[ignore = "needs brokers"]
fn nats() -> Result<()> {
    soak(Broker::Nats, "streams limited")
}

fn soak(broker: Broker, pressure: &str) -> Result<()> {
    // The soak starts its own broker. Given this module's name, the stage would start another.
    play_alone(broker, "", async |stage: &Stage| {
        let report = stage.soak_under_pressure(&["--seconds", "25"]).await?;
        assert!(report.passed && report.figure(pressure) > Some(0));
        Ok(())
    })
}
