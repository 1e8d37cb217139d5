//! Gathers a TIFF picture's samples from its chunks: strips or tiles, of all samples or of one plane.

use itertools::{Itertools, iproduct};

use super::codec::{Codec, Method, Shape};
use super::ycbcr;
use crate::describe::container::ifd::Directory;
use crate::describe::container::tag;
use crate::describe::decode::{damaged, out_of_proportion, truncated, unsupported};
use crate::error::Result;

/// Tiles may overhang a small picture by this many pixels: two of 4,096 x 4,096.
const MAX_OVERHANG: u128 = 1 << 25;
/// What 500 million pixels of four 32-bit samples take.
const MAX_SAMPLE_BYTES: u128 = 8 << 30;
/// More bands than a satellite has. All are decompressed, though only the first are read.
const MAX_INTERLEAVED: usize = 256;

/// For the tables that JPEG reads again with each small chunk.
const SPARE_INPUT_BYTES: u64 = 16 << 20;

/// Values of the tag `Predictor`.
const HORIZONTAL: u64 = 2;
const FLOATING_POINT: u64 = 3;

pub(super) struct Layout<'a> {
    picture: Directory<'a>,
    codec: Codec<'a>,
    pub size: (u32, u32),
    pub bits: usize,
    /// The width and height of a chunk.
    chunk: (usize, usize),
    is_tiled: bool,
    /// How many of a pixel's samples a chunk has.
    interleaved: usize,
    /// How many of a pixel's samples are read.
    kept: usize,
    predictor: u64,
    /// How many pixels across and down share their chroma, unless the codec sees to that.
    subsampling: (usize, usize),
}

