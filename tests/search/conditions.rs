//! Random attributes, updates and conditions, beside SQLite and a brute force.

use std::collections::BTreeMap;

use fastrand::Rng;
use itertools::Itertools;
use quipdb::testing::{self, Cpu};
use quipdb::{
    Alteration, Attribute, AttributeType, Condition, Database, Descriptor, Entry, Filter, Key, Options, Plan,
    Timestamp,
};
use rusqlite::types::Value;
use rusqlite::{Connection, params_from_iter};

use crate::support::brute_force::Question;
use crate::support::{descriptor, entry, schema, seeds};

const NAMES: [(&str, AttributeType); 8] = [
    ("few", AttributeType::Integer),
    ("many", AttributeType::Integer),
    ("price", AttributeType::Float),
    ("word", AttributeType::Text),
    ("order", AttributeType::Text),
    ("sold", AttributeType::Boolean),
    ("date", AttributeType::Time),
    ("tags", AttributeType::Tags),
];
const WORDS: [&str; 10] = ["", "a", "A", "ab", "b%", "b_", "it's", "é", "É", "a\nb"];

fn value(rng: &mut Rng, name: &str) -> Attribute {
    match name {
        "few" => rng.i64(-2..4).into(),
        "many" if rng.u8(..40) == 0 => [i64::MIN, i64::MAX, 1 << 53, (1 << 53) + 1][rng.usize(..4)].into(),
        "many" => rng.i64(-900..900).into(),
        "price" if rng.u8(..4) == 0 => rng.i64(-3..9).into(),
        "price" => [0.0, -0.0, 2.5, 9007199254740992.0, (rng.f64() * 1280.0).round() / 64.0 - 5.0]
            [rng.usize(..9).min(4)]
        .into(),
        "word" => WORDS[rng.usize(..WORDS.len())].into(),
        "order" => format!("{}{}", WORDS[rng.usize(..4)], rng.u32(..700)).into(),
        "sold" => rng.bool().into(),
        "date" => Timestamp::from_second(rng.i64(-400..400) * 43_200).unwrap().into(),
        _ => (0..rng.usize(..4))
            .map(|_| ["x", "y", "x y", "rare"][rng.usize(..100).pow(2) / 3200].to_owned())
            .collect_vec()
            .into(),
    }
}

fn for_sqlite(value: Option<&Attribute>) -> Value {
    match value {
        None => Value::Null,
        Some(Attribute::Integer(number)) => Value::Integer(*number),
        Some(Attribute::Float(number)) => Value::Real(*number),
        Some(Attribute::Text(text)) => Value::Text(text.clone()),
        Some(Attribute::Boolean(truth)) => Value::Integer((*truth).into()),
        Some(Attribute::Time(time)) => Value::Integer(time.as_microsecond()),
        Some(Attribute::Tags(tags)) => Value::Text(format!("|{}|", tags.join("|"))),
    }
}

/// One condition, as we and as SQLite spell it.
struct Writer<'a> {
    rng: &'a mut Rng,
    texts: [String; 2],
    bound: Vec<Attribute>,
}

