//! `azconn check`.

use crate::{
    account::Account,
    io::{output, report::Problems},
};
use anyhow::{Result, ensure};
use azconn_core::{
    config::{Settings, url::is_url},
    rest::Api,
};

pub fn run(account: &Account, url: Option<&str>) -> Result<()> {
    ensure!(url.is_none_or(is_url), "the argument is not a URL; give one, or leave it out");
    let account = account.at(url.unwrap_or_default());
    let resolved = Settings::resolve(&account.complete()?.config)?;
    output::line(format_args!("credential  {}", resolved.credential.auth().name()))?;
    let login = resolved.credential.login_endpoint().map(|endpoint| ("login", endpoint));
    let storage = Api::ALL.into_iter().filter_map(|api| Some((api.name(), resolved.endpoint(api).ok()?)));
    for (name, endpoint) in login.into_iter().chain(storage) {
        output::line(format_args!("{name:<11} {endpoint}"))?;
    }
    let mut problems = Problems::default();
    for probe in account.connect()?.check()? {
        let verdict = match &probe.error {
            None => "ok",
            Some(error) if error.is_warning() => "reached, with limited rights",
            Some(_) => "failed",
        };
        output::line(format_args!("{} service: {verdict}", probe.service))?;
        problems.extend(&probe.error);
    }
    problems.into_result()
}
