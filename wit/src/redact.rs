//! The one redaction that all text for people passes, whichever field a secret came in.

use std::ops::Range;

const HIDDEN: &str = "[hidden]";

/// What goes before a secret in a SAS, a connection string, a form or a header. In lower case.
const MARKS: [&str; 8] = [
    "sig=",
    "sig%3d",
    "accountkey=",
    "accountkey%3d",
    "sharedaccesskey=",
    "client_secret=",
    "client_assertion=",
    "sharedkey ",
];

/// An account key is 64 bytes: 86 characters of base64, and then `==`.
const KEY_LENGTH: usize = 86;
/// An Entra client secret is about 40 characters, with `Q~` after the first four.
const CLIENT_SECRET_LENGTH: usize = 37;

/// Replaces whatever has the shape of a key, a signature, a token or a URL's password.
pub fn redact(text: &str) -> String {
    let lower = text.to_ascii_lowercase();
    let mut secrets = Vec::new();
    find_marked(&lower, &mut secrets);
    find_passwords(text, &mut secrets);
    find_bare(text, &mut secrets);
    secrets.sort_unstable_by_key(|secret| secret.start);

    let (mut redacted, mut copied) = (String::with_capacity(text.len()), 0);
    for secret in secrets {
        if secret.start >= copied && !secret.is_empty() {
            redacted.extend([&text[copied..secret.start], HIDDEN]);
        } else if secret.is_empty() {
            continue;
        }
        copied = copied.max(secret.end);
    }
    redacted + &text[copied..]
}

fn ends_value(c: char) -> bool {
    c.is_whitespace() || "&;\"'\\,)".contains(c)
}

fn find_marked(lower: &str, secrets: &mut Vec<Range<usize>>) {
    for mark in MARKS {
        let mut from = 0;
        while let Some(found) = lower[from..].find(mark) {
            let start = from + found + mark.len();
            from = lower[start..].find(ends_value).map_or(lower.len(), |length| start + length);
            secrets.push(start..from);
        }
    }
}

/// `SCHEME://USER:PASSWORD@HOST`, as a proxy's URL has it.
fn find_passwords(text: &str, secrets: &mut Vec<Range<usize>>) {
    let mut offset = 0;
    for word in text.split_inclusive(|c: char| c.is_whitespace() || c == '"') {
        if let Some(scheme_end) = word.find("://")
            && let Some(colon) = word[scheme_end + 3..].find([':', '/', '[']).map(|at| scheme_end + 3 + at)
            && let Some(at_sign) = word.rfind('@').filter(|at| *at > colon)
            && word[colon..].starts_with(':')
            && !is_port(&word[colon + 1..])
        {
            secrets.push(offset + colon + 1..offset + at_sign);
        }
        offset += word.len();
    }
}

fn is_port(after_colon: &str) -> bool {
    after_colon.split_once('/').is_some_and(|(port, _)| port.parse::<u16>().is_ok())
}

/// An account key, a token or a client secret with nothing before it to mark it.
fn find_bare(text: &str, secrets: &mut Vec<Range<usize>>) {
    let is_base64 = |c: char| c.is_ascii_alphanumeric() || c == '+' || c == '/';
    for (padding, _) in text.match_indices("==") {
        let start = text[..padding].trim_end_matches(is_base64).len();
        if padding - start >= KEY_LENGTH {
            secrets.push(padding - KEY_LENGTH..padding + 2);
        }
    }
    // Its padding may have been cut off at the first `=`, or escaped. Paths are seldom so mixed.
    let mut start = 0;
    for piece in text.split_inclusive(|c: char| !is_base64(c)) {
        let run = piece.trim_end_matches(|c: char| !is_base64(c));
        let is_padded =
            text[start + run.len()..].get(..6).is_some_and(|end| end.eq_ignore_ascii_case("%3d%3d"));
        let is_mixed = run.bytes().filter(u8::is_ascii_uppercase).count() >= KEY_LENGTH / 5;
        if (run.len() >= KEY_LENGTH && is_padded)
            || (run.len() == KEY_LENGTH && is_mixed && !text[start + run.len()..].starts_with("=="))
        {
            secrets.push(start + run.len() - KEY_LENGTH..start + run.len());
        }
        start += piece.len();
    }
    let mut offset = 0;
    for word in text.split(|c: char| !c.is_ascii_alphanumeric() && !"-_.~".contains(c)) {
        let is_token = word.starts_with("eyJ") && word.contains(".eyJ");
        let is_client_secret = word.len() >= CLIENT_SECRET_LENGTH && word.get(4..6) == Some("Q~");
        if is_token || is_client_secret {
            secrets.push(offset..offset + word.len());
        }
        offset += word.len();
        offset += text[offset..].chars().next().map_or(0, char::len_utf8);
    }
}

#[cfg(test)]
mod tests {
    use super::redact;

    #[test]
    fn secrets_are_hidden_wherever_they_stand() {
        let key = format!("{}==", "aB3+/".repeat(18).split_at(86).0);
        let cases = [
            ("https://a/b?sv=1&sig=ab%2Bc%3D&sp=r", "https://a/b?sv=1&sig=[hidden]&sp=r"),
            ("\"AccountName=a;accountKEY=xyz;X=1\"", "\"AccountName=a;accountKEY=[hidden];X=1\""),
            (&format!("é {key}: no"), "é [hidden]: no"),
            (&format!("AccountKey={key}"), "AccountKey=[hidden]"),
            (&format!("'--{}'", &key[..86]), "'--[hidden]'"),
            (&format!("GET /box/{}%3D%3D", &key[..86]), "GET /box/[hidden]%3D%3D"),
            ("a%3BAccountKey%3Dxyz%3D", "a%3BAccountKey%3D[hidden]"),
            ("é eyJhbGci.eyJzdWIi.c2ln!", "é [hidden]!"),
            ("abc8Q~0123456789012345678901234567890123", "[hidden]"),
            ("proxy http://me:p@ss/w@host:1 failed", "proxy http://me:[hidden]@host:1 failed"),
        ];
        for (text, expected) in cases {
            assert_eq!(redact(text), expected);
            assert_eq!(redact(expected), expected);
        }
    }

    #[test]
    fn ordinary_text_is_left_alone() {
        for text in
            ["copy all of it, sig= included", "abfss://box@a.dfs.x/y", "http://h:10000/a/me@b.c", "a==b"]
        {
            assert_eq!(redact(text), text);
        }
    }
}
