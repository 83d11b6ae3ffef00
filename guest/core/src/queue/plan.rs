//! The caller's options for reading a queue, checked.

use super::{
    Codec,
    api::{MAX_BATCH, MAX_VISIBILITY},
    choice::Choice,
};
use crate::error::{Error, Result, refuse_given, within};
use azconn_wit::{Destination, Format, IfExists, ReadOptions};

const DEFAULT_VISIBILITY: u32 = 30;
const DEFAULT_ATTEMPTS: u32 = 5;
/// A drain's sink is fast, so it is kept fed. A reader's caller may be slow, and others may want the messages.
const DRAIN_READ_AHEAD: u32 = 1024;
const MAX_READ_AHEAD: u32 = 65_536;

#[derive(Clone)]
pub struct Plan {
    pub max: Option<u64>,
    pub follow: bool,
    /// The lease, in seconds.
    pub visibility: u32,
    pub batch: Option<u32>,
    pub read_ahead: u32,
    pub codec: Codec,
    pub choice: Option<Choice>,
    /// A move decodes bodies only to choose among them.
    pub delivers_stored_text: bool,
    pub afterwards: Afterwards,
    pub poison: Option<PoisonRules>,
}

/// What becomes of a message that has been delivered.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Afterwards {
    Delete,
    Keep { release_at_end: bool },
}

#[derive(Clone)]
pub struct PoisonRules {
    /// The caller's choice of queue.
    pub queue: Option<String>,
    pub max_attempts: u32,
    pub max_deliveries: Option<u32>,
}

/// Where a drain puts messages.
pub enum Target {
    File { path: String, format: Option<Format>, columns: Option<Vec<String>> },
    Folder { path: String, if_exists: IfExists },
    Queue(String),
    Blobs(BlobTarget),
    Nowhere,
}

pub struct BlobTarget {
    pub prefix: String,
    pub format: Option<Format>,
    pub columns: Option<Vec<String>>,
    pub gzip: bool,
    pub roll: Option<u32>,
}

impl Plan {
    pub fn for_drain(options: &ReadOptions) -> Result<Self> {
        refuse_poison_options(options, "only a handler's failures lead to the poison queue")?;
        Self::new(options, DRAIN_READ_AHEAD)
    }

    pub fn for_reader(options: &ReadOptions) -> Result<Self> {
        let plan = Self::new(options, 0)?;
        if plan.keeps() {
            refuse_poison_options(options, "a reader that keeps messages poisons none")?;
            return Ok(plan);
        }
        let poison = PoisonRules {
            queue: options.poison_queue.clone(),
            max_attempts: within("max-attempts", options.max_attempts, 1, u32::MAX)?
                .unwrap_or(DEFAULT_ATTEMPTS),
            max_deliveries: within("max-deliveries", options.max_deliveries, 1, u32::MAX)?,
        };
        Ok(Self { poison: Some(poison), ..plan })
    }

    fn new(options: &ReadOptions, default_read_ahead: u32) -> Result<Self> {
        let afterwards = match (options.keep.unwrap_or(false), options.release.unwrap_or(false)) {
            (true, release_at_end) => Afterwards::Keep { release_at_end },
            (false, false) => Afterwards::Delete,
            (false, true) => {
                return Err(Error::invalid(
                    "messages that are deleted cannot be released; choose one of the two",
                ));
            }
        };
        if options.max == Some(0) {
            return Err(Error::invalid("`max` must be at least 1"));
        }
        let choice =
            Choice::new(options.conditions.as_deref(), options.pattern.as_deref(), options.older_than)?;
        if choice.is_some() {
            let reason = "messages that are not chosen stay hidden until the run ends";
            refuse_given(&[("follow", options.follow == Some(true))], reason)?;
        }
        Ok(Self {
            choice,
            delivers_stored_text: false,
            max: options.max,
            follow: options.follow.unwrap_or(false),
            visibility: within("visibility", options.visibility, 1, MAX_VISIBILITY)?
                .unwrap_or(DEFAULT_VISIBILITY),
            batch: within("batch", options.batch, 1, MAX_BATCH)?,
            read_ahead: within("read-ahead", options.read_ahead, 0, MAX_READ_AHEAD)?
                .unwrap_or(default_read_ahead),
            codec: Codec::new(options.encoding, options.charset.as_deref())?,
            afterwards,
            poison: None,
        })
    }

    pub fn for_move(options: &ReadOptions) -> Result<Self> {
        let plan = Self::for_drain(options)?;
        let needs_bodies = plan.choice.as_ref().is_some_and(Choice::looks_at_bodies);
        let given = [
            ("keep", plan.keeps()),
            ("encoding", !plan.codec.is_plain() && !needs_bodies),
            ("charset", options.charset.is_some() && !needs_bodies),
        ];
        refuse_given(&given, "a move leaves bodies unchanged and deletes the originals")?;
        Ok(Self { delivers_stored_text: true, ..plan })
    }

    pub fn keeps(&self) -> bool {
        self.afterwards != Afterwards::Delete
    }
}

fn refuse_poison_options(options: &ReadOptions, reason: &str) -> Result<()> {
    let given = [
        ("max-attempts", options.max_attempts.is_some()),
        ("max-deliveries", options.max_deliveries.is_some()),
        ("poison-queue", options.poison_queue.is_some()),
    ];
    refuse_given(&given, reason)
}

impl PoisonRules {
    /// Whether a delivery with this count could end in the poison queue.
    pub fn is_at_limit(&self, dequeue_count: u32) -> bool {
        dequeue_count >= self.max_attempts || self.max_deliveries.is_some_and(|most| dequeue_count > most)
    }
}

impl Target {
    pub fn new(destination: Destination) -> Result<Self> {
        let Destination {
            file,
            directory,
            to_queue,
            to_blobs,
            format,
            columns,
            if_exists,
            gzip,
            roll,
            from_source,
        } = destination;
        if to_queue.is_none() {
            let given = [("from-source", from_source == Some(true))];
            refuse_given(&given, "only a move takes messages from a second account")?;
        }
        let gzip = gzip.unwrap_or(false);
        if to_blobs.is_none() {
            refuse_given(
                &[("gzip", gzip), ("roll", roll.is_some())],
                "only blobs are compressed and rolled",
            )?;
        }
        if file.is_none() && to_blobs.is_none() {
            let given = [("format", format.is_some()), ("columns", columns.is_some())];
            refuse_given(&given, "only a file or blobs have a format and columns")?;
        }
        if directory.is_none() {
            refuse_given(
                &[("if-exists", if_exists.is_some())],
                "only a directory has names that could clash",
            )?;
        }
        match (file, directory, to_queue, to_blobs) {
            (Some(path), None, None, None) => Ok(Self::File { path, format, columns }),
            (None, Some(path), None, None) => {
                Ok(Self::Folder { path, if_exists: if_exists.unwrap_or_default() })
            }
            (None, None, Some(name), None) => Ok(Self::Queue(name)),
            (None, None, None, Some(prefix)) => {
                Ok(Self::Blobs(BlobTarget { prefix, format, columns, gzip, roll }))
            }
            (None, None, None, None) => Ok(Self::Nowhere),
            _ => Err(Self::needs_exactly_one()),
        }
    }

    pub fn needs_exactly_one() -> Error {
        Error::invalid("a drain needs exactly one destination: a file, a directory, a queue or blobs")
    }
}
