//! NumPy's `.npy` files as [`Rows`].
//!
//! `ndarray-npy` parses the header. Its typed views refuse half floats and the other byte order, so
//! the data is viewed as arrays of bytes, and each number is converted as it is used.

use std::ops::Range;
use std::path::Path;

use half::f16;
use ndarray::{ArrayView3, ShapeBuilder};
use ndarray_npy::npy::header::Header;

use super::contents::Contents;
use super::rows::{Fill, Load, Origin, Rows, Values, copy_row, three_axes, tuple};
use crate::error::{Result, invalid, require};

const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy's own limit.
const MAX_HEADER_BYTES: usize = 10_000;
/// The magic, the version and the header's length.
const MAX_PREAMBLE_BYTES: usize = 12;
/// An array of numbers needs two. The header's parser is slow on deep nesting, and recurses.
const MAX_HEADER_BRACKETS: usize = 4;

impl Rows<'static> {
    /// Opens a `.npy` file of integers or floats, of any size, order and byte order. Its rows are read
    /// as they are used, which fails if it has been written to meanwhile.
    ///
    /// # Errors
    /// [`Error::Io`](crate::Error::Io), or [`Error::Malformed`](crate::Error::Malformed) if it holds
    /// anything else or is cut short.
    pub fn open(path: impl AsRef<Path>) -> Result<Rows<'static>> {
        let path = path.as_ref();
        let file = Contents::open(path)?;
        let head = file.read([0].into_iter(), file.len().min(MAX_PREAMBLE_BYTES + MAX_HEADER_BYTES))?;
        parse(file, &head).map_err(|cause| invalid!(Malformed: "{path:?}: {cause}"))
    }
}

/// The header, and where the data starts.
fn header(file: &[u8]) -> Result<(Header, usize)> {
    require!(!file.starts_with(b"PK"), "this is an archive (.npz); save one array with numpy.save");
    let (start, len) = match *file.strip_prefix(MAGIC).ok_or_else(|| invalid!("this is not a .npy file"))? {
        [1, _, a, b, ..] => (10, usize::from(u16::from_le_bytes([a, b]))),
        [_, _, a, b, c, d, ..] => (12, u32::from_le_bytes([a, b, c, d]) as usize),
        _ => (0, usize::MAX),
    };
    let text = file[start..].get(..len).filter(|_| len <= MAX_HEADER_BYTES);
    let text = text.ok_or_else(|| invalid!("its header is cut short or damaged"))?;
    let brackets = text.iter().filter(|byte| b"([{".contains(byte)).count();
    require!(brackets <= MAX_HEADER_BRACKETS, "it holds records, not plain integers or floats");
    let header = Header::from_reader(&mut &file[..]).map_err(|_| invalid!("its header is damaged"))?;
    Ok((header, start + len))
}

fn parse(file: Contents, head: &[u8]) -> Result<Rows<'static>> {
    let (Header { type_descriptor, layout, shape }, start) = header(head)?;
    let data = Data { file, start, shape: shape.clone(), fortran: layout.is_fortran() };
    let dtype = type_descriptor.as_string().map_or("records", String::as_str);
    let big = dtype.starts_with('>');
    macro_rules! numbers {
        ($type:ty, $widen:expr) => {
            data.load(
                move |bytes| {
                    $widen(if big { <$type>::from_be_bytes(bytes) } else { <$type>::from_le_bytes(bytes) })
                },
                Values::Numbers,
            )?
        };
    }
    let kind = dtype.trim_start_matches(['<', '>', '|']);
    let load = match kind {
        "u1" => data.load(u8::from_le_bytes, Values::Bytes)?,
        "i1" => numbers!(i8, f64::from),
        "u2" => numbers!(u16, f64::from),
        "i2" => numbers!(i16, f64::from),
        "u4" => numbers!(u32, f64::from),
        "i4" => numbers!(i32, f64::from),
        "u8" => numbers!(u64, |value| value as f64),
        "i8" => numbers!(i64, |value| value as f64),
        "f2" => numbers!(f16, f64::from),
        "f4" => numbers!(f32, f64::from),
        "f8" => numbers!(f64, f64::from),
        _ => return Err(invalid!("its type is {dtype:?}, not integers or floats of up to 64 bits")),
    };
    Ok(Rows { shape, are_bytes: kind == "u1", origin: Origin::File(load) })
}

struct Data {
    file: Contents,
    start: usize,
    shape: Vec<usize>,
    fortran: bool,
}

impl Data {
    fn load<const N: usize, T: 'static>(
        self,
        convert: impl Fn([u8; N]) -> T + Copy + Send + Sync + 'static,
        wrap: fn(Fill<'static, T>) -> Values<'static>,
    ) -> Result<Load> {
        let ([all, nodes, dims], follow) = (three_axes(&self.shape)?, self.file.len() - self.start);
        let row_bytes = nodes.checked_mul(dims).and_then(|width| width.checked_mul(N));
        require!(
            row_bytes.and_then(|bytes| bytes.checked_mul(all)) == Some(follow),
            "its header promises {} numbers of {N} bytes, but {follow} bytes follow",
            tuple(&self.shape)
        );
        Ok(Box::new(move |rows: Range<usize>| {
            // In Fortran order, each column is a stretch of its own.
            let (stretches, step) = if self.fortran { (nodes * dims, N) } else { (1, nodes * dims * N) };
            let starts = (0..stretches).map(|stretch| self.start + (stretch * all + rows.start) * step);
            let bytes = self.file.read(starts, rows.len() * step)?;
            let axes = [rows.len(), nodes, dims].set_f(self.fortran);
            Ok(wrap(Box::new(move |row, out| {
                let view =
                    ArrayView3::from_shape(axes, bytes.as_chunks().0).expect("just these rows were read");
                copy_row(&view, row - rows.start, out, convert);
            })))
        }))
    }
}
