//! Pictures whose descriptors are nearly equal, and of which none may stand for another.

use image::{Rgb, RgbImage, imageops};
use quipdb::copies::Sameness;
use quipdb::{DuplicateOptions, Query};

use crate::library::Library;
use crate::pictures::{cut, fill, jpeg, page, photo, rect, scaled, write};

/// None is spare or is refused as an upload, but a reduced copy of the first is related to that.
#[track_caller]
fn assert_distinct(pictures: &[RgbImage]) {
    let library = saved(pictures);
    library.save("reduced.jpg", &scaled(&pictures[0], 0.75));
    library.add();
    let spares = library.spares(DuplicateOptions::new());
    assert!(spares.iter().all(|(spare, keeper)| spare == "reduced.jpg" && keeper == "0.png"), "{spares:?}");
    assert!(library.found(Query::key(library.path("0.png")).copies()).contains(&"reduced.jpg".into()));
    let (without_files, with_files) = (Library::new(), saved(&pictures[..1]));
    for (name, picture) in pictures.iter().enumerate() {
        assert_eq!(
            without_files.db.insert_unless_copy(name.to_string(), &jpeg(picture), None).unwrap(),
            None
        );
        if name > 0 {
            assert_eq!(
                with_files.db.insert_unless_copy(name.to_string(), &jpeg(picture), None).unwrap(),
                None
            );
            let found = library.search(Query::key(library.path(&format!("{name}.png"))).copies());
            assert!(found[1..].iter().all(|found| found.sameness != Some(Sameness::Similar)), "{found:?}");
        }
    }
}

/// Files that are saved as they are.
fn saved(pictures: &[RgbImage]) -> Library {
    let library = Library::new();
    for (name, picture) in pictures.iter().enumerate() {
        picture.save(library.path(&format!("{name}.png"))).unwrap();
    }
    library.add();
    library
}

#[test]
fn pages_of_different_text_in_one_layout() {
    assert_distinct(&[0, 100, 200, 300].map(|first| page(|line| first + u64::from(line))));
}

#[test]
fn forms_that_differ_in_one_number() {
    assert_distinct(&[1, 2, 3].map(|number| {
        let mut form = page(u64::from);
        write(&mut form, number, (400, 740), (6, 2), [0; 3]);
        form
    }));
}

#[test]
fn small_icons_on_one_plain_ground() {
    let icon = |seed, ink| {
        let mut icon = RgbImage::from_pixel(256, 256, Rgb([240, 240, 250]));
        write(&mut icon, seed, (116, 120), (2, 3), ink);
        icon
    };
    assert_distinct(&[
        icon(1, [0; 3]),
        icon(2, [0; 3]),
        icon(3, [0; 3]),
        icon(3, [200, 0, 0]),
        icon(3, [0, 110, 0]),
    ]);
}

#[test]
fn plain_colours() {
    let colours = [[200, 30, 30], [200, 36, 30], [30, 30, 200], [0; 3], [255; 3], [250; 3], [128; 3]];
    assert_distinct(&colours.map(|colour| RgbImage::from_pixel(64, 48, Rgb(colour))));
}

#[test]
fn screens_with_other_text_over_one_wallpaper() {
    assert_distinct(&[0, 50].map(|first| {
        let mut screen = scaled(&photo(7), 3.0);
        fill(&mut screen, (110, 70), (380, 310), [250; 3]);
        (0..18).for_each(|line| {
            write(&mut screen, first + u64::from(line), (120, 80 + 16 * line), (44, 2), [0; 3])
        });
        screen
    }));
}

#[test]
fn one_scene_with_another_subject() {
    let mut other_subject = photo(1);
    imageops::replace(&mut other_subject, &cut(&photo(2), rect([0.0, 0.0, 0.25, 0.3])), 80, 50);
    assert_distinct(&[photo(1), other_subject]);
}

#[test]
fn two_views_that_each_show_something_new() {
    assert_distinct(&[0.0, 0.08].map(|left| cut(&photo(4), rect([left, 0.0, 0.92, 1.0]))));
}

#[test]
fn cards_with_other_names_on_one_photo() {
    let card = |name| {
        let mut card = scaled(&photo(3), 5.0);
        write(&mut card, name, (300, 400), (10, 2), [255; 3]);
        card
    };
    saved(&[1, 2, 3].map(card)).assert_spares(DuplicateOptions::new(), &[]);
}

#[test]
fn masks_turned_icons_and_blanks_of_other_shapes() {
    let mask = |left| {
        let mut mask = RgbImage::new(512, 512);
        fill(&mut mask, (left, 60), (100, 150), [1; 3]);
        mask
    };
    let mut icon = RgbImage::from_pixel(128, 128, Rgb([255; 3]));
    write(&mut icon, 5, (30, 40), (2, 5), [0; 3]);
    let blank = |width, height| RgbImage::from_pixel(width, height, Rgb([90; 3]));
    let pictures =
        [mask(50), mask(300), imageops::flip_horizontal(&icon), icon, blank(1000, 10), blank(500, 500)];
    saved(&pictures).assert_spares(DuplicateOptions::new(), &[]);
}

#[test]
fn animations_and_documents_that_share_only_their_first_picture() {
    let (library, first) = (Library::new(), photo(1));
    for (name, second) in [("a", photo(2)), ("b", photo(3)), ("b-again", photo(3))] {
        let file = |extension| std::fs::File::create(library.path(&format!("{name}.{extension}"))).unwrap();
        let frame =
            |picture: &RgbImage| image::Frame::new(image::DynamicImage::from(picture.clone()).into_rgba8());
        image::codecs::gif::GifEncoder::new_with_speed(file("gif"), 30)
            .encode_frames([frame(&first), frame(&second)])
            .unwrap();
        let mut tiff = tiff::encoder::TiffEncoder::new(file("tif")).unwrap();
        for page in [&first, &second] {
            tiff.write_image::<tiff::encoder::colortype::RGB8>(page.width(), page.height(), page).unwrap();
        }
    }
    library.save("still.jpg", &first);
    library.add();
    let mut spares = library.spares(DuplicateOptions::new());
    spares.remove("still.jpg");
    let expected = ["gif", "tif"].map(|kind| (format!("b-again.{kind}"), format!("b.{kind}")));
    assert_eq!(spares, expected.into());
}
