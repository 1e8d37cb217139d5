//! A sketch as a binary hash, and the locality-sensitive keys that are sampled from its bits.

use std::array::from_fn;

use itertools::iproduct;

use crate::copies::candidates::{Moves, OF_CELLS, Sketch};
use crate::copies::kernel::Coefficients;
use crate::model::Transform;

/// Each word is an 8 x 8 table of coefficients: a byte per vertical frequency, a bit per horizontal one.
const ODD_ACROSS: u64 = 0xAAAA_AAAA_AAAA_AAAA;
const ODD_DOWN: u64 = 0xFF00_FF00_FF00_FF00;

/// The size, in a table of length 1, above which a coefficient keeps its sign through any edit.
const STRONG: f32 = 0.075;
/// The same for the texture and the colours.
const STRONG_IN_MAPS: f32 = 0.09;
/// A symmetric picture's zeros stay on one side of this, whatever noise an encoder adds.
const POSITIVE: f32 = 0.002;

/// Which coefficients are positive, and which are strong: first the shape's, then the maps'.
#[derive(Clone, Copy, Default)]
pub(super) struct Signature {
    pub positive: [u64; 2],
    pub strong: [u64; 2],
}

fn bits(table: &Coefficients, test: impl Fn(f32) -> bool) -> u64 {
    u64::from_le_bytes(
        table.map(|row| (0..8).fold(0, |byte, across| byte | u8::from(test(row[across])) << across)),
    )
}

fn transposed(mut word: u64) -> u64 {
    for (mask, shift) in
        [(0x00AA_00AA_00AA_00AA, 7), (0x0000_CCCC_0000_CCCC, 14), (0x0000_0000_F0F0_F0F0, 28)]
    {
        let differing = (word ^ word >> shift) & mask;
        word ^= differing | differing << shift;
    }
    word
}

/// The coefficients whose signs the reversals change.
fn negated(moves: Moves) -> u64 {
    (u64::from(moves.reverses_across) * ODD_ACROSS) ^ (u64::from(moves.reverses_down) * ODD_DOWN)
}

impl Signature {
    /// Of the whole view, and of the trimmed one.
    pub fn both(sketch: &Sketch) -> [Signature; 2] {
        // One map fills both of the quarters that a transposition exchanges, so it moves like the rest.
        let maps = sketch.maps.each_ref().map(|map| OF_CELLS.apply(map));
        let mut maps: Coefficients =
            from_fn(|down| from_fn(|across| maps[down / 4 + across / 4][down % 4][across % 4]));
        maps[0][0] = 0.0;
        let rest = (bits(&maps, |value| value > POSITIVE), bits(&maps, |value| value.abs() > STRONG_IN_MAPS));
        sketch.views.each_ref().map(|view| Signature {
            positive: [bits(view, |value| value > POSITIVE), rest.0],
            strong: [bits(view, |value| value.abs() > STRONG), rest.1],
        })
    }

    /// That of the transformed picture.
    #[inline]
    pub fn moved(self, moves: Moves) -> Signature {
        let swap = |word| if moves.swaps { transposed(word) } else { word };
        Signature {
            positive: self.positive.map(|word| swap(word) ^ negated(moves)),
            strong: self.strong.map(swap),
        }
    }
}

/// The bits of a key.
pub(super) const KEY_BITS: u32 = 24;

/// A locality-sensitive hash function: it makes a key of some of a signature's signs.
///
/// The signs come in pairs that a transposition exchanges, so a transform only rearranges a key, and
/// the least of its rearrangements is the same for a picture and its mirror images and turns.
pub(super) struct BitSampler {
    /// For each byte of the shape's signs and then the texture's, the bits that it gives the key.
    bytes: Vec<[u32; 256]>,
    /// For each transform, whether it exchanges the pairs, and which bits it then flips.
    moves: Vec<(bool, u32)>,
}

impl BitSampler {
    /// `highest` is the highest frequency of the shape that is known well.
    pub fn new(seed: u64, highest: usize, transforms: &[Transform]) -> BitSampler {
        // Rows 8 to 11 are the texture's. Colours are left out, since a grey copy has none.
        let pairs = |first: usize, last: usize| {
            iproduct!(0..=last, 0..=last)
                .filter(|(a, b)| a < b)
                .map(move |(a, b)| [(first + a, b), (first + b, a)])
        };
        let mut pairs: Vec<_> = pairs(0, highest).chain(pairs(8, 3)).collect();
        fastrand::Rng::with_seed(seed).shuffle(&mut pairs);
        let mut bytes = vec![[0; 256]; 12];
        for (&(row, across), bit) in pairs.as_flattened().iter().zip((0..KEY_BITS).rev()) {
            (0..256).for_each(|byte| bytes[row][byte] |= (byte as u32 >> across & 1) << bit);
        }
        let mut sampler = BitSampler { bytes, moves: Vec::new() };
        let moves = transforms.iter().map(|&transform| Moves::of(transform));
        sampler.moves = moves.map(|moves| (moves.swaps, sampler.sample([negated(moves); 2]))).collect();
        sampler
    }

    #[inline]
    fn sample(&self, words: [u64; 2]) -> u32 {
        let rows = words.map(u64::to_le_bytes);
        self.bytes.iter().zip(rows.as_flattened()).fold(0, |key, (bits, &row)| key | bits[usize::from(row)])
    }

    /// The least key, and the position of the transform that gives it.
    #[inline]
    pub fn key(&self, signature: &Signature) -> (u32, usize) {
        let plain = self.sample(signature.positive);
        let swapped = (plain & 0x5555_5555) << 1 | plain >> 1 & 0x5555_5555;
        let keys = self.moves.iter().map(|&(swaps, flips)| if swaps { swapped } else { plain } ^ flips);
        let least = keys.zip(0..).map(|(key, position)| key << 3 | position).min().unwrap_or(0);
        (least >> 3, least as usize % 8)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_transformed_signature_has_the_same_key_and_lines_up() {
        let mut random = fastrand::Rng::with_seed(1);
        for (seed, transform) in iproduct!(0..20, Transform::ALL) {
            let sampler = BitSampler::new(seed, 6, &Transform::ALL);
            let signature =
                Signature { positive: from_fn(|_| random.u64(..)), strong: from_fn(|_| random.u64(..)) };
            let [plain, moved] = [signature, signature.moved(Moves::of(transform))].map(|signature| {
                let (key, position) = sampler.key(&signature);
                (key, sampler.sample(signature.moved(Moves::of(Transform::ALL[position])).positive))
            });
            assert_eq!(plain, moved);
            assert_eq!(plain.0, plain.1);
        }
    }
}
