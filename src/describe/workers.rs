//! Work on many threads, with the results taken on the calling one.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use crate::error::Result;

/// The longest that the calling thread goes without a chance to report or to stop.
pub(crate) const TICK: Duration = Duration::from_millis(100);
/// Enough for the workers to carry on during a commit.
const QUEUE_LEN: usize = 1024;

/// Gives `take` each item's position and result as they come, and `None` after each idle [`TICK`].
/// An error from it stops the workers.
///
/// These are not rayon's threads: they block on disks and on the decoders' memory budget, which
/// would hold up searches in the same process.
pub(crate) fn each<T: Sync, R: Send>(
    items: &[T],
    threads: usize,
    work: impl Fn(&T) -> R + Sync,
    mut take: impl FnMut(Option<(usize, R)>) -> Result<()>,
) -> Result<()> {
    let (next, work) = (&AtomicUsize::new(0), &work);
    thread::scope(|scope| {
        let (sender, receiver) = mpsc::sync_channel(QUEUE_LEN.min(items.len()));
        for _ in 0..threads.min(items.len()) {
            let sender = sender.clone();
            scope.spawn(move || {
                loop {
                    let position = next.fetch_add(1, Ordering::Relaxed);
                    if items.get(position).is_none_or(|item| sender.send((position, work(item))).is_err()) {
                        break;
                    }
                }
            });
        }
        drop(sender);
        loop {
            match receiver.recv_timeout(TICK) {
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
                result => take(result.ok())?,
            }
        }
    })
}
