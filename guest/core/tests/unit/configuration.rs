//! Real addresses are only ever compared here, as strings.

use crate::signing::KEY;
use azconn_core::{config::Settings, rest::Api};
use azconn_wit::{Auth, Cloud, Config};

pub fn from_string(text: &str) -> Config {
    Config { connection_string: Some(text.replace("KEY", KEY)), ..Config::default() }
}

fn endpoints(config: &Config) -> [String; 3] {
    let settings = Settings::resolve(config).unwrap();
    Api::ALL.map(|api| settings.endpoint(api).map_or("none".to_owned(), ToString::to_string))
}

fn service_principal(config: Config) -> Config {
    let [tenant_id, client_id, client_secret] = ["t", "c", "s"].map(|text| Some(text.to_owned()));
    Config { tenant_id, client_id, client_secret, auth: Some(Auth::ClientSecret), ..config }
}

#[test]
fn every_cloud_has_its_own_hosts_and_allows_no_others() {
    for (cloud, suffix, login) in [
        (None, "core.windows.net", "login.microsoftonline.com"),
        (Some(Cloud::China), "core.chinacloudapi.cn", "login.chinacloudapi.cn"),
        (Some(Cloud::Germany), "core.cloudapi.de", "login.microsoftonline.de"),
        (Some(Cloud::Government), "core.usgovcloudapi.net", "login.microsoftonline.us"),
    ] {
        let mut expected =
            Vec::from(["blob", "queue", "dfs"].map(|api| format!("https://acct.{api}.{suffix}")));
        expected.push(format!("https://{login}"));
        let by_name = Config { account: Some("acct".into()), cloud, ..Config::default() };
        let by_url = from_string(&format!("QueueEndpoint=https://acct.queue.{suffix}"));
        for config in [by_name, by_url, from_string(&format!("AccountName=acct;EndpointSuffix={suffix}"))] {
            assert_eq!(Settings::resolve(&service_principal(config)).unwrap().origins(), expected);
        }
    }
}

#[test]
fn a_custom_cloud_sets_its_suffix_and_login() {
    let config = Config {
        authority: Some("login.example/".into()),
        ..from_string("AccountName=acct;EndpointSuffix=stack.example")
    };
    let settings = Settings::resolve(&service_principal(config)).unwrap();
    assert_eq!(settings.endpoint(Api::Dfs).unwrap().to_string(), "https://acct.dfs.stack.example");
    assert_eq!(
        settings.credential.login_endpoint().unwrap().to_string(),
        "https://login.example/t/oauth2/v2.0/token"
    );
}

#[test]
fn managed_identity_is_used_only_when_chosen() {
    let config = Config { account: Some("acct".into()), ..Config::default() };
    assert!(Settings::resolve(&config).err().unwrap().message.contains("no credentials"));
    let settings = Settings::resolve(&Config { auth: Some(Auth::ManagedIdentity), ..config }).unwrap();
    let endpoint = settings.credential.login_endpoint().unwrap().to_string();
    assert_eq!(endpoint, "http://169.254.169.254/metadata/identity/oauth2/token");
}

#[test]
fn connection_strings_work_as_people_paste_them() {
    let expected = ["blob", "queue", "dfs"].map(|api| format!("http://acct.{api}.core.windows.net"));
    for text in [
        "DefaultEndpointsProtocol=http;AccountName=acct;AccountKey=KEY",
        "\u{feff}\" defaultendpointsprotocol = HTTP ; ACCOUNTNAME=Acct;;accountkey=KEY; \"\r\n",
        "DefaultEndpointsProtocol=http;\r\nAccountName='acct'\r\nAccountKey=KEY;TableEndpoint=https://t.example",
    ] {
        assert_eq!(endpoints(&from_string(text)), expected);
    }
}

#[test]
fn the_emulator_shorthand_gives_its_ports() {
    let urls = |host| [10000, 10001, 10000].map(|port| format!("http://{host}:{port}/devstoreaccount1"));
    assert_eq!(endpoints(&from_string("UseDevelopmentStorage=true")), urls("127.0.0.1"));
    assert_eq!(
        endpoints(&from_string("UseDevelopmentStorage=true;DevelopmentStorageProxyUri=http://emu:8888")),
        urls("emu")
    );
}

#[test]
fn naming_an_emulator_for_one_service_sends_no_other_to_azure() {
    let config = from_string("AccountName=acct;AccountKey=KEY;QueueEndpoint=http://127.0.0.1:1/acct");
    assert_eq!(endpoints(&config), ["none", "http://127.0.0.1:1/acct", "none"]);
}

