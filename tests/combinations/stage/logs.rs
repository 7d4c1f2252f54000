use std::io;
use std::sync::Arc;

use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::util::SubscriberInitExt;

use super::Stage;

/// Keeps what this thread logs in the stage's record, until the result is dropped.
pub(super) fn capture(stage: &Arc<Stage>) -> impl Sized + use<> {
    let stage = Arc::clone(stage);
    let logs = tracing_subscriber::fmt().with_max_level(LevelFilter::DEBUG).without_time();
    logs.with_writer(move || Writer(Arc::clone(&stage))).finish().set_default()
}

struct Writer(Arc<Stage>);

impl io::Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (line, mut record) = (String::from_utf8_lossy(bytes), self.0.record());
        record.printed += &line;
        // The story already tells how each attempt ended.
        let is_news =
            line.starts_with("ERROR") || (line.starts_with(" WARN") && !line.contains("::trace"));
        if is_news {
            record.tell(format_args!("log: {:.200}", line.trim()));
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
