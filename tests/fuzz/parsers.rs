//! Feeds one input to every parser in the core. The fuzzer and the seeded property test both use this.

use azconn_core::{
    auth::{Sas, parse_token},
    client::service_error,
    config::{Settings, url::Url},
    object::{adls, batch, blob, parse_content_range, resume},
    queue::{ArchiveCheck, Choice, Codec, api},
    rest::{Reply, xml},
};
use azconn_wit::{Config, Encoding, Kind, Message, redact};
use std::time::{Duration, UNIX_EPOCH};

/// Good inputs to start from.
pub const SAMPLES: &[&str] = &[
    "DefaultEndpointsProtocol=https;AccountName=acct;AccountKey=a2V5;QueueEndpoint=http://[::1]:1/acct/q;EndpointSuffix=example",
    "UseDevelopmentStorage=true;DevelopmentStorageProxyUri=http://emulator:1",
    "https://acct.blob.example/box?sv=2022-11-02&sr=c&sig=aa%2Bbb%3D",
    "abfss://box@acct-secondary.dfs.core.windows.net/a%20b/c",
    "'http://127.0.0.1:10000/acct/box/a%2Fb?se=2030-01-01T00%3A00Z&amp;sr=b&amp;sig=x'",
    "<QueueMessagesList><QueueMessage><MessageId>m</MessageId><InsertionTime>Mon, 01 Jan 2024 00:00:00 GMT</InsertionTime>\
     <ExpirationTime>Fri, 31 Dec 9999 23:59:59 GMT</ExpirationTime><DequeueCount>1</DequeueCount>\
     <MessageText>&lt;&#13;</MessageText></QueueMessage></QueueMessagesList>",
    "<EnumerationResults><Blobs><Blob><Name Encoded=\"true\">a%EF%BF%BE</Name><Properties><Content-Length>1</Content-Length>\
     <Etag>0x1</Etag></Properties></Blob></Blobs><NextMarker>m</NextMarker></EnumerationResults>",
    r#"{"paths":[{"name":"a","contentLength":"1","etag":"0x1","lastModified":"Mon, 01 Jan 2024 00:00:00 GMT"}]}"#,
    r#"{"access_token":"t","expires_on":"1700000000","error":{"code":"c","message":"m sig=x"}}"#,
    "--b\r\nContent-ID: 0\r\n\r\nHTTP/1.1 202 Accepted\r\nx: y\r\n\r\n--b--",
    "header\n0 10 00000000000000ff\n",
    "bytes 0-9/10",
    "/v8AaABp",
    "{\"id\":\"a\",\"text\":\"hi\",\"wire_text\":\"aGk\",\"encoding\":\"base64 UTF-8\"}\n",
    "id;text;wire_base64\r\n\"a\";\"'=1\";\"PTE=\"\r\n",
    "a[0].b~^x+$",
];

/// How many parsers accepted it.
pub fn parse_as_everything(input: &[u8]) -> usize {
    let text = String::from_utf8_lossy(input).into_owned();
    let headers =
        [("content-type", &b"multipart/mixed; boundary=b"[..]), ("content-range", input), ("etag", input)];
    let headers = headers.map(|(name, value)| (name.to_owned(), value.to_vec())).into();
    let reply = Reply { status: 206, headers, body: input.to_vec(), repeated: false };
    let mut message = Message { text: Some(text.clone()), ..Message::default() };

    assert!(
        !service_error(Kind::Read, &Reply { status: 400, body: input.to_vec(), ..Reply::default() }, &[])
            .to_string()
            .contains(char::is_control)
    );
    if let Ok(sas) = Sas::parse(&text) {
        assert_eq!(Sas::parse(sas.query()).expect("its own output parses").query(), sas.query());
    }
    check_redaction(&text);
    let accepted = [
        parse_as_url(&text),
        parse_as_archive(input),
        parse_as_condition(&text),
        Settings::resolve(&Config { connection_string: Some(text.clone()), ..Config::default() }).is_ok(),
        Settings::resolve(&Config { sas: Some(text), ..Config::default() }).is_ok(),
        api::parse_messages(input).is_ok(),
        api::parse_sent(&reply).is_ok(),
        xml::parse_names(input).is_ok(),
        blob::parse_list("c", input).is_ok(),
        blob::parse_properties("c", "n", 0, &reply).is_ok(),
        blob::parse_block_id_length(input).is_ok(),
        adls::parse_list("c", &reply).is_ok(),
        parse_token(&reply, UNIX_EPOCH).is_ok(),
        parse_content_range(&reply).is_ok(),
        batch::parse_statuses(&reply, 2).is_ok_and(|statuses| statuses[0].is_some()),
        resume::parse(input, "header\n", 100).is_some(),
        Codec::new(Some(Encoding::Base64), Some("utf-16"))
            .and_then(|codec| codec.decode(&mut message))
            .is_ok(),
    ];
    accepted.into_iter().filter(|accepted| *accepted).count()
}

/// Also checks that no URL, whatever it holds, leads a key to another origin.
fn parse_as_url(text: &str) -> bool {
    let keyed = Config { account: Some("acct".into()), key: Some("a2V5".into()), ..Config::default() };
    let settings = Settings::resolve(&keyed).expect("an account and a key are enough");
    let _ = settings.locate(text);
    if let Ok(with_url) = Settings::resolve(&Config { url: Some(text.into()), ..keyed }) {
        assert_eq!(with_url.origins(), settings.origins());
    }
    let _ = Settings::resolve(&Config { url: Some(text.into()), ..Config::default() });
    Url::parse(text).is_ok()
}

fn parse_as_archive(input: &[u8]) -> bool {
    let mut check = ArchiveCheck::new(&Default::default()).expect("the defaults are valid");
    check.feed(input.to_vec()).and_then(|()| check.finish()).is_ok_and(|records| records > 0)
}

/// The same text is then the body too.
fn parse_as_condition(text: &str) -> bool {
    let Ok(Some(choice)) = Choice::new(Some(&[text.to_owned()]), None, None) else { return false };
    let plain = Codec::new(None, None).expect("the defaults are valid");
    for body in [text, r#"{"a":[{"b":"xx"}]}"#] {
        choice.accepts(body, &plain, Duration::ZERO);
    }
    true
}

/// A signature is hidden whatever stands around it.
fn check_redaction(text: &str) {
    const SIGNATURE: &str = "c2lnbmF0dXJl";
    let around = text.replace(SIGNATURE, "");
    if !around.contains(SIGNATURE) {
        assert!(!redact(&format!("{around}&sig={SIGNATURE}&{around}")).contains(SIGNATURE));
    }
}
