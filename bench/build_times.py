"""Times debug builds of a RabbitMQ worker with each framework: python3 bench/build_times.py

A clean build has one message type. An incremental one has 200, and follows a change to one
handler. Downloads are not timed.
"""

import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

BENCH = Path(__file__).resolve().parent
TYPES, EDITS = 200, 3

MANIFEST = """
[package]
name = "worker"
edition = "2024"

[dependencies]
serde = { version = "1", features = ["derive"] }
tokio = { version = "1", features = ["full"] }
"""

PROGRAM = """
PRELUDE
use serde::{Deserialize, Serialize};
const URL: &str = "amqp://localhost";
DEFINITIONS
#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error + Send + Sync>> { MAIN Ok(()) }
"""

# In `definition` and `registration`, `#N` stands for a type's number.
FRAMEWORKS = {
    "busway": {
        "dependencies": f"busway = {{ path = '{BENCH.parent}/crates/busway', features = ['amqp'] }}",
        "prelude": "use busway::prelude::*;",
        "definition": """
            #[derive(Serialize, Deserialize, Command)] struct Job#N { FIELDS }
            async fn handle#N(job: Job#N) { BODY }""",
        "registration": "let jobs = jobs.handle(handle#N);",
        "main": """
            let jobs = Endpoint::new("jobs"); REGISTRATIONS
            busway::connect(URL).await?.start(jobs).await?.run_until_signal().await?;""",
    },
    "ruststream": {
        "dependencies": "ruststream = { version = '0.7', features = ['macros'] }\nruststream-lapin = '0.7'",
        "prelude": "use ruststream::prelude::*; use ruststream_lapin::{LapinBroker, RabbitQuorumQueue};",
        "definition": """
            #[derive(Serialize, Deserialize)] struct Job#N { FIELDS }
            struct Handler#N;
            impl Handle<Job#N> for Handler#N {
                async fn handle(&self, job: &Job#N, _: &(), _: &mut Context<'_>) -> Result<(), HandlerOutcome> {
                    BODY Ok(())
                }
            }""",
        "registration": 'broker.include(subscriber(RabbitQuorumQueue::new("jobs#N"), Handler#N).build());',
        "main": """
            let app = RustStream::new(AppInfo::new("worker", "0"));
            let _running = app.with_broker(LapinBroker::new(URL), |broker| { REGISTRATIONS }).start().await?;""",
    },
    "apalis": {
        "dependencies": "apalis = '1'\napalis-amqp = '1'",
        "prelude": "use apalis::prelude::*; use apalis_amqp::AmqpBackend;",
        "definition": """
            #[derive(Clone, Serialize, Deserialize)] struct Job#N { FIELDS }
            async fn handle#N(job: Job#N) { BODY }
            fn start#N() {
                let backend = AmqpBackend::<Job#N>::new_from_addr(URL).unwrap();
                tokio::spawn(WorkerBuilder::new("jobs#N").backend(backend).build(handle#N).run());
            }""",
        "registration": "start#N();",
        "main": "REGISTRATIONS",
    },
}


def program(framework, types, edit):
    def for_each_type(part):
        return "\n".join(framework[part].replace("#N", str(number)) for number in range(types))

    definitions = for_each_type("definition").replace("FIELDS", "id: u64, note: String")
    definitions = definitions.replace("BODY", f'println!("{edit}"); BODY', 1)
    definitions = definitions.replace("BODY", 'println!("{} {}", job.id, job.note);')
    main = framework["main"].replace("REGISTRATIONS", for_each_type("registration"))
    text = PROGRAM.replace("PRELUDE", framework["prelude"]).replace("MAIN", main)
    return text.replace("DEFINITIONS", definitions)


def measure(framework, folder):
    def cargo(command):
        began = time.monotonic()
        subprocess.run(["cargo", command, "--quiet"], cwd=folder, check=True)
        return time.monotonic() - began

    def build(types, edit):
        (folder / "src/main.rs").write_text(program(framework, types, edit))
        return cargo("build")

    (folder / "src").mkdir()
    (folder / "src/main.rs").touch()
    (folder / "Cargo.toml").write_text(MANIFEST + framework["dependencies"])
    shutil.copy(BENCH / "Cargo.lock", folder)
    cargo("fetch")
    clean, all_types = build(1, 0), build(TYPES, 0)
    return clean, all_types, statistics.median(build(TYPES, edit + 1) for edit in range(EDITS))


if __name__ == "__main__":
    print(f"{'seconds':12}{'clean':>8}{f'{TYPES} types':>12}{'one edit':>12}")
    for name, framework in FRAMEWORKS.items():
        with tempfile.TemporaryDirectory() as folder:
            print("{:12}{:8.1f}{:12.1f}{:12.1f}".format(name, *measure(framework, Path(folder))), flush=True)
