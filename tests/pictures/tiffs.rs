//! The many ways to store a TIFF, each against its plain twin.

use std::io::Write;

use fax::maps::{EOL, black, white};
use fax::{BitWriter, Bits, Color, VecWriter};
use image::{GrayImage, RgbImage, imageops};
use itertools::{Itertools, iproduct};
use weezl::BitOrder;
use weezl::encode::Encoder;

use crate::support::{TiffFile, assert_identical, assert_same, jpeg, pixels, refusal, scene, tiff_of};

const SIZE: (u32, u32) = (75, 53);

fn image() -> RgbImage {
    scene(SIZE.0, SIZE.1)
}

fn compressed(compression: u32, bytes: &[u8]) -> Vec<u8> {
    match compression {
        5 => Encoder::with_tiff_size_switch(BitOrder::Msb, 8).encode(bytes).unwrap(),
        8 => {
            let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
            encoder.write_all(bytes).unwrap();
            encoder.finish().unwrap()
        }
        32773 => {
            let run = |run: &[u8]| match run.iter().all_equal() {
                true => vec![(1 - run.len() as i8) as u8, run[0]],
                false => [&[run.len() as u8 - 1], run].concat(),
            };
            bytes.chunks(9).flat_map(run).collect()
        }
        _ => bytes.to_vec(),
    }
}

fn reversed(bytes: Vec<u8>) -> Vec<u8> {
    bytes.into_iter().map(u8::reverse_bits).collect()
}

#[test]
fn every_arrangement_of_chunks_gives_the_very_same_descriptor() {
    let image = image();
    let both = [false, true];
    for (compression, is_tiled, is_planar, predictor, fill_order, samples) in
        iproduct!([1, 5, 8, 32773], both, both, [1, 2], [1, 2], [3, 5])
    {
        let (across, down) = if is_tiled { (32, 16) } else { (SIZE.0, 20) };
        let planes = if is_planar {
            (0..samples).map(|plane| plane..plane + 1).collect()
        } else {
            Vec::from_iter(Some(0..samples))
        };
        // The overhang and the samples that are no colour hold noise.
        let sample = |x: u32, y: u32, channel: u32| {
            let stored = image.get_pixel_checked(x, y).and_then(|pixel| pixel.0.get(channel as usize));
            stored.copied().unwrap_or((x * y) as u8)
        };
        let chunk = |(plane, top, left): (std::ops::Range<u32>, u32, u32)| {
            let rows = top..if is_tiled { top + down } else { SIZE.1.min(top + down) };
            let predicted = |(y, x, channel)| {
                let before = if predictor == 2 && x > left { sample(x - 1, y, channel) } else { 0 };
                sample(x, y, channel).wrapping_sub(before)
            };
            let bytes = compressed(
                compression,
                &iproduct!(rows, left..left + across, plane).map(predicted).collect_vec(),
            );
            if fill_order == 2 { reversed(bytes) } else { bytes }
        };
        let places =
            iproduct!(planes, (0..SIZE.1).step_by(down as usize), (0..SIZE.0).step_by(across as usize));
        let mut fields = vec![
            (259, compression),
            (266, fill_order),
            (277, samples),
            (284, 1 + u32::from(is_planar)),
            (317, predictor),
            (338, 0),
        ];
        fields.extend(if is_tiled { vec![(322, across), (323, down)] } else { vec![(278, down)] });
        let fields = fields.iter().map(|(tag, value)| (*tag, std::slice::from_ref(value))).collect_vec();
        assert_identical(
            &format!("{fields:?}"),
            tiff_of(SIZE, &places.map(chunk).collect_vec(), &fields),
            image.clone(),
        );
    }
}

#[test]
fn the_lzw_of_early_writers_is_read() {
    let strip = Encoder::new(BitOrder::Lsb, 8).encode(&image()).unwrap();
    assert_identical("old LZW", tiff_of(SIZE, &[strip], &[(259, &[5])]), image());
}

