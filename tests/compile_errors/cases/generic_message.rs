use busway::prelude::*;

#[derive(Serialize, Deserialize, Command)]
struct Store<T>(T);

fn main() {}
