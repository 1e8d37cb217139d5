//! What each kind of query means, and how a wrong one is refused.

use fastrand::Rng;
use quipdb::{
    Colour, Database, Descriptor, Entry, Error, Key, Node, Options, Plan, Prefix, Query, Rect, Schema,
    frontend,
};
use tempfile::TempDir;

use crate::support::{entry, schema};

fn filled(schema: Schema, rows: usize) -> (Database, TempDir) {
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), Rng::with_seed(1));
    let db = Options::new().schema(schema).open(&folder).unwrap();
    db.insert_all((0..rows).map(|row| entry(&mut rng, db.schema(), row.to_string()))).unwrap();
    db.compact().unwrap();
    (db, folder)
}

fn node(name: &str) -> Node {
    name.parse().unwrap()
}

/// Settings such as `region=00;translate`.
fn ask(query: Query, settings: &str) -> quipdb::Result<Query> {
    let mut settings = settings.split(';').filter(|setting| !setting.is_empty());
    settings.try_fold(query, |query, setting| {
        let (name, value) = setting.split_once('=').unwrap_or((setting, ""));
        frontend::set(query, name, value)
    })
}

#[test]
fn paint_compares_only_mean_colours_and_can_move() {
    let (db, _folder) = filled(schema(3, &["colour"]), 300);
    let mut bytes = [77; 189];
    // Node 031, the third in the third row, is the 19th of the array.
    bytes[18 * 9..][..3].copy_from_slice(&[0x33, 0x66, 0xff]);
    db.insert(Entry::new("blue", Descriptor::new().with("colour", bytes))).unwrap();
    db.commit().unwrap();
    for text in ["031=#3366ff", " 031 = #36F , ", "031=3366FF"] {
        let found = &db.search(&frontend::parse_paint(text).unwrap()).unwrap()[0];
        assert_eq!((&found.record.key, found.distance), (&Key::from("blue"), 0.0));
    }
    let found =
        &db.search(&Query::paint([(node("000"), Colour([0x33, 0x66, 0xf0]))]).translate()).unwrap()[0];
    assert_eq!(found.rect, Rect { x: 0.75, y: 0.5, width: 0.25, height: 0.25 });
    assert!((found.distance - (15.0_f64 * 15.0 / 3.0).sqrt() / 255.0).abs() < 1e-12);
}

#[test]
fn vectors_equal_the_same_region_of_a_descriptor() {
    let (db, _folder) = filled(schema(3, &["colour"]), 300);
    let stored = db.snapshot().get("7").unwrap().unwrap().descriptor;
    let vector = |position: usize| stored.get("colour").unwrap()[position * 9..][..9].to_vec();
    let given = Query::vectors([(node("03"), vector(4)), (node("001"), vector(6))]);
    assert_eq!(
        db.search(&given).unwrap(),
        db.search(&ask(Query::key("7"), "region=001, 03").unwrap()).unwrap()
    );
}

#[test]
fn a_sub_image_match_names_its_quadrant_and_the_first_equal_placement_wins() {
    let (db, _folder) = filled(schema(3, &["colour"]), 300);
    let found = db.search(&ask(Query::key("9"), "quadrant=02;sub-image;k=300").unwrap()).unwrap();
    let own = found.iter().find(|found| found.record.key == "9").unwrap();
    assert_eq!((own.quadrant, own.distance), (Some(node("02")), 0.0));
    db.insert(Entry::new("plain", Descriptor::new().with("colour", [9; 189]))).unwrap();
    db.commit().unwrap();
    let found =
        &db.search(&ask(Query::key("plain"), "sub-image;rotate;mirror;within=0").unwrap()).unwrap()[0];
    assert_eq!((found.quadrant, found.transform), (Some(node("00")), quipdb::Transform::None));
}

#[test]
fn the_default_is_ten_unless_there_is_a_threshold() {
    let (db, _folder) = filled(Schema::default(), 40);
    let count = |settings| db.search(&ask(Query::key("0"), settings).unwrap()).unwrap().len();
    let counts = ["", "within=1", "within=1;k=3", "level-thresholds=1", "node-thresholds=00=1"].map(count);
    assert_eq!(counts, [10, 40, 3, 40, 40]);
}

