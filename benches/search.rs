//! Times each kind of exact query on one thread, and prints a line of JSON for each.
//!
//! `cargo bench --bench search -- [ROWS [SET [QUERY...]]]`. The sets are `colour` (the default),
//! `near-identical`, `external-64` and `four-levels`. With `QUIPDB_DB`, that database of the set is used.
//! The query `batch`, which compares a batch with a loop, runs only when it is named.

mod support;

use quipdb::{Descriptor, Prefix, Query, Schema, Snapshot, frontend};
use serde_json::json;
use support::{Colour, colour, descriptors, row, schema, seconds, time};

/// Each query's name, and its settings as the command spells them.
const QUERIES: &[(&str, &str)] = &[
    ("nearest", "k=10"),
    ("nearest-scan", "plan=scan"),
    ("nearest-stored", "k=10"),
    ("nearest-1000", "k=1000"),
    ("within", "within=0.02"),
    ("within-wide", "within=0.1"),
    ("l1", "metric=l1"),
    ("l3", "metric=l3"),
    ("linf", "metric=linf"),
    ("leaves-only", "weights=0,0,1"),
    ("level-thresholds", "level-thresholds=0.01,0.03 k=10"),
    ("prefix", "k=10"),
    ("turns-and-mirrors", "rotate mirror"),
    ("leaf", "region=012"),
    ("leaf-scan", "region=012 plan=scan"),
    ("region", "region=000,001,03"),
    ("region-scan", "region=000,001,03 plan=scan"),
    ("translate", "region=000,001 translate"),
    ("translate-scan", "region=000,001 translate plan=scan"),
    ("sub-image", "sub-image"),
    ("sub-image-scan", "sub-image plan=scan"),
    ("sub-image-level-1", "sub-image level=1"),
    ("paint", "k=10"),
];

/// A set's schema, and how it makes a descriptor of a row of colour moments.
fn set(name: &str, base: &[Colour]) -> (Schema, Box<dyn Fn(Colour) -> Descriptor>) {
    match name {
        "colour" => (schema(3, "colour"), Box::new(|own| colour(&own))),
        "near-identical" => {
            // One picture, with noise of up to 3 that is taken from the row.
            let first = base[0];
            let noisy = move |own: Colour| {
                std::array::from_fn(|node| {
                    std::array::from_fn(|dim| first[node][dim].saturating_add(own[node][dim] % 4))
                })
            };
            (schema(3, "colour"), Box::new(move |own| colour(&noisy(own))))
        }
        "external-64" => {
            let mut rng = fastrand::Rng::with_seed(0);
            let mixes: [[f32; 9]; 64] =
                std::array::from_fn(|_| std::array::from_fn(|_| (rng.f32() - 0.5) / 20.0));
            let embed = move |vector: [u8; 9]| {
                mixes.map(|mix| {
                    (128.0 + 100.0 * mix.iter().zip(vector).map(|(m, v)| m * f32::from(v)).sum::<f32>().sin())
                        as u8
                })
            };
            (
                schema(3, "embedding:dims=64"),
                Box::new(move |own| Descriptor::new().with("embedding", own.map(embed).as_flattened())),
            )
        }
        "four-levels" => {
            // Each leaf's children differ from it as the leaves of its quadrant differ from that quadrant.
            let child = |own: &Colour, node: usize, dim: usize| {
                let (leaf, sibling, quadrant) = (5 + node / 4, 5 + node / 16 * 4 + node % 4, 1 + node / 16);
                (i32::from(own[leaf][dim])
                    + (i32::from(own[sibling][dim]) - i32::from(own[quadrant][dim])) / 2)
                    .clamp(0, 255) as u8
            };
            let deepen = move |own: Colour| {
                own.as_flattened()
                    .iter()
                    .copied()
                    .chain((0..64 * 9).map(|at| child(&own, at / 9, at % 9)))
                    .collect::<Vec<_>>()
            };
            (schema(4, "colour"), Box::new(move |own| Descriptor::new().with("colour", deepen(own))))
        }
        _ => panic!("there is no set {name}"),
    }
}

