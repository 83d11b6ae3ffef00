//! An archive as its readers see it, and the rule that no byte is cut from it unkept.

use crate::world::{Disk, DiskCall, Fault, Process, World};
use azconn_wit::Format;
use memchr::memmem;
use std::{cell::RefCell, collections::BTreeSet, rc::Rc};

/// Is in every line that another program adds, and in no message.
const FOREIGN: &str = "notes";

/// The id and the body of each whole record.
type Records = BTreeSet<[String; 2]>;

/// A file that drains append to.
pub struct Archive {
    /// Its path.
    pub path: String,
    /// Its format.
    pub format: Format,
    /// Parsing after every delete would be slow, so the parse is kept until the file changes.
    parsed: RefCell<(Vec<u8>, Records)>,
    /// The file that kept each cut.
    cuts: RefCell<Vec<String>>,
    foreign_tails: RefCell<Vec<Vec<u8>>>,
}

impl Archive {
    /// Watches a file, which need not exist yet.
    pub fn new(world: &World, path: &str, format: Format) -> Rc<Self> {
        let (parsed, cuts, foreign_tails) = Default::default();
        let archive = Rc::new(Self { path: path.into(), format, parsed, cuts, foreign_tails });
        let watched = archive.clone();
        world.before_disk_calls(move |process, call, path| {
            if let DiskCall::Truncate(size) = call
                && path == watched.path
            {
                watched.check_cut(process, size as usize);
            }
        });
        archive
    }

    /// Whether this record is there now, and would survive the worst power cut.
    pub fn holds(&self, world: &World, id: &str, body: &str) -> bool {
        let (disk, mut parsed) = (world.disk.borrow(), self.parsed.borrow_mut());
        let (durable, record) =
            (disk.read_durable(&self.path).unwrap_or_default(), [id.to_owned(), body.to_owned()]);
        if parsed.0 != durable {
            *parsed = (durable.to_vec(), self.parse(durable));
        }
        let present = disk.read(&self.path).unwrap_or_default();
        parsed.1.contains(&record) && (present.starts_with(durable) || self.parse(present).contains(&record))
    }

    /// The path of the file that kept each cut so far.
    pub fn cuts(&self) -> Vec<String> {
        self.cuts.borrow().clone()
    }

    fn parse(&self, file: &[u8]) -> Records {
        parse(self.format, file)
    }

    /// A writer may take back what it has not synced. Any other bytes must be durable elsewhere.
    fn check_cut(&self, process: &Process, size: usize) {
        let disk = process.world.disk.borrow();
        let cut = disk.read(&self.path).and_then(|file| file.get(size..)).unwrap_or_default();
        if cut.is_empty() || process.has_unsynced(&self.path, cut) {
            return;
        }
        let keeper = self.side_files(&disk).into_iter().rfind(|path| disk.read_durable(path) == Some(cut));
        check!(keeper.is_some(), "bytes were cut that no file keeps: {:.80?}", String::from_utf8_lossy(cut));
        self.cuts.borrow_mut().extend(keeper);
    }

    fn side_files(&self, disk: &Disk) -> Vec<String> {
        let (directory, _) = self.path.rsplit_once('/').unwrap_or_default();
        let paths = disk.list(directory).into_iter().map(|name| format!("{directory}/{name}"));
        paths.filter(|path| path.starts_with(&format!("{}.cut-", self.path))).collect()
    }

    /// Has another program leave the end of an archive unfinished, in about one stormy run in five.
    pub(super) fn perhaps_spoil_tail(&self, world: &World) {
        let mut disk = world.disk.borrow_mut();
        let has_records = disk.read(&self.path).is_some_and(|file| !file.is_empty())
            && disk.read_durable(&self.path).is_some_and(|file| !self.parse(file).is_empty());
        if !has_records || !world.strikes(Fault::ForeignTail, 0.2) {
            return;
        }
        let number = self.foreign_tails.borrow().len();
        let tail = match (self.format, world.below(3)) {
            (Format::Jsonl, 0) => format!(r#"{{"id":{number},"{FOREIGN}":[1,2"#),
            (Format::Jsonl, 1) => format!(r#"{{"id":"{number}","{FOREIGN}":"all fine""#),
            (Format::Csv, 0) => format!(r#""{FOREIGN}","{number}""#),
            (Format::Csv, 1) => format!(r#""{FOREIGN}","{number} and"#),
            _ => "\0".repeat(1 + world.below(9)),
        };
        disk.plant_at_end(&self.path, tail.as_bytes(), world.now());
        self.foreign_tails.borrow_mut().push(tail.into());
    }

    pub(super) fn check_foreign_tails_are_kept(&self, world: &World) {
        let disk = world.disk.borrow();
        for tail in &*self.foreign_tails.borrow() {
            let mut paths = self.side_files(&disk).into_iter().chain([self.path.clone()]);
            let is_kept =
                paths.any(|path| memmem::find(disk.read(&path).unwrap_or_default(), tail).is_some());
            check!(is_kept, "another program's bytes are gone: {:?}", String::from_utf8_lossy(tail));
        }
    }
}

pub(super) fn parse(format: Format, file: &[u8]) -> Records {
    match format {
        Format::Jsonl => parse_lines(file),
        Format::Csv => parse_rows(file),
    }
}

fn parse_lines(file: &[u8]) -> Records {
    let lines = file.split_inclusive(|byte| *byte == b'\n').filter(|line| line.ends_with(b"\n"));
    let records = lines.filter(|line| memmem::find(line, FOREIGN.as_bytes()).is_none()).map(|line| {
        let record: serde_json::Value = serde_json::from_slice(line).unwrap_or_default();
        check!(record.is_object(), "a line is damaged: {:.300?}", String::from_utf8_lossy(line));
        ["id", "text"].map(|field| record[field].as_str().unwrap_or_default().to_owned())
    });
    records.collect()
}

fn parse_rows(file: &[u8]) -> Records {
    let mut reader = csv::ReaderBuilder::new().flexible(true).from_reader(file);
    let width = reader.headers().map_or(0, |header| header.len());
    reader
        .into_records()
        .flatten()
        .filter(|row| row.len() == width && width > 1)
        .map(|row| [0, 1].map(|cell| row[cell].to_owned()))
        .collect()
}
