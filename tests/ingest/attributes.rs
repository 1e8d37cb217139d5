//! Attributes from files, and from CSV.

use std::io::Cursor;

use image::{ImageEncoder, RgbImage, codecs};
use quipdb::npy::{AttributeTable, Import, Rows, ndarray};
use quipdb::{AddOptions, Attributes, Condition, Entry, Options, Picture, Query};

use crate::fixture::Fixture;

/// A little-endian block with a make, a model, and a directory that has the time.
fn exif(make: &str, model: &str, taken: &str) -> Vec<u8> {
    let mut values = Vec::new();
    let mut field = |tag: u16, text: &str| {
        let (len, offset) = (text.len() as u32 + 1, 68 + values.len() as u32);
        values.extend(text.bytes().chain([0]));
        [&tag.to_le_bytes()[..], &[2, 0], &len.to_le_bytes(), &offset.to_le_bytes()].concat()
    };
    let first =
        [field(0x10f, make), field(0x110, model), b"\x69\x87\x04\0\x01\0\0\0\x32\0\0\0".to_vec()].concat();
    let inner = field(0x9003, taken);
    [&b"II*\0\x08\0\0\0\x03\0"[..], &first, &[0; 4], &[1, 0], &inner, &[0; 4], &values].concat()
}

fn encoded(format: &str, exif: Vec<u8>) -> Vec<u8> {
    fn write(mut encoder: impl ImageEncoder, exif: Vec<u8>) {
        encoder.set_exif_metadata(exif).unwrap();
        encoder.write_image(&RgbImage::new(6, 4), 6, 4, image::ExtendedColorType::Rgb8).unwrap();
    }
    let mut file = Cursor::new(Vec::new());
    match format {
        "jpeg" => write(codecs::jpeg::JpegEncoder::new(&mut file), exif),
        "png" => write(codecs::png::PngEncoder::new(&mut file), exif),
        _ => write(codecs::webp::WebPEncoder::new_lossless(&mut file), exif),
    }
    file.into_inner()
}

fn shown(attributes: &Attributes) -> String {
    attributes.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ")
}

fn count(f: &Fixture, condition: &str) -> usize {
    f.db.snapshot().count(Condition::parse(condition).unwrap()).unwrap()
}

#[test]
fn bytes_give_their_format_time_and_camera_and_what_is_broken_is_absent() {
    let f = Fixture::new();
    let read = |file: &[u8]| {
        f.db.describer().entry("a", &Picture::from_bytes(file)).unwrap().record.all_attributes()
    };
    for format in ["jpeg", "png", "webp"] {
        for (block, expected) in [
            (
                exif("NIKON CORPORATION", "NIKON D70 ", "2008:05:30 15:56:01"),
                " camera=NIKON D70 format=? taken=2008-05-30T15:56:01Z",
            ),
            (exif("Apple", "iPhone\t8", "0000:00:00 00:00:00"), " camera=Apple iPhone 8 format=?"),
            (exif("     ", "     ", "2008:02:30 10:00:00"), " format=?"),
            (b"II*\0\xff\xff\xff\x7f".to_vec(), " format=?"),
        ] {
            let file = encoded(format, block);
            assert_eq!(shown(&read(&file)), format!("bytes={}{}", file.len(), expected.replace('?', format)));
        }
    }
    let (block, rng) = (exif("Canon", "Canon EOS", "2008:05:30 15:56:01"), &mut fastrand::Rng::with_seed(0));
    for _ in 0..2000 {
        let mut block = block.clone();
        (0..3).for_each(|_| block[rng.usize(..68)] = rng.u8(..));
        assert_eq!(read(&encoded("jpeg", block)).get("format"), Some(&"jpeg".into()));
    }
}

#[test]
fn the_callers_attributes_follow_the_file_and_come_before_its_own() {
    let f = Fixture::with(&["p/a"]);
    f.add("p");
    let old = "1974-06-01T00:00:00Z".parse::<quipdb::Timestamp>().unwrap();
    f.db.set_attributes(f.key("p/a"), [("taken", Some(old.into())), ("place", Some("here".into()))]).unwrap();
    f.rename("p/a", "p/b");
    assert_eq!(f.add("p"), "1 moved");
    f.write("p/b", encoded("jpeg", exif("Canon", "Canon EOS", "2008:05:30 15:56:01")));
    assert_eq!(f.add("p"), "1 updated");
    assert_eq!(
        count(
            &f,
            "place = 'here' AND taken < '1975-01-01' AND camera LIKE 'canon%' AND modified > '2020-01-01'"
        ),
        1
    );
    f.write("p/b", "junk");
    f.prune("p");
    f.db.set_attributes(f.key("p/b"), [("taken", None)]).and_then(|_| f.db.commit()).unwrap();
    assert_eq!(count(&f, "taken = '2008-05-30 15:56:01'"), 1);
}

