//! Holding a whole copy to the MD5 that its writer stored. A range's checksum covers only the way from Azure.

use crate::{
    error::{Cause, Error, Kind, Result},
    object::Location,
};
use base64::prelude::*;
use md5::{Digest, Md5};

pub struct StoredMd5 {
    expected: [u8; 16],
    subject: String,
    so_far: Md5,
    hashed: u64,
}

impl StoredMd5 {
    /// `None` if what is stored is no MD5 at all.
    pub fn new(stored: &str, location: &Location) -> Option<Self> {
        let expected = BASE64_STANDARD.decode(stored).ok()?.try_into().ok()?;
        Some(Self { expected, subject: location.subject(), so_far: Md5::new(), hashed: 0 })
    }

    /// How many bytes it has taken in.
    pub fn hashed(&self) -> u64 {
        self.hashed
    }

    pub fn update(&mut self, bytes: &[u8]) {
        self.so_far.update(bytes);
        self.hashed += bytes.len() as u64;
    }

    pub fn check(&self) -> Result<()> {
        if self.so_far.clone().finalize()[..] == self.expected {
            return Ok(());
        }
        let message = "its content contradicts its stored MD5, so it may have been damaged before it was stored; \
                       store it again, or use `ignore-md5` to take it as it is";
        Err(Error::new(Kind::Read, Cause::Corrupt, message).context(&self.subject))
    }
}
