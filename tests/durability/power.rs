//! The power is cut before each sync, and after the last.

use std::collections::{BTreeSet, HashSet};

use fastrand::Rng;

use crate::disk::{Survivors, Synced};
use crate::scenario::{Run, Scenario};
use crate::support::seeds;

const SURVIVORS: [Survivors; 5] = [
    Survivors::None,
    Survivors::OnlyTheManifest,
    Survivors::AllButTheManifest,
    Survivors::All,
    Survivors::Random,
];

fn played(scenario: Scenario, seed: u64, skipped: Option<Synced>) -> Run {
    let mut run = Run::new(&scenario.start(&mut Rng::with_seed(seed)), seed).recorded();
    run.disk.state().skipped = skipped;
    scenario.play(&mut run);
    assert!(run.errors.is_empty(), "{:?}", run.errors);
    run.disk.state().note_moment();
    run
}

/// Returns the first harm that a cut does, from the last moment back.
fn cut_everywhere(scenario: Scenario, seed: u64, skipped: Option<Synced>) -> Result<(), String> {
    let (run, rng, mut seen) = (played(scenario, seed, skipped), &mut Rng::with_seed(seed), HashSet::new());
    let state = run.disk.state();
    for (moment, (ledger, acknowledged)) in state.moments.iter().enumerate().rev() {
        for survivors in SURVIVORS {
            let image = ledger.after_power_cut(survivors, rng);
            if seen.insert(std::hash::BuildHasher::hash_one(seen.hasher(), (&image, acknowledged))) {
                let root = image.restore();
                let outcome = scenario.check(&root.path().join("db"), run.allowed(*acknowledged), rng);
                let next = state.syncs.get(moment);
                outcome.map_err(|harm| format!("before sync {moment} ({next:?}), {survivors:?}: {harm}"))?;
            }
        }
    }
    Ok(())
}

fn survives(scenario: Scenario) {
    seeds(1).for_each(|seed| cut_everywhere(scenario, seed, None).unwrap());
}

#[test]
fn creation_and_commits_survive_any_power_cut() {
    survives(Scenario::Creation);
}

#[test]
fn reclustering_survives_any_power_cut() {
    survives(Scenario::Reclustering);
}

#[test]
fn line_insertion_survives_any_power_cut() {
    survives(Scenario::Insertion);
}

#[test]
fn recovery_survives_any_power_cut() {
    survives(Scenario::Recovery);
}

#[test]
fn new_and_merged_runs_survive_any_power_cut() {
    survives(Scenario::Runs);
}

#[test]
fn several_writers_and_transactions_survive_any_power_cut() {
    survives(Scenario::Writers);
}

#[test]
fn a_migration_survives_any_power_cut() {
    survives(Scenario::Migration);
}

#[test]
fn skipping_any_kind_of_sync_fails_these_tests() {
    let mut needed = BTreeSet::new();
    for scenario in [Scenario::Creation, Scenario::Reclustering] {
        let syncs = played(scenario, 0, None).disk.state().syncs.clone();
        for synced in syncs.into_iter().filter(|&synced| needed.insert(synced)) {
            let harm = cut_everywhere(scenario, 0, Some(synced));
            println!("without {synced:?}: {}", harm.expect_err(&format!("nothing needs {synced:?}")));
        }
    }
    assert_eq!(needed.len(), 11, "{needed:?}");
}
