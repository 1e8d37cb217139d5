//! Arrays of numbers whose rows are descriptors.

use std::any::Any;
use std::fmt;
use std::ops::Range;

use itertools::Itertools;
use ndarray::{ArrayView, ArrayView3, Axis, Dimension, Ix3};
use num_traits::AsPrimitive;
use rayon::prelude::*;

use crate::error::{Result, invalid, require};
use crate::model::check_scale;
use crate::model::{Descriptor, FeatureSpec};
use crate::search::Query;

/// How many numbers a thread loads at a time.
const WINDOW_NUMBERS: usize = 1 << 19;

/// What reads some rows of a file.
pub(super) type Load = Box<dyn Fn(Range<usize>) -> Result<Values<'static>> + Send + Sync>;

pub(super) enum Origin<'a> {
    Memory(Values<'a>),
    File(Load),
}

/// What fills a buffer with the numbers of one row.
pub(super) type Fill<'a, T> = Box<dyn Fn(usize, &mut [T]) + Send + Sync + 'a>;

pub(super) enum Values<'a> {
    /// Unsigned bytes, which a feature of bytes takes unchecked.
    Bytes(Fill<'a, u8>),
    Numbers(Fill<'a, f64>),
}

/// An array whose rows are one feature's descriptors, shaped `(n, nodes, dims)` or `(n, nodes * dims)`.
///
/// Its numbers may be of any integer or float type, and lie in memory in any order. They are not copied.
pub struct Rows<'a> {
    pub(super) shape: Vec<usize>,
    pub(super) are_bytes: bool,
    pub(super) origin: Origin<'a>,
}

/// Rows that have been loaded.
pub(super) struct Window<'a> {
    rows: Range<usize>,
    width: usize,
    values: Values<'a>,
}

/// Converts one row of an array, as it lies, into a buffer.
pub(super) fn copy_row<A: Copy, T>(
    array: &ArrayView3<A>,
    row: usize,
    out: &mut [T],
    convert: impl Fn(A) -> T,
) {
    let row = array.index_axis(Axis(0), row);
    match row.as_slice() {
        Some(values) => out.iter_mut().zip(values).for_each(|(out, &value)| *out = convert(value)),
        None => out.iter_mut().zip(&row).for_each(|(out, &value)| *out = convert(value)),
    }
}

/// A shape of up to three axes as three, with the rows first. One axis is one row.
pub(super) fn three_axes(shape: &[usize]) -> Result<[usize; 3]> {
    match *shape {
        [width] => Ok([1, 1, width]),
        [rows, width] => Ok([rows, 1, width]),
        [rows, nodes, dims] => Ok([rows, nodes, dims]),
        _ => Err(invalid!("the array has the shape {}, not (n, nodes, dims)", tuple(shape))),
    }
}

pub(super) fn tuple(shape: &[usize]) -> String {
    format!("({}{})", shape.iter().format(", "), if shape.len() == 1 { "," } else { "" })
}

