//! Greets the world, and then waits for Ctrl-C.

use busway::prelude::*;

#[derive(Serialize, Deserialize, Command)]
struct Greet(String);

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let bus = busway::connect("memory:").await?;
    let greet = async |Greet(name)| println!("Hello, {name}!");
    let worker = bus.start(Endpoint::new("greeter").handle(greet)).await?;
    bus.send(Greet("world".into())).await?;
    Ok(worker.run_until_signal().await?)
}
