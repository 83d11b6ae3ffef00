//! Deleting objects when finished: all that this connection uploaded goes, unless someone has changed it.

use super::{any_config, etag, store};
use crate::world::{Fault, Process, World};
use azconn_wit::{Call, Config, ObjectInfo, Payload, PutOptions, Summary};
use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
    rc::Rc,
};

pub fn run(world: &Rc<World>) {
    let config = Config { delete_objects_when_finished: Some(true), ..any_config(world) };
    world.service.borrow_mut().settings.refuse_batches = world.chance(0.2);
    let (foreign, runs) = (Rc::new(RefCell::new(BTreeSet::new())), Cell::new(0));
    let program = |process: &Process| {
        let run = runs.replace(runs.get() + 1);
        let count = if world.chance(0.002) { 260 } else { 1 + world.below(6) };
        let names: Vec<_> = (0..count).map(|index| format!("{run}/{index}")).collect();
        let (targets, changed) = (names.clone(), foreign.clone());
        let overwrite_one = move |world: &Rc<World>| {
            let name = world.pick(&targets);
            store(world, &name, "rival".into());
            changed.borrow_mut().insert(name);
        };
        world.rival(Fault::RivalWriter, overwrite_one.clone());
        let host = process.connect_anyhow(config.clone());
        let put = |name: &&String| {
            let options = PutOptions { name: Some(name.to_string()), ..PutOptions::default() };
            host.call::<ObjectInfo>(Call::PutObject((options, Payload::text("ours")))).is_ok()
        };
        let uploaded: Vec<_> = names.iter().filter(put).collect();
        if world.strikes(Fault::RivalWriter, 0.3) {
            overwrite_one(world);
        }
        let outcome = host.call::<Summary>(Call::Disconnect);

        let foreign = foreign.borrow();
        let (gone, left): (Vec<&String>, Vec<_>) =
            uploaded.iter().partition(|name| etag(world, name).is_none());
        // No client can stop a put that it gave up on from arriving after the delete.
        let came_back = |name: &str| {
            process.count(|attempt| attempt.had("PUT", 201) && attempt.path().ends_with(name)) > 1
        };
        let (changed, missed): (Vec<_>, Vec<_>) =
            left.into_iter().partition(|name| foreign.contains(*name) || came_back(name));
        match &outcome {
            Ok(summary) => {
                check!(missed.is_empty(), "objects were left with no warning: {missed:?}");
                // A rival may have written a name again after its delete.
                let deleted = gone.len()
                    ..=gone.len() + changed.len() - summary.changed_objects.len().min(changed.len());
                check!(
                    deleted.contains(&(summary.deleted_objects as usize)),
                    "the count is untrue: {deleted:?}, {summary:?}"
                );
                let is_changed = |label: &String| changed.iter().any(|name| label.ends_with(*name));
                check!(
                    summary.changed_objects.iter().all(is_changed),
                    "an object is wrongly called changed: {summary:?}"
                );
            }
            Err(warning) => {
                let is_named = |name: &&String| warning.subjects.iter().any(|label| label.ends_with(*name));
                check!(missed.iter().all(is_named), "objects were left unnamed: {missed:?}");
            }
        }
        check!(!process.is_calm || gone.len() == count, "a calm disconnect left objects: {outcome:?}");
    };
    world.runs(program, || {
        let lost = foreign.borrow().iter().find(|name| etag(world, name).is_none()).cloned();
        check!(lost.is_none(), "an object that someone else changed was deleted: {lost:?}");
    });
}
