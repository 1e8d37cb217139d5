//! Every plan on every instruction set equals a brute force, in every state of the tree.

use std::collections::BTreeMap;

use fastrand::Rng;
use itertools::Itertools;
use quipdb::testing::{self, Cpu};
use quipdb::{Component, Database, Entry, Error, FeatureSpec, Key, Options, Plan, Schema, Symmetry};
use tempfile::TempDir;

use crate::support::brute_force::{Question, TURNING, names};
use crate::support::{descriptor, entry, schema, seeds};

/// A database and the map that it should equal.
struct Twins {
    db: Database,
    model: BTreeMap<Key, Entry>,
    _folder: TempDir,
}

impl Twins {
    fn new(schema: Schema) -> Twins {
        let folder = tempfile::tempdir().unwrap();
        let db = Options::new().schema(schema).background(false).open(&folder).unwrap();
        Twins { db, model: BTreeMap::new(), _folder: folder }
    }

    fn put(&mut self, entry: Entry) {
        self.model.insert(entry.record.key.clone(), entry.clone());
        self.db.insert(entry).unwrap();
    }

    /// Adds, replaces, repeats and removes, and commits.
    fn churn(&mut self, rng: &mut Rng, changes: usize) {
        let mut last = descriptor(rng, self.db.schema());
        for _ in 0..changes {
            let key = Key::from(format!("{}{}", ["a/", "b/"][rng.usize(..2)], rng.usize(..4 * changes)));
            match rng.usize(..10) {
                0 => assert_eq!(self.db.remove(&key).unwrap(), self.model.remove(&key).is_some()),
                1 => self.put(Entry::new(key, last.clone())),
                _ => {
                    last = descriptor(rng, self.db.schema());
                    self.put(Entry::new(key, last.clone()).with_value([rng.u8(..)]));
                }
            }
        }
        self.db.commit().unwrap();
    }

    /// Returns how many matches there were.
    fn check(&self, question: &Question) -> usize {
        let Some(answer) = question.answer(self.db.schema(), self.model.values()) else {
            assert!(matches!(self.db.search(&question.query()), Err(Error::Invalid(_))), "{question:?}");
            return 0;
        };
        let first = self.db.search(&question.query()).unwrap();
        question.check(&answer, &first);
        for cpu in Cpu::all() {
            for plan in [Plan::Auto, Plan::Lines, Plan::Scan, Plan::Paper] {
                let found =
                    testing::with_cpu(self.db.snapshot(), cpu).search(&question.query().plan(plan)).unwrap();
                assert_eq!(found, first, "{plan} on {cpu:?}: {question:?}");
            }
        }
        first.len()
    }

    fn example(&self, rng: &mut Rng) -> quipdb::Descriptor {
        let stored = self.model.values().nth(rng.usize(..=2 * self.model.len()));
        stored.map_or_else(|| descriptor(rng, self.db.schema()), |entry| entry.descriptor.clone())
    }

    /// Calls `ask` with rows on no line, after clustering, with a tail, after an insert, and after re-clustering.
    fn through_every_state(&mut self, rng: &mut Rng, rows: usize, mut ask: impl FnMut(&Twins, &mut Rng)) {
        self.churn(rng, rows);
        ask(self, rng);
        self.db.compact().unwrap();
        ask(self, rng);
        for _ in 0..2 {
            self.churn(rng, rows);
            ask(self, rng);
            testing::insert_lines(&self.db, &|| Ok(())).unwrap();
            assert_eq!(self.db.snapshot().stats().unwrap().unindexed, 0);
            ask(self, rng);
        }
        assert_eq!(quipdb::verify(self.db.path()).unwrap(), []);
        self.db.compact().unwrap();
        ask(self, rng);
    }
}

