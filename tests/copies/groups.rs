//! Grouping a collection's related pictures.

use std::fs;
use std::sync::{Arc, Mutex};

use quipdb::copies::Sameness;
use quipdb::report::{Event, Problem};
use quipdb::{Descriptor, DuplicateOptions, Entry, Error, Query, Transform};
use serde_json::json;

use crate::library::Library;
use crate::pictures::{cut, edits, jpeg, overlap, photo, rect, scaled, scene, transformed};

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
    let groups = library.grouped(all().prefer(library.under("originals")));
    assert_eq!(groups.len(), 3, "{groups:?}");
    for (seed, group) in groups.iter().enumerate() {
        let size = 1 + edits(&photo(0)).len();
        assert_eq!((&group[0], group.len()), (&format!("originals/{seed}.jpg"), size), "{group:?}");
        assert!(group[1..].iter().all(|name| name.starts_with(&format!("{seed}/"))), "{group:?}");
    }
    library.assert_spares(all(), &[]);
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
    let [group, turned] = &library.groups(all())[..] else { panic!() };
    let kinds: Vec<_> = group.copies.iter().map(|copy| copy.sameness).collect();
    assert_eq!((kinds, group.spare_bytes), (vec![Sameness::SameFile, Sameness::Identical], bytes("c.jpg")));
    assert_eq!(library.name(&turned.keep.key), "d.jpg");
    assert_eq!((turned.copies[0].sameness, turned.spare_bytes), (Sameness::SameFile, 0));
    let json = serde_json::to_value(group).unwrap();
    let key = |name| quipdb::Key::from(library.path(name));
    let digest =
        |name| format!("{:032x}", xxhash_rust::xxh3::xxh3_128(&fs::read(library.path(name)).unwrap()));
    assert_eq!([&json["keep"], &json["digest"]], [&json!(key("a.jpg")), &json!(digest("a.jpg"))]);
    let expected = json!({"key": key("d.jpg"), "match": "edited", "distance": group.versions[0].distance,
        "why": "it is turned", "transform": "rotate90", "width": 75, "height": 100, "bytes": bytes("d.jpg"),
        "digest": digest("d.jpg")});
    assert_eq!(json["versions"], json!([expected]));
    let equal = [vec!["a.jpg", "b.jpg", "c.jpg"], vec!["d.jpg", "e.jpg"]];
    assert_eq!(library.grouped(all().identical()), equal);
    assert_eq!(library.grouped(all().no_transforms()), equal);
}

#[test]
fn a_group_is_not_a_chain() {
    let (library, wide) = (Library::new(), scene(1, (900, 300)));
    for step in 0..40 {
        library.save(&format!("{step:02}.jpg"), &cut(&wide, rect([0.012 * f64::from(step), 0.0, 0.4, 1.0])));
    }
    library.add();
    let groups = library.grouped(all());
    assert!(!groups.is_empty());
    for group in groups {
        let step = |name: &String| name[..2].parse::<u8>().unwrap();
        assert!(group.iter().all(|name| step(name).abs_diff(step(&group[0])) < 17), "{group:?}");
    }
    library.assert_spares(all(), &[]);
}

#[test]
fn a_file_that_is_missing_changed_unreadable_or_now_a_link_is_left_out_and_named() {
    let library = Library::new();
    for (name, factor) in [
        ("gone", 1.3),
        ("changed", 1.2),
        ("link", 1.1),
        ("unreadable", 0.9),
        ("touched", 1.0),
        ("small", 0.8),
    ] {
        library.save(&format!("{name}.jpg"), &scaled(&photo(1), factor));
    }
    ["alone.jpg", "twin.jpg"].iter().for_each(|name| library.save(name, &photo(2)));
    library.add();
    for name in ["gone.jpg", "link.jpg", "twin.jpg", "unreadable.jpg"] {
        fs::remove_file(library.path(name)).unwrap();
    }
    // Permissions would not stop root.
    fs::create_dir(library.path("unreadable.jpg")).unwrap();
    library.save("changed.jpg", &photo(3));
    library.save("touched.jpg", &scaled(&photo(1), 1.0));
    #[cfg(unix)]
    std::os::unix::fs::symlink("alone.jpg", library.path("twin.jpg")).unwrap();
    let left_out = Arc::new(Mutex::new(Vec::new()));
    let log = left_out.clone();
    let options = all().observer(move |event| {
        if let Event::Problem(Problem::Unchecked { key, .. }) = event {
            log.lock().unwrap().push(key.clone());
        }
    });
    assert_eq!(library.grouped(options), [["touched.jpg", "small.jpg"]]);
    let mut left_out: Vec<_> = left_out.lock().unwrap().iter().map(|key| library.name(key)).collect();
    left_out.sort();
    assert_eq!(left_out, ["changed.jpg", "gone.jpg", "link.jpg", "twin.jpg", "unreadable.jpg"]);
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
    let copy = &library.groups(all().crop())[0].versions[0];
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
fn ten_thousand_equal_descriptors_make_one_group_with_nothing_spare() {
    let library = Library::new();
    library.db.insert_all(variants(&library, 1, 10_000)).unwrap();
    library.db.commit().unwrap();
    let [group] = &library.groups(all())[..] else { panic!() };
    assert!(group.versions.len() > 9_800 && group.copies.is_empty(), "{}", group.versions.len());
    assert!(group.versions.iter().all(|version| version.sameness == Sameness::Unverified));
    assert_eq!(library.search(Query::key(&group.keep.key).copies()).len(), 1 + group.versions.len());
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
fn it_can_be_stopped_and_nothing_gives_no_groups() {
    let library = Library::new();
    assert!(library.groups(all().crop()).is_empty());
    library.save("a.jpg", &photo(1));
    library.add();
    let outcome = library.db.snapshot().duplicates(&all().until(|| true));
    assert!(matches!(outcome, Err(Error::Interrupted)));
}

#[test]
fn options_that_would_be_ignored_are_refused() {
    let library = Library::new();
    library.save("a/1.jpg", &photo(1));
    library.save("b/2.jpg", &photo(2));
    library.add();
    for options in [
        all().identical().crop(),
        all().identical().no_transforms(),
        all().prefer(library.under("typo")),
        all().protect(library.under("typo")),
        all().prefix(library.under("a")).prefer(library.under("b")),
    ] {
        assert!(matches!(library.db.snapshot().duplicates(&options), Err(Error::Invalid(_))), "{options:?}");
    }
}
