//! Tiles: sixteen vectors interleaved so that one SIMD pass compares them all.
//!
//! A tile holds components 0 and 1 of every lane, then 2 and 3, and so on. An odd last component
//! follows on its own, so a tile is exactly `LANES * dims` long.

/// The vectors in a tile.
pub(crate) const LANES: usize = 16;

/// The length of `colour`, for which loops are unrolled.
pub(crate) const UNROLLED_DIMS: usize = 9;

/// Compiles an expression twice, once for when `$dims` is known to be [`UNROLLED_DIMS`].
macro_rules! unrolled {
    ($dims:ident = $len:expr => $body:expr) => {
        match $len {
            $crate::model::tile::UNROLLED_DIMS => {
                let $dims = $crate::model::tile::UNROLLED_DIMS;
                $body
            }
            $dims => $body,
        }
    };
}
pub(crate) use unrolled;

/// Stores `vector` in a lane.
#[inline]
pub(crate) fn put(tile: &mut [u8], lane: usize, vector: &[u8]) {
    unrolled!(dims = vector.len() => interleave(&mut tile[..dims * LANES], lane, &vector[..dims]));
}

/// Copies a lane out into `vector`.
#[inline]
pub(crate) fn get(tile: &[u8], lane: usize, vector: &mut [u8]) {
    unrolled!(dims = vector.len() => extract(&tile[..dims * LANES], lane, &mut vector[..dims]));
}

#[inline(always)]
fn interleave(tile: &mut [u8], lane: usize, vector: &[u8]) {
    let (pairs, odd) = vector.as_chunks::<2>();
    let (paired, rest) = tile.split_at_mut(pairs.len() * 2 * LANES);
    for (slots, pair) in paired.as_chunks_mut::<{ 2 * LANES }>().0.iter_mut().zip(pairs) {
        slots.as_chunks_mut::<2>().0[lane % LANES] = *pair;
    }
    if let [last] = odd {
        rest[lane] = *last;
    }
}

#[inline(always)]
fn extract(tile: &[u8], lane: usize, vector: &mut [u8]) {
    let (pairs, odd) = vector.as_chunks_mut::<2>();
    let (paired, rest) = tile.split_at(pairs.len() * 2 * LANES);
    for (slots, pair) in paired.as_chunks::<{ 2 * LANES }>().0.iter().zip(pairs) {
        *pair = slots.as_chunks::<2>().0[lane % LANES];
    }
    if let [last] = odd {
        *last = rest[lane];
    }
}

/// A whole tile, component by component, with `convert` applied to each byte.
#[inline(always)]
pub(crate) fn unpack<T>(tile: &[u8], components: &mut [[T; LANES]], convert: impl Fn(u8) -> T) {
    let (pairs, odd) = components.as_chunks_mut::<2>();
    let (paired, rest) = tile.split_at(pairs.len() * 2 * LANES);
    for ([first, second], slots) in pairs.iter_mut().zip(paired.as_chunks::<{ 2 * LANES }>().0) {
        for (lane, &slot) in slots.as_chunks::<2>().0.iter().enumerate() {
            // As one word, the pair vectorises without a shuffle.
            let word = u16::from_le_bytes(slot);
            (first[lane], second[lane]) = (convert(word as u8), convert((word >> 8) as u8));
        }
    }
    if let [last] = odd {
        last.iter_mut().zip(&rest[..LANES]).for_each(|(value, &byte)| *value = convert(byte));
    }
}

/// Lays vectors out as whole tiles; spare lanes are zero.
pub(crate) fn pack<'a>(dims: usize, vectors: impl ExactSizeIterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut tiles = vec![0; vectors.len().next_multiple_of(LANES) * dims];
    for (position, vector) in vectors.enumerate() {
        put(&mut tiles[position / LANES * LANES * dims..], position % LANES, vector);
    }
    tiles
}

/// The positions of a mask's set bits, lowest first.
#[inline(always)]
pub(crate) fn lanes(mut mask: u16) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}
