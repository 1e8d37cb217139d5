//! Files that turn up under other paths.

use std::collections::BTreeMap;

use quipdb::AddOptions;

use crate::fixture::{Fixture, picture};
use crate::support::seeds;

fn indexed(names: &[&str], folder: &str) -> Fixture {
    let f = Fixture::with(names);
    f.add(folder);
    names.iter().for_each(|name| f.set_value(name, name));
    f.decoded();
    f
}

#[test]
fn renamed_and_recopied_files_keep_their_values_and_are_not_decoded() {
    let f = indexed(&["p/a.bmp", "p/old/b.bmp", "p/old/c.bmp", "p/d.bmp"], "p");
    f.rename("p/a.bmp", "p/z.bmp");
    f.rename("p/old", "p/new");
    f.copy("p/d.bmp", "p/deep/e.bmp");
    f.delete("p/d.bmp");
    assert_eq!((f.add("p"), f.decoded()), ("4 moved".into(), 0));
    assert_eq!(f.keys(), ["p/deep/e.bmp", "p/new/b.bmp", "p/new/c.bmp", "p/z.bmp"]);
    assert_eq!(f.value("p/deep/e.bmp").unwrap(), "p/d.bmp");
    assert_eq!(f.add("p"), "4 unchanged");
}

#[test]
fn a_move_out_of_a_folder_that_is_not_scanned_is_recognised() {
    let f = indexed(&["in/a.bmp", "in/b.bmp", "in/c.bmp"], "in");
    f.copy("in/a.bmp", "album/a.bmp");
    f.delete("in/a.bmp");
    assert_eq!(f.add("album"), "1 moved");
    f.rename("in", "album/rest");
    assert_eq!((f.add("album"), f.decoded()), ("2 moved, 1 unchanged".into(), 0));
}

#[test]
fn a_copy_is_not_a_move() {
    let f = indexed(&["p/a.bmp"], "p");
    f.copy("p/a.bmp", "p/original.bmp");
    f.write("p/a.bmp", [picture(8), vec![0]].concat());
    assert_eq!(f.add("p"), "1 added, 1 updated");
    f.copy("p/a.bmp", "p/copy.bmp");
    assert_eq!(f.add("p"), "1 added, 2 unchanged");
    assert_eq!([f.value("p/a.bmp"), f.value("p/original.bmp")], [Some("p/a.bmp".into()), None]);
}

#[test]
fn a_backup_of_an_unplugged_drive_is_not_a_move() {
    for (mount_point_stays, scanned) in
        [(false, &["backup"][..]), (true, &["backup"]), (true, &["backup", "drive"])]
    {
        let f = indexed(&["drive/a.bmp", "drive/sub/b.bmp"], "drive");
        f.copy("drive/a.bmp", "backup/a.bmp");
        f.copy("drive/sub/b.bmp", "backup/sub/b.bmp");
        f.rename("drive", "away");
        if mount_point_stays {
            std::fs::create_dir(f.path("drive")).unwrap();
        }
        assert_eq!(f.add_with(scanned, AddOptions::new().prune(true)), "2 added");
        assert_eq!(f.value("drive/a.bmp").unwrap(), "drive/a.bmp");
    }
}

#[test]
fn a_backup_of_a_swapped_drive_is_not_a_move() {
    for scanned in [&["backup"][..], &["backup", "drive"]] {
        let f = indexed(&["drive/a.bmp"], "drive");
        f.copy("drive/a.bmp", "backup/a.bmp");
        f.rename("drive", "away");
        f.write("drive/notes.txt", "another card");
        assert_eq!(f.add_with(scanned, AddOptions::new().prune(true)), "1 added");
        assert_eq!(f.value("drive/a.bmp").unwrap(), "drive/a.bmp");
    }
}

#[test]
fn equal_files_each_keep_their_own_value() {
    let f = Fixture::new();
    let names = ["p/a.bmp", "p/b.bmp", "p/c.bmp"];
    names.iter().for_each(|name| f.write(name, picture(0)));
    f.add("p");
    names.iter().for_each(|name| f.set_value(name, name));
    let moves = [("p/a.bmp", "p/y.bmp"), ("p/b.bmp", "p/z.bmp"), ("p/c.bmp", "p/x.bmp")];
    moves.iter().for_each(|(from, to)| f.rename(from, to));
    assert_eq!(f.add("p"), "3 moved");
    moves.iter().for_each(|(from, to)| assert_eq!(f.value(to).unwrap(), *from));
}

#[test]
#[cfg_attr(windows, ignore = "making a symbolic link takes a privilege")]
fn a_folder_that_gives_way_to_a_link_moves_to_the_target() {
    let f = indexed(&["p/2020/a.bmp", "p/b.bmp"], "p");
    f.rename("p/2020", "archive");
    f.link("p/2020", "../archive");
    assert_eq!(
        (f.add("p"), f.keys()),
        ("1 moved, 1 unchanged".into(), vec!["archive/a.bmp".into(), "p/b.bmp".into()])
    );
}

#[test]
fn values_follow_their_pictures_through_any_shuffle_of_names() {
    for seed in seeds(12) {
        let (f, mut rng) = (Fixture::new(), fastrand::Rng::with_seed(seed));
        let mut names: Vec<_> = (0..12).map(|number| format!("p/{}/{number}.bmp", number % 3)).collect();
        let mut held: BTreeMap<_, _> = (0..8).zip(names.clone()).collect();
        held.iter().for_each(|(seed, name)| f.write(name, picture(*seed)));
        f.add("p");
        held.iter().for_each(|(seed, name)| f.set_value(name, &seed.to_string()));
        f.decoded();
        for _ in 0..3 {
            rng.shuffle(&mut names);
            held.iter().for_each(|(seed, name)| f.rename(name, &format!("aside/{seed}")));
            held = (0..8).zip(names.clone()).collect();
            held.iter().for_each(|(seed, name)| f.rename(&format!("aside/{seed}"), name));
            f.add("p");
            assert_eq!((f.keys().len(), f.decoded()), (8, 0));
            for (seed, name) in &held {
                assert!(f.holds(name, *seed));
                assert_eq!(f.value(name), Some(seed.to_string()));
            }
        }
    }
}