impl Writer<'_> {
    fn put(&mut self, text: &str) {
        self.spell(text, text);
    }

    fn spell(&mut self, own: &str, theirs: &str) {
        self.texts.iter_mut().zip([own, theirs]).for_each(|(text, more)| *text += &format!("{more} "));
    }

    fn one_of(&mut self, choices: &[&str]) {
        let choice = choices[self.rng.usize(..choices.len())];
        self.put(choice);
    }

    fn name(&mut self, name: &str) {
        let own = if self.rng.bool() { name.to_uppercase() } else { name.to_owned() };
        self.spell(&own, &format!("\"{name}\""));
    }

    fn constant(&mut self, like: &str) {
        let value = match like {
            "key" => format!("k{}", self.rng.u32(..3000)).into(),
            "width" => self.rng.u32(..9).into(),
            name => value(self.rng, name),
        };
        match value {
            _ if self.rng.u8(..25) == 0 => self.put("NULL"),
            _ if self.rng.u8(..3) == 0 => {
                self.put("?");
                self.bound.push(value);
            }
            Attribute::Text(text) => self.put(&format!("'{}'", text.replace('\'', "''"))),
            Attribute::Time(time) => self.spell(&format!("'{time}'"), &time.as_microsecond().to_string()),
            _ => self.put(&value.to_string()),
        }
    }

    fn number(&mut self, depth: u8) {
        let name = ["few", "many", "price", "width"][self.rng.usize(..4)];
        match self.rng.u8(..2 + depth.min(1) * 3) {
            0 => self.name(name),
            1 => self.constant(name),
            2 => {
                self.put("- (");
                self.number(depth - 1);
                self.put(")");
            }
            _ => {
                self.put("(");
                self.number(depth - 1);
                self.one_of(&["+", "-", "*", "/", "%"]);
                self.number(depth - 1);
                self.put("+ 0 )");
            }
        }
    }

    fn comparison(&mut self) {
        self.one_of(&["=", "<>", "!=", "<", "<=", ">", ">=", "IS DISTINCT FROM", "IS NOT DISTINCT FROM"]);
    }

    fn condition(&mut self, depth: u8) {
        let name =
            ["few", "many", "price", "word", "order", "sold", "date", "key", "width"][self.rng.usize(..9)];
        let text = ["word", "order", "key"][self.rng.usize(..3)];
        self.put("(");
        match self.rng.u8(..11 + depth.min(1) * 12) {
            0 | 1 => (self.name(name), self.comparison(), self.constant(name)).0,
            2 => (self.constant(name), self.comparison(), self.name(name)).0,
            3 => (self.number(2), self.comparison(), self.number(1)).0,
            4 => (self.name(text), self.comparison(), self.name("order")).0,
            5 => {
                self.name(name);
                self.one_of(&["BETWEEN", "NOT BETWEEN"]);
                (self.constant(name), self.put("AND"), self.constant(name)).0
            }
            6 => {
                self.name(name);
                self.one_of(&["IN (", "NOT IN ("]);
                for item in 0..[0, 1, 3, 3, 60][self.rng.usize(..5)] {
                    self.put(if item > 0 { "," } else { "" });
                    self.constant(name);
                }
                self.put(")");
            }
            7 => {
                self.name(text);
                self.one_of(&["LIKE", "NOT LIKE"]);
                self.one_of(&[
                    "'a%'",
                    "'%1%'",
                    "'_'",
                    "'%B'",
                    "'é'",
                    "'K__'",
                    "'%'",
                    "'b!%' ESCAPE '!'",
                    "'a_b'",
                    "NULL",
                ]);
            }
            8 => (self.name(NAMES[usize::from(depth) % 2 * 7].0), self.one_of(&["IS NULL", "IS NOT NULL"])).0,
            9 => {
                let tag = ["x", "y", "x y", "rare", "none"][self.rng.usize(..5)];
                self.spell(&format!("'{tag}' = ANY(tags)"), &format!("instr(tags, '|{tag}|') > 0"));
            }
            10 => self.one_of(&["sold", "NOT sold", "TRUE", "NULL", "sold = 1"]),
            11..14 => (self.put("NOT"), self.condition(depth - 1)).0,
            14 => {
                (self.condition(depth - 1), self.one_of(&["IS TRUE", "IS NOT TRUE", "IS FALSE", "IS NULL"])).0
            }
            _ => {
                self.condition(depth - 1);
                for _ in 0..self.rng.usize(1..3) {
                    self.one_of(&["AND", "OR"]);
                    self.condition(depth - 1);
                }
            }
        }
        self.put(")");
    }
}

/// The database, and what it should equal.
struct Twins {
    db: Database,
    sqlite: Connection,
    model: BTreeMap<Key, Entry>,
}

