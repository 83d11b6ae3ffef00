//! The connections and handles that a job has open, by name.

use super::handles::Handle;
use crate::{
    account::Account,
    args::JobArgs,
    io::{events, place, report::Problems},
};
use anyhow::Context;
use azconn::{Cause, Config, Connection, Error, Event, Host, Kind, Result, Sandbox, Settings, Summary};
use azconn_core::config::url::Url;
use std::{
    collections::{BTreeMap, VecDeque},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

/// The name of a connection or handle that a step does not name.
pub const DEFAULT: &str = "default";
const MAX_OPEN: usize = 256;
/// As many as the component keeps for a host that does not read them.
const MAX_UNREAD_EVENTS: usize = 1024;

pub struct Session<'a> {
    account: &'a Account,
    host: Host,
    sandbox: Sandbox,
    directories: Vec<PathBuf>,
    /// A step has failed. It may have been a `connect`, so later ones must not fall back on the environment's account.
    pub may_have_meant_another: bool,
    handles: BTreeMap<String, Handle>,
    connections: BTreeMap<String, Named>,
    /// The connection that the last step with a SAS in its URL got, which the next may share.
    by_url: Option<Connection>,
    /// What closing a handle has brought to light since the last answer.
    untold: Vec<Error>,
    problems: Problems,
}

/// A closed one stays, to answer for itself.
struct Named {
    connection: Connection,
    is_open: bool,
    events: Arc<Mutex<Unread>>,
}

#[derive(Default)]
struct Unread {
    events: VecDeque<Event>,
    skipped: u64,
}

impl<'a> Session<'a> {
    pub fn new(account: &'a Account, arguments: &JobArgs) -> anyhow::Result<Self> {
        let mut directories = Vec::new();
        for directory in arguments.dir.iter().chain(&arguments.read_dir) {
            place::refuse_url(directory, "give it to a step as url")?;
            let real = directory.canonicalize();
            directories.push(real.with_context(|| format!("directory {directory:?} cannot be granted"))?);
        }
        let sandbox = arguments.dir.iter().fold(Sandbox::default(), Sandbox::write_dir);
        Ok(Self {
            account,
            host: Host::new()?,
            sandbox: arguments.read_dir.iter().fold(sandbox, Sandbox::read_dir),
            directories,
            may_have_meant_another: false,
            handles: BTreeMap::new(),
            connections: BTreeMap::new(),
            by_url: None,
            untold: Vec::new(),
            problems: Problems::default(),
        })
    }

    /// The second account of a `connect` step, if it names one.
    pub fn source(&self, profile: Option<String>, url: Option<String>) -> Result<Option<Settings>> {
        if let Some(url) = &url {
            Url::parse(url)?;
        } else if profile.is_none() {
            return Ok(None);
        }
        self.account.other(profile.as_deref(), url.as_deref()).map(Some)
    }

    pub fn connect(
        &mut self,
        name: &str,
        settings: Settings,
        profile: Option<String>,
        source: Option<&Settings>,
    ) -> Result<()> {
        if self.connections.len() >= MAX_OPEN {
            self.connections.retain(|_, named| named.is_open);
        }
        if self.connections.get(name).is_some_and(|named| named.is_open) || self.connections.len() >= MAX_OPEN
        {
            let message =
                format!("connection {name:?} is open already, or {MAX_OPEN} others are; disconnect first");
            return Err(Error::new(Kind::Open, Cause::AlreadyExists, message));
        }
        if let Some(file) = &settings.config.federated_token_file
            && !self.is_granted(file.trim().as_ref())
        {
            let message = "a step's federated_token_file is outside the granted directories; name it in the environment, or grant its directory";
            return Err(Error::new(Kind::Open, Cause::DeniedByHost, message));
        }
        let connection = self.open(settings, profile.as_deref(), source)?;
        let events = Arc::new(Mutex::new(Unread::default()));
        let unread = events.clone();
        connection.on_event(move |event| {
            events::report(event);
            unread.lock().unwrap_or_else(PoisonError::into_inner).push(event.clone());
        });
        self.connections.insert(name.to_owned(), Named { connection, is_open: true, events });
        Ok(())
    }

    fn open(
        &self,
        settings: Settings,
        profile: Option<&str>,
        source: Option<&Settings>,
    ) -> Result<Connection> {
        let profile = profile.or(self.account.profile.as_deref());
        let settings = settings.over(self.account.chosen()).complete(profile)?;
        match source {
            Some(source) => self.host.connect_with_source(&settings, source, &self.sandbox),
            None => self.host.connect(&settings, &self.sandbox),
        }
    }

    fn is_granted(&self, file: &Path) -> bool {
        file.canonicalize().is_ok_and(|real| self.directories.iter().any(|granted| real.starts_with(granted)))
    }

