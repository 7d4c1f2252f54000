use std::collections::BTreeSet;

use busway::prelude::*;
use busway_test::{Simulation, Simulator};

use crate::{Shared, messages};

messages! {
    #[derive(Command)] struct Charge(u32);
    #[derive(Event)] struct Charged(u32);
}

/// The key of each charge that a provider made. It ignores a request with a key that it has seen.
type Provider = Shared<Vec<Option<String>>>;

async fn charge_once(
    simulator: Simulator,
    idempotent: bool,
    with_key: bool,
) -> Result<(), BoxError> {
    let charge = move |cmd: Charge, ctx: Context, State(provider): State<Provider>| async move {
        let key = with_key.then(|| ctx.idempotency_key());
        if key.is_none() || !provider.lock().contains(&key) {
            provider.lock().push(key);
        }
        ctx.publish(Charged(cmd.0)).await
    };
    let provider = Provider::default();
    let state = provider.clone();
    let billing = move || {
        let billing = Endpoint::new("billing").state(state.clone()).handle(charge);
        if idempotent { billing.idempotent() } else { billing }
    };
    let harness = simulator.start(billing).await;
    harness.send(Charge(7)).await?;
    harness.until_idle().await;
    assert_eq!(provider.lock().len(), 1, "charges");
    assert_eq!(harness.sent::<Charged>(), [Charged(7)]);
    Ok(())
}

#[test]
fn a_double_charge_is_caught_and_its_seed_replays() {
    let simulation = Simulation::new(async |simulator| charge_once(simulator, false, false).await);
    let broken = simulation.first_failure().unwrap();
    assert!(broken.failure.as_ref().unwrap().contains("charges"), "{broken}");
    assert_eq!(simulation.run(broken.seed), broken);

    let report = broken.to_string();
    assert!(report.contains("sent Charge #"), "{report}");
    assert!(report.ends_with(&format!("BUSWAY_SEED={}", broken.seed)), "{report}");
}

#[test]
fn a_mark_leaves_open_only_a_crash_before_it_is_written() {
    let simulation = Simulation::new(async |simulator| charge_once(simulator, true, false).await);
    let runs = (0..300).map(|seed| simulation.run(seed));
    let flows: Vec<_> = runs.filter(|run| run.failure.is_some()).map(|r| r.to_string()).collect();
    assert!(flows.iter().any(|flow| flow.contains("crashed before the mark")));
    for flow in flows {
        assert!(flow.contains("crashed"), "{flow}");
    }
}

#[test]
fn an_idempotency_key_closes_it() {
    Simulation::new(async |simulator| charge_once(simulator, false, true).await).check();
}

#[test]
fn each_fault_happens_at_each_point() {
    let simulation = Simulation::new(async |simulator| charge_once(simulator, true, true).await);
    let flows: BTreeSet<_> = (0..400).map(|seed| simulation.run(seed).flow.to_string()).collect();
    assert_eq!(flows.len(), 400);
    let calls = ["a claim", "the send", "the mark", "the ack"];
    let points = calls.iter().flat_map(|call| [format!("before {call}"), format!("after {call}")]);
    let faults = points.flat_map(|at| [format!("crashed {at}"), format!("connection {at}")]);
    for fault in faults.chain(["duplicated", "late", "restarted"].map(String::from)) {
        assert!(flows.iter().any(|flow| flow.contains(&fault)), "no seed has: {fault}");
    }
}

#[test]
fn relying_on_the_order_of_a_plain_endpoint_is_caught() {
    let simulation = Simulation::new(async |simulator| {
        let billing = || Endpoint::new("billing").idempotent().handle(async |_: Charge| {});
        let harness = simulator.start(billing).await;
        harness.send_all([Charge(1), Charge(2)]).partition_key(7).await?;
        harness.until_idle().await;
        assert_eq!(harness.handled::<Charge>()[0], Charge(1));
        Ok(())
    });
    assert!(simulation.workers(1).first_failure().is_some());
}

#[test]
#[should_panic(expected = "seed 3 breaks the scenario: no good")]
fn a_check_fails_at_the_first_error_with_its_seed() {
    Simulation::new(async |simulator| match simulator.seed() {
        0..3 => Ok(()),
        _ => Err("no good".into()),
    })
    .check();
}
