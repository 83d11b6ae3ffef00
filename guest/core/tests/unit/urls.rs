//! Real addresses are only ever compared here, as strings.

use crate::configuration::from_string;
use azconn_core::{
    config::{
        Settings,
        url::{Url, is_url},
    },
    rest::Api,
};
use azconn_wit::{Auth, Config, Location, Service};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use proptest::prelude::*;

const ON_AZURE: &str = "AccountName=acct;AccountKey=KEY";

/// `CONTAINER|NAME|QUEUE`
fn parts(location: Location) -> String {
    [location.container, location.name, location.queue].map(Option::unwrap_or_default).join("|")
}

fn locate(connection_string: &str, url: &str) -> Result<String, String> {
    let settings = Settings::resolve(&from_string(connection_string)).unwrap();
    settings.locate(url).map(parts).map_err(|error| error.to_string())
}

fn with_url(url: &str, config: Config) -> Config {
    Config { url: Some(url.into()), ..config }
}

#[test]
fn a_name_is_never_taken_for_a_url() {
    for name in
        ["box", "box/a://b", "box/https://a.blob.core.windows.net/x", "a.blob.txt", "c:/x", "://x", ""]
    {
        assert!(!is_url(name), "{name}");
    }
    for url in ["s3://x", " 'HTTPS://x' ", "acct.blob.core.windows.net/box"] {
        assert!(is_url(url), "{url}");
    }
}

#[test]
fn a_url_gives_its_account_and_what_it_names() {
    for (url, account, expected) in [
        ("https://acct.blob.core.windows.net", Some("acct"), "||"),
        ("https://acct.blob.core.windows.net/box/?restype=container&comp=list", Some("acct"), "box||"),
        ("https://ACCT.blob.core.windows.net:443/%24web/a%2Fb/", Some("acct"), "$web|a/b/|"),
        ("https://acct.z12.blob.storage.azure.net/box//a#b+c%", Some("acct"), "box|/a#b+c%|"),
        ("https://acct.blob.core.windows.net/box/%2520 Bob'", Some("acct"), "box|%20 Bob'|"),
        ("https://acct.blob.core.windows.net/box/x\\?sr\\=b\\&sig\\=x", Some("acct"), "box|x|"),
        ("<https://acct.blob.core.windows.net/box/a.pdf?sig=x#page=2>", Some("acct"), "box|a.pdf|"),
        ("acct.queue.core.windows.net/orders/messages", Some("acct"), "||orders"),
        ("abfss://box@acct.dfs.core.windows.net/a/b", Some("acct"), "box|a/b|"),
        ("abfss://acct.dfs.core.windows.net/box/a", Some("acct"), "box|a|"),
        (
            "abfss://My%20Space@onelake.dfs.fabric.microsoft.com/L.Lakehouse",
            Some("onelake"),
            "My Space|L.Lakehouse|",
        ),
        ("wasb://box@acct.blob.core.windows.net", Some("acct"), "box||"),
        ("http://127.0.0.1:10000/acct/thing", Some("acct"), "thing||thing"),
        ("http://[::1]/acct/thing?sr=c&sig=x", Some("acct"), "thing||"),
        ("http://azurite:10000/acct/box/x", Some("acct"), "box|x|"),
        ("http://127.0.0.1/box/x?sr=b&sig=x", None, "box|x|"),
        ("https://files.example/box/a/b", None, "box|a/b|"),
    ] {
        let parsed = Url::parse(url).unwrap_or_else(|error| panic!("{url}: {error}"));
        assert_eq!((parsed.account(), parts(parsed.location()).as_str()), (account, expected), "{url}");
        assert_eq!(parsed.has_sas(), url.contains("sig"));
    }
}

