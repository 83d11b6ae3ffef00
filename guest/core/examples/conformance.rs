//! Replays recorded replies of the real service through the core's parsers.
//!
//! Usage: `conformance FOLDER`, where each `.jsonl` line is `{name, request: {method, url}, response: {status, headers, body}}`.
//! What a parser finds is compared with what a plain search of the recording finds.

use azconn_core::{
    auth::parse_token,
    client::service_error,
    error::{Kind, Result},
    object::{adls, batch, blob, crc64, parse_content_range},
    queue::api,
    rest::{Reply, xml},
};
use serde_json::Value;
use std::{error::Error, fs, process::ExitCode, time::UNIX_EPOCH};

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let folder = std::env::args().nth(1).ok_or("name the folder of recordings")?;
    let (mut passed, mut failed, mut status_only) = (0, 0, 0);
    for file in ["queue", "blob", "dfs", "identity"] {
        for line in fs::read_to_string(format!("{folder}/{file}.jsonl"))?.lines() {
            let exchange: Value = serde_json::from_str(line)?;
            match agrees(&exchange) {
                Ok(Some(true)) => passed += 1,
                Ok(None) => status_only += 1,
                outcome => {
                    println!("{}: {outcome:?}", exchange["name"]);
                    failed += 1;
                }
            }
        }
    }
    println!("{status_only} replies have nothing for the core to parse\n{passed} passed, {failed} failed");
    Ok(if failed == 0 && passed > 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn agrees(exchange: &Value) -> Result<Option<bool>> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let (request, response) = (&exchange["request"], &exchange["response"]);
    let (method, url, body) = (text(&request["method"]), text(&request["url"]), text(&response["body"]));
    let headers = response["headers"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, value)| (name.clone(), text(value).into_bytes()));
    let status = response["status"].as_u64().unwrap_or_default() as u16;
    let reply =
        Reply { status, headers: headers.collect(), body: body.clone().into_bytes(), repeated: false };
    let count = |needle: &str| body.matches(needle).count();
    let has_marker = body.contains("<NextMarker>");

    Ok(Some(if status >= 300 {
        // Without the header, the body alone must give the same code.
        let code = service_error(Kind::Read, &reply, &[]).code.clone().unwrap_or_default();
        let from_body = service_error(Kind::Read, &Reply { headers: Vec::new(), ..reply }, &[]).code.clone();
        !code.is_empty() && (body.is_empty() || (body.contains(&code) && from_body == Some(code)))
    } else if url.contains("/oauth2/") {
        parse_token(&reply, UNIX_EPOCH)?.1.as_secs() > 60
    } else if url.contains("comp=batch") {
        let statuses = batch::parse_statuses(&reply, 256)?;
        let mut answered = statuses.iter().flatten();
        answered.clone().count() == count("Content-ID")
            && answered.all(|status| body.contains(&format!("HTTP/1.1 {status}")))
    } else if body.contains("<QueueMessagesList") && method == "POST" {
        body.contains(&format!("<PopReceipt>{}<", api::parse_sent(&reply)?.pop_receipt))
    } else if body.contains("<QueueMessagesList") {
        let messages = api::parse_messages(&reply.body)?;
        let is_exact = |text: &str| {
            body.contains(&format!(">{}</MessageText>", quick_xml::escape::partial_escape(text)))
        };
        messages.len() == count("<QueueMessage>") && messages.iter().all(|message| is_exact(&message.text))
    } else if body.contains("<Queues>") {
        let page = xml::parse_names(&reply.body)?;
        page.names.len() == count("<Queue>") && page.next.is_some() == has_marker
    } else if body.contains("<Blobs>") {
        let page = blob::parse_list("c", &reply.body)?;
        let decoded = page.objects.iter().all(|object| !object.name.contains('%'));
        page.objects.len() == count("<Blob>") && page.next.is_some() == has_marker && decoded
    } else if body.contains("\"paths\"") {
        let page = adls::parse_list("c", &reply)?;
        page.objects.len() == count("\"name\"") - count("\"isDirectory\"")
            && page.next.as_deref() == reply.header("x-ms-continuation")
    } else if reply.header("x-ms-meta-hdi_isfolder").is_some() {
        blob::parse_properties("c", "n", 0, &reply).is_err_and(|error| error.message.contains("directory"))
    } else if reply.header("etag").is_some() && matches!(method.as_str(), "GET" | "HEAD") {
        let (range, size) = parse_content_range(&reply)?;
        let crc = reply.header("x-ms-content-crc64").filter(|_| status == 206);
        Some(blob::parse_properties("c", "n", size, &reply)?.etag.as_str()) == reply.header("etag")
            && (method == "HEAD" || range.end - range.start == body.len() as u64)
            && crc.is_none_or(|crc| crc == crc64::header_value(crc64::Crc64::of(&reply.body)))
    } else if let (Some(crc), Some(sent)) = (reply.header("x-ms-content-crc64"), request["body"].as_str()) {
        crc == crc64::header_value(crc64::Crc64::of(sent.as_bytes()))
    } else {
        return Ok(None);
    }))
}
