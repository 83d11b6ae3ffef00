//! Runs the core's real flows under virtual time, against a model of Azure and of a disk.
//!
//! A seed picks a scenario, its options and its faults. The scenario runs up to three times among
//! faults and crashes, and then once in calm, when it must finish the job. `world` is what the
//! flows run in; `queues` and `objects` hold the scenarios and what must be true of them.
//! A [`script`] uses the same world and checks, with only the faults that it names.

#![warn(missing_docs)]

/// Fails the seed unless the condition holds.
macro_rules! check {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            $crate::world::violation(format!($($message)+))
        }
    };
}

pub mod objects;
pub mod queues;
pub mod world;

use std::{
    collections::BTreeMap,
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
    rc::Rc,
    thread,
};
use world::{Fault, Sabotage, World};

/// Enough for a script to meet each kind of host, platform, credential and link.
const SCRIPT_WORLDS: u64 = 24;

type Scenario = fn(&Rc<World>);

/// Seeds take these in turn.
pub const SCENARIOS: [(&str, Scenario); 23] = [
    ("drain to JSON lines", queues::drain::to_json_lines),
    ("drain to CSV", queues::drain::to_csv),
    ("drain to a folder", queues::drain::to_folder),
    ("drain to blobs", queues::drain::to_blobs),
    ("move to a queue", queues::drain::to_queue),
    ("drain that chooses", queues::choose::run),
    ("several drains on a connection", queues::drain::several),
    ("two drains to one archive", queues::drain::two_writers),
    ("get messages", queues::get::in_one_call),
    ("export messages", queues::get::in_steps),
    ("reader", queues::reader::run),
    ("reader with poison", queues::reader::with_poison),
    ("put messages", queues::put::run),
    ("upload bytes", objects::upload::bytes),
    ("upload a file", objects::upload::file),
    ("upload in chunks", objects::upload::chunks),
    ("download to a file", objects::download::to_file),
    ("two downloads to one file", objects::download::two_writers),
    ("download bytes", objects::download::bytes),
    ("download in chunks", objects::download::chunks),
    ("sync a folder up", objects::folder::up),
    ("sync a folder down", objects::folder::down),
    ("disconnect", objects::disconnect::run),
];

/// How seeds are run.
#[derive(Clone, Copy, Default)]
pub struct Options {
    /// Keeps a trace in the report.
    pub trace: bool,
    /// A mistake to make on the core's behalf.
    pub sabotage: Option<Sabotage>,
}

/// What some seeds did.
#[derive(Debug, Default, PartialEq)]
pub struct Report {
    /// How many seeds ran each scenario.
    pub scenarios: BTreeMap<&'static str, u64>,
    /// How often each fault struck.
    pub faults: BTreeMap<Fault, u64>,
    /// The check that each failing seed broke.
    pub failures: BTreeMap<u64, String>,
    /// Every request, disk call and fault, if a trace was asked for.
    pub trace: Vec<String>,
}

impl Report {
    fn merge(mut self, other: Self) -> Self {
        for (name, count) in other.scenarios {
            *self.scenarios.entry(name).or_default() += count;
        }
        for (fault, count) in other.faults {
            *self.faults.entry(fault).or_default() += count;
        }
        self.failures.extend(other.failures);
        self.trace.extend(other.trace);
        self
    }
}

/// Runs the scenario that a seed picks.
pub fn run_seed(seed: u64, options: Options) -> Report {
    let (name, scenario) = scenario_of(seed);
    run_in_world(seed, options, name, scenario)
}

fn scenario_of(seed: u64) -> (&'static str, Scenario) {
    SCENARIOS[(seed % SCENARIOS.len() as u64) as usize]
}

/// Plays a story in several worlds, with no faults but those that it sets.
///
/// # Panics
/// If it fails in any of them, or one of its traps never strikes. The message has the trace.
pub fn script(story: impl Fn(&Rc<World>)) {
    for seed in 0..SCRIPT_WORLDS {
        let report = play(seed, Options { trace: true, sabotage: None }, &story);
        assert!(report.failures.is_empty(), "{}\n{:?}", report.trace.join("\n"), report.failures);
    }
}

/// Plays a story in the world that a seed picks.
pub fn play(seed: u64, options: Options, story: impl Fn(&Rc<World>)) -> Report {
    run_in_world(seed, options, "script", |world| {
        story(world);
        world.check_traps_struck();
    })
}

fn run_in_world(seed: u64, options: Options, name: &'static str, scenario: impl Fn(&Rc<World>)) -> Report {
    let world = World::new(seed, options);
    let failure = catch_unwind(AssertUnwindSafe(|| scenario(&world))).err().map(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        (seed, format!("{name}: {}", text.unwrap_or("a panic")))
    });
    Report { scenarios: [(name, 1)].into(), failures: failure.into_iter().collect(), ..world.end() }
}

/// Runs, on every core, the seeds whose scenario has `word` in its name.
pub fn run_seeds(seeds: Range<u64>, word: &str, options: Options) -> Report {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let share = |core| {
        let seeds =
            seeds.clone().filter(|seed| scenario_of(*seed).0.contains(word)).skip(core).step_by(cores);
        seeds.map(|seed| run_seed(seed, options)).fold(Report::default(), Report::merge)
    };
    thread::scope(|scope| {
        let workers: Vec<_> = (0..cores).map(|core| scope.spawn(move || share(core))).collect();
        let reports = workers.into_iter().map(|worker| worker.join().expect("a seed's panic is caught"));
        reports.fold(Report::default(), Report::merge)
    })
}
