//! Drawn pictures, and the edits that make copies of them.

use image::codecs::jpeg::JpegEncoder;
use image::imageops::{self, FilterType};
use image::{Rgb, RgbImage};
use quipdb::{Picture, Rect, Transform};

/// Something like a photo: shaded discs of every size, the small ones in front.
pub fn scene(seed: u64, (width, height): (u32, u32)) -> RgbImage {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut picture = RgbImage::from_pixel(width, height, Rgb([random.u8(60..180), 110, random.u8(60..180)]));
    for disc in 0..400 {
        let radius = width.min(height) as f32 * 0.6 / (disc as f32 + 1.0).powf(0.55);
        let (x, y) = (random.f32() * width as f32, random.f32() * height as f32);
        let (light, slope) = (random.f32() * 170.0, random.f32() * 50.0 - 25.0);
        let colour = [(); 3].map(|()| light + random.f32() * 85.0);
        let span = |centre: f32, side: u32| (centre - radius) as u32..side.min((centre + radius) as u32 + 1);
        for (column, row) in itertools::iproduct!(span(x, width), span(y, height)) {
            let (across, down) = ((column as f32 - x) / radius, (row as f32 - y) / radius);
            if across.hypot(down) < 1.0 {
                picture.put_pixel(
                    column,
                    row,
                    Rgb(colour.map(|value| (value + slope * (across + down)) as u8)),
                );
            }
        }
    }
    picture
}

pub fn photo(seed: u64) -> RgbImage {
    scene(seed, (200, 150))
}

pub fn fill(picture: &mut RgbImage, (x, y): (u32, u32), (width, height): (u32, u32), colour: [u8; 3]) {
    imageops::replace(picture, &RgbImage::from_pixel(width, height, Rgb(colour)), x.into(), y.into());
}

/// A line of made-up letters, each 3 x 5 dots of this size.
pub fn write(
    picture: &mut RgbImage,
    seed: u64,
    (x, y): (u32, u32),
    (letters, dot): (u32, u32),
    ink: [u8; 3],
) {
    let mut random = fastrand::Rng::with_seed(seed);
    for letter in 0..letters {
        let dots = if random.u8(..6) == 0 { 0 } else { random.u16(..) };
        for at in (0..15).filter(|at| dots >> at & 1 != 0) {
            fill(picture, (x + (4 * letter + at % 3) * dot, y + at / 3 * dot), (dot, dot), ink);
        }
    }
}

/// A page whose every line is chosen by `seeds`.
pub fn page(seeds: impl Fn(u32) -> u64) -> RgbImage {
    let mut page = RgbImage::from_pixel(600, 800, Rgb([255; 3]));
    (0..40).for_each(|line| write(&mut page, seeds(line), (60, 80 + 16 * line), (60, 2), [0; 3]));
    page
}

pub fn encoded(picture: &RgbImage, quality: u8) -> Vec<u8> {
    let mut bytes = Vec::new();
    JpegEncoder::new_with_quality(&mut bytes, quality).encode_image(picture).unwrap();
    bytes
}

pub fn decoded(bytes: &[u8]) -> RgbImage {
    image::load_from_memory(bytes).unwrap().into_rgb8()
}

/// With a sensor's noise.
pub fn grainy(picture: &RgbImage, seed: u64, span: f32) -> RgbImage {
    let random = std::cell::RefCell::new(fastrand::Rng::with_seed(seed));
    recoloured(picture, |rgb| {
        let grain = span * (random.borrow_mut().f32() - 0.5);
        rgb.map(|value| value + grain)
    })
}

/// A JPEG with one more segment.
pub fn with_segment(jpeg: &[u8], marker: u8, body: &[u8]) -> Vec<u8> {
    [&jpeg[..2], &[0xff, marker], &(body.len() as u16 + 2).to_be_bytes(), body, &jpeg[2..]].concat()
}

/// A JPEG whose EXIF says that it was taken at this second.
pub fn taken_at(jpeg: &[u8], second: u8) -> Vec<u8> {
    let directory = |tag: u32, kind: u32, count: u32, value: u32| {
        [&[1, 0][..], &[tag | kind << 16, count, value, 0].map(u32::to_le_bytes).concat()].concat()
    };
    let time = format!("2020:05:17 10:30:{second:02}\0");
    let exif = [
        b"Exif\0\0II*\0\x08\0\0\0",
        &directory(0x8769, 4, 1, 26)[..],
        &directory(0x9003, 2, 20, 44),
        time.as_bytes(),
    ];
    with_segment(jpeg, 0xe1, &exif.concat())
}

