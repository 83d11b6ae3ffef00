//! What a server said about a failure, made safe to show.

use crate::{
    auth::Secret,
    rest::{Reply, encode_segment, xml},
};
use secrecy::ExposeSecret;
use serde_json::Value;

const MAX_QUOTE: usize = 300;
/// A quote ends at any of these. An echoed header or URL may hold a signature in a spelling that no list has,
/// and Azure follows a refusal with the signature that it got and the text that it signed.
const CUT_AT: [&str; 7] = [
    "sig=",
    "SharedKey ",
    "Bearer ",
    "Basic ",
    " in the HTTP request '",
    "String to sign",
    "Server used following",
];

/// Each part is one short line with no secret in it.
pub struct Said {
    pub code: Option<String>,
    pub message: String,
    /// `AuthenticationErrorDetail`.
    pub detail: Option<String>,
    pub request_id: Option<String>,
}

impl Said {
    /// Bodies are XML from blobs and queues, and two shapes of JSON from dfs and logins.
    pub fn read(reply: &Reply, secrets: &[Secret]) -> Self {
        let (mut code, mut message, mut detail) = (None, None, None);
        if let Ok(json) = serde_json::from_slice::<Value>(&reply.body) {
            let first = |values: &[&Value]| values.iter().find_map(|value| value.as_str()).map(str::to_owned);
            let error = &json["error"];
            code = first(&[&error["code"], error]);
            message = first(&[&error["message"], &json["error_description"], &json["message"]]);
            detail = first(&[&error["detail"]["AuthenticationErrorDetail"]]);
        }
        // A body that is neither has no more to say than its status.
        let _ = xml::walk(&reply.body, "Error", &mut |element| {
            match element.name {
                "Code" => code = Some(element.text.to_owned()),
                "Message" => message = Some(element.text.to_owned()),
                "AuthenticationErrorDetail" => detail = Some(element.text.to_owned()),
                _ => {}
            }
            Ok(())
        });
        let safe = |text: &str| quote(text, secrets);
        Self {
            code: reply.header("x-ms-error-code").or(code.as_deref()).map(safe),
            message: safe(message.as_deref().unwrap_or("it gave no reason")),
            detail: detail.as_deref().map(in_plain_words).map(safe).filter(|detail| !detail.is_empty()),
            request_id: reply.header("x-ms-request-id").map(safe),
        }
    }
}

/// The commonest detail would be cut off before it said anything.
fn in_plain_words(detail: &str) -> &str {
    if detail.trim_start().starts_with("The MAC signature") {
        "the signature does not match the key"
    } else {
        detail
    }
}

fn quote(text: &str, secrets: &[Secret]) -> String {
    let mut line = text.trim_start().lines().next().unwrap_or_default().to_owned();
    for secret in secrets.iter().map(Secret::expose_secret).filter(|secret| !secret.is_empty()) {
        line = line.replace(&encode_segment(secret).to_string(), "[hidden]").replace(secret, "[hidden]");
    }
    let end = CUT_AT.iter().filter_map(|mark| line.find(mark)).min().unwrap_or(line.len());
    // A backtick would be read as the start of an option's name.
    let shown = line[..end].trim_end().chars().map(|c| if c == '`' { '\'' } else { c });
    shown.filter(|c| !c.is_control()).take(MAX_QUOTE).collect()
}
