//! What `salvage` saves, and what it owns up to.

use std::path::Path;

use fastrand::Rng;
use quipdb::report::Salvage;
use quipdb::{Error, testing};

use crate::fixture::{self, Image, Model, assert_sound, commit_churn, lived_in, midway, stored};
use crate::support::{entry, seeds};

fn salvaged(image: &Image) -> (Model, Salvage) {
    let (from, to) = (image.restore(), tempfile::tempdir().unwrap());
    let report = quipdb::salvage(&from, &to).unwrap();
    assert!(Image::of(&from) == *image, "salvage changed the damaged database");
    assert_sound(&to);
    let saved = stored(&to);
    assert_eq!(saved.len(), report.saved);
    (saved, report)
}

fn names(report: &Salvage, name: impl AsRef<Path>) -> bool {
    report.faults.iter().any(|fault| fault.file.to_path().ends_with(&name))
}

fn warns_of_old_records(report: &Salvage) -> bool {
    report.faults.iter().any(|fault| fault.problem.contains("may be back"))
}

#[test]
fn a_damaged_page_costs_only_the_records_that_rest_on_it() {
    for seed in seeds(1) {
        let rng = &mut Rng::with_seed(seed);
        let (image, model) = lived_in(rng, 1000);
        let (name, mut losses) = (image.segments()[0], 0);
        for page in (0..image.bytes(name).len() / 4096 - 1).step_by(2) {
            let mut bytes = image.bytes(name);
            bytes[page * 4096 + rng.usize(..4096)] ^= 1;
            let (saved, report) = salvaged(&image.clone().with(name, &bytes));
            assert!(saved.iter().all(|(key, entry)| model.get(key) == Some(entry)));
            assert_eq!(report.saved + report.lost, model.len());
            assert!(report.saved > 0 && (report.lost == 0 || names(&report, name)), "{report:?}");
            losses += report.lost;
        }
        assert!(losses > 0);
    }
}

#[test]
fn a_lost_or_damaged_manifest_costs_nothing() {
    for seed in seeds(1) {
        let (image, model) = lived_in(&mut Rng::with_seed(seed), 100);
        let bare = image.clone().without("MANIFEST").without("LOCK").without("tree").without("lines-");
        for image in [image.clone().without("MANIFEST"), image.with("MANIFEST", &[0; 90]), bare] {
            let (saved, report) = salvaged(&image);
            assert_eq!((saved, report.lost, report.faults.len()), (model.clone(), 0, 1));
            assert!(names(&report, "MANIFEST") && !warns_of_old_records(&report));
        }
    }
}

/// Crashes leave the input of a merge or re-clustering beside its output.
#[test]
fn without_a_manifest_the_files_of_earlier_commits_do_not_mislead() {
    for seed in seeds(3) {
        let (folder, mut rng, mut model) = (tempfile::tempdir().unwrap(), Rng::with_seed(seed), Model::new());
        let (db, mut all) = (fixture::create(&folder), Image::default());
        for step in 0..24 {
            if step % 3 == seed % 3 && step > 0 {
                let first_run = rng.usize(..=db.snapshot().stats().unwrap().runs);
                let commit = midway(|| commit_churn(&db, &mut model, &mut rng, 10));
                testing::recluster_from(&db, first_run, &commit).unwrap();
            } else {
                commit_churn(&db, &mut model, &mut rng, 10);
            }
            all.0.extend(Image::of(&folder).without("tree/").without("MANIFEST").0);
            if step % 2 == 0 {
                assert_eq!(salvaged(&all).0, model, "step {step}");
            }
        }
    }
}

#[test]
fn an_older_version_comes_back_only_with_a_warning() {
    let (folder, rng) = (tempfile::tempdir().unwrap(), &mut Rng::with_seed(0));
    let db = fixture::create(&folder);
    let [old, new, later] = [("key", 1), ("key", 2), ("later", 3)]
        .map(|(key, version)| entry(rng, db.schema(), key).with_value(vec![version; 9000]));
    for entry in [&old, &new, &later] {
        db.insert(entry.clone()).and_then(|()| db.commit()).unwrap();
    }
    let image = Image::of(&folder);
    let name = image.segments()[1];
    let flipped = |at: usize| {
        let mut bytes = image.bytes(name);
        bytes[at] ^= 1;
        image.clone().with(name, &bytes)
    };
    // The new record is lost, but its commit's removals are on another page.
    let (saved, report) = salvaged(&flipped(5000));
    assert_eq!(saved.into_values().collect::<Vec<_>>(), std::slice::from_ref(&later));
    assert!(report.lost == 1 && names(&report, name) && !warns_of_old_records(&report));
    let gone = image.clone().without(name.to_str().unwrap());
    for image in [flipped(9000), gone.clone(), gone.without("MANIFEST")] {
        let (saved, report) = salvaged(&image);
        assert_eq!(saved.into_values().collect::<Vec<_>>(), [old.clone(), later.clone()]);
        assert!(warns_of_old_records(&report), "{report:?}");
    }
}

#[test]
fn salvage_never_writes_into_an_existing_database() {
    let (image, _) = lived_in(&mut Rng::with_seed(0), 50);
    let (from, to) = (image.restore(), image.restore());
    assert!(matches!(quipdb::salvage(&from, &to), Err(Error::Invalid(_))));
    assert!(Image::of(&to) == image);
}
