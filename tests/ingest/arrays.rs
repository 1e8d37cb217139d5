//! Arrays and key lists, in and out.

use std::fs;
use std::path::Path;

use ndarray::{Array, Array3, ArrayD, Axis, IxDyn, ShapeBuilder, s};
use quipdb::npy::{Import, KeyList, Rows};
use quipdb::{Database, Key, Options, Result, frontend};
use tempfile::{TempDir, tempdir};

use crate::fixture::counts;
use crate::support::{entry, schema};

fn bytes(rows: usize, seed: u64) -> Array3<u8> {
    let mut rng = fastrand::Rng::with_seed(seed);
    Array::from_shape_simple_fn((rows, 21, 9), || rng.u8(..128))
}

fn created(import: &Import) -> Result<(Database, TempDir)> {
    let folder = tempdir().unwrap();
    let db = Options::new().schema(import.schema()?).open(folder.path().join("db"))?;
    db.import(import)?;
    Ok((db, folder))
}

fn stored(rows: Result<Rows>) -> Result<Array3<u8>> {
    Ok(created(&Import::new(rows?))?.0.snapshot().export("colour")?.1)
}

fn keys<const N: usize>(keys: [&str; N]) -> KeyList {
    keys.into_iter().collect()
}

fn open_npy(dtype: &str, fortran: &str, shape: &str, data: &[u8]) -> Result<Rows<'static>> {
    let header = format!("{{'descr': {dtype}, 'fortran_order': {fortran}, 'shape': {shape}, }}\n");
    open(
        &[b"\x93NUMPY\x01\0", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat(),
        |path| Rows::open(path),
    )
}

fn open<T>(contents: &[u8], open: impl FnOnce(&Path) -> T) -> T {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, contents).unwrap();
    open(file.path())
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T>, cause: &str) {
    let message = outcome.map(drop).expect_err(cause).to_string();
    assert!(message.contains(cause), "{message}");
}

#[test]
fn any_type_and_layout_in_memory_gives_the_same_bytes() {
    let array = bytes(5, 0);
    let mut fortran = Array::zeros((5, 21, 9).f());
    fortran.assign(&array.mapv(f32::from));
    let reversed = array.slice(s![..;-1, .., ..]).as_standard_layout().mapv(i64::from);
    let flat = array.to_shape((5, 189)).unwrap();
    let nearly = array.mapv(|value| f64::from(value) - 0.3);
    let strided = Rows::new(reversed.slice(s![..;-1, .., ..]));
    for rows in [Rows::new(fortran.view()), strided, Rows::new(flat.view()), Rows::new(nearly.view())] {
        assert_eq!(stored(rows).unwrap(), array);
    }
    assert_eq!(stored(Rows::new(bytes(0, 0).view())).unwrap().dim(), (0, 21, 9));
}

#[test]
fn npy_files_of_every_number_type_order_and_byte_order_are_read() {
    let array = bytes(3, 1);
    type Encode = fn(u8) -> Vec<u8>;
    let types: [(&str, Encode); 9] = [
        ("'|u1'", |value| vec![value]),
        ("'|i1'", |value| vec![value]),
        ("'<i2'", |value| i16::from(value).to_le_bytes().into()),
        ("'>u4'", |value| u32::from(value).to_be_bytes().into()),
        ("'<i8'", |value| i64::from(value).to_le_bytes().into()),
        ("'<u8'", |value| u64::from(value).to_le_bytes().into()),
        ("'<f2'", |value| half::f16::from(value).to_le_bytes().into()),
        ("'<f4'", |value| f32::from(value).to_le_bytes().into()),
        ("'>f8'", |value| f64::from(value).to_be_bytes().into()),
    ];
    let flat = array.to_shape((3, 189)).unwrap();
    for (dtype, encode) in types {
        for (fortran, shape, order) in [
            ("False", "(3, 21, 9)", array.view().into_dyn()),
            ("False", "(3, 189)", array.view().into_dyn()),
            ("True", "(3, 21, 9)", array.t().into_dyn()),
            ("True", "(3, 189)", flat.t().into_dyn()),
        ] {
            let data: Vec<_> = order.iter().flat_map(|&value| encode(value)).collect();
            assert_eq!(
                stored(open_npy(dtype, fortran, shape, &data)).unwrap(),
                array,
                "{dtype} {fortran} {shape}"
            );
        }
    }
}

