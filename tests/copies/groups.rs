//! Grouping a collection's copies.

use std::fs;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use quipdb::{
    Descriptor, DuplicateEvent, DuplicateOptions, Entry, Error, Prefix, Query, Sameness, Transform,
};
use serde_json::json;

use crate::library::Library;
use crate::pictures::{cut, edits, jpeg, overlap, photo, rect, scaled, scene, transformed, trimmed};

fn all() -> DuplicateOptions {
    DuplicateOptions::new()
}

#[test]
fn every_edit_joins_its_original() {
    let library = Library::new();
    for seed in 0..3 {
        library.save(&format!("originals/{seed}.jpg"), &photo(seed));
        edits(&photo(seed)).iter().for_each(|(edit, copy)| library.save(&format!("{seed}/{edit}.jpg"), copy));
    }
    (10..30).for_each(|seed| library.save(&format!("{seed}.jpg"), &photo(seed)));
    library.add();
    let groups = library.grouped(all().prefer(Prefix::path(library.path("originals")).unwrap()));
    assert_eq!(groups.len(), 3);
    for (seed, group) in groups.iter().enumerate() {
        assert_eq!((&group[0], group.len()), (&format!("originals/{seed}.jpg"), 12), "{group:?}");
        assert!(group[1..].iter().all(|name| name.starts_with(&format!("{seed}/"))), "{group:?}");
    }
}

#[test]
fn the_keeper_is_preferred_then_largest_in_pixels_then_in_bytes_then_first_by_key() {
    let library = Library::new();
    library.save("a/small.jpg", &scaled(&photo(1), 0.7));
    library.save("b/one.jpg", &photo(1));
    library.save("b/two.jpg", &photo(1));
    photo(1).save(library.path("c/heavy.png")).unwrap();
    library.add();
    let under = |name| Prefix::path(library.path(name)).unwrap();
    assert_eq!(library.grouped(all()), [["c/heavy.png", "b/one.jpg", "b/two.jpg", "a/small.jpg"]]);
    assert_eq!(
        library.grouped(all().prefer(under("a")).prefer(under("b"))),
        [["a/small.jpg", "b/one.jpg", "b/two.jpg", "c/heavy.png"]]
    );
    let limited = all().prefix(under("b")).prefix(under("a")).prefix(under("b/two.jpg"));
    assert_eq!(library.grouped(limited), [["b/one.jpg", "b/two.jpg", "a/small.jpg"]]);
}

#[test]
fn links_equal_files_and_edits_are_told_apart() {
    let library = Library::new();
    library.save("a.jpg", &photo(1));
    fs::hard_link(library.path("a.jpg"), library.path("b.jpg")).unwrap();
    library.save("c.jpg", &photo(1));
    library.save("d.jpg", &transformed(&scaled(&photo(1), 0.5), Transform::Rotate90));
    fs::hard_link(library.path("d.jpg"), library.path("e.jpg")).unwrap();
    library.add();
    let bytes = |name| fs::metadata(library.path(name)).unwrap().len();
    let [group] = &library.groups(all())[..] else { panic!() };
    let kinds: Vec<_> = group.copies.iter().map(|copy| copy.sameness).collect();
    assert_eq!(kinds, [Sameness::SameFile, Sameness::Identical, Sameness::Similar, Sameness::Similar]);
    assert_eq!(group.spare_bytes, bytes("c.jpg") + bytes("d.jpg"));
    let json = serde_json::to_value(group).unwrap();
    assert_eq!((json.as_object().unwrap().len(), &json["keep"]), (2, &json!(library.path("a.jpg"))));
    let expected = json!({"key": library.path("d.jpg"), "match": "similar", "distance": group.copies[2].distance,
        "transform": "rotate90", "width": 75, "height": 100, "bytes": bytes("d.jpg")});
    assert_eq!(json["copies"][2], expected);
    let equal = [vec!["a.jpg", "b.jpg", "c.jpg"], vec!["d.jpg", "e.jpg"]];
    assert_eq!(library.grouped(all().identical()), equal);
    assert_eq!(library.grouped(all().no_transforms()), equal);
}

#[test]
fn a_group_is_not_a_chain() {
    let library = Library::new();
    let mut picture = scene(1, (400, 300));
    for step in 0..5 {
        library.save(&format!("{step}.jpg"), &picture);
        picture = trimmed(&picture, 0.055);
    }
    library.add();
    assert_eq!(library.grouped(all()), [["0.jpg", "1.jpg"], ["2.jpg", "3.jpg"]]);
}

