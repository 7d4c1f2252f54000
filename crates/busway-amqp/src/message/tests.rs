use lapin::protocol::basic::{gen_properties, parse_properties};
use lapin::types::FieldTable;
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;

use super::*;

const FRAME_BYTES: usize = 128 << 10;

fn relayed(draft: Draft) -> Message {
    let (properties, body) = draft.finish(FRAME_BYTES).unwrap();
    let wire = gen_properties(&properties)(Vec::new().into()).unwrap().write;
    assert!(wire.len() + 20 <= FRAME_BYTES);
    Message { properties: parse_properties(&*wire).unwrap().1, body, redelivered: false }
}

fn foreign(properties: BasicProperties) -> Message {
    Message { properties, body: Bytes::new(), redelivered: false }
}

fn names() -> impl Strategy<Value = String> {
    prop_oneof![
        "\\PC{0,20}",
        "type|id|correlationid|source|time",
        "(busway-header-){0,2}(CC|BCC|x-death|x-delay|x-delivery-count|busway-delay-07|x-mine)",
    ]
}

fn values() -> impl Strategy<Value = AMQPValue> {
    let leaf = prop_oneof![
        Just(AMQPValue::Void),
        any::<bool>().prop_map(AMQPValue::Boolean),
        any::<i64>().prop_map(AMQPValue::LongLongInt),
        any::<u64>().prop_map(AMQPValue::Timestamp),
        (-1e9..1e9).prop_map(AMQPValue::Double),
        any::<Vec<u8>>().prop_map(|bytes| AMQPValue::LongString(bytes.into())),
        any::<Vec<u8>>().prop_map(|bytes| AMQPValue::ByteArray(bytes.into())),
    ];
    leaf.prop_recursive(3, 12, 4, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(|items| AMQPValue::FieldArray(items.into())),
            tables(inner).prop_map(AMQPValue::FieldTable),
        ]
    })
}

fn tables(values: impl Strategy<Value = AMQPValue>) -> impl Strategy<Value = FieldTable> {
    btree_map("[a-w]{1,8}".prop_map(ShortString::from), values, 0..4).prop_map(Into::into)
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn an_envelope_comes_back_equal_from_a_message_and_its_copy(
        headers in btree_map(names(), "\\PC{0,200}", 0..8),
        body: Vec<u8>,
    ) {
        let envelope = Envelope { headers: headers.into_iter().collect(), body: body.into() };

        let message = relayed(Draft::new(&envelope).unwrap());

        let mut sent = message.headers().map(|(name, _)| name.as_str());
        prop_assert!(!sent.any(|name| reserved::routes(name) || reserved::is_per_trip(name)));
        prop_assert_eq!(&message.envelope(), &envelope);
        prop_assert_eq!(&relayed(Draft::copy(&message)).envelope(), &envelope);
    }

    #[test]
    fn a_time_needs_a_header_only_if_the_id_does_not_give_it(
        millis in 2000..250_000_000_000_000_i64,
        skew in prop_oneof![Just(0), -1500..1500_i64],
        digits in prop_oneof![Just(3), 0..7_usize],
        version in prop_oneof![Just(7), Just(4)],
    ) {
        let id = |millis: i64| {
            format!("{:08x}-{:04x}-{version}000-8000-000000000000", millis >> 16, millis & 0xffff)
        };
        let time = format!("{:.digits$}", jiff::Timestamp::from_millisecond(millis + skew).unwrap());
        let headers = Headers::from_iter([("id", id(millis)), ("time", time.clone())]);
        let envelope = Envelope { headers, body: Bytes::new() };

        let message = relayed(Draft::new(&envelope).unwrap());

        let is_plain = (skew, digits, version) == (0, 3, 7);
        prop_assert_eq!(message.properties.headers().is_none(), is_plain);
        prop_assert_eq!(*message.properties.timestamp(), Some((millis + skew) as u64 / 1000));
        prop_assert_eq!(&message.envelope(), &envelope);
        prop_assert_eq!(&relayed(Draft::copy(&message)).envelope(), &envelope);
        let renamed = Draft::copy(&message).stamp(&Headers::from_iter([("id", id(millis + 1))]));
        let renamed = relayed(renamed.unwrap()).envelope();
        prop_assert_eq!(renamed.headers.get("time"), Some(&*time));
    }

    #[test]
    fn a_copy_keeps_headers_of_any_type(mut headers in tables(values())) {
        headers.insert("x-mine".into(), true.into());
        let message = foreign(BasicProperties::default().with_headers(headers.clone()));

        let copy = relayed(Draft::copy(&message));

        prop_assert_eq!(copy.properties.headers(), &Some(headers));
    }
}

#[test]
fn an_overlong_header_name_is_refused() {
    let headers = Headers::from_iter([("é".repeat(128), "value")]);
    let envelope = Envelope { headers, body: Bytes::new() };

    let error = Draft::check(&envelope).unwrap_err();

    assert!(Draft::new(&envelope).is_err());
    assert!(error.to_string().contains("255 bytes"), "{error}");
}

#[test]
fn a_copy_that_outgrows_a_frame_loses_only_its_largest_header() {
    let mut headers = FieldTable::default();
    headers.insert("huge".into(), AMQPValue::LongString(vec![b'x'; FRAME_BYTES - 100].into()));
    headers.insert("tenant".into(), AMQPValue::LongString("acme".into()));
    let message = foreign(BasicProperties::default().with_headers(headers));

    let copy = relayed(Draft::copy(&message));

    let kept = Headers::from_iter([("tenant", "acme"), ("busway-headers-dropped", "1")]);
    assert_eq!(copy.envelope().headers, kept);
}