#[test]
fn a_npy_file_that_is_wrong_or_lies_is_refused() {
    assert_refused(open_npy("'|u1'", "False", "(99999999999, 21, 9)", &[0; 189]), "189 bytes follow");
    assert_refused(open_npy("'<f8'", "False", "(0, 9999999999999, 9999999999999)", &[]), "promises");
    assert_refused(open_npy("'|u1'", "False", "(1, 21, 9)", &[0; 190]), "190 bytes follow");
    assert_refused(open_npy("'|u1'", "False", "()", &[0]), "shape ()");
    assert_refused(open_npy("'|u1'", "False", &"(".repeat(5000), &[]), "not plain integers");
    assert_refused(open_npy("'|b1'", "False", "(1, 189)", &[0; 189]), "|b1");
    assert_refused(open_npy("[('a', '<f4')]", "False", "(1,)", &[0; 4]), "records");
    assert_refused(open(b"PK\x03\x04", |path| Rows::open(path)), ".npz");
    assert_refused(open(b"", |path| Rows::open(path)), "not a .npy file");
    assert_refused(open(b"\x93NUMPY\x02\0\xff\xff\xff\xff", |path| Rows::open(path)), "header");
}

#[test]
fn bad_rows_or_keys_change_nothing() {
    let good = bytes(2, 2);
    let (db, _folder) = created(&Import::new(Rows::new(good.view()).unwrap())).unwrap();
    let import = |array: ArrayD<f64>| {
        let import = Import::new(Rows::new(array.view())?);
        assert!(import.schema().is_err());
        db.import(&import)
    };
    for shape in
        [&[2, 9, 21][..], &[2, 20, 9], &[2, 21, 8], &[2, 188], &[21, 9], &[189], &[2, 21, 3, 3], &[2, 0]]
    {
        assert_refused(import(ArrayD::zeros(IxDyn(shape))), "shape");
    }
    for value in [256.0, -1.0, f64::NAN, f64::INFINITY] {
        let mut array = good.mapv(f64::from);
        array[[1, 20, 8]] = value;
        assert_refused(import(array.into_dyn()), &format!("row 1: {value} is outside the range 0..255"));
    }
    for (offset, scale) in [(0.0, 255.0), (0.0, 160.0), (-0.3, 400.0)] {
        let array = good.mapv(|value| offset + f64::from(value) / scale);
        assert_refused(import(array.into_dyn()), "would round them away");
    }
    let rows = || Import::new(Rows::new(good.view()).unwrap());
    assert_refused(db.import(&rows().keys(keys(["a"]))), "1 keys for 2 rows");
    assert_refused(db.import(&rows().keys(keys(["a", "a"]))), "the key a is given twice");
    assert_refused(db.import(&rows().keys(keys(["a", ""]))), "row 1: a key is");
    assert_refused(db.import(&rows().feature("shape")), "no feature \"shape\"");
    assert_refused(db.import(&rows().range(0.0..=1.0)), "range is not 0..1");
    db.commit().unwrap();
    assert_eq!(db.snapshot().export("colour").unwrap().1, good);
}

#[test]
fn rows_without_keys_take_the_unused_numbers() {
    let array = bytes(3, 3);
    let rows = || Import::new(Rows::new(array.view()).unwrap());
    let (db, _folder) = created(&rows().keys(keys(["1", "02", "3"]))).unwrap();
    assert_eq!(counts(db.import(&rows()).unwrap()), "3 added");
    let (found, stored) = db.snapshot().export("colour").unwrap();
    assert_eq!(found, ["0", "02", "1", "2", "3", "4"]);
    assert_eq!(stored, array.select(Axis(0), &[0, 1, 0, 1, 2, 2]));
}

#[test]
fn a_known_key_gets_the_one_feature_and_keeps_the_rest() {
    let (folder, mut rng) = (tempdir().unwrap(), fastrand::Rng::with_seed(4));
    let db = Options::new().schema(schema(3, &[])).open(folder.path()).unwrap();
    let mut known = entry(&mut rng, db.schema(), "a").with_value("mine");
    db.insert(known.clone()).unwrap();
    let array = bytes(2, 4);
    let first = || Import::new(Rows::new(array.slice(s![..1, .., ..])).unwrap());
    let tallies = [(); 2].map(|()| counts(db.import(&first().keys(keys(["a"]))).unwrap()));
    assert_eq!(tallies, ["1 updated", "1 unchanged"]);
    known.descriptor = known.descriptor.with("colour", &array.as_slice().unwrap()[..189]);
    assert_eq!(db.snapshot().get("a").unwrap().unwrap(), known);
}

