//! Files that bend their format's rules, as real writers do, and that viewers show all the same.

use bstr::ByteSlice;
use image::{GrayImage, ImageFormat, imageops};
use itertools::{Itertools, iproduct};

use crate::support::{TiffFile, assert_identical, assert_same, entry, jpeg, pixels, refusal, saved, scene};

/// Its orientation is a 32-bit number, where the standard has 16 bits.
fn exif(orientation: u32) -> Vec<u8> {
    let mut block = TiffFile::plain();
    let first = block.directory(&[(274, &[orientation])], 0);
    block.finish(first)
}

#[test]
fn an_orientation_counts_whatever_its_type_or_place() {
    let (stored, upright) = (scene(390, 262), imageops::rotate90(&scene(390, 262)));
    let block = [&b"Exif\0\0"[..], &exif(6)].concat();
    assert_same(
        "JPEG",
        jpeg(&stored, |encoder| encoder.add_app_segment(1, block).unwrap()),
        &pixels(upright.clone()),
    );
    let (mut png, typed) = (saved(stored, ImageFormat::Png), [&b"eXIf"[..], &exif(6)].concat());
    let [length, sum] = [typed.len() as u32 - 4, crc32fast::hash(&typed)].map(u32::to_be_bytes);
    png.splice(png.len() - 12..png.len() - 12, [&length[..], &typed, &sum].concat());
    assert_identical("EXIF after a PNG's pixels", png, upright);
}

#[test]
fn a_png_needs_its_pixels_but_not_its_last_chunk() {
    let png = saved(scene(70, 50), ImageFormat::Png);
    for lost in 1..=12 {
        assert_identical(&format!("{lost} bytes short"), png[..png.len() - lost].to_vec(), scene(70, 50));
    }
    assert_eq!(refusal(&png[..png.len() - 30]), "damaged: the file ends before the picture does");
}

#[test]
fn a_gifs_screen_grows_to_fit_its_frame() {
    let mut image = scene(80, 60);
    image.iter_mut().for_each(|sample| *sample &= 0xc0);
    for screen in [[0, 0], [30, 60], [80, 10]] {
        let mut file = saved(image.clone(), ImageFormat::Gif);
        file[6..10].copy_from_slice(&screen.map(u16::to_le_bytes).concat());
        assert_identical(&format!("{screen:?}"), file, image.clone());
    }
}

/// A JPEG of flat blocks, since no encoder at hand takes any sampling factors. Its chroma is neutral.
fn blocks(blocks: &GrayImage, (across, down): (u32, u32), ids: [u8; 3]) -> Vec<u8> {
    let segment = |marker: u8, body: &[&[u8]]| {
        [&[0xff, marker][..], &(body.concat().len() as u16 + 2).to_be_bytes(), &body.concat()].concat()
    };
    let size = [blocks.height(), blocks.width()].map(|side| (8 * side as u16).to_be_bytes()).concat();
    // The code of a difference's length is that length in four bits. The only other code is 0, and ends a block.
    let mut lengths = [[0; 16]; 2];
    (lengths[0][3], lengths[1][0]) = (12, 1);
    let (mut bits, mut before) = (String::new(), 128);
    for (top, left) in
        iproduct!((0..blocks.height()).step_by(down as usize), (0..blocks.width()).step_by(across as usize))
    {
        for (y, x) in iproduct!(top..top + down, left..left + across) {
            let step = i32::from(blocks[(x, y)][0]) - before;
            before += step;
            let length = (32 - step.abs().leading_zeros()) as usize;
            let value = format!("{:032b}", if step < 0 { step - 1 } else { step });
            bits += &format!("{length:04b}{}0", &value[32 - length..]);
        }
        bits += "0000000000";
    }
    let byte = |bits: &[u8]| u8::from_str_radix(&format!("{:1<8}", bits.as_bstr()), 2).unwrap();
    let data = bits.as_bytes().chunks(8).map(byte).collect_vec().replace([0xff], [0xff, 0]);
    let frame = [ids[0], (across << 4 | down) as u8, 0, ids[1], 0x11, 0, ids[2], 0x11, 0];
    [
        vec![0xff, 0xd8],
        segment(0xdb, &[&[0], &[8; 64]]),
        segment(0xc0, &[&[8], &size, &[3], &frame]),
        segment(0xc4, &[&[0], &lengths[0], &(0..12).collect_vec(), &[0x10], &lengths[1], &[0]]),
        segment(0xda, &[&[3, ids[0], 0, ids[1], 0, ids[2], 0, 0, 63, 0]]),
        data,
        vec![0xff, 0xd9],
    ]
    .concat()
}

#[test]
fn a_jpeg_may_have_any_sampling_and_one_id_for_all_components() {
    let small = imageops::grayscale(&scene(12, 12));
    let twin = pixels(imageops::resize(&small, 96, 96, imageops::FilterType::Nearest));
    for (sampling, ids) in
        iproduct!([(1, 1), (2, 2), (3, 1), (3, 2), (1, 3), (4, 1)], [[1, 2, 3], [1; 3], [0; 3]])
    {
        let file = blocks(&small, sampling, ids);
        assert_same(&format!("{sampling:?}, {ids:?}"), file[..file.len() - 2].to_vec(), &twin);
        assert!(refusal(&file[..file.len() - 40]).starts_with("damaged"), "{sampling:?}, {ids:?}");
        assert_same(&format!("{sampling:?}, {ids:?}"), file, &twin);
    }
}

#[test]
fn a_sound_jpeg_that_is_not_read_is_unsupported() {
    let file = jpeg(&scene(16, 16), |_| {});
    let (frame, end) = (file.find(b"\xff\xc0").unwrap(), file.len() - 2);
    assert!(entry(&quipdb::Picture::from_bytes(&file[..])).is_ok());
    let changed =
        |at: usize, bytes: &[u8]| [&file[..frame + at], bytes, &file[frame + at + bytes.len()..]].concat();
    let late_height = [&changed(5, &[0, 0])[..end], b"\xff\xdc\0\x04\0\x10\xff\xd9"].concat();
    for file in [changed(1, &[0xc5]), changed(9, &[2]), late_height] {
        assert!(refusal(&file[..]).starts_with("format not supported"), "{}", refusal(file));
    }
}

#[cfg(feature = "avif")]
#[test]
fn an_avif_with_no_colour_property_goes_by_its_codecs_header() {
    /// A flat orange of 8 x 8 in BT.2020 and PQ, as `avifenc` coded it.
    const CODED: &[u8] = b"\x12\x00\x0a\x08\x38\x08\xbf\x63\x09\x10\x09\x90\x32\x0f\x16\x40\x09\x24\x92\x44\
        \x00\x00\x79\x14\xd4\x97\x4a\xc8\xa0";
    let with = |colour: &[u8]| {
        let heif = crate::heif::Heif { brand: b"avif", size: 8, properties: colour, ..Default::default() };
        entry(&quipdb::Picture::from_bytes(heif.file(&[(b"av01", CODED)]))).unwrap()
    };
    let stated = |primaries: u8, transfer: u8| {
        crate::support::boxed(b"colr", &[b"nclx", &[0, primaries, 0, transfer, 0, 9, 0x80]])
    };
    assert_eq!(with(&[]), with(&stated(9, 16)));
    assert_ne!(with(&[]), with(&stated(1, 13)));
}
