//! Checking an archive that arrives as a stream, for a host that has to keep it in a file first.

use super::{gunzip::Gunzip, parser::Parser, record::Rules};
use crate::error::Result;
use azconn_wit::RestoreOptions;

/// Refuses what a restore would. An error starts with its line.
pub struct ArchiveCheck {
    gunzip: Gunzip,
    parser: Parser,
    records: usize,
}

impl ArchiveCheck {
    /// Of the options, only those for reading records matter.
    pub fn new(options: &RestoreOptions) -> Result<Self> {
        Ok(Self { gunzip: Gunzip::default(), parser: Parser::new(Rules::new(options)?), records: 0 })
    }

    /// Takes the next bytes. The first call must bring at least two, unless that is all.
    pub fn feed(&mut self, bytes: Vec<u8>) -> Result<()> {
        self.gunzip.feed(bytes);
        while let Some(unpacked) = self.gunzip.next().transpose() {
            self.parse(unpacked, false)?;
        }
        Ok(())
    }

    /// Gives the number of records.
    pub fn finish(mut self) -> Result<usize> {
        let last = self.gunzip.finish();
        self.parse(last, true).map(|()| self.records)
    }

    fn parse(&mut self, unpacked: Result<Vec<u8>>, is_last: bool) -> Result<()> {
        let records = unpacked.and_then(|bytes| self.parser.feed(&bytes, is_last));
        self.records += records.map_err(|error| error.context(format!("line {}", self.parser.line())))?.len();
        Ok(())
    }
}