#[test]
fn key_lists_are_read_as_they_are_really_saved() {
    let array = bytes(3, 5);
    let read = |list: &[u8]| {
        let import = Import::new(Rows::new(array.view())?).keys(open(list, |path| KeyList::open(path))?);
        created(&import)?.0.snapshot().export("colour")
    };
    let text = "a b\r\nc\r\né\r\n";
    let utf16 = |order: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{text}").encode_utf16().flat_map(order).collect::<Vec<_>>()
    };
    let plain = ["a b\nc\né", "\u{feff}a b\r\nc\r\né\r\n\r\n", "a b\rc\ré\r", "\n a b \n\n\tc\né\n \n"]
        .map(Vec::from);
    for list in plain.into_iter().chain([utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)]) {
        assert_eq!(read(&list).unwrap(), (["a b", "c", "é"].map(Key::from).into(), array.clone()));
    }
    assert_refused(read(&utf16(u16::to_le_bytes)[2..]), "save it as UTF-8");
}

#[test]
fn exported_files_import_to_the_same_database() {
    let odd: [&[u8]; 9] = [
        b"\xef\xbb\xbfbom",
        b" ",
        b"end ",
        b"two\r\nlines",
        b"caf\xe9",
        b"$'a'",
        b"\0",
        b" a\\n'b",
        b"\xff\xfe",
    ];
    for range in [-1.0..=1.0, 1e9..=1e9 + 1.0] {
        let (low, high) = range.clone().into_inner();
        let floats = Array::linspace(low, high, 9 * 40).into_shape_with_order((9, 40)).unwrap();
        let set_up = |rows| Import::new(rows).feature("clip").range(range.clone());
        let (db, folder) =
            created(&set_up(Rows::new(floats.view()).unwrap()).keys(odd.into_iter().collect())).unwrap();
        assert_eq!(
            db.schema().features()[0].to_string(),
            format!("clip:dims=40,levels=0-0,range={low}..{high}")
        );
        let (array, list) = (folder.path().join("a.npy"), folder.path().join("keys"));
        assert_eq!(
            frontend::export_files(&db.snapshot(), "clip", &quipdb::Filter::all(), &array, &list).unwrap(),
            9
        );
        let (copy, _folder) =
            created(&set_up(Rows::open(&array).unwrap()).keys(KeyList::open(&list).unwrap())).unwrap();
        assert_eq!(copy.snapshot().export("clip").unwrap(), db.snapshot().export("clip").unwrap());

        let before = fs::read(&array).unwrap();
        assert_refused(
            frontend::export_files(&db.snapshot(), "clip", &quipdb::Filter::all(), &array, &array),
            "both",
        );
        let export =
            |keys| frontend::export_files(&db.snapshot(), "clip", &quipdb::Filter::all(), &array, keys);
        assert_refused(export(db.path().join("MANIFEST")), "inside");
        assert_refused(export(folder.path().join("no/keys")), "no/keys");
        assert_eq!((fs::read(&array).unwrap(), fs::read_dir(&folder).unwrap().count()), (before, 3));
    }
}

#[test]
fn each_row_and_a_lone_descriptor_are_queries() {
    let array = bytes(4, 6);
    let (db, _folder) = created(&Import::new(Rows::new(array.view()).unwrap())).unwrap();
    let nearest = |rows: Result<Rows>| -> Vec<_> {
        let rows = rows.unwrap();
        let queries = rows.queries(db.schema().default_feature()).unwrap();
        queries.map(|query| db.search(&query.within(0.0)).unwrap().remove(0).record.key).collect()
    };
    assert_eq!(nearest(Rows::new(array.view())), ["0", "1", "2", "3"]);
    let lone = array.index_axis(Axis(0), 2);
    assert_eq!([nearest(Rows::new(lone)), nearest(Rows::new(lone.flatten().view()))], [["2"], ["2"]]);
    assert_refused(Rows::new(lone.t()).unwrap().queries(db.schema().default_feature()), "shape (9, 21)");
}

#[test]
fn an_array_that_is_rewritten_while_it_is_open_is_an_error() {
    let folder = tempdir().unwrap();
    let (array, list) = (folder.path().join("a.npy"), folder.path().join("keys"));
    ndarray_npy::write_npy(&array, &bytes(500, 0)).unwrap();
    fs::write(&list, (0..500).map(|row| format!("key {row:20}\n")).collect::<String>()).unwrap();
    let import = Import::new(Rows::open(&array).unwrap()).keys(KeyList::open(&list).unwrap());
    fs::write(&list, "").unwrap();
    assert_eq!(created(&import).unwrap().0.snapshot().len(), 500);
    fs::write(&array, "").unwrap();
    assert_refused(created(&import), "changed while it was being read");
}

