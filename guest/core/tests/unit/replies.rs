use azconn_core::{
    auth::parse_token,
    client::{lacks_permission, service_error},
    object::{blob, parse_content_range, resume},
    queue::api::parse_messages,
    rest::Reply,
};
use azconn_wit::{Cause, Kind};
use std::time::{Duration, UNIX_EPOCH};

pub fn reply(status: u16, headers: &[(&str, &str)], body: &[u8]) -> Reply {
    let headers = headers.iter().map(|(name, value)| (name.to_string(), value.as_bytes().to_vec())).collect();
    Reply { status, headers, body: body.to_vec(), repeated: false }
}

pub fn one_message(text: &str) -> String {
    format!(
        "\u{feff}<?xml version=\"1.0\"?><QueueMessagesList><QueueMessage><MessageId>m</MessageId>\
         <InsertionTime>Mon, 01 Jan 2024 00:00:00 GMT</InsertionTime><ExpirationTime>Fri, 31 Dec 9999 23:59:59 GMT</ExpirationTime>\
         <New/><MessageText>{text}</MessageText></QueueMessage></QueueMessagesList>"
    )
}

#[test]
fn message_text_is_neither_trimmed_nor_normalised() {
    let messages =
        parse_messages(one_message("\u{feff} a\r\n&#13;&lt;&#x1F600;&amp;amp;<![CDATA[<]]>\t").as_bytes())
            .unwrap();
    assert_eq!(messages[0].text, "\u{feff} a\r\n\r<😀&amp;<\t");
    assert_eq!(messages[0].expires.to_string(), "9999-12-31T23:59:59Z");
}

#[test]
fn nothing_but_azures_empty_list_is_an_empty_queue() {
    assert!(
        parse_messages("\u{feff}<?xml version=\"1.0\"?><QueueMessagesList />".as_bytes()).unwrap().is_empty()
    );
    let whole = one_message("hello");
    let nested = format!("<QueueMessagesList>{}", "<a>".repeat(1_000_000));
    let damaged = [
        whole.replace("MessageText", "MessageTaxt"),
        whole.replace("QueueMessage>", "QueueMassage>"),
        nested,
    ];
    let others = ["", "OK", "{}", "<html><body>Sign in</body></html>", "<!DOCTYPE x><QueueMessagesList/>"];
    let cut_short = (0..whole.len()).map(|length| &whole.as_bytes()[..length]);
    for body in cut_short.chain(damaged.iter().map(String::as_str).chain(others).map(str::as_bytes)) {
        assert_eq!(parse_messages(body).err().unwrap().cause, Cause::Corrupt);
    }
}

#[test]
fn an_empty_page_keeps_its_marker() {
    let page = blob::parse_list(
        "c",
        b"<EnumerationResults><Blobs/><NextMarker>more</NextMarker></EnumerationResults>",
    )
    .unwrap();
    assert_eq!((page.objects.len(), page.next.as_deref()), (0, Some("more")));
}

#[test]
fn an_error_comes_from_the_header_or_either_kind_of_body_and_echoes_no_secret() {
    let xml = "\u{feff}<Error><Code>Odd</Code><Message>no: CANARY\u{9b}\nTime: now</Message></Error>";
    for body in [xml, r#"{"error":{"code":"Odd","message":"no: CANARY"}}"#] {
        let error = service_error(Kind::Read, &reply(400, &[], body.as_bytes()), &["CANARY".into()]);
        assert_eq!(error.to_string(), "the server refused the request: no: [hidden] (HTTP 400 Odd)");
    }
    let stale = |status, code| {
        service_error(Kind::Delete, &reply(status, &[("X-MS-Error-Code", code)], b""), &[]).cause
    };
    assert_eq!([stale(404, "MessageNotFound"), stale(400, "PopReceiptMismatch")], [Cause::Changed; 2]);
    assert_eq!(stale(404, "QueueNotFound"), Cause::NotFound);
}

#[test]
fn a_sas_for_another_address_is_not_merely_short_of_rights() {
    let limited = |code| {
        lacks_permission(&service_error(Kind::Read, &reply(403, &[("x-ms-error-code", code)], b""), &[]))
    };
    assert!(limited("AuthorizationPermissionMismatch") && !limited("AuthorizationSourceIPMismatch"));
}

#[test]
fn content_ranges_include_azurites_empty_one() {
    let parse = |header| parse_content_range(&reply(206, &[("content-range", header)], b"")).ok();
    assert_eq!(parse("bytes 5-9/100"), Some((5..10, 100)));
    assert_eq!(parse("bytes 0--1/0"), Some((0..0, 0)));
    assert_eq!(parse("bytes 0-18446744073709551615/1"), None);
}

#[test]
fn a_tokens_absolute_expiry_outranks_its_relative_one() {
    let life = |json: &str| {
        parse_token(&reply(200, &[], json.as_bytes()), UNIX_EPOCH + Duration::from_secs(1000))
            .map(|(_, life)| life.as_secs())
    };
    assert_eq!(life(r#"{"access_token":"t","expires_in":3599}"#), Ok(3599));
    assert_eq!(life(r#"{"access_token":"t","expires_in":"3599","expires_on":"1060"}"#), Ok(60));
    assert!(life(r#"{"access_token":"t\r\nx: y","expires_in":1}"#).is_err());
}

/// Format 1, which every later release must still read.
#[test]
fn a_resume_log_gives_its_whole_lines_and_only_to_its_own_download() {
    let object = azconn_wit::ObjectInfo {
        container: "c".into(),
        name: "a b".into(),
        etag: "\"e\"".into(),
        ..Default::default()
    };
    let log =
        b"azconn-resume 1 \"e\" 30 c/a b\n10 20 00000000000000ff\n0 10 0000000000000001\n\n20 31 02\n20 3";
    let entries = resume::parse(log, &resume::header(&object, 30), 30).unwrap();
    assert_eq!(
        Vec::from_iter(entries.into_iter().map(|entry| (entry.range, entry.crc))),
        [(0..10, 1), (10..20, 255)]
    );
    assert!(resume::parse(log, &resume::header(&object, 31), 31).is_none());
}
