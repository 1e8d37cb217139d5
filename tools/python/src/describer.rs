//! Pictures, and what turns them and arrays into a schema's bytes.

use std::collections::HashMap;
use std::path::PathBuf;

use numpy::{PyReadonlyArray3, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use quipdb::{Descriptor, Error, FeatureSpec, Key, Result, Schema, frontend};

use crate::add_options::AddOptions;
use crate::arrays::Array;
use crate::attributes;
use crate::convert::{Features, Name, features};
use crate::errors::raise;
use crate::job::brief;

/// A file is read only when it is used, so a batch holds few at a time.
#[pyclass(frozen, module = "quipdb._native", from_py_object)]
#[derive(Clone)]
pub struct Picture(Source);

#[derive(Clone)]
enum Source {
    File(PathBuf),
    Memory(quipdb::Picture),
}

impl Picture {
    pub fn open(&self) -> Result<quipdb::Picture> {
        match &self.0 {
            Source::Memory(picture) => Ok(picture.clone()),
            Source::File(path) => quipdb::Picture::open(path),
        }
    }

    /// Names the file, in an error that says what is wrong with it.
    pub fn name_in(&self, error: Error) -> Error {
        let Source::File(path) = &self.0 else { return error };
        let named = |cause| format!("{}: {cause}", Key::from(path.as_path()));
        match error {
            Error::Unreadable(cause) => Error::Unreadable(named(cause)),
            Error::TooManyPixels { .. } => Error::Unreadable(named(error.to_string())),
            Error::Unsupported(format) => {
                Error::Unsupported(format!("{format}, in {}", Key::from(path.as_path())))
            }
            other => other,
        }
    }

    pub fn with<T>(&self, work: impl FnOnce(quipdb::Picture) -> Result<T>) -> Result<T> {
        self.open().and_then(work).map_err(|error| self.name_in(error))
    }
}

#[pymethods]
impl Picture {
    #[staticmethod]
    fn from_file(path: PathBuf) -> Picture {
        Picture(Source::File(path))
    }

    #[staticmethod]
    #[pyo3(signature = (content, max_megapixels=None))]
    fn from_bytes(content: PyBackedBytes, max_megapixels: Option<u32>) -> Picture {
        let picture = quipdb::Picture::from_bytes(&content[..]);
        Picture(Source::Memory(
            max_megapixels.into_iter().fold(picture, quipdb::Picture::with_max_megapixels),
        ))
    }

    /// The array is C-contiguous, and shaped `(height, width, channels)`.
    #[staticmethod]
    fn from_pixels(py: Python, pixels: PyReadonlyArray3<u8>) -> PyResult<Picture> {
        let (height, width) = (pixels.shape()[0].try_into()?, pixels.shape()[1].try_into()?);
        let pixels = pixels.as_slice()?;
        Ok(Picture(Source::Memory(brief(py, || {
            quipdb::Picture::from_pixels(width, height, pixels.to_vec())
        })?)))
    }

    fn thumbnail(&self, py: Python, longest_side: u32) -> PyResult<Vec<u8>> {
        brief(py, || self.with(|picture| picture.thumbnail(longest_side)))
    }
}

#[pyfunction]
pub fn is_picture(name: PathBuf, head: &[u8]) -> bool {
    frontend::is_picture(name, head)
}

/// A feature's name, dimensions, first and last level, range and nodes.
type FeatureRow = (String, usize, (u8, u8), Option<(f64, f64)>, Vec<String>);

/// What a picture gives: its size, built-in attributes and features.
#[pyclass(frozen, module = "quipdb._native")]
pub struct Entry(pub quipdb::Entry);

#[pymethods]
impl Entry {
    fn features(&self) -> HashMap<String, Vec<u8>> {
        features(&self.0.descriptor)
    }

    /// What `from_bytes` takes, in another process of this release.
    fn to_bytes(&self) -> Vec<u8> {
        frontend::entry_to_bytes(&self.0)
    }

    #[staticmethod]
    fn from_bytes(entry: &[u8]) -> PyResult<Entry> {
        frontend::entry_from_bytes(entry).map(Entry).map_err(raise)
    }
}

/// What the caller adds to a picture's entry, or gives in place of one.
#[derive(FromPyObject)]
pub struct Additions(Name, Features, Option<PyBackedBytes>, attributes::Settings);

impl Additions {
    pub fn onto(self, described: Option<&Entry>) -> quipdb::Entry {
        let Additions(key, features, value, settings) = self;
        let mut entry =
            described.map_or_else(|| quipdb::Entry::new("", Descriptor::new()), |entry| entry.0.clone());
        entry.descriptor =
            features.iter().fold(entry.descriptor, |all, (name, bytes)| all.with(name, &bytes[..]));
        (entry.record.key, entry.record.value) = (key.0, value.map(|value| value.to_vec()));
        attributes::settings(settings).for_each(|(name, value)| entry.record.attributes.set(name, value));
        entry
    }
}

#[pyclass(frozen, module = "quipdb._native")]
pub struct Describer {
    pub schema: Schema,
    describer: quipdb::Describer,
}

impl Describer {
    pub fn of(schema: Schema) -> Describer {
        Describer { describer: quipdb::Describer::new(&schema), schema }
    }
}

#[pymethods]
impl Describer {
    #[new]
    fn new(levels: u8, features: Vec<String>, lines: Option<usize>) -> PyResult<Describer> {
        let schema = || {
            let features = features.iter().map(|spec| spec.parse()).collect::<Result<Vec<_>>>()?;
            lines.into_iter().try_fold(Schema::new(levels, features)?, Schema::with_lines)
        };
        schema().map(Describer::of).map_err(raise)
    }

    /// What `from_bytes` takes, in another process of this release.
    fn to_bytes(&self) -> Vec<u8> {
        frontend::schema_to_bytes(&self.schema)
    }

    #[staticmethod]
    fn from_bytes(schema: &[u8]) -> PyResult<Describer> {
        frontend::schema_from_bytes(schema).map(Describer::of).map_err(raise)
    }

    /// The levels, the features, the fixed number of lines, and the default feature's name.
    fn schema(&self) -> (u8, Vec<FeatureRow>, Option<usize>, &str) {
        let row = |spec: &FeatureSpec| {
            let (levels, range) = (spec.levels().into_inner(), spec.range().map(|range| range.into_inner()));
            let nodes = spec.nodes().map(|node| node.to_string()).collect();
            (spec.name().to_owned(), spec.dims(), levels, range, nodes)
        };
        let schema = &self.schema;
        let features = schema.features().iter().map(row).collect();
        (schema.levels(), features, schema.lines(), schema.default_feature().name())
    }

    fn entry(&self, py: Python, picture: Picture) -> PyResult<Entry> {
        brief(py, || picture.with(|picture| self.describer.entry("", &picture))).map(Entry)
    }

    /// What `Writer.add_readings` takes for a file.
    fn read(&self, py: Python, path: PathBuf, options: &AddOptions) -> Vec<u8> {
        py.detach(|| self.describer.read(path, &options.0).to_bytes())
    }

    fn quantise(&self, feature: &str, array: Array) -> PyResult<Vec<u8>> {
        self.schema.feature(feature).and_then(|spec| array.quantise(spec)).map_err(raise)
    }

    /// The number that each byte stands for.
    fn numbers(&self, feature: &str) -> PyResult<Vec<f64>> {
        let spec = self.schema.feature(feature).map_err(raise)?;
        Ok((0..=u8::MAX).map(|byte| spec.dequantise(byte)).collect())
    }
}
