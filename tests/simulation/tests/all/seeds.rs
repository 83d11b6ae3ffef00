//! Random runs.

use azconn_simulation::{Options, SCENARIOS, run_seed, run_seeds, world::Fault};

#[test]
fn thousands_of_seeds_lose_nothing() {
    let report = run_seeds(0..6000, "", Options::default());
    assert!(report.failures.is_empty(), "{:#?}", report.failures);
    assert_eq!(report.scenarios.len(), SCENARIOS.len());
    assert_eq!(report.faults.len(), Fault::COUNT, "a kind of fault never struck: {:#?}", report.faults);
}

#[test]
fn a_seed_replays_exactly() {
    let traced = |seed| run_seed(seed, Options { trace: true, ..Options::default() });
    for seed in 0..300 {
        let first = traced(seed);
        assert_eq!(first, traced(seed), "seed {seed}");
        assert_ne!(first.trace, traced(seed + SCENARIOS.len() as u64).trace, "seed {seed}");
        assert_eq!(first.faults, run_seed(seed, Options::default()).faults, "tracing changed seed {seed}");
    }
}