#[test]
fn the_floating_point_predictor_is_undone() {
    let row = |row: &[u8]| {
        let bytes = iproduct!(0..4, row)
            .map(|(byte, &sample)| (f32::from(sample) / 255.0).to_be_bytes()[byte])
            .collect_vec();
        (0..bytes.len())
            .map(|at| bytes[at].wrapping_sub(at.checked_sub(3).map_or(0, |before| bytes[before])))
            .collect_vec()
    };
    let strip = image().chunks(3 * SIZE.0 as usize).flat_map(row).collect();
    assert_identical(
        "predicted floats",
        tiff_of(SIZE, &[strip], &[(258, &[32]), (317, &[3]), (339, &[3])]),
        image(),
    );
}

#[test]
fn packed_samples_of_any_depth_are_read() {
    for bits in [1, 2, 4, 6, 10, 12, 14] {
        let most = (1_u32 << bits) - 1;
        let grey = imageops::grayscale(&image());
        let level = |grey: u8| (u32::from(grey) * most + 127) / 255;
        let mut writer = VecWriter::new();
        for row in grey.chunks(SIZE.0 as usize) {
            row.iter()
                .for_each(|&grey| writer.write(Bits { data: level(grey) as u16, len: bits as u8 }).unwrap());
            writer.pad();
        }
        let twin = GrayImage::from_fn(SIZE.0, SIZE.1, |x, y| {
            [((level(grey[(x, y)][0]) * 255 + most / 2) / most) as u8].into()
        });
        assert_identical(
            &format!("{bits} bits"),
            tiff_of(SIZE, &[writer.finish()], &[(258, &[bits]), (262, &[1]), (277, &[1])]),
            twin,
        );
    }
}

#[test]
fn every_kind_of_fax_is_read() {
    // Under 64 pixels wide, so that each run is one code. Rows come in equal pairs.
    let page = GrayImage::from_fn(61, 40, |x, y| [if (x + y / 2 * 3) % 23 < 14 { 255 } else { 0 }].into());
    let runs = |row: &[u8]| {
        let runs = row.iter().dedup_with_count().map(|(length, _)| length as u16);
        Some(0).filter(|_| row[0] == 0).into_iter().chain(runs).collect_vec()
    };
    let coded = |compression: u32, options: u32| {
        let mut writer = VecWriter::new();
        for (y, row) in page.chunks(61).enumerate() {
            let is_repeat = options == 1 && y % 2 == 1;
            let mut codes = Vec::from_iter((compression == 3).then_some(EOL));
            codes.extend((options == 1).then_some(Bits { data: u16::from(!is_repeat), len: 1 }));
            codes.extend(runs(row).into_iter().enumerate().map(|(index, length)| match index % 2 {
                // A change right below the one above.
                _ if is_repeat => Bits { data: 1, len: 1 },
                0 => white::encode(length).unwrap(),
                _ => black::encode(length).unwrap(),
            }));
            codes.into_iter().for_each(|code| writer.write(code).unwrap());
            if compression == 2 {
                writer.pad();
            }
        }
        writer.finish()
    };
    let mut group_4 = fax::encoder::Encoder::new(VecWriter::new());
    for row in page.chunks(61) {
        group_4
            .encode_line(row.iter().map(|&grey| if grey == 0 { Color::Black } else { Color::White }), 61)
            .unwrap();
    }
    let strips = [
        (2, 0, coded(2, 0)),
        (3, 0, coded(3, 0)),
        (3, 1, coded(3, 1)),
        (4, 0, group_4.finish().unwrap().finish()),
    ];
    for ((compression, options, strip), order) in iproduct!(strips, [1, 2]) {
        let strip = if order == 2 { reversed(strip) } else { strip };
        let fields: [(u16, &[u32]); 6] = [
            (258, &[1]),
            (259, &[compression]),
            (262, &[0]),
            (266, &[order]),
            (277, &[1]),
            (292, &[options]),
        ];
        assert_identical(&format!("{fields:?}"), tiff_of((61, 40), &[strip], &fields), page.clone());
    }
}

