//! Typed keys and prefixes, and the records of the files that are present.

use std::path::PathBuf;

use quipdb::frontend::read_path_list;
use quipdb::{AddOptions, Filter, Key, Prefix, frontend};

use crate::fixture::{Fixture, picture};
use crate::support::{entry, seeds};

fn covered(f: &Fixture, filter: &Filter) -> Vec<String> {
    let passing: Vec<_> = f.db.snapshot().list_where(filter, &[]).unwrap().map(Result::unwrap).collect();
    let passes: Vec<_> =
        f.db.snapshot().list(None).map(|record| passing.contains(&record.unwrap())).collect();
    f.keys().into_iter().zip(passes).filter_map(|(key, passes)| passes.then_some(key)).collect()
}

#[test]
#[cfg_attr(windows, ignore = "making a symbolic link takes a privilege")]
fn typed_paths_resolve_as_add_does_even_once_the_file_is_gone() {
    let f = Fixture::with(&["p/2020/a.bmp", "p/2020-raw/b.bmp"]);
    f.link("alias", "p");
    f.add("p");
    f.delete("p/2020");
    let snapshot = f.db.snapshot();
    assert_eq!(
        frontend::resolve_key(&snapshot, f.key("alias/./2020/x/../a.bmp")).unwrap(),
        f.key("p/2020/a.bmp")
    );
    for typed in ["p/2020", "alias/2020/", "p//2020"] {
        assert_eq!(
            covered(&f, &frontend::resolve_prefix(&snapshot, f.key(typed)).unwrap().into()),
            ["p/2020/a.bmp"]
        );
    }
    assert_eq!(covered(&f, &frontend::resolve_prefix(&snapshot, f.key("p/2020-")).unwrap().into()), [""; 0]);
    assert!(
        frontend::resolve_prefix(&snapshot, "").is_err() && frontend::resolve_key(&snapshot, "").is_err()
    );
}

#[test]
fn keys_that_are_not_paths_are_taken_as_typed() {
    let (f, mut rng) = (Fixture::new(), fastrand::Rng::with_seed(0));
    for key in ["set10/a", "set2/a", "trip (2) raw/a", "user7:a", "user77:a", "odd\nkey"] {
        f.db.insert(entry(&mut rng, f.db.schema(), key)).unwrap();
    }
    f.db.commit().unwrap();
    let snapshot = f.db.snapshot();
    let under = |typed| covered(&f, &frontend::resolve_prefix(&snapshot, typed).unwrap().into()).join(" ");
    assert_eq!(
        ["set2", "set2/", "set1", "user7:", "user7"].map(under),
        ["set2/a", "set2/a", "", "user7:a", ""]
    );
    assert_eq!(["trip (2)", "trip ", "trip (2) raw"].map(under), ["", "", "trip (2) raw/a"]);
    assert_eq!(frontend::resolve_key(&snapshot, Key::from("odd\nkey").to_string()).unwrap(), "odd\nkey");
    for (old, new) in [("set2", "set3/"), ("user7:", "user8:")] {
        let (old, new) = frontend::resolve_rename(&snapshot, old, new).unwrap();
        assert_eq!(f.db.rename_prefix(&old, &new).unwrap(), 1);
    }
    f.db.commit().unwrap();
    assert_eq!(f.keys()[1..], ["set10/a", "set3/a", "trip (2) raw/a", "user77:a", "user8:a"]);
}

#[test]
fn present_covers_exactly_the_files_that_are_there_unchanged() {
    for seed in seeds(20) {
        let (f, mut rng) = (Fixture::new(), fastrand::Rng::with_seed(seed));
        for _ in 0..30 {
            let name: String = (0..rng.usize(1..4)).map(|_| rng.choice(['a', 'b', '-']).unwrap()).collect();
            f.write(format!("{}/{name}", rng.choice(["p", "p/x", "p/x-", "p-"]).unwrap()), picture(0));
        }
        f.add("");
        let (mut expected, share) = (f.keys(), rng.choice([0.0, 0.1, 0.5, 1.0]).unwrap());
        expected.retain(|name| {
            let stale = rng.f64() < share;
            match (stale, rng.bool()) {
                (true, true) => f.delete(name),
                (true, false) => f.write(name, "changed"),
                _ => {}
            }
            !stale && name.starts_with("p/")
        });
        let present = frontend::present(&f.db.snapshot(), [f.path("p")], &AddOptions::new()).unwrap();
        assert_eq!(covered(&f, &present), expected);
        expected.retain(|name| name.starts_with("p/x/"));
        assert_eq!(covered(&f, &present.and(Prefix::path(f.key("p/x")).unwrap())), expected);
    }
}

#[test]
fn path_lists_are_lines_or_parted_by_nuls() {
    let utf16: Vec<_> = "\u{feff}a b \r\nc\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for list in [&b"a b \nc"[..], b"\xef\xbb\xbfa b \r\n\r\nc\r\n", b"a b \0c\0", b"a b \0c\0\n", &utf16] {
        assert_eq!(read_path_list(list), ["a b ", "c"].map(PathBuf::from));
    }
    for list in [&b"a\nb\0"[..], b"$'a\\nb'\n"] {
        assert_eq!(read_path_list(list), [PathBuf::from("a\nb")]);
    }
}

#[test]
fn excludes_apply_to_any_keys() {
    let (f, rng) = (Fixture::new(), &mut fastrand::Rng::with_seed(0));
    let keys = ["a", "a/raw", "a/raw/b", "a/raws", "b.gif", "b.gif.png", "c/d"];
    f.db.insert_all(keys.map(|key| entry(rng, f.db.schema(), key))).and_then(|()| f.db.commit()).unwrap();
    let (snapshot, options) = (f.db.snapshot(), AddOptions::new().exclude("raw").exclude("*.gif"));
    let left = frontend::not_excluded(&snapshot, &options).unwrap();
    assert_eq!(
        (covered(&f, &left), snapshot.count(&left).unwrap()),
        (["a", "a/raws", "b.gif.png", "c/d"].map(String::from).into(), 4)
    );
    assert_eq!(snapshot.count(left.and(Prefix::path("a/raw").unwrap())).unwrap(), 0);
}
