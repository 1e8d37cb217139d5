//! What makes a file stay.

use std::fs;

use quipdb::Error;
use quipdb::copies::CleanOptions;
use quipdb::copies::CleanOutcome::{Moved, Stayed};
use serde_json::json;

use crate::fixture::{Fixture, outcomes, plan};
use crate::support::symlink;

#[test]
fn both_files_must_have_the_planned_content() {
    let f = Fixture::with(&["a.png", "b.png"]);
    let mut group = f.group("a.png", &["b.png"]);
    f.draw("b.png", 1);
    f.assert_stays(&group, "plan's digest");
    f.draw("b.png", 0);
    f.draw("a.png", 1);
    f.assert_stays(&group, "its keeper");
    fs::remove_file(f.path("a.png")).unwrap();
    f.assert_stays(&group, "cannot be read");
    f.draw("a.png", 0);
    group["copies"][0]["digest"].take();
    f.assert_stays(&group, "no digest");
    f.draw("new.png", 0);
    f.assert_stays(&f.group("a.png", &["new.png"]), "the database has no such file");
}

#[test]
fn a_keeper_that_changes_after_it_was_read_stops_its_group() {
    let f = Fixture::with(&["a.png", "b.png", "c.png"]);
    let (plan, keeper) = (plan(&f.group("a.png", &["b.png", "c.png"])), f.path("a.png"));
    let options = f.options().observer(move |event| {
        if let quipdb::report::Event::Progress { done: 1, .. } = event {
            fs::write(&keeper, "emptied").unwrap();
        }
    });
    let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let report = one_thread.install(|| f.db.clean(&plan, &options)).unwrap();
    assert_eq!(outcomes(&report), [Stayed, Stayed]);
    assert_eq!(report.files[0].why.as_deref(), Some("its keeper changed during the run"));
}

#[test]
fn no_edit_of_a_plan_empties_a_group() {
    let f = Fixture::with(&["a.png", "b.png", "c.png"]);
    f.assert_stays(&f.group("a.png", &["a.png"]), "the keeper itself");
    f.assert_stays(&json!([f.group("a.png", &["b.png"]), f.group("b.png", &["a.png"])]), "another group");
    let chain = json!([f.group("b.png", &["c.png", "c.png"]), f.group("a.png", &["b.png"])]);
    assert_eq!(outcomes(&f.clean(&chain)), [Moved, Stayed]);
}

#[test]
#[cfg_attr(windows, ignore = "making a symbolic link takes a privilege")]
fn a_symbolic_link_is_not_a_second_file() {
    let f = Fixture::with(&["in/a.png"]);
    symlink(f.path("in/a.png"), f.path("link.png")).unwrap();
    symlink(f.path("in"), f.path("alias")).unwrap();
    f.assert_stays(&f.group("link.png", &["in/a.png"]), "symbolic link");
    f.assert_stays(&f.group("alias/a.png", &["in/a.png"]), "symbolic link");
}

#[test]
fn another_spelling_is_not_a_second_file_but_a_hard_link_is() {
    let f = Fixture::with(&["in/a.png"]);
    f.assert_stays(&f.group("in/./a.png", &["in/a.png"]), "the keeper itself");
    let links = ["b.png", "c.png"];
    links.iter().for_each(|name| fs::hard_link(f.path("in/a.png"), f.path(name)).unwrap());
    f.add();
    assert_eq!(outcomes(&f.clean(&f.group("in/a.png", &links))), [Moved, Moved]);
}

#[test]
fn a_programs_library_is_left_whole() {
    let copies = ["My.PhotosLibrary/originals/0/b.png", "Previews.lrdata/b.png"];
    let f = Fixture::with(&["a.png", copies[0], copies[1]]);
    f.assert_stays(&f.group("a.png", &copies), "own library");
}

#[test]
fn a_sidecar_must_be_equal_at_the_keeper() {
    let f = Fixture::with(&["a.png", "img_1(2).png"]);
    let group = f.group("a.png", &["img_1(2).png"]);
    for name in [
        "IMG_1(2).XMP",
        "img_1(2).png.xmp",
        "IMG_O1(2).AAE",
        "img_1(2).MOV",
        "img_1(2).txt",
        "img_1(2).png.supplemental-metadata.json",
        "img_1.png(2).json",
    ] {
        fs::write(f.path(name), "five stars").unwrap();
        f.assert_stays(&group, "sidecar");
        fs::remove_file(f.path(name)).unwrap();
    }
    fs::write(f.path("img_1(2).png.xmp"), "five stars").unwrap();
    fs::write(f.path("img_1(2).jpg.xmp"), "another picture's").unwrap();
    fs::write(f.path("a.xmp"), "one star").unwrap();
    f.assert_stays(&group, "sidecar");
    fs::write(f.path("a.xmp"), "five stars").unwrap();
    assert_eq!(outcomes(&f.clean(&group)), [Moved]);
    assert!(f.path("img_1(2).png.xmp").exists());
}

#[test]
#[cfg_attr(windows, ignore = "making a symbolic link takes a privilege")]
fn a_destination_that_is_indexed_is_refused() {
    let f = Fixture::with(&["2020/a.png", "2021/b.png"]);
    symlink(f.path("2020"), f.root.join("link")).unwrap();
    fs::write(f.root.join("file"), "").unwrap();
    let plan = plan(&f.group("2020/a.png", &["2021/b.png"]));
    for to in ["p/2020/x/y", "p/spare", "p", ".", "link/x", "new/../p/x", "db/x", "file/x", "x.lrdata"] {
        let refusal = f.db.clean(&plan, &CleanOptions::new().to(f.root.join(to)));
        assert!(matches!(refusal, Err(Error::Invalid(_))), "{to}: {refusal:?}");
    }
    assert_eq!(
        outcomes(&f.db.clean(&plan, &CleanOptions::new().to(f.root.join("p-spare"))).unwrap()),
        [Moved]
    );
}