#[test]
fn a_sas_url_gives_the_account_and_container_once() {
    for (url, blob, container) in [
        (
            "https://acct.blob.core.windows.net/box?sr=c&sig=x",
            "https://acct.blob.core.windows.net",
            Some("box"),
        ),
        (
            "https://acct.dfs.core.windows.net/acct/a/b?sr=b&sig=x",
            "https://acct.blob.core.windows.net",
            Some("acct"),
        ),
        ("https://acct.queue.core.windows.net/orders?sig=x", "https://acct.blob.core.windows.net", None),
        ("http://127.0.0.1:1/acct/box/?sig=x", "http://127.0.0.1:1/acct", Some("box")),
        ("https://files.example/box?sr=c&sig=x", "https://files.example", Some("box")),
    ] {
        let settings = Settings::resolve(&Config { sas: Some(url.into()), ..Config::default() }).unwrap();
        assert_eq!(settings.endpoint(Api::Blob).unwrap().to_string(), blob);
        assert_eq!(settings.container.as_deref(), container);
    }
}

#[test]
fn a_route_is_kept_for_the_services_that_have_it() {
    for (route, queue_route) in [
        ("-internetrouting", ""),
        ("-microsoftrouting", "-microsoftrouting"),
        ("-secondary-dualstack", "-secondary-dualstack"),
        ("-ipv6.privatelink", "-ipv6.privatelink"),
    ] {
        let config =
            Config { sas: Some(format!("https://acct{route}.blob.example/?sig=x")), ..Config::default() };
        assert_eq!(Settings::resolve(&config).unwrap().account.as_deref(), Some("acct"));
        let expected = [(route, "blob"), (queue_route, "queue"), (route, "dfs")];
        assert_eq!(
            endpoints(&config),
            expected.map(|(route, api)| format!("https://acct{route}.{api}.example"))
        );
    }
}

#[test]
fn an_account_may_be_given_as_its_endpoint() {
    let expected = ["blob", "queue", "dfs"].map(|api| format!("https://acct.{api}.core.chinacloudapi.cn"));
    for config in [
        Config { account: Some("https://Acct.blob.core.chinacloudapi.cn/".into()), ..Config::default() },
        Config { account: Some("acct.dfs.core.chinacloudapi.cn".into()), ..Config::default() },
        Config { queue_endpoint: Some("acct.queue.core.chinacloudapi.cn".into()), ..Config::default() },
        from_string("AccountName=acct;EndpointSuffix=.blob.core.chinacloudapi.cn/"),
    ] {
        let config = service_principal(config);
        assert_eq!(endpoints(&config), expected);
        assert_eq!(Settings::resolve(&config).unwrap().origins()[3], "https://login.chinacloudapi.cn");
    }
}

#[test]
fn onelake_has_workspaces_and_no_queues() {
    let by_endpoint = |url: &str| Config { dfs_endpoint: Some(url.into()), ..Config::default() };
    for (config, host, workspace) in [
        (Config { account: Some("onelake".into()), ..Config::default() }, "onelake", None),
        (by_endpoint("https://onelake.dfs.fabric.microsoft.com/My Space_1"), "onelake", Some("My Space_1")),
        (
            by_endpoint("https://westus-onelake.dfs.fabric.microsoft.com/A%20b/"),
            "westus-onelake",
            Some("A b"),
        ),
    ] {
        let config = service_principal(config);
        let url = |api| format!("https://{host}.{api}.fabric.microsoft.com");
        assert_eq!(endpoints(&config), [url("blob"), "none".to_owned(), url("dfs")]);
        let settings = Settings::resolve(&config).unwrap();
        assert!(settings.is_onelake());
        assert_eq!(settings.container.as_deref(), workspace);
    }
}

#[test]
fn mistakes_are_named_without_quoting_the_settings() {
    for (text, cause) in [
        ("AccountName=acct;CANARY", "part 2"),
        ("AccountName=acct;CANARY==", "part 2"),
        ("AccountName=acct;AccountKey=CANARY!", "base64"),
        ("AccountName=acct;AccountKey=KEY;AccountKey=CANARY", "repeats"),
        ("AccountName=CANARY/+;AccountKey=KEY", "account name"),
        ("BlobEndpoint=ftp://h/?sig=CANARY", "not a URL"),
        ("BlobEndpoint=https://u:CANARY@h", "not a URL"),
        ("BlobEndpoint=https://h/c&sig=CANARY", "not a URL"),
        ("BlobEndpoint=https://h:99999?sig=CANARY", "not a URL"),
    ] {
        let config = from_string(text);
        let error = Settings::resolve(&config).err().unwrap();
        assert!(error.message.contains(cause), "{error}");
        assert!(!format!("{error:?} {config:?}").to_uppercase().contains("CANARY"), "{error}");
    }
}

#[test]
fn tokens_and_secrets_need_https() {
    let plain = from_string("AccountName=acct;DefaultEndpointsProtocol=http");
    let plain_login =
        Config { authority: Some("http://127.0.0.1:1".into()), ..from_string("AccountName=acct") };
    for config in [
        Config { token: Some("t".into()), ..plain.clone() },
        service_principal(plain),
        service_principal(plain_login),
    ] {
        assert!(Settings::resolve(&config).err().unwrap().message.contains("plain HTTP"));
    }
}
