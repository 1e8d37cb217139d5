//! The memory that all decoding in the process shares.

use parking_lot::{Condvar, Mutex};

pub(super) static BUDGET: Budget = Budget::new(1 << 30);

/// Apart from the decoders' budget, since a thread that holds a file goes on to wait for that one.
static FILES: Budget = Budget::new(512 << 20);

/// Waits until there is memory to read a file of this length whole. A thread of a batch holds the
/// lease for as long as it holds the picture, and must hold no other.
pub(crate) fn lease_file(bytes: u64) -> Lease<'static> {
    FILES.lease(bytes)
}

pub(super) struct Budget {
    total_bytes: u64,
    leased_bytes: Mutex<u64>,
    returned: Condvar,
    /// Held by the thread that is next, so that small pictures cannot keep a large one waiting.
    turn: Mutex<()>,
}

/// A share of a budget, returned on drop.
pub(crate) struct Lease<'a> {
    budget: &'a Budget,
    bytes: u64,
}

impl Budget {
    const fn new(total_bytes: u64) -> Budget {
        Budget { total_bytes, leased_bytes: Mutex::new(0), returned: Condvar::new(), turn: Mutex::new(()) }
    }

    /// Waits until this much is free. More than the whole budget is granted to one thread alone.
    pub fn lease(&self, bytes: u64) -> Lease<'_> {
        let bytes = bytes.min(self.total_bytes);
        let _turn = self.turn.lock();
        let mut leased = self.leased_bytes.lock();
        self.returned.wait_while(&mut leased, |leased| *leased + bytes > self.total_bytes);
        *leased += bytes;
        Lease { budget: self, bytes }
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        *self.budget.leased_bytes.lock() -= self.bytes;
        self.budget.returned.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
    use std::thread;

    use super::Budget;

    #[test]
    fn threads_stay_within_the_budget_and_a_giant_runs_alone() {
        let (budget, in_use) = (&Budget::new(100), &AtomicU64::new(0));
        thread::scope(|scope| {
            for bytes in [10, 30, 40, 60, 70, 500] {
                scope.spawn(move || {
                    for _ in 0..50 {
                        let _lease = budget.lease(bytes);
                        let others = in_use.fetch_add(bytes, SeqCst);
                        thread::yield_now();
                        in_use.fetch_sub(bytes, SeqCst);
                        assert!(others == 0 || others + bytes <= 100, "{bytes} granted beside {others}");
                    }
                });
            }
        });
    }
}
