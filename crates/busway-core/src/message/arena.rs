//! Small bodies share allocations, which spares each message two of its own.

use std::cell::Cell;

use bytes::{Bytes, BytesMut};

/// The size of a shared block, and so the most memory that one small body can keep alive.
const BLOCK_BYTES: usize = 8 << 10;
const SMALL_BYTES: usize = 1 << 10;

thread_local! {
    /// Where a body is written, and what is left of the latest block.
    static SPARE: Cell<(Vec<u8>, BytesMut)> = Cell::default();
}

/// Gives what `write` puts in an empty buffer.
pub(super) fn collect<E>(write: impl FnOnce(&mut Vec<u8>) -> Result<(), E>) -> Result<Bytes, E> {
    let (mut written, mut block) = SPARE.try_with(Cell::take).unwrap_or_default();
    written.clear();
    write(&mut written)?;
    let body = if written.len() > SMALL_BYTES {
        std::mem::take(&mut written).into()
    } else {
        if block.capacity() < written.len() {
            block = BytesMut::with_capacity(BLOCK_BYTES);
        }
        block.extend_from_slice(&written);
        block.split().freeze()
    };
    // This fails only while the thread is exiting, when the buffers are no longer needed.
    let _ = SPARE.try_with(|spare| spare.set((written, block)));
    Ok(body)
}
