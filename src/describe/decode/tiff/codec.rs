//! Decompresses one strip or tile.

use std::borrow::Cow;
use std::io::Read;
use std::slice::ChunksExactMut;

use flate2::bufread::ZlibDecoder;
use hayro_ccitt::{DecodeSettings, EncodingMode};
use weezl::decode::Configuration;
use weezl::{BitOrder, LzwStatus};
use zune_core::bytestream::ZCursor;
use zune_core::options::DecoderOptions;
use zune_jpeg::JpegDecoder;

use crate::describe::container::ifd::Directory;
use crate::describe::container::jpeg::{END, START};
use crate::describe::container::tag;
use crate::describe::decode::{damaged, truncated, unsupported};
use crate::error::{Error, Result};

/// The size of a chunk.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub width: usize,
    /// How many of its rows lie in the picture.
    pub rows: usize,
    /// How many it may have.
    pub most_rows: usize,
    pub samples: usize,
}

pub(super) struct Codec<'a> {
    pub method: Method<'a>,
    file: &'a [u8],
    /// Whether each byte's bits are stored from the lowest up.
    is_reversed: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Method<'a> {
    None,
    PackBits,
    Lzw,
    Deflate,
    /// It gives a byte for each pixel.
    Fax {
        encoding: EncodingMode,
        is_aligned: bool,
    },
    /// It gives every component at full size. `tables` are the segments that all chunks share.
    Jpeg {
        tables: &'a [u8],
    },
}

impl<'a> Codec<'a> {
    /// For chunks that have this many samples for each pixel, of this many bits.
    pub fn of(picture: Directory<'a>, samples: usize, bits: usize) -> Result<Codec<'a>> {
        let options = |tag: u16| picture.integer(tag).unwrap_or(0);
        let fax = |encoding, is_aligned| Method::Fax { encoding, is_aligned };
        let method = match picture.integer(tag::COMPRESSION).unwrap_or(1) {
            1 => Method::None,
            2..=4 if (samples, bits) != (1, 1) => return Err(damaged("it is a fax of more than two shades")),
            2 => fax(EncodingMode::Group3_1D, true),
            3 if options(tag::T4_OPTIONS) & 1 == 0 => fax(EncodingMode::Group3_1D, false),
            3 => fax(EncodingMode::Group3_2D, false),
            4 => fax(EncodingMode::Group4, false),
            5 => Method::Lzw,
            6 => return Err(unsupported("TIFF with old-style JPEG")),
            7 if bits != 8 => return Err(unsupported(format_args!("TIFF with {bits}-bit JPEG"))),
            7 if ![1, 3, 4].contains(&samples) => {
                return Err(unsupported(format_args!("TIFF with JPEG of {samples} components")));
            }
            7 => {
                let tables = picture.data(tag::JPEG_TABLES).unwrap_or(&START);
                Method::Jpeg { tables: tables.strip_suffix(&END).unwrap_or(tables) }
            }
            8 | 32946 => Method::Deflate,
            32773 => Method::PackBits,
            other => return Err(unsupported(format_args!("TIFF with compression {other}"))),
        };
        let is_reversed = options(tag::FILL_ORDER) == 2 && !matches!(method, Method::Jpeg { .. });
        Ok(Codec { method, file: picture.tiff.bytes, is_reversed })
    }

    /// A chunk's data. Some writers overstate its length, which is harmless if the codec notices an early end.
    pub fn input(&self, offset: u64, length: Option<u64>) -> Result<&'a [u8]> {
        let rest =
            usize::try_from(offset).ok().and_then(|offset| self.file.get(offset..)).ok_or_else(truncated)?;
        match (self.method, length.map_or(Some(rest), |length| rest.get(..length.try_into().ok()?))) {
            (Method::None, _) => Ok(rest),
            (_, Some(data)) => Ok(data),
            (Method::Fax { .. } | Method::Jpeg { .. }, None) => Err(truncated()),
            (_, None) => Ok(rest),
        }
    }

    /// How many bytes may be read for a chunk, apart from those that are only copied.
    pub fn cost(&self, data: &[u8]) -> usize {
        match self.method {
            Method::None => 0,
            Method::Jpeg { tables } => data.len() + tables.len(),
            _ => data.len(),
        }
    }

