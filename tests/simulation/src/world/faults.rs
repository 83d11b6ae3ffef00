//! What can go wrong, and when it does.

use super::{Attempt, DiskCall, Operation, World};
use std::time::Duration;

/// A kind of fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// The connection is refused.
    Unreachable,
    /// The connection breaks before the request arrives.
    ResetBeforeEffect,
    /// The connection breaks before the reply arrives.
    ResetAfterEffect,
    /// The request is held up on its way, perhaps for ever.
    StallBeforeEffect,
    /// The reply never comes.
    StallAfterEffect,
    /// The service fails, having done nothing.
    Status500BeforeEffect,
    /// The service fails, having done the work.
    Status500AfterEffect,
    /// The service throttles the request.
    Status503Busy,
    /// A gateway fails once the service has done the work.
    Status503AfterEffect,
    /// Others overtake it, and it may arrive after its sender has given up or died.
    LateRequest,
    /// The reply is slow.
    LateReply,
    /// A request that stalled takes effect after all, between two later ones.
    RevivedRequest,
    /// The connection breaks during the reply.
    ResetInBody,
    /// The reply stops part way.
    StallInBody,
    /// The body ends early, and the HTTP framing does not show it.
    TruncatedReply,
    /// A bit of an object changes, or a proxy's page replaces any other reply.
    CorruptReply,
    /// A bit of a block changes.
    CorruptRequest,
    /// Every request fails for a while.
    Outage,
    /// The account's firewall refuses the request.
    Firewall,
    /// The service rejects the credentials, as it does a SAS that has just expired.
    RejectedSignature,
    /// Every renewal gets 403, as with a SAS that may not update.
    RefusedRenewal,
    /// Renewals are held up while other requests pass.
    StalledRenewal,
    /// The machine's clock jumps.
    ClockSkew,
    /// The service no longer takes a token.
    ExpiredToken,
    /// The caller stays away for longer than its leases last.
    ExpiredLease,
    /// A message has only seconds to live.
    ExpiringMessage,
    /// Another program takes messages, and deletes them or lets them come back.
    RivalConsumer,
    /// Another program gives a message a new body.
    RivalUpdater,
    /// Another program adds messages.
    RivalProducer,
    /// Another program replaces the object.
    RivalWriter,
    /// Another program writes the local file.
    RivalFileWriter,
    /// Another program leaves an unfinished line or zeros at the end of an archive.
    ForeignTail,
    /// A second azconn works at the same file.
    SecondProcess,
    /// The process stands still, for under 5 s, between two disk calls.
    Freeze,
    /// A write is cut short, and all fail from then on.
    FullDisk,
    /// A sync fails, and no later one saves its bytes.
    FailedSync,
    /// A sync takes up to 40 s.
    SlowDisk,
    /// The process dies, and the operating system keeps what it wrote.
    Kill,
    /// Every process dies, and what was not synced may be lost.
    PowerCut,
    /// A power cut leaves part of a write.
    TornWrite,
    /// A power cut undoes a change of names.
    LostDirectoryEntry,
}

impl Fault {
    /// How many kinds there are.
    pub const COUNT: usize = Self::LostDirectoryEntry as usize + 1;
}

/// The faults that strike a single request.
const REQUEST_FAULTS: [Fault; 17] = [
    Fault::Unreachable,
    Fault::ResetBeforeEffect,
    Fault::ResetAfterEffect,
    Fault::StallBeforeEffect,
    Fault::StallAfterEffect,
    Fault::Status500BeforeEffect,
    Fault::Status500AfterEffect,
    Fault::Status503Busy,
    Fault::Status503AfterEffect,
    Fault::LateRequest,
    Fault::LateReply,
    Fault::ResetInBody,
    Fault::StallInBody,
    Fault::TruncatedReply,
    Fault::CorruptReply,
    Fault::CorruptRequest,
    Fault::RejectedSignature,
];

/// A mistake that the core could make, made for it at its boundary to show that the checks catch it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sabotage {
    /// A file's sync returns at once, and takes effect a second later.
    DeleteBeforeSync,
    /// Requests lose their `If-Match`, and replies claim the ETag that was asked for.
    DropEtagPin,
    /// The second request for a message carries the receipt that the first one did.
    ReuseOldReceipt,
    /// A message that comes to a process again shows its first body, as if the core compared none.
    IgnoreNewBody,
    /// The core is not told of the connection's `concurrency`.
    IgnoreConcurrency,
    /// Creating a turn file succeeds although another process has the turn.
    IgnoreTurns,
    /// The file that keeps cut bytes is never written.
    ForgetCutBytes,
}