impl Twins {
    fn put(&mut self, entry: Entry) {
        let record = &entry.record;
        let own = NAMES.iter().map(|(name, _)| for_sqlite(record.attributes.get(name)));
        let values =
            [Value::Text(record.key.to_string()), Value::Integer(record.width.into())].into_iter().chain(own);
        let mut replace =
            self.sqlite.prepare_cached("replace into records values (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)").unwrap();
        replace.execute(params_from_iter(values)).unwrap();
        self.model.insert(record.key.clone(), entry);
    }

    fn remove(&mut self, key: &Key) -> Option<Entry> {
        self.sqlite.execute("delete from records where key = ?", [key.to_string()]).unwrap();
        self.model.remove(key)
    }

    fn set(&mut self, key: &Key, settings: &[(&str, Option<Attribute>)]) {
        let mut entry = self.model[key].clone();
        settings.iter().for_each(|(name, value)| entry.record.attributes.set(*name, value.clone()));
        self.put(entry);
    }

    /// A condition, and the keys that SQLite says pass it.
    fn condition(&self, rng: &mut Rng) -> (Condition, Vec<Key>) {
        let (depth, mut writer) = (rng.u8(..4), Writer { rng, texts: Default::default(), bound: Vec::new() });
        writer.condition(depth);
        let (Writer { texts: [own, theirs], bound, .. }, key) =
            (writer, |row: &rusqlite::Row| row.get::<_, String>(0));
        let mut select =
            self.sqlite.prepare(&format!("select key from records where {theirs} order by key")).unwrap();
        let keys = select.query_map(params_from_iter(bound.iter().map(Some).map(for_sqlite)), key).unwrap();
        (
            bound.into_iter().fold(own.parse().unwrap(), Condition::bind),
            keys.map(|key| key.unwrap().into()).collect(),
        )
    }

    fn churn(&mut self, rng: &mut Rng, changes: usize) {
        for _ in 0..changes {
            let key = Key::from(format!("k{}", rng.u32(..3000)));
            let setting = |rng: &mut Rng, name| (name, (rng.u8(..5) > 0).then(|| value(rng, name)));
            let settings = [(); 2].map(|()| NAMES[rng.usize(..8)].0).map(|name| setting(rng, name));
            match rng.u32(..200) {
                0 => {
                    let (condition, keys) = self.condition(rng);
                    assert_eq!(
                        self.db.set_where(condition.clone(), settings.clone()).unwrap(),
                        keys.len(),
                        "{condition:?}"
                    );
                    keys.iter().for_each(|key| self.set(key, &settings));
                }
                1 => {
                    let ((condition, mut keys), prefix) =
                        (self.condition(rng), format!("k{}", rng.u8(10..30)));
                    keys.retain(|key| key.as_bytes().starts_with(prefix.as_bytes()));
                    let filter = Filter::from(condition).and(quipdb::Prefix::bytes(prefix).unwrap());
                    assert_eq!(self.db.remove_where(&filter).unwrap(), keys.len(), "{filter:?}");
                    keys.iter().for_each(|key| drop(self.remove(key)));
                }
                2..20 => assert_eq!(self.db.remove(&key).unwrap(), self.remove(&key).is_some()),
                20..80 if self.db.set_attributes(&key, settings.clone()).unwrap() => {
                    self.set(&key, &settings)
                }
                _ => {
                    let mut entry = entry(rng, self.db.schema(), key);
                    if rng.u8(..5) == 0 {
                        let (name, bytes) = entry.descriptor.features().nth(rng.usize(..2)).unwrap();
                        entry.descriptor = Descriptor::new().with(name, bytes);
                    }
                    entry.record.width = rng.u32(..9);
                    NAMES
                        .map(|(name, _)| setting(rng, name))
                        .into_iter()
                        .for_each(|(name, value)| entry.record.attributes.set(name, value));
                    self.db.insert(entry.clone()).unwrap();
                    self.put(entry);
                }
            }
        }
        self.db.commit().unwrap();
    }