    /// The connection for a step, and its name.
    ///
    /// A step that names none, and has a SAS in its URL, needs no other setting. It gets a connection
    /// of its own, which has no name, unless the default one has that very SAS.
    pub fn connection_for(
        &mut self,
        name: Option<&str>,
        url: Option<&str>,
    ) -> Result<(Connection, Option<String>)> {
        if let (None, Some(url)) = (name, url)
            && Url::parse(url)?.has_sas()
            && self.connections.get(DEFAULT).is_none_or(|named| named.connection.locate(url).is_err())
        {
            return Ok((self.connection_by_url(url)?, None));
        }
        let name = name.unwrap_or(DEFAULT);
        Ok((self.named(name)?.connection.clone(), Some(name.to_owned())))
    }

    fn connection_by_url(&mut self, url: &str) -> Result<Connection> {
        if let Some(last) = self.by_url.as_ref().filter(|last| last.locate(url).is_ok()) {
            return Ok(last.clone());
        }
        // It may close after any step, which is no time for a profile's clean-up.
        let config = Config {
            url: Some(url.to_owned()),
            delete_objects_when_finished: Some(false),
            ..Config::default()
        };
        let connection = self.open(Settings { config, proxy: None }, None, None)?;
        connection.on_event(events::report);
        Ok(self.by_url.insert(connection).clone())
    }

    /// A job with no `connect` step gets the default connection by itself.
    fn named(&mut self, name: &str) -> Result<&mut Named> {
        if name == DEFAULT && self.connections.is_empty() && !self.may_have_meant_another {
            self.connect(name, Settings::default(), None, None)?;
        }
        self.connections.get_mut(name).ok_or_else(|| {
            let message = format!("there is no connection {name:?}; add a connect step, or name another");
            Error::new(Kind::Open, Cause::NotFound, message)
        })
    }

    pub fn take_events(&mut self, name: &str) -> Result<Vec<Event>> {
        let mut unread = self.named(name)?.events.lock().unwrap_or_else(PoisonError::into_inner);
        let Unread { mut events, skipped } = std::mem::take(&mut *unread);
        if skipped > 0 {
            events.push_front(Event::Skipped(skipped));
        }
        Ok(events.into())
    }

    pub fn disconnect(&mut self, name: &str) -> Result<Summary> {
        self.named(name)?.is_open = false;
        self.close_handles(|_, handle| handle.owner.as_deref() == Some(name));
        self.named(name)?.connection.disconnect()
    }

    /// Closes what had this name.
    pub fn make_room_for(&mut self, handle: &str) -> Result<()> {
        self.close_handles(|name, _| name == handle);
        if self.handles.len() >= MAX_OPEN {
            let message = format!("{MAX_OPEN} handles are open; reuse a name");
            return Err(Error::new(Kind::Open, Cause::TooLarge, message));
        }
        Ok(())
    }

    pub fn keep(&mut self, name: String, handle: Handle) {
        self.handles.insert(name, handle);
    }

    /// If the step names a connection, it must be the handle's.
    pub fn handle(&mut self, name: &str, connection: Option<&str>) -> Result<&mut Handle> {
        match self.handles.get_mut(name) {
            None => Err(Error::invalid(format!("there is no handle {name:?}; open it in an earlier step"))),
            Some(handle) if connection.is_some() && handle.owner.as_deref() != connection => {
                Err(Error::invalid(format!(
                    "handle {name:?} belongs to another connection; give each connection's handles their own names"
                )))
            }
            Some(handle) => Ok(handle),
        }
    }

    /// What the handles that the last step closed had left to say. It is on standard error too.
    pub fn take_problems(&mut self) -> Vec<Error> {
        std::mem::take(&mut self.untold)
    }

    /// Closes what is still open, and returns whether no handle or clean-up has left work undone.
    pub fn close(mut self) -> bool {
        self.close_handles(|_, _| true);
        for Named { connection, .. } in self.connections.values().filter(|named| named.is_open) {
            if let Err(error) = connection.disconnect() {
                self.problems.error(error);
            }
        }
        self.problems.first_error.is_none()
    }

    fn close_handles(&mut self, is_chosen: impl Fn(&str, &Handle) -> bool) {
        for (name, handle) in self.handles.extract_if(.., |name, handle| is_chosen(name, handle)) {
            for problem in handle.close() {
                let problem = problem.context(format_args!("handle {name:?}"));
                self.problems.extend([&problem]);
                self.untold.push(problem);
            }
        }
    }
}

impl Unread {
    fn push(&mut self, event: Event) {
        if self.events.len() >= MAX_UNREAD_EVENTS {
            self.events.pop_front();
            self.skipped += 1;
        }
        self.events.push_back(event);
    }
}