#[test]
fn subsampled_ycbcr_matches_its_twin() {
    let (size, image) = ((301, 203), scene(301, 203));
    for ((across, down), is_video) in iproduct!([(1, 1), (2, 1), (2, 2), (4, 2), (4, 4)], [false, true]) {
        let codes = if is_video { [16, 235, 128, 240, 128, 240] } else { [0, 255, 128, 255, 128, 255] };
        let ycbcr = |x: u32, y: u32| {
            let [red, green, blue] = image[(x.min(size.0 - 1), y.min(size.1 - 1))].0.map(f64::from);
            let luma = 0.299 * red + 0.587 * green + 0.114 * blue;
            let shares = [luma / 255.0, (blue - luma) / 1.772 / 127.0, (red - luma) / 1.402 / 127.0];
            [0, 1, 2].map(|c| {
                (f64::from(codes[2 * c]) + shares[c] * f64::from(codes[2 * c + 1] - codes[2 * c])).round()
                    as u8
            })
        };
        let mut strip = Vec::new();
        for (top, left) in iproduct!((0..size.1).step_by(down as usize), (0..size.0).step_by(across as usize))
        {
            strip.extend(iproduct!(top..top + down, left..left + across).map(|(y, x)| ycbcr(x, y)[0]));
            strip.extend(&ycbcr(left + across / 2, top + down / 2)[1..]);
        }
        let file = tiff_of(size, &[strip], &[(262, &[6]), (530, &[across, down]), (532, &codes)]);
        assert_same(&format!("{across} x {down}, {codes:?}"), file, &pixels(image.clone()));
    }
}

#[test]
fn jpeg_tiles_match_their_twin() {
    let padded = RgbImage::from_fn(96, 64, |x, y| image()[(x.min(SIZE.0 - 1), y.min(SIZE.1 - 1))]);
    let tile = |(top, left)| jpeg(&imageops::crop_imm(&padded, left, top, 48, 32).to_image(), |_| {});
    let tiles = iproduct!([0, 32], [0, 48]).map(tile).collect_vec();
    assert_same(
        "JPEG",
        tiff_of(SIZE, &tiles, &[(259, &[7]), (262, &[6]), (322, &[48]), (323, &[32])]),
        &pixels(image()),
    );
}

#[test]
fn a_palette_of_8_bit_levels_is_not_black() {
    let indices = imageops::grayscale(&image());
    let twin =
        RgbImage::from_fn(SIZE.0, SIZE.1, |x, y| [1, 2, 3].map(|part| indices[(x, y)][0] / part).into());
    let map = iproduct!(1..=3, 0..256).map(|(part, index)| index / part).collect_vec();
    assert_identical(
        "palette",
        tiff_of(SIZE, &[indices.to_vec()], &[(262, &[3]), (277, &[1]), (320, &map)]),
        twin,
    );
}

#[test]
fn a_thumbnail_that_comes_first_is_passed_over() {
    for is_below in [false, true] {
        let mut file = TiffFile::plain();
        let main = file.picture(SIZE, &[image().to_vec()], &[], 0);
        let (below, next) = if is_below { (main, 0) } else { (0, main) };
        let first = file.picture((4, 3), &[scene(4, 3).to_vec()], &[(254, &[1]), (330, &[below])], next);
        assert_identical("the picture", file.finish(first), image());
    }
}

#[test]
fn a_sound_tiff_that_is_not_read_is_unsupported() {
    let fields: [(u16, &[u32]); 7] = [
        (277, &[60_000]),
        (259, &[6]),
        (259, &[50000]),
        (262, &[8]),
        (258, &[5, 6, 5]),
        (258, &[24]),
        (339, &[6]),
    ];
    for field in fields {
        let problem = refusal(tiff_of(SIZE, &[image().to_vec()], &[field]));
        assert!(problem.starts_with("format not supported: TIFF"), "{field:?}: {problem}");
    }
}

#[test]
fn a_short_chunk_is_damaged() {
    for compression in [1, 5, 8, 32773] {
        let strip = compressed(compression, &image());
        let problem = refusal(tiff_of(SIZE, &[strip[..strip.len() / 2].to_vec()], &[(259, &[compression])]));
        assert!(problem.starts_with("damaged"), "{compression}: {problem}");
    }
}
