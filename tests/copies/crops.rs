//! Finding the picture that a query was cut from.

use image::{Rgb, RgbImage, imageops};
use quipdb::{Descriptor, Entry, Plan, Query, Rect, Schema, Transform};

use crate::library::Library;
use crate::pictures::{cut, jpeg, overlap, page, photo, rect, scaled, scene, transformed};

fn random_part(random: &mut fastrand::Rng, least: f64, most: f64) -> Rect {
    let [width, height] = [(); 2].map(|()| least + (most - least) * random.f64());
    rect([random.f64() * (1.0 - width), random.f64() * (1.0 - height), width, height])
}

fn photos(count: u64) -> Library {
    let library = Library::new();
    (0..count).for_each(|seed| library.save(&format!("{seed}.jpg"), &photo(seed)));
    library.add();
    library
}

#[test]
fn a_crop_finds_its_source_and_its_place_there() {
    let (library, mut random) = (photos(30), fastrand::Rng::with_seed(1));
    for seed in 0..12 {
        let part = random_part(&mut random, 0.5, 0.95);
        let query = Query::picture(jpeg(&scaled(&cut(&photo(seed), part), 0.8))).crop();
        let [found] = &library.search(query.clone())[..] else { panic!("{part:?}") };
        assert_eq!((library.name(&found.record.key), found.confirmed), (format!("{seed}.jpg"), Some(true)));
        assert!(overlap(found.rect, part) > 0.95 && found.query_rect.is_none(), "{part:?}: {found:?}");
        let all = library.search(query.within(1.0));
        assert_eq!((&all[0], all.len()), (found, 30));
        assert!(all[1..].iter().all(|found| found.confirmed == Some(false)));
    }
}

#[test]
fn a_crop_of_an_absent_picture_has_no_match() {
    let library = photos(30);
    for seed in 100..106 {
        let query = Query::picture(jpeg(&cut(&photo(seed), rect([0.2, 0.1, 0.6, 0.7])))).crop();
        assert_eq!(library.search(query), []);
    }
}

#[test]
fn a_stored_crop_or_a_border_gives_the_part_of_the_query() {
    let (library, part) = (photos(10), rect([0.1, 0.3, 0.7, 0.6]));
    library.save("part.jpg", &cut(&photo(50), part));
    library.add();
    let mut framed = RgbImage::from_pixel(250, 250, Rgb([255; 3]));
    imageops::replace(&mut framed, &photo(3), 25, 30);
    for (query, name, part) in [(photo(50), "part.jpg", part), (framed, "3.jpg", rect([0.1, 0.12, 0.8, 0.6]))]
    {
        let found = &library.search(Query::picture(jpeg(&query)).crop())[0];
        assert_eq!(library.name(&found.record.key), name);
        assert!(
            overlap(found.query_rect.unwrap(), part) > 0.95 && overlap(found.rect, Rect::WHOLE) > 0.99,
            "{found:?}"
        );
    }
}

#[test]
fn turned_and_mirrored_crops_are_found_when_asked_for() {
    let (library, part) = (photos(10), rect([0.3, 0.1, 0.6, 0.7]));
    let query = Query::picture(jpeg(&transformed(&cut(&photo(4), part), Transform::Rotate90))).crop();
    assert_eq!(library.search(query.clone().mirror()), []);
    let found = &library.search(query.rotate())[0];
    assert_eq!((library.name(&found.record.key).as_str(), found.transform), ("4.jpg", Transform::Rotate270));
    assert!(overlap(found.rect, part) > 0.95, "{found:?}");
}

#[test]
fn deeper_levels_find_smaller_details() {
    let mut random = fastrand::Rng::with_seed(2);
    let pictures = [0, 1, 2, 3].map(|seed| scene(seed, (512, 512)));
    for (levels, least) in [(4, 0.25), (5, 0.125)] {
        let library = Library::with_schema(Schema::new(levels, []).unwrap());
        assert_eq!(library.db.snapshot().least_crop().unwrap(), least);
        pictures.iter().enumerate().for_each(|(name, picture)| library.save(&format!("{name}.jpg"), picture));
        library.add();
        for (name, picture) in pictures.iter().enumerate() {
            let part = random_part(&mut random, least, 2.0 * least);
            let found = &library.search(Query::picture(jpeg(&cut(picture, part))).crop())[0];
            assert_eq!(library.name(&found.record.key), format!("{name}.jpg"), "{part:?}");
            assert!(overlap(found.rect, part) > 0.85, "{part:?}: {found:?}");
        }
    }
}

#[test]
fn the_lines_find_what_a_scan_finds_without_any_file() {
    let library = Library::with_schema(Schema::new(3, ["colour".parse().unwrap()]).unwrap());
    let mut random = fastrand::Rng::with_seed(3);
    let described: Vec<_> = (0..40)
        .map(|seed| library.db.describer().entry(seed.to_string(), &jpeg(&photo(seed))).unwrap())
        .collect();
    // Strangers whose every node comes from some other place in some picture.
    let stranger = |number: usize| {
        let mut node = || {
            described[random.usize(10..40)].descriptor.get("colour").unwrap()[9 * random.usize(..21)..][..9]
                .to_vec()
        };
        let bytes: Vec<u8> = (0..21).flat_map(|_| node()).collect();
        let shaken: Vec<_> = bytes.iter().map(|byte| byte.saturating_add(random.u8(..12))).collect();
        Entry::new(format!("stranger {number}"), Descriptor::new().with("colour", shaken))
    };
    library.db.insert_all((0..52_000).map(stranger).chain(described[..5].iter().cloned())).unwrap();
    library.db.compact().unwrap();
    // This one is on no line yet.
    library.db.insert(described[5].clone()).unwrap();
    library.db.commit().unwrap();
    for seed in 0..6 {
        let part = random_part(&mut random, 0.6, 0.9);
        let query = Query::picture(jpeg(&cut(&photo(seed), part))).crop().nearest(1).within(1.0);
        let found = library.search(query.clone());
        assert_eq!(library.name(&found[0].record.key), seed.to_string());
        assert!(overlap(found[0].rect, part) > 0.85, "{part:?}: {found:?}");
        assert_eq!(library.search(query.plan(Plan::Scan))[0].record, found[0].record);
    }
}

#[test]
fn a_page_finds_itself_among_pages_of_one_layout() {
    let (library, page) = (Library::new(), |number: u64| page(|line| 100 * number + u64::from(line)));
    (0..30).for_each(|number| page(number).save(library.path(&format!("{number}.png"))).unwrap());
    library.add();
    for number in [3, 29] {
        let name = format!("{number}.png");
        assert_eq!(library.found(Query::key(library.path(&name)).crop()), [name.as_str()]);
        assert_eq!(library.found(Query::picture(jpeg(&scaled(&page(number), 0.8))).crop()), [name]);
    }
}

#[test]
fn two_levels_are_too_few() {
    let library = Library::with_schema(Schema::new(2, []).unwrap());
    let refusal = library.db.search(&Query::picture(jpeg(&photo(0))).crop()).unwrap_err();
    assert!(refusal.to_string().contains("levels 0 to 2"), "{refusal}");
}
