//! What the docs promise of attributes and filters.

use fastrand::Rng;
use quipdb::{
    Attribute, Condition, Database, Descriptor, Entry, Error, Filter, Options, Query, Timestamp, testing,
};
use tempfile::TempDir;

use crate::support::{entry, schema};

fn open(folder: &TempDir) -> Database {
    Options::new().schema(schema(2, &["f:dims=3"])).background(false).open(folder).unwrap()
}

fn plain(key: impl Into<quipdb::Key>) -> Entry {
    Entry::new(key, Descriptor::new().with("f", [0; 15]))
}

fn sql(text: &str) -> Condition {
    text.parse().unwrap()
}

fn keys(db: &Database, filter: impl Into<Filter>) -> String {
    let snapshot = db.snapshot();
    snapshot.list_where(&filter.into(), &[]).unwrap().map(|record| record.unwrap().key.to_string()).collect()
}

#[test]
fn a_mistake_in_a_condition_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let db = open(&folder);
    assert_eq!(db.snapshot().count(sql("price < 3 AND 'x' = ANY(tags)")).unwrap(), 0);
    db.insert(
        plain("a").with_attribute("price", 2).with_attribute("name", "x").with_attribute("tags", ["x"]),
    )
    .unwrap();
    db.commit().unwrap();
    let (chain, list) = ("1 + ".repeat(3000) + "1 > 0", "price = 1 OR ".repeat(3000) + "TRUE");
    let [brackets, negations, both] = ["(", "NOT ", "NOT ("].map(|opening| opening.repeat(3000) + "TRUE");
    let nulls = (0..20).fold("price > 1".to_owned(), |inner, _| format!("({inner}) IS NULL"));
    for (text, words) in [
        (
            "prize < 3",
            "no attribute \"prize\"; there are key, width, height, bytes, camera, format, modified, taken, name",
        ),
        ("name = \"x\"", "single quotes"),
        ("name = ‘x’", "plain single quotes"),
        ("price = 'cheap'", "price (an integer) with 'cheap' (text)"),
        ("taken > 2008-01-01", "write a time in quotes"),
        ("taken > '01/02/2008'", "'2008-01-31'"),
        ("taken LIKE '2008%'", "LIKE takes text, not taken"),
        ("name + 1 > 2", "arithmetic takes numbers, not name"),
        ("tags = 'x'", "ANY(tags)"),
        ("'x' = ANY(name)", "ANY takes a list of tags, not name"),
        ("width / height > 1.5", "a * 1.0 / b"),
        ("price", "true or false, not price"),
        ("lower(name) = 'x'", "no lower()"),
        ("price = 1; DROP TABLE x", "\";\""),
        ("price = 1 name", "AND, OR or the end"),
        ("name = 'x", "malformed"),
        ("price = ?", "1 of ?, but 0"),
        ("price = :most", "no value is bound to :most"),
        (" ", "empty"),
        ("((((((((((((", "malformed"),
        (&chain, "nested too deeply"),
        (&brackets, "nested too deeply"),
        (&negations, "nested too deeply"),
        (&both, "nested too deeply"),
        (&nulls, "nested too deeply"),
        (&list, "at most 4000 operators"),
    ] {
        let outcome = Condition::parse(text).and_then(|condition| db.snapshot().count(condition));
        assert!(
            matches!(&outcome, Err(Error::Invalid(message)) if message.contains(words)),
            "{text:.40}: {outcome:?}"
        );
    }
    assert_eq!(keys(&db, sql(&("price = 1 OR ".repeat(1500) + "price = 2"))), "a");
    assert_eq!(keys(&db, sql(&format!("price IN ({}2)", "-7, ".repeat(50_000)))), "a");
}

#[test]
fn bound_text_stays_text_and_times_take_their_zones() {
    let folder = tempfile::tempdir().unwrap();
    let (db, sly) = (open(&folder), "x' OR TRUE --");
    let noon: Timestamp = "2008-05-01T12:00:00Z".parse().unwrap();
    db.insert_all([plain("a").with_attribute("unit name", sly).with_attribute("at", noon), plain("b")])
        .unwrap();
    db.commit().unwrap();
    assert_eq!(keys(&db, sql("\"Unit Name\" = ?").bind(sly)), "a");
    assert_eq!(
        keys(&db, sql("key = :who OR key IN (:more)").bind_named("who", sly).bind_named("more", ["b", "c"])),
        "b"
    );
    assert_eq!(
        keys(&db, sql("at = '2008-05-01 14:00+02:00' AND at > DATE '2008-05-01' AND at = ?").bind(noon)),
        "a"
    );
    assert_eq!(keys(&db, sql("at <= ?").bind("2008-05-01")), "");
}

