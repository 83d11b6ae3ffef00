//! The readers, drains, transfers, uploads and downloads that a caller has open.

use crate::{
    error::{Cause, Error, Kind, Result},
    object::{Download, FolderTransfer, Transfer, Upload},
    queue::{Drain, Reader, Restore},
};
use azconn_wit::Handle;
use std::{
    any::Any,
    cell::{Cell, RefCell},
    collections::BTreeMap,
    rc::Rc,
};

/// Marks the types that a handle can stand for.
pub trait Resource: Any {}

impl Resource for Reader {}
impl Resource for Drain {}
impl Resource for Restore {}
impl Resource for Transfer {}
impl Resource for FolderTransfer {}
impl Resource for Upload {}
impl Resource for Download {}

#[derive(Default)]
pub struct Resources {
    open: RefCell<BTreeMap<Handle, Rc<dyn Any>>>,
    last_handle: Cell<Handle>,
}

impl Resources {
    pub fn add(&self, resource: impl Resource) -> Handle {
        let handle = self.last_handle.get().wrapping_add(1);
        self.last_handle.set(handle);
        self.open.borrow_mut().insert(handle, Rc::new(resource));
        handle
    }

    pub fn get<T: Resource>(&self, handle: Handle) -> Result<Rc<T>> {
        let found = self.open.borrow().get(&handle).and_then(|resource| resource.clone().downcast().ok());
        found.ok_or_else(|| Error::new(Kind::Open, Cause::Closed, "no such resource is open; open another"))
    }

    pub fn remove(&self, handle: Handle) {
        self.open.borrow_mut().remove(&handle);
    }

    pub fn readers(&self) -> Vec<Rc<Reader>> {
        self.all()
    }

    pub fn drains(&self) -> Vec<Rc<Drain>> {
        self.all()
    }

    pub async fn cancel_transfers(&self) {
        for restore in self.all::<Restore>() {
            restore.stop();
            restore.complete().await;
        }
        for folder in self.all::<FolderTransfer>() {
            folder.cancel();
        }
        for transfer in self.all::<Transfer>() {
            transfer.cancel().await;
        }
        for upload in self.all::<Upload>() {
            upload.cancel().await;
        }
    }

    fn all<T: Resource>(&self) -> Vec<Rc<T>> {
        self.open.borrow().values().filter_map(|resource| resource.clone().downcast().ok()).collect()
    }
}
