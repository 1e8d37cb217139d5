//! The instruction set that kernels run on.

use std::sync::LazyLock;

use fearless_simd::{Level, dispatch};

/// An instruction set that this processor has.
#[derive(Clone, Copy, Debug)]
pub struct Cpu(pub(crate) Level);

impl Cpu {
    /// The widest one.
    pub fn best() -> Cpu {
        static BEST: LazyLock<Cpu> = LazyLock::new(|| Cpu(Level::new()));
        *BEST
    }

    /// Every one, narrowest first.
    #[cfg(feature = "testing")]
    pub fn all() -> Vec<Cpu> {
        let best = Level::new();
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        let levels = [
            best.as_sse2().map(Level::Sse2),
            best.as_sse4_2().map(Level::Sse4_2),
            best.as_avx2().map(Level::Avx2),
            best.as_avx512().map(Level::Avx512),
        ];
        #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
        let levels = [Some(best)];
        levels.into_iter().flatten().map(Cpu).collect()
    }

    /// Its name, such as `Avx2`.
    pub fn name(self) -> String {
        format!("{:?}", self.0).chars().take_while(|&c| c != '(').collect()
    }
}

/// Runs `work` with the instructions of `cpu`. What it calls must be inlined to gain from them.
#[inline(always)]
pub(crate) fn vectorised<T>(cpu: Cpu, work: impl FnOnce() -> T) -> T {
    dispatch!(cpu.0, _simd => work())
}

/// Past this much of a stretch, the processor's own prefetcher takes over.
pub(super) const PREFETCH_BYTES: usize = 640;

/// Starts loading the first of the `len` bytes at `start`, which may lie past the end.
#[inline(always)]
#[allow(unsafe_code, reason = "the SIMD library has no prefetch")]
#[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), allow(unused_variables))]
pub(crate) fn prefetch(bytes: &[u8], start: usize, len: usize) {
    for line in 0..len.min(PREFETCH_BYTES).div_ceil(64) {
        let address = bytes.as_ptr().wrapping_add(start + 64 * line);
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a prefetch never faults, whatever the address, and every x86-64 has SSE.
        unsafe {
            use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            _mm_prefetch::<_MM_HINT_T0>(address.cast());
        }
        #[cfg(target_arch = "aarch64")]
        // SAFETY: a prefetch never faults, whatever the address, and changes no register or memory.
        unsafe {
            std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
        }
    }
}
