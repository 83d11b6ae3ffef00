//! The account that the command line chose, connections to it, and handing the choice on to `--exec`.

use crate::{args::ConnectionArgs, io::events};
use anyhow::{Context, Result};
use azconn::{Config, Connection, Host, Sandbox, Settings};
use azconn_core::config::url::{Url, is_url};
use base64::prelude::*;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::{env, ffi::OsString};

/// Holds an [`Inherited`]. Unlike a command line, other users cannot read it.
const INHERITED: &str = "AZCONN_INHERITED";

/// A command that sets one of these for the azconn that it runs has chosen an account itself.
const ACCOUNT_VARIABLES: [&str; 5] = [
    "AZCONN_PROFILE",
    "AZURE_STORAGE_CONNECTION_STRING",
    "AZURE_STORAGE_ACCOUNT",
    "AZURE_STORAGE_KEY",
    "AZURE_STORAGE_SAS_TOKEN",
];

/// The flags and the profile's name, before the profile and the environment fill the gaps.
#[derive(Clone)]
pub struct Account {
    pub settings: Settings,
    pub profile: Option<String>,
    /// The choice of the azconn whose `--exec` ran this one.
    inherited: Settings,
}

#[derive(Serialize, Deserialize)]
struct Inherited {
    profile: Option<String>,
    config: Config,
    proxy: Option<String>,
    /// A digest of [`ACCOUNT_VARIABLES`], as they were handed to the command.
    variables: String,
}

impl Account {
    pub fn new(flags: &ConnectionArgs) -> Result<Self> {
        let own = Self {
            settings: flags.settings(),
            profile: flags.profile.clone(),
            inherited: Settings::default(),
        };
        let Ok(text) = env::var(INHERITED) else { return Ok(own) };
        let Inherited { profile, config, proxy, variables } = serde_json::from_str(&text)
            .ok()
            .with_context(|| format!("{INHERITED} was not written by this version of azconn; unset it"))?;
        if flags.profile.is_some() || flags.account.is_some() || variables != digest_of_variables() {
            return Ok(own);
        }
        Ok(Self { profile, inherited: Settings { config, proxy }, ..own })
    }

    /// The account for a command's main argument. If that is a URL with a SAS, it needs nothing else.
    pub fn at(&self, argument: &str) -> Self {
        let mut account = self.clone();
        if is_url(argument) {
            account.settings.config.url = Some(argument.to_owned());
        }
        account
    }

    /// Everything that the command line chose.
    pub fn chosen(&self) -> Settings {
        self.settings.clone().over(self.inherited.clone())
    }

    /// With the profile's and the environment's settings.
    pub fn complete(&self) -> Result<Settings> {
        Ok(self.chosen().complete(self.profile.as_deref())?)
    }

    /// A second account, chosen by a profile or by a URL's SAS. Of the flags it takes only the network's.
    pub fn other(&self, profile: Option<&str>, argument: Option<&str>) -> azconn::Result<Settings> {
        let Settings { config: Config { timeout, max_retries, concurrency, .. }, proxy } = self.chosen();
        let url = argument.filter(|argument| is_url(argument)).map(str::to_owned);
        let config = Config { url, timeout, max_retries, concurrency, ..Config::default() };
        Settings { config, proxy }.complete(profile)
    }

    /// A connection that can copy and move from a second account.
    pub fn connect_with_source(&self, source: &Settings) -> Result<Connection> {
        let connection = Host::new()?.connect_with_source(&self.complete()?, source, &Sandbox::default())?;
        connection.on_event(events::report);
        Ok(connection)
    }

    /// A connection that sees no files.
    pub fn connect(&self) -> Result<Connection> {
        self.connect_in(&Sandbox::default())
    }

    pub fn connect_in(&self, sandbox: &Sandbox) -> Result<Connection> {
        let settings = self.complete()?;
        let connection = Host::new()?.connect(&settings, sandbox)?;
        connection.on_event(events::report);
        Ok(connection)
    }

    /// The variables that make an azconn which a command runs act on this account.
    pub fn variables_for_commands(&self) -> Result<Vec<(&'static str, OsString)>> {
        let Settings { config, proxy } = self.chosen();
        let inherited =
            Inherited { profile: self.profile.clone(), config, proxy, variables: digest_of_variables() };
        let mut variables = vec![(INHERITED, serde_json::to_string(&inherited)?.into())];
        // The command may change its directory.
        if let Some(Ok(profiles)) = env::var_os("AZCONN_CONFIG").map(std::path::absolute) {
            variables.push(("AZCONN_CONFIG", profiles.into()));
        }
        Ok(variables)
    }
}

pub fn has_sas(argument: &str) -> bool {
    Url::parse(argument).is_ok_and(|url| url.has_sas())
}

fn digest_of_variables() -> String {
    let mut digest = Sha256::new();
    for name in ACCOUNT_VARIABLES {
        digest.update(env::var_os(name).unwrap_or_default().as_encoded_bytes());
        digest.update([0]);
    }
    BASE64_STANDARD.encode(digest.finalize())
}