fn main() {
    let arguments = support::arguments();
    let rows: usize = arguments.first().map_or(1_000_000, |rows| rows.parse().unwrap());
    let set_name = arguments.get(1).map_or("colour", String::as_str);
    let wanted = |name: &str| arguments.len() <= 2 || arguments[2..].iter().any(|chosen| chosen == name);
    let budget = std::time::Duration::from_millis(if arguments.len() <= 2 { 200 } else { 1000 });
    let (base, unseen, folder) = (descriptors("base"), descriptors("queries"), tempfile::tempdir().unwrap());
    let (schema, describe) = set(set_name, &base);
    let snapshot = match std::env::var_os("QUIPDB_DB") {
        Some(path) => Snapshot::open(path).unwrap(),
        None => support::build(folder.path(), schema, rows, |position| describe(row(&base, position))),
    };
    assert_eq!(snapshot.len(), rows);
    let example = |name: &str, position: usize| match name {
        "nearest-stored" => Query::key((position * 7919 % rows).to_string()),
        "prefix" => Query::descriptor(describe(unseen[position])).prefix(Prefix::bytes("1").unwrap()),
        "paint" => Query::paint([("000", 5), ("03", 4)].map(|(node, at)| {
            (node.parse().unwrap(), quipdb::Colour(*unseen[position][at].first_chunk().unwrap()))
        })),
        _ => Query::descriptor(describe(unseen[position])),
    };
    for &(name, settings) in QUERIES.iter().filter(|(name, _)| wanted(name)) {
        let settings = || settings.split(' ').map(|setting| setting.split_once('=').unwrap_or((setting, "")));
        let query = |position| {
            settings()
                .try_fold(example(name, position), |query, (name, value)| frontend::set(query, name, value))
        };
        let queries: Vec<_> = (0..unseen.len()).map(|position| query(position).unwrap()).collect();
        // Not every query suits every set, as paint does not an embedding.
        if snapshot.search(&queries[0]).is_ok() {
            let (seconds, count) = time(&queries, budget, |query| snapshot.search(query).unwrap());
            let sample = &queries[..count.min(100)];
            let explained: Vec<_> = sample.iter().map(|query| snapshot.explain(query).unwrap().1).collect();
            let mean = |of: &dyn Fn(&quipdb::report::Explanation) -> f64| {
                explained.iter().map(of).sum::<f64>() / sample.len() as f64
            };
            let left = [0, 1, 2, 3]
                .map(|stage| mean(&|explanation| explanation.stages[stage].images as f64).round());
            let stage_us = [0, 1, 2, 3]
                .map(|stage| mean(&|explanation| explanation.stages[stage].seconds * 1e6).round());
            println!(
                "{}",
                json!({"query": name, "seconds": seconds, "queries": count, "left": left, "stage_us": stage_us})
            );
        }
    }
    if wanted("batch") && arguments.len() > 2 {
        let queries: Vec<_> = unseen.iter().map(|own| Query::descriptor(describe(*own))).collect();
        let pools =
            [1, 2].map(|threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap());
        let together =
            |pool: &rayon::ThreadPool| seconds(|| pool.install(|| drop(snapshot.search_all(&queries))));
        let one_by_one = || seconds(|| queries.iter().for_each(|query| drop(snapshot.search(query))));
        let passes = [(); 3].map(|()| [one_by_one(), together(&pools[0]), together(&pools[1])]);
        for (way, name) in ["batch-loop", "batch-1", "batch-2"].into_iter().enumerate() {
            let mut times = passes.map(|pass| pass[way] / queries.len() as f64);
            times.sort_by(f64::total_cmp);
            println!("{}", json!({"query": name, "seconds": times[1]}));
        }
    }
}