    /// Returns whether some records passed and some did not.
    fn check(&self, rng: &mut Rng) -> bool {
        let ((condition, mut keys), snapshot) = (self.condition(rng), self.db.snapshot());
        let mut filter = Filter::from(condition);
        if rng.u8(..5) == 0 {
            let allowed =
                (0..1500).map(|_| Key::from(format!("k{}", rng.u32(..4000)))).sorted().collect_vec();
            keys.retain(|key| allowed.binary_search(key).is_ok());
            filter = filter.and(Filter::among(allowed));
        }
        let listed = snapshot.list_where(&filter, &[]).unwrap_or_else(|cause| panic!("{cause}: {filter:?}"));
        assert!(
            listed.map(Result::unwrap).eq(keys.iter().map(|key| self.model[key].record.clone())),
            "{filter:?}"
        );

        let (feature, offset) = (["f", "g"][rng.usize(..2)], [0, 0, 3, 40][rng.usize(..4)]);
        let question = Question {
            nearest: 10 + offset,
            region: (rng.u8(..3) == 0).then(|| vec![format!("0{}", rng.u8(..4))]),
            ..Question::new(descriptor(rng, snapshot.schema()), feature)
        };
        let (having, lacking): (Vec<_>, Vec<_>) = keys
            .iter()
            .map(|key| &self.model[key])
            .partition(|entry| entry.descriptor.get(feature).is_some());
        let all = snapshot.search(&question.query().filter(&filter)).unwrap();
        question.check(&question.answer(snapshot.schema(), having.into_iter()).unwrap(), &all);
        let page = question.query().filter(&filter).nearest(10).offset(offset);
        assert_eq!(snapshot.passed_over(&page).unwrap().lacking.values().sum::<usize>(), lacking.len());
        // A new snapshot remembers no filter, so each instruction set works it out.
        let cpu = rng.choice(Cpu::all()).unwrap();
        let snapshot = testing::with_cpu(quipdb::Snapshot::open(self.db.path()).unwrap(), cpu);
        for plan in [Plan::Auto, Plan::Lines, Plan::Scan, Plan::Paper] {
            let found = snapshot.search(&page.clone().plan(plan)).unwrap();
            assert_eq!(found, all.get(offset..).unwrap_or_default(), "{plan} on {cpu:?}: {filter:?}");
        }
        (1..self.model.len()).contains(&keys.len())
    }
}

#[test]
fn conditions_agree_with_sqlite_and_searches_with_a_brute_force() {
    for seed in seeds(3) {
        let (folder, rng) = (tempfile::tempdir().unwrap(), &mut Rng::with_seed(seed));
        let db = Options::new()
            .schema(schema(2, &["f:dims=3", "g:dims=2"]))
            .background(false)
            .open(&folder)
            .unwrap();
        db.alter(&NAMES.iter().fold(Alteration::new(), |all, (name, kind)| all.add_attribute(*name, *kind)))
            .unwrap();
        let sqlite = Connection::open_in_memory().unwrap();
        let table = "create table records (key primary key, width, few, many, price real, word, \"order\", sold, date, tags)";
        sqlite.execute(table, []).unwrap();
        let (mut twins, mut telling) = (Twins { db, sqlite, model: BTreeMap::new() }, 0);
        for step in 0..12 {
            twins.churn(rng, [1500, 3, 200, 40][step % 4]);
            match step {
                2 | 10 => twins.db.compact().unwrap(),
                5 => testing::insert_lines(&twins.db, &|| Ok(())).unwrap(),
                7 => testing::recluster_from(&twins.db, 1, &|| Ok(())).unwrap(),
                8 => twins.db.settle().unwrap(),
                _ => {}
            }
            telling += (0..50).filter(|_| twins.check(rng)).count();
        }
        assert!(telling > 300, "{telling}");
        assert_eq!(quipdb::verify(&folder).unwrap(), []);
    }
}
