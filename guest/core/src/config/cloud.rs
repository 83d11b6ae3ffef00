//! The host names of Azure's clouds.

use crate::rest::Endpoint;
use azconn_wit::{Cloud, Config};

/// Where a cloud keeps its storage and its login.
pub struct Hosts {
    pub storage_suffix: &'static str,
    pub login: &'static str,
}

/// The hosts of the cloud that is chosen, or else of the one that the suffix or the endpoint lies in.
pub fn hosts(config: &Config, endpoint: Option<&Endpoint>) -> Hosts {
    let addresses = [config.endpoint_suffix.as_deref(), endpoint.map(Endpoint::host)];
    let is_implied = |cloud: &Cloud| {
        addresses.into_iter().flatten().any(|address| address.contains(hosts_of(*cloud).storage_suffix))
    };
    let implied = [Cloud::China, Cloud::Germany, Cloud::Government].into_iter().find(is_implied);
    hosts_of(config.cloud.or(implied).unwrap_or_default())
}

fn hosts_of(cloud: Cloud) -> Hosts {
    let (storage_suffix, login) = match cloud {
        Cloud::Global => ("core.windows.net", "login.microsoftonline.com"),
        Cloud::China => ("core.chinacloudapi.cn", "login.chinacloudapi.cn"),
        Cloud::Germany => ("core.cloudapi.de", "login.microsoftonline.de"),
        Cloud::Government => ("core.usgovcloudapi.net", "login.microsoftonline.us"),
    };
    Hosts { storage_suffix, login }
}
