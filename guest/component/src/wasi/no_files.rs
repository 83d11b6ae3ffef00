//! The edge build's files: there are none.

use azconn_core::effects::{Directory, DiskError, DiskResult, File};
use std::rc::Rc;

#[derive(Default)]
pub struct Preopens {}

impl Preopens {
    pub fn locate(&self, _: &str) -> DiskResult<(Rc<dyn Directory>, String)> {
        Err(DiskError::NoFilesystem)
    }

    pub fn open_credential(&self, _: &str) -> DiskResult<Rc<dyn File>> {
        Err(DiskError::NoFilesystem)
    }
}
