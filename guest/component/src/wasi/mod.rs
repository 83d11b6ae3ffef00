//! The core's effects over standard WASI 0.2.

#[cfg_attr(not(feature = "filesystem"), path = "no_files.rs")]
mod files;
mod http;
mod input;
mod reactor;

pub use input::input_arrives;
pub use reactor::block_on;

use azconn_core::effects::{Directory, DiskResult, Effects, Exchange, Fault, File, Outgoing};
use futures_util::future::LocalBoxFuture;
use std::{
    rc::Rc,
    time::{Duration, SystemTime},
};

#[derive(Default)]
pub struct Wasi {
    files: files::Preopens,
}

impl Effects for Wasi {
    fn send(&self, request: Outgoing) -> Result<Box<dyn Exchange>, Fault> {
        Ok(Box::new(http::send(request)?))
    }

    fn now(&self) -> Duration {
        reactor::clocks().0
    }

    fn wall_clock(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + reactor::clocks().1
    }

    fn sleep_until(&self, deadline: Duration) -> LocalBoxFuture<'static, ()> {
        Box::pin(reactor::Timer::new(deadline))
    }

    fn random(&self) -> u64 {
        wasip2::random::random::get_random_u64()
    }

    fn locate(&self, path: &str) -> DiskResult<(Rc<dyn Directory>, String)> {
        self.files.locate(path)
    }

    fn open_credential(&self, path: &str) -> DiskResult<Rc<dyn File>> {
        self.files.open_credential(path)
    }
}