#[test]
fn unread_records_are_passed_over_until_an_add_reads_them_without_decoding() {
    let f = Fixture::with(&["p/a", "p/b", "q/c"]);
    f.add("");
    // As release 0.1 left them.
    for name in ["p/a", "q/c"] {
        let read = f.db.get(f.key(name)).unwrap().unwrap();
        let mut entry = Entry::new(read.record.key, read.descriptor);
        (entry.record.width, entry.record.height, entry.record.file) = (8, 8, read.record.file);
        f.db.insert(entry).and_then(|()| f.db.commit()).unwrap();
    }
    let undated = || Condition::parse("taken IS NULL").unwrap();
    let unread = || f.db.snapshot().passed_over(&Query::key(f.key("p/b")).filter(undated())).unwrap().unread;
    assert_eq!(
        (count(&f, "taken IS NULL"), count(&f, "NOT format = 'gif'"), count(&f, "bytes > 0"), unread()),
        (1, 1, 3, 2)
    );
    assert_eq!(f.db.set_where(undated(), [("undated", Some(true.into()))]).unwrap(), 1);

    f.decoded();
    let tally = f.db.add([f.path("p")], &AddOptions::new()).unwrap();
    assert_eq!((tally.unchanged, tally.filled, f.decoded(), unread()), (2, 1, 0, 1));
    assert_eq!(f.db.remove_where(undated()).and_then(|count| f.db.commit().map(|()| count)).unwrap(), 2);
    assert!(f.keys() == ["q/c"] && f.holds("q/c", 2));
}

/// Each row's key and attributes, or the refusal.
fn imported(csv: impl AsRef<[u8]>, rows: usize) -> String {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.csv"), csv).unwrap();
    let array = ndarray::Array2::<u8>::zeros((rows, 1));
    let outcome = AttributeTable::open(folder.path().join("a.csv")).and_then(|table| {
        let import = Import::new(Rows::new(array.view())?).feature("own").attributes(table);
        let db = Options::new().schema(import.schema()?).open(folder.path().join("db"))?;
        db.import(&import)?;
        db.snapshot()
            .list(None)
            .map(|record| record.map(|own| format!("{}: {}", own.key, shown(&own.attributes))))
            .collect()
    });
    outcome.map_or_else(|cause| cause.to_string(), |rows: Vec<_>| rows.join("; "))
}

#[test]
fn a_csv_file_means_the_same_however_it_was_saved() {
    let clean = "key,name,price,day,tags\na,\"Müller, Zoë\",1234.5,2024-01-31,\"[\"\"x\"\"]\"\nb,NA,,2023-12-25 14:30,[]\n";
    let expected = r#"a: day=2024-01-31T00:00:00Z name=Müller, Zoë price=1234.5 tags=["x"]; b: day=2023-12-25T14:30:00Z name=NA tags=[]"#;
    let german = "sep=;\r\nkey;name;price;day;tags:tags;\r\na;Müller, Zoë;1.234,5;31.01.2024;x;\r\n;;;;;\r\nb;NA;#N/A;25.12.2023 14:30;[];\r\n";
    let american = "Stock\n\n,Key ,name,price,day,tags\n0,a,\"Müller, Zoë\",\"1,234.5\",1/31/2024,['x']\n1,b,NA,nan,12/25/2023 2:30 PM,[]";
    let utf16: Vec<_> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let windows: Vec<_> = clean.chars().map(|letter| letter as u8).collect();
    for file in [clean.as_bytes(), american.as_bytes(), &utf16, &windows, german.as_bytes()] {
        assert_eq!(imported(file, 2), expected, "{}", String::from_utf8_lossy(file));
    }
    assert_eq!(
        imported("zip,ok\n01234,TRUE\n,\n98765,false\n", 3),
        "0: ok=true zip=01234; 1: ; 2: ok=false zip=98765"
    );
    assert_eq!(imported("a;b:integer\n1.200;1.200\n2.5;80\n", 2), "0: a=1.2 b=1200; 1: a=2.5 b=80");
    assert_eq!(imported("a,b\n1/31/24,12/25/99\n", 1), "0: a=2024-01-31T00:00:00Z b=1999-12-25T00:00:00Z");
    assert_eq!(imported("a,b\n1.200,x\n", 1), "0: a=1.2 b=x");
    assert_eq!(
        imported("title\nthe red bus\nthe old bus\n", 2),
        "0: title=the red bus; 1: title=the old bus"
    );
}

#[test]
fn a_csv_file_that_could_be_misread_is_refused_with_its_line() {
    for (file, words) in [
        ("n,day\n1,01/02/2024\n2,03/04/2024\n3,\n", "line 2, day: \"01/02/2024\" can be read in two ways"),
        ("n;price\n1;1,234\n2;7,500\n3;\n", "line 2, price: \"1,234\" can be read in two ways"),
        ("n;price\n1;1.200\n2;7.500\n3;80\n", "line 2, price: \"1.200\" can be read in two ways"),
        ("n\tprice\n1,5\t1.200\n2\t7.500\n3\t\n", "line 2, price: \"1.200\" can be read in two ways"),
        ("n,day\n1,1/31/24\n2,2/20/68\n3,\n", "line 3, day: \"2/20/68\" can be read in two ways"),
        ("n,price\r\n1,3\r\n\r\n2,about 4\r\n3,5\r\n", "line 4, price"),
        ("n,price\n1,3\n2,about 4\n3,5\n", "line 3, price: \"about 4\" is not a number as the others are"),
        ("n,price:integer\n1,3\n2,4.5\n3,5\n", "line 3, price: \"4.5\" is not"),
        ("n,price\n1,3\n2,4\n3,5\nTotal,12\n", "has 4 rows below its header in line 1, but the array has 3"),
        ("n,N\n1,3\n2,4\n3,5\n", "two columns named n"),
        ("n,bytes\n1,a\n2,b\n3,c\n", "line 2, bytes"),
        ("", "is empty"),
    ] {
        assert!(imported(file, 3).contains(words), "{file}: {}", imported(file, 3));
    }
}
