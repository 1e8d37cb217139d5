//! One feature of every record as an array.

use std::path::Path;

use ndarray::Array3;
use ndarray_npy::WritableElement;
use ndarray_npy::npy::header::{Header, Layout};

use super::keys::line;
use super::output::Output;
use crate::database::Snapshot;
use crate::error::{Result, invalid, require};
use crate::filter::Filter;
use crate::model::{FeatureSpec, Key};
use crate::paths::resolve;

impl Snapshot {
    /// Every key in order that has a feature, and its bytes for each, shaped `(n, nodes, dims)`. For a feature
    /// of floats, [`FeatureSpec::dequantise`] gives the number that a byte stands for.
    ///
    /// # Errors
    /// [`Error::Invalid`](crate::Error::Invalid) if there is no such feature, and
    /// [`Error::Damaged`](crate::Error::Damaged).
    pub fn export(&self, feature: &str) -> Result<(Vec<Key>, Array3<u8>)> {
        self.export_where(feature, &Filter::all())
    }

    /// As [`Snapshot::export`], for the records that pass a filter.
    ///
    /// # Errors
    /// As [`Snapshot::export`] and [`Snapshot::count`].
    pub fn export_where(&self, feature: &str, filter: &Filter) -> Result<(Vec<Key>, Array3<u8>)> {
        let (spec, eligible) =
            (self.schema().feature(feature)?, self.eligible(filter, &[self.schema().position(feature)?])?);
        let (mut keys, mut bytes) =
            (Vec::with_capacity(eligible.len()), Vec::with_capacity(eligible.len() * spec.byte_len()));
        for found in eligible.records(&[])? {
            let entry = found?.1.entry()?;
            bytes.extend_from_slice(entry.descriptor.bytes(spec)?);
            keys.push(entry.record.key);
        }
        let shape = (keys.len(), spec.nodes().count(), spec.dims());
        Ok((keys, Array3::from_shape_vec(shape, bytes).expect("each row has the feature's length")))
    }
}

/// As [`Snapshot::export`], in constant memory, to a `.npy` file and a list of keys that an
/// import reads back exactly. A feature of floats is written as floats. Files that exist are
/// replaced only once the new ones are complete. Returns the number of rows.
///
/// The path `-` is standard output. That, a pipe, a device, and an open file named as in `/dev/stdout`
/// are added to, and never replaced.
///
/// # Errors
/// As [`Snapshot::export`], and [`Error::Io`](crate::Error::Io).
pub fn export_files(
    snapshot: &Snapshot,
    feature: &str,
    filter: &Filter,
    array: impl AsRef<Path>,
    keys: impl AsRef<Path>,
) -> Result<usize> {
    let spec = snapshot.schema().feature(feature)?;
    let eligible = snapshot.eligible(filter, &[snapshot.schema().position(feature)?])?;
    let folder = resolve(snapshot.path())?;
    let (mut array, mut keys) =
        (Output::create(array.as_ref(), &folder)?, Output::create(keys.as_ref(), &folder)?);
    require!(!array.is_same(&keys), "the array and the keys cannot both be written to {:?}", array.path);
    let shape = vec![eligible.len(), spec.nodes().count(), spec.dims()];
    let survives_f32 = |byte: u8| spec.quantise(f64::from(spec.dequantise(byte) as f32)).ok() == Some(byte);
    let table = match spec.range() {
        None => table(spec, shape, |number| number as u8),
        Some(_) if (0..=255).all(survives_f32) => table(spec, shape, |number| number as f32),
        Some(_) => table(spec, shape, |number| number),
    };
    let (header, numbers) = table?;
    array.write(&header)?;
    let mut row = Vec::new();
    for found in eligible.records(&[])? {
        let entry = found?.1.entry()?;
        let bytes = entry.descriptor.bytes(spec)?;
        if spec.range().is_some() {
            row.clear();
            bytes.iter().for_each(|&byte| row.extend_from_slice(&numbers[usize::from(byte)]));
        }
        array.write(if spec.range().is_some() { &row } else { bytes })?;
        keys.write((line(&entry.record.key) + "\n").as_bytes())?;
    }
    array.flush()?;
    keys.flush()?;
    array.publish()?;
    keys.publish()?;
    Ok(eligible.len())
}

/// The header of a file of `T`, and what each of the 256 bytes is in it.
fn table<T: WritableElement>(
    spec: &FeatureSpec,
    shape: Vec<usize>,
    narrow: fn(f64) -> T,
) -> Result<(Vec<u8>, Vec<Vec<u8>>)> {
    let header = Header { type_descriptor: T::type_descriptor(), layout: Layout::Standard, shape };
    let number = |byte: u8| {
        let mut bytes = Vec::new();
        narrow(spec.dequantise(byte)).write(&mut bytes).expect("writing to memory cannot fail");
        bytes
    };
    Ok((header.to_bytes().map_err(|cause| invalid!("{cause}"))?, (0..=255).map(number).collect()))
}
