use busway::contracts::check;
use serde_json::{Map, Value, json};

fn document(schemas: impl Into<Value>) -> Value {
    let message = json!({ "name": "M", "x-busway-kind": "event", "payload": to(0) });
    json!({
        "asyncapi": "3.0.0",
        "components": { "messages": { "M": message }, "schemas": schemas.into() },
    })
}

fn to(number: usize) -> Value {
    json!({ "$ref": format!("#/components/schemas/{number}") })
}

/// Each schema is made of the next, down to `last`.
fn chain(length: usize, link: impl Fn(Value) -> Value, last: Value) -> Value {
    let links = (0..length).map(|number| link(to(number + 1))).chain([last]);
    document(links.enumerate().map(|(n, schema)| (n.to_string(), schema)).collect::<Map<_, _>>())
}

#[test]
fn what_cannot_be_compared_is_an_error_and_never_a_pass() {
    let sound = document(json!({ "0": true }));
    let list = |next| json!({ "type": "array", "items": next });
    for (unsound, problem) in [
        (json!([]), "lacks AsyncAPI 3 messages"),
        (json!({ "asyncapi": "2.6.0", "components": { "messages": {} } }), "lacks AsyncAPI 3"),
        (document(json!({})), "which is not in it"),
        (document(json!({ "0": { "$ref": "other.json#/a" } })), "which is not in it"),
        (document(json!({ "0": 7 })), "has 7 as a schema"),
        (document(json!({ "0": to(0) })), "made of itself"),
        (chain(50, |next| json!({ "anyOf": [next, next] }), json!(true)), "made of itself"),
        (chain(30, |next| json!({ "anyOf": [next, next] }), json!(true)), "alternatives"),
    ] {
        let error = check(&sound, &unsound).unwrap_err().to_string();
        assert!(error.starts_with("the new document") && error.contains(problem), "{error}");
    }
    let deep = chain(10_000, list, json!(true));
    assert!(check(&deep, &deep).unwrap_err().to_string().contains("types deep"));
}

#[test]
fn a_type_that_is_reached_by_countless_paths_is_compared_once() {
    let pair = |next| json!({ "type": "object", "properties": { "a": next, "b": next } });
    let [old, new] = ["string", "null"].map(|kind| chain(60, pair, json!({ "type": kind })));
    assert_eq!(check(&old, &old).unwrap(), []);
    assert_eq!(check(&old, &new).unwrap().len(), 200);
}

#[test]
fn a_keyword_that_is_not_understood_must_stay_the_same() {
    let [old, new] =
        [2, 3].map(|n| document(json!({ "0": { "type": "integer", "multipleOf": n } })));
    assert_eq!(check(&old, &old).unwrap(), []);
    assert_eq!(check(&old, &new).unwrap().len(), 2);
}
