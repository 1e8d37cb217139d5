//! Files that are put together here byte by byte, and what each holds beyond another.

use std::io::{Cursor, Write};

use bstr::ByteSlice;
use image::codecs::gif::GifEncoder;
use image::{DynamicImage, Frame, ImageBuffer, ImageFormat, Luma, RgbImage, RgbaImage};
use itertools::Itertools;
use moxcms::ColorProfile;

use super::{Coding, Contents, Inventory, read};
use crate::Picture;
use crate::describe::format::Format;

const NOTES: Option<&str> = Some("keywords, ratings or comments");
const CAPTURE: Option<&str> = Some("capture data");
const PICTURES: Option<&str> = Some("further pictures or pages");
const UNREADABLE: Option<&str> = Some("metadata that could not be read");
const GAMUT: Option<&str> = Some("a wider range of colours");

fn contents(file: &[u8]) -> Contents {
    Picture::from_bytes(file).contents()
}

fn beyond(file: &[u8], keeper: &[u8]) -> Option<&'static str> {
    contents(file).beyond(&contents(keeper))
}

/// `file` holds all that `keeper` does, and `what` besides.
#[track_caller]
fn assert_more(file: &[u8], keeper: &[u8], what: Option<&str>) {
    assert_eq!((beyond(file, keeper), beyond(keeper, file)), (what, None));
    assert_eq!(contents(file).facts() > contents(keeper).facts(), what.is_some());
}

fn saved(image: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    image.into().write_to(&mut file, format).unwrap();
    file.into_inner()
}

fn ramp() -> RgbImage {
    RgbImage::from_fn(16, 16, |x, y| [16 * x as u8, 16 * y as u8, 99].into())
}

fn plain(format: ImageFormat) -> Vec<u8> {
    saved(ramp(), format)
}

fn jpeg(segments: &[(u8, &[u8])]) -> Vec<u8> {
    let mut file = plain(ImageFormat::Jpeg);
    for (marker, body) in segments.iter().rev() {
        file.splice(2..2, [&[0xff, *marker][..], &(body.len() as u16 + 2).to_be_bytes(), body].concat());
    }
    file
}

fn png(chunks: &[(&[u8; 4], &[u8])]) -> Vec<u8> {
    let mut file = plain(ImageFormat::Png);
    for (kind, data) in chunks {
        let (end, typed) = (file.len() - 12, [&kind[..], data].concat());
        let [length, sum] = [data.len() as u32, crc32fast::hash(&typed)].map(u32::to_be_bytes);
        file.splice(end..end, [&length[..], &typed, &sum].concat());
    }
    file
}

fn webp(kind: &[u8; 4], data: &[u8]) -> Vec<u8> {
    let padding = vec![0; data.len() % 2];
    let body =
        [&plain(ImageFormat::WebP)[8..], kind, &(data.len() as u32).to_le_bytes(), data, &padding].concat();
    [&b"RIFF"[..], &(body.len() as u32).to_le_bytes(), &body].concat()
}

fn gif(extension: &[u8]) -> Vec<u8> {
    [plain(ImageFormat::Gif).strip_suffix(b";").unwrap(), extension, b";"].concat()
}

