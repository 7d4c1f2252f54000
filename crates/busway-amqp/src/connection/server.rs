use lapin::protocol::connection::AMQPMethod::Start;
use lapin::protocol::{AMQPClass, parse_class};

use super::mend::FRAME_PREFIX;

/// What a broker says of itself in its first frame, which lapin reads and does not keep.
#[derive(Clone)]
pub(crate) struct Server {
    pub(crate) product: String,
    pub(crate) version: String,
}

impl Server {
    pub(super) fn from_greeting(frame: &[u8]) -> Option<Self> {
        let (_, method) = parse_class(frame.get(FRAME_PREFIX..)?).ok()?;
        let AMQPClass::Connection(Start(start)) = method else { return None };
        let text = |name: &str| {
            Some(start.server_properties.inner().get(name)?.as_long_string()?.to_string())
        };
        Some(Self { product: text("product")?, version: text("version")? })
    }
}
