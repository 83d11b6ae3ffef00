use super::{ArchiveCheck, parser::Parser, record::Rules};
use crate::queue::{Codec, format::Layout};
use azconn_wit::{Encoding, Format, Message};
use flate2::{Compression, write::GzEncoder};
use std::io::Write;

/// The stored texts, with the archive fed in pieces of `size` bytes.
fn restore_in_pieces(archive: &[u8], size: usize, rules: Rules) -> Result<Vec<String>, String> {
    let (mut parser, mut stored) = (Parser::new(rules), Vec::new());
    for (piece, is_last) in archive.chunks(size).map(|piece| (piece, false)).chain([(&[][..], true)]) {
        let records =
            parser.feed(piece, is_last).map_err(|error| format!("line {}: {error}", parser.line()))?;
        stored.extend(records.into_iter().map(|record| record.stored));
    }
    Ok(stored)
}

fn restore(archive: &str) -> Result<Vec<String>, String> {
    restore_in_pieces(archive.as_bytes(), 4096, Rules::default())
}

fn archive(format: Format, codec: Codec, stored: &[&str]) -> String {
    let layout = Layout::new(format, None, codec.is_binary(), true).unwrap().naming_encoding(&codec);
    let mut out = layout.header().into_bytes();
    for text in stored {
        let mut message = Message { id: "id".into(), text: Some(text.to_string()), ..Message::default() };
        codec.decode(&mut message).unwrap();
        layout.write(&message, &mut out);
    }
    String::from_utf8(out).unwrap()
}

fn count_records(archive: &[u8]) -> crate::error::Result<usize> {
    let mut check = ArchiveCheck::new(&Default::default())?;
    check.feed(archive.to_vec())?;
    check.finish()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn the_stored_text_comes_back_exactly_however_the_bytes_arrive() {
    let plain =
        ["", "007", "=1+1", "'=1", " a,\"b\"\r\nc\n", "\u{feff}é\u{1f600}", "azconn: x", "\r", "{\"a\":1}"];
    let utf16 = Codec::new(Some(Encoding::Base64), Some("utf-16le")).unwrap();
    let base64 = Codec::new(Some(Encoding::Base64), None).unwrap();
    let cases: [(Codec, &[&str]); 4] = [
        (Codec::PLAIN, &plain),
        (base64, &["aGk=", "aGk", "PTErMQ==", "aG\r\nk=", ""]),
        (utf16, &["aABpAA==", "//5oAGkA", "PQAxAA=="]),
        (Codec::BINARY, &["+/8=", "AAE", "", "+/8"]),
    ];
    for (codec, stored) in cases {
        for format in [Format::Jsonl, Format::Csv] {
            for size in [1, 7, 4096] {
                let archive = archive(format, codec, stored);
                assert_eq!(restore_in_pieces(archive.as_bytes(), size, Rules::default()).unwrap(), stored);
            }
        }
    }
}

#[test]
fn an_edited_json_text_is_what_is_sent() {
    let edited = "{\n  \"text\": \"ho\",\n  \"wire_text\": \"aGk\",\n  \"encoding\": \"base64\"\n}\n";
    assert_eq!(restore(edited).unwrap(), ["aG8="]);
}

#[test]
fn a_record_that_does_not_name_its_encoding_takes_the_option() {
    let rules =
        Rules { codec: Some(Codec::new(Some(Encoding::Base64), None).unwrap()), accepts_edits: false };
    let mixed = "{\"text\":\"hi\"}\n{\"text\":\"hi\",\"wire_text\":\"aGk\"}\n{\"text\":\"hi\",\"encoding\":\"plain\"}";
    assert_eq!(restore_in_pieces(mixed.as_bytes(), 4096, rules).unwrap(), ["aGk=", "aGk", "hi"]);
    assert!(restore(mixed).unwrap_err().starts_with("line 2: its stored text is not its body"));
}

#[test]
fn a_csv_that_was_saved_again_is_verified_by_its_checksums() {
    let original = archive(Format::Csv, Codec::PLAIN, &["007", "a\r\nb"]);
    let resaved = format!(
        "\u{feff}{};;;\n",
        original.replace("\r\n", "\n").replace(',', ";").replace("\"007\"", "007")
    );
    assert_eq!(restore(&resaved).unwrap(), ["007", "a\r\nb"]);

    let spoilt = resaved.replace(";007;", ";7;");
    assert!(restore(&spoilt).unwrap_err().starts_with("line 2: the body cannot be verified"));
    let accepting = Rules { codec: None, accepts_edits: true };
    assert_eq!(restore_in_pieces(spoilt.as_bytes(), 4096, accepting).unwrap()[0], "7");
}

#[test]
fn a_csv_without_checksums_is_trusted_only_as_it_was_written() {
    assert_eq!(restore("sep=,\r\nid,text,wire_base64\r\n\"a\",\"007\",\"\"\r\n").unwrap(), ["007"]);
    assert!(restore("id,text,wire_base64\r\na,7,\r\n").unwrap_err().contains("accept-edits"));
}

#[test]
fn a_bad_record_is_named_by_its_line() {
    let cases = [
        ("{\"text\":\"a\"}\n\n{\"text\":", "line 3: the record is cut short"),
        ("{\"text\":\"a\"}\r\n{\"text\":{}}", "line 2: a field is repeated, or is not a string"),
        ("{\"id\":\"a\"}", "line 1: the record must have either"),
        ("{\"text\":\"\\u0001\"}", "line 1: the message has U+0001"),
        ("[{\"text\":\"a\"}]", "line 1: it is a JSON array"),
        ("id,text\r1,a\r", "line 1: its lines end in CR"),
        ("My export\nid,text\n", "line 1: it is neither"),
        ("id,text\r\n\"a\",\"b\nc\"\r\n\"d\"\r\n", "line 4: the row has 1 cells"),
        ("id,text\r\n\"a\",\"b", "line 2: the row ends inside quotes"),
    ];
    for (archive, expected) in cases {
        let error = restore(archive).unwrap_err();
        assert!(error.starts_with(expected), "{error}");
    }
}

#[test]
fn gzip_is_checked_and_a_bomb_or_an_endless_line_is_refused() {
    let one = gzip(b"{\"text\":\"a\"}\n");
    assert_eq!(count_records(&one.repeat(3)).unwrap(), 3);
    assert!(count_records(&one[..one.len() - 4]).unwrap_err().message.contains("cut short"));
    for endless in [b"\n", b" ", b"x"] {
        assert!(count_records(&gzip(&endless.repeat(2 << 20))).unwrap_err().message.contains("1 MiB"));
    }
    let padded = format!("{{\"text\":\"a\",\"pad\":\"{}\"}}\n", "x".repeat(1_000_000));
    assert!(count_records(&gzip(padded.as_bytes()).repeat(1000)).unwrap_err().message.contains("700 times"));
}