#[test]
fn a_file_of_many_windows_reads_the_same_in_either_order() {
    let (folder, array) = (tempdir().unwrap(), bytes(7000, 1));
    let mut fortran = Array3::<u16>::zeros(array.raw_dim().f());
    fortran.assign(&array.mapv(u16::from));
    ndarray_npy::write_npy(folder.path().join("c"), &array).unwrap();
    ndarray_npy::write_npy(folder.path().join("f"), &fortran).unwrap();
    let expected = stored(Rows::new(array.view())).unwrap();
    ["c", "f"]
        .iter()
        .for_each(|name| assert!(stored(Rows::open(folder.path().join(name))).unwrap() == expected));
}

#[test]
fn an_import_without_keys_that_was_cut_short_is_completed_and_not_doubled() {
    // Just over one batch.
    const ROWS: usize = 200_000;
    let (folder, mut rng) = (tempdir().unwrap(), fastrand::Rng::with_seed(0));
    let arrays = [ROWS, 3].map(|rows| Array::from_shape_simple_fn((rows, 1), || rng.u8(..)));
    let [long, short] =
        arrays.each_ref().map(|array| Import::new(Rows::new(array.view()).unwrap()).feature("f"));
    let open = |name| {
        Options::new()
            .schema(long.schema().unwrap())
            .background(false)
            .open(folder.path().join(name))
            .unwrap()
    };
    let db = open("db");
    assert!(db.import_until(&long, || !db.snapshot().is_empty()).is_err());
    let first = db.snapshot().len();
    drop(db);

    let db = open("db");
    assert_eq!(counts(db.import(&short).unwrap()), "3 added");
    assert_eq!(counts(db.import(&long).unwrap()), format!("{} added, {first} unchanged", ROWS - first));
    let last = db.snapshot().get((ROWS + 2).to_string()).unwrap().unwrap();
    assert_eq!(
        (db.snapshot().len(), last.descriptor.get("f")),
        (ROWS + 3, Some(&[arrays[0][[ROWS - 1, 0]]][..]))
    );

    // A copy made now is what a kill before the close leaves.
    let (from, to) = (folder.path().join("db"), folder.path().join("killed"));
    for entry in walkdir::WalkDir::new(&from).into_iter().map(Result::unwrap) {
        let copy = to.join(entry.path().strip_prefix(&from).unwrap());
        if entry.file_type().is_dir() {
            std::fs::create_dir_all(copy).unwrap();
        } else if entry.file_name() != "LOCK" {
            std::fs::copy(entry.path(), copy).unwrap();
        }
    }
    assert_eq!(counts(open("killed").import(&long).unwrap()), format!("{ROWS} unchanged"));

    // One that was seen to succeed is not in doubt, so its rows can be added again.
    assert_eq!([(); 2].map(|()| counts(db.import(&short).unwrap())), ["3 added"; 2]);
    drop(db);
    assert_eq!(counts(open("db").import(&short).unwrap()), "3 added");
}

#[test]
fn imports_from_the_pool_s_own_threads_get_numbers_of_their_own() {
    use rayon::prelude::*;
    let array = bytes(6000, 2).mapv(f32::from);
    let (import, folder) = (Import::new(Rows::new(array.view()).unwrap()), tempdir().unwrap());
    let db = Options::new().schema(import.schema().unwrap()).background(false).open(&folder).unwrap();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap();
    pool.install(|| {
        (0..12).into_par_iter().for_each(|_| assert_eq!(db.import(&import).unwrap().added, 6000))
    });
    assert_eq!(db.snapshot().len(), 72_000);
}

#[test]
fn an_import_without_keys_gives_way_to_other_writers_numbers() {
    let (array, other_array) = (bytes(5, 1), bytes(3, 2));
    let [import, other_import] =
        [&array, &other_array].map(|array| Import::new(Rows::new(array.view()).unwrap()));
    let (db, _folder) = created(&import).unwrap();
    let other = Database::open(db.path()).unwrap();
    db.remove("3").and_then(|_| db.rename("1", "one")).and_then(|_| db.commit()).unwrap();
    // Between the choice of the numbers 1, 3, 5, 6 and 7 and their commit.
    let (once, theirs) = (std::sync::Once::new(), entry(&mut fastrand::Rng::with_seed(0), db.schema(), "5"));
    let meddle = || {
        once.call_once(|| {
            other.import(&other_import).unwrap();
            other.insert(theirs.clone()).and_then(|()| other.commit()).unwrap();
        });
        false
    };
    assert_eq!(db.import_until(&import, meddle).unwrap().added, 5);
    let colour = |key: &str| db.get(key).unwrap().unwrap().descriptor.get("colour").unwrap().to_vec();
    assert_eq!(["1", "3", "6", "7", "11"].map(colour).concat(), array.as_slice().unwrap());
    assert_eq!(["8", "9", "10"].map(colour).concat(), other_array.as_slice().unwrap());
    assert_eq!((db.get("5").unwrap(), db.len()), (Some(theirs), 13));
}