fn random_schema(rng: &mut Rng) -> Schema {
    let levels = [2, 3, 3, 3, 4, 5][rng.usize(..6)];
    let feature = |rng: &mut Rng, name: &str| {
        let dims =
            if levels > 3 { [2, 3, 9][rng.usize(..3)] } else { [1, 2, 9, 9, 16, 33, 300][rng.usize(..7)] };
        let first = if rng.usize(..4) == 0 { rng.u8(..levels) } else { 0 };
        let last = if rng.usize(..4) == 0 || dims == 300 {
            rng.u8(first..levels.min(first + 2))
        } else {
            levels - 1
        };
        let mut symmetry = Symmetry::invariant(dims);
        if name == TURNING {
            symmetry.mirror[0] = Component::Negated(0);
            symmetry.rotate90.rotate_right(1);
        }
        FeatureSpec::new(name, dims).with_levels(first..=last).with_symmetry(symmetry)
    };
    let features: Vec<_> =
        ["still", TURNING][..rng.usize(1..=2)].iter().map(|name| feature(rng, name)).collect();
    let schema = Schema::new(levels, features).unwrap();
    if rng.usize(..4) == 0 { schema.with_lines(rng.usize(1..40)).unwrap() } else { schema }
}

fn random_question(twins: &Twins, rng: &mut Rng) -> Question {
    let schema = twins.db.schema();
    let (levels, specs) = (usize::from(schema.levels()), schema.features());
    let spec = &specs[rng.usize(..specs.len())];
    let mut question = Question::new(twins.example(rng), spec.name());
    let mut sometimes = |one_in: usize| rng.usize(..one_in) == 0;
    let [several, dimensions, by_level, by_node, node_limits, level_limits, prefix, quadrant, within] =
        [3, 4, 4, 5, 6, 6, 5, 8, 2].map(&mut sometimes);
    (question.rotate, question.mirror) = (sometimes(4), sometimes(4));
    let weights = |rng: &mut Rng, len: usize| {
        let mut weights: Vec<_> =
            (0..len).map(|_| [0.0, 0.001, 1.0, 0.5 + rng.f64()][rng.usize(..4)]).collect();
        weights[rng.usize(..len)] = 2.0;
        weights
    };
    question.exponent = [2.0, 2.0, 2.0, 1.0, 1.0, 1.5, 3.0, 7.0, 120.0, f64::INFINITY][rng.usize(..10)];
    if several {
        question.features = specs.iter().map(|spec| (spec.name().to_owned(), 0.1 + rng.f64())).collect();
    } else if dimensions {
        question.dimension_weights = Some(weights(rng, spec.dims()));
    }
    question.level_weights = by_level.then(|| weights(rng, levels));
    let mut nodes = names(levels);
    match rng.usize(..3) {
        0 => {
            nodes.retain(|name| spec.levels().contains(&(name.len() as u8 - 1)));
            let mut region: Vec<String> = Vec::new();
            for _ in 0..rng.usize(1..5) {
                let level = rng.u8(spec.levels());
                let name = rng
                    .choice(
                        nodes.iter().filter(|name| name.len() == usize::from(level) + 1).collect::<Vec<_>>(),
                    )
                    .unwrap();
                if !region.iter().any(|other| other.starts_with(name) || name.starts_with(other)) {
                    region.push(name.clone());
                }
            }
            nodes = region.clone();
            (question.region, question.translate) = (Some(region), rng.bool());
        }
        1 => (question.sub_image, question.level) = (true, rng.bool().then(|| rng.usize(1..levels))),
        _ => {}
    }
    if by_node {
        question.node_weights = [(rng.choice(&nodes).unwrap().clone(), 3.0 * rng.f64())].into();
    }
    nodes.retain(|name| question.weight(name) > 0.0);
    if node_limits {
        question.node_thresholds = rng
            .choose_multiple(nodes.iter(), 2)
            .into_iter()
            .map(|name| (name.clone(), 0.2 * rng.f64()))
            .collect();
    }
    if level_limits {
        question.level_thresholds =
            (1..=rng.usize(1..=levels)).map(|level| 0.05 * level as f64 * rng.f64()).collect();
    }
    question.quadrant = quadrant.then(|| format!("0{}", rng.usize(..4)));
    question.prefix = prefix.then(|| ["a/", "b/1", "c"][rng.usize(..3)].to_owned());
    question.nearest = [1, 3, 10, 40, usize::MAX][rng.usize(..5)];
    question.within = if within { 0.15 * rng.f64() } else { f64::INFINITY };
    question
}

