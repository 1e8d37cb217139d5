//! Which files may be deleted, and which one stays for them.

use std::collections::BTreeSet;
use std::fs;

use image::{DynamicImage, ImageBuffer, Luma, RgbImage, imageops};
use quipdb::DuplicateOptions;
use quipdb::copies::{CleanOptions, CleanPlan, Sameness};

use crate::library::Library;
use crate::pictures::{
    decoded, edits, encoded, fill, framed, grainy, recoloured, scaled, scene, taken_at, trimmed, with_segment,
};

fn all() -> DuplicateOptions {
    DuplicateOptions::new()
}

fn exposure(seed: u64, grain: u64) -> RgbImage {
    grainy(&imageops::blur(&scene(seed, (400, 300)), 0.6), grain, 12.0)
}

/// A camera's file, and its picture.
fn original(seed: u64) -> (Vec<u8>, RgbImage) {
    let file = taken_at(&encoded(&exposure(seed, seed), 92), seed as u8);
    let picture = decoded(&file);
    (file, picture)
}

#[test]
fn cleaning_a_messy_library_loses_no_original_exposure_or_edit() {
    let library = Library::new();
    let (mut precious, mut spare) = (BTreeSet::new(), BTreeSet::new());
    for seed in 0..3 {
        let (file, picture) = original(seed);
        let mut png = std::io::Cursor::new(Vec::new());
        picture.write_to(&mut png, image::ImageFormat::Png).unwrap();
        // These are written first, so that the older file is the wrong one to keep.
        for (name, bytes) in [
            ("original (1).jpg", file.clone()),
            ("original - Copy.jpg", file.clone()),
            ("stripped.jpg", encoded(&exposure(seed, seed), 92)),
            ("resaved.png", png.into_inner()),
            ("recompressed.jpg", encoded(&picture, 60)),
            ("half.jpg", encoded(&scaled(&picture, 0.5), 85)),
            ("enlarged.jpg", encoded(&scaled(&picture, 1.3), 75)),
        ] {
            library.write(&format!("{seed}/{name}"), &bytes);
            spare.insert(format!("{seed}/{name}"));
        }
        let mut passer_by = exposure(seed, 70);
        fill(&mut passer_by, (200, 140), (10, 28), [40, 30, 30]);
        let darker = recoloured(&exposure(seed, 60), |rgb| rgb.map(|value| 0.8 * value));
        let shots = [
            ("original", file),
            ("burst", taken_at(&encoded(&exposure(seed, 50), 92), 59)),
            ("undated-burst", encoded(&exposure(seed, 51), 92)),
            ("bracket", encoded(&darker, 92)),
            ("passer-by", encoded(&passer_by, 92)),
        ];
        let versions = edits(&picture).into_iter().map(|(name, edited)| (name, encoded(&edited, 95)));
        for (name, bytes) in versions.chain(shots) {
            library.write(&format!("{seed}/{name}.jpg"), &bytes);
            precious.insert(format!("{seed}/{name}.jpg"));
        }
    }
    library.add();
    let spares = library.spares(all());
    assert_eq!(spares.keys().cloned().collect::<BTreeSet<_>>(), spare);
    assert!(
        spares.iter().all(|(spare, keeper)| *keeper == format!("{}/original.jpg", &spare[..1])),
        "{spares:?}"
    );

    let away = tempfile::tempdir().unwrap();
    let plan = CleanPlan::from_groups(&library.groups(all())).unwrap();
    library.db.clean(&plan, &CleanOptions::new().to(away.path())).unwrap();
    let left = walkdir::WalkDir::new(&library.root).min_depth(2).into_iter();
    let left: BTreeSet<_> = left.map(|file| library.name(&file.unwrap().path().into())).collect();
    assert_eq!(left, precious);
    library.assert_spares(all(), &[]);
}