#[test]
fn a_file_that_is_missing_changed_or_now_a_link_is_left_out_and_named() {
    let library = Library::new();
    for (name, factor) in [("gone", 1.3), ("changed", 1.2), ("link", 1.1), ("touched", 1.0), ("small", 0.8)] {
        library.save(&format!("{name}.jpg"), &scaled(&photo(1), factor));
    }
    ["alone.jpg", "twin.jpg"].iter().for_each(|name| library.save(name, &photo(2)));
    library.add();
    ["gone.jpg", "link.jpg", "twin.jpg"].iter().for_each(|name| fs::remove_file(library.path(name)).unwrap());
    library.save("changed.jpg", &photo(3));
    library.save("touched.jpg", &scaled(&photo(1), 1.0));
    #[cfg(unix)]
    std::os::unix::fs::symlink("alone.jpg", library.path("twin.jpg")).unwrap();
    let left_out = Arc::new(Mutex::new(Vec::new()));
    let log = left_out.clone();
    let options = all().observer(move |event| {
        if let DuplicateEvent::LeftOut { key, .. } = event {
            log.lock().unwrap().push(key.clone());
        }
        ControlFlow::Continue(())
    });
    assert_eq!(library.grouped(options), [["touched.jpg", "small.jpg"]]);
    let mut left_out: Vec<_> = left_out.lock().unwrap().iter().map(|key| library.name(key)).collect();
    left_out.sort();
    assert_eq!(left_out, ["changed.jpg", "gone.jpg", "link.jpg", "twin.jpg"]);
}

#[test]
fn crop_groups_a_part_with_its_source() {
    let library = Library::new();
    let part = rect([0.35, 0.05, 0.6, 0.65]);
    (0..8).for_each(|seed| library.save(&format!("{seed}.jpg"), &photo(seed)));
    library.save("part.jpg", &transformed(&cut(&photo(5), part), Transform::Rotate90));
    library.add();
    assert!(library.groups(all()).is_empty());
    assert_eq!(library.grouped(all().crop()), [["5.jpg", "part.jpg"]]);
    let copy = &library.groups(all().crop())[0].copies[0];
    assert_eq!((copy.transform, copy.rect), (Transform::Rotate90, None));
    assert!(overlap(copy.keep_rect.unwrap(), part) > 0.95, "{copy:?}");
}

/// A picture's entries, with each colour byte moved by up to one step, as encoders move them.
fn variants(library: &Library, seed: u64, count: usize) -> Vec<Entry> {
    let plain = library.db.describer().describe(&jpeg(&scene(seed, (64, 64)))).unwrap();
    let mut random = fastrand::Rng::with_seed(seed);
    let variant = |number| {
        let mut shaken = |name| {
            plain
                .get(name)
                .unwrap()
                .iter()
                .map(|byte| byte.saturating_add(random.u8(..2)))
                .collect::<Vec<_>>()
        };
        Entry::new(
            format!("{seed}-{number:05}"),
            Descriptor::new().with("colour", shaken("colour")).with("shape", shaken("shape")),
        )
    };
    (0..count).map(variant).collect()
}

#[test]
fn ten_thousand_copies_make_one_group() {
    let library = Library::new();
    library.db.insert_all(variants(&library, 1, 10_000)).unwrap();
    library.db.commit().unwrap();
    let [group] = &library.groups(all())[..] else { panic!() };
    assert!(group.copies.len() > 9_800, "{}", group.copies.len());
    assert_eq!(library.search(Query::key(&group.keep.key).copies()).len(), 1 + group.copies.len());
}

#[test]
fn groups_depend_neither_on_the_order_of_inserts_nor_on_threads() {
    let outcomes = [1, 3].map(|threads| {
        let library = Library::new();
        let mut entries: Vec<_> =
            (0..60).flat_map(|seed| variants(&library, seed, 1 + seed as usize % 5)).collect();
        fastrand::Rng::with_seed(threads as u64).shuffle(&mut entries);
        for batch in entries.chunks(50 * threads) {
            library.db.insert_all(batch.to_vec()).unwrap();
            library.db.commit().unwrap();
        }
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap()
            .install(|| library.groups(all()))
    });
    assert!(outcomes[0].len() > 40, "{}", outcomes[0].len());
    assert_eq!(outcomes[0], outcomes[1]);
}

#[test]
fn an_observer_can_interrupt_and_nothing_gives_no_groups() {
    let library = Library::new();
    assert!(library.groups(all().crop()).is_empty());
    library.save("a.jpg", &photo(1));
    library.add();
    let outcome = library.db.snapshot().duplicates(&all().observer(|_| ControlFlow::Break(())));
    assert!(matches!(outcome, Err(Error::Interrupted)));
}
