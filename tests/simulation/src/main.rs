//! Runs a range of seeds, or replays one with its trace.

use azconn_simulation::{Options, run_seed, run_seeds};
use std::{process::ExitCode, time::Instant};

const FAILURES_SHOWN: usize = 1000;

fn main() -> ExitCode {
    let argument = std::env::args().nth(1).unwrap_or_default();
    let word = std::env::args().nth(2).unwrap_or_default();
    let numbers: Result<Vec<u64>, _> = argument.split("..").map(str::parse).collect();
    let started = Instant::now();
    let report = match numbers.as_deref() {
        Ok(&[seed]) => run_seed(seed, Options { trace: true, ..Options::default() }),
        Ok(&[first, end]) if first < end => run_seeds(first..end, &word, Options::default()),
        _ => {
            eprintln!(
                "usage: azconn-simulation FIRST..END [WORD] to run those seeds, if WORD is in their scenario's name, \
                 or SEED to trace one"
            );
            return ExitCode::from(2);
        }
    };
    for line in &report.trace {
        println!("{line}");
    }
    println!("Seeds by scenario");
    for (name, count) in &report.scenarios {
        println!("{count:>12}  {name}");
    }
    println!("Faults injected");
    for (fault, count) in &report.faults {
        println!("{count:>12}  {fault:?}");
    }
    for (seed, why) in report.failures.iter().take(FAILURES_SHOWN) {
        println!("seed {seed} failed: {why}");
    }
    println!(
        "{} seeds, {} faults, {} failures, {:.1} s",
        report.scenarios.values().sum::<u64>(),
        report.faults.values().sum::<u64>(),
        report.failures.len(),
        started.elapsed().as_secs_f64()
    );
    if report.failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
