//! Searching for one picture's copies.

use std::fs;

use quipdb::copies::Sameness;
use quipdb::{Error, Node, Prefix, Query, Rect, Schema, Transform, frontend};

use crate::library::Library;
use crate::pictures::{cut, edits, fill, jpeg, overlap, page, photo, rect, scaled, transformed, trimmed};

fn photos(library: Library, count: u64) -> Library {
    (0..count).for_each(|seed| library.save(&format!("{seed}.jpg"), &photo(seed)));
    library.add();
    library
}

#[test]
fn every_edit_finds_its_original_and_nothing_else() {
    let library = photos(Library::new(), 30);
    for seed in 0..4 {
        for (edit, copy) in edits(&photo(seed)) {
            assert_eq!(
                library.found(Query::picture(jpeg(&copy)).copies()),
                [format!("{seed}.jpg")],
                "{edit}"
            );
        }
    }
    assert!(library.search(Query::picture(jpeg(&photo(99))).copies()).is_empty());
}

#[test]
fn an_original_finds_all_its_edits_however_many() {
    let library = Library::new();
    let edits = edits(&photo(50));
    edits.iter().for_each(|(edit, copy)| library.save(&format!("{edit}.jpg"), copy));
    let library = photos(library, 5);
    let query = Query::picture(jpeg(&photo(50))).copies();
    let found = library.search(query.clone());
    assert_eq!(found.len(), edits.len());
    assert!(found.is_sorted_by(|a, b| a.distance <= b.distance));
    assert_eq!(library.search(query.clone().nearest(3)), found[..3]);
    assert_eq!(library.search(query.clone().within(found[4].distance)), found[..5]);
    assert_eq!(library.found(query.prefix(Prefix::path(library.path("grey.jpg")).unwrap())), ["grey.jpg"]);
}

#[test]
fn a_match_says_what_turns_the_query_into_it() {
    for transform in Transform::ALL {
        let library = Library::new();
        library.save("stored.jpg", &transformed(&photo(1), transform));
        library.add();
        let whole = library.search(Query::picture(jpeg(&photo(1))).copies());
        assert_eq!((whole[0].transform, whole[0].rect, whole[0].query_rect), (transform, Rect::WHOLE, None));
        let part = library.search(Query::picture(jpeg(&trimmed(&photo(1), 0.05))).copies());
        assert_eq!(part[0].transform, transform);
        assert!(overlap(part[0].rect, rect([0.05, 0.05, 0.9, 0.9])) > 0.98, "{:?}", part[0].rect);
    }
}

#[test]
fn crop_adds_heavier_crops() {
    let library = photos(Library::new(), 10);
    let part = transformed(&cut(&photo(3), rect([0.3, 0.1, 0.6, 0.7])), Transform::Mirror);
    let query = Query::picture(jpeg(&part)).copies();
    assert!(library.search(query.clone()).is_empty());
    assert_eq!(library.found(query.crop()), ["3.jpg"]);
}

fn verdicts(library: &Library, picture: &image::RgbImage) -> Vec<Sameness> {
    library.search(Query::picture(jpeg(picture)).copies()).iter().filter_map(|found| found.sameness).collect()
}

#[test]
fn a_match_says_how_it_is_related_and_whether_pixels_showed_that() {
    let library = photos(Library::new(), 3);
    let [resized, shorter] = [scaled(&photo(1), 0.6), trimmed(&photo(1), 0.04)];
    assert_eq!(verdicts(&library, &resized), [Sameness::Similar]);
    assert_eq!(verdicts(&library, &shorter), [Sameness::Edited]);
    fs::remove_file(library.path("1.jpg")).unwrap();
    assert_eq!([resized, shorter].map(|copy| verdicts(&library, &copy)), [[Sameness::Unverified]; 2]);
}

#[test]
fn equal_bytes_are_found_behind_any_number_of_lookalikes() {
    let library = Library::new();
    for number in 0..40 {
        let mut screen = page(u64::from);
        page(u64::from).save(library.path(&format!("z{number}.png"))).unwrap();
        fill(&mut screen, (5 + number, 5), (1, 1), [254; 3]);
        screen.save(library.path(&format!("a{number}.png"))).unwrap();
    }
    library.add();
    let query = Query::picture(quipdb::Picture::open(library.path("z0.png")).unwrap()).copies();
    let identical = || {
        library
            .search(query.clone())
            .iter()
            .filter(|found| found.sameness == Some(Sameness::Identical))
            .count()
    };
    assert_eq!(identical(), 40);
    fs::remove_dir_all(&library.root).unwrap();
    assert_eq!(identical(), 40);
}

#[test]
fn a_search_that_nobody_waits_for_stops() {
    let library = photos(Library::new(), 3);
    let query = Query::picture(jpeg(&photo(0))).until(|| true);
    for query in [query.clone().copies(), query.crop()] {
        assert!(matches!(library.db.search(&query), Err(Error::Interrupted)));
    }
}

#[test]
fn a_key_that_only_looks_like_a_path_is_not_opened() {
    let library = Library::new();
    library.save("a.jpg", &photo(1));
    library.db.insert_picture(library.path("a.jpg"), &jpeg(&photo(1))).unwrap();
    library.db.commit().unwrap();
    assert_eq!(verdicts(&library, &trimmed(&photo(1), 0.04)), [Sameness::Unverified]);
    let refusal = library.db.search(&Query::key(library.path("a.jpg")).crop()).unwrap_err();
    assert!(refusal.to_string().contains("needs the query's pixels"), "{refusal}");
}

#[test]
fn a_stored_key_finds_itself_and_its_copies() {
    let library = Library::new();
    library.save("trimmed.jpg", &trimmed(&photo(1), 0.05));
    let library = photos(library, 3);
    assert_eq!(library.found(Query::key(library.path("1.jpg")).copies()), ["1.jpg", "trimmed.jpg"]);
    library.db.remove(Into::<quipdb::Key>::into(library.path("trimmed.jpg"))).unwrap();
    library.db.commit().unwrap();
    assert_eq!(library.found(Query::key(library.path("1.jpg")).copies()), ["1.jpg"]);
}

#[test]
fn other_schemas_work_if_they_have_colour() {
    for (levels, features) in [(3, "colour"), (2, "colour shape"), (5, "shape texture colour")] {
        let schema = Schema::new(levels, features.split(' ').map(|name| name.parse().unwrap())).unwrap();
        let library = photos(Library::with_schema(schema), 6);
        let copy = transformed(&scaled(&photo(2), 0.6), Transform::Rotate90);
        assert_eq!(library.found(Query::picture(jpeg(&copy)).copies()), ["2.jpg"], "{features}");
    }
    let library = Library::with_schema(Schema::new(3, ["texture".parse().unwrap()]).unwrap());
    let refusal = library.db.search(&Query::picture(jpeg(&photo(0))).copies()).unwrap_err();
    assert!(refusal.to_string().contains("need the feature colour"), "{refusal}");
}

#[test]
fn settings_that_would_be_ignored_are_refused() {
    let library = photos(Library::new(), 1);
    let query = Query::picture(jpeg(&photo(0)));
    let painted = frontend::parse_paint("00=#fff").unwrap();
    for query in
        [query.clone().region([Node::ROOT]), query.clone().sub_image(), query.by("shape", 1.0), painted]
    {
        assert!(matches!(library.db.search(&query.clone().copies()), Err(Error::Invalid(_))));
        assert!(matches!(library.db.search(&query.crop()), Err(Error::Invalid(_))));
    }
}