/// The faults of one run. Each run has only some kinds, so that rare ones get to meet.
#[derive(Default)]
pub(super) struct Weather {
    /// No fault is injected from then on.
    pub calm_at: Duration,
    pub request_faults: Vec<Fault>,
    pub request_rate: f64,
    /// What strikes most renewals.
    pub renewal_fault: Option<Fault>,
    pub disk_rate: f64,
    pub freeze_rate: f64,
    /// How many seconds a disk call may take. On a slow disk two processes meet more often.
    pub disk_jitter: f64,
    pub outage: std::ops::Range<Duration>,
}

impl Weather {
    pub fn stormy(world: &World) -> Self {
        let share = world.pick(&[0.15, 0.4, 1.0]);
        let outage_at = world.now() + world.up_to(5.0);
        Self {
            calm_at: world.now() + Duration::from_secs(world.pick(&[2, 30, 600])),
            request_faults: REQUEST_FAULTS.into_iter().filter(|_| world.chance(share)).collect(),
            request_rate: world.pick(&[0.0, 0.03, 0.1, 0.3, 0.6]),
            renewal_fault: world
                .chance(0.2)
                .then(|| world.pick(&[Fault::RefusedRenewal, Fault::StalledRenewal])),
            freeze_rate: world.pick(&[0.0, 0.0, 0.02, 0.2]),
            disk_jitter: world.pick(&[0.0, 0.0, 0.001, 0.05]),
            disk_rate: world.pick(&[0.0, 0.0, 0.02, 0.15]),
            outage: outage_at
                ..outage_at + if world.chance(0.1) { world.up_to(200.0) } else { Duration::ZERO },
        }
    }
}

impl World {
    /// Whether faults may still strike at random.
    pub fn is_stormy(&self) -> bool {
        self.now() < self.weather.borrow().calm_at
    }

    pub(crate) fn record(&self, fault: Fault) {
        self.log(|| format!("FAULT {fault:?}"));
        *self.report.borrow_mut().faults.entry(fault).or_default() += 1;
    }

    /// Whether this fault strikes now.
    pub(crate) fn strikes(&self, fault: Fault, rate: f64) -> bool {
        let strikes = self.is_stormy() && self.chance(rate);
        if strikes {
            self.record(fault);
        }
        strikes
    }

    pub(super) fn disk_fault(&self, call: DiskCall, path: &str) -> Option<Fault> {
        if let Some(fault) = self.script.borrow().disk_fault(call, path) {
            self.log(|| format!("SCRIPTED {fault:?}"));
            return Some(fault);
        }
        let weather = self.weather.borrow();
        let (faults, rate): (&[Fault], _) = match call {
            DiskCall::Sync | DiskCall::SyncDirectory => {
                (&[Fault::SlowDisk, Fault::FailedSync], weather.disk_rate)
            }
            DiskCall::Write => (&[Fault::FullDisk], weather.disk_rate),
            _ => (&[], 0.0),
        };
        let rates = faults.iter().map(|fault| (*fault, rate)).chain([(Fault::Freeze, weather.freeze_rate)]);
        for (fault, rate) in rates {
            if self.strikes(fault, rate) {
                return Some(fault);
            }
        }
        None
    }

    pub(super) fn request_fault(&self, attempt: &Attempt) -> Option<Fault> {
        let weather = self.weather.borrow();
        if let Some(fault) = self.script.borrow().request_fault(attempt) {
            Some(fault)
        } else if !self.is_stormy() {
            None
        } else if attempt.operation == Operation::Renew && weather.renewal_fault.is_some() && self.chance(0.9)
        {
            weather.renewal_fault
        } else if weather.outage.contains(&self.now()) {
            Some(Fault::Outage)
        } else {
            let strikes = !weather.request_faults.is_empty() && self.chance(weather.request_rate);
            strikes.then(|| self.pick(&weather.request_faults))
        }
    }
}
