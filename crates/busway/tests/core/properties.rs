use std::collections::BTreeMap;

use busway::prelude::*;
use busway::{Headers, header};
use proptest::collection::vec;
use proptest::num::{f32, f64};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::support::*;

#[derive(Clone, Debug, Serialize, Deserialize, Command)]
#[message(to = "jobs")]
struct Reading {
    doubles: Vec<f64>,
    singles: Vec<f32>,
    total: i128,
    label: String,
}

fn on_a_paused_clock<T>(test: impl Future<Output = T>) -> T {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_time().start_paused(true).build().unwrap().block_on(test)
}

fn any_text() -> impl Strategy<Value = String> {
    vec(any::<char>(), 0..12).prop_map(String::from_iter)
}

fn reading() -> impl Strategy<Value = Reading> {
    let doubles = vec(f64::POSITIVE | f64::NEGATIVE | f64::NORMAL | f64::SUBNORMAL | f64::ZERO, 50);
    let singles = vec(f32::POSITIVE | f32::NEGATIVE | f32::NORMAL | f32::SUBNORMAL | f32::ZERO, 50);
    (doubles, singles, any::<i128>(), any_text())
        .prop_map(|(doubles, singles, total, label)| Reading { doubles, singles, total, label })
}

/// The headers that Busway reads, with values that it would and would not write.
fn foreign_headers() -> impl Strategy<Value = BTreeMap<&'static str, String>> {
    use header::*;
    let names = [
        ID,
        TIME,
        CORRELATION_ID,
        EXPIRY_TIME,
        ATTEMPTS,
        HANDLER,
        ERROR,
        DEAD_REASON,
        REACTIONS,
        SUSPECT,
        CRASHES,
        FIRST_SETBACK,
        SAGA_TIMEOUT,
        DESTINATION,
    ];
    let values = ["", "0", "-1", "4294967295", "true", "default", "9999-12-30T00:00:00Z"];
    let value = prop_oneof![select(values.to_vec()).prop_map(String::from), any_text()];
    let message_type = select(["Job", "Job", "Job", "Other", ""].to_vec());
    (message_type, proptest::collection::btree_map(select(names.to_vec()), value, 0..4)).prop_map(
        |(message_type, mut headers)| {
            headers.insert(TYPE, message_type.to_owned());
            headers
        },
    )
}

fn foreign_body() -> impl Strategy<Value = Vec<u8>> {
    let json_like = "[\\[\\]{}\":,0-9e.\\\\ -]{0,8}".prop_map(String::into_bytes);
    prop_oneof![vec(any::<u8>(), 0..32), json_like, Just(b"7".to_vec())]
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn headers_behave_as_a_map(edits in vec(("[aAé]{0,2}", proptest::option::of(any_text())), 0..30)) {
        let (mut headers, mut map) = (Headers::new(), BTreeMap::new());
        for (name, value) in &edits {
            match value {
                Some(value) => {
                    headers.set(name, value);
                    map.insert(name.as_str(), value.as_str());
                }
                None => {
                    headers.remove(name);
                    map.remove(name.as_str());
                }
            }
            prop_assert_eq!(headers.get(name), value.as_deref());
        }
        prop_assert_eq!(&headers.iter().collect::<BTreeMap<_, _>>(), &map);
        prop_assert_eq!(headers.size(), map.iter().map(|(n, v)| n.len() + v.len()).sum::<usize>());
        prop_assert_eq!(headers, Headers::from_iter(map));
    }

    #[test]
    fn headers_equal_themselves_even_with_a_repeated_name(pairs in vec(("[ab]", "[12]"), 0..5)) {
        let headers = Headers::from_iter(pairs);
        prop_assert_eq!(headers.clone(), headers);
    }

    #[test]
    fn a_body_comes_back_equal(sent in reading()) {
        let notes = Notes::<Reading>::new();
        on_a_paused_clock(async {
            let bus = memory().await;
            let worker = bus.start(jobs().state(notes.clone()).handle(note::<Reading>)).await;
            bus.send(sent.clone()).await.unwrap();
            worker.unwrap().run_until(settle()).await.unwrap();
        });
        // The text tells -0.0 from 0.0, which `==` does not.
        prop_assert_eq!(format!("{:?}", notes.take()), format!("{:?}", [sent]));
    }

    #[test]
    fn any_foreign_message_is_handled_or_dead_lettered_with_its_bytes(
        headers in foreign_headers(),
        body in foreign_body(),
    ) {
        let notes = Notes::<Job>::new();
        let letters = on_a_paused_clock(async {
            let rig = Rig::new();
            let bus = rig.bus().await;
            let endpoint = jobs().idempotent().retry(Ladder::new([secs(1)])).state(notes.clone());
            let worker = bus.start(endpoint.handle(note::<Job>)).await.unwrap();
            let headers: Vec<_> = headers.iter().map(|(name, value)| (*name, &**value)).collect();
            rig.send_foreign(&headers, body.clone()).await;
            worker.run_until(sleep(secs(3))).await.unwrap();
            dead_letters(&bus).await
        });
        prop_assert_eq!(notes.take().len() + letters.len(), 1);
        prop_assert!(letters.iter().all(|letter| letter.envelope().body == body));
    }
}