impl<'a> Rows<'a> {
    /// Takes a view of an array.
    ///
    /// # Errors
    /// [`Error::Invalid`](crate::Error::Invalid) unless it has one to three axes.
    pub fn new<A: AsPrimitive<f64> + Sync, D: Dimension>(array: ArrayView<'a, A, D>) -> Result<Rows<'a>> {
        let (shape, mut array) = (array.shape().to_vec(), array.into_dyn());
        three_axes(&shape)?;
        while array.ndim() < 3 {
            array.insert_axis_inplace(Axis(array.ndim() - 1));
        }
        let array = array.into_dimensionality::<Ix3>().expect("it has been given three axes");
        let as_byte = |value: A| (&value as &dyn Any).downcast_ref::<u8>().copied();
        let are_bytes = array.first().copied().and_then(as_byte).is_some();
        let values = if are_bytes {
            Values::Bytes(Box::new(move |row, out| {
                copy_row(&array, row, out, |value| as_byte(value).unwrap_or(0))
            }))
        } else {
            Values::Numbers(Box::new(move |row, out| copy_row(&array, row, out, A::as_)))
        };
        Ok(Rows { shape, are_bytes, origin: Origin::Memory(values) })
    }

    /// A query for each row. A lone descriptor, shaped `(nodes, dims)` or
    /// flat, counts as one row. Each compares this feature only if told to with [`Query::by`].
    ///
    /// # Errors
    /// [`Error::Invalid`](crate::Error::Invalid) if the shape or any value does not fit the feature, and
    /// [`Error::Io`](crate::Error::Io).
    pub fn queries<'b>(
        &'b self,
        spec: &'b FeatureSpec,
    ) -> Result<impl ExactSizeIterator<Item = Query> + Send + 'b> {
        let (nodes, dims) = (spec.nodes().count(), spec.dims());
        // The rows of the array that make one descriptor.
        let span = if self.shape == [nodes, dims] { nodes } else { 1 };
        if span == 1 && self.shape != [nodes * dims] {
            self.check_shape(spec)?;
        }
        self.check_values(spec)?;
        let mut bytes = Vec::with_capacity(self.len() * self.width());
        for rows in self.stretches(0..self.len()) {
            let window = self.window(rows.clone())?;
            rows.for_each(|row| bytes.extend(window.bytes(row, spec)));
        }
        Ok((0..self.len() / span).map(move |query| {
            Query::descriptor(
                Descriptor::new().with(spec.name(), &bytes[query * nodes * dims..][..nodes * dims]),
            )
        }))
    }

    pub(super) fn len(&self) -> usize {
        if self.shape.len() == 1 { 1 } else { self.shape[0] }
    }

    fn width(&self) -> usize {
        self.shape[usize::from(self.shape.len() > 1)..].iter().product()
    }

    pub(super) fn check_shape(&self, spec: &FeatureSpec) -> Result<()> {
        let (nodes, dims) = (spec.nodes().count(), spec.dims());
        require!(
            self.shape[1..] == [nodes, dims] || self.shape[1..] == [nodes * dims],
            "the array has the shape {}, but the feature {} takes (n, {nodes}, {dims}) or (n, {})",
            tuple(&self.shape),
            spec.name(),
            nodes * dims
        );
        Ok(())
    }

    /// These rows, in parts that are small enough to load.
    pub(super) fn stretches(&self, rows: Range<usize>) -> Vec<Range<usize>> {
        let len = (WINDOW_NUMBERS / self.width().max(1)).max(1);
        rows.clone().step_by(len).map(|first| first..rows.end.min(first + len)).collect()
    }

    pub(super) fn window(&self, rows: Range<usize>) -> Result<Window<'_>> {
        let values = match &self.origin {
            Origin::Memory(Values::Bytes(fill)) => Values::Bytes(Box::new(fill)),
            Origin::Memory(Values::Numbers(fill)) => Values::Numbers(Box::new(fill)),
            Origin::File(load) => load(rows.clone())?,
        };
        Ok(Window { rows, width: self.width(), values })
    }

    /// Refuses a value that the feature has no byte for.
    pub(super) fn check_values(&self, spec: &FeatureSpec) -> Result<()> {
        if self.are_bytes && spec.range().is_none() {
            return Ok(());
        }
        let stretches = self.stretches(0..self.len());
        stretches.iter().map(|rows| self.window(rows.clone())).process_results(|windows| {
            check_scale(
                spec,
                windows.flat_map(|window| window.rows.clone().flat_map(move |row| window.numbers(row))),
            )
        })??;
        let (low, high) = (spec.dequantise(0), spec.dequantise(255));
        let check = |rows: Range<usize>| {
            let window = self.window(rows.clone())?;
            for row in rows {
                for value in window.numbers(row).into_iter().filter(|value| !(low..=high).contains(value)) {
                    spec.quantise(value).map_err(|cause| invalid!("row {row}: {cause}"))?;
                }
            }
            Ok(())
        };
        stretches.into_par_iter().find_map_first(|rows| check(rows).err()).map_or(Ok(()), Err)
    }
}

impl Window<'_> {
    fn numbers(&self, row: usize) -> Vec<f64> {
        match &self.values {
            Values::Bytes(fill) => self.filled(fill, row).into_iter().map(f64::from).collect(),
            Values::Numbers(fill) => self.filled(fill, row),
        }
    }

    fn filled<T: Clone + Default>(&self, fill: &Fill<T>, row: usize) -> Vec<T> {
        let mut values = vec![T::default(); self.width];
        fill(row, &mut values);
        values
    }

    /// A row that has passed the checks, as the feature's bytes.
    pub fn bytes(&self, row: usize, spec: &FeatureSpec) -> Vec<u8> {
        match &self.values {
            Values::Bytes(fill) if spec.range().is_none() => self.filled(fill, row),
            _ => self.numbers(row).iter().map(|&value| spec.quantise(value).unwrap_or(0)).collect(),
        }
    }
}

impl fmt::Debug for Rows<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Rows{}", tuple(&self.shape))
    }
}