impl<'a> Layout<'a> {
    pub fn of(picture: Directory<'a>, stored: usize, kept: usize, is_ycbcr: bool) -> Result<Layout<'a>> {
        let side = |tag: u16| picture.integer(tag).and_then(|side| u32::try_from(side).ok());
        let size = side(tag::WIDTH).zip(side(tag::HEIGHT)).ok_or_else(|| damaged("it has no size"))?;
        let bits = match picture.integers(tag::BITS_PER_SAMPLE).take(stored).dedup().at_most_one() {
            Ok(bits) => bits.unwrap_or(1) as usize,
            Err(_) => return Err(unsupported("TIFF whose samples differ in depth")),
        };
        let tile = side(tag::TILE_WIDTH).zip(side(tag::TILE_HEIGHT));
        let strip_rows = side(tag::ROWS_PER_STRIP).filter(|&rows| rows > 0).unwrap_or(u32::MAX);
        let chunk = tile.unwrap_or((size.0, strip_rows.min(size.1)));
        let is_planar = picture.integer(tag::PLANAR_CONFIGURATION) == Some(2);
        let interleaved = if is_planar { 1 } else { stored };
        if interleaved > MAX_INTERLEAVED {
            return Err(unsupported(format_args!("TIFF with over {MAX_INTERLEAVED} samples for each pixel")));
        }
        let codec = Codec::of(picture, interleaved, bits)?;
        let codes_pixels = matches!(codec.method, Method::Fax { .. } | Method::Jpeg { .. });
        let predictor = picture.integer(tag::PREDICTOR).filter(|_| !codes_pixels).unwrap_or(1);
        if predictor > FLOATING_POINT || predictor >= HORIZONTAL && ![8, 16, 32, 64].contains(&bits) {
            return Err(unsupported(format_args!("TIFF with predictor {predictor} for {bits} bits")));
        }
        let mut subsampling = (1, 1);
        if is_ycbcr && (is_planar || !codes_pixels) {
            subsampling = ycbcr::subsampling(picture)?;
        }
        if subsampling != (1, 1) && (is_planar || bits != 8 || stored != 3 || predictor >= HORIZONTAL) {
            return Err(unsupported("TIFF in subsampled YCbCr with planes, a predictor, alpha or depth"));
        }
        let (chunk, is_tiled) = ((chunk.0 as usize, chunk.1 as usize), tile.is_some());
        Ok(Layout { picture, codec, size, bits, chunk, is_tiled, interleaved, kept, predictor, subsampling })
    }

    /// The kept samples, pixel by pixel, in native byte order. One of under 8 bits takes a byte, and one
    /// of 9 to 15 is scaled to 16.
    pub fn read(&self) -> Result<Vec<u8>> {
        let (width, height) = (self.size.0 as usize, self.size.1 as usize);
        let sample_bytes = self.bits.div_ceil(8);
        let mut input_left =
            self.picture.tiff.bytes.len() as u64 + 2 * self.checked_bytes()? + SPARE_INPUT_BYTES;
        let mut pixels = vec![0; width * height * self.kept * sample_bytes];
        let mut chunks = self.picture.chunks();
        let planes = (0..self.kept).step_by(self.interleaved);
        for (plane, top, left) in
            iproduct!(planes, (0..height).step_by(self.chunk.1), (0..width).step_by(self.chunk.0))
        {
            let (offset, length) = chunks.next().ok_or_else(truncated)?;
            // A sparse file leaves out the chunks that are all zeros.
            if (offset, length) == (0, Some(0)) {
                continue;
            }
            let shape = Shape {
                width: self.chunk.0,
                rows: self.chunk.1.min(height - top),
                most_rows: self.chunk.1,
                samples: self.interleaved,
            };
            let data = self.codec.input(offset, length)?;
            // Chunks may share their data, but not so that the work outgrows both the file and the picture.
            input_left = input_left
                .checked_sub(self.codec.cost(data) as u64)
                .ok_or_else(|| damaged("its parts overlap"))?;
            let row_bytes = width * self.kept * sample_bytes;
            let rows = &mut pixels[top * row_bytes..][..shape.rows * row_bytes];
            if !self.is_tiled && self.interleaved == self.kept {
                self.read_chunk(data, shape, rows)?;
                continue;
            }
            let (from, to) = (self.interleaved * sample_bytes, self.kept * sample_bytes);
            // Fresh zeros cost nothing until they are written, which a short chunk never gets to.
            let mut scratch = vec![0; shape.width * shape.rows * from];
            self.read_chunk(data, shape, &mut scratch)?;
            for (row, part) in rows.chunks_exact_mut(row_bytes).zip(scratch.chunks_exact(shape.width * from))
            {
                place(&mut row[left * to..], to, plane * sample_bytes, part, from);
            }
        }
        Ok(pixels)
    }

    /// The length of all chunks once they are decompressed, if that is in proportion.
    fn checked_bytes(&self) -> Result<u64> {
        if self.chunk.0 == 0 || self.chunk.1 == 0 {
            return Err(damaged("its tiles have no size"));
        }
        let (width, height) = (u128::from(self.size.0), u128::from(self.size.1));
        let area =
            width.next_multiple_of(self.chunk.0 as u128) * height.next_multiple_of(self.chunk.1 as u128);
        let pixel_bytes = self.interleaved.max(self.kept) as u128 * self.bits.div_ceil(8) as u128;
        let is_sane = area <= 4 * width * height + MAX_OVERHANG && area * pixel_bytes <= MAX_SAMPLE_BYTES;
        if is_sane { Ok((area * pixel_bytes) as u64) } else { Err(out_of_proportion()) }
    }

    /// Fills `samples` with a chunk's rows.
    fn read_chunk(&self, data: &[u8], shape: Shape, samples: &mut [u8]) -> Result<()> {
        let row_samples = shape.width * shape.samples;
        if self.subsampling != (1, 1) {
            let mut units = vec![0; ycbcr::subsampled_bytes(shape, self.subsampling)];
            self.codec.decompress(data, shape, &mut units)?;
            ycbcr::upsample(&units, shape, self.subsampling, samples);
        } else if !self.bits.is_multiple_of(8) && !matches!(self.codec.method, Method::Fax { .. }) {
            let row_bytes = (row_samples * self.bits).div_ceil(8);
            let mut packed = vec![0; row_bytes * shape.rows];
            self.codec.decompress(data, shape, &mut packed)?;
            let rows = samples.chunks_exact_mut(row_samples * self.bits.div_ceil(8));
            rows.zip(packed.chunks_exact(row_bytes)).for_each(|(row, packed)| unpack(packed, self.bits, row));
        } else {
            self.codec.decompress(data, shape, samples)?;
            for row in samples.chunks_exact_mut(row_samples * self.bits.div_ceil(8)) {
                match self.bits.div_ceil(8) {
                    1 => self.restore::<1>(row),
                    2 => self.restore::<2>(row),
                    4 => self.restore::<4>(row),
                    _ => self.restore::<8>(row),
                }
            }
        }
        Ok(())
    }

    /// Undoes the predictor and the file's byte order, in a row of samples of `N` bytes.
    fn restore<const N: usize>(&self, row: &mut [u8]) {
        let mut little_endian = self.picture.tiff.little_endian;
        if self.predictor == FLOATING_POINT {
            // The differences are of bytes, with every sample's highest first, then every second, and so on.
            accumulate::<1>(row, self.interleaved);
            let planes = row.to_vec();
            let count = planes.len() / N;
            for (index, sample) in row.as_chunks_mut::<N>().0.iter_mut().enumerate() {
                *sample = std::array::from_fn(|byte| planes[byte * count + index]);
            }
            little_endian = false;
        }
        let swap = |row: &mut [u8]| row.as_chunks_mut::<N>().0.iter_mut().for_each(|sample| sample.reverse());
        if !little_endian {
            swap(row);
        }
        if self.predictor == HORIZONTAL {
            accumulate::<N>(row, self.interleaved);
        }
        if cfg!(target_endian = "big") {
            swap(row);
        }
    }
}

/// Adds to each little-endian sample the one that is `distance` before it.
fn accumulate<const N: usize>(row: &mut [u8], distance: usize) {
    if N == 1 && distance == 3 {
        // 8-bit RGB is most of what there is, and this keeps its sums in registers.
        let mut sum = [0_u8; 3];
        for pixel in row.as_chunks_mut::<3>().0 {
            sum =
                [sum[0].wrapping_add(pixel[0]), sum[1].wrapping_add(pixel[1]), sum[2].wrapping_add(pixel[2])];
            *pixel = sum;
        }
        return;
    }
    let widened = |sample: [u8; N]| {
        let mut wide = [0; 8];
        if let Some(low) = wide.first_chunk_mut() {
            *low = sample;
        }
        u64::from_le_bytes(wide)
    };
    let samples = row.as_chunks_mut::<N>().0;
    for index in distance..samples.len() {
        let sum = widened(samples[index]).wrapping_add(widened(samples[index - distance]));
        if let Some(&low) = sum.to_le_bytes().first_chunk() {
            samples[index] = low;
        }
    }
}

/// Spreads samples that are packed from the highest bit down.
fn unpack(packed: &[u8], bits: usize, row: &mut [u8]) {
    if 8 % bits == 0 {
        for (index, sample) in row.iter_mut().enumerate() {
            *sample = packed[index * bits / 8] << (index * bits % 8) >> (8 - bits);
        }
        return;
    }
    let value = |index: usize| {
        let window = std::array::from_fn(|byte| packed.get(index * bits / 8 + byte).copied().unwrap_or(0));
        u32::from_be_bytes(window) << (index * bits % 8) >> (32 - bits)
    };
    if bits < 8 {
        row.iter_mut().enumerate().for_each(|(index, sample)| *sample = value(index) as u8);
    } else {
        for (index, sample) in row.as_chunks_mut().0.iter_mut().enumerate() {
            *sample = ((value(index) * 65535 / ((1 << bits) - 1)) as u16).to_ne_bytes();
        }
    }
}

/// Copies pixels of `from` bytes into pixels of `to` bytes, `offset` bytes in, as far as both reach.
fn place(row: &mut [u8], to: usize, offset: usize, part: &[u8], from: usize) {
    if from == to {
        let length = row.len().min(part.len());
        row[..length].copy_from_slice(&part[..length]);
        return;
    }
    for byte in 0..from.min(to) {
        let pixels = row.chunks_exact_mut(to).zip(part.chunks_exact(from));
        pixels.for_each(|(new, old)| new[offset + byte] = old[byte]);
    }
}