    /// Fills all of `out`.
    pub fn decompress(&self, mut data: &[u8], shape: Shape, out: &mut [u8]) -> Result<()> {
        let at_end = data.as_ptr_range().end == self.file.as_ptr_range().end;
        if matches!(self.method, Method::None) {
            data = data.get(..out.len()).ok_or_else(truncated)?;
        }
        let data: Cow<'_, [u8]> = if self.is_reversed {
            data.iter().map(|byte| byte.reverse_bits()).collect()
        } else {
            data.into()
        };
        let short = || if at_end { truncated() } else { damaged("a part of it cannot be decompressed") };
        match self.method {
            Method::None => out.copy_from_slice(&data),
            Method::PackBits => unpack_bits(&data, out).ok_or_else(short)?,
            Method::Lzw => lzw(&data, out).ok_or_else(short)?,
            Method::Deflate => ZlibDecoder::new(&data[..]).read_exact(out).map_err(|_| short())?,
            Method::Fax { encoding, is_aligned } => fax(&data, shape, encoding, is_aligned, out)?,
            Method::Jpeg { tables } => jpeg(tables, &data, shape, out)?,
        }
        Ok(())
    }
}

fn unpack_bits(mut data: &[u8], mut out: &mut [u8]) -> Option<()> {
    while !out.is_empty() {
        match *data.split_off_first()? as i8 {
            -128 => {}
            count @ 0.. => {
                let length = out.len().min(count as usize + 1);
                out.split_off_mut(..length)?.copy_from_slice(data.split_off(..length)?);
            }
            count => {
                let length = out.len().min(usize::from(count.unsigned_abs()) + 1);
                out.split_off_mut(..length)?.fill(*data.split_off_first()?);
            }
        }
    }
    Some(())
}

fn lzw(mut data: &[u8], mut out: &mut [u8]) -> Option<()> {
    // Before TIFF 6, codes were packed as in GIF. The first, which clears the table, shows which way.
    let configuration = match data {
        [0, second, ..] if second & 1 == 1 => Configuration::new(BitOrder::Lsb, 8),
        _ => Configuration::with_tiff_size_switch(BitOrder::Msb, 8),
    };
    let mut decoder = configuration.with_yield_on_full_buffer(true).build();
    loop {
        let step = decoder.decode_bytes(data, out);
        (data, out) = (&data[step.consumed_in..], &mut out[step.consumed_out..]);
        if out.is_empty() {
            return Some(());
        }
        if !matches!(step.status, Ok(LzwStatus::Ok)) {
            return None;
        }
    }
}

fn fax(data: &[u8], shape: Shape, encoding: EncodingMode, is_aligned: bool, out: &mut [u8]) -> Result<()> {
    struct Rows<'a>(ChunksExactMut<'a, u8>);

    impl hayro_ccitt::Decoder for Rows<'_> {
        fn push_row(&mut self, changes: &[u32]) {
            let Some(row) = self.0.next() else { return };
            for black in changes.chunks(2) {
                let end = black.get(1).map_or(row.len(), |&end| end as usize);
                row[black[0] as usize..end].fill(1);
            }
        }
    }

    let settings = DecodeSettings {
        columns: shape.width as u32,
        rows: shape.rows as u32,
        end_of_block: true,
        end_of_line: false,
        rows_are_byte_aligned: is_aligned,
        encoding,
        // A received fax has the odd bad line, and the next starts afresh.
        strict: false,
        cancel: None,
    };
    // Some writers leave out the white rows at the end.
    out.fill(0);
    hayro_ccitt::decode(data, &mut Rows(out.chunks_exact_mut(shape.width)), &settings).map_err(damaged)?;
    Ok(())
}

fn jpeg(tables: &[u8], data: &[u8], shape: Shape, out: &mut [u8]) -> Result<()> {
    let explain =
        |cause: zune_jpeg::errors::DecodeErrors| -> Error { damaged(cause.to_string().replace('"', "")) };
    // A chunk may be padded to whole blocks.
    let options =
        DecoderOptions::default().set_max_width(shape.width + 32).set_max_height(shape.most_rows + 32);
    let stream = [tables, data.strip_prefix(&START).unwrap_or(data)].concat();
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(stream), options);
    decoder.decode_headers().map_err(explain)?;
    // The TIFF says what the components mean, so they are not converted.
    let (space, (width, height)) =
        decoder.input_colorspace().zip(decoder.output_dimensions()).ok_or_else(truncated)?;
    if space.num_components() != shape.samples || width < shape.width || height < shape.rows {
        return Err(damaged("a JPEG in it does not fit its place"));
    }
    decoder.set_options(options.jpeg_set_out_colorspace(space));
    let pixels = decoder.decode().map_err(explain)?;
    let rows =
        out.chunks_exact_mut(shape.width * shape.samples).zip(pixels.chunks_exact(width * shape.samples));
    rows.for_each(|(row, decoded)| row.copy_from_slice(&decoded[..row.len()]));
    Ok(())
}
