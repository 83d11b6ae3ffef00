//! The Blob service.

mod batch;
mod list;
pub mod read;
mod write;

use crate::Service;
use crate::call::Call;
use crate::failure::{Failure, Outcome, fail, unsupported};
use crate::reply::{With, reply};
use crate::store::{Container, check_conditions};

const MAX_NAME_CHARACTERS: usize = 1024;

impl Service {
    pub(crate) fn serve_blob(&mut self, call: &Call) -> Outcome {
        let operation = (call.method(), call.query("comp"));
        if call.name.is_empty() && operation == ("POST", Some("batch")) {
            return self.serve_batch(call);
        }
        if call.parent.is_empty() {
            return if operation == ("GET", Some("list")) {
                list::containers(self, call)
            } else {
                Err(unsupported())
            };
        }
        call.check_parent_name()?;
        if call.name.is_empty() {
            return self.serve_container(call);
        }
        if call.name.chars().count() > MAX_NAME_CHARACTERS {
            return Err(fail(400, "OutOfRangeInput"));
        }
        let container = self.containers.get_mut(&call.parent).ok_or_else(container_not_found)?;
        match operation {
            ("PUT", None) => write::put_blob(container, call, &mut self.ids),
            ("PUT", Some("block")) => write::put_block(container, call),
            ("PUT", Some("blocklist")) => write::commit(container, call, &mut self.ids),
            ("PUT", Some("metadata" | "snapshot")) => write::amend(container, call, &mut self.ids),
            ("GET", Some("blocklist")) => list::blocks(container, call),
            ("GET" | "HEAD", None) => {
                read::get_blob(container.blobs.get(&call.name).ok_or_else(not_found)?, call)
            }
            ("DELETE", None) => delete(container, call),
            _ => Err(unsupported()),
        }
    }

    fn serve_container(&mut self, call: &Call) -> Outcome {
        if call.query("restype") != Some("container") {
            return Err(fail(400, "InvalidUri"));
        }
        let container = self.containers.get(&call.parent).ok_or_else(container_not_found);
        match (call.method(), call.query("comp")) {
            ("PUT", None) => self.create_container(call, "ContainerAlreadyExists"),
            ("GET", Some("list")) => list::blobs(container?, call, &self.settings),
            ("GET" | "HEAD", None) => container.map(|found| {
                reply(200).with_version(&found.etag, found.modified).with_metadata(&found.metadata)
            }),
            ("DELETE", None) => {
                self.containers.remove(&call.parent).map(|_| reply(202)).ok_or_else(container_not_found)
            }
            _ => Err(unsupported()),
        }
    }
}

fn delete(container: &mut Container, call: &Call) -> Outcome {
    let is_directory = container.blobs.get(&call.name).is_some_and(|blob| blob.is_directory);
    if is_directory && !container.descendants(&call.name).is_empty() {
        return Err(fail(409, "DirectoryIsNotEmpty"));
    }
    let blob = container.blobs.get_mut(&call.name).ok_or_else(not_found)?;
    check_conditions(call, blob)?;
    match (call.header("x-ms-delete-snapshots"), blob.has_snapshots) {
        (None, true) => return Err(fail(409, "SnapshotsPresent")),
        (Some("only"), false) => return Err(not_found()),
        (Some("only"), true) => blob.has_snapshots = false,
        _ => {
            container.blobs.remove(&call.name);
            container.uncommitted.remove(&call.name);
        }
    }
    Ok(reply(202).with("x-ms-delete-type-permanent", true))
}

fn not_found() -> Failure {
    fail(404, "BlobNotFound")
}

fn container_not_found() -> Failure {
    fail(404, "ContainerNotFound")
}