#[test]
fn mistakes_are_named_without_quoting_a_secret() {
    for (url, cause) in [
        ("https://a.blob.example/b/x?sig=CANARY&snapshot=1", "snapshot"),
        ("https://a.blob.example/b/x?versionId=1", "versionid"),
        ("https://a.blob.example/b?comp=list&prefix=CANARY", "prefix"),
        ("https://a.blob.example/b/x?CANARY", "not a SAS"),
        ("https://a.blob.example/b/x%3Fsv%3D1%26sig%3DCANARY", "no plain ?"),
        ("https://a.blob.example//x", "empty name"),
        ("https://a.queue.example/q/messages/id", "queue's own URL"),
        ("https://user:CANARY@a.blob.example/b", "no usable host"),
        ("https://portal.azure.com/#view/x", "page of the portal"),
        ("az://box/x", "az://"),
    ] {
        let message = Url::parse(url).err().unwrap().message.clone();
        assert!(message.contains(cause) && !message.contains("CANARY"), "{url}: {message}");
    }
}

#[test]
fn a_connection_takes_only_urls_of_its_own_account() {
    assert_eq!(
        locate(ON_AZURE, "https://acct-secondary.privatelink.dfs.core.windows.net/b/x").unwrap(),
        "b|x|"
    );
    for (url, cause) in [
        ("https://other.blob.core.windows.net/b/x", "\"other\""),
        ("https://acct.blob.core.chinacloudapi.cn/b/x", "under core.chinacloudapi.cn"),
        ("https://files.example/acct/b/x", "names no account"),
        ("https://acct.blob.core.windows.net/b/x?sig=x", "not this connection's"),
    ] {
        assert!(locate(ON_AZURE, url).unwrap_err().contains(cause), "{url}");
    }
}

#[test]
fn a_connections_endpoints_tell_a_queue_from_a_container_and_a_gateways_path_from_both() {
    let gateway = "SharedAccessSignature=sig=a+b;BlobEndpoint=https://g.example/s/b;QueueEndpoint=https://g.example/s/q";
    assert_eq!(locate(gateway, "https://g.example/s/b/thing?sig=a%2Bb").unwrap(), "thing||");
    assert_eq!(locate(gateway, "https://g.example/s/q/thing").unwrap(), "||thing");
    assert!(locate(gateway, "https://g.example/s/bx/thing").is_err());
}

#[test]
fn a_url_without_a_sas_only_sets_defaults() {
    let gateway = from_string("AccountName=acct;AccountKey=KEY;BlobEndpoint=https://g.example");
    let settings = Settings::resolve(&with_url("abfss://box@acct.dfs.core.windows.net/x", gateway)).unwrap();
    assert_eq!(settings.origins(), ["https://g.example"; 2]);
    assert_eq!((settings.container.as_deref(), settings.service), (Some("box"), Service::Adls));

    for auth in [Auth::Token, Auth::ManagedIdentity] {
        let config = Config { token: Some("t".into()), auth: Some(auth), ..Config::default() };
        let error =
            Settings::resolve(&with_url("https://acct.blob.core.windows.net/b", config)).err().unwrap();
        assert!(error.message.contains("no storage account is named"));
    }
}

#[test]
fn a_url_with_a_sas_is_a_whole_connection_and_takes_no_other_credential() {
    let url = "wasb://box@acct.blob.core.windows.net/x?sr=c&sig=x";
    let settings = Settings::resolve(&with_url(url, Config::default())).unwrap();
    assert_eq!(settings.endpoint(Api::Blob).unwrap().to_string(), "https://acct.blob.core.windows.net");
    assert_eq!((settings.credential.auth(), settings.container.as_deref()), (Auth::Sas, Some("box")));

    for other in [from_string(ON_AZURE), Config { auth: Some(Auth::ManagedIdentity), ..Config::default() }] {
        assert!(Settings::resolve(&with_url(url, other)).err().unwrap().message.contains("holds a SAS"));
    }
    let other_account = Config { account: Some("other".into()), ..Config::default() };
    assert!(
        Settings::resolve(&with_url(url, other_account)).err().unwrap().message.contains("another account")
    );
}

proptest! {
    #![proptest_config(crate::seeded(256))]

    #[test]
    fn any_escaped_name_comes_back_exactly(name in "(?s).+") {
        let url = format!("https://acct.blob.core.windows.net/box/{}", utf8_percent_encode(&name, NON_ALPHANUMERIC));
        prop_assert_eq!(Url::parse(&url).unwrap().location().name, Some(name));
    }
}