/// In the middle of a plain ground of this size.
pub fn framed(picture: &RgbImage, (width, height): (u32, u32), ground: [u8; 3]) -> RgbImage {
    let mut frame = RgbImage::from_pixel(width, height, Rgb(ground));
    let [x, y] = [width - picture.width(), height - picture.height()].map(|room| i64::from(room / 2));
    imageops::replace(&mut frame, picture, x, y);
    frame
}

pub fn jpeg(picture: &RgbImage) -> Picture {
    Picture::from_bytes(encoded(picture, 88))
}

pub fn scaled(picture: &RgbImage, factor: f32) -> RgbImage {
    let [width, height] = [picture.width(), picture.height()].map(|side| (side as f32 * factor) as u32);
    imageops::resize(picture, width, height, FilterType::CatmullRom)
}

pub fn rect([x, y, width, height]: [f64; 4]) -> Rect {
    Rect { x, y, width, height }
}

pub fn cut(picture: &RgbImage, part: Rect) -> RgbImage {
    let [across, down] = [picture.width(), picture.height()]
        .map(|side| move |share: f64| (share * f64::from(side)).round() as u32);
    imageops::crop_imm(picture, across(part.x), down(part.y), across(part.width), down(part.height))
        .to_image()
}

pub fn trimmed(picture: &RgbImage, share: f64) -> RgbImage {
    cut(picture, rect([share, share, 1.0 - 2.0 * share, 1.0 - 2.0 * share]))
}

pub fn recoloured(picture: &RgbImage, change: impl Fn([f32; 3]) -> [f32; 3]) -> RgbImage {
    RgbImage::from_fn(picture.width(), picture.height(), |x, y| {
        Rgb(change(picture[(x, y)].0.map(f32::from)).map(|value| value.round() as u8))
    })
}

/// Turned about its centre, with black corners.
pub fn tilted(picture: &RgbImage, degrees: f32) -> RgbImage {
    let (sin, cos) = degrees.to_radians().sin_cos();
    let (centre_x, centre_y) = ((picture.width() - 1) as f32 / 2.0, (picture.height() - 1) as f32 / 2.0);
    RgbImage::from_fn(picture.width(), picture.height(), |x, y| {
        let (x, y) = (x as f32 - centre_x, y as f32 - centre_y);
        imageops::interpolate_bilinear(picture, centre_x + cos * x - sin * y, centre_y + sin * x + cos * y)
            .unwrap_or(Rgb([0; 3]))
    })
}

pub fn transformed(picture: &RgbImage, transform: Transform) -> RgbImage {
    let position = Transform::ALL.iter().position(|&other| other == transform).unwrap();
    let start = if position >= 4 { imageops::flip_horizontal(picture) } else { picture.clone() };
    (0..position % 4).fold(start, |picture, _| imageops::rotate90(&picture))
}

/// Each kind of version that default settings must find.
pub fn edits(picture: &RgbImage) -> Vec<(&'static str, RgbImage)> {
    let mut marked = picture.clone();
    write(&mut marked, 5, (10, picture.height() - 25), (10, 2), [255; 3]);
    let (width, height) = picture.dimensions();
    let side = f64::from(height) / f64::from(width);
    vec![
        ("blurred", imageops::blur(picture, 1.2)),
        ("noisy", grainy(picture, 0, 30.0)),
        ("warmer", recoloured(picture, |[red, green, blue]| [1.06 * red, green, 0.94 * blue])),
        ("swapped", recoloured(picture, |[red, green, blue]| [blue, green, red])),
        ("mirrored", imageops::flip_horizontal(picture)),
        ("bordered", framed(picture, (width + 30, height + 30), [255; 3])),
        ("barred", framed(picture, (width, height * 4 / 3), [0; 3])),
        ("square", cut(picture, rect([(1.0 - side.min(0.8)) / 2.0, 0.0, side.min(0.8), 1.0]))),
        ("brighter", recoloured(picture, |rgb| rgb.map(|value| 1.25 * value))),
        ("flatter", recoloured(picture, |rgb| rgb.map(|value| 0.7 * value + 38.0))),
        ("grey", recoloured(picture, |[red, green, blue]| [0.299 * red + 0.587 * green + 0.114 * blue; 3])),
        ("watermarked", marked),
        ("trimmed-little", trimmed(picture, 0.025)),
        ("trimmed", trimmed(picture, 0.05)),
        ("tilted", tilted(picture, 3.0)),
    ]
}

/// The area that two rectangles share, over the area that they cover.
pub fn overlap(a: Rect, b: Rect) -> f64 {
    let width = ((a.x + a.width).min(b.x + b.width) - a.x.max(b.x)).max(0.0);
    let height = ((a.y + a.height).min(b.y + b.height) - a.y.max(b.y)).max(0.0);
    width * height / (a.width * a.height + b.width * b.height - width * height)
}
