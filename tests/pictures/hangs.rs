//! Small files whose loops or repeats would take for ever to follow.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use bstr::ByteSlice;
use quipdb::Picture;

#[cfg(any(feature = "avif", feature = "heic"))]
use crate::heif::Heif;
use crate::support::{TiffFile, entry, jpeg, scene, tiff_of};

/// Why the file is refused, or "read".
#[track_caller]
fn outcome(file: Vec<u8>) -> String {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || sender.send(entry(&Picture::from_bytes(file))).is_ok());
    let outcome = receiver.recv_timeout(Duration::from_secs(30)).expect("it hangs");
    outcome.map_or_else(|error| error.to_string(), |_| "read".into())
}

#[test]
fn a_loop_of_tiff_directories_ends() {
    let mut file = TiffFile::plain();
    let own = file.append(&[7; 3]) + 3;
    let fields: [(u16, &[u32]); 7] =
        [(256, &[1]), (257, &[1]), (258, &[8]), (273, &[8]), (277, &[3]), (279, &[3]), (330, &[own])];
    assert_eq!(file.directory(&fields, own), own);
    assert_eq!(outcome(file.finish(own)), "read");
}

#[test]
fn tiff_chunks_cannot_multiply_the_work() {
    // Each strip is the same megabyte of codes that do nothing, and then one pixel.
    let strip = [vec![0x80; 1 << 20], vec![0xfe, 7]].concat();
    let fields: [(u16, &[u32]); 4] =
        [(259, &[32773]), (273, &[8; 100_000]), (278, &[1]), (279, &[strip.len() as u32; 100_000])];
    assert_eq!(outcome(tiff_of((1, 100_000), &[strip], &fields)), "damaged: its parts overlap");
    let vast_tile = tiff_of((1, 1000), &[vec![7; 3]], &[(322, &[1 << 30]), (323, &[1000])]);
    assert!(outcome(vast_tile).starts_with("too large"));
}

#[test]
fn a_jpeg_cannot_have_scans_without_end() {
    let file = jpeg(&scene(64, 64), |encoder| encoder.set_progressive(true));
    let (last, end) = (file.rfind(b"\xff\xda").unwrap(), file.len() - 2);
    let repeated = [&file[..last], &file[last..end].repeat(5000), &file[end..]].concat();
    assert_eq!(outcome(repeated), "format not supported: JPEG of over 100 scans");
}

#[cfg(feature = "heic")]
#[test]
fn a_loop_of_heif_items_ends() {
    use heifer::heifer_isobmff::{BoxIter, HeifFile};

    use crate::support::boxed;

    let looped = Heif { inputs: &[&[2], &[1]], ..Heif::default() }.file(&[(b"iden", &[]), (b"iden", &[])]);
    assert_eq!(outcome(looped), "damaged: its parts are made of each other");

    // A coded picture has no inputs, so nothing follows these but the search for its colours.
    let sound = crate::support::heic(scene(64, 64), &Default::default());
    let configuration = &sound[sound.find(b"hvcC").unwrap() - 4..];
    let configuration = boxed(b"hvcC", &[BoxIter::new(configuration).next().unwrap().unwrap().content]);
    let parsed = HeifFile::parse(&sound).unwrap();
    let coded = parsed.item_data(parsed.primary_id).unwrap();
    let heif = Heif { size: 64, properties: &configuration, inputs: &[&[2], &[1]], ..Heif::default() };
    assert_eq!(outcome(heif.file(&[(b"hvc1", &coded), (b"hvc1", &coded)])), "read");

    // Grids of 255 x 255 grids of 255 x 255 of that picture.
    let grid = [0, 0, 254, 254, 0, 64, 0, 64];
    let nested = Heif { inputs: &[&[2; 255 * 255], &[3; 255 * 255]], ..heif };
    assert!(
        outcome(nested.file(&[(b"grid", &grid), (b"grid", &grid), (b"hvc1", &coded)])).starts_with("damaged")
    );
}

#[cfg(any(feature = "avif", feature = "heic"))]
#[test]
fn tables_of_heif_items_stay_in_proportion() {
    let many = Heif::default().file(&vec![(b"iden", &[][..]); 60_000]);
    assert_eq!(outcome(many), "format not supported: HEIF with so many items");
    let mut endless = Heif::default().file(&[(b"iden", &[])]);
    let sizes = endless.find(b"iloc").unwrap() + 8;
    endless[sizes] = 0;
    assert_eq!(outcome(endless), "format not supported: HEIF with items of no stated length");
}

#[cfg(feature = "avif")]
#[test]
fn an_avif_cannot_have_hidden_frames_without_end() {
    let frames = [0x32, 1, 0].repeat(1000);
    let file = Heif { brand: b"avif", ..Heif::default() }.file(&[(b"av01", &frames)]);
    assert_eq!(outcome(file), "damaged: a picture in it has too many frames");
}
