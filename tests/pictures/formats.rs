//! However a picture was saved, it matches its plain twin.

use std::io::Cursor;

use image::codecs::gif::GifEncoder;
use image::codecs::png::PngEncoder;
use image::codecs::webp::WebPEncoder;
use image::metadata::Orientation;
use image::{DynamicImage, ExtendedColorType, Frame, ImageEncoder, ImageFormat, RgbImage, imageops};
use jpeg_encoder::{ColorType, SamplingFactor};
use moxcms::{ColorProfile, Layout, TransformOptions};
use quipdb::Picture;
use tiff::encoder::{TiffEncoder, colortype};
use tiff::tags::Tag;

use crate::support::{JpegEncoder, SAME, assert_same, distance, entry, jpeg, pixels, saved, scene};

#[test]
fn lossless_formats_give_the_very_same_descriptor() {
    let image = DynamicImage::from(scene(131, 77));
    let twins: [DynamicImage; 4] =
        [image.clone(), image.to_rgba8().into(), image.to_luma8().into(), image.to_luma_alpha8().into()];
    for twin in twins {
        let wanted = entry(&pixels(twin.clone())).unwrap();
        let wide: DynamicImage = twin.to_rgba16().into();
        let files = [
            saved(twin.clone(), ImageFormat::Png),
            saved(twin.clone(), ImageFormat::WebP),
            saved(twin.to_rgb8(), ImageFormat::Bmp),
            saved(twin.to_rgb8(), ImageFormat::Tiff),
            saved(twin.to_rgb32f(), ImageFormat::Tiff),
            saved(wide.clone(), ImageFormat::Png),
            saved(wide, ImageFormat::Tiff),
        ];
        for (index, file) in files.into_iter().enumerate() {
            assert_eq!(
                entry(&Picture::from_bytes(file)).unwrap(),
                wanted,
                "{:?}, file {index}",
                twin.color()
            );
        }
    }
}

#[test]
fn the_smallest_and_thinnest_pictures_work() {
    for (width, height) in [(1, 1), (1, 5000), (5000, 1)] {
        let image = scene(width, height);
        assert_same("PNG", saved(image.clone(), ImageFormat::Png), &pixels(image.clone()));
        assert_same("JPEG", jpeg(&image, |_| {}), &pixels(image));
    }
}

#[test]
fn a_reduced_jpeg_matches_its_full_decode() {
    // Decoded at 1, 1/2, 1/4 and 1/8, with blocks that overhang the edges.
    for (width, height) in [(203, 131), (301, 259), (771, 517), (1029, 1101)] {
        let image = scene(width, height);
        for (progressive, sampling) in
            itertools::iproduct!([false, true], [SamplingFactor::F_1_1, SamplingFactor::F_2_2])
        {
            let file = jpeg(&image, |encoder| {
                encoder.set_progressive(progressive);
                encoder.set_sampling_factor(sampling);
            });
            let full = pixels(image::load_from_memory(&file).unwrap());
            assert_same(&format!("{width} wide, {sampling:?}, progressive {progressive}"), file, &full);
        }
    }
}

#[test]
fn dropping_the_detail_scans_blurs_nothing() {
    // Each square is one pixel of the canvas, so any blur would lower the deviations.
    let board =
        RgbImage::from_fn(1024, 1024, |x, y| [if (x / 16 + y / 16) % 2 == 0 { 20 } else { 230 }; 3].into());
    assert_same("a chessboard", jpeg(&board, |encoder| encoder.set_progressive(true)), &pixels(board));
}

fn inks(image: &RgbImage) -> Vec<u8> {
    let ink = |pixel: &image::Rgb<u8>| {
        let light = u32::from(*pixel.0.iter().max().unwrap());
        let [cyan, magenta, yellow] = pixel.0.map(|sample| (255 - u32::from(sample) * 255 / light) as u8);
        [cyan, magenta, yellow, 255 - light as u8]
    };
    image.pixels().flat_map(ink).collect()
}

#[test]
fn grey_cmyk_and_ycck_match_their_twins() {
    let image = scene(300, 280);
    let grey = imageops::grayscale(&image);
    let cases = [
        (ColorType::Luma, grey.to_vec(), pixels(grey)),
        (ColorType::Cmyk, inks(&image), pixels(image.clone())),
        (ColorType::CmykAsYcck, inks(&image), pixels(image.clone())),
    ];
    for (colours, samples, twin) in cases {
        let mut file = Vec::new();
        JpegEncoder::new(&mut file, 95).encode(&samples, 300, 280, colours).unwrap();
        assert_same(&format!("{colours:?}"), file, &twin);
    }
    assert_same("TIFF", tiff::<colortype::CMYK8>(&image, &inks(&image), &[]), &pixels(image));
}

