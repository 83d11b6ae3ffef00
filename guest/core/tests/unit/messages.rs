use azconn_core::{
    error::Result,
    queue::{Codec, format::Layout},
};
use azconn_wit::{Cause, Encoding, Format, Message, Payload};
use proptest::prelude::*;

fn decode(wire: &str, encoding: Encoding, charset: Option<&str>) -> Result<Message> {
    let mut message = Message { id: "m".into(), text: Some(wire.into()), ..Message::default() };
    Codec::new(Some(encoding), charset)?.decode(&mut message).map(|()| message)
}

fn render(format: Format, message: &Message) -> String {
    let mut out = Vec::new();
    Layout::new(format, Some(&["MessageContent".to_owned()]), false, true).unwrap().write(message, &mut out);
    String::from_utf8(out).unwrap()
}

#[test]
fn bodies_are_decoded_only_as_told() {
    for (wire, charset, text, wire_kept) in [
        ("aABpAA==", None, "h\0i\0", false),
        ("aABpAA==", Some("UTF-16"), "hi", false),
        ("/v8AaABp", Some("utf-16"), "hi", true),
        ("77u/aGk=", None, "\u{feff}hi", false),
        ("gA==", Some("windows-1252"), "€", false),
        ("k/qWew==", Some("shift_jis"), "日本", false),
        ("aG\r\nk", None, "hi", true),
    ] {
        let message = decode(wire, Encoding::Base64, charset).unwrap();
        assert_eq!(
            (message.text.as_deref(), message.wire_text.as_deref()),
            (Some(text), wire_kept.then_some(wire))
        );
    }
    assert_eq!(decode("ping", Encoding::Binary, None).unwrap().bytes.unwrap(), [0xA6, 0x29, 0xE0]);
    for wire in ["ping", "{\"n\":2}"] {
        let error = decode(wire, Encoding::Base64, None).unwrap_err();
        assert_eq!(error.cause, Cause::Corrupt);
        assert!(error.message.starts_with("message \"m\" cannot be decoded"));
    }
}

#[test]
fn what_azure_would_refuse_is_refused_first() {
    let [plain, base64] =
        [Encoding::Plain, Encoding::Base64].map(|encoding| Codec::new(Some(encoding), None).unwrap());
    assert_eq!(base64.encode(Payload::bytes(vec![0; 49_152])).unwrap().len(), 65_536);
    assert!(base64.encode(Payload::bytes(vec![0; 49_153])).unwrap_err().message.contains("65540"));
    assert!(plain.encode(Payload::text("a\u{1}b")).unwrap_err().message.contains("U+0001 at byte offset 1"));
    assert!(plain.encode(Payload::text("\u{ffff}")).unwrap_err().message.contains("U+FFFF"));
    assert_eq!(plain.encode(Payload::text("\u{feff}\t\r\n")).unwrap(), "\u{feff}\t\r\n");
}

#[test]
fn a_formula_stays_text_in_csv_and_can_be_recovered() {
    let row = |text: &str| render(Format::Csv, &Message { text: Some(text.into()), ..Message::default() });
    assert_eq!(row("=1+1"), "\"'=1+1\",\"PTErMQ==\"\r\n");
    assert_eq!(row("'=\"a\"\n"), "\"'=\"\"a\"\"\n\",\"\"\r\n");
}

proptest! {
    #![proptest_config(crate::seeded(256))]

    #[test]
    fn text_survives_base64_in_any_unicode_charset(text in "[^\u{feff}\u{fffe}]*", charset in "utf-8|utf-16le|utf-16be") {
        let wire = Codec::new(Some(Encoding::Base64), Some(&charset)).unwrap().encode(Payload::text(&text)).unwrap();
        prop_assert_eq!(decode(&wire, Encoding::Base64, Some(&charset)).unwrap().text, Some(text));
    }

    #[test]
    fn a_json_line_is_one_line_and_exact(text in "(?s).*") {
        let line = render(Format::Jsonl, &Message { text: Some(text.clone()), ..Message::default() });
        prop_assert_eq!(line.matches('\n').count(), 1);
        prop_assert_eq!(&serde_json::from_str::<serde_json::Value>(&line).unwrap()["text"], &text);
    }
}
