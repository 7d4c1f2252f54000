use crate::conformance::prelude::*;

pub(super) async fn run(rig: Rig) -> Verdict {
    let queue = rig.queue(INBOX).await?;
    let long = "x".repeat(300);
    let sent = [
        numbered(0),
        Envelope { body: r#"{"text": "\u0000"}"#.into(), ..numbered(1) },
        with_headers(numbered(2), &[(&long, "a long name")]),
        with_headers(numbered(3), &[(header::CORRELATION_ID, &long)]),
        with_headers(numbered(4), &[(header::TYPE, &long)]),
        with_headers(numbered(5), &[("CC", "elsewhere")]),
        with_headers(numbered(6), &[("body", "a header"), ("x-delay", "3600000")]),
        numbered(7),
    ];

    let batch = sent.clone().map(|envelope| queue.addressed(Due::Now, envelope));
    let answers = queue.transport.send(&batch, None).await;

    assert!(answers[0].is_ok() && answers[7].is_ok(), "a neighbour failed: {answers:?}");
    let mut arrived = queue.drain().await?.into_iter();
    for (envelope, answer) in sent.iter().zip(answers) {
        let checked = queue.transport.check(envelope);
        assert!(checked.is_ok() || answer.is_err(), "it was sent, in spite of {checked:?}");
        match answer {
            Ok(_) => assert_same(&arrived.next().ok_or("one was lost")?.envelope, envelope),
            Err(error) => assert_eq!(error.kind(), BrokerErrorKind::Refused, "{error}"),
        }
    }
    assert_eq!(arrived.len(), 0, "a refused envelope arrived");
    Ok(())
}