#[test]
fn any_query_on_any_schema_equals_brute_force() {
    let mut matches = 0;
    for seed in seeds(16) {
        let mut rng = Rng::with_seed(seed);
        let mut twins = Twins::new(random_schema(&mut rng));
        let rows = [250, 200, 50, 12][usize::from(twins.db.schema().levels()) - 2];
        twins.through_every_state(&mut rng, rows, |twins, rng| {
            matches += (0..4).map(|_| twins.check(&random_question(twins, rng))).sum::<usize>();
        });
    }
    assert!(matches > 1000, "the queries find too little to prove anything");
}

#[test]
fn a_deep_index_equals_brute_force() {
    for seed in seeds(1) {
        let mut rng = Rng::with_seed(seed);
        let mut twins = Twins::new(schema(3, &["colour"]));
        twins.through_every_state(&mut rng, 9000, |twins, rng| {
            let whole = Question::new(twins.example(rng), "colour");
            assert_eq!(twins.check(&whole), 10);
            twins.check(&Question { within: 0.05, nearest: usize::MAX, ..whole.clone() });
            twins.check(&Question { sub_image: true, ..whole.clone() });
            twins.check(&Question { region: Some(vec!["01".into(), "030".into(), "022".into()]), ..whole });
        });
    }
}

#[test]
fn empty_and_one_image_databases_are_searched() {
    let (mut rng, mut twins) = (Rng::with_seed(0), Twins::new(Schema::default()));
    let question = Question::new(twins.example(&mut rng), "colour");
    for images in [0, 1] {
        assert_eq!(twins.check(&question), images);
        twins.db.compact().unwrap();
        assert_eq!(twins.check(&question), images);
        twins.put(entry(&mut rng, twins.db.schema(), "only"));
        twins.db.commit().unwrap();
    }
}

#[test]
fn thousands_of_identical_descriptors_come_in_key_order() {
    let (mut rng, mut twins) = (Rng::with_seed(0), Twins::new(schema(3, &["colour"])));
    let same = twins.example(&mut rng);
    let questions = [same.clone(), twins.example(&mut rng)].map(|example| Question::new(example, "colour"));
    for round in 0..3 {
        (0..2000).for_each(|_| twins.put(Entry::new(rng.u32(..).to_string(), same.clone())));
        twins.db.commit().unwrap();
        match round {
            1 => testing::insert_lines(&twins.db, &|| Ok(())).unwrap(),
            _ => twins.db.compact().unwrap(),
        }
        questions.iter().for_each(|question| assert_eq!(twins.check(question), 10));
        let all = Question { within: 0.0, nearest: usize::MAX, ..questions[0].clone() };
        assert_eq!(twins.db.search(&all.query()).unwrap().len(), twins.model.len());
    }
}

#[test]
fn a_batch_equals_its_queries_one_by_one() {
    let (mut rng, mut twins) = (Rng::with_seed(0), Twins::new(schema(3, &["colour"])));
    twins.churn(&mut rng, 25_000);
    twins.db.compact().unwrap();
    twins.churn(&mut rng, 500);
    let mut queries: Vec<_> = (0..200)
        .map(|_| random_question(&twins, &mut rng))
        .map(|question| question.query().nearest(7))
        .collect();
    queries.extend((0..200).map(|_| quipdb::Query::descriptor(twins.example(&mut rng))));
    queries.insert(5, quipdb::Query::key("missing"));
    let (snapshot, text) = (twins.db.snapshot(), |error: Error| error.to_string());
    let together = snapshot.search_all(&queries);
    assert!(matches!(together[5], Err(Error::UnknownKey(_))));
    for (query, found) in queries.iter().zip_eq(together) {
        assert_eq!(found.map_err(text), snapshot.search(query).map_err(text), "{query:?}");
    }
}
