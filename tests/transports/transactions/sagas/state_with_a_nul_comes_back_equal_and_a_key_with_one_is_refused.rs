use crate::transactions::prelude::*;

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
struct Awkward {
    text: String,
    floats: Vec<f64>,
    huge: u128,
}

impl SagaState for Awkward {
    const NAME: &str = "awkward";
}

fn awkward() -> Awkward {
    let floats = (1..100).map(|n| f64::from(n).sqrt() * 10_f64.powi(n * 6 - 300)).collect();
    Awkward { text: "a\0b \\u0000 ' 🚌".into(), floats, huge: u128::MAX }
}

async fn store_or_compare(_: Job, mut state: Saga<Awkward>) {
    if state.is_new() {
        *state = awkward();
    }
    assert_eq!(*state, awkward());
}

pub(crate) async fn run(rig: Rig) -> Verdict {
    let key = |job: &Job| if job.0 == 0 { "a\0b" } else { "it's 🚌" };
    let (bus, _worker) = rig.start(rig.inbox().handle(store_or_compare.starts_saga(key))).await?;

    assert_eq!(rig.ask(&bus, Job(1)).await?, End::Handled);
    assert_eq!(rig.ask(&bus, Job(1)).await?, End::Handled);
    assert!(rig.ask(&bus, Job(0)).await?.is_dead_of("NUL"));

    let sagas = bus.admin().sagas(Some(Awkward::NAME), 10).await?;
    assert_eq!(Vec::from_iter(sagas.iter().map(|saga| &saga.id.key)), ["it's 🚌"]);
    assert!(sagas[0].record.contains(r"a\u0000b"));
    Ok(())
}