#[test]
fn a_file_that_holds_more_than_its_source_stays() {
    let (file, picture) = original(1);
    let small = encoded(&scaled(&picture, 0.5), 85);
    let xmp = &[&b"http://ns.adobe.com/xap/1.0/\0"[..], br#"<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:Rating="5"/></rdf:RDF></x:xmpmeta>"#].concat();
    let video = [&b"\0\0\0\x18ftypmp42\0\0\0\0mp42isom"[..], &[7; 4000]].concat();
    for (what, bytes, is_spare) in [
        ("nothing", small.clone(), true),
        ("the same time", taken_at(&small, 1), true),
        ("another time", taken_at(&small, 2), false),
        ("a comment", with_segment(&small, 0xfe, b"Grandmother's garden"), false),
        ("a rating", with_segment(&small, 0xe1, xmp), false),
        ("a video", [small.clone(), video].concat(), false),
        ("a second picture", [small.clone(), encoded(&exposure(2, 2), 80)].concat(), false),
    ] {
        let library = Library::new();
        library.write("original.jpg", &file);
        library.write("small.jpg", &bytes);
        library.add();
        let [group] = &library.groups(all())[..] else { panic!("{what}") };
        assert_eq!(
            (group.copies.len(), group.versions.len()),
            (is_spare.into(), (!is_spare).into()),
            "{what}"
        );
        assert!(group.versions.iter().all(|version| version.why.is_some()) && !group.why.is_empty());
    }
}

#[test]
fn a_cameras_file_stays_beside_a_tagged_copy() {
    let (library, (file, _)) = (Library::new(), original(1));
    library.write("camera.jpg", &file);
    library.write("tagged.jpg", &with_segment(&file, 0xfe, b"Grandmother's garden"));
    library.write("stripped.jpg", &encoded(&exposure(1, 1), 92));
    library.add();
    assert_eq!(library.spares(all()).into_keys().collect::<Vec<_>>(), ["stripped.jpg"]);
}

#[test]
fn the_source_heads_its_versions_though_they_are_older_or_larger() {
    let picture = exposure(1, 1);
    let mut skyline = picture.clone();
    fill(&mut skyline, (0, 0), (400, 20), [90, 140, 220]);
    let mut cut_out = DynamicImage::from(picture.clone()).into_rgba8();
    cut_out
        .enumerate_pixels_mut()
        .filter(|(x, y, _)| x.abs_diff(200) + y.abs_diff(150) > 170)
        .for_each(|pixel| pixel.2[3] = 0);
    let on_white =
        RgbImage::from_fn(
            400,
            300,
            |x, y| if cut_out[(x, y)][3] == 0 { [255; 3].into() } else { picture[(x, y)] },
        );
    let brighter = |picture| recoloured(picture, |rgb| rgb.map(|value| 1.1 * value));
    for (what, source, version) in [
        ("smaller", picture.clone().into(), scaled(&brighter(&picture), 0.78)),
        ("enlarged", picture.clone().into(), scaled(&brighter(&picture), 2.0)),
        ("bordered", picture.clone().into(), framed(&picture, (460, 360), [255; 3])),
        ("trimmed", skyline.clone().into(), trimmed(&skyline, 0.07)),
        ("flattened", DynamicImage::from(cut_out.clone()), brighter(&on_white)),
    ] {
        let library = Library::new();
        library.save("a.jpg", &version);
        source.save(library.path("b.png")).unwrap();
        library.add();
        assert_eq!(library.grouped(all()), [["b.png", "a.jpg"]], "{what}");
    }
}

#[test]
fn a_live_photo_stays_with_its_video() {
    let (library, (file, _)) = (Library::new(), original(1));
    for (name, video) in
        [("a.jpg", "a.MOV"), ("b.jpg", "b_HEVC.MOV"), ("c.MP.jpg", "c.MP"), ("d.jpg", "d.mp4")]
    {
        library.write(name, &file);
        library.write(video, video.as_bytes());
    }
    library.add();
    library.assert_spares(all(), &[]);
}

#[test]
fn a_sidecar_picks_the_keeper_and_one_that_differs_keeps_its_file() {
    let (library, (file, _)) = (Library::new(), original(1));
    ["a.jpg", "b.jpg", "c.jpg", "d.jpg"].iter().for_each(|name| library.write(name, &file));
    [("b.xmp", "five stars"), ("c.xmp", "five stars"), ("d.jpg.xmp", "cropped")]
        .iter()
        .for_each(|(name, text)| library.write(name, text.as_bytes()));
    library.add();
    library.assert_spares(all(), &[("a.jpg", "b.jpg"), ("c.jpg", "b.jpg")]);
}

#[test]
fn preferring_a_worse_file_never_makes_the_better_one_spare() {
    let (library, (file, picture)) = (Library::new(), original(1));
    library.save("a/small.jpg", &scaled(&picture, 0.5));
    library.write("b/one.jpg", &file);
    library.write("c/one.jpg", &file);
    library.add();
    library.assert_spares(all(), &[("a/small.jpg", "b/one.jpg"), ("c/one.jpg", "b/one.jpg")]);
    let preferring = |name| all().prefer(library.under(name));
    library.assert_spares(preferring("c"), &[("a/small.jpg", "c/one.jpg"), ("b/one.jpg", "c/one.jpg")]);
    library.assert_spares(preferring("a"), &[("c/one.jpg", "b/one.jpg")]);
    assert_eq!(library.grouped(preferring("a"))[0], ["a/small.jpg", "b/one.jpg"]);
}

#[test]
fn nothing_is_spare_in_a_protected_folder_or_a_library_or_outside_what_was_asked_about() {
    let (library, (file, _)) = (Library::new(), original(1));
    for name in ["a/1.jpg", "b/1.jpg", "c/1.jpg", "My.photoslibrary/originals/1.jpg"] {
        library.write(name, &file);
    }
    library.add();
    library.assert_spares(all(), &[("b/1.jpg", "a/1.jpg"), ("c/1.jpg", "a/1.jpg")]);
    library.assert_spares(all().protect(library.under("b")), &[("c/1.jpg", "a/1.jpg")]);
    let asked = all().prefix(library.under("b")).prefix(library.under("c")).prefix(library.under("c/1.jpg"));
    library.assert_spares(asked, &[("c/1.jpg", "b/1.jpg")]);
    let protected = &library.groups(all().protect(library.under("b")))[0].versions;
    assert!(protected.iter().all(|version| version.sameness == Sameness::Identical) && protected.len() == 2);
}

#[test]
fn depth_and_transparency_are_not_lost() {
    let (library, picture) = (Library::new(), exposure(1, 1));
    let deep = |seed, scale: u16| {
        let (grey, mut random) = (imageops::grayscale(&exposure(seed, seed)), fastrand::Rng::with_seed(seed));
        ImageBuffer::from_fn(400, 300, |x, y| {
            Luma([u16::from(grey[(x, y)][0]) * scale + random.u16(..scale)])
        })
    };
    deep(2, 256).save(library.path("deep.png")).unwrap();
    DynamicImage::from(deep(2, 256)).into_luma8().save(library.path("narrowed.png")).unwrap();
    (3..6).for_each(|seed| deep(seed, 1).save(library.path(&format!("dim-{seed}.png"))).unwrap());
    picture.save(library.path("opaque.png")).unwrap();
    let mut cut_out = DynamicImage::from(picture).into_rgba8();
    cut_out.pixels_mut().take(4000).for_each(|pixel| pixel[3] = 0);
    cut_out.save(library.path("cut-out.png")).unwrap();
    library.add();
    let spares = library.spares(all());
    assert!(spares.keys().all(|name| name == "narrowed.png"), "{spares:?}");
    assert!(library.grouped(all()).concat().contains(&"deep.png".into()));
}

#[test]
fn a_pair_that_a_plan_marks_stays_apart_after_a_move() {
    let (library, (file, picture)) = (Library::new(), original(1));
    library.write("original.jpg", &file);
    library.save("small.jpg", &scaled(&picture, 0.5));
    library.add();
    let mut group = serde_json::to_value(&library.groups(all())[0]).unwrap();
    group["not_copies"] = group["copies"].take();
    library.db.clean(&CleanPlan::from_json(group.to_string()).unwrap(), &CleanOptions::new()).unwrap();
    fs::rename(library.path("small.jpg"), library.path("moved/elsewhere.jpg")).unwrap();
    library.add();
    assert_eq!(library.groups(all()), []);
}