/// A TIFF of the size of `like`, with further tags.
fn tiff<C: colortype::ColorType<Inner = u8>>(
    like: &RgbImage,
    samples: &[u8],
    tags: &[(Tag, &[u16])],
) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    let mut encoder = TiffEncoder::new(&mut file).unwrap();
    let mut image = encoder.new_image::<C>(like.width(), like.height()).unwrap();
    for (tag, values) in tags {
        image.encoder().write_tag(*tag, *values).unwrap();
    }
    image.write_data(samples).unwrap();
    file.into_inner()
}

#[test]
fn a_palette_tiff_matches_its_twin() {
    let colour = |index: u8| [index, 255 - index, index / 3];
    let indices = imageops::grayscale(&scene(90, 70));
    let twin = RgbImage::from_fn(90, 70, |x, y| colour(indices[(x, y)][0]).into());
    let map: Vec<_> =
        itertools::iproduct!(0..3, 0..=255).map(|(c, index)| u16::from(colour(index)[c]) * 257).collect();
    let tags = [(Tag::PhotometricInterpretation, &[3][..]), (Tag::ColorMap, &map)];
    assert_same("palette", tiff::<colortype::Gray8>(&twin, &indices, &tags), &pixels(twin));
}

#[test]
fn a_fourth_tiff_channel_is_what_the_file_says() {
    let image = scene(90, 70);
    let with = |scale: u8| {
        image.pixels().flat_map(|p| [p[0] / scale, p[1] / scale, p[2] / scale, 85]).collect::<Vec<_>>()
    };
    let see_through = Picture::from_pixels(90, 70, with(1)).unwrap();
    let file =
        |scale, extra| tiff::<colortype::RGBA8>(&image, &with(scale), &[(Tag::ExtraSamples, &[extra])]);
    assert_same("a mask", file(1, 0), &pixels(image.clone()));
    assert_same("premultiplied alpha", file(3, 1), &see_through);
    assert_same("straight alpha", file(1, 2), &see_through);
}

/// A PNG and a WebP with metadata.
fn tagged(image: &RgbImage, exif: &[u8], icc: &[u8]) -> [Vec<u8>; 2] {
    fn write(mut encoder: impl ImageEncoder, image: &RgbImage, exif: &[u8], icc: &[u8]) {
        encoder.set_exif_metadata(exif.to_vec()).unwrap();
        encoder.set_icc_profile(icc.to_vec()).unwrap();
        encoder.write_image(image, image.width(), image.height(), ExtendedColorType::Rgb8).unwrap();
    }
    let [mut png, mut webp] = [Vec::new(), Vec::new()];
    write(PngEncoder::new(&mut png), image, exif, icc);
    write(WebPEncoder::new_lossless(&mut webp), image, exif, icc);
    [png, webp]
}