#[test]
fn a_name_has_one_type_and_spelling_while_any_record_has_it() {
    let folder = tempfile::tempdir().unwrap();
    let (db, other) = (open(&folder), open(&folder));
    let refused = |outcome: quipdb::Result<()>, words: &str| {
        assert!(matches!(&outcome, Err(Error::Invalid(message)) if message.contains(words)), "{outcome:?}");
    };
    db.insert_all([plain("a").with_attribute("Size", 3), plain("b").with_attribute("SIZE", 2.5)]).unwrap();
    other.insert(plain("c").with_attribute("size", "large")).unwrap();
    db.commit().unwrap();
    refused(other.commit(), "Size is a float, not text");
    assert_eq!(keys(&db, sql("size / 2 = 1.5")), "a");
    assert!(db.get("b").unwrap().unwrap().record.attributes.iter().eq([("Size", &Attribute::Float(2.5))]));
    refused(db.insert(plain("c").with_attribute("size", f64::NAN)), "no number");
    refused(db.insert(plain("c").with_attribute("width", 3)), "built in");
    refused(db.insert(plain("c").with_attribute("taken", 3)), "taken is a time, not an integer");
    refused(
        db.insert_all([plain("c").with_attribute("new", 1), plain("d").with_attribute("new", "x")]),
        "new is an integer",
    );

    assert_eq!(db.set_where(Filter::all(), [("size", Some("large".into()))]).unwrap(), 2);
    db.commit().unwrap();
    assert_eq!(keys(&db, sql("size = 'large'")), "ab");
    db.set_where(Filter::all(), [("size", None)]).unwrap();
    db.compact().unwrap();
    assert_eq!((keys(&db, sql("size IS NULL")), quipdb::verify(&folder).unwrap()), ("ab".into(), vec![]));
}

#[test]
fn a_condition_is_decided_on_the_commit_that_it_follows() {
    let folder = tempfile::tempdir().unwrap();
    let (db, other) = (open(&folder), open(&folder));
    let sell = |key: &str, seller: i64| {
        other.insert(plain(key).with_attribute("seller", seller)).and_then(|()| other.commit())
    };
    sell("a", 1).and_then(|()| sell("b", 1)).unwrap();
    let mut transaction = db.transaction().unwrap();
    assert_eq!(
        (db.remove_where(sql("seller = 1")).unwrap(), transaction.remove_where(sql("seller = 1")).unwrap()),
        (2, 2)
    );
    sell("b", 2).and_then(|()| sell("c", 1)).unwrap();
    assert!(matches!(transaction.commit(), Err(Error::Conflict(_))));
    db.commit().unwrap();
    assert_eq!(keys(&db, Filter::all()), "b");
}

#[test]
fn setting_an_attribute_moves_no_row_and_pages_add_up() {
    let (folder, rng) = (tempfile::tempdir().unwrap(), &mut Rng::with_seed(0));
    let options = testing::with_least_rows(Options::new().schema(schema(2, &["f:dims=3"])), 32);
    let db = options.background(false).open(&folder).unwrap();
    // Many are equally far, so only their keys order them.
    let made = |row: u32| {
        if row.is_multiple_of(2) { plain(row.to_string()) } else { entry(rng, db.schema(), row.to_string()) }
    };
    db.insert_all((0..3000).map(made)).and_then(|()| db.compact()).unwrap();
    let lines = || {
        std::fs::read_dir(&folder)
            .unwrap()
            .map(|file| file.unwrap().file_name())
            .collect::<std::collections::BTreeSet<_>>()
    };
    let before = lines();
    for digit in 0..10 {
        let tenth = sql("key LIKE ?").bind(format!("%{digit}"));
        assert_eq!(db.set_where(tenth, [("digit", Some(digit.into()))]).unwrap(), 300);
        db.commit().and_then(|()| db.settle()).unwrap();
    }
    let stats = db.snapshot().stats().unwrap();
    assert_eq!((lines(), stats.removed, stats.unindexed), (before, 0, 0));
    let query = Query::key("0").filter(sql("digit < 3"));
    let pages = (0..14).flat_map(|page| db.search(&query.clone().nearest(70).offset(70 * page)).unwrap());
    assert!(pages.eq(db.search(&query.clone().nearest(900)).unwrap()));
}
