//! Makes a decoder's panic cost one file.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;
use std::thread;

use super::damaged;
use crate::error::Result;

thread_local! {
    static DECODING: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work`, and turns a panic in it into an error, with nothing printed.
pub(in crate::describe) fn contain<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    static HOOK: Once = Once::new();
    // The hook cannot be replaced by a thread that is already unwinding.
    if !thread::panicking() {
        HOOK.call_once(|| {
            let earlier = panic::take_hook();
            panic::set_hook(Box::new(move |panic| {
                if !DECODING.get() {
                    earlier(panic);
                }
            }));
        });
    }
    let outer = DECODING.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    DECODING.set(outer);
    outcome.unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("no reason given");
        Err(damaged(format_args!("the decoder gave up ({text})")))
    })
}

#[cfg(test)]
mod tests {
    use std::env;
    use std::process::Command;

    use super::contain;
    use crate::error::Error;

    #[test]
    fn a_panic_becomes_an_error() {
        let outcome = contain::<()>(|| panic!("index {} out of range", std::hint::black_box(7)));
        assert!(
            matches!(outcome, Err(Error::Unreadable(problem)) if problem.contains("index 7 out of range"))
        );
        assert!(std::panic::catch_unwind(|| panic!("not a decoder")).is_err());
    }

    #[test]
    fn only_a_decoder_panics_silently() {
        let arguments = ["guard::tests::a_panic_becomes_an_error", "--nocapture"];
        let printed = Command::new(env::current_exe().unwrap()).args(arguments).output().unwrap().stderr;
        let printed = String::from_utf8(printed).unwrap();
        assert!(printed.contains("not a decoder") && !printed.contains("out of range"), "{printed}");
    }
}
