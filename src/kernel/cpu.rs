//! The instruction set that kernels run on.

use fearless_simd::Level;

/// An instruction set that this processor has.
#[derive(Clone, Copy, Debug)]
pub struct Cpu(pub(super) Level);

impl Cpu {
    /// The widest one.
    pub fn best() -> Cpu {
        Cpu(Level::new())
    }

    /// Every one, narrowest first.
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

/// Starts loading the cache line at `offset`, which may lie past the end.
#[inline(always)]
#[allow(unsafe_code, reason = "the SIMD library has no prefetch")]
pub(super) fn prefetch(bytes: &[u8], offset: usize) {
    let address = bytes.as_ptr().wrapping_add(offset);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, whatever the address, and every x86-64 has SSE.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
