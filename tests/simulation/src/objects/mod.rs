//! The object scenarios, and the contents that they move.

pub(crate) mod disconnect;
pub(crate) mod download;
pub(crate) mod folder;
pub(crate) mod upload;

use crate::world::{Fault, Host, Trap, World};
use azconn_fake::Endpoint;
use azconn_wit::{Call, Config, ObjectInfo, Progress, Result, Service};
use bytes::Bytes;
use std::{cell::RefCell, sync::LazyLock};

/// Holds every object.
pub const CONTAINER: &str = "box";
/// The object of a scenario that has only one.
pub const NAME: &str = "in/report.bin";
/// Its local file.
pub const FILE: &str = "/data/report.bin";
const BLOCK: usize = 4 << 20;
const FIRST_RANGE: usize = 256 << 10;

/// Every content is a slice of this, so making one costs nothing.
static NOISE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut noise = vec![0; 3 * BLOCK];
    fastrand::Rng::with_seed(0).fill(&mut noise);
    noise
});

/// The contents that the object or the file has had, or was meant to have.
struct Versions {
    size: usize,
    all: RefCell<Vec<Bytes>>,
}

impl Versions {
    /// Most are small. Some take several ranges, and a few take several blocks.
    fn new(world: &World, ranged_share: f64) -> Self {
        let size = if world.chance(0.012) {
            world.pick(&[BLOCK, BLOCK + 1, BLOCK + FIRST_RANGE + 1, 2 * BLOCK + 1])
        } else if world.chance(ranged_share) {
            FIRST_RANGE + world.pick(&[0, 1, world.below(FIRST_RANGE)])
        } else {
            world.pick(&[0, 1, 100, 3000, 3000])
        };
        Self { size, all: RefCell::default() }
    }

    /// A new content. It mostly has the size of the others, so that a mix would not show in its length.
    fn create(&self, world: &World) -> Bytes {
        let size = if world.chance(0.8) { self.size } else { world.below(self.size + 2) };
        let content = Bytes::from_static(&NOISE[self.all.borrow().len()..][..size]);
        self.all.borrow_mut().push(content.clone());
        content
    }

    fn contains(&self, bytes: &[u8]) -> bool {
        self.all.borrow().iter().any(|version| version == bytes)
    }
}

fn any_config(world: &World) -> Config {
    let service = world.pick(&[Service::Blob, Service::Adls]);
    if service == Service::Adls && world.chance(0.6) {
        refuse_blob_writes(world);
    }
    config(world, service)
}

/// Leaves an ADLS put no way but a temporary file and a rename.
pub fn refuse_blob_writes(world: &World) {
    world.spoil(Fault::Firewall, Trap::ALWAYS, |attempt| {
        attempt.endpoint == Endpoint::Blob && attempt.method == "PUT"
    });
}

/// Creates the container, and gives the settings that reach it by this API.
pub fn config(world: &World, service: Service) -> Config {
    let mut account = world.service.borrow_mut();
    account.containers.entry(CONTAINER.into()).or_default().hierarchical = service == Service::Adls;
    Config { container: Some(CONTAINER.into()), service: Some(service), ..Config::default() }
}

/// Writes an object as someone else, and gives its ETag.
pub fn store(world: &World, name: &str, content: Bytes) -> String {
    world.service.borrow_mut().put_blob(world.now(), CONTAINER, name, content).etag.clone()
}

/// The ETag of an object, if it exists.
pub fn etag(world: &World, name: &str) -> Option<String> {
    world.service.borrow().blob(CONTAINER, name).map(|blob| blob.etag.clone())
}

/// Runs a transfer in steps. Gives `None` if the caller cancels.
fn finish_or_cancel(host: &Host, start: Call) -> Result<Option<ObjectInfo>> {
    let (world, transfer) = (&host.process.world, host.call(start)?);
    loop {
        let wait = world.up_to(world.pick(&[0.1, 20.0])).as_millis() as u32;
        let progress: Progress = host.call(Call::TransferAdvance((transfer, wait)))?;
        if progress.object.is_some() {
            return Ok(progress.object);
        }
        if world.is_stormy() && world.chance(0.02) {
            host.call::<()>(Call::TransferCancel(transfer))?;
            return Ok(None);
        }
        host.idle(world.up_to(0.01));
    }
}
