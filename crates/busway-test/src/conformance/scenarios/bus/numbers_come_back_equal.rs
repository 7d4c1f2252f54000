use crate::conformance::prelude::*;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Command)]
#[message(name = "conformance.figures", to = "inbox")]
struct Figures {
    floats: Vec<f64>,
    integers: (u64, i64, u128),
}

pub(super) async fn run(rig: Rig) -> Verdict {
    let (bus, heard) = (rig.bus().await?, Log::<Figures>::new());
    let listen = async |figures: Figures, State(heard): State<Log<Figures>>| heard.push(figures);
    let _worker = bus.start(inbox().state(heard.clone()).handle(listen)).await?;
    let scattered =
        (0..2000_u64).map(|nth| f64::from_bits(nth.wrapping_mul(0x9e37_79b9_7f4a_7c15)));
    let edges = [f64::MAX, f64::MIN_POSITIVE, 5e-324, 0.1 + 0.2, 1e22, 9_007_199_254_740_994.0];
    let sent = Figures {
        floats: scattered.filter(|float| float.is_finite()).chain(edges).collect(),
        integers: (u64::MAX, i64::MIN, u128::MAX),
    };

    bus.send(sent.clone()).await?;

    assert_eq!(one(heard.at_least(1).await?), sent);
    Ok(())
}
