//! NumPy's `.npy` files as [`Rows`].
//!
//! `ndarray-npy` parses the header. Its typed views refuse half floats and the other byte order, so
//! the data is viewed as arrays of bytes, and each number is converted as it is used.

use std::path::Path;

use half::f16;
use ndarray::{ArrayView3, ShapeBuilder};
use ndarray_npy::npy::header::Header;

use super::contents::{Contents, contents};
use super::rows::{Fill, Rows, Values, copy_row, three_axes, tuple};
use crate::error::{Result, invalid, require};

const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy's own limit.
const MAX_HEADER_BYTES: usize = 10_000;
/// An array of numbers needs two. The header's parser is slow on deep nesting, and recurses.
const MAX_HEADER_BRACKETS: usize = 4;

impl Rows<'static> {
    /// Maps a `.npy` file of integers or floats, of any size, order and byte order.
    ///
    /// # Errors
    /// [`Error::Io`](crate::Error::Io), or [`Error::Invalid`](crate::Error::Invalid) if it holds
    /// anything else or is cut short.
    pub fn open(path: impl AsRef<Path>) -> Result<Rows<'static>> {
        let path = path.as_ref();
        parse(contents(path)?).map_err(|cause| invalid!("{path:?}: {cause}"))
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

fn parse(file: Contents) -> Result<Rows<'static>> {
    let (Header { type_descriptor, layout, shape }, start) = header((*file).as_ref())?;
    let data = Data { file, start, shape: shape.clone(), fortran: layout.is_fortran() };
    let dtype = type_descriptor.as_string().map_or("records", String::as_str);
    let big = dtype.starts_with('>');
    macro_rules! numbers {
        ($type:ty, $widen:expr) => {
            Values::Numbers(data.fill(move |bytes| {
                $widen(if big { <$type>::from_be_bytes(bytes) } else { <$type>::from_le_bytes(bytes) })
            })?)
        };
    }
    let values = match dtype.trim_start_matches(['<', '>', '|']) {
        "u1" => Values::Bytes(data.fill(u8::from_le_bytes)?),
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
    Ok(Rows { shape, values })
}

struct Data {
    file: Contents,
    start: usize,
    shape: Vec<usize>,
    fortran: bool,
}

impl Data {
    fn view<const N: usize>(&self, axes: [usize; 3]) -> Option<ArrayView3<'_, [u8; N]>> {
        let (numbers, rest) = (*self.file).as_ref()[self.start..].as_chunks();
        let view = ArrayView3::from_shape(axes.set_f(self.fortran), numbers).ok()?;
        (rest.is_empty() && view.len() == numbers.len()).then_some(view)
    }

    fn fill<const N: usize, T>(
        self,
        convert: impl Fn([u8; N]) -> T + Send + Sync + 'static,
    ) -> Result<Fill<'static, T>> {
        let axes = three_axes(&self.shape)?;
        require!(
            self.view::<N>(axes).is_some(),
            "its header promises {} numbers of {N} bytes, but {} bytes follow",
            tuple(&self.shape),
            (*self.file).as_ref().len() - self.start
        );
        Ok(Box::new(move |row, out| copy_row(&self.view(axes).expect("checked above"), row, out, &convert)))
    }
}