#[test]
fn extreme_weights_count_as_their_limit() {
    let (db, _folder) = filled(Schema::default(), 40);
    let found = |settings| db.search(&ask(Query::key("0"), settings).unwrap()).unwrap();
    assert_eq!(found("weights=1e-320,1e300,1e300"), found("weights=0,1e300,1e300"));
    assert!(found("by=colour,shape;weights=1e-90,1,1").iter().all(|found| found.distance <= 1.0));
}

#[test]
fn a_path_prefix_covers_whole_components() {
    let ((db, _folder), mut rng) = (filled(Schema::default(), 50), Rng::with_seed(2));
    let keys = ["/p/2020", "/p/2020-raw/a", "/p/2020/a", "/p/2020/b/c", "/p/20200"];
    db.insert_all(keys.map(|key| entry(&mut rng, db.schema(), key))).unwrap();
    db.commit().unwrap();
    let found = db.search(&Query::key("0").prefix(Prefix::path("/p/2020/").unwrap())).unwrap();
    let mut found: Vec<_> = found.into_iter().map(|found| found.record.key).collect();
    found.sort();
    assert_eq!(found, ["/p/2020", "/p/2020/a", "/p/2020/b/c"]);
}

#[test]
fn each_stage_leaves_fewer_and_a_fixed_number_of_lines_is_kept() {
    let (db, _folder) = filled(schema(3, &["colour"]).with_lines(5).unwrap(), 2000);
    assert!(db.snapshot().stats().unwrap().nodes.iter().map(|node| node.lines).eq([5; 21]));
    let (found, explanation) =
        db.snapshot().explain(&Query::key("3").within(0.03).plan(Plan::Paper)).unwrap();
    let left = explanation.stages.map(|stage| stage.images);
    assert!(left[0] < 2000 && left.is_sorted_by(|a, b| a >= b) && left[1] > left[3], "{left:?}");
    assert_eq!((explanation.plan, left[3]), (Plan::Paper, found.len()));
}

#[test]
fn a_wrong_query_is_refused_with_its_cause() {
    let (db, _folder) = filled(schema(3, &["colour", "shape", "own:dims=4"]), 5);
    let refusal = |query: quipdb::Result<Query>| match query.and_then(|query| db.search(&query)) {
        Err(Error::Invalid(message) | Error::Schema(message)) => message,
        other => panic!("{other:?}"),
    };
    for (settings, cause) in [
        ("within=nan", "not NaN"),
        ("within=-0.1", "not -0.1"),
        ("k=0", "at least 1"),
        ("k=many", "\"many\" is not a valid number"),
        ("region=0000", "no node 0000"),
        ("region=04", "\"04\" is not a node"),
        ("region=00,01,013", "01 and 013 overlap"),
        ("region=00,00", "given twice"),
        ("region=", "no nodes"),
        ("region=00;by=shape", "no node 00 in shape"),
        ("region=00;sub-image", "takes no region"),
        ("region=00;node-weights=01=2", "01 is not among"),
        ("region=00;node-weights=00=0", "every node's weight is zero"),
        ("quadrant=03;region=00,011", "quadrant 03 has no node 011"),
        ("sub-image;node-thresholds=000=0.1", "nothing to compare"),
        ("translate", "needs one"),
        ("level=1", "goes with sub-image"),
        ("sub-image;level=3", "levels 1 to 2"),
        ("sub-image;by=shape", "nothing to compare"),
        ("weights=0,0,0", "every level's weight is zero"),
        ("weights=1,1", "has 3 levels"),
        ("weights=1,-1,1", "not -1"),
        ("dimension-weights=1,2", "9 are needed"),
        ("by=hue", "it has colour, shape, own"),
        ("by=colour=0", "every feature's weight is zero"),
        ("by=own;mirror", "needs the picture"),
        ("metric=l0.5", "at least 1"),
        ("metric=cosine", "not a metric"),
        ("plan=fast", "not a plan"),
        ("colour=red", "no such search setting"),
    ] {
        let message = refusal(ask(Query::key("0"), settings));
        assert!(message.contains(cause), "{settings}: {message}");
    }
    for (query, cause) in [
        (frontend::parse_paint("00=#12345"), "not a colour"),
        (frontend::parse_paint("00"), "NODE=COLOUR"),
        (frontend::parse_paint("00=123").map(|query| query.by("own", 1.0)), "colour or mean"),
        (Ok(Query::vectors([(node("00"), vec![1, 2])])), "has 2 values, but colour has 9"),
        (Ok(Query::descriptor(Descriptor::new().with("colour", [0; 188]))), "189 in all"),
        (Ok(Query::descriptor(Descriptor::new())), "lacks the feature colour"),
    ] {
        let message = refusal(query);
        assert!(message.contains(cause), "{message}");
    }
    assert!(matches!(db.search(&Query::key("absent")), Err(Error::UnknownKey(_))));
}

