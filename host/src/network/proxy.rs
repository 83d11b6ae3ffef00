//! Which requests go through which proxy.

use crate::settings::environment;
use azconn_core::config::paste;
use azconn_wit::{Error, Kind, Result};
use http::{
    HeaderValue, Uri,
    uri::{Authority, Scheme},
};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use std::net::IpAddr;

const SOCKS_PORT: u16 = 1080;
/// All but `%`, so that a password comes out the same whether it was escaped or not.
const NOT_YET_ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'%');
/// What ends the host and port of a URL.
const DELIMITERS: [char; 3] = ['/', '?', '#'];

const WRITE_IT_SO: &str = "write [http|https|socks4|socks4a|socks5|socks5h]://[USER:PASSWORD@]HOST:PORT";

/// The proxies of one connection, and their exceptions.
pub struct Policy {
    matcher: Matcher,
    /// The system's proxy cannot reach this machine's loopback. One that the user names may.
    exempt_loopback: bool,
    /// A managed identity's endpoint, which answers only this machine.
    always_direct: Option<String>,
}

impl Policy {
    /// `choice` is `none`, a URL, or absent for the system's proxy. `NO_PROXY` applies to all three.
    pub fn new(choice: Option<&str>, always_direct: Option<String>) -> Result<Self> {
        let builder = Matcher::builder().no(exceptions());
        let builder = match choice.map(paste::tidy) {
            Some(none) if none.is_empty() || none.eq_ignore_ascii_case("none") => builder,
            Some(url) => builder.all(normalise(url).map_err(|remedy| unusable("the proxy", remedy))?),
            None => builder.http(system_proxy("HTTP_PROXY")?).https(system_proxy("HTTPS_PROXY")?),
        };
        let matcher = builder.build_strict().map_err(|_| unusable("the proxy", WRITE_IT_SO))?;
        Ok(Self { matcher, exempt_loopback: choice.is_none(), always_direct })
    }

    /// `None` for a direct connection.
    pub fn proxy_for(&self, destination: &Uri) -> Option<Intercept> {
        let proxy = self.matcher.intercept(destination)?;
        let is_exempt = self.exempt_loopback && is_loopback(destination.host()?);
        let is_identity = self.always_direct.as_deref() == Some(destination.authority()?.as_str());
        if is_exempt || is_identity { None } else { Some(proxy) }
    }

    /// A forwarded request carries the proxy's password itself. A tunnelled one must not.
    pub fn forwarding_credentials(&self, destination: &Uri) -> Option<HeaderValue> {
        if destination.scheme() != Some(&Scheme::HTTP) {
            return None;
        }
        self.proxy_for(destination)?.basic_auth().cloned()
    }
}

fn is_loopback(host: &str) -> bool {
    host == "localhost"
        || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

fn in_either_case(name: &str) -> Option<String> {
    environment::variable(name).or_else(|| environment::variable(&name.to_lowercase()))
}

/// The URL in a variable or else in `ALL_PROXY`. It is empty if neither is set.
fn system_proxy(own_name: &str) -> Result<String> {
    for name in [own_name, "ALL_PROXY"] {
        if let Some(url) = in_either_case(name) {
            return normalise(&url).map_err(|remedy| unusable(name, remedy));
        }
    }
    Ok(String::new())
}

/// `NO_PROXY` as the matcher takes it. curl also allows spaces between hosts, and Windows has `;` and `*.`.
fn exceptions() -> String {
    let list = in_either_case("NO_PROXY").unwrap_or_default();
    let hosts =
        list.split([',', ';', ' ']).map(|host| host.trim_start_matches("*.").trim_matches(['[', ']']));
    hosts.collect::<Vec<_>>().join(",")
}

/// Turns a proxy's URL as curl takes it into a strict one. The error is a remedy, and quotes nothing.
fn normalise(url: &str) -> Result<String, &'static str> {
    let (scheme, rest) = url.split_once("://").unwrap_or(("http", url));
    let scheme = match scheme.to_ascii_lowercase().as_str() {
        "http" => "http",
        "https" => "https",
        "socks" | "socks4" => "socks4",
        "socks4a" => "socks4a",
        "socks5" | "socks5h" => "socks5h",
        _ => return Err(WRITE_IT_SO),
    };
    let (login, address) = split_login(rest)?;
    let (server, path) = address.split_once(DELIMITERS).unwrap_or((address, ""));
    let server = host_and_port(server).ok_or(WRITE_IT_SO)?;
    let is_socks = scheme.starts_with("socks");
    if is_socks && server == "localhost" && !path.is_empty() {
        return Err("a proxy on a Unix socket is not supported, so give it a TCP port");
    }

    let mut url = format!("{scheme}://");
    if let Some(login) = login {
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let escape = |text| utf8_percent_encode(text, NOT_YET_ESCAPED);
        url += &format!("{}:{}@", escape(user), escape(password));
    }
    url += server.as_str();
    if is_socks && server.port().is_none() {
        url += &format!(":{SOCKS_PORT}");
    }
    Ok(url)
}

/// Splits `USER:PASSWORD` off at the last `@`, so that the password needs no escapes.
fn split_login(text: &str) -> Result<(Option<&str>, &str), &'static str> {
    let Some((login, address)) = text.rsplit_once('@') else { return Ok((None, text)) };
    // `a:1/b@c` is either a password with a slash, or a path. A wrong guess would send a password astray.
    if let Some((before_path, _)) = login.split_once(DELIMITERS)
        && before_path.rsplit('@').next().and_then(host_and_port).is_some()
    {
        return Err("it can be read in two ways, so percent-encode the password or remove the path");
    }
    Ok((Some(login), address))
}

fn host_and_port(text: &str) -> Option<Authority> {
    let authority: Authority = text.trim_end_matches(':').parse().ok()?;
    let has_bad_port = authority.port().is_none() && authority.as_str() != authority.host();
    (!authority.host().is_empty() && !has_bad_port).then_some(authority)
}

fn unusable(source: &str, remedy: &str) -> Error {
    Error::invalid(format!("{source} is not a usable URL; {remedy}")).during(Kind::Open)
}

#[cfg(test)]
mod tests {
    use super::normalise;

    #[test]
    fn a_url_that_curl_takes_is_made_strict() {
        for (given, strict) in [
            ("proxy:3128", "http://proxy:3128"),
            ("HTTP://proxy:3128/path?x#y", "http://proxy:3128"),
            ("https://[::1]", "https://[::1]"),
            ("socks://proxy/", "socks4://proxy:1080"),
            ("socks5://me@proxy:", "socks5h://me:@proxy:1080"),
            (r"CORP\me:p@ss:w%21@proxy:1", "http://CORP%5Cme:p%40ss%3Aw%21@proxy:1"),
            ("http://me:a/b#c@proxy:1/", "http://me:a%2Fb%23c@proxy:1"),
        ] {
            assert_eq!(normalise(given).as_deref(), Ok(strict));
        }
    }

    #[test]
    fn a_url_with_two_readings_or_none_is_refused() {
        for url in
            ["me:123/x@proxy:1", "me:pw@proxy/x@y", "proxy:99999", "http://", "socks5://localhost/run/socket"]
        {
            assert!(normalise(url).is_err(), "{url}");
        }
    }
}
