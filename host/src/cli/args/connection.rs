//! The options that choose an account and say how to reach it.

use super::values::{cloud, one_of, seconds};
use azconn::{Auth, Cloud, Config, Protocol, Settings};
use clap::Args;

pub const HEADING: &str = "Connection";

#[derive(Args, Clone, Default, PartialEq)]
#[command(next_help_heading = HEADING)]
pub struct ConnectionArgs {
    /// A profile in the configuration file
    #[arg(long, global = true, value_name = "NAME")]
    pub profile: Option<String>,
    /// The storage account
    #[arg(long, global = true, value_name = "NAME")]
    pub account: Option<String>,
    /// The kind of credential [default: the first that is configured]
    #[arg(long, global = true, value_parser = one_of::<Auth>(Auth::NAMES))]
    auth: Option<Auth>,
    /// The Azure cloud [default: global]
    #[arg(long, global = true, value_parser = cloud())]
    cloud: Option<Cloud>,
    /// Give a request up after this long without progress [default: 90s]
    #[arg(long, global = true, value_name = "DURATION", value_parser = seconds)]
    timeout: Option<u32>,
    /// The most requests in flight [default: adapts]; for drain --exec, commands at once [default: 1]
    #[arg(long, global = true, value_name = "N")]
    concurrency: Option<u32>,
    /// An HTTP or SOCKS5 proxy, or none [default: the system's]
    #[arg(long, global = true, value_name = "URL|none")]
    proxy: Option<String>,
    /// Instead of the account's queue endpoint
    #[arg(long, global = true, value_name = "URL")]
    queue_endpoint: Option<String>,
    /// Instead of the account's blob endpoint
    #[arg(long, global = true, value_name = "URL")]
    blob_endpoint: Option<String>,
    /// Instead of the account's ADLS endpoint
    #[arg(long, global = true, value_name = "URL")]
    dfs_endpoint: Option<String>,
    /// For endpoints derived from the account [default: https]
    #[arg(long, global = true, value_parser = one_of::<Protocol>(Protocol::NAMES))]
    protocol: Option<Protocol>,
    /// A custom cloud's storage suffix
    #[arg(long, global = true, value_name = "SUFFIX")]
    endpoint_suffix: Option<String>,
    /// A custom cloud's login host
    #[arg(long, global = true, value_name = "URL")]
    authority: Option<String>,
    /// The resource that tokens are asked for
    #[arg(long, global = true, value_name = "URL")]
    audience: Option<String>,
    /// Repeats of a request that failed in a way that may pass [default: 10]
    #[arg(long, global = true, value_name = "N")]
    max_retries: Option<u32>,
}

impl ConnectionArgs {
    pub fn settings(&self) -> Settings {
        let flags = self.clone();
        let config = Config {
            account: flags.account,
            auth: flags.auth,
            cloud: flags.cloud,
            timeout: flags.timeout,
            concurrency: flags.concurrency,
            queue_endpoint: flags.queue_endpoint,
            blob_endpoint: flags.blob_endpoint,
            dfs_endpoint: flags.dfs_endpoint,
            protocol: flags.protocol,
            endpoint_suffix: flags.endpoint_suffix,
            authority: flags.authority,
            audience: flags.audience,
            max_retries: flags.max_retries,
            ..Config::default()
        };
        Settings { config, proxy: flags.proxy }
    }
}
