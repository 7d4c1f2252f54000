use crate::conformance::prelude::*;

const GONE: &str = "amqp://old.example:5672/shop";

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, probe) = (rig.bus().await?, rig.probe());
    let waiting = |key: &str, due, number: u32| {
        let headers = [(header::TYPE, Job::NAME), (header::ID, key), (header::DESTINATION, INBOX)];
        let (headers, body) = (headers.into_iter().collect(), number.to_string().into());
        TimedChange::Add(TimedEntry::new(Some(key.to_owned()), due, Envelope { headers, body }))
    };
    let left = [
        waiting("due", Due::Now, 1),
        waiting("later", Due::After(AN_HOUR), 2),
        waiting("replaced", Due::After(AN_HOUR / 2), 3),
    ];
    apply(&*rig.store().await?, Changes::Timed(GONE, &left), None).await?;
    bus.send(Job(4)).after(AN_HOUR * 2).schedule_key("replaced").await?;
    let _worker = bus.start(inbox().handle(probe.succeeds::<Job>())).await?;
    let risks = async || {
        let mut findings = bus.admin().diagnose().await?;
        findings.retain(|it| matches!(it, Finding::Risk(risk) if risk.contains(GONE)));
        Ok::<_, BoxError>(findings)
    };

    let risk = format!("{:?}", one(risks().await?));
    assert!(risk.contains("3 messages") && risk.contains("busway adopt"), "{risk}");
    bus.admin().adopt(GONE).await?;

    assert_eq!(handled(&probe.exactly(1).await?), [1]);
    let keys = Vec::from_iter(bus.admin().scheduled(10).await?.into_iter().map(|it| it.key));
    assert_eq!(keys, ["later", "replaced"]);
    assert_eq!(risks().await?, []);
    Ok(())
}