fn exif(orientation: u8) -> Vec<u8> {
    [&b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0"[..], &[orientation], &[0; 6]].concat()
}

#[test]
fn orientation_is_applied_once_in_every_format() {
    let stored = scene(390, 262);
    for tag in 1..=8 {
        let mut upright = DynamicImage::from(stored.clone());
        upright.apply_orientation(Orientation::from_exif(tag).unwrap());
        let prefixed = [&b"Exif\0\0"[..], &exif(tag)].concat();
        let [png, webp] = tagged(&stored, &exif(tag), &[]);
        let [_, prefixed_webp] = tagged(&stored, &prefixed, &[]);
        let jpeg = jpeg(&stored, |encoder| encoder.add_app_segment(1, prefixed).unwrap());
        let tiff = tiff::<colortype::RGB8>(&stored, &stored, &[(Tag::Orientation, &[tag.into()])]);
        for (index, file) in [png, webp, prefixed_webp, jpeg, tiff].into_iter().enumerate() {
            assert_same(&format!("orientation {tag}, file {index}"), file, &pixels(upright.clone()));
        }
    }
}

#[cfg(feature = "heic")]
#[test]
fn heic_takes_its_profile_but_not_its_exif_orientation() {
    let (image, (wide, icc)) = (scene(384, 256), in_wide_gamut(&scene(384, 256)));
    let metadata = heifer::Metadata { exif: Some(exif(6)), icc_profile: Some(icc), xmp: None };
    let file = crate::support::heic(wide, &metadata);
    assert_same("HEIC", file.clone(), &pixels(image.clone()));
    assert_same("HEIC with a trailer", [&file[..], b"a phone's own data"].concat(), &pixels(image));
}

fn in_wide_gamut(image: &RgbImage) -> (RgbImage, Vec<u8>) {
    let (profile, mut wide) = (ColorProfile::new_pro_photo_rgb(), image.clone());
    let transform = ColorProfile::new_srgb().create_transform_8bit(
        Layout::Rgb,
        &profile,
        Layout::Rgb,
        TransformOptions::default(),
    );
    transform.unwrap().transform(image, &mut wide).unwrap();
    (wide, profile.encode().unwrap())
}

#[test]
fn profiles_are_converted_to_srgb() {
    let image = scene(200, 150);
    let ((wide, icc), twin) = (in_wide_gamut(&image), pixels(image));
    assert!(distance(&pixels(wide.clone()), &twin) > 3.0 * SAME);
    let [png, webp] = tagged(&wide, &[], &icc);
    assert_same("PNG", png, &twin);
    assert_same("WebP", webp, &twin);
    assert_same("JPEG", jpeg(&wide, |encoder| encoder.add_icc_profile(&icc).unwrap()), &twin);
}

#[test]
fn a_grey_profile_is_converted_too() {
    let mut file = Vec::new();
    let mut encoder = PngEncoder::new(&mut file);
    encoder.set_icc_profile(ColorProfile::new_gray_with_gamma(1.0).encode().unwrap()).unwrap();
    encoder.write_image(&[55], 1, 1, ExtendedColorType::L8).unwrap();
    assert_same("linear grey", file, &Picture::from_pixels(1, 1, vec![128]).unwrap());
}

#[test]
fn a_cmyk_profile_is_converted_and_its_darkest_ink_is_black() {
    // A press on which only the black ink shows, as a lightness of 20: one table of 2^4 Lab colours.
    let ramps = |count: usize| (0..=255).cycle().take(256 * count).collect::<Vec<u8>>();
    let identity = [1_u32, 0, 0, 0, 1, 0, 0, 0, 1].map(|entry| (entry << 16).to_be_bytes()).concat();
    let colours = [255, 128, 128, 51, 128, 128].repeat(8);
    let table = [&b"mft1\0\0\0\0\x04\x03\x02\0"[..], &identity, &ramps(4), &colours, &ramps(3)].concat();
    let word = |value: usize| (value as u32).to_be_bytes();
    let mut icc =
        [&word(144 + table.len())[..], &[0; 4], b"\x02\x10\0\0prtrCMYKLab ", &[0; 12], b"acsp"].concat();
    icc.resize(128, 0);
    icc.extend([&word(1)[..], b"A2B0", &word(144), &word(table.len()), &table].concat());
    for (ink, shade) in [([255, 0, 0, 0], 255), ([0, 0, 0, 255], 0)] {
        let mut file = Vec::new();
        let mut encoder = JpegEncoder::new(&mut file, 100);
        encoder.add_icc_profile(&icc).unwrap();
        encoder.encode(&ink, 1, 1, ColorType::Cmyk).unwrap();
        assert_same(&format!("{ink:?}"), file, &Picture::from_pixels(1, 1, vec![shade]).unwrap());
    }
}

#[test]
fn an_srgb_or_broken_profile_changes_nothing() {
    let image = scene(200, 150);
    for icc in [ColorProfile::new_srgb().encode().unwrap(), b"not a profile".repeat(20)] {
        let [png, _] = tagged(&image, &[], &icc);
        assert_eq!(entry(&Picture::from_bytes(png)).unwrap(), entry(&pixels(image.clone())).unwrap());
    }
}

#[test]
fn an_animation_is_its_first_frame() {
    let mut first = scene(80, 60);
    first.iter_mut().for_each(|sample| *sample &= 0xc0);
    let frames =
        [first.clone(), imageops::rotate180(&first)].map(|f| Frame::new(DynamicImage::from(f).into_rgba8()));
    let mut file = Vec::new();
    GifEncoder::new(&mut file).encode_frames(frames).unwrap();
    assert_same("GIF", file, &pixels(first));
}

#[test]
fn a_thumbnail_is_upright_and_keeps_its_aspect() {
    let stored = scene(900, 600);
    let [png, _] = tagged(&stored, &exif(6), &[]);
    let picture = Picture::from_bytes(png);
    let small = imageops::rotate90(&scene(300, 200));
    assert_same("reduced", picture.thumbnail(300).unwrap(), &pixels(small));
    assert_same("never enlarged", picture.thumbnail(4000).unwrap(), &picture);
    let thread = Picture::from_bytes(pixels(scene(1, 5000)).thumbnail(100).unwrap());
    assert_eq!(entry(&thread).map(|entry| (entry.record.width, entry.record.height)).unwrap(), (1, 100));
    assert!(picture.thumbnail(0).is_err());
}

#[test]
fn floats_are_read_on_the_scale_that_they_were_written_on() {
    let mut plain = scene(90, 70);
    plain[(0, 0)] = [255; 3].into();
    for white in [1.0, 255.0, 65535.0] {
        let samples = plain.iter().map(|&byte| f32::from(byte) / 255.0 * white).collect();
        let floats = image::Rgb32FImage::from_raw(90, 70, samples).unwrap();
        assert_same(&format!("white at {white}"), saved(floats, ImageFormat::Tiff), &pixels(plain.clone()));
    }
}
