//! Gathering a connection's settings from the caller, a profile and the environment.

pub(crate) mod environment;
mod fields;
mod merge;
mod profile;

pub use fields::{Fields, parse_cloud, parse_seconds, unknown};

use azconn_core::config::paste;
use azconn_wit::{Config, Kind, Result};
use std::fmt;

/// Everything that a connection is made from.
#[derive(Clone, Default)]
pub struct Settings {
    /// What the component is told.
    pub config: Config,
    /// `none`, or a proxy's URL as curl takes it. Default: the system's proxy.
    pub proxy: Option<String>,
}

impl Settings {
    /// Fills the gaps from a profile (`AZCONN_PROFILE` if none is named), and then from the environment.
    pub fn complete(mut self, profile: Option<&str>) -> Result<Self> {
        let chosen = profile.map(str::to_owned).or_else(|| environment::variable("AZCONN_PROFILE"));
        if let Some(name) = chosen {
            self = self.over(profile::load(paste::tidy(&name)).map_err(|error| error.during(Kind::Open))?);
        }
        Ok(self.over(environment::settings()))
    }

    /// Takes the settings out of a profile or a job step.
    pub fn from_fields(fields: &mut Fields) -> Result<Self> {
        Ok(Self { config: fields.record()?, proxy: fields.optional("proxy")? })
    }

    /// Keeps these settings, and adds those of `lower` that do not clash with them.
    pub fn over(self, lower: Self) -> Self {
        Self { config: merge::over(self.config, lower.config), proxy: self.proxy.or(lower.proxy) }
    }
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Settings").finish_non_exhaustive()
    }
}
