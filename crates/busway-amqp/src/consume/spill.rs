//! Keeps bodies out of memory when the broker has pushed too many.
//!
//! A prefetch counts messages, so when large ones follow small ones, thousands can be under way
//! before the first is seen. Returning them would count as a delivery and upset their order. They
//! wait in temporary files, which have no name and go with the process.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Weak};

use busway_core::Bytes;

use super::session::{Session, State};
use crate::connection::Relieve;

/// How much of what the core has not taken yet may stay in memory.
const WAITING_BYTES: usize = 32 << 20;

/// A file is freed only when none of its bodies is needed, so a new one is started at this size.
const FILE_BYTES: u64 = 64 << 20;

impl Relieve for Session {
    fn relieve(&self) {
        let State { ledger, waiting, early, cannot_spill, .. } = &mut *self.state();
        if ledger.bytes_in_memory() <= WAITING_BYTES {
            return;
        }
        let mut ahead = 0;
        for &tag in waiting.iter().chain(&*early) {
            ahead += ledger.size(tag);
            if ahead > WAITING_BYTES
                && let Err(error) = ledger.spill(tag)
            {
                if !std::mem::replace(cannot_spill, true) {
                    tracing::warn!(
                        queue = self.source.queue.as_str(), %error,
                        "large messages stay in memory: set TMPDIR to a folder with room for them"
                    );
                }
                return;
            }
        }
    }
}

#[derive(Default)]
pub(super) struct Spill {
    file: Weak<File>,
    length: u64,
}

/// Where one body is.
pub(super) struct Spilled {
    file: Arc<File>,
    offset: u64,
    length: usize,
}

impl Spill {
    pub(super) fn write(&mut self, body: &[u8]) -> io::Result<Spilled> {
        let file = match self.file.upgrade().filter(|_| self.length < FILE_BYTES) {
            Some(file) => file,
            None => {
                let file = Arc::new(tempfile::tempfile()?);
                *self = Self { file: Arc::downgrade(&file), length: 0 };
                file
            }
        };
        let offset = self.length;
        (&*file).seek(SeekFrom::Start(offset))?;
        (&*file).write_all(body)?;
        self.length += body.len() as u64;
        Ok(Spilled { file, offset, length: body.len() })
    }
}

impl Spilled {
    pub(super) fn len(&self) -> usize {
        self.length
    }

    pub(super) fn read(&self) -> io::Result<Bytes> {
        let mut body = vec![0; self.length];
        (&*self.file).seek(SeekFrom::Start(self.offset))?;
        (&*self.file).read_exact(&mut body)?;
        Ok(body.into())
    }
}
