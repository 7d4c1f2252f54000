//! Passes each reply to XREADGROUP through redis-rs as one string, for `entry::read` to take apart.
//!
//! redis-rs would allocate each name and value of each entry, which was half of what a worker spent
//! on a message.

use std::io::{self, Write};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::resp::{self, Token};

const READ_BYTES: usize = 64 << 10;

/// A buffer that has grown past this for one large reply is given back.
const MOST_KEPT: usize = 4 << 20;

pub(super) struct Sealing<S> {
    socket: S,
    received: Vec<u8>,
    /// How much of `received` redis-rs has read.
    passed: usize,
    /// How much of `received` is whole replies.
    whole: usize,
    /// How much of `received` has been walked over.
    walked: usize,
    /// How many more values it takes to complete the reply that is being scanned.
    lacking: usize,
}

impl<S> Sealing<S> {
    pub(super) fn new(socket: S) -> Self {
        Self { socket, received: Vec::new(), passed: 0, whole: 0, walked: 0, lacking: 1 }
    }

    fn walk(&mut self) {
        loop {
            let mut rest = &self.received[self.walked..];
            while self.lacking > 0
                && let Some(token) = resp::take(&mut rest)
            {
                let children = if let Token::Parent(count) = token { count } else { 0 };
                self.lacking = (self.lacking - 1).saturating_add(children);
            }
            self.walked = self.received.len() - rest.len();
            if self.lacking > 0 {
                return;
            }
            seal(&mut self.received[self.whole..self.walked]);
            (self.whole, self.lacking) = (self.walked, 1);
        }
    }
}

/// Rewrites a reply to XREADGROUP in place as one string. No other reply of ours maps one name to
/// an array. The map's header and the name become a padded length, and the last CRLF ends it.
fn seal(reply: &mut [u8]) {
    let Some(mut rest) = reply.strip_prefix(b"%1\r\n") else { return };
    if matches!(resp::take(&mut rest), Some(Token::String(_))) && rest.starts_with(b"*") {
        let (length, width) = (rest.len() - 2, reply.len() - rest.len() - 3);
        // A stream's name leaves room for more digits than any length has.
        let _ = write!(&mut *reply, "${length:0width$}\r\n");
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Sealing<S> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        out: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        while this.passed == this.whole {
            if this.whole > 0 {
                this.received.drain(..this.whole);
                this.received.shrink_to(MOST_KEPT);
                (this.passed, this.whole, this.walked) = (0, 0, this.walked - this.whole);
            }
            this.received.reserve(READ_BYTES);
            let socket = Pin::new(&mut this.socket);
            if ready!(tokio_util::io::poll_read_buf(socket, cx, &mut this.received))? == 0 {
                return Poll::Ready(Ok(()));
            }
            this.walk();
        }
        let count = out.remaining().min(this.whole - this.passed);
        out.put_slice(&this.received[this.passed..][..count]);
        this.passed += count;
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Sealing<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(cx)
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use redis::Value;
    use tokio::io::AsyncReadExt;

    use super::*;

    const OTHERS: &[u8] =
        b"+OK\r\n-ERR no\r\n:7\r\n_\r\n$-1\r\n*0\r\n%1\r\n$1\r\na\r\n$4\r\n*1\r\n\r\n\
        >2\r\n$3\r\n%1\n\r\n*1\r\n%1\r\n+a\r\n*0\r\n";

    fn through(bytes: &[u8], cut: usize) -> Vec<u8> {
        let mut out = Vec::new();
        let mut sealing = Sealing::new(bytes[..cut].chain(&bytes[cut..]));
        sealing.read_to_end(&mut out).now_or_never().unwrap().unwrap();
        out
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn only_a_read_of_a_stream_changes_wherever_the_bytes_are_cut(
            body: Vec<u8>,
            cut: prop::sample::Index,
        ) {
            let start = format!("*1\r\n*2\r\n$3\r\n1-0\r\n*2\r\n$4\r\nbody\r\n${}\r\n", body.len());
            let entries = [start.as_bytes(), &body].concat();
            let read = [b"%1\r\n$11\r\np:{a}:queue\r\n", &entries[..], b"\r\n"].concat();
            let all = [OTHERS, &read, OTHERS].concat();

            let out = through(&all, cut.index(all.len()));
            let sealed = out.strip_prefix(OTHERS).and_then(|rest| rest.strip_suffix(OTHERS));
            prop_assert_eq!(redis::parse_redis_value(sealed.unwrap())?, Value::BulkString(entries));
        }

        #[test]
        fn any_bytes_pass_no_longer_than_they_came(bytes in "[-%*$01a\r\n]{0,60}") {
            prop_assert!(through(bytes.as_bytes(), 0).len() <= bytes.len());
        }
    }
}