fn zlib(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[derive(Clone)]
enum Value {
    Text(&'static str),
    Bytes(Vec<u8>),
    Short(u16),
    Long(u32),
    Fractions(&'static [u32]),
    Directory(Vec<(u16, Value)>),
}
use Value::{Bytes, Directory, Fractions, Long, Short, Text};

fn exif_in(little_endian: bool, fields: &[(u16, Value)]) -> Vec<u8> {
    fn append(
        block: &mut Vec<u8>,
        fields: &[(u16, Value)],
        number: &dyn Fn(usize, usize) -> Vec<u8>,
    ) -> usize {
        let start = block.len();
        block.extend(number(fields.len(), 2));
        block.resize(start + 6 + 12 * fields.len(), 0);
        for (index, (tag, value)) in fields.iter().enumerate() {
            let (kind, count, mut data) = match value {
                Text(text) => (2, text.len() + 1, [text.as_bytes(), &[0]].concat()),
                Bytes(bytes) => (7, bytes.len(), bytes.clone()),
                Short(short) => (3, 1, number((*short).into(), 2)),
                Long(long) => (4, 1, number(*long as usize, 4)),
                Fractions(parts) => {
                    (5, parts.len() / 2, parts.iter().flat_map(|&part| number(part as usize, 4)).collect())
                }
                Directory(inner) => (4, 1, number(append(block, inner, number), 4)),
            };
            if data.len() > 4 {
                let offset = number(block.len(), 4);
                block.extend(std::mem::replace(&mut data, offset));
            }
            let entry = [number((*tag).into(), 2), number(kind, 2), number(count, 4), data].concat();
            block[start + 2 + 12 * index..][..entry.len()].copy_from_slice(&entry);
        }
        start
    }
    let number = |value: usize, bytes: usize| {
        let lowest_first = (value as u32).to_le_bytes().into_iter().take(bytes);
        if little_endian { lowest_first.collect() } else { lowest_first.rev().collect() }
    };
    let mut block = if little_endian { b"II*\0\x08\0\0\0" } else { b"MM\0*\0\0\0\x08" }.to_vec();
    append(&mut block, fields, &number);
    block
}

fn with_exif(fields: &[(u16, Value)]) -> Vec<u8> {
    jpeg(&[(0xe1, &[&b"Exif\0\0"[..], &exif_in(false, fields)].concat())])
}

fn shot(fields: &[(u16, Value)]) -> Vec<u8> {
    with_exif(&[(0x8769, Directory(fields.to_vec()))])
}

fn camera() -> Vec<(u16, Value)> {
    let settings = vec![
        (0x829a, Fractions(&[1, 250])),
        (0x8827, Short(200)),
        (0x9003, Text("2024:05:01 10:00:00")),
        (0x927c, Bytes(b"a maker's own".to_vec())),
    ];
    let place = vec![(1, Text("N")), (2, Fractions(&[51, 1, 30, 1, 36, 1]))];
    vec![(271, Text("Maker")), (0x8769, Directory(settings)), (0x8825, Directory(place))]
}

fn packet(attributes: &str, elements: &str) -> String {
    format!(
        r#"<x:xmpmeta xmlns:x="adobe:ns:meta/"><r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
        <r:Description r:about="" xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmlns:dc="http://purl.org/dc/elements/1.1/"
        xmlns:mm="http://ns.adobe.com/xap/1.0/mm/" xmlns:exif="http://ns.adobe.com/exif/1.0/" xmlns:my="urn:mine"
        {attributes}>{elements}</r:Description></r:RDF></x:xmpmeta>"#
    )
}

fn with_xmp(attributes: &str, elements: &str) -> Vec<u8> {
    jpeg(&[(0xe1, format!("http://ns.adobe.com/xap/1.0/\0{}", packet(attributes, elements)).as_bytes())])
}

fn list(property: &str, kind: &str, items: &[&str]) -> String {
    let items = items.iter().map(|item| format!("<r:li>{item}</r:li>")).join("");
    format!("<{property}><r:{kind}>{items}</r:{kind}></{property}>")
}

fn resource(id: u16, data: &[u8]) -> Vec<u8> {
    let length = (data.len() as u32).to_be_bytes();
    jpeg(&[(0xed, &[&b"Photoshop 3.0\08BIM"[..], &id.to_be_bytes(), &[0, 0], &length, data].concat())])
}

/// A JPEG whose Multi-Picture index lists `second`, which follows it.
fn multi_picture(second: &[u8]) -> Vec<u8> {
    let first = |offset: usize| {
        let entries = [0x30000, 0, 0, 0, 0, second.len(), offset, 0].map(|word| (word as u32).to_be_bytes());
        jpeg(&[(0xe2, &[&b"MPF\0"[..], &exif_in(false, &[(0xb002, Bytes(entries.concat()))])].concat())])
    };
    [&first(first(0).len() - 10), second].concat()
}

fn pages(count: usize) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    let mut encoder = tiff::encoder::TiffEncoder::new(&mut file).unwrap();
    for _ in 0..count {
        encoder.write_image::<tiff::encoder::colortype::RGB8>(16, 16, &ramp()).unwrap();
    }
    file.into_inner()
}

#[cfg(feature = "heic")]
fn heic(bit_depth: u8, exif: Option<Vec<u8>>) -> Vec<u8> {
    let image = heifer::Image { width: 16, height: 16, bit_depth, has_alpha: false, data: vec![99; 1024] };
    let metadata = heifer::Metadata { exif, ..Default::default() };
    heifer::encode_with_metadata(&image, &metadata, &heifer::EncodeOptions::default()).unwrap()
}

/// One black pixel, coded losslessly.
#[cfg(feature = "jxl")]
const JXL: &[u8] = b"\xff\x0a\x00\x10\x10\x14\x17\x02\x08\x02\x01\x00\x18\x00\x4b\x18\x8b\x15\x82\x01";

fn boxed(kind: &[u8; 4], content: &[u8]) -> Vec<u8> {
    [&(content.len() as u32 + 8).to_be_bytes()[..], kind, content].concat()
}

fn bare_files() -> Vec<Vec<u8>> {
    use ImageFormat::{Bmp, Gif, Jpeg, Png, Tiff, WebP};
    let others = [
        #[cfg(feature = "heic")]
        heic(8, None),
        #[cfg(feature = "jxl")]
        JXL.to_vec(),
    ];
    [Jpeg, Png, WebP, Gif, Bmp, Tiff].map(plain).into_iter().chain(others).collect()
}

/// The same EXIF in every container that takes it, in both byte orders.
fn camera_files() -> Vec<Vec<u8>> {
    let (little, big) = (exif_in(true, &camera()), exif_in(false, &camera()));
    let raw_profile =
        format!("\nexif\n{:8}\n{}\n", big.len() + 6, hex::encode([&b"Exif\0\0"[..], &big].concat()));
    vec![
        with_exif(&camera()),
        png(&[(b"eXIf", &little), (b"tEXt", b"exif:Make\0Maker")]),
        png(&[(b"zTXt", &[&b"Raw profile type exif\0\0"[..], &zlib(raw_profile.as_bytes())].concat())]),
        webp(b"EXIF", &little),
        little.clone(),
        #[cfg(feature = "heic")]
        heic(8, Some(big)),
        #[cfg(feature = "jxl")]
        [
            boxed(b"JXL ", b"\r\n\x87\n"),
            boxed(b"ftyp", b"jxl \0\0\0\0jxl "),
            boxed(b"Exif", &[&[0; 4], &little[..]].concat()),
            boxed(b"jxlc", JXL),
        ]
        .concat(),
    ]
}

#[test]
fn a_bare_file_holds_nothing_until_something_is_appended() {
    let video = [boxed(b"ftyp", b"mp42"), boxed(b"moov", b"frames")].concat();
    for (index, file) in bare_files().into_iter().enumerate() {
        assert_eq!(contents(&file).facts(), 0, "file {index}");
        let with = |trailer: &[u8]| [&file, trailer].concat();
        assert_more(&with(&[0; 99]), &file, None);
        assert_more(&with(b"\0\0\x01\nSEFH and so on"), &file, Some("data after the picture"));
        assert!(beyond(&with(b"one trailer"), &with(b"another one")).is_some(), "file {index}");
        assert!(beyond(&with(&video), &file).is_some(), "file {index}");
    }
    assert_more(&[jpeg(&[]), video].concat(), &jpeg(&[]), Some("a video"));
}

#[test]
fn the_same_exif_is_equal_in_every_container() {
    for file in camera_files() {
        assert_more(&file, &with_exif(&camera()), None);
        assert_more(&file, &with_exif(&camera()[..2]), Some("a location"));
        assert!(contents(&file).has_capture_data());
    }
    assert_more(&with_exif(&camera()[..2]), &with_exif(&camera()[..1]), CAPTURE);
    assert!(!contents(&with_exif(&camera()[2..])).has_capture_data());
}

#[test]
fn values_are_compared_by_meaning() {
    let place = |parts| with_exif(&[(0x8825, Directory(vec![(2, Fractions(parts))]))]);
    assert_more(&place(&[51, 1, 30, 1, 36, 1]), &place(&[51, 1, 306, 10, 0, 1]), None);
    assert_eq!(beyond(&place(&[51, 1, 30, 1, 36, 1]), &place(&[51, 1, 30, 1, 361, 10])), Some("a location"));
    let rounded = [(0x829a, Fractions(&[1, 1848])), (0x8827, Long(200)), (0x920a, Fractions(&[68, 10]))];
    let exact =
        [(0x829a, Fractions(&[541, 1_000_000])), (0x8827, Short(200)), (0x920a, Fractions(&[681, 100]))];
    assert_more(&shot(&rounded), &shot(&exact), None);
    let taken =
        shot(&[(0x9003, Text("2024:05:01 10:00:00")), (0x9011, Text("+02:00")), (0x9291, Text("50"))]);
    assert_more(&with_xmp(r#"exif:DateTimeOriginal="2024-05-01T10:00:00.5+02:00""#, ""), &taken, None);

    let comment = jpeg(&[(0xfe, "café".as_bytes())]);
    let same = [
        png(&[(b"tEXt", b"Comment\0caf\xe9")]),
        png(&[(b"iTXt", &[&b"comment\0\x01\0\0\0"[..], &zlib("café".as_bytes())].concat())]),
        gif(b"!\xfe\x02ca\x02f\xe9\0"),
        shot(&[(0x9286, Bytes(b"UNICODE\0c\0a\0f\0\xe9\0".to_vec()))]),
    ];
    for file in same {
        assert_more(&file, &comment, None);
        assert_more(&file, &jpeg(&[]), NOTES);
    }
}

#[test]
fn a_maker_note_may_move_but_not_change() {
    let note = |base: u8, padding: u8, last: u8| {
        let entry = |tag: u8, offset: u8| [0, tag, 0, 7, 0, 0, 0, 5, 0, 0, 0, offset];
        let bytes = [
            &[0, 2][..],
            &entry(1, base),
            &entry(2, base + 6),
            &[0; 4],
            b"first",
            &[padding],
            b"last",
            &[last],
            b"MM\0*\0\0\0",
            &[base],
        ];
        shot(&[(0x927c, Bytes(bytes.concat()))])
    };
    assert_more(&note(40, 0, 1), &note(90, 7, 1), None);
    assert_eq!(beyond(&note(40, 0, 1), &note(40, 0, 2)), CAPTURE);
}

#[test]
fn what_describes_the_encoding_is_nothing() {
    let inner = vec![
        (0x9000, Bytes(b"0232".to_vec())),
        (0x9286, Bytes(b"ASCII\0\0\0    ".to_vec())),
        (0xa002, Long(16)),
    ];
    let history = list("mm:History", "Seq", &["<my:action>saved</my:action>"]);
    let files = [
        with_exif(&[
            (274, Short(6)),
            (305, Text("Editor 2")),
            (306, Text("2024:05:01 10:00:00")),
            (0x8769, Directory(inner)),
        ]),
        with_xmp(r#"xmp:CreatorTool="Editor 2" mm:InstanceID="7" xmp:Rating="0""#, &history),
        jpeg(&[
            (0xfe, b"CREATOR: gd-jpeg v1.0 (using IJG JPEG v62), quality = 75\n"),
            (0xfe, b"Lavc58.54.100\0"),
        ]),
        jpeg(&[(0xfe, b"Created with GIMP"), (0xfe, b"Optimized by JPEGmini 3.14.2.84235 0x8d3a1b2c")]),
        jpeg(&[(0xee, b"Adobe\0\x64\0\0\0\0\x01")]),
        resource(0x040c, b"a thumbnail"),
        png(&[(b"tEXt", b"date:create\x002024-05-01"), (b"tEXt", b"Software\0Editor 2"), (b"pHYs", &[1; 9])]),
        webp(b"ICCP", &ColorProfile::new_srgb().encode().unwrap()),
    ];
    for (index, file) in files.iter().enumerate() {
        assert_eq!(contents(file).facts(), 0, "file {index}");
    }
    assert_more(&jpeg(&[(0xfe, b"Created with GIMP for the wedding")]), &jpeg(&[]), NOTES);
    assert_more(&jpeg(&[(0xfe, b"Lavc58 and then retouched")]), &jpeg(&[]), NOTES);
}

#[test]
fn keywords_add_up_whichever_way_they_are_written() {
    let keywords = |items: &[&str]| with_xmp("", &list("dc:subject", "Bag", items));
    assert_more(&keywords(&["sea", "gull"]), &keywords(&["gull", "sea"]), None);
    assert_more(&keywords(&["sea", "gull"]), &keywords(&["gull"]), NOTES);
    assert_more(
        &resource(0x0404, b"\x1c\x02\0\0\x02\0\x04\x1c\x02\x19\0\x04gull"),
        &keywords(&["gull"]),
        None,
    );
    let rated = with_xmp(r#"xmp:Rating="4""#, "");
    assert_more(&with_xmp("", "<xmp:Rating>4</xmp:Rating>"), &rated, None);
    assert_more(&with_exif(&[(0x4746, Short(4))]), &rated, None);
    assert_eq!(beyond(&with_xmp(r#"xmp:Rating="5""#, ""), &rated), NOTES);

    let nested = with_xmp("", r#"<my:face r:parseType="Resource"><my:y>2</my:y><my:x>1</my:x></my:face>"#);
    assert_more(&with_xmp("", r#"<my:face><r:Description my:x="1" my:y="2"/></my:face>"#), &nested, None);
    assert!(beyond(&with_xmp("", r#"<my:face my:x="2" my:y="1"/>"#), &nested).is_some());
    let curve = |points: &[&str]| with_xmp("", &list("my:curve", "Seq", points));
    assert!(beyond(&curve(&["1", "2"]), &curve(&["2", "1"])).is_some());
}

#[test]
fn xmp_is_found_in_every_container() {
    let text = packet(r#"xmp:Rating="4""#, "");
    let part = |range: std::ops::Range<usize>| {
        let place = [text.len(), range.start].map(|number| (number as u32).to_be_bytes()).concat();
        [&b"http://ns.adobe.com/xmp/extension/\0"[..], &[b'7'; 32], &place, &text.as_bytes()[range]].concat()
    };
    let ramp = (0..=255).rev().collect_vec();
    let files = [
        jpeg(&[(0xe1, &part(90..text.len())), (0xe1, &part(0..90))]),
        png(&[(b"iTXt", format!("XML:com.adobe.xmp\0\0\0\0\0{text}").as_bytes())]),
        webp(b"XMP ", text.as_bytes()),
        gif(&[&b"!\xff\x0bXMP DataXMP"[..], text.as_bytes(), &[1], &ramp, &[0]].concat()),
        exif_in(true, &[(700, Bytes(text.clone().into()))]),
    ];
    for file in files {
        assert_more(&file, &with_xmp(r#"xmp:Rating="4""#, ""), None);
        assert_eq!(contents(&file).facts(), 1);
    }
}

#[test]
fn what_is_unknown_or_unreadable_counts() {
    let mut cut = exif_in(true, &camera());
    cut.truncate(cut.len() - 9);
    let deep = format!("{}1{}", "<my:a>".repeat(999), "</my:a>".repeat(999));
    let bomb = [&b"Comment\0\0"[..], &zlib(&vec![b' '; 20 << 20])].concat();
    let cases = [
        (jpeg(&[(0xeb, b"JP\0\x01 a manifest")]), Some("content credentials")),
        (jpeg(&[(0xe5, b"a maker's own")]), Some("other metadata")),
        (png(&[(b"mkBT", b"an editor's own")]), Some("other metadata")),
        (webp(b"PSAI", b"an editor's own"), Some("other metadata")),
        (resource(0x07d0, b"a clipping path"), Some("an editor's settings")),
        (exif_in(true, &[(0x935c, Bytes(b"layers".to_vec()))]), Some("layers or further channels")),
        (webp(b"XMP ", b"<unclosed>"), UNREADABLE),
        (webp(b"EXIF", b"not TIFF"), UNREADABLE),
        (with_xmp("", &deep), UNREADABLE),
        (with_xmp(&(0..3000).map(|index| format!("my:a{index}='1'")).join(" "), ""), UNREADABLE),
        (png(&[(b"zTXt", &bomb)]), UNREADABLE),
        (b"no picture".to_vec(), UNREADABLE),
    ];
    for (file, what) in cases {
        assert_more(&file, &jpeg(&[]), what);
        assert_eq!(beyond(&file, &file), None);
    }
    assert_eq!(beyond(&webp(b"EXIF", &cut), &with_exif(&camera())), UNREADABLE);
}

#[test]
fn further_pictures_are_told_from_gain_maps() {
    let mut animation = Vec::new();
    GifEncoder::new(&mut animation).encode_frames([0, 1].map(|_| Frame::new(RgbaImage::new(4, 4)))).unwrap();
    let frame = [&[0; 16][..], b"VP8L"].concat();
    let two_frames = [&frame[..], b"ANMF\x14\0\0\0", &frame].concat();
    let mut animated_webp = webp(b"ANMF", &two_frames);
    let length = animated_webp.find(b"ANMF").unwrap() + 4;
    animated_webp[length] = 20;
    let files =
        [animation, animated_webp, png(&[(b"fdAT", b"\0\0\0\x01...")]), pages(2), multi_picture(&jpeg(&[]))];
    for file in files {
        assert_more(&file, &pages(1), PICTURES);
        assert!(contents(&file).has_more_pictures());
    }
    let gain_map = multi_picture(&jpeg(&[(0xe2, b"urn:iso:std:iso:ts:21496:-1\0")]));
    assert_more(&gain_map, &jpeg(&[]), Some("a gain map"));
    assert!(!contents(&gain_map).has_more_pictures());
    // An index whose picture was stripped.
    assert_more(&gain_map[..gain_map.rfind(b"\xff\xd8").unwrap()], &jpeg(&[]), None);
}

#[cfg(feature = "heic")]
#[test]
fn a_heif_holds_every_item_and_byte_that_is_not_its_picture() {
    let (bare, tagged) = (heic(8, None), heic(8, Some(exif_in(true, &camera()))));
    assert_more(&[&bare[..], &boxed(b"mpvd", b"a film")].concat(), &bare, Some("a video"));
    assert_more(&[&bare[..], &boxed(b"mdat", b"no item's")].concat(), &bare, Some("data after the picture"));
    for (kind, what) in
        [(b"hvc1", PICTURES), (b"tmap", Some("a gain map")), (b"uri ", Some("other metadata"))]
    {
        assert_more(&tagged.replacen(b"Exif", kind, 1), &bare, what);
    }
}

#[test]
fn a_gamut_counts_unless_the_keepers_is_as_wide() {
    let with = |profile: ColorProfile| {
        jpeg(&[(0xe2, &[&b"ICC_PROFILE\0\x01\x01"[..], &profile.encode().unwrap()].concat())])
    };
    let (p3, adobe) = (with(ColorProfile::new_display_p3()), with(ColorProfile::new_adobe_rgb()));
    assert_more(&p3, &with(ColorProfile::new_srgb()), GAMUT);
    assert_eq!((beyond(&p3, &adobe), beyond(&adobe, &p3)), (GAMUT, GAMUT));
    for narrower in [&p3, &adobe] {
        assert_more(&with(ColorProfile::new_pro_photo_rgb()), narrower, GAMUT);
    }
    assert_more(&png(&[(b"cICP", &[12, 13, 0, 1])]), &p3, None);
    assert_more(&shot(&[(0xa005, Directory(vec![(1, Text("R03"))]))]), &adobe, None);
    let mut cmyk = Vec::new();
    jpeg_encoder::Encoder::new(&mut cmyk, 90).encode(&[9; 4], 1, 1, jpeg_encoder::ColorType::Cmyk).unwrap();
    assert_eq!(beyond(&cmyk, &adobe), GAMUT);
}

#[test]
fn another_shot_needs_both_to_state_the_difference() {
    let differs = |a: &[(u16, Value)], b: &[(u16, Value)]| contents(&shot(a)).other_shot(&contents(&shot(b)));
    let cases = [
        (0x9003, Text("2024:05:01 10:00:00"), Text("2024:05:01 10:00:01"), "another capture time"),
        (0x9291, Text("10"), Text("01"), "another capture time"),
        (272, Text("One"), Text("Two"), "another camera"),
        (0xa431, Text("1"), Text("2"), "another camera"),
        (0x829a, Fractions(&[1, 100]), Fractions(&[1, 125]), "another exposure"),
        (0x829d, Fractions(&[18, 10]), Fractions(&[2, 1]), "another exposure"),
        (0x8827, Short(100), Short(125), "another exposure"),
        (0x9204, Fractions(&[0, 1]), Fractions(&[1, 3]), "another exposure"),
    ];
    for (tag, one, other, what) in cases {
        let (one, other) = ([(tag, one)], [(tag, other)]);
        assert_eq!(
            [differs(&one, &other), differs(&one, &one), differs(&one, &[])],
            [Some(what), None, None]
        );
    }
    assert_eq!(differs(&[(0x829d, Fractions(&[185, 100]))], &[(0x829d, Fractions(&[19, 10]))]), None);
    assert_eq!(
        differs(&[(0x9003, Text("0000:00:00 00:00:00"))], &[(0x9003, Text("2024:05:01 10:00:00"))]),
        None
    );
}

#[test]
fn the_coding_is_named() {
    use jpeg_encoder::{ColorType, Encoder, QuantizationTableType, SamplingFactor};
    let luma_steps = std::array::from_fn(|index| index as u16 + 1);
    for (sampling, chroma_subsampled) in [(SamplingFactor::F_1_1, false), (SamplingFactor::F_2_1, true)] {
        let mut file = Vec::new();
        let mut encoder = Encoder::new(&mut file, 90);
        encoder.set_sampling_factor(sampling);
        encoder.set_quantization_tables(
            QuantizationTableType::Custom(Box::new(luma_steps)),
            QuantizationTableType::Flat,
        );
        encoder.encode(&ramp(), 16, 16, ColorType::Rgb).unwrap();
        assert_eq!(contents(&file).coding, Coding::Jpeg { luma_steps, chroma_subsampled });
    }
    assert_eq!(contents(&plain(ImageFormat::Gif)).coding, Coding::Palette);
    assert_eq!(contents(&plain(ImageFormat::WebP)).coding, Coding::Lossless);
    assert_eq!(contents(&exif_in(true, &[(259, Short(7))])).coding, Coding::Lossy);
    let pixels = Picture::from_pixels(1, 1, vec![7]).unwrap().contents();
    assert_eq!((pixels.coding, pixels.facts()), (Coding::Lossless, 0));
}

#[test]
fn raw_data_is_held_by_no_other_file() {
    let dng = |width: u32| exif_in(true, &[vec![(256, Long(width)), (262, Short(32803))], camera()].concat());
    let preview = with_exif(&camera());
    let pointer = [92, preview.len() as u32].map(u32::to_be_bytes).concat();
    let raf = [&b"FUJIFILMCCD-RAW "[..], &[0; 68], &pointer, &preview].concat();
    for file in [dng(1), raf] {
        assert_eq!(contents(&file).coding, Coding::Raw);
        assert_more(&file, &preview, Some("raw data"));
        assert_eq!((beyond(&file, &dng(2)), beyond(&file, &file)), (Some("raw data"), None));
    }
}

#[test]
fn depth_counts_only_if_it_is_used() {
    let deep = |sample: fn(u16) -> u16, format: ImageFormat| {
        let image = ImageBuffer::from_fn(16, 16, |x, y| Luma([sample((16 * y + x) as u16)]));
        Picture::from_bytes(saved(image, format)).precision().unwrap().deep
    };
    assert_eq!(
        [deep(|byte| byte * 257, ImageFormat::Png), deep(|byte| byte << 8, ImageFormat::Tiff)],
        [None; 2]
    );
    let fine = deep(|byte| byte * 250, ImageFormat::Png);
    assert!(fine.is_some());
    assert_eq!(fine, deep(|byte| byte * 250, ImageFormat::Tiff));
    assert_ne!(fine, deep(|byte| byte * 250 + 1, ImageFormat::Png));
    let floats = saved(DynamicImage::from(ramp()).into_rgb32f(), ImageFormat::Tiff);
    assert!(Picture::from_bytes(floats).precision().unwrap().deep.is_some());
    #[cfg(feature = "heic")]
    {
        let mut file = heic(8, None);
        // The luma's depth, less 8, in the decoder's configuration.
        let depth = file.find(b"hvcC").unwrap() + 4 + 17;
        file[depth] |= 2;
        assert!(Picture::from_bytes(file).precision().unwrap().deep.is_some());
    }
    for file in bare_files() {
        assert_eq!(Picture::from_bytes(file).precision().unwrap(), Default::default());
    }
}

#[test]
fn opacity_is_upright_and_absent_from_an_opaque_picture() {
    let opacity = |file: Vec<u8>| Picture::from_bytes(file).precision().unwrap().opacity;
    let clear_left = RgbaImage::from_fn(8, 4, |x, _| [9, 9, 9, if x < 4 { 0 } else { 255 }].into());
    let left = [[0; 128], [255; 128]].concat().repeat(256);
    for format in [ImageFormat::Png, ImageFormat::WebP, ImageFormat::Gif, ImageFormat::Bmp, ImageFormat::Tiff]
    {
        assert_eq!(opacity(saved(clear_left.clone(), format)).as_ref(), Some(&left), "{format:?}");
        assert_eq!(opacity(saved(DynamicImage::from(ramp()).into_rgba8(), format)), None, "{format:?}");
    }
    let turned = png(&[(b"eXIf", &exif_in(true, &[(274, Short(6))]))]);
    let mut file = saved(clear_left.clone(), ImageFormat::Png);
    file.splice(file.len() - 12.., turned[turned.find(b"eXIf").unwrap() - 4..].to_vec());
    assert_eq!(opacity(file), Some([[0; 128 * 256], [255; 128 * 256]].concat()));
    assert_eq!(
        Picture::from_pixels(8, 4, clear_left.into_raw()).unwrap().precision().unwrap().opacity,
        Some(left)
    );
    // A header that allows neither is not followed.
    let mut damaged = plain(ImageFormat::Png);
    damaged[45..60].fill(0);
    assert_eq!(opacity(damaged), None);
}

/// The readers are called without the guard, so that a panic shows. `jxl-oxide` has some of its own.
#[test]
fn no_cut_or_changed_file_makes_a_reader_panic() {
    let mut rng = fastrand::Rng::with_seed(12);
    let further = [
        pages(2),
        multi_picture(&jpeg(&[])),
        with_xmp("", &list("dc:subject", "Bag", &["sea"])),
        gif(b"!\xfe\x02ca\0"),
    ];
    for file in bare_files().into_iter().chain(camera_files()).chain(further) {
        let cuts = (0..file.len()).map(|length| file[..length].to_vec());
        let changes = (0..2000).map(|_| {
            let mut bytes = file.clone();
            for _ in 0..rng.usize(1..4) {
                bytes[rng.usize(..file.len())] = [0, 0xff, rng.u8(..)][rng.usize(..3)];
            }
            bytes
        });
        for bytes in cuts.chain(changes) {
            match Format::of(&bytes) {
                #[cfg(feature = "jxl")]
                Format::Jxl => drop(contents(&bytes)),
                format => _ = read(&mut Inventory::new(&bytes), format),
            }
        }
    }
}
