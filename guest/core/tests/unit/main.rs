//! The core's plain functions: fixed vectors, and seeded properties.

mod checksums;
mod configuration;
mod messages;
mod parsers;
mod replies;
mod signing;
mod urls;

use proptest::test_runner::{Config, RngSeed};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