#[test]
fn any_key_survives_its_text_form() {
    let mut rng = Rng::with_seed(3);
    let pieces: [&[u8]; 11] =
        [b"$'", b"'", b"\\", b"\\x41", b"\n", b"\x1b[2J", b"\xff", "é".as_bytes(), b"a", b"\0", b"\""];
    for _ in 0..2000 {
        let key = Key::from(
            (0..rng.usize(1..6)).flat_map(|_| pieces[rng.usize(..11)]).copied().collect::<Vec<_>>(),
        );
        let (shown, json) = (key.to_string(), serde_json::to_value(&key).unwrap());
        assert!(!shown.contains(char::is_control), "{shown:?}");
        assert_eq!([Key::from_text(shown), Key::from_text(json.as_str().unwrap())], [key.clone(), key]);
    }
}

#[test]
fn names_stand_for_nodes_colours_and_the_feature() {
    let (db, _folder) = filled(schema(3, &["color", "shape"]), 300);
    let found = |settings: &str| db.search(&ask(Query::key("7"), settings).unwrap()).unwrap();
    for (named, plain) in [
        ("region=left", "region=00,02"),
        ("region=RIGHT", "region=01,03"),
        ("region=top,Left", "region=00,01,02"),
        ("region=bottom", "region=02,03"),
        ("region=centre", "region=003,012,021,030"),
        ("region=center,top-left", "region=00,012,021,030"),
        ("quadrant=top-right", "quadrant=01"),
        ("node-weights=bottom-left=3,top=0", "node-weights=02=3,00=0,01=0"),
        ("node-thresholds=bottom-right=0.2,right=0.3", "node-thresholds=03=0.2,01=0.3"),
        ("by=color", "by=colour"),
    ] {
        assert_eq!(found(named), found(plain), "{named}");
    }
    let painted = |cells| db.search(&frontend::parse_paint(cells).unwrap()).unwrap();
    assert_eq!(painted("top=Red, 03=rebeccapurple"), painted("00=f00,01=f00,03=639"));
    for (settings, cause) in [
        ("quadrant=left", "several nodes (00, 02)"),
        ("within=90", "from 0 to 1"),
        ("level-thresholds=0.1,5", "from 0 to 1"),
        ("node-weights=left=2,top=3", "two weights"),
    ] {
        let error = ask(Query::key("7"), settings).and_then(|query| db.search(&query)).unwrap_err();
        assert!(error.to_string().contains(cause), "{settings}: {error}");
    }
    assert!(db.search(&Query::key("7").within(1.5)).is_err());
}

#[test]
fn a_feature_of_the_caller_s_own_may_be_called_color() {
    let both = schema(2, &["colour", "color:dims=4"]);
    assert_eq!(both.feature("color").unwrap().dims(), 4);
}

#[test]
fn a_query_that_is_no_longer_wanted_is_not_run() {
    let (db, _folder) = filled(schema(3, &["colour"]), 30);
    assert!(matches!(db.search(&Query::key("7").until(|| true)), Err(Error::Interrupted)));
    assert_eq!(db.search(&Query::key("7").until(|| false)).unwrap().len(), 10);
}
